#!/usr/bin/env python3
"""Add altered copies of every utterance to a data directory.

No audio is written. The copies keep their recording and speaker, and utt2perturbation tells the feature
steps what to do to each.

Example:
    utils/perturb_data_dir.py --perturbations "speed0.9 speed1.1 noise" data/train data/train_augmented
"""

from pathlib import Path

from lidkit import script
from lidkit.errors import LidkitError
from lidkit.features import augment
from lidkit.io.datadir import DataDir


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument(
        "--perturbations", default="speed0.9 speed1.1", help="any of noise, reverb and speedFACTOR"
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    args = parser.parse_args()

    data = DataDir.read(args.data)
    if args.out.resolve() == args.data.resolve() or "utt2perturbation" in data.extra:
        raise LidkitError(
            f"give an unperturbed directory, and a folder other than {args.data} for the result."
        )
    result, kinds = DataDir({}, wav=data.wav), {}
    for kind in [augment.NONE, *args.perturbations.split()]:
        augment.speed_of(kind)
        for utterance, speaker in data.utt2spk.items():
            copy = utterance if kind == augment.NONE else f"{utterance}@{kind}"
            result.utt2spk[copy], result.utt2lang[copy] = speaker, data.utt2lang[utterance]
            result.segments[copy], kinds[copy] = data.segment(utterance), kind
    result.extra["utt2perturbation"] = kinds
    result.write(args.out)


if __name__ == "__main__":
    script.run(main)

#!/usr/bin/env python3
"""Extract a vector for each utterance, or for each segment that steps/make_cuts.py listed, with any front end.

OUT/ivector.scp has the vectors and OUT/utt2speech their seconds of speech. A silent or unreadable segment gets a
zero in both. DATA has features, for a front end that was trained on such, or else audio; then its perturbed copies
are left out. Where OUT has a folder {}, all the front ends in EXTRACTOR share one pass, and each one's name goes there.

Example:
    steps/extract_vectors.py --cuts exp/cuts/test --nj 4 exp/extractor/w20 exp/mfcc/test/w20 exp/vectors/w20/test
    steps/extract_vectors.py exp/extractor/pretrained data/sets/test exp/vectors/{}/test
"""

from pathlib import Path

from lidkit import script
from lidkit.frontends import devices
from lidkit.io.models import FINAL
from lidkit.jobs.step import add_job_options
from lidkit.recipe import extraction, utterances


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--cuts", type=Path, help="the segments to extract (default: the whole utterances)")
    parser.add_argument("--conditions", default="", help='only these of the cuts, such as "all 3s"')
    parser.add_argument("--targets", type=Path, help="a list of the only languages to extract (default: all)")
    utterances.add_options(parser)
    devices.add_option(parser)
    add_job_options(parser)
    parser.add_argument("extractor", type=Path, help="the folder that the front end's training wrote")
    parser.add_argument("data", type=Path, help="a data directory with feats.scp and vad.scp, or with wav.scp")
    parser.add_argument("out", type=Path)
    args = parser.parse_args()

    outs = {args.extractor / FINAL: args.out}
    if "{}" in args.out.parts:
        files = extraction.stored_front_ends(args.extractor)
        outs = {
            file: Path(*(name if part == "{}" else part for part in args.out.parts)) for name, file in files.items()
        }
    extraction.run(outs, args)


if __name__ == "__main__":
    script.run(main)

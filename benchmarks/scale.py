#!/usr/bin/env python3
"""Time, memory and disk on large inputs.

  recipe    run.sh stage by stage at 1024 Gaussians and 400 dimensions, on synthetic speech with an hour-long recording
  vectors   back ends, exemplars, fusion and scoring on random 400-dimensional vectors in 23 languages
  tables    the data-directory scripts
  scripts   the start of each script

Example:
    benchmarks/scale.py recipe --size 100 /tmp/scale
"""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import soundfile
from measure import ROOT, Cost, hardware, measure

from lidkit import script
from lidkit.features.resample import resample
from lidkit.io.archive import ArchiveWriter
from lidkit.io.audio import read_audio
from lidkit.io.datadir import DataDir

RATE = 8000
STAGES = {
    0: "Sets",
    1: "Features and cuts",
    2: "UBM",
    3: "Extractor",
    4: "I-vectors",
    6: "Back ends",
    7: "Fusion",
    9: "Results",
}
Rows = Iterator[tuple[str, Cost]]


def speech(work: Path, hours: int) -> list[object]:
    """Ten synthesised hours, at as many speeds as it takes. Returns run.sh's options for them."""
    measure("local/prepare_demo.py", "--voices", 64, "--seconds", 35, 45, work / "demo")
    for name in ("train", "test"):
        source, data = DataDir.read(work / "demo" / name), DataDir({})
        (folder := work / f"{hours}h" / name).mkdir(parents=True)
        pieces: list[np.ndarray] = []
        for utterance, entry in source.wav.items():
            samples = read_audio(entry, RATE)
            copies = {f"{utterance}-{n}": 1 + (-1) ** n * 0.01 * n for n in range(hours // 10)}
            audio = {key: resample(samples, RATE * speed, RATE) for key, speed in copies.items()}
            if name == "train" and len(pieces) < 90:
                pieces.append(samples)
                audio |= {"hour": np.concatenate(pieces)} if len(pieces) == 90 else {}
            for key, values in audio.items():
                data.wav[key] = str(folder / f"{len(data.wav)}.wav")
                data.utt2spk[key], data.utt2lang[key] = source.utt2spk[utterance], source.utt2lang[utterance]
                soundfile.write(data.wav[key], np.clip(values / 32768, -1, 1), RATE, "ULAW")
        data.write(folder)
    return ["--train", work / f"{hours}h/train", "--test", work / f"{hours}h/test", "--work", work / f"{hours}h"]


def recipe(work: Path, hours: int) -> Rows:
    command = ["./run.sh", *speech(work, hours), "--config", "conf/papers.conf", "--windows", 20, "--nj", 1]
    for stage, title in STAGES.items():
        yield title, measure(*command, "--stage", stage, "--stop-stage", stage)
    size = sum(path.stat().st_size for path in (work / f"{hours}h/exp").rglob("*") if path.is_file())
    yield f"A rerun with nothing to do; exp holds {size / 1e9:.2f} GB", measure(*command)


def vectors(work: Path, count: int) -> Rows:
    generator = np.random.default_rng(0)
    means = 0.12 * generator.standard_normal((23, 400), np.float32)
    for name, size in {"train": count * 7 // 10, "dev": count * 2 // 10, "test": count // 10}.items():
        keys = [f"{name}{number:07d}" for number in range(size)]
        with ArchiveWriter(work / name / "ivector.ark") as writer:
            for number, key in enumerate(keys):
                writer.write(key, means[number // 50 % 23] + generator.standard_normal(400, np.float32))
        speakers = {key: f"{name}-{number // 50}" for number, key in enumerate(keys)}
        languages = {key: f"l{number // 50 % 23}" for number, key in enumerate(keys)}
        locations = {key: f"{work / name}/ivector.ark:{offset}" for key, offset in writer.offsets.items()}
        DataDir(speakers, languages, extra={"ivector.scp": locations}).write(work / name)

    for source in ("ark", "scp"):
        reader = "import sys; from lidkit.io.archive import read_archive; sum(1 for _ in read_archive(sys.argv[1]))"
        yield f"Read the training {source}", measure(sys.executable, "-c", reader, work / f"train/ivector.{source}")
    trainers = {kind: ["steps/train_backend.py", "--type", kind] for kind in ("gaussian", "logistic")}
    trainers["exemplar"] = ["local/train_exemplars.py", "--encoder", "gaussian"]
    for kind, trainer in trainers.items():
        yield f"Train {kind}", measure(*trainer, "--dev", work / "dev", work / "train", work / kind)
        yield f"Apply {kind}", measure("steps/apply_backend.py", work / kind, work / "test", work / f"{kind}-scores")
    tables = [work / kind / "dev/scores.tsv" for kind in trainers]
    yield "Train their fusion", measure("steps/train_fusion.py", work / "dev", *tables, work / "fusion")
    yield "Score", measure("steps/score.py", work / "exemplar-scores/scores.tsv", work / "test/utt2lang")


def tables(work: Path, count: int) -> Rows:
    keys = [f"s{number // 20:06d}-{number:07d}" for number in range(count)]
    languages = {key: f"l{number // 20 % 23}" for number, key in enumerate(keys)}
    DataDir({key: key[:7] for key in keys}, languages, dict.fromkeys(keys, str(work / "a.wav"))).write(work / "data")
    (work / "a.wav").touch()
    yield "Validate", measure("utils/validate_data_dir.py", work / "data")
    yield "Fix", measure("utils/fix_data_dir.py", work / "data")
    yield "Split in 16", measure("utils/split_data_dir.py", work / "data", 16)
    yield "Subset", measure("utils/subset_data_dir.py", "--languages", "l0 l1 l2", work / "data", work / "subset")
    yield "Combine", measure("utils/combine_data_dir.py", work / "both", work / "data", work / "subset")


def scripts(_: Path, tries: int) -> Rows:
    def best(*command: object) -> Cost:
        return min((measure(*command) for _ in range(tries)), key=lambda cost: cost.cpu)

    yield "python -c 'import numpy'", best(sys.executable, "-c", "import numpy")
    paths = [path for folder in ("steps", "local", "utils") for path in ROOT.glob(f"{folder}/*.py")]
    costs = {f"{path.relative_to(ROOT)} --help": best(path, "--help") for path in paths}
    yield from sorted(costs.items(), key=lambda item: item[1].cpu)


def main() -> None:
    parser = script.parser(__doc__)
    kinds: dict[str, tuple[Callable[[Path, int], Rows], int]] = {
        "recipe": (recipe, 10),
        "vectors": (vectors, 500_000),
        "tables": (tables, 1_000_000),
        "scripts": (scripts, 3),
    }
    parser.add_argument("kind", choices=list(kinds))
    parser.add_argument(
        "--size", type=script.positive, help="hours, in tens (10); vectors (500000); utterances (1000000); tries (3)"
    )
    parser.add_argument("work", type=Path, help="a folder for the data")
    args = parser.parse_args()

    run, size = kinds[args.kind]
    print(f"{hardware()}\n\n| Work | CPU s | wall s | GB |\n|---|--:|--:|--:|", flush=True)
    for title, cost in run(args.work.resolve(), args.size or size):
        print(f"| {title} | {cost} |", flush=True)


if __name__ == "__main__":
    script.run(main)

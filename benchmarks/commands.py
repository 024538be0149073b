#!/usr/bin/env python3
"""Time the `lidkit` commands on some labelled clips, and on ten times as many.

DATA is a data directory of whole files. Those in the model's languages are used. For ten times the size, each file is
listed ten times, under other speakers. The long recording is the clips end to end.

Example:
    benchmarks/commands.py exp/model commonvoice/data/sets/train /tmp/commands
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile
from measure import Cost, hardware, measure

import lidkit
from lidkit import script
from lidkit.io.audio import read_audio
from lidkit.io.datadir import DataDir

RATE, CALL_SECONDS = 8000, 120


def costs(model: Path, clips: DataDir, work: Path, times: int) -> Iterator[tuple[str, Cost]]:
    data, call = DataDir({}), work / "call.wav"
    for copy in range(times):
        for clip, speaker in clips.utt2spk.items():
            name = f"{copy}-{clip}"
            data.utt2spk[name], data.utt2lang[name] = f"{copy}-{speaker}", clips.utt2lang[clip]
            data.wav[name] = clips.wav[clip]
    data.write(folder := work / "data")
    samples = np.concatenate([read_audio(entry, RATE) for entry in clips.wav.values()])
    soundfile.write(call, np.resize(samples, times * CALL_SECONDS * RATE) / 32768, RATE)

    identify = "lidkit", "identify", "--nj", 1, model
    yield "identify --csv --data", measure(*identify, "--csv", "--data", folder)
    for option in ("", "--timeline", "--stream"):
        yield f"identify {option}, the long recording", measure(*identify, *option.split(), call)
    yield "adapt", measure("lidkit", "adapt", "--nj", 1, model, folder, work / "adapted")
    yield "evaluate", measure("lidkit", "evaluate", "--nj", 1, model, folder, work / "before")
    measure("lidkit", "evaluate", "--nj", 1, work / "adapted", folder, work / "after")
    yield "compare", measure("lidkit", "compare", work / "before", work / "after", cwd=work)


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path, help="a new folder")
    args = parser.parse_args()

    data, known = DataDir.read(args.data), lidkit.load(args.model).languages
    clips = data.subset(clip for clip, language in data.utt2lang.items() if language in known)
    print(f"{hardware()}\n\n{len(clips.utt2spk)} clips, and a long recording of {CALL_SECONDS} s.\n")
    print("| Command | CPU s | wall s | GB | Ten times: CPU s | wall s | GB |\n|---" + "|--:" * 6 + "|", flush=True)
    small, large = (costs(args.model.resolve(), clips, args.work.resolve() / str(n), n) for n in (1, 10))
    for (title, once), (_, tenfold) in zip(small, large, strict=True):
        print(f"| {title} | {once} | {tenfold} |", flush=True)


if __name__ == "__main__":
    script.run(main)

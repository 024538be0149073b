#!/usr/bin/env python3
"""The CPU time of `identify` against Whisper's language detection, on the same 8 kHz WAV files; and its start-up.

Both read the files themselves, on one thread, in turns, once their models are loaded. The gate is on. It needs
the torch extra, and a model whose languages have Whisper's codes.

Example:
    benchmarks/identify_speed.py exp/model data/sets/test
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile
import torch
from threadpoolctl import threadpool_limits
from whisper_detector import Detector

import lidkit
from lidkit import script
from lidkit.identify.answers import Identification
from lidkit.identify.recogniser import BATCH
from lidkit.io.audio import read_audio
from lidkit.io.datadir import DataDir

RATE = 8000


def compare(model: Path, whisper: str, files: list[Path], truth: list[str]) -> None:
    recogniser = lidkit.load(model)
    detector = Detector(whisper, recogniser.languages)

    def ours(batch: list[Path]) -> list[str | None]:
        return [one.language if isinstance(one, Identification) else None for one in recogniser.identify_files(batch)]

    def theirs(batch: list[Path]) -> list[str | None]:
        return [recogniser.languages[detector(read_audio(file, RATE), RATE).argmax()] for file in batch]

    systems = {"lidkit": ours, whisper: theirs}
    seconds = dict.fromkeys(systems, 0.0)
    answers: dict[str, list[str | None]] = {name: [] for name in systems}
    torch.set_num_threads(1)
    with threadpool_limits(1):
        for system in systems.values():
            system(files[:2])  # which builds what is built once
        for start in range(0, len(files), BATCH):
            for name, system in systems.items():
                began = time.process_time()
                answers[name] += system(files[start : start + BATCH])
                seconds[name] += time.process_time() - began
    for name in systems:
        accuracy = np.mean(np.array(answers[name]) == truth)
        print(f"{name}: {1000 * seconds[name] / len(files):.1f} ms of CPU a clip, accuracy {accuracy:.1%}")
    print(f"{whisper} takes {seconds[whisper] / seconds['lidkit']:.1f} times the CPU, over {len(files)} clips")


def start_up(model: Path, file: Path, repeats: int = 9) -> None:
    commands = [[sys.executable, "-c", "import scipy.linalg"], ["lidkit", "identify", str(model), str(file)]]
    times: list[list[float]] = [[], []]
    for _ in range(repeats):
        for command, taken in zip(commands, times, strict=True):
            began = time.perf_counter()
            subprocess.run(command, check=True, capture_output=True)
            taken.append(time.perf_counter() - began)
    bare, whole = map(statistics.median, times)
    print(f"one clip from a cold start: {whole:.2f} s, {whole / bare:.1f} times `import scipy.linalg` ({bare:.2f} s)")


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--whisper", default="openai/whisper-tiny", help="a Hugging Face name or folder")
    parser.add_argument("--every", type=script.positive, default=1, metavar="N", help="take every Nth clip")
    parser.add_argument("model", type=Path)
    parser.add_argument("data", type=Path, help="a data directory of clips, without segments")
    args = parser.parse_args()

    data = DataDir.read(args.data)
    clips = list(data.utt2lang)[:: args.every]
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{number}.wav") for number in range(len(clips))]
        for clip, file in zip(clips, files, strict=True):
            soundfile.write(file, np.clip(read_audio(data.wav[clip], RATE) / 32768, -1, 1), RATE)
        compare(args.model, args.whisper, files, [data.utt2lang[clip] for clip in clips])
        start_up(args.model, sorted(files, key=lambda file: file.stat().st_size)[len(files) // 2])


if __name__ == "__main__":
    script.run(main)

#!/usr/bin/env python3
"""Compare `identify` with CTranslate2's int8 `detect_language`, side by side on one thread and the same 8 kHz files.

The peer hears each clip padded to 30 s, as faster-whisper calls it, and unpadded, with 0.5 s of silence. Only that call
is timed for it; for lidkit, all of `identify` is, with reading and the gate. Both choose among the first model's
languages, which must have Whisper's codes. It needs `pip install ctranslate2`, and the torch extra to convert the peer.

Example:
    benchmarks/vs_whisper.py --every 8 base/data/sets/test base3/exp/model base/exp/model
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
from measure import hardware, measure
from threadpoolctl import threadpool_limits

import lidkit
from lidkit import script
from lidkit.evaluation.metrics import Trials
from lidkit.features.resample import resample
from lidkit.frontends import networks
from lidkit.frontends.networks import whisper
from lidkit.identify.recogniser import Recogniser
from lidkit.io.audio import read_utterances
from lidkit.io.datadir import DataDir

RATE, TURN = 8000, 10  # the systems take turns at that many clips, so that a busy spell slows all alike
Timed = tuple[list[dict[str, float]], float]  # each clip's posteriors, and the CPU seconds of all
PEER_ALONE = """
import sys, numpy
sys.modules.update(torch=None, transformers=None)  # which it would import, if installed, for its converters
import ctranslate2
features = ctranslate2.StorageView.from_array(numpy.load(sys.argv[2]))
ctranslate2.models.Whisper(sys.argv[1], compute_type="int8", intra_threads=1).detect_language(features)
"""


def spectrogram(file: Path, bins: int, padded: bool) -> np.ndarray:
    """(1, bins, frames)."""
    audio = resample(soundfile.read(file, 29 * RATE)[0], RATE, whisper.RATE)
    audio = np.pad(audio, (0, 30 * whisper.RATE - len(audio))) if padded else networks.padded(audio, whisper.RATE, 0.5)
    return np.ascontiguousarray(whisper.log_mel(audio, bins).T[None])


def peer(folder: Path, padded: bool, file: Path) -> tuple[Callable[[list[Path]], Timed], list[object]]:
    """Its scorer, and the command that answers for that file alone."""
    import ctranslate2

    model = ctranslate2.models.Whisper(str(folder), compute_type="int8", intra_threads=1)

    def score(files: list[Path]) -> Timed:
        spectrograms = [spectrogram(file, model.n_mels, padded) for file in files]
        began = time.process_time()
        found = [model.detect_language(ctranslate2.StorageView.from_array(one))[0] for one in spectrograms]
        return [{token.strip("<|>"): p for token, p in pairs} for pairs in found], time.process_time() - began

    np.save(features := file.with_suffix(f".{padded}.npy"), spectrogram(file, model.n_mels, padded))
    return score, [sys.executable, "-c", PEER_ALONE, folder, features]


def ours(recogniser: Recogniser, files: list[Path]) -> Timed:
    began = time.process_time()
    posteriors = [getattr(answer, "posteriors", {}) for answer in recogniser.identify_files(files)]
    return posteriors, time.process_time() - began


def write_clips(data: DataDir, seconds: int | None, folder: Path) -> dict[Path, str]:
    """Each file with its language."""
    clips = {}
    for number, (name, samples) in enumerate(read_utterances(data, RATE)):
        if isinstance(samples, np.ndarray):
            kept = samples[max(len(samples) - seconds * RATE, 0) // 2 :][: seconds * RATE] if seconds else samples
            soundfile.write(file := folder / f"{number}.wav", np.clip(kept / 32768, -1, 1), RATE)
            clips[file] = data.utt2lang[name]
    return clips


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--whisper", default="openai/whisper-base", help="the peer's Hugging Face name or folder")
    parser.add_argument("--every", type=script.positive, default=1, metavar="N", help="take every Nth clip")
    parser.add_argument("--seconds", type=script.positive, help="take the middle of each clip (default: all of it)")
    parser.add_argument("data", type=Path, help="a data directory of labelled clips")
    parser.add_argument("models", type=Path, nargs="+")
    args = parser.parse_args()

    data, languages = DataDir.read(args.data), lidkit.load(args.models[0]).languages
    data = data.subset([name for name, language in data.utt2lang.items() if language in languages][:: args.every])
    with tempfile.TemporaryDirectory() as temporary, threadpool_limits(1):
        clips, converted = write_clips(data, args.seconds, Path(temporary)), Path(temporary, "peer")
        files, labels = list(clips), np.array([languages.index(language) for language in clips.values()])
        typical = sorted(files, key=lambda file: file.stat().st_size)[len(files) // 2]
        options = ["--model", args.whisper, "--quantization", "int8", "--output_dir", converted]
        subprocess.run(["ct2-transformers-converter", *options], check=True)

        systems = {
            f"CTranslate2, {'un' * (not p)}padded": (*peer(converted, p, typical), converted) for p in (True, False)
        }
        for model in map(Path.resolve, args.models):
            command = [sys.executable, "-c", "from lidkit.cli import main; main()", "identify", model, typical]
            systems[str(model)] = partial(ours, lidkit.load(model)), command, model
        turns: dict[str, list[Timed]] = {name: [] for name in systems}
        for batch in [files[:2], *(files[start : start + TURN] for start in range(0, len(files), TURN))]:
            for name, (score, *_) in systems.items():
                turns[name].append(score(batch))  # the first turn builds what is built once, and does not count

        length = np.mean([soundfile.info(file).duration for file in files])
        print(f"{len(files)} clips of {length:.1f} s on average; {hardware()}\n")
        print("| System | Accuracy % | Cavg % | CPU ms a clip | Of the unpadded | Cold: CPU s | MB | Folder, MB |")
        print("|---" + "|--:" * 7 + "|")
        cpu = {name: sum(seconds for _, seconds in timed[1:]) / len(files) for name, timed in turns.items()}
        for name, (_, command, folder) in systems.items():
            posteriors = [[one.get(code, 0) for code in languages] for found, _ in turns[name][1:] for one in found]
            scores = np.log(np.array(posteriors) + 1e-30)
            cold = min((measure(*command) for _ in range(3)), key=lambda cost: cost.cpu)
            size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
            print(
                f"| {name} | {100 * np.mean(scores.argmax(axis=1) == labels):.1f} | "
                f"{100 * Trials(scores, labels).cavg():.1f} | {1000 * cpu[name]:.0f} | "
                f"{cpu[name] / cpu['CTranslate2, unpadded']:.2f} | {cold.cpu:.2f} | {1000 * cold.memory:.0f} | "
                f"{size / 1e6:.0f} |"
            )


if __name__ == "__main__":
    script.run(main)

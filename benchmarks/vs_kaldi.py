#!/usr/bin/env python3
"""Time lidkit's step scripts beside Kaldi's programs, in turn, as whole processes with one thread each.

Both get the same audio, features (those of Kaldi's lre07 recipe), model sizes and pruning. Kaldi keeps its recipe's
iteration counts. lidkit trains in its default way, and again with those counts. Kaldi gets every saving that it offers:
no dither, features and posteriors computed once and stored, Gaussian preselection, and no weights, variance updates or
objective in its extractor.

With --recipe, it times the whole of run.sh against Kaldi's chain to i-vectors.

Example:
    KALDI_BIN=~/kaldi/bin benchmarks/vs_kaldi.py --hours 2.5 /corpora/voxlingua107 /tmp/bench
"""

import itertools
import os
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile
from measure import ROOT, Cost, hardware, measure

from lidkit import script
from lidkit.errors import LidkitError
from lidkit.features.resample import resample
from lidkit.features.sdc import Sdc
from lidkit.io.audio import read_audio
from lidkit.io.conf import read_conf
from lidkit.io.datadir import DataDir
from lidkit.recipe.feature_dirs import FeatureDir

RATE = 8000
CONF = ROOT / "conf/kaldi"


class Kaldi:
    """Kaldi's chain, in a working folder. Each method returns what its programs cost."""

    def __init__(self, folder: Path, gaussians: int, rank: int) -> None:
        self.folder, self.gaussians, self.rank = folder, gaussians, rank
        (folder / "kaldi").mkdir()

    def _run(self, *commands: str) -> Cost:
        setup = 'set -eo pipefail; PATH="$KALDI_BIN:$PATH"\n'
        return measure("bash", "-c", setup + "\n".join(commands), cwd=self.folder / "kaldi")

    def features(self, data: str, window: int = 20) -> Cost:
        return self._run(
            f"compute-mfcc-feats --config=../mfcc.conf --frame-length={window} scp:../{data}/wav.scp ark:mfcc",
            "compute-vad --vad-energy-threshold=5.5 ark:mfcc ark:vad",
            "apply-cmvn-sliding --center=true --cmn-window=300 ark:mfcc ark:- | add-deltas-sdc ark:- ark:- |",
            f"select-voiced-frames ark:- ark,s,cs:vad ark:{data}.w{window}",
        )

    def ubm(self, data: str, frames: int, first_passes: int, stride: int = 1) -> Cost:
        feats = f"ark:{data}.w20" if stride == 1 else "ark:subsampled"
        passes = f"gmm-global-acc-stats --gselect=ark,s,cs:gselect ubm {feats} - | gmm-global-est ubm - ubm"
        return self._run(
            f"gmm-global-init-from-feats --num-threads=1 --num-gauss={self.gaussians} --num-frames={frames} "
            f"--num-gauss-init={self.gaussians // 2} --num-iters={first_passes} ark:{data}.w20 ubm",
            f"subsample-feats --n={stride} ark:{data}.w20 {feats}" * (stride > 1),
            f"gmm-gselect --n=15 ubm {feats} ark:gselect",
            *[passes.replace("-est", "-est --remove-low-count-gaussians=false")] * 4,
        )

    def _posteriors(self, data: str) -> str:
        return f"gmm-global-get-post --n=30 --min-post=0.001 ubm ark:{data}.w20 ark:post"

    def extractor(self, data: str, iterations: int) -> Cost:
        iteration = (
            "ivector-extractor-acc-stats --num-threads=1 --update-variances=false --compute-auxf=false "
            f"ie ark:{data}.w20 ark,s,cs:post acc; ivector-extractor-est --num-threads=1 --diagonalize=false ie acc ie"
        )
        start = f"gmm-global-to-fgmm ubm - | ivector-extractor-init --ivector-dim={self.rank} --use-weights=false - ie"
        return self._run(start, self._posteriors(data), *[iteration] * iterations)

    def extract(self, data: str) -> Cost:
        options = "--num-threads=1"
        return self._run(
            self._posteriors(data), f"ivector-extract {options} ie ark:{data}.w20 ark,s,cs:post ark:ivectors"
        )


def audio_files(corpus: Path) -> list[Path]:
    files = sorted(path for path in corpus.glob("*/*") if path.suffix in (".wav", ".opus", ".flac"))
    if not files:
        raise LidkitError(f"{corpus} has no audio as <language>/<file>.")
    return files


def endless_audio(corpus: Path) -> Iterator[np.ndarray]:
    """The corpus, and then copies at ever higher speeds, so that no stretch comes twice."""
    clips = [read_audio(path, RATE) for path in audio_files(corpus)]
    for round_number in itertools.count():
        yield resample(np.concatenate(clips), RATE * (1 + 0.03 * round_number), RATE)


def write_wav(path: Path, samples: np.ndarray) -> str:
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, np.clip(samples, -32768, 32767).astype(np.int16), RATE)
    return str(path)


def write_segments(corpus: Path, work: Path, hours: float) -> None:
    """The same audio as the data directories 10s and 3s."""
    audio, rounds = np.empty(0, np.float32), endless_audio(corpus)
    while len(audio) < hours * 3600 * RATE:
        audio = np.concatenate([audio, next(rounds)])
    for seconds in (10, 3):
        pieces = audio[: int(hours * 3600 / seconds) * seconds * RATE].reshape(-1, seconds * RATE)
        wav = {f"u{n:06d}": write_wav(work / f"{seconds}s/{n}.wav", piece) for n, piece in enumerate(pieces)}
        DataDir({name: name for name in wav}, wav=wav).write(work / f"{seconds}s")


def mfcc_step(work: Path, data: str, windows: str, out: Path) -> list[object]:
    options = ["--mfcc-config", work / "mfcc.conf", "--vad-config", CONF / "vad.conf", "--windows", windows]
    return ["steps/make_mfcc.py", *options, work / data, out]


def lidkit_steps(work: Path, out: Path, analysed: Path | None = None) -> dict[str, list[object]]:
    """The commands from the 10 s segments in `work` to their i-vectors in `out`, or from features elsewhere."""
    features, textbook = (analysed or out) / "mfcc/w20", ["--ivector-dim", 400, "--posterior-scale", 1, "--ridge", 0]
    return {
        "features": mfcc_step(work, "10s", "20", out / "mfcc"),
        "ubm": ["steps/train_ubm.py", "--sdc-config", CONF / "sdc.conf", "--num-gauss", 1024, features, out / "ubm"],
        "extractor": ["steps/train_extractor.py", *textbook, out / "ubm", features, out / "extractor"],
        "extraction": ["steps/extract_vectors.py", out / "extractor", features, out / "vectors"],
    }


def lidkit_features(work: Path, data: str, windows: str, out: str) -> tuple[Cost, Cost]:
    """The step's cost; and that of normalisation and SDC, which lidkit does not store but repeats in later steps."""
    cost = measure(*mfcc_step(work, data, windows, work / out))
    sdc, began = read_conf(CONF / "sdc.conf", Sdc), time.thread_time()
    for features in map(FeatureDir.read, (work / out).glob("w*")):
        for utterance in features.data.utt2spk:
            stored = features[utterance].open()
            sdc(np.asarray(stored.cepstra), stored.speech)
    seconds = time.thread_time() - began
    return cost, Cost(seconds, seconds)


def compare_steps(corpus: Path, work: Path, hours: float, skip: str) -> Iterator[tuple[str, Cost, Cost]]:
    write_segments(corpus, work, hours)
    kaldi, steps = Kaldi(work, 1024, 400), lidkit_steps(work, work)
    theirs, (ours, sdc) = kaldi.features("10s"), lidkit_features(work, "10s", "20", "mfcc")
    yield "Features, one window", theirs, ours + sdc
    five = sum((kaldi.features("10s", window) for window in (10, 15, 20, 25, 30)), Cost())
    yield "Features, five windows", five, sum(lidkit_features(work, "10s", "10 15 20 25 30", "five"), Cost())

    equal, as_kaldi = ours, lidkit_steps(work, work / "equal", work)
    for title, kaldi_step, name, iterations in [
        # With full EM, lidkit grows its first mixture on 200 frames a Gaussian, with the work of four full passes.
        ("UBM training", lambda: kaldi.ubm("10s", 200 * 1024, first_passes=4), "ubm", 4),
        ("Extractor training", lambda: kaldi.extractor("10s", 5), "extractor", 5),
        ("Extraction, 10 s segments", lambda: kaldi.extract("10s"), "extraction", 0),
    ]:
        kaldis, cost = kaldi_step(), measure(*steps[name])
        theirs, ours = theirs + kaldis, ours + cost
        yield title, kaldis, cost
        if iterations:
            cost = measure(*as_kaldi[name], "--num-iters", iterations)
            yield f"The same, both with {iterations} iterations", kaldis, cost
        equal += cost
    yield "Audio to i-vectors, training included", theirs, ours
    yield "The same at equal iteration counts", theirs, equal

    if skip != "3s":
        kaldi.features("3s")
        lidkit_features(work, "3s", "20", "short")
        yield (
            "Extraction, 3 s segments",
            kaldi.extract("3s"),
            measure("steps/extract_vectors.py", work / "extractor", work / "short/w20", work / "3s-vectors"),
        )


def compare_recipes(corpus: Path, work: Path) -> Iterator[tuple[str, Cost, Cost]]:
    """`corpus` is laid out as VoxLingua107. Only the languages of its dev folder are used, as WAV."""
    for name, folder in {"train": corpus, "test": corpus / "dev"}.items():
        files = [path for path in audio_files(folder) if (corpus / "dev" / path.parent.name).is_dir()]
        named = {f"{path.parent.name}-{path.stem}": path for path in files}
        wav = {key: write_wav(work / name / f"{key}.wav", read_audio(path, RATE)) for key, path in named.items()}
        speakers = {key: path.name[:11] for key, path in named.items()}
        DataDir(speakers, {key: path.parent.name for key, path in named.items()}, wav).write(work / name)

    kaldi = Kaldi(work, 256, 200)
    theirs = kaldi.features("train") + kaldi.features("test")
    theirs += kaldi.ubm("train", 500_000, first_passes=20, stride=5)  # the defaults of lre07's scripts
    theirs += kaldi.extractor("train", 5) + kaldi.extract("train") + kaldi.extract("test")
    options = ["--windows", 20, "--augment", "false", "--num-gauss", 256, "--ivector-dim", 200, "--nj", 1]
    data = ["--train", work / "train", "--test", work / "test", "--work", work]
    yield "run.sh, whole, against Kaldi to i-vectors", theirs, measure("./run.sh", *data, *options)


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--hours", type=float, default=2.5, help="of audio")
    parser.add_argument("--skip", choices=["3s"], help="leave out Kaldi's slowest row")
    parser.add_argument("--recipe", action="store_true", help="compare whole recipes instead of steps")
    parser.add_argument("corpus", type=Path, help="real speech, as <language>/<file>")
    parser.add_argument("work", type=Path, help="a new folder")
    args = parser.parse_args()

    if not shutil.which("ivector-extract", path=os.environ.setdefault("KALDI_BIN", os.environ["PATH"])):
        raise LidkitError("Kaldi's programs are not on PATH. Set KALDI_BIN to their folder.")
    corpus, work = args.corpus.resolve(), args.work.resolve()
    work.mkdir(parents=True)
    (work / "mfcc.conf").write_text((CONF / "mfcc.conf").read_text() + "--dither=0\n")
    print(f"{hardware()}\n\n| Work | Kaldi: CPU s | wall s | GB | lidkit: CPU s | wall s | GB | Less CPU |")
    print("|---" + "|--:" * 7 + "|", flush=True)
    rows = compare_recipes(corpus, work) if args.recipe else compare_steps(corpus, work, args.hours, args.skip)
    for title, theirs, ours in rows:
        print(f"| {title} | {theirs} | {ours} | {theirs.cpu / ours.cpu:.1f}x |", flush=True)


if __name__ == "__main__":
    script.run(main)

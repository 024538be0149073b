#!/usr/bin/env python3
"""Compare a run that used --pretrained with Whisper's own language detection, on the same segments.

  accuracy   Cavg on the run's whole test clips and their middle 3 s: `final`, the detector as it ships, and the
             detector after lidkit's calibration on the run's development clips. Its scores are kept in WORK/whisper.
  cpu        CPU seconds a clip, on one thread and a sample of the test clips: the detector, and each run's front end

The run's languages must be named by Whisper's codes. The detector hears the audio at the run's sample rate.

Examples:
    benchmarks/vs_whisper.py accuracy work/default work/fast
    benchmarks/vs_whisper.py cpu --clips 20 work/default work/fast
"""

import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch
from lidkit.frontends.pretrained.front_end import Pretrained
from lidkit.recipe.segments import Share
from threadpoolctl import threadpool_limits
from whisper_detector import Detector

from lidkit import script
from lidkit.backends.fusion import fit_regularized
from lidkit.evaluation import bootstrap
from lidkit.evaluation.metrics import Trials
from lidkit.io import models
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.origins import WHOLE, conditions, cuts_of
from lidkit.io.scores import ScoreTable
from lidkit.io.tables import read_list, read_table, write_table
from lidkit.jobs import freshness
from lidkit.recipe.vectors import read_seconds

CONDITIONS = (WHOLE, "3s")


class Run:
    def __init__(self, work: Path) -> None:
        self.work, self.languages = work, read_list(work / "data/sets/targets")
        self.front_end = models.load(work / "exp/extractor/pretrained" / models.FINAL, Pretrained)
        self.rate = self.front_end.sample_rate

    def detector(self) -> Detector:
        return Detector(str(self.front_end.encoder.checkpoint.folder()), self.languages)

    def segments(self, name: str) -> DataDir:
        """A set's whole clips of the target languages, and at most one 3 s cut of each."""
        listed = DataDir.read(self.work / "exp/vectors/pretrained" / name, needs=["utt2lang"])
        cuts, groups = cuts_of(listed), conditions(listed)
        short = {cuts[segment].utterance: segment for segment in groups.get("3s", [])}
        return listed.subset(s for s in [*groups[WHOLE], *short.values()] if listed.utt2lang[s] in self.languages)

    def audio(self, name: str, segments: DataDir) -> Iterator[tuple[str, np.ndarray]]:
        cuts, data = cuts_of(segments), DataDir.read(self.work / "data/sets" / name)
        return Share(data.subset(cut.utterance for cut in cuts.values()), cuts).read(self.rate)

    def labels(self, segments: DataDir) -> np.ndarray:
        return np.array([self.languages.index(language) for language in segments.utt2lang.values()])

    def detect(self, name: str, bfloat16: bool) -> np.ndarray:
        """The detector's (segments, languages) scores of a set, computed once."""
        segments = self.segments(name)
        key = freshness.digest([self.front_end.encoder.checkpoint, self.rate, segments.extra["utt2cut"], bfloat16])
        kept = self.work / "whisper" / f"{name}.{key}"
        scores = read_table(kept) if kept.exists() else {}
        if pending := segments.utt2spk.keys() - scores.keys():
            detector = in_bfloat16(self.detector()) if bfloat16 else self.detector()
            for segment, samples in self.audio(name, segments.subset(pending)):
                scores[segment] = " ".join(map(str, detector(samples, self.rate)))
                write_table(kept, scores)  # so that a stopped run resumes
        return np.array([scores[segment].split() for segment in segments.utt2spk], float)


def in_bfloat16(detector: Detector) -> Detector:
    """Its products, all but the last, in bfloat16: over twice as quick where the processor has that type."""
    detector.model.set_attn_implementation("eager")
    network = detector.model.model
    for module in network.modules():
        if isinstance(module, torch.nn.Linear | torch.nn.Conv1d):
            module.bfloat16()
    network.forward = torch.autocast("cpu", torch.bfloat16)(network.forward)
    return detector


def accuracy(runs: list[Run], bfloat16: bool) -> None:
    first = runs[0]
    dev, test = first.segments("dev"), first.segments("test")
    dev_seconds, seconds = (
        read_seconds(first.work / "exp/vectors/pretrained" / name, list(segments.utt2spk))
        for name, segments in (("dev", dev), ("test", test))
    )
    shipped, voices = first.detect("test", bfloat16), np.array(list(dev.utt2spk.values()))
    calibration = fit_regularized(first.detect("dev", bfloat16)[None], first.labels(dev), dev_seconds, voices)
    systems = {"detector, as it ships": shipped, "detector, calibrated": calibration(shipped[None], seconds)}
    for run in runs:
        table = ScoreTable.read(run.work / "exp/scores/final/scores.tsv")
        systems[f"final of {run.work.name}"] = table.select(list(test.utt2spk), first.languages).values

    print(
        "| System | Condition | n | Cavg % (95 %) | Less the calibrated detector's (95 %) | Cllr |\n" + "|---" * 6 + "|"
    )
    for condition in CONDITIONS:
        rows = np.isin(list(test.utt2spk), conditions(test)[condition])
        draws = list(bootstrap.speaker_draws(np.array(list(test.utt2spk.values()))[rows].tolist(), 1000))
        trials = {name: Trials(scores[rows], first.labels(test)[rows]) for name, scores in systems.items()}
        costs = {name: 100 * np.array([one.cavg(counts) for counts in [None, *draws]]) for name, one in trials.items()}
        for name, cost in costs.items():
            spans = (with_interval(values) for values in (cost, cost - costs["detector, calibrated"]))
            print(
                f"| {name} | {condition} | {rows.sum()} | {' | '.join(spans)} | {trials[name].measures()['cllr']:.3f} |"
            )


def with_interval(values: np.ndarray) -> str:
    """The first value, and the interval of the rest."""
    low, high = bootstrap.interval(values[1:].tolist())
    return f"{values[0]:.2f} ({low:.1f} to {high:.1f})"


def cpu(runs: list[Run], count: int) -> None:
    first = runs[0]
    test = first.segments("test")
    whole = conditions(test)[WHOLE]
    sample = test.subset(whole[:: max(len(whole) // count, 1)][:count])
    clips = [[samples for _, samples in run.audio("test", sample)] for run in (first, *runs)]
    detector = first.detector()
    systems: list[Callable[[np.ndarray], object]] = [lambda samples: detector(samples, first.rate)]
    systems += [run.front_end.summarize for run in runs]
    spent = np.zeros(len(systems))
    for system, audio in zip(systems, clips, strict=True):
        system(audio[0][: first.rate])  # loads the weights
    for clip in zip(*clips, strict=True):  # in turn, so that a busy spell slows all alike
        for place, (system, samples) in enumerate(zip(systems, clip, strict=True)):
            start = time.process_time()
            system(samples)
            spent[place] += time.process_time() - start

    print(f"{len(clips[0])} clips of {np.mean([len(clip) for clip in clips[0]]) / first.rate:.1f} s on average\n")
    print("| System | CPU seconds a clip | Times less |\n|---|---|---|")
    for name, seconds in zip(["detector", *(f"front end of {run.work.name}" for run in runs)], spent, strict=True):
        print(f"| {name} | {seconds / len(clips[0]):.3f} | {spent[0] / seconds:.1f} |")


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--clips", type=script.positive, default=20, help="the size of the sample, for cpu")
    parser.add_argument(
        "--bfloat16", action="store_true", help="for accuracy: run the detector so: quicker on some CPUs"
    )
    parser.add_argument("measure", choices=["accuracy", "cpu"])
    parser.add_argument("work", type=Path, nargs="+", help="finished runs on one test set; the first sets the detector")
    args = parser.parse_args()

    runs = [Run(work.resolve()) for work in args.work]
    with threadpool_limits(1):
        torch.set_num_threads(1)
        if args.measure == "cpu":
            cpu(runs, args.clips)
        else:
            accuracy(runs, args.bfloat16)


if __name__ == "__main__":
    script.run(main)

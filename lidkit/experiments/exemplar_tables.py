"""The exemplar study's scorer: Table 1, Figure 2 and the gains, from pooled EERs of raw scores."""

from collections.abc import Sequence

from lidkit.backends.trained import Backend
from lidkit.backends.training import Examples
from lidkit.evaluation.bootstrap import interval
from lidkit.evaluation.metrics import Trials, convex_hull_eer
from lidkit.evaluation.results import Row
from lidkit.experiments import papers
from lidkit.experiments.exemplars import BASELINE, CONTROL, Trained
from lidkit.experiments.gains import Measured, Resampling, compare, relative_gain

GAINS = [  # a system and what it is set against, both after LDA and WCCN
    *((encoder, BASELINE, f"{encoder} encoder over the cosine baseline") for encoder in list(papers.EXEMPLAR_EER)[1:]),
    ("sparse", BASELINE, "future work: sparse coding over the cosine baseline"),
    (CONTROL, BASELINE, "control: the SVM alone over the cosine baseline"),
    ("cosine", CONTROL, "control: cosine encoder over the SVM alone"),
    ("gaussian", CONTROL, "control: gaussian encoder over the SVM alone"),
]


class Scorer:
    """Measures systems on the test segments of one nominal duration."""

    def __init__(self, test: Examples, duration: float, languages: list[str]) -> None:
        self.test, self.languages = test[test.durations == duration], languages
        self.duration, self.condition = duration, f"{duration:g}s"
        self.resample = Resampling(self.test.speakers)

    def measure(self, matched: Sequence[Trained]) -> Measured:
        """One system, given its scorer for each duration in ascending order."""
        backend = Backend(self.languages, [one.scorer for one in matched], [one.duration for one in matched])
        trials = Trials(backend.raw_scores(self.test.vectors, self.test.seconds), self.test.labels, raw=True)
        return self.resample(lambda counts: convex_hull_eer(*trials.roc(counts)))

    def row(self, trained: Trained, eer: Measured) -> Row:
        low, high = interval(eer.draws.tolist())
        names = {"system": trained.system, "lda": trained.lda, "condition": self.condition, "n": len(self.test.labels)}
        choices = {"exemplars": trained.exemplars, "threshold": trained.threshold, "shared_cuts": trained.shared_cuts}
        return names | {"eer": eer.value, "eer_low": low, "eer_high": high} | choices

    def table(self, trained: Sequence[Trained]) -> tuple[list[Row], list[Row]]:
        """This duration's rows of Table 1, and of the gains."""
        systems: dict[tuple[str, bool], list[Trained]] = {}
        for one in sorted(trained, key=lambda one: one.duration):
            systems.setdefault((one.system, one.lda), []).append(one)
        eers = {key: self.measure(matched) for key, matched in systems.items()}
        rows = [
            self.row(one, eers[one.system, one.lda]) | relative_gain(eers[BASELINE, one.lda], eers[one.system, one.lda])
            for one in trained
            if one.duration == self.duration
        ]
        gains = []
        for system, baseline, title in GAINS:
            names = {"study": "exemplars", "condition": self.condition, "comparison": title, "measure": "EER"}
            names |= {"baseline": baseline, "system": system}
            printed = papers.exemplar_gains(system, self.condition) if baseline == BASELINE else []
            gains.append(compare(names, eers[baseline, True], eers[system, True], printed))
        return rows, gains

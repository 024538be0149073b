"""The window study's scorer: every subset's measures, the paper's ranges, and the gains."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from lidkit.evaluation.comparison import Measured, Resampling
from lidkit.evaluation.metrics import Trials
from lidkit.evaluation.results import Row
from lidkit.experiments import papers
from lidkit.experiments.gains import balanced_subsets, compare, paired_t_test, relative_gain
from lidkit.experiments.study import Tables
from lidkit.experiments.windows import Family, Subset

Choice = tuple[str, int]  # a family, and the number of its systems to fuse


def comparisons(families: dict[str, Family]) -> Iterator[tuple[str, Choice, Choice]]:
    """A title, a baseline and a system."""
    single, count = ("windows", 1), len(families["windows"].names)
    for family, prefix in (("windows", ""), ("external_vad", "external VAD: ")):
        for size in range(2, count + 1) if family in families else ():
            yield f"{prefix}{'all' if size == count else 'best'} {size} windows over one", (family, 1), (family, size)
    if "external_vad" in families:
        yield "external VAD over energy VAD, one window", single, ("external_vad", 1)
    if "seeds" in families:
        seeds = len(families["seeds"].names)
        yield f"control: {seeds} seeds over one", ("seeds", 1), ("seeds", seeds)
        yield f"control: {count} windows over {seeds} seeds", ("seeds", seeds), ("windows", count)
    for family, fused in (("features", "features"), ("ivectors", "i-vectors")):
        if family in families:
            yield f"future work: fused {fused} over one window", single, (family, 1)


def score(
    families: dict[str, Family], reference: str, condition: str, labels: np.ndarray, speakers: np.ndarray
) -> Tables:
    """The tables of one test condition. A subset's gain is over the `reference` window, as in the paper's Figure 3."""
    resample, parts = Resampling(labels, speakers.tolist()), balanced_subsets(labels)
    by_part: dict[tuple[str, Subset], np.ndarray] = {}
    cavg: dict[tuple[str, Subset], Measured] = {}
    subsets: list[Row] = []
    for name, family in families.items():
        for subset in family.fusions:
            trials = Trials(family.fused(subset), labels)
            cavg[name, subset], by_part[name, subset] = resample(trials.cavg), np.array(list(map(trials.cavg, parts)))
            row = {"family": name, "condition": condition, "size": len(subset), "systems": family.name(subset)}
            row |= {"dev_cllr": family.dev_cllr[subset], "picked": subset == family.best(len(subset))}
            subsets.append(row | {"n": len(labels)} | trials.measures())
    anchor = cavg["windows", (families["windows"].names.index(reference),)]
    for row, measured in zip(subsets, cavg.values(), strict=True):
        row |= {"reference": reference} | relative_gain(anchor, measured)

    gains = []
    for title, *choices in comparisons(families):
        picks = [(family, families[family].best(size)) for family, size in choices]
        baseline, system = (families[family].name(subset) for family, subset in picks)
        names = {"study": "windows", "condition": condition, "comparison": title, "measure": "Cavg"}
        printed = papers.window_gains(*choices[1], choices[0][0]) if choices[0][0] in papers.WINDOW_CAVG else []
        row = compare(names | {"baseline": baseline, "system": system}, cavg[picks[0]], cavg[picks[1]], printed)
        p = paired_t_test(by_part[picks[0]], by_part[picks[1]])
        gains.append(row | {"t_test_p": p, "t_test_subsets": len(parts)})
    return {"subsets": subsets, "ranges": ranges(subsets), "gains": gains}


def ranges(subsets: list[Row]) -> list[Row]:
    """The paper's Tables 1 to 3: the lowest and highest Cavg and Cllr for each number of fused systems."""
    groups = pd.DataFrame(subsets).groupby(["family", "condition", "size"], sort=False, as_index=False)
    ends = {f"{name}_{end}": (name, end) for name in ("cavg", "cllr") for end in ("min", "max")}
    return groups.agg(subsets=("cavg", "size"), **ends).to_dict("records")

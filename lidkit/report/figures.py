"""Figures of scores: DET curves, calibration, confusions and the error of each language."""

from statistics import NormalDist
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.transforms import offset_copy

from lidkit.backends.probabilities import log_posteriors
from lidkit.evaluation.bootstrap import PERCENTILES, Bootstrap
from lidkit.evaluation.metrics import Trials
from lidkit.evaluation.scoring import Condition
from lidkit.report.drawing import COLOURS, GREY, INK, NARROW, WIDE, Plot, look, panels
from lidkit.report.typesetting import condition_title

DET_TICKS = (0.1, 0.5, 2, 5, 10, 20, 40, 60, 80)  # per cent
DET_POINTS = 150
BAND_DRAWS = 100
BINS = 8  # at most
LABEL_LENGTH = 22
probit = np.vectorize(lambda rate: NormalDist().inv_cdf(min(max(rate, 1e-6), 1 - 1e-6)))


def miss_rates(trials: Trials, false_alarms: np.ndarray) -> np.ndarray:
    """The lowest miss rate within each of these false-alarm rates."""
    miss, false_alarm = trials.roc()
    return miss[np.searchsorted(-false_alarm, -false_alarms)]


def _det(name: str, title: str, labels: list[str], tests: list[Condition], bands: bool) -> Plot:
    """A DET plot with a labelled curve for each of the tests."""

    def draw(figure: Figure) -> None:
        axes, ticks = panels(figure, 1, 1, (0.5, 0.45, 0.12, 0.17))[0, 0], probit(np.array(DET_TICKS) / 100)
        grid = np.linspace(ticks[0], ticks[-1], DET_POINTS)
        rates, lines = np.array([NormalDist().cdf(deviate) for deviate in grid]), []
        axes.plot(grid, grid, color=GREY, linewidth=0.5, linestyle=":")
        for index, (_, trials, speakers) in enumerate(tests):
            colour, dashes = look(index)["color"], ("-", "--", ":")[index // len(COLOURS) % 3]
            bootstrap = Bootstrap(trials.labels, speakers, BAND_DRAWS) if bands else ()
            if draws := [miss_rates(trials.drawn(counts), rates) for counts in bootstrap]:
                band = probit(np.percentile(draws, PERCENTILES, axis=0))
                axes.fill_between(grid, *band, color=colour, alpha=0.13, lw=0)
            lines += axes.plot(grid, probit(miss_rates(trials, rates)), color=colour, linestyle=dashes)
            accepted, targets = trials.llrs > 0, trials.is_target
            errors = accepted[~targets].sum() / max((~targets).sum(), 1), 1 - accepted[targets].mean()
            decision = probit(errors).clip(grid[0], grid[-1])
            axes.plot(*decision, **look(index), markeredgecolor="white", markersize=5.5, clip_on=False, zorder=3)
        for axis, kind in ((axes.xaxis, "False-alarm"), (axes.yaxis, "Miss")):
            axis.set_ticks(ticks, [f"{tick:g}" for tick in DET_TICKS])
            axis.set_label_text(f"{kind} rate (%)")
        axes.set(xlim=grid[[0, -1]], ylim=grid[[0, -1]])
        axes.grid()
        for text, label in zip(axes.legend(lines, ["-"] * len(lines), loc="upper right").texts, labels, strict=True):
            # Set afterwards, since a legend drops labels that begin with _. The ends of long names tell them apart.
            text.set_text(label if len(label) <= 32 else "\N{HORIZONTAL ELLIPSIS}" + label[-31:])

    marks = "Bands are 95 % intervals over speakers; markers" if bands else "Markers"
    return Plot(name, title, f"Pooled over languages. {marks} are the actual decisions.", (NARROW, NARROW), draw)


def det(tests: list[Condition]) -> Plot:
    """One system's DET curve in each condition."""
    return _det("det", "DET curves", [condition_title(test.name) for test in tests], tests, bands=True)


def det_by_system(name: str, systems: list[str], tests: list[Condition]) -> Plot:
    """Several systems' curves in one condition. Bands would mislead: they overlap even where a difference is clear."""
    return _det(name, f"DET curves by system, {condition_title(tests[0].name)}", systems, tests, bands=False)


def reliability(test: Condition) -> np.ndarray:
    """The (4, bins) points: the best language's mean posterior, how often it is right, and that rate's 95 % interval.

    The interval is Wilson's, for the number of independent segments that the speakers in the bin are worth.
    """
    confidence, speakers = np.exp(log_posteriors(test.trials.scores).max(axis=1)), np.array(test.speakers)
    points = []
    for rows in np.array_split(np.argsort(confidence), min(round(len(confidence) ** (1 / 3)), BINS)):
        right, count = test.trials.correct[rows], len(rows)
        share = right.mean()
        by_speaker = np.bincount(np.unique(speakers[rows], return_inverse=True)[1], right - share)
        if by_speaker.any():
            count = min(count, share * (1 - share) * count**2 / np.square(by_speaker).sum())
        pull = 1.96**2 / count
        margin = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
        ends = (share + pull / 2 + np.array([-margin, margin])) / (1 + pull)
        points.append([confidence[rows].mean(), share, *ends])
    return np.transpose(points)


def calibration(tests: list[Condition]) -> Plot:
    def draw(figure: Figure) -> None:
        axes = panels(figure, 1, 1, (0.5, 0.45, 0.12, 0.17))[0, 0]
        axes.plot([0, 100], [0, 100], color=GREY, linewidth=0.7, linestyle="--")
        for index, test in enumerate(tests):
            confidence, share, low, high = 100 * reliability(test)
            axes.vlines(confidence, low, high, color=look(index)["color"], linewidth=0.8, alpha=0.55)
            axes.plot(confidence, share, **look(index), label=condition_title(test.name), clip_on=False)
        axes.set(xlim=(0, 101), ylim=(0, 101), xlabel="Posterior of the best language (%)", ylabel="Accuracy (%)")
        axes.grid()
        axes.legend(loc="upper left")

    caption = "Bins of equal size, with 95 % intervals. Points below the diagonal are overconfident."
    return Plot("calibration", "Calibration", caption, (NARROW, NARROW), draw)


def confusions(trials: Trials) -> np.ndarray:
    """The (spoken, recognised) confusion matrix, whose rows add up to 1. Ties are divided."""
    best = trials.scores == trials.scores.max(axis=1, keepdims=True)
    counts = np.zeros((best.shape[1], best.shape[1]))
    np.add.at(counts, trials.labels, best / best.sum(axis=1, keepdims=True))
    return counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-9)


def _name_axis(axes: Any, names: list[str], size: float, rows: bool) -> None:
    """Label rows or columns 0, 1, ... with plain text, which costs far less than ticks."""
    if rows:
        turn, transform = 0, offset_copy(axes.get_yaxis_transform(), axes.figure, x=-4, units="points")
    else:
        turn = 45 if len(names) <= 30 else 90
        transform = offset_copy(axes.get_xaxis_transform(), axes.figure, y=-5, units="points")
    style = {"transform": transform, "size": size, "ha": "right", "va": "center", "rotation_mode": "anchor"}
    for place, name in enumerate(names):
        short = name if len(name) <= LABEL_LENGTH else name[: LABEL_LENGTH - 1] + "\N{HORIZONTAL ELLIPSIS}"
        axes.text(*((0, place) if rows else (place, 0)), short, rotation=turn, **style)
    (axes.set_yticks if rows else axes.set_xticks)([])


def _name_room(names: list[str], size: float) -> float:
    """The inches that the longest name takes, counting the wide characters of East Asian scripts twice."""
    return 0.1 + size / 72 * 0.58 * max(sum(1 + (c >= "\u1100") for c in name[:LABEL_LENGTH]) for name in names)


def confusion(trials: Trials, languages: list[str]) -> Plot:
    count, shares = len(languages), confusions(trials)
    side = float(np.clip(0.3 * count, 1.8, max(5.4, 0.08 * count)))
    size = min(8.0, 62 * side / count)
    room = _name_room(languages, size) + 0.25

    def draw(figure: Figure) -> None:
        axes, (rows, columns) = panels(figure, 1, 1, (room, room, 0.1, 0.2))[0, 0], np.nonzero(shares >= 0.005)
        corners = np.array([[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]])
        colours = colormaps["Blues"](np.sqrt(shares[rows, columns]))
        cells = np.column_stack([columns, rows])[:, None] + corners
        axes.add_collection(PolyCollection(list(cells), facecolors=colours, edgecolors="white", linewidths=size / 16))
        for row, column in zip(rows, columns, strict=True) if count <= 25 else ():
            share = shares[row, column]
            ink = "white" if share > 0.35 else INK
            axes.text(column, row, f"{100 * share:.0f}", ha="center", va="center_baseline", size=7, color=ink)
        _name_axis(axes, languages, size, rows=True)
        _name_axis(axes, languages, size, rows=False)
        axes.set(xlim=(-0.5, count - 0.5), ylim=(count - 0.5, -0.5))
        axes.spines[:].set(visible=True, color=GREY)
        middle, edge = (room + side / 2) / figure.get_figwidth(), 0.1 / figure.get_figwidth()
        figure.text(middle, edge, "Recognised", ha="center", va="center")
        figure.text(edge, middle, "Spoken", ha="center", va="center", rotation=90)

    caption = "Per cent of each spoken language's test segments, as given. Darker is more."
    return Plot("confusion", "Confusions", caption, (room + side + 0.1, room + side + 0.2), draw)


def by_language(tests: list[Condition], languages: list[str]) -> Plot:
    errors = np.full((len(tests), len(languages)), np.nan)
    for row, test in zip(errors, tests, strict=True):
        row[test.trials.languages] = 100 * test.trials.cavg_by_language()
    order, size = np.argsort(errors[0], kind="stable"), min(8.0, 450 / len(languages))
    room = _name_room(languages, size)

    def draw(figure: Figure) -> None:
        left = max(0.65, 0.7 * room) if len(languages) <= 30 else 0.65  # slanted names reach to the left
        axes, places = panels(figure, 1, 1, (left, room, 0.1, 0.3))[0, 0], np.arange(len(languages))
        band = 0.7 * 72 * (figure.get_figwidth() - 0.75) / len(places)
        axes.vlines(places, 0, 1, transform=axes.get_xaxis_transform(), color="#f3f4f6", linewidth=band, zorder=0)
        for index, (row, test) in enumerate(zip(errors, tests, strict=True)):
            style = look(index) | {"markersize": 0.55 * size, "linestyle": "", "clip_on": False}
            aside = 0.14 * (index - (len(tests) - 1) / 2)
            axes.plot(places + aside, row[order], label=condition_title(test.name), **style)
        _name_axis(axes, [languages[number] for number in order], size, rows=False)
        axes.set(xlim=(-0.6, len(languages) - 0.4), ylim=(0, None), ylabel="Cavg (%)")
        axes.grid(axis="y")
        axes.legend(
            loc="lower left", bbox_to_anchor=(0, 1), ncols=4, borderaxespad=0.2, handletextpad=0, columnspacing=1
        )

    caption = "The detection cost with each language as the target. Their mean is the overall Cavg."
    width = float(np.clip(0.8 + 0.4 * len(languages), NARROW, WIDE))
    return Plot("languages", "Error by language", caption, (width, 2.2 + room), draw)

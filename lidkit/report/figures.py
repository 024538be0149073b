"""Figures of scores: DET curves, calibration, confusions and the error of each language."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.transforms import offset_copy

from lidkit.backends.probabilities import log_posteriors
from lidkit.evaluation.bootstrap import speaker_draws, too_few_speakers
from lidkit.evaluation.metrics import Trials
from lidkit.report.drawing import COLOURS, GREY, INK, NARROW, WIDE, Plot, look, panels
from lidkit.report.tables import condition_title

DET_TICKS = (0.1, 0.5, 2, 5, 10, 20, 40, 60, 80)  # per cent
DET_POINTS = 150
BAND_DRAWS = 100
BINS = 8  # at most
LABEL_LENGTH = 22
probit = np.vectorize(lambda rate: NormalDist().inv_cdf(min(max(rate, 1e-6), 1 - 1e-6)))


@dataclass(frozen=True)
class Tested:
    """A system's closed-set results in one condition."""

    condition: str
    scores: np.ndarray  # (segments, languages)
    trials: Trials
    speakers: list[str]


def miss_rates(trials: Trials, false_alarms: np.ndarray, counts: np.ndarray | None = None) -> np.ndarray:
    """The lowest miss rate within each of these false-alarm rates."""
    miss, false_alarm = trials.roc(counts)
    return miss[np.searchsorted(-false_alarm, -false_alarms)]


def _det(name: str, title: str, caption: str, curves: Mapping[str, tuple[Trials, Sequence[str]]]) -> Plot:
    """A curve for each label, with a band if it comes with each segment's speaker."""

    def draw(figure: Figure) -> None:
        axes, ticks = panels(figure, 1, 1, (0.5, 0.45, 0.12, 0.17))[0, 0], probit(np.array(DET_TICKS) / 100)
        grid = np.linspace(ticks[0], ticks[-1], DET_POINTS)
        rates, lines = np.array([NormalDist().cdf(deviate) for deviate in grid]), []
        axes.plot(grid, grid, color=GREY, linewidth=0.5, linestyle=":")
        for index, (trials, speakers) in enumerate(curves.values()):
            colour, dashes = look(index)["color"], ("-", "--", ":")[index // len(COLOURS) % 3]
            if speakers and not too_few_speakers(trials.labels, speakers):
                draws = [miss_rates(trials, rates, counts) for counts in speaker_draws(speakers, BAND_DRAWS)]
                band = probit(np.percentile(draws, [2.5, 97.5], axis=0))
                axes.fill_between(grid, *band, color=colour, alpha=0.13, lw=0)
            lines += axes.plot(grid, probit(miss_rates(trials, rates)), color=colour, linestyle=dashes)
            accepted, targets = trials.llrs > 0, trials.is_target
            decision = probit([accepted[~targets].sum() / max((~targets).sum(), 1), 1 - accepted[targets].mean()]).clip(
                grid[0], grid[-1]
            )
            axes.plot(*decision, **look(index), markeredgecolor="white", markersize=5.5, clip_on=False, zorder=3)
        for axis, kind in ((axes.xaxis, "False-alarm"), (axes.yaxis, "Miss")):
            axis.set_ticks(ticks, [f"{tick:g}" for tick in DET_TICKS])
            axis.set_label_text(f"{kind} rate (%)")
        axes.set(xlim=grid[[0, -1]], ylim=grid[[0, -1]])
        axes.grid()
        for text, label in zip(axes.legend(lines, ["-"] * len(lines), loc="upper right").texts, curves, strict=True):
            # Set afterwards, since a legend drops labels that begin with _. The ends of long names tell them apart.
            text.set_text(label if len(label) <= 32 else "\N{HORIZONTAL ELLIPSIS}" + label[-31:])

    return Plot(name, title, f"Pooled over languages. {caption}", (NARROW, NARROW), draw)


def det(tests: list[Tested]) -> Plot:
    """One system in each condition."""
    curves = {condition_title(test.condition): (test.trials, test.speakers) for test in tests}
    caption = "Bands are 95 % intervals over speakers; markers are the actual decisions."
    return _det("det", "DET curves", caption, curves)


def det_by_system(name: str, condition: str, systems: Mapping[str, Trials]) -> Plot:
    """Several systems in one condition. Bands would mislead: they overlap even where a paired difference is clear."""
    title, curves = f"DET curves by system, {condition_title(condition)}", {k: (v, ()) for k, v in systems.items()}
    return _det(name, title, "Markers are the actual decisions.", curves)


def reliability(test: Tested) -> np.ndarray:
    """(4, bins): the mean posterior of the best language, how often it is right, and that share's 95 % interval.

    The interval is Wilson's, for the number of independent segments that the speakers in the bin are worth.
    """
    confidence, speakers = np.exp(log_posteriors(test.scores).max(axis=1)), np.array(test.speakers)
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


def calibration(tests: list[Tested]) -> Plot:
    def draw(figure: Figure) -> None:
        axes = panels(figure, 1, 1, (0.5, 0.45, 0.12, 0.17))[0, 0]
        axes.plot([0, 100], [0, 100], color=GREY, linewidth=0.7, linestyle="--")
        for index, test in enumerate(tests):
            confidence, share, low, high = 100 * reliability(test)
            axes.vlines(confidence, low, high, color=look(index)["color"], linewidth=0.8, alpha=0.55)
            axes.plot(confidence, share, **look(index), label=condition_title(test.condition), clip_on=False)
        axes.set(xlim=(0, 101), ylim=(0, 101), xlabel="Posterior of the best language (%)", ylabel="Accuracy (%)")
        axes.grid()
        axes.legend(loc="upper left")

    caption = "Bins of equal size, with 95 % intervals. Points below the diagonal are overconfident."
    return Plot("calibration", "Calibration", caption, (NARROW, NARROW), draw)


def confusions(test: Tested) -> np.ndarray:
    """(languages, languages): the share of each spoken language's segments that each one wins. Ties are divided."""
    best = test.scores == test.scores.max(axis=1, keepdims=True)
    counts = np.zeros((best.shape[1], best.shape[1]))
    np.add.at(counts, test.trials.labels, best / best.sum(axis=1, keepdims=True))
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
    """Inches, counting the wide characters of East Asian scripts twice."""
    return 0.1 + size / 72 * 0.58 * max(sum(1 + (c >= "\u1100") for c in name[:LABEL_LENGTH]) for name in names)


def confusion(test: Tested, languages: list[str]) -> Plot:
    count, shares = len(languages), confusions(test)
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


def by_language(tests: list[Tested], languages: list[str]) -> Plot:
    errors = np.full((len(tests), len(languages)), np.nan)
    for row, test in zip(errors, tests, strict=True):
        row[test.trials.languages] = 100 * test.trials.by_language()["cavg"]
    order, size = np.argsort(errors[0], kind="stable"), min(8.0, 450 / len(languages))
    room = _name_room(languages, size)

    def draw(figure: Figure) -> None:
        axes, places = (
            panels(figure, 1, 1, (max(0.65, 0.7 * room * (len(languages) <= 30)), room, 0.1, 0.3))[0, 0],
            np.arange(len(languages)),
        )
        band = 0.7 * 72 * (figure.get_figwidth() - 0.75) / len(places)
        axes.vlines(places, 0, 1, transform=axes.get_xaxis_transform(), color="#f3f4f6", linewidth=band, zorder=0)
        for index, (row, test) in enumerate(zip(errors, tests, strict=True)):
            style = look(index) | {"markersize": 0.55 * size, "linestyle": "", "clip_on": False}
            aside = 0.14 * (index - (len(tests) - 1) / 2)
            axes.plot(places + aside, row[order], label=condition_title(test.condition), **style)
        _name_axis(axes, [languages[number] for number in order], size, rows=False)
        axes.set(xlim=(-0.6, len(languages) - 0.4), ylim=(0, None), ylabel="Cavg (%)")
        axes.grid(axis="y")
        axes.legend(
            loc="lower left", bbox_to_anchor=(0, 1), ncols=4, borderaxespad=0.2, handletextpad=0, columnspacing=1
        )

    caption = "The detection cost with each language as the target. Their mean is the overall Cavg."
    width = float(np.clip(0.8 + 0.4 * len(languages), NARROW, WIDE))
    return Plot("languages", "Error by language", caption, (width, 2.2 + room), draw)

"""Every run's tables: its results, by system and by language, and the sizes of its data and model."""

from collections.abc import Iterator, Mapping

from lidkit.backends.encoding import Encoding
from lidkit.backends.layers import Affine, Chain, Layer
from lidkit.evaluation.metrics import MEASURES
from lidkit.evaluation.results import Row
from lidkit.frontends.ivector.extractor import Extractor
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.origins import originals
from lidkit.model import Model
from lidkit.report.tables import DASH, Cell, Table, condition_title, distinct, measure, where

TITLES = dict(zip(MEASURES, ["Accuracy", "Cavg", "Minimum Cavg", "EER", "Cllr"], strict=True))
UNITS = "Rates are in per cent and Cllr in bits, with 95 % intervals over speakers."


def measures(title: str, rows: list[Row], by: str) -> Table:
    """Every measure, for each condition or each system."""
    lines = [
        [Cell(condition_title(row[by]) if by == "condition" else row[by]), Cell(str(row["n"]))]
        + [measure(row, name, strong=name == "cavg") for name in MEASURES]
        for row in rows
    ]
    return Table(title, UNITS, [by.title(), "Segments", *TITLES.values()], lines)


def _across_conditions(rows: list[Row], by: str, names: list[str], strong: str = "") -> list[list[Cell]]:
    found, conditions = {(row[by], row["condition"]): row for row in rows}, distinct(rows, "condition")
    return [
        [Cell(label, strong=label == strong)]
        + [
            measure(found[label, condition], name, label == strong) if (label, condition) in found else Cell(DASH)
            for condition in conditions
            for name in names
        ]
        for label in distinct(rows, by)
    ]


def systems(rows: list[Row], strong: str) -> Table:
    header = ["System", *map(condition_title, distinct(rows, "condition"))]
    caption = "Actual Cavg in per cent, with 95 % intervals over speakers."
    return Table("All systems", caption, header, _across_conditions(rows, "system", ["cavg"], strong))


def details(rows: list[Row]) -> list[Table]:
    return [
        measures(f"All systems and measures, {condition_title(condition)}", where(rows, condition=condition), "system")
        for condition in distinct(rows, "condition")
    ]


def languages(rows: list[Row]) -> Table:
    names, conditions = ["accuracy", "cavg"], distinct(rows, "condition")
    header = [f"{TITLES[name]}, {condition_title(condition)}" for condition in conditions for name in names]
    lines, counts = _across_conditions(rows, "language", names), {row["language"]: row["n"] for row in rows[::-1]}
    lines = [[label, Cell(str(counts[label.text])), *cells] for label, *cells in lines]
    return Table("Results by language", "In per cent.", ["Language", "Segments", *header], lines)


def data_sizes(sets: Mapping[str, DataDir]) -> Table:
    lines = []
    for name, data in sets.items():
        plain, speakers, spoken = len(originals(data)), set(data.utt2spk.values()), set(data.utt2lang.values())
        counts = len(spoken), len(speakers), plain, len(data.utt2spk) - plain
        lines.append([Cell(name), *(Cell(f"{count:,}") for count in counts)])
    return Table("Data", "", ["Set", "Languages", "Speakers", "Utterances", "Altered copies"], lines)


def _layers(layer: Layer) -> Iterator[Layer]:
    if isinstance(layer, Chain):
        for inner in layer.layers:
            yield from _layers(inner)
    else:
        yield layer


def model_sizes(model: Model) -> Table:
    front_ends, lines = dict(zip(model.front_end_names, model.front_ends, strict=True)), []
    for system, weights in zip(model.systems, model.final.fusion.weights, strict=True):
        front_end, layers = front_ends[system.front_end], list(_layers(system.backend.scorers[0]))
        gaussians, dim = front_end.ubm.gmm.means.shape if isinstance(front_end, Extractor) else (DASH, DASH)
        first = next(layer for layer in layers if isinstance(layer, Affine))
        rank = len(first.offsets if first.weights is None else first.weights)
        exemplars = next((layer.spreads.shape[1] for layer in layers if isinstance(layer, Encoding)), DASH)
        sizes = front_end.sample_rate, dim, gaussians, rank, exemplars, f"{weights.sum():.2f}"
        lines.append([Cell(system.name), *(Cell(str(size)) for size in sizes)])
    header = ["System", "Sample rate", "Features", "Gaussians", "Vector", "Exemplars", "Weight"]
    caption = "The systems that it fuses. Exemplars are for each language; weights are those for long segments."
    return Table("The model", caption, header, lines)

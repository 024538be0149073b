"""Every run's tables: its results, by system and by language, and the sizes of its data and model."""

from collections.abc import Iterator, Mapping

import pandas as pd

from lidkit.backends.encoding import Encoding
from lidkit.backends.layers import Chain, Layer, Sum
from lidkit.evaluation.metrics import MEASURES
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.origins import originals
from lidkit.model import Model
from lidkit.report.typesetting import DASH, Cell, Table, by_condition, condition_title, measure

UNITS = "Rates and Cavg are in per cent and Cllr in bits, with 95 % intervals over speakers."


def measures(title: str, rows: pd.DataFrame, by: str) -> Table:
    """A table of every measure that the rows have, with a line for each condition or each system."""
    cells = {by.title(): rows[by].map(condition_title if by == "condition" else str), "Segments": rows["n"]}
    cells |= {MEASURES[name].title: measure(rows, name, strong=name == "cavg") for name in MEASURES if name in rows}
    return Table(title, UNITS, pd.DataFrame(cells))


def systems(rows: pd.DataFrame, strong: str) -> Table:
    cells = by_condition(rows, ["system"], {"": measure(rows, "cavg", rows["system"] == strong)})
    cells.insert(0, "System", [Cell(name, strong=name == strong) for name in cells.pop("system")])
    return Table("All systems", "Actual Cavg in per cent, with 95 % intervals over speakers.", cells)


def details(rows: pd.DataFrame) -> list[Table]:
    return [
        measures(f"All systems and measures, {condition_title(condition)}", chosen, "system")
        for condition, chosen in rows.groupby("condition", sort=False)
    ]


def languages(rows: pd.DataFrame) -> Table:
    rows = rows.assign(Language=rows["language"], Segments=rows.groupby("language")["n"].transform("first"))
    cells = {f"{MEASURES[name].title}, ": measure(rows, name) for name in ("accuracy", "cavg")}
    return Table("Results by language", "In per cent.", by_condition(rows, ["Language", "Segments"], cells))


def data_sizes(sets: Mapping[str, DataDir], seconds: Mapping[str, Mapping[str, str]]) -> Table:
    """`seconds` has the table utt2speech of each set for which it is known."""
    lines = []
    for name, data in sets.items():
        plain, speakers, spoken = originals(data), set(data.utt2spk.values()), set(data.utt2lang.values())
        counts = len(spoken), len(speakers), len(plain), len(data.utt2spk) - len(plain)
        hours = sum(float(seconds.get(name, {}).get(utterance, 0)) for utterance in plain) / 3600
        lines.append([name, *(f"{count:,}" for count in counts), f"{hours:,.2f}" if hours else DASH])
    header = ["Set", "Languages", "Speakers", "Utterances", "Altered copies", "Hours of speech"]
    caption = "Hours leave out pauses and altered copies, and in train and dev the languages that are not targets."
    return Table("Data", caption, pd.DataFrame(lines, columns=header))


def _layers(layer: Layer) -> Iterator[Layer]:
    if isinstance(layer, Chain | Sum):
        for inner in layer.layers:
            yield from _layers(inner)
    else:
        yield layer


def model_sizes(model: Model) -> Table:
    front_ends, lines = dict(zip(model.front_end_names, model.front_ends, strict=True)), []
    for system, weights in zip(model.systems, model.final.fusion.weights, strict=True):
        front_end, layers = front_ends[system.front_end], list(_layers(system.backend.scorers[0]))
        rate = DASH if front_end.source.obstacle else front_end.source.sample_rate
        sizes = (front_end.pooling.describe().get(name, DASH) for name in ("Features", "Gaussians", "Vector"))
        exemplars = next((layer.spreads.shape[1] for layer in layers if isinstance(layer, Encoding)), DASH)
        lines.append([system.name, rate, *sizes, exemplars, f"{weights.sum():.2f}"])
    header = ["System", "Sample rate", "Features", "Gaussians", "Vector", "Exemplars", "Weight"]
    caption = "The systems that it fuses. Exemplars are for each language; weights are those for long segments."
    return Table("The model", caption, pd.DataFrame(lines, columns=header))

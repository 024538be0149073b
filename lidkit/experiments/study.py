"""What both studies share: their inputs, the papers' figures, and the gains that are set beside those.

Here a front end is a folder with the vectors of train, dev and test.
"""

import argparse
import math
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

import numpy as np

from lidkit.errors import LidkitError
from lidkit.evaluation.bootstrap import BETTER, TOO_FEW, Measured, difference
from lidkit.evaluation.scoring import Row, write_rows
from lidkit.io.files import write_text
from lidkit.io.tables import read_labels, read_list
from lidkit.jobs.step import add_job_options
from lidkit.recipe import vector_dirs

SETS = ("train", "dev", "test")
VERDICTS = {BETTER: "appears", TOO_FEW: TOO_FEW}
Tables = dict[str, list[Row]]  # the rows of each TSV file, by its name

# Wang et al., Table 1: EER in per cent on LRE 2007.
EXEMPLAR_EER = {
    "baseline": {"30s": 4.39, "10s": 10.89, "3s": 22.38},
    "hard": {"30s": 6.29, "10s": 11.12, "3s": 24.84},
    "cosine": {"30s": 3.88, "10s": 9.50, "3s": 21.09},
    "soft": {"30s": 3.93, "10s": 9.45, "3s": 20.95},
    "gaussian": {"30s": 3.84, "10s": 9.08, "3s": 21.13},
}
# Diez et al., Tables 1 to 3: the lowest Cavg in per cent of 1 to 5 fused windows at 30 s, on LRE 2007 and 2009.
WINDOW_CAVG = {
    "windows": [(2.93, 2.64), (2.17, 2.25), (2.04, 2.13), (1.98, 2.14), (1.95, 2.17)],
    "external_vad": [(2.55, 2.49), (1.90, 2.28), (1.78, 2.23), (1.81, 2.20), (1.78, 2.19)],
}


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--targets", type=Path, help="a list of the languages to tell apart (default: all)")
    add_job_options(parser)


def read_languages(targets: Path | None, front_end: Path) -> list[str]:
    return sorted(set(read_list(targets) if targets else read_labels(front_end / "train/utt2lang").values()))


def vector_files(front_ends: Iterable[Path], sets: Sequence[str] = SETS) -> list[Path]:
    return [path for front_end in front_ends for name in sets for path in vector_dirs.vector_files(front_end / name)]


def require_same_segments(reference: Path, front_ends: Collection[Path]) -> None:
    for name in SETS:
        expected = read_labels(reference / name / "utt2lang")
        for front_end in front_ends:
            if read_labels(front_end / name / "utt2lang") != expected:
                raise LidkitError(
                    f"{front_end / name} and {reference / name} list different segments. Extract both with one --cuts."
                )


def memory_for(front_ends: Iterable[Path]) -> float:
    """The bytes that a job needs to train on these front ends' vectors."""
    return 1e9 + 4 * sum(path.stat().st_size for path in vector_files(front_ends, ["train"]) if path.suffix == ".ark")


def write(out: Path, parts: Iterable[Tables], notes: Iterable[str]) -> None:
    """Join the jobs' tables by name, and write those that have rows, with the notes."""
    tables: Tables = {}
    for part in parts:
        for name, rows in part.items():
            tables.setdefault(name, []).extend(rows)
    for name, rows in tables.items():
        if rows:
            write_rows(out / f"{name}.tsv", rows)
    write_text(out / "notes", "".join(f"{note}\n" for note in notes))


def exemplar_gains(encoder: str, condition: str) -> list[float]:
    """An encoder's relative gain over the cosine baseline on LRE 2007, if the paper has it."""
    if encoder not in EXEMPLAR_EER:
        return []
    return [1 - EXEMPLAR_EER[encoder][condition] / EXEMPLAR_EER["baseline"][condition]]


def window_gains(family: str, size: int, baseline_family: str) -> list[float]:
    """The relative gains of the best `size` windows over the best single one on LRE 2007 and 2009, if printed."""
    if size > len(WINDOW_CAVG.get(family, [])):
        return []
    pairs = zip(WINDOW_CAVG[family][size - 1], WINDOW_CAVG[baseline_family][0], strict=True)
    return [1 - fused / single for fused, single in pairs]


def relative_gain(baseline: Measured, system: Measured) -> dict[str, float]:
    """The share of the baseline's error that the system removes, with the ends of its 95 % interval."""
    gain, low, high = np.divide(difference(system, baseline)[:3], baseline.value or math.nan).tolist()
    return {"gain": gain, "gain_low": low, "gain_high": min(high, 1.0)}


def gain_row(names: Row, baseline: Measured, system: Measured, printed: Sequence[float] = ()) -> Row:
    """A row of gains.tsv, with no t-test. `printed` has the paper's gains on LRE 2007 and 2009, if it gives them."""
    lre07, lre09 = [*printed, math.nan, math.nan][:2]
    row = names | {"baseline_error": baseline.value, "system_error": system.value} | relative_gain(baseline, system)
    verdict = VERDICTS.get(difference(baseline, system).verdict, "does not appear")
    row |= {"t_test_p": math.nan, "t_test_subsets": 0}
    return row | {"verdict": verdict, "paper_lre07": lre07, "paper_lre09": lre09}

"""The experiments' tables, which the report and the Markdown summary share."""

import math

from lidkit.evaluation.results import Row
from lidkit.experiments import papers
from lidkit.report.tables import DASH, Cell, Table, condition_title, distinct, measure, percent, where

SYSTEMS = {
    "baseline": "Cosine baseline",
    "svm": "SVM alone (control)",
    "hard": "Hard alignment",
    "cosine": "Cosine encoding",
    "soft": "Soft threshold",
    "signed_soft": "Soft threshold, signed",
    "gaussian": "Gaussian encoding",
    "squared_gaussian": "Gaussian encoding, squared",
    "sparse": "Sparse coding",
}
FAMILIES = {
    "windows": "Windows, energy VAD",
    "external_vad": "Windows, external VAD",
    "seeds": "Seeds (control)",
    "features": "Fused features",
    "ivectors": "Fused i-vectors",
}
STUDIES = {"exemplars": "Exemplars", "windows": "Window lengths"}


def gains(rows: list[Row]) -> list[Table]:
    """One table for each study and condition."""
    tables = []
    for study, condition in dict.fromkeys((row["study"], row["condition"]) for row in rows):
        chosen = where(rows, study=study, condition=condition)
        name, subsets = chosen[0]["measure"], chosen[0]["t_test_subsets"]
        header = ["Comparison", "Verdict", f"{name} before", "after", "Gain (95 % interval)", "Paper's gain"]
        caption = f"{name} and relative gain in per cent. The paper's gain is on LRE 2007"
        lines = [
            [
                Cell(row["comparison"]),
                Cell(row["verdict"], strong=row["verdict"] == "appears"),
                Cell(percent(row["baseline_error"])),
                Cell(percent(row["system_error"])),
                measure(row, "gain"),
                Cell(" / ".join(percent(gain, "+.0f") for gain in printed(row)) or DASH),
            ]
            for row in chosen
        ]
        if study == "windows":
            header.append("t-test p")
            caption += f" / 2009, at 30 s. The paired t-test is over {subsets} language-balanced subsets"
            for line, row in zip(lines, chosen, strict=True):
                p = row["t_test_p"]
                line.append(Cell(DASH if math.isnan(p) else "< 0.001" if p < 0.001 else f"{p:.3f}"))
        tables.append(Table(f"{STUDIES[study]}: gains, {condition_title(condition)}", caption + ".", header, lines, 2))
    return tables


def printed(row: Row) -> list[float]:
    """The paper's gains for a row of gains.tsv."""
    return [row[name] for name in ("paper_lre07", "paper_lre09") if not math.isnan(row[name])]


def encoders(rows: list[Row]) -> list[Table]:
    """The exemplar paper's Table 1, with and without LDA and WCCN."""
    conditions, tables = distinct(rows, "condition"), []
    for lda in distinct(rows, "lda"):
        header, lines = ["System", *map(condition_title, conditions)], []
        for system in distinct(rows, "system"):
            lines.append([Cell(SYSTEMS[system]), *(measure(row, "eer") for row in where(rows, lda=lda, system=system))])
            if lda:
                theirs = papers.EXEMPLAR_EER.get(system, {})
                lines[-1].append(Cell(" / ".join(f"{theirs[name]:.2f}" for name in conditions if theirs) or DASH))
        header += [f"Paper, LRE 2007 ({' / '.join(header[1:])})"] * lda
        title = f"Exemplars: the paper's Table 1, {'with' if lda else 'without'} LDA and WCCN"
        caption = "Pooled EER of raw scores in per cent, with 95 % intervals over speakers. "
        tables.append(Table(title, caption + _choices(where(rows, lda=lda)), header, lines))
    return tables


def _choices(rows: list[Row]) -> str:
    sentences = []
    for soft, signed in zip(where(rows, system="soft"), where(rows, system="signed_soft"), strict=True):
        cuts = "had to share their cuts" if soft["shared_cuts"] else "learnt from different speakers"
        sentences.append(
            f"At {condition_title(soft['condition'])}: {soft['exemplars']} exemplars a language; templates and SVM "
            f"{cuts}; threshold {soft['threshold']:g} (signed: {signed['threshold']:g})."
        )
    return " ".join(sentences)


def ranges(rows: list[Row]) -> list[Table]:
    """The window-length paper's Tables 1 to 3, and the same for the controls."""

    def span(row: Row, name: str, scale: float, digits: int) -> Cell:
        return Cell(DASH.join(dict.fromkeys(f"{scale * row[f'{name}_{end}']:.{digits}f}" for end in ("min", "max"))))

    if not rows:
        return []
    conditions, lines = distinct(rows, "condition"), []
    for family in (family for family in FAMILIES if where(rows, family=family)):
        for size in distinct(where(rows, family=family), "size"):
            lines.append([Cell(FAMILIES[family] if size == 1 else ""), Cell(str(size))])
            for row in where(rows, family=family, size=size):
                lines[-1] += [span(row, "cavg", 100, 1), span(row, "cllr", 1, 2)]
    header = [f"{name}, {condition_title(condition)}" for condition in conditions for name in ("Cavg", "Cllr")]
    caption = (
        "Actual Cavg in per cent and Cllr in bits: the lowest and highest over all subsets of that many systems. "
        "The ranges only describe; the gains use subsets picked on development data."
    )
    return [Table("Window lengths: the paper's Tables 1 to 3", caption, ["Family", "Systems", *header], lines)]

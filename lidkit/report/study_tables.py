"""The experiments' tables, which the report and the Markdown summary share."""

from pathlib import Path

import pandas as pd

from lidkit.experiments.study import EXEMPLAR_EER
from lidkit.report.typesetting import (
    DASH,
    Cell,
    Table,
    as_markdown,
    by_condition,
    condition_title,
    measure,
    percent,
    read_frame,
)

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
PRINTED = ["paper_lre07", "paper_lre09"]  # the columns of gains.tsv with the paper's gains


def read(folders: list[Path]) -> dict[str, pd.DataFrame]:
    """These studies' tables, joined by name. A study writes none that would be empty."""
    paths = [path for folder in folders for path in sorted(folder.glob("*.tsv"))]
    return {
        path.stem: pd.concat([read_frame(like) for like in paths if like.name == path.name], ignore_index=True)
        for path in paths
    }


def _p_value(p: float) -> str:
    return DASH if pd.isna(p) else "< 0.001" if p < 0.001 else f"{p:.3f}"


def gains(rows: pd.DataFrame) -> list[Table]:
    """One table for each study and condition."""
    tables = []
    for (study, condition, name, subsets), chosen in rows.groupby(
        ["study", "condition", "measure", "t_test_subsets"], sort=False
    ):
        caption = f"{name} and relative gain in per cent. The paper's gain is on LRE 2007"
        printed = [" / ".join(percent(gain, "+.0f") for gain in row.dropna()) for _, row in chosen[PRINTED].iterrows()]
        cells = {
            "Comparison": chosen["comparison"],
            "Verdict": [Cell(verdict, strong=verdict == "appears") for verdict in chosen["verdict"]],
            f"{name} before": measure(chosen, "baseline_error"),
            "after": measure(chosen, "system_error"),
            "Gain (95 % interval)": measure(chosen, "gain", sign="+"),
            "Paper's gain": [text or DASH for text in printed],
        }
        if study == "windows":
            caption += f" / 2009, at 30 s. The paired t-test is over {subsets} language-balanced subsets"
            cells["t-test p"] = chosen["t_test_p"].map(_p_value)
        title = f"{STUDIES[study]}: gains, {condition_title(condition)}"
        tables.append(Table(title, caption + ".", pd.DataFrame(cells), labels=2))
    return tables


def encoders(rows: pd.DataFrame) -> list[Table]:
    """The exemplar paper's Table 1, with and without LDA and WCCN."""
    conditions, tables = rows["condition"].unique(), []
    for lda, chosen in rows.assign(System=rows["system"].map(SYSTEMS)).groupby("lda", sort=False):
        cells = by_condition(chosen, ["System"], {"": measure(chosen, "eer")})
        if lda:
            theirs = pd.DataFrame(EXEMPLAR_EER).rename(columns=SYSTEMS).loc[conditions].map("{:.2f}".format)
            header = f"Paper, LRE 2007 ({' / '.join(cells.columns[1:])})"
            cells[header] = cells["System"].map(theirs.agg(" / ".join)).fillna(DASH)
        title = f"Exemplars: the paper's Table 1, {'with' if lda else 'without'} LDA and WCCN"
        caption = "Pooled EER of raw scores in per cent, with 95 % intervals over speakers."
        for condition, systems in chosen.set_index("system").groupby("condition", sort=False):
            soft, signed = systems.loc["soft"], systems.loc["signed_soft"]
            cuts = "had to share their cuts" if soft.shared_cuts else "learnt from different speakers"
            caption += (
                f" At {condition_title(condition)}: {soft.exemplars} exemplars a language; templates and SVM "
                f"{cuts}; threshold {soft.threshold:g} (signed: {signed.threshold:g})."
            )
        tables.append(Table(title, caption, cells))
    return tables


def ranges(rows: pd.DataFrame) -> list[Table]:
    """The window-length paper's Tables 1 to 3, and the same for the controls."""

    def span(name: str, scale: float, form: str) -> pd.Series:
        ends = (scale * rows[[f"{name}_min", f"{name}_max"]]).map(form.format)
        return ends.apply(lambda row: DASH.join(row.unique()), axis=1)

    rows = rows.sort_values("family", key=lambda names: names.map(list(FAMILIES).index), kind="stable")
    rows = rows.assign(Family=rows["family"].map(FAMILIES), Systems=rows["size"])
    spans = {"Cavg, ": span("cavg", 100, "{:.1f}"), "Cllr, ": span("cllr", 1, "{:.2f}")}
    cells = by_condition(rows, ["Family", "Systems"], spans)
    cells.loc[cells["Systems"] > 1, "Family"] = ""
    caption = (
        "Actual Cavg in per cent and Cllr in bits: the lowest and highest over all subsets of that many systems. "
        "The ranges only describe; the gains use subsets picked on development data."
    )
    return [Table("Window lengths: the paper's Tables 1 to 3", caption, cells)]


TABLES = {"gains": gains, "table1": encoders, "ranges": ranges}


def summary(frames: dict[str, pd.DataFrame], notes: list[str]) -> str:
    """The notes and the tables, as Markdown."""
    sections = ["".join(f"- {as_markdown(note)}\n" for note in notes)] if notes else []
    for table in (table for name, make in TABLES.items() if name in frames for table in make(frames[name])):
        sections.append(f"### {as_markdown(table.title)}\n\n{table.markdown()}\n{as_markdown(table.caption)}\n")
    return "\n".join(sections)

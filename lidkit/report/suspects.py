"""The report's section on doubtful labels and repeated recordings."""

from pathlib import Path

import pandas as pd

from lidkit.report.page import Page
from lidkit.report.tables import Table, read_frame

SHOWN = 15  # rows of each table


def add_suspects(page: Page, listing: Path) -> None:
    rows = read_frame(listing)
    doubtful, groups = rows[rows["doubt"] > 0], rows.dropna(subset="copies").groupby("copies")
    repeated = [group for _, group in groups if len(group) > 1]
    page.section(
        "Doubtful labels",
        f"Classifiers that never heard its speaker take {len(doubtful):,} of the {len(rows):,} utterances for another "
        f"language. Most of these are the classifiers' own errors, so listen before you relabel. Recordings that occur "
        f"more than once: {len(repeated):,}. The whole list is in {listing.name}.",
    )
    if len(head := doubtful.head(SHOWN)):
        cells = head[["utterance", "set", "label", "likeliest"]].assign(doubt=head["doubt"].map("{:.1f}".format))
        caption = "Doubt is the likeliest language's lead over the label."
        page.tables([Table("The most doubtful labels", caption, cells.rename(columns=str.title), labels=5)])
    if repeated:
        repeated.sort(key=lambda group: -group["label"].nunique())
        columns = {"Utterances": "utterance", "Sets": "set", "Labels": "label"}
        cells = pd.DataFrame(
            {title: ", ".join(group[name].unique()[:5]) for title, name in columns.items()}
            for group in repeated[:SHOWN]
        )
        caption = "The same audio, or nearly the same vector. Those with several labels come first."
        page.tables([Table("Repeated recordings", caption, cells, labels=3)])

"""A table that takes the labels of many corpora to the classes of an evaluation."""

import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from lidkit.corpora.clips import Clip
from lidkit.errors import LidkitError
from lidkit.io import files

log = logging.getLogger(__name__)
UNUSABLE = "-"


class LabelTable:
    """One evaluation's column of a table such as conf/languages/lre_labels.txt, which explains the format."""

    def __init__(self, path: Path, evaluation: str) -> None:
        self.path = path
        lines = enumerate(files.read_text(path).split("\n"), 1)
        rows = [(number, fields) for number, line in lines if (fields := line.partition("#")[0].split())]
        if not rows or evaluation not in (header := rows[0][1]):
            raise LidkitError(f"{path}: the first row must name the columns, and {evaluation} among them")
        self._classes: dict[str, str] = {}
        for number, fields in rows[1:]:
            if len(fields) != len(header):
                raise LidkitError(f"{path}, line {number}: expected the columns {' '.join(header)}")
            if _spelling(fields[0]) in self._classes:
                raise LidkitError(f"{path}, line {number}: {fields[0]} already has a row. Keep one.")
            self._classes[_spelling(fields[0])] = fields[header.index(evaluation)].lower()

    def lookup(self, label: str) -> str | None:
        """The class of the label, or of its nearest parent: english.am.south, english.am, english."""
        label = _spelling(label)
        while label and label not in self._classes:
            label = label.rpartition(".")[0]
        return self._classes.get(label)

    def apply(self, clips: Sequence[Clip], source: str, keep_all: bool = False) -> list[Clip]:
        """Relabel clips. Those with too vague a label are left out, or with `keep_all` are a fault."""
        counts = Counter(clip.language for clip in clips)
        classes = {label: self.lookup(label) for label in sorted(counts)}
        vague = [label for label, name in classes.items() if name == UNUSABLE]
        if unknown := [label for label, name in classes.items() if name is None] + (vague if keep_all else []):
            raise LidkitError(f"{source}: no class for {' '.join(unknown)}. Give each a row in {self.path}.")
        for label in vague:
            log.warning(f"{source}: left out {counts[label]} clips of '{label}', marked - in {self.path}")
        return [clip._replace(language=str(classes[clip.language])) for clip in clips if clip.language not in vague]


def _spelling(label: str) -> str:
    return label.lower().replace("-", "_")

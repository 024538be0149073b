"""One self-contained HTML page of tables and figures, each of which is also a file for a paper."""

import re
from collections.abc import Iterable
from html import escape
from pathlib import Path

from lidkit.io.files import atomic, write_text
from lidkit.report.drawing import Plot
from lidkit.report.typesetting import Table

PIXELS_PER_INCH = 128
STYLE = """
body { margin: 0 auto; max-width: 920px; padding: 2.5rem 1.25rem 4rem; color: #1c2026; background: #fff;
  font: 15px/1.5 system-ui, Helvetica, Arial, sans-serif; overflow-wrap: break-word }
h1 { margin: 0; font-size: 1.9rem; letter-spacing: -.02em }
h2 { margin: 3rem 0 1rem; padding-bottom: .3rem; font-size: 1.3rem; border-bottom: 1px solid #dfe2e7 }
header p { margin: .2rem 0 .6rem; color: #59616d }
nav a { margin-right: 1.2rem; color: #0064a0; text-decoration: none }
ul.notes { margin: 1.2rem 0; padding: .7rem 1rem .7rem 2rem; font-size: .92rem; background: #fdf7ea;
  border-left: 3px solid #e69f00 }
.plots { display: flex; flex-wrap: wrap; gap: 0 2rem; justify-content: center }
figure { margin: 1rem 0 1.5rem; max-width: 100%; overflow-x: auto; break-inside: avoid }
figure svg { display: block; width: 100%; height: auto; margin: 0 auto }
figcaption { margin: .4rem 0; font-size: .86rem; color: #59616d }
figcaption b { color: #1c2026 }
mark { padding: 0 .4em; border-radius: 3px; white-space: nowrap; color: #a84800; background: #fdeee0 }
table { width: 100%; border-collapse: collapse; border-block: 1.5px solid #1c2026; font-size: .86rem;
  font-variant-numeric: tabular-nums }
th { border-bottom: 1px solid #1c2026; font-weight: 600; vertical-align: bottom }
th, td { padding: .28rem .5rem; text-align: right }
td { white-space: nowrap }
th:first-child, td:first-child, .labels-2 tr > :nth-child(2) { text-align: left }
.words :is(th, td) { text-align: left; white-space: normal; overflow-wrap: anywhere }
pre { padding: .7rem 1rem; white-space: pre-wrap; background: #f6f7f9 }
tbody tr:nth-child(even) { background: #f6f7f9 }
small { display: inline-block; min-width: 7em; margin-left: .5em; text-align: left; font-size: .84em; color: #666e7a }
.labels-1:has(th:nth-child(7)) small { display: block; margin: 0; text-align: right }
summary { padding: .15rem 0; cursor: pointer; font-size: .92rem; color: #0064a0 }
"""


class Page:
    """A page that is built up in reading order. Every table and figure bears the `label`, if there is one."""

    def __init__(self, title: str, subtitle: str, label: str = "") -> None:
        self.title, self.subtitle, self.label = title, subtitle, label
        self.files: dict[str, bytes] = {}  # the figures and tables, by the names of their files
        self._headings: list[str] = []
        self._parts: list[str] = []

    def section(self, heading: str, introduction: str = "") -> None:
        self._headings.append(heading)
        self._parts.append(f'<h2 id="section-{len(self._headings)}">{escape(heading)}</h2>')
        self._parts.append(f"<p>{escape(introduction)}</p>" if introduction else "")

    def notes(self, notes: Iterable[str]) -> None:
        if items := "".join(f"<li>{escape(note)}</li>" for note in notes):
            self._parts.append(f'<ul class="notes">{items}</ul>')

    def command(self, text: str) -> None:
        self._parts.append(f"<pre>{escape(text)}</pre>")

    def tables(self, tables: Iterable[Table], folded: bool = False) -> None:
        for table in tables:
            name = self._free_name(table.title, ".tex")
            self.files[f"{name}.tex"] = table.latex(name, self.label and f"On {self.label}.").encode(errors="replace")
            html = f"<figure>{_caption(table, self.label)}{table.html()}</figure>"
            self._parts.append(f"<details><summary>{escape(table.title)}</summary>{html}</details>" if folded else html)

    def plots(self, plots: Iterable[Plot]) -> None:
        """Add figures, side by side as far as they fit."""
        self._parts.append('<div class="plots">')
        for plot in plots:
            (svg, pdf), name = plot.render(self.label), self._free_name(plot.name, ".svg")
            self.files |= {f"{name}.svg": svg.encode(), f"{name}.pdf": pdf}
            width = round(PIXELS_PER_INCH * plot.size[0])
            self._parts.append(f'<figure style="width: {width}px">{svg}{_caption(plot)}</figure>')
        self._parts.append("</div>")

    def _free_name(self, text: str, suffix: str) -> str:
        """A plain name for a file, whatever names of the user's the text holds."""
        name = "_".join(re.findall("[a-z0-9]+", text.lower().replace("'", "")))[:80]
        return f"{name}_{len(self.files)}" if name + suffix in self.files else name

    def save(self, folder: Path, extras: Path | None = None) -> None:
        """Write folder/report.html, and the figures and tables beside it or in `extras`."""
        write_text(folder / "report.html", self.html())
        for name, content in self.files.items():
            with atomic((extras or folder) / name) as temporary:
                temporary.write_bytes(content)

    def html(self) -> str:
        links = "".join(f'<a href="#section-{n}">{escape(text)}</a> ' for n, text in enumerate(self._headings, 1))
        return (
            '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
            '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
            f"<title>{escape(self.title)}</title>\n<style>{STYLE}</style>\n</head>\n<body>\n"
            f"<header><h1>{escape(self.title)}</h1><p>{escape(self.subtitle)}</p><nav>{links}</nav></header>\n"
            + "\n".join(self._parts)
            + "\n</body>\n</html>\n"
        )


def _caption(item: Table | Plot, label: str = "") -> str:
    mark = f" <mark>{escape(label)}</mark>" if label else ""
    return f"<figcaption><b>{escape(item.title)}.</b> {escape(item.caption)}{mark}</figcaption>"

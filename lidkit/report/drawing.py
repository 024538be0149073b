"""What all figures share: one style, and files in SVG and PDF whose words stay text."""

import io
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import matplotlib
from matplotlib.figure import Figure

WIDE, NARROW = 7.0, 3.45  # inches: a paper's text width, and one of its columns
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")  # Okabe and Ito's, for all eyes
MARKERS = "osD^vP"
INK, GREY = "#222222", "#8a8f98"
STYLE: Any = {
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "grid.color": "#e4e6ea",
    "grid.linewidth": 0.5,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "lines.linewidth": 1.2,
    "lines.markersize": 3.5,
    "legend.frameon": False,
    "svg.fonttype": "none",  # the browser sets the text, so names in any script show
    "svg.hashsalt": "lidkit",  # the same figure gives the same file
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "text.parse_math": False,
    "text.usetex": False,
}


@dataclass(frozen=True)
class Plot:
    """A figure with its title and caption. It is drawn only when it is rendered."""

    name: str  # of its file
    title: str
    caption: str
    size: tuple[float, float]  # in inches
    draw: Callable[[Figure], None]

    def render(self, stamp: str = "") -> tuple[str, bytes]:
        """The figure as SVG and as PDF, with `stamp` in a corner, where it stays when the figure is copied."""
        with matplotlib.rc_context(STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
            figure, text, pdf = Figure(self.size), io.StringIO(), io.BytesIO()
            self.draw(figure)
            figure.text(0.998, 1 - 0.02 / self.size[1], stamp, ha="right", va="top", color=COLOURS[1], size=7)
            figure.savefig(text, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
            figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
        svg = text.getvalue()
        svg = re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])  # unused, and repeated from figure to figure
        return re.sub(r"'DejaVu Sans'[^;\"<>]*sans-serif", "Helvetica, Arial, sans-serif", svg), pdf.getvalue()


def panels(figure: Figure, rows: int, columns: int, margins: tuple[float, ...], **options: Any) -> Any:
    """A grid of axes within left, bottom, right and top margins in inches. A layout engine would draw twice."""
    (width, height), (left, bottom, right, top) = figure.get_size_inches(), margins
    figure.subplots_adjust(left / width, bottom / height, 1 - right / width, 1 - top / height, 0.1, 0.14)
    return figure.subplots(rows, columns, squeeze=False, **options)


def look(index: int) -> dict[str, Any]:
    """A series' colour and marker."""
    return {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % len(MARKERS)]}

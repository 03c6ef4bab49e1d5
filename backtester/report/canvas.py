"""Empty figures of one width and style, and their export.

Margins are worked out from the labels beforehand, because a layout engine would draw every figure
once more. Figures must be made and exported inside ``styled()``.
"""

import io
import textwrap
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path

from backtester.report.tables import one_line
from backtester.report.theme import INK, MUTED, RULE, Pen

# Lengths are in inches. The width is a journal's text block.
WIDTH = 6.4
EDGE = 0.06
TITLE = 0.4
TICKS = 0.32
LINE = 0.172
FONT_SIZE = 10
DPI = 220

STYLE: dict[str, Any] = {
    "font.size": FONT_SIZE,
    "text.color": INK,
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.edgecolor": "#aab2ba",
    "axes.labelcolor": MUTED,
    "axes.axisbelow": True,
    "axes.titlesize": FONT_SIZE,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.formatter.useoffset": False,
    "grid.color": RULE,
    "xtick.color": "#aab2ba",
    "xtick.labelcolor": MUTED,
    "ytick.labelcolor": MUTED,
    "ytick.left": False,
    "ytick.major.pad": 1,
    "lines.linewidth": 1.3,
    "lines.markersize": 5,
    "pdf.fonttype": 42,  # Publishers refuse the default, Type 3.
}


@contextmanager
def styled() -> Iterator[None]:
    """Our style in place of the user's, which is put back afterwards."""
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        yield


def export(name: str, figure: Figure) -> dict[str, bytes]:
    """The figure's files, by their paths in a run's folder."""
    metadata = {"png": {"Software": None}, "pdf": {"CreationDate": None}}
    files = {}
    for kind in metadata:
        buffer = io.BytesIO()
        figure.savefig(buffer, format=kind, dpi=DPI, metadata=metadata[kind])
        files[f"figures/{name}.{kind}"] = buffer.getvalue()
    return files


def panels(
    title: str,
    names: Sequence[str] = ("",),
    legend: Mapping[str, Pen] | None = None,
    *,
    height: float = 2.5,
    left: float = 0.6,
    right: float = 0.15,
    xlabel: str = "",
    columns: int = 2,
    markers: bool = False,
) -> tuple[Figure, list[Axes]]:
    """A figure with one plot for each name, and the legend below them."""
    columns = min(columns, len(names))
    cell_width = WIDTH / columns
    headings = [fit(name, cell_width - 2 * EDGE) for name in names]
    heading = max(map(_height, headings)) + 0.1 if any(names) else 0
    cell_height = heading + height + TICKS + (LINE + 0.06) * bool(xlabel)
    plots_end = TITLE + cell_height * -(-len(names) // columns)
    entries, legend_height = _flow(list(legend or {}))
    total = plots_end + legend_height + EDGE
    figure = Figure(figsize=(WIDTH, total))
    # Larger, not bold: embedding a second font in a PDF takes as long as drawing the figure.
    title = fit(title, (WIDTH - 2 * EDGE) / 1.15, 1)
    figure.text(EDGE / WIDTH, 1 - EDGE / total, title, va="top", size=1.15 * FONT_SIZE)
    plots = []
    for i, text in enumerate(headings):
        x, top = i % columns * cell_width, total - TITLE - i // columns * cell_height
        width = cell_width - left - right
        box = ((x + left) / WIDTH, (top - heading - height) / total, width / WIDTH, height / total)
        axes = figure.add_axes(box)
        axes.set_title(text, x=(EDGE - left) / width, pad=6)
        axes.set_xlabel(fit(xlabel, width, 1))
        axes.xaxis.set_label_coords(0.5, -TICKS / height)
        axes.yaxis.set_label_coords(0, 0.5)
        axes.grid(axis="y")
        plots.append(axes)
    for (text, x, y), pen in zip(entries, (legend or {}).values(), strict=True):
        middle = (total - plots_end - y - LINE / 2) / total
        ends = [x / WIDTH, (x + 0.15) / WIDTH, (x + 0.3) / WIDTH]
        key = Line2D(ends, [middle] * 3, linewidth=1.8, markevery=[1], **stroke(pen, markers))
        figure.add_artist(key)
        figure.text((x + 0.37) / WIDTH, middle + 0.07 / total, text, va="top")
    return figure, plots


def rows(
    title: str, labels: Sequence[str], notes: Sequence[str] = (), xlabel: str = ""
) -> tuple[Figure, Axes]:
    """A figure with a row for each label, at y = 0, 1, ... downwards, and a note on its right."""
    texts = [fit(label, 2.5) for label in labels]
    step = max(map(_height, texts)) + 0.12
    figure, (axes,) = panels(
        title,
        height=step * len(labels),
        left=margin(texts),
        right=max(margin(notes), 0.25),
        xlabel=xlabel,
    )
    axes.set_yticks(range(len(texts)), texts, color=INK)
    axes.set_ylim(len(texts) - 0.5, -0.5)
    axes.grid(False, axis="y")
    axes.grid(axis="x")
    beside = (figure.transFigure, axes.transData)
    for y, note in enumerate(notes):
        axes.annotate(note, (1 - EDGE / WIDTH, y), xycoords=beside, ha="right", va="center")
    return figure, axes


def stroke(pen: Pen, markers: bool = False) -> dict[str, Any]:
    """A pen as the keywords of a line."""
    return pen._asdict() | ({} if markers else {"marker": ""})


def margin(texts: Sequence[str]) -> float:
    """The room that tick labels need."""
    return max(map(_width, texts), default=0) + 0.16


def fit(text: str, width: float, lines: int = 3) -> str:
    """The text wrapped to a width. A long one loses its middle: labels differ at the ends."""
    text = one_line(text)
    for letters in range(min(len(text), int(width * 20)), 2, -1):
        wrapped = textwrap.wrap(text, letters)
        if len(wrapped) > lines:
            end = "…" + text[-(letters // 2) :]
            wrapped[lines - 1 :] = [wrapped[lines - 1][: letters - len(end)] + end]
        if _width(result := "\n".join(wrapped)) <= width:
            return result
    return text


def _flow(labels: list[str]) -> tuple[list[tuple[str, float, float]], float]:
    """The legend in columns: each entry's text, left and top, and the height of them all."""
    texts = [fit(label, WIDTH / 2 - 0.62) for label in labels]
    widths = [_width(text) + 0.55 for text in texts]
    per_row = max(len(texts), 1)
    while sum(columns := [max(widths[i::per_row], default=0) for i in range(per_row)]) > WIDTH:
        per_row -= 1
    lefts = [sum(columns[:i]) for i in range(per_row)]
    entries, top = [], 0.06
    for start in range(0, len(texts), per_row):
        row = texts[start : start + per_row]
        entries += [(text, EDGE + left, top) for text, left in zip(row, lefts, strict=False)]
        top += max(map(_height, row)) + 0.05
    return entries, top


@lru_cache(maxsize=4096)
def _width(text: str) -> float:
    font = FontProperties(size=FONT_SIZE)
    measure = text_to_path.get_text_width_height_descent
    return max(measure(line, font, ismath=False)[0] for line in text.split("\n")) / 72


def _height(text: str) -> float:
    return LINE * (text.count("\n") + 1)

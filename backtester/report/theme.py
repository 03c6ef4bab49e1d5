"""Colours and pens, shared by the charts and the page."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

Style: TypeAlias = Any
"""``"report"``, ``"current"``, or whatever ``matplotlib.style.use`` takes."""

INK = "#1f2933"
MUTED = "#5f6b76"
RULE = "#e3e7eb"

# Okabe and Ito's six, then six that also differ by dash: no twelve colours are safe by themselves.
COLOURS = (
    *("#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#56b4e9"),
    *("#332288", "#882255", "#999933", "#000000", "#44aa99", "#8c510a"),
)
DASHES = ("solid", "dashed", "dashdot", "dotted")
MARKERS = "os^Dv>"


class Pen(NamedTuple):
    """How a strategy's line is drawn. The marker tells lines apart in greyscale."""

    color: Any
    linestyle: str
    marker: str


BENCHMARK = Pen("#8a949e", "dotted", "")


def pens(labels: Iterable[str], colours: Sequence[Any] = COLOURS) -> dict[str, Pen]:
    """A pen for each label, by its position."""
    return {
        label: Pen(colours[i % len(colours)], DASHES[i // 6 % len(DASHES)], MARKERS[i % 6])
        for i, label in enumerate(labels)
    }

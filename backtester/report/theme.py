"""Colours and pens, shared by the charts and the page."""

from collections.abc import Iterable
from typing import NamedTuple

INK = "#1f2933"
MUTED = "#5f6b76"
RULE = "#e3e7eb"

# Okabe and Ito's six, then six that also differ by dash: no twelve colours are safe by themselves.
COLOURS = (
    *("#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#56b4e9"),
    *("#332288", "#882255", "#999933", "#000000", "#44aa99", "#8c510a"),
)
DASHES = ("solid", "dashed", "dashdot", "dotted")
MARKERS = "osD^vP"


class Pen(NamedTuple):
    color: str
    linestyle: str
    marker: str


BENCHMARK = Pen("#8a949e", "dotted", "o")


def pens(labels: Iterable[str]) -> dict[str, Pen]:
    """A pen for each label, by its position."""
    return {
        label: Pen(COLOURS[i % len(COLOURS)], DASHES[i // 6 % len(DASHES)], MARKERS[i % 6])
        for i, label in enumerate(labels)
    }

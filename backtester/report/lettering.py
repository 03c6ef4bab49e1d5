"""Labels measured and wrapped in the current style's font. Lengths are in inches."""

import re
import textwrap
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from matplotlib import rcParams
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from backtester.report.markup import latex_text, one_line

LINE = 1.24
"""The height of a line of text, in ems."""


def em(size: Any = "ytick.labelsize") -> float:
    """The size of the labels' font, or of that which another style setting gives."""
    return FontProperties(size=rcParams[size]).get_size_in_points() / 72


def fit(text: str, room: float, lines: int = 3) -> str:
    """The text wrapped to a width. A long one loses its middle: labels differ at the ends."""
    result = text = one_line(text)
    for letters in range(min(len(text), int(3 * room / em())), 2, -1):
        wrapped = textwrap.wrap(text, letters)
        if len(wrapped) > lines:
            end = "…" + text[-(letters // 2) :]
            wrapped[lines - 1 :] = [wrapped[lines - 1][: letters - len(end)] + end]
        if width(result := "\n".join(wrapped)) <= room:
            break
    return literal(result)


def literal(text: str) -> str:
    """The text, safe from a style that hands it to LaTeX."""
    return "\n".join(map(latex_text, text.split("\n"))) if rcParams["text.usetex"] else text


def margin(texts: Iterable[str]) -> float:
    """The room that tick labels need."""
    return max(map(width, texts), default=0) + 1.15 * em()


def width(text: str) -> float:
    if rcParams["text.usetex"]:
        text = re.sub(r"\\[A-Za-z]+|[\\${}]", lambda code: "x" * (len(code[0]) > 1), text)
    font = FontProperties(size=10)
    return em() * max(extent(line, font)[0] for line in text.split("\n")) / 10


def height(text: str) -> float:
    return em() * LINE * (text.count("\n") + 1)


@lru_cache(maxsize=4096)
def extent(line: str, font: FontProperties) -> tuple[float, float, float]:
    """A line's width, height and descent, in points."""
    return text_to_path.get_text_width_height_descent(line, font, ismath=False)

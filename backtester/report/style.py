"""The matplotlib settings and fonts under which a chart is made and saved."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib import font_manager, rcParams
from matplotlib.font_manager import FontEntry, FontProperties, findfont, fontManager, get_font

from backtester.errors import InputError
from backtester.report.theme import INK, MUTED, RULE, Style

LATIN = FontEntry(
    str(Path(__file__).parent / "font/DejaVuSans-Latin.ttf"), name="DejaVu Latin", size="scalable"
)
"""Embedding part of the whole DejaVu Sans in a PDF takes longer than drawing the chart."""
fontManager.ttflist.append(LATIN)

OURS: dict[str, Any] = {
    "font.family": [LATIN.name, "DejaVu Sans"],
    "text.color": INK,
    "text.hinting": "no_hinting",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.edgecolor": "#aab2ba",
    "axes.labelcolor": MUTED,
    "axes.axisbelow": True,
    "axes.titlesize": "medium",
    "axes.grid": True,
    "axes.grid.axis": "y",
    "figure.titlesize": "large",
    "grid.color": RULE,
    "xtick.color": "#aab2ba",
    "xtick.labelcolor": MUTED,
    "ytick.labelcolor": MUTED,
    "ytick.left": False,
    "ytick.major.pad": 1,
    "path.simplify_threshold": 0.3,  # Thins daily lines, and keeps their extremes.
}
IN_ANY_STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "axes.titley": 1.0,
    "axes.titlelocation": "left",
    "axes.formatter.useoffset": False,
    "axes.formatter.use_mathtext": False,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
}
EMBEDDING: dict[Any, Any] = {"pdf.fonttype": 42, "ps.fonttype": 42}
"""TrueType. Publishers refuse the default, Type 3."""


@contextmanager
def styled(labels: Iterable[str], style: Style = "report", points: float = 10) -> Iterator[None]:
    """A style, with fonts that have the labels' characters. The user's is put back afterwards."""
    with matplotlib.rc_context(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        if style == "report":
            lines = {"lines.linewidth": 0.13 * points, "lines.markersize": 0.5 * points}
            matplotlib.style.use(["default", OURS, lines, {"font.size": points}])
        elif style != "current":
            try:
                matplotlib.style.use(style)
            except (OSError, KeyError, TypeError, ValueError):
                raise InputError(
                    f"{style!r} is not a style. Use 'report', 'current', or one that "
                    "matplotlib.style.use takes."
                ) from None
        rcParams.update(IN_ANY_STYLE)
        families = rcParams["font.family"]
        missing = frozenset(c for c in set("".join(labels)) if c.isprintable() and not c.isascii())
        for family in families:
            missing -= _among(missing, findfont(FontProperties(family=[family])))
        rcParams["font.family"] = [*families, *_families_with(missing)]
        yield


@cache
def _families_with(characters: frozenset[str]) -> list[str]:
    """Installed fonts that between them have these characters, sans-serif ones first."""
    if not characters:
        return []
    # Matplotlib's own list is as old as its first use.
    for path in set(font_manager.findSystemFonts()) - {font.fname for font in fontManager.ttflist}:
        with suppress(OSError, RuntimeError, NotImplementedError):
            fontManager.addfont(path)
    upright = [
        font
        for font in fontManager.ttflist
        if font.style == "normal" and font.weight == 400 and "Last Resort" not in font.name
    ]
    upright.sort(key=lambda font: ("Sans" not in font.name, "Mono" in font.name, font.name))
    families = []
    for font in upright:
        if characters and Path(font.fname).exists() and (found := _among(characters, font.fname)):
            families.append(font.name)
            characters -= found
    return families


def _among(characters: frozenset[str], font_file: str) -> set[str]:
    return {c for c in characters if get_font(font_file).get_char_index(ord(c))}

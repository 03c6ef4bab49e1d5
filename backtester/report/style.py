"""The matplotlib settings and fonts under which a chart is made and saved."""

import warnings
from collections.abc import Iterator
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
"""DejaVu Sans's Latin letters: cutting the whole font down for each PDF is slow."""
fontManager.ttflist.append(LATIN)

OURS: dict[str, Any] = {
    "font.family": [LATIN.name, "DejaVu Sans"],
    "text.color": INK,
    "text.hinting": "no_hinting",  # Hinting is slow, and does nothing for print.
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
SHARES_OF_FONT = {
    "font.size": 1,
    "lines.linewidth": 0.13,
    "lines.markersize": 0.52,
    "lines.markeredgewidth": 0.11,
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


@contextmanager
def styled(text: str, style: Style = "report", points: float = 10) -> Iterator[None]:
    """A style, with fonts that have the text's characters. The user's is put back afterwards."""
    with matplotlib.rc_context(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        if style == "report":
            sizes = {name: share * points for name, share in SHARES_OF_FONT.items()}
            matplotlib.style.use(["default", OURS, sizes])
        elif style != "current":
            try:
                matplotlib.style.use(style)
            except (OSError, KeyError, TypeError, ValueError):
                raise InputError(
                    f"{style!r} is not a style. Use 'report', 'current', or one that "
                    "matplotlib.style.use takes."
                ) from None
        rcParams.update(IN_ANY_STYLE)
        missing = frozenset(c for c in set(text) if c.isprintable() and not c.isascii())
        for file in _font_files():
            missing -= _among(missing, file)
        rcParams["font.family"] = [*rcParams["font.family"], *_families_with(missing)]
        # Publishers refuse the default, Type 3. But Type 42 works for TrueType fonts alone.
        kind = 42 if all(map(_is_truetype, _font_files())) else 3
        rcParams["pdf.fonttype"] = rcParams["ps.fonttype"] = kind
        yield


def _font_files() -> list[str]:
    return [findfont(FontProperties(family=[family])) for family in rcParams["font.family"]]


def _is_truetype(font_file: str) -> bool:
    profile = get_font(font_file).get_sfnt_table("maxp")
    return profile is not None and profile["version"][0] == 1


@cache
def _families_with(characters: frozenset[str]) -> list[str]:
    """Installed fonts that between them have these characters, sans-serif ones first."""
    if not characters:
        return []
    # Matplotlib's cached list lacks the fonts that were installed after its first use.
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

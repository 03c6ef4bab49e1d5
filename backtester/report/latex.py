"""Cells as LaTeX that fits a page. Lengths are in ems, and are estimated from the letters."""

import textwrap
from collections.abc import Sequence

import numpy as np

from backtester.report.markup import latex_text, one_line
from backtester.report.tables import Cells, in_order

PAGE = (345, 500)
"""The least text block of LaTeX's standard classes, in points, less room for a caption."""
SMALLEST, LARGEST = 7, 10
"""The font's size, in points."""
WIDTH, HEIGHT = (side / SMALLEST for side in PAGE)
LINE, COLUMN_GAP, STAR_WIDTH = 1.2, 0.7, 0.5
LABEL_WIDTH, HEADER_WIDTH = 11.5, 6.0
CUT = "The rest does not fit a page, and is in the CSV file of the same name."


def latex(tables: Sequence[Cells], one_page: bool = True) -> str:
    """Tables for the booktabs package, below one another. A wide one continues below itself.

    With ``one_page``, the panels that would run over the page are left out, and a note says so.
    """
    parts, notes = _laid_out(tables)
    if one_page and height(tables) > HEIGHT:
        notes = [*notes, CUT]
        parts = _cut_to_height(parts, HEIGHT - _notes_height(notes))
    tall = sum(map(_height, parts)) + _notes_height(notes)
    wide = max(sum(_widths(each)) for each in parts)
    points = int(min(LARGEST, PAGE[0] / wide, max(PAGE[1] / tall, SMALLEST)))
    lines = [
        r"\noindent\begin{minipage}{\linewidth}",
        rf"\fontsize{{{points}}}{{{LINE * points:.1f}}}\selectfont\centering",
        rf"\setlength{{\tabcolsep}}{{{COLUMN_GAP / 2:g}em}}",
        "\n\\par\\vspace{1em}\n".join(map(_tabular, parts)),
        _notes(notes).lstrip() + r"\end{minipage}",
    ]
    return "\n".join(lines) + "\n"


def height(tables: Sequence[Cells]) -> float:
    """The height that `latex` needs to show all of these tables."""
    parts, notes = _laid_out(tables)
    return sum(map(_height, parts)) + _notes_height(notes)


def _laid_out(tables: Sequence[Cells]) -> tuple[list[Cells], list[str]]:
    """The tables in parts that fit the page's width, and the notes of all, each said once."""
    parts = [part for each in tables for part in _split_to_width(each._replace(notes=()))]
    return parts, in_order([each.notes for each in tables])


def _height(cells: Cells) -> float:
    return _frame_height(cells) + sum(_row_heights(cells))


def _tabular(cells: Cells) -> str:
    def line(row: list[str]) -> str:
        if cells.is_heading(row):
            heading = rf"\textit{{{_stacked(row[0], WIDTH / 2, 'l')}}}"
            return rf"\addlinespace\multicolumn{{{len(cells.headers)}}}{{l}}{{{heading}}} \\"
        pairs = zip(row, cells.numeric, strict=True)
        texts = (
            _number(text) if numeric else _stacked(text, LABEL_WIDTH, "l")
            for text, numeric in pairs
        )
        return " & ".join(texts) + r" \\"

    sides = ["r" if numeric else "l" for numeric in cells.numeric]
    # Stars and daggers hang in a margin of their own, so that the digits stay in line.
    margins = [
        rf"@{{\hspace{{{COLUMN_GAP + room:g}em}}}}" if room else "" for room in _margins(cells)
    ]
    titles, rules, start = [], "", 1
    for title, count in cells.spans():
        titles.append(
            rf"\multicolumn{{{count}}}{{c}}{{{_stacked(title, HEADER_WIDTH * count, 'c')}}}"
        )
        rules += rf"\cmidrule(lr){{{start}-{start + count - 1}}}" * bool(title)
        start += count
    headers = (
        _stacked(header, HEADER_WIDTH if side == "r" else LABEL_WIDTH, side, "b")
        for header, side in zip(cells.headers, sides, strict=True)
    )
    lines = [
        rf"\begin{{tabular}}{{{''.join(map(str.__add__, sides, margins))}}}",
        r"\toprule",
        *([" & ".join(titles) + r" \\", rules] if titles else []),
        " & ".join(headers) + r" \\",
        r"\midrule",
        *map(line, cells.rows),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines)


def _number(cell: str) -> str:
    figure = cell.rstrip("*†")
    marks = cell[len(figure) :].replace("†", r"\dagger").replace("*", "{*}")
    text = latex_text(figure.rstrip("!")).replace("-", "$-$")
    text = rf"\textbf{{{text}}}" if "!" in cell else text
    return text + (marks and rf"\rlap{{$^{{{marks}}}$}}")


def _stacked(text: str, room: float, side: str, baseline: str = "t") -> str:
    lines = list(map(latex_text, _wrapped(text, room)))
    if len(lines) == 1:
        return lines[0]
    return (
        rf"\begin{{tabular}}[{baseline}]{{@{{}}{side}@{{}}}}" + r"\\".join(lines) + r"\end{tabular}"
    )


def _notes(notes: Sequence[str]) -> str:
    # A word that is longer than a line, such as an odd label, is broken.
    text = latex_text(" ".join(textwrap.wrap(" ".join(notes), 28, break_on_hyphens=False)))
    return text and f"\n\\par\\vspace{{0.5em}}{{\\raggedright {text}\\par}}\n"


def _split_to_width(cells: Cells) -> list[Cells]:
    """The table in as few parts as fit the page's width. A group stays whole if it can."""
    widths, first = _widths(cells), [*cells.numeric, True].index(True)
    if widths.sum() <= WIDTH:
        return [cells]
    room, unit = WIDTH - widths[:first].sum(), cells.spans()[-1][1] if cells.groups else 1
    if groups := int(room / widths[first:].reshape(-1, unit).sum(axis=1).max()):
        return cells.in_parts(groups, unit)
    return cells.in_parts(max(int(room / widths[first:].max()), 1))


def _cut_to_height(tables: list[Cells], room: float) -> list[Cells]:
    """The first tables and panels that fit this height. Only a first panel is ever cut."""
    kept: list[Cells] = []
    for each in tables:
        count = int(np.sum(_frame_height(each) + np.cumsum(_row_heights(each)) <= room))
        ends = [i for i, row in enumerate(each.rows) if each.is_heading(row)] + [len(each.rows)]
        end = max((i for i in ends if 0 < i <= count), default=0 if kept else count)
        kept += [each._replace(rows=each.rows[:end])] * bool(end or not kept)
        if end < len(each.rows):
            break
        room -= _height(each)
    return kept


def _widths(cells: Cells) -> np.ndarray:
    """The width of each column, with its margins and any more that its group's title needs."""
    widths = _margins(cells) + COLUMN_GAP
    for i, (header, *column) in enumerate(_columns(cells)):
        if cells.numeric[i]:
            lines = [*_wrapped(header, HEADER_WIDTH), *(text.rstrip("*†") for text in column)]
        else:
            lines = [line for text in {header, *column} for line in _wrapped(text, LABEL_WIDTH)]
        widths[i] += max(map(_width, lines))
    start = 0
    for title, count in cells.spans():
        needed = max(map(_width, _wrapped(title, HEADER_WIDTH * count))) + COLUMN_GAP
        widths[start] += max(needed - widths[start : start + count].sum(), 0)
        start += count
    return widths


def _margins(cells: Cells) -> np.ndarray:
    marks = [max(len(c) - len(c.rstrip("*†")) for c in column) for column in _columns(cells)]
    return STAR_WIDTH * np.array(marks) * cells.numeric


def _columns(cells: Cells) -> list[tuple[str, ...]]:
    rows = [row for row in cells.rows if not cells.is_heading(row)]
    return list(zip(cells.headers, *rows, strict=True))


def _row_heights(cells: Cells) -> list[float]:
    return [
        LINE * len(_wrapped(row[0], WIDTH / 2)) + 0.9
        if cells.is_heading(row)
        else LINE * len(_wrapped(row[0], LABEL_WIDTH))
        for row in cells.rows
    ]


def _frame_height(cells: Cells) -> float:
    """The height of a table's rules and headers, and the space below it."""
    headers = max(len(_wrapped(header, HEADER_WIDTH)) for header in cells.headers)
    titles = max(
        (len(_wrapped(title, HEADER_WIDTH * n)) + 1 for title, n in cells.spans()), default=0
    )
    return LINE * (headers + titles) + 3.2


def _notes_height(notes: Sequence[str]) -> float:
    return LINE * len(_wrapped(" ".join(notes), PAGE[0] / LARGEST)) + 0.5 if notes else 0


def _wrapped(text: str, room: float) -> list[str]:
    text = one_line(text)
    return textwrap.wrap(text, int(room * len(text) / _width(text))) if text else [""]


def _width(text: str) -> float:
    """The text's width, a little above that in Computer Modern at 7 points, its widest size."""
    narrow, broad = sum(map(text.count, " .,:!fijlrst")), sum(map(text.count, "MWmw"))
    wide = sum(c.isupper() or c in "%&@#=+<>-" or not c.isascii() for c in text)
    return 0.6 * len(text) - 0.2 * narrow + 0.3 * (wide + broad)

"""Tables as cells of text, for the terminal, HTML, LaTeX and Markdown alike."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple, TypeAlias

import pandas as pd

Form: TypeAlias = str | Callable[[Any], str]
"""A format specification or a function, for numbers. Empty for a column of text."""
MISSING = "n/a"


class Cells(NamedTuple):
    headers: list[str]
    rows: list[list[str]]
    """A row of one cell is a panel's heading. After a figure, ! asks for bold, and * and † hang."""
    numeric: list[bool]
    groups: Sequence[str] = ()
    """For each column, the title that it shares with its neighbours, above the headers."""
    notes: Sequence[str] = ()

    def is_heading(self, row: list[str]) -> bool:
        return len(row) < len(self.headers)

    def spans(self) -> list[tuple[str, int]]:
        """Each group's title and its number of columns."""
        return [(title, len(list(columns))) for title, columns in groupby(self.groups)]

    def in_parts(self, most: int, unit: int = 1) -> list["Cells"]:
        """Cut evenly into tables of at most ``most`` times ``unit`` figures after the labels."""
        first, end = [*self.numeric, True].index(True), len(self.headers)
        units = max((end - first) // unit, 1)
        step = unit * -(-units // -(-units // most))

        def part(start: int) -> Cells:
            def cut(row: Sequence[Any]) -> list[Any]:
                return [*row[:first], *row[start : start + step]]

            rows = list(map(cut, self.rows))
            return Cells(cut(self.headers), rows, cut(self.numeric), cut(self.groups))

        *parts, last = map(part, range(first, max(end, first + 1), step))
        return [*parts, last._replace(notes=self.notes)]


def tabulate(
    frame: pd.DataFrame, columns: Mapping[Any, tuple[str, Form]], panels: Sequence[str] = ()
) -> Cells:
    """``columns`` gives the header and form of each column to show, if the frame has it.

    The columns that ``panels`` names give headings between the rows instead.
    """
    shown = {
        name: column for name, column in columns.items() if name in frame and name not in panels
    }
    cells = [[cell(value, form) for value in frame[name]] for name, (_, form) in shown.items()]
    rows, last = [], ""
    for names, *row in zip(frame.filter(items=panels).to_numpy(), *cells, strict=True):
        panel = ": ".join(filter(None, names))
        rows += [row] if panel == last else [[panel], row]
        last = panel
    headers, forms = [each[0] for each in shown.values()], [each[1] for each in shown.values()]
    return Cells(headers, rows, list(map(bool, forms)))


def in_order(notes: Iterable[Sequence[str]]) -> list[str]:
    """Several lists of notes as one, with each note once and the variants of a note together."""
    merged: list[str] = []
    for own in notes:
        place = len(merged)
        for note in reversed(own):
            if note in merged:
                place = merged.index(note)
            else:
                merged.insert(place, note)
    return merged


def cell(value: Any, form: Form) -> str:
    if pd.isna(value):
        return MISSING if form else ""
    if isinstance(value, str):
        return value
    if isinstance(value, pd.Timestamp):
        return f"{value:%Y-%m-%d}"
    if not form:
        return str(value)
    if isinstance(value, bool):
        return yes_no(value)
    return form(value) if callable(form) else format(value, "z" + form)


def yes_no(true: bool) -> str:
    return "yes" if true else "no"

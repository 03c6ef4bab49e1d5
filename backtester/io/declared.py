"""Tables of positions whose layout a vendor's declaration gives."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from backtester.data.calendar import Days
from backtester.errors import InputError
from backtester.io.dates import is_date, read_dates
from backtester.io.numbers import Numbers
from backtester.io.settings import Reading
from backtester.io.table import Table
from backtester.io.vendors import layouts_of
from backtester.io.vendors.layout import Layout, Subject

SEARCHED_ROWS, MOST_COLUMNS = 2000, 200
AS_OF = re.compile(r"(?i)^.*?\bas of\W*")


@dataclass(frozen=True, eq=False)
class Declared:
    """The rows under a known header. The lines above the header are in ``table.head``."""

    layout: Layout
    table: Table
    columns: dict[str, int]
    """By role."""
    reading: Reading

    def texts(self, role: str) -> list[str]:
        return self.table.texts(self.columns[role])

    def numbers(self, role: str) -> NDArray[np.float64]:
        """In decimals, if the layout says percent."""
        column, numbers = self.columns[role], Numbers(self.table, self.reading)
        values = numbers.column(column, self.table.head[-1][column])
        scale = 100 if self.layout.units.get(role) == "percent" else 1
        return np.where(numbers.signed.get(column, False), values, values / scale)

    def days(self) -> Days:
        """Each row's date: its own, or else the one after 'as of' above the header."""
        table, column = self.table, self.columns.get("date", 0)
        if "date" not in self.columns:
            cells = (cell for row in table.head[:-1] if AS_OF.search(" ".join(row)) for cell in row)
            date = next(filter(is_date, (AS_OF.sub("", cell) for cell in cells)), "")
            table = table.with_rows([["date"]], [[date]] * len(table.lines), table.lines)
        order = self.reading.date_order or self.layout.date_order
        days = read_dates(table, column, self.reading.model_copy(update={"date_order": order}))
        if np.isnat(days).any():
            raise InputError(
                f"{table.name} does not say on which date it was drawn up. Keep the vendor's line "
                "'as of' above the header, or add a column called Date."
            )
        return days

    def positions(self) -> "Declared":
        """Without the rows that the layout skips."""
        kept = np.ones(len(self.table.lines), bool)
        for role, pattern in self.layout.skip.items():
            if role in self.columns:
                kept &= [not re.fullmatch(pattern, text, re.I) for text in self.texts(role)]
        return self.take(np.flatnonzero(kept))

    def take(self, rows: NDArray[np.intp]) -> "Declared":
        return Declared(self.layout, self.table.take(rows), self.columns, self.reading)


def declared_in(table: Table, subject: Subject, reading: Reading) -> Iterator[Declared]:
    """For each known header in the table, the rows from there to the next known header."""
    top = table.head[-1:] or (
        table.rows(SEARCHED_ROWS) if len(table.columns) <= MOST_COLUMNS else []
    )
    headers = [
        (number, layout, {role: column for column, role in roles.items()})
        for number, row in enumerate(top)
        for layout, roles in islice(layouts_of(row, subject), 1)
    ]
    stops = [number for number, _, _ in headers[1:]] + [None]
    for (number, layout, columns), stop in zip(headers, stops, strict=False):
        below = table if table.head else table.under(number, stop)
        yield Declared(layout, below, columns, reading)

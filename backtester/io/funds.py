"""An index fund's holdings, one file or a folder of dates: a benchmark's weights, and sectors."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from backtester.data.calendar import Days
from backtester.errors import InputError
from backtester.io.dates import is_date, read_dates
from backtester.io.numbers import Numbers, is_number
from backtester.io.settings import Reading, TableLike
from backtester.io.table import Table
from backtester.io.unpack import tables_at
from backtester.io.vendors import layouts_of
from backtester.io.vendors.layout import Layout

SEARCHED_ROWS, MOST_COLUMNS = 2000, 200
AS_OF = re.compile(r"(?i)^.*?\bas of\W*")
SLACK = 0.05
"""How far from 100% a fund's rows, cash included, may add up."""


@dataclass(frozen=True, eq=False)
class Fund:
    """The holdings and the cash under a known header, which ends ``table.head``."""

    layout: Layout
    table: Table
    columns: dict[str, int]
    """The column of each role."""
    reading: Reading

    def texts(self, role: str) -> list[str]:
        return self.table.texts(self.columns[role])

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

    def without_cash(self) -> "Fund":
        """The fund without the rows that its layout skips."""
        kept = np.ones(len(self.table.lines), bool)
        for role in self.layout.skip.keys() & self.columns.keys():
            kept &= [not re.fullmatch(self.layout.skip[role], x, re.I) for x in self.texts(role)]
        return replace(self, table=self.table.take(np.flatnonzero(kept)))

    def weights(self) -> Iterator[tuple[pd.Timestamp, pd.Series]]:
        """Each date's weights by ticker, in decimals and without cash. Their sum tells the unit."""
        column, held = self.columns["weight"], self.without_cash().table.lines
        weights = Numbers(self.table, self.reading).column(column, self.table.head[-1][column])
        rows = pd.DataFrame({"ticker": self.texts("ticker"), "weight": weights}, self.table.lines)
        for day, listed in rows.groupby(self.days()):
            total = listed["weight"].sum()
            scale = 100 if total > 1 + SLACK else 1
            if abs(total / scale - 1) > SLACK:
                raise InputError(
                    f"{self.table.name}: {self.layout.vendor}'s weights add up to "
                    f"{total / scale:.1%}, so it is not one whole list. Download it again, or give "
                    "rows of date, asset, weight."
                )
            yield day, listed[listed.index.isin(held)].groupby("ticker")["weight"].sum() / scale


def funds_at(source: TableLike, reading: Reading) -> list[Fund]:
    """Each file's holdings, or nothing if the first file is not a fund's."""
    funds: list[Fund] = []
    for table in tables_at(source, reading):
        if not (found := list(_funds_in(table, reading))) and table.sheet is None:
            if funds:
                raise InputError(f"{table.name} is no fund's holdings, as the others are. Move it.")
            return []
        funds += found
    return funds


def _funds_in(table: Table, reading: Reading) -> Iterator[Fund]:
    """The rows from each known header to the next, without totals and footnotes."""
    is_narrow = len(table.columns) <= MOST_COLUMNS
    top = table.head[-1:] or (table.rows(SEARCHED_ROWS) if is_narrow else [])
    headers = {i: found for i, row in enumerate(top) for found in [*layouts_of(row, "fund")][:1]}
    for start, stop in zip(headers, [*list(headers)[1:], None], strict=False):
        layout, roles = headers[start]
        below = table if table.head else table.under(start, stop)
        columns = {role: column for column, role in roles.items()}
        cells = (below.texts(column) for column in (columns["ticker"], columns["weight"], 0))
        is_holding = [
            (ticker or first).casefold() not in ("total", "totals")
            and (is_number(weight) or bool(weight and ticker))
            for ticker, weight, first in zip(*cells, strict=True)
        ]
        if not any(is_holding):
            raise InputError(f"{table.name} has a header but no holdings. Download it again.")
        yield Fund(layout, below.take(np.flatnonzero(is_holding)), columns, reading)

"""Which of an asset's fields is read, and how it becomes an adjusted price."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from backtester.data.market import Kind
from backtester.errors import InputError
from backtester.io.header import Column, Header
from backtester.io.numbers import Numbers, Values
from backtester.io.settings import Reading
from backtester.io.table import Table, names_in
from backtester.io.vendors import labels
from backtester.io.vendors.labels import LACKS_DIVIDENDS, PRICES, RANKS, RETURNS, fold
from backtester.settings import some, suggest

Content: TypeAlias = Kind | Literal["market_cap", "weight", "characteristic"] | None
"""What is sought in a file. None is prices or returns, whichever it has."""


class Fields:
    """A table of dated rows, with each column's asset and role."""

    def __init__(self, table: Table, content: Content, reading: Reading) -> None:
        self.table, self.content, self.reading = table, content, reading
        self.is_quotes = content in ("prices", "returns", None)
        header = Header(table, [] if self.is_quotes else [str(content)], reading)
        self.columns, self.numbers = header.columns(), Numbers(table, reading, lenient=True)
        if skipped := some(header.skipped):
            table.notices.append(f"left out {skipped}, for holding no quotes.")
        ticker = header.ticker_column
        self.tickers = None if ticker is None else names_in(table.columns[ticker])
        """In a long table, each row's asset."""
        self._of_asset = defaultdict(list)
        for column in self.columns:
            self._of_asset[column.asset].append(column)
        self.chosen = self._choose()
        """Each asset's best column. ``content`` is then what that holds, if its label says."""
        self.assets = [each.asset for each in self.chosen] if self.tickers is None else self.tickers

    def beside(self, asset: str, *roles: str) -> Column | None:
        """The asset's best column with one of these roles, of which the first is preferred."""
        found = [each for each in self._of_asset[asset] if each.role in roles]
        if len(found) < 2:
            return found[0] if found else None
        found.sort(key=lambda each: (roles.index(each.role), RANKS.get(fold(each.label), -1)))
        # A failed yfinance download adds an empty Adj Close, and then its Close is empty too.
        filled = (each for each in found if not self.table.is_empty(each.number))
        return next(filled, found[-1])

    def read(self, column: Column, missing: tuple[str, ...] = ()) -> Values:
        return self.numbers.column(column.number, column.label, missing)

    def share_prices(self, column: Column) -> Values | float:
        """What one share cost on each row: 0 for an index, and NaN if it is the quote itself."""
        traded = self.beside(column.asset, *labels.TRADED) or column
        if traded is column and column.role != "unadjusted_price":
            return 0.0 if column.role in labels.INDICES else np.nan
        return np.nan_to_num(np.abs(self.read(traded)))

    def currencies(self) -> Iterator[tuple[str, str]]:
        """Assets' currencies: from a column, a row of the header, a name or a price's own cell."""
        table, tickers = self.table, self.tickers
        units = [x for x in table.head if fold(x[table.date_column]) in labels.CURRENCIES]
        for column in self.chosen:
            stated = self.beside(column.asset, "currency")
            source, texts = (stated or column).number, {column.asset: ""}
            if stated or not self.numbers.all_bare:
                rows = np.flatnonzero(table.columns[source].is_valid())
                days = table.days[rows].view(np.int64)
                lasts = dict.fromkeys(texts, rows[days.argmax()]) if len(rows) else {}
                if tickers is not None:
                    lasts = pd.Series(days, rows).groupby(tickers[rows], observed=True).idxmax()
                texts = {asset: table.cell(row, source) for asset, row in lasts.items()}
            for asset, text in texts.items():
                mark = labels.CURRENCY_MARK.search(f"{asset} ({text})")
                currency = (
                    text if stated else units[0][column.number] if units else mark and mark[0]
                )
                if currency:
                    yield asset, "GBp" if currency in ("GBX", "GBx") else currency

    def _choose(self) -> list[Column]:
        columns, name, stated = self.columns, self.table.name, self.reading.column
        if not columns:
            raise InputError(
                f"{name} has dates but no numbers. Put each asset in a column beside them."
            )
        is_wide = self.tickers is None and not any(each.label for each in columns)
        if stated:
            chosen = [each for each in columns if (each.asset if is_wide else each.label) == stated]
            chosen = chosen or [each for each in columns if fold(each.label) == fold(stated)]
            if not chosen:
                hint = suggest(stated, (each.label or each.asset for each in columns))
                raise InputError(f"{name} has no column '{stated}'. {hint}")
        elif is_wide:
            return columns
        else:
            roles = self._roles() if self.is_quotes else (str(self.content),)
            best = [self.beside(asset, *roles) for asset in self._of_asset]
            keys = {(x.asset, fold(x.label), x.role) for x in best if x}
            chosen = [x for x in columns if (x.asset, fold(x.label), x.role) in keys]
            chosen = chosen or self._only_numbers()
        if self.tickers is not None and len(chosen) > 1:
            raise InputError(f"{name}: two columns are called '{chosen[0].label}'. Keep one.")
        return chosen

    def _roles(self) -> tuple[str, ...]:
        """The roles to read: those of prices or of returns, whichever the table has usable."""
        present = {each.role for each in self.columns}
        prices = present.intersection(PRICES)
        if "total_return" in present:
            prices -= LACKS_DIVIDENDS
        has_returns = not present.isdisjoint(RETURNS)
        if not prices and not has_returns:
            return ()
        wants_returns = has_returns and self.content == "returns"
        found: Kind = "prices" if prices and not wants_returns else "returns"
        if self.content not in (None, found):
            cause = f"{self.table.name} has {found}, but no usable {self.content}. "
            raise InputError(cause + self.reading.give_as(found))
        self.content = found
        logs = ("log_return",) if self.reading.unit == "log" else ()
        return PRICES if found == "prices" else (*logs, *RETURNS)

    def _only_numbers(self) -> list[Column]:
        numeric = [x for x in self.columns if x.label and not self.table.holds_text(x.number)]
        if len(numeric) != 1 or numeric[0].role:
            what = (self.content or "prices or returns").replace("_", " ")
            names = dict.fromkeys(each.label for each in self.columns)
            raise InputError(
                f"{self.table.name}: no column is known to hold {what}. "
                + self.reading.remedy("column", f"one of {some(names, 20)}")
            )
        return numeric

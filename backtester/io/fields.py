"""Which of an asset's fields is read."""

from collections import defaultdict
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from backtester.data.market import Kind
from backtester.errors import InputError
from backtester.io.body import Body
from backtester.io.header import Column, header_of
from backtester.io.numbers import Numbers
from backtester.io.settings import Reading
from backtester.io.table import names_in
from backtester.io.vendors.labels import LACKS_DIVIDENDS, PRICES, RANKS, RETURNS, fold
from backtester.settings import some, suggest

Content: TypeAlias = Kind | Literal["market_cap", "weight", "characteristic"] | None
"""What is sought in a file. None is prices or returns, whichever it has."""


class Fields:
    """A table of dated rows, with each column's asset and role."""

    def __init__(self, body: Body, content: Content, reading: Reading) -> None:
        self.body, self.table, self.days, self.reading = body, body.table, body.days, reading
        self.is_quotes = content in ("prices", "returns", None)
        self.header = header = header_of(body, [] if self.is_quotes else [str(content)], reading)
        self.numbers = Numbers(self.table, reading, lenient=True)
        self.tickers: pd.Categorical | None = None
        """In a long table, each row's asset."""
        if header.ticker_column is not None:
            self.tickers = names_in(self.table.columns[header.ticker_column])
        self._of_asset = defaultdict(list)
        for column in header.columns:
            self._of_asset[column.asset].append(column)
        self.content = content
        self.chosen = self._choose()
        """Each asset's best column. ``content`` is then what that holds, if its label says."""

    def beside(self, asset: str, *roles: str) -> Column | None:
        """The asset's best column with one of these roles, of which the first is preferred."""
        found = [each for each in self._of_asset[asset] if each.role in roles]
        if len(found) < 2:
            return found[0] if found else None
        found.sort(key=lambda each: (roles.index(each.role), RANKS.get(fold(each.label), -1)))
        # A failed yfinance download adds an empty Adj Close, and then its Close is empty too.
        filled = (each for each in found if not self.table.is_empty(each.number))
        return next(filled, found[-1])

    def read(self, column: Column, missing: tuple[str, ...] = ()) -> NDArray[np.float64]:
        return self.numbers.column(column.number, column.label, missing)

    def _choose(self) -> list[Column]:
        columns, name, stated = self.header.columns, self.table.name, self.reading.column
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
            best = {asset: self.beside(asset, *roles) for asset in self._of_asset}
            chosen = [
                x
                for x in columns
                if (one := best[x.asset])
                and fold(x.label) == fold(one.label)
                and x.role == one.role
            ]
            chosen = chosen or self._only_numbers()
        if self.tickers is not None and len(chosen) > 1:
            raise InputError(f"{name}: two columns are called '{chosen[0].label}'. Keep one.")
        return chosen

    def _roles(self) -> tuple[str, ...]:
        """Those of prices or of returns, as was asked, unless only the other has the dividends."""
        present = {each.role for each in self.header.columns}
        prices = present.intersection(PRICES)
        if "total_return" in present:
            prices -= LACKS_DIVIDENDS
        has_returns = not present.isdisjoint(RETURNS)
        if not prices and not has_returns:
            return ()
        found: Kind = (
            "prices" if prices and not (has_returns and self.content == "returns") else "returns"
        )
        if self.content not in (None, found):
            raise InputError(
                f"{self.table.name} has {found}, but no usable {self.content}. Name it under "
                f"data.{found}, not data.{self.content}."
            )
        self.content = found
        logs = ("log_return",) if self.reading.unit == "log" else ()
        return PRICES if found == "prices" else (*logs, *RETURNS)

    def _only_numbers(self) -> list[Column]:
        columns = self.header.columns
        numeric = [
            each for each in columns if each.label and not self.table.holds_text(each.number)
        ]
        if len(numeric) != 1 or numeric[0].role:
            what = (self.content or "prices or returns").replace("_", " ")
            labels = dict.fromkeys(each.label for each in columns)
            raise InputError(
                f"{self.table.name}: no column is known to hold {what}. "
                + self.reading.remedy("column", f"one of {some(labels, 20)}")
            )
        return numeric

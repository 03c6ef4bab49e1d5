"""An index fund's holdings, one file or a folder of dates: a benchmark's weights, and sectors."""

from collections.abc import Iterator
from itertools import chain

import numpy as np
import pandas as pd

from backtester.errors import InputError
from backtester.io.declared import Declared, declared_in
from backtester.io.numbers import is_number
from backtester.io.settings import Reading, TableLike
from backtester.io.unpack import name_of, tables_at

SLACK = 0.05
"""How far from 100% a fund's rows, cash included, may add up."""


def funds_at(source: TableLike, reading: Reading) -> list[Declared]:
    """Each file's rows that have a weight, or nothing if the first file is not a fund's."""
    funds: list[Declared] = []
    for table in tables_at(source, reading):
        found = list(declared_in(table, "fund", reading))
        if not found and table.sheet is None:
            if funds:
                raise InputError(f"{table.name} is no fund's holdings, as the others are. Move it.")
            return []
        for fund in found:
            funds.append(fund.take(np.flatnonzero(list(_are_holdings(fund)))))
            if not len(funds[-1].table.lines):
                raise InputError(f"{table.name} has a header but no holdings. Download it again.")
    return funds


def fund_weights(funds: list[Declared], source: TableLike) -> pd.DataFrame:
    """Dates by tickers, in decimals and without cash."""
    lists: dict[pd.Timestamp, pd.Series] = {}
    for day, weights in chain.from_iterable(map(_lists, funds)):
        if not lists.setdefault(day, weights).equals(weights):
            raise InputError(f"{name_of(source)} has two lists for {day:%Y-%m-%d}. Keep one.")
    return pd.DataFrame(lists).T.sort_index().rename_axis("date")


def _are_holdings(fund: Declared) -> Iterator[bool]:
    """By row: whether it is a holding or cash, and no total or footnote."""
    columns = fund.texts("ticker"), fund.texts("weight"), fund.table.texts(0)
    for ticker, weight, first in zip(*columns, strict=True):
        is_total = (ticker or first).casefold() in ("total", "totals")
        yield not is_total and (is_number(weight) or bool(weight and ticker))


def _lists(fund: Declared) -> list[tuple[pd.Timestamp, pd.Series]]:
    rows = pd.DataFrame(
        {"date": fund.days(), "ticker": fund.texts("ticker"), "weight": fund.numbers("weight")},
        fund.table.lines,
    )
    lists, positions = [], fund.positions().table.lines
    for day, whole in rows.groupby("date"):
        total = whole["weight"].sum()
        # A spreadsheet that shows 40% holds 0.4.
        scale = 100 if abs(100 * total - 1) < SLACK else 1
        if abs(scale * total - 1) > SLACK:
            raise InputError(
                f"{fund.table.name}: {fund.layout.vendor}'s weights add up to {total:.1%}, so it "
                "is not one whole list. Download it again, or give rows of date, asset, weight."
            )
        held = whole[whole.index.isin(positions)]
        lists.append((day, scale * held.groupby("ticker")["weight"].sum()))
    return lists

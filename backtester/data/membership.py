"""Who was in the index on each date."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from backtester.data.calendar import Days
from backtester.data.market import Market
from backtester.data.panels import Panel
from backtester.data.tickers import as_spelled_in
from backtester.errors import InputError
from backtester.settings import some


@dataclass(frozen=True)
class Spell:
    """A company's time in the index, both ends included."""

    tickers: tuple[str, ...]
    """Every ticker that it has had, the latest first."""
    start: np.datetime64
    end: np.datetime64


def members_at(market: Market, spells: Sequence[Spell], closes: Days) -> tuple[Panel, list[str]]:
    """The members at each close, and a sentence on how much of the index the data cover."""
    is_daily = market.frequency == "daily"
    last_open = closes if is_daily else np.busday_offset(closes, 0, roll="backward")
    tickers = [ticker for spell in spells for ticker in spell.tickers]
    positions = pd.Index(market.assets).get_indexer(as_spelled_in(market.assets, tickers))
    columns = dict(zip(tickers, positions, strict=True))
    quoted, members = ~np.isnan(market.values), np.zeros(market.values.shape, bool)
    seats: dict[str, NDArray[np.bool_]] = {}
    found = set()
    for spell in spells:
        rows = (closes >= spell.start) & (last_open <= spell.end)
        if rows.any():
            seats[spell.tickers[0]] = seats.get(spell.tickers[0], False) | rows
        # If the data have a company under two tickers, the later takes over at its first quote.
        for column in (columns[ticker] for ticker in spell.tickers):
            if column >= 0 and (quoted[:, column] & rows).any():
                listed = np.logical_or.accumulate(quoted[:, column])
                members[:, column] |= rows & listed
                rows = rows & ~listed
                found.add(spell.tickers[0])
    if not found:
        raise InputError(
            f"universe.membership: no member has data between {market.dates[0]:%Y-%m-%d} and "
            f"{market.dates[-1]:%Y-%m-%d}. Check its dates, and that it spells tickers as the "
            f"data do ({some(market.assets, 3)})."
        )
    missing = sorted(seats.keys() - found)
    absent = {ticker: seats[ticker] for ticker in missing if columns[ticker] < 0}
    panel = Panel.by_row([*market.assets, *absent], np.column_stack([members, *absent.values()]))
    if not missing:
        return panel, []
    coverage = (members & quoted).sum() / sum(rows.sum() for rows in seats.values())
    return panel, [
        f"The data cover {len(found)} of the index's {len(seats)} members and {coverage:.1%} of "
        f"their dates in it. Missing: {some(missing)}. Members that failed or were bought are the "
        "likeliest to be missing, so some survivorship bias remains."
    ]

"""An index on a market's rows: its members, their caps and weights, and its return."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from backtester.data.calendar import LONGEST_HOLIDAY, Days, Rows, as_days
from backtester.data.lifetimes import Lifetimes, levels_of
from backtester.data.market import Market
from backtester.data.panels import Panel
from backtester.data.tickers import as_spelled_in
from backtester.errors import InputError
from backtester.settings import some

Values = NDArray[np.float64]

ROUNDING = 0.02
"""A list of weights that adds up to within this of 1 is the whole benchmark."""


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


class Drift:
    """Moves caps and weights with prices. A ticker that the market lacks has none to move with."""

    def __init__(self, market: Market) -> None:
        self.market, self.width, self.levels = market, len(market.assets), levels_of(market)[:-1]
        # Only ratios of levels are used, so an asset stands still before its first quote.
        is_early = np.isnan(self.levels)
        np.copyto(self.levels, self.levels[is_early.sum(axis=0), range(self.width)], where=is_early)

    @cached_property
    def lifetimes(self) -> Lifetimes:
        return Lifetimes(self.market)

    def caps(self, given: pd.DataFrame, closes: Days) -> Panel:
        """Each asset's last cap, times the change in its price since that cap's date."""
        base = np.ones(given.shape)
        base[:, : self.width] = self.levels[_base_rows(as_days(given.index), closes)]
        shares = pd.DataFrame(_ratio(given.to_numpy(), base), given.index, copy=False)
        caps = np.require(Panel.as_known(shares, closes).values, requirements=["C", "W"])
        caps[:, : self.width] *= self.levels
        return Panel.by_row(given.columns, caps)

    def cap_weights(self, caps: Panel, members: Panel | None) -> Panel:
        """Weights in proportion to the caps of the members, or else of the market's assets."""
        tickers = caps.tickers[: self.width] if members is None else members.tickers
        amounts = pd.DataFrame(caps.values, columns=caps.tickers).reindex(columns=tickers)
        held = np.nan_to_num(amounts.to_numpy()) * (True if members is None else members.values)
        held[:, : self.width] *= self.lifetimes.alive[:-1]
        return Panel.by_row(tickers, _scaled(held, 1))

    def listed_weights(self, lists: pd.DataFrame, closes: Days) -> Panel:
        """Each list from its date on. A member leaves if it ends after the list's date.

        One that has had no price since that date keeps its share, as a halted stock must.
        """
        known = Panel.as_known(lists, closes)
        weights = np.nan_to_num(known.values)
        total, own = weights.sum(axis=1, keepdims=True), weights[:, : self.width]
        base = _base_rows(as_days(lists.index), closes)[known.latest - 1]
        alive = self.lifetimes.alive[:-1]
        rows_alive = np.cumsum(alive, axis=0, dtype=np.int32)
        has_prices = alive[base] | (rows_alive > rows_alive[base])
        priced = own * has_prices
        grown = priced * _ratio(self.levels, self.levels[base])
        drifted = _scaled(grown, priced.sum(axis=1, keepdims=True)) * alive
        np.copyto(own, drifted, where=has_prices)
        return Panel.by_row(lists.columns, _scaled(weights, total))

    def returns(self, weights: Panel, delisting_return: float) -> Values:
        """By row: the return of the row before's weights in priced assets, or NaN without any."""
        alive = self.lifetimes.alive[:-1]
        held = (weights.values[:, : self.width] * alive)[:-1]
        growth = _ratio(self.levels[1:], self.levels[:-1])
        # The row on which a vendor ends an asset has the vendor's own delisting return.
        rows = np.arange(1, len(alive))[:, None]
        growth[~alive[1:] & (rows != self.lifetimes.delisted_at)] *= 1 + delisting_return
        total = held.sum(axis=1)
        earned = np.einsum("ij,ij->i", held, growth) / np.where(total > 0, total, np.nan)
        return np.asarray(np.append(np.nan, earned - 1), float)


def whole_lists(weights: pd.DataFrame, source: str) -> pd.DataFrame:
    """A benchmark's lists, with 0 for a member that is not on one, and without rounding errors."""
    # A fund's list often has a little negative cash.
    weights = weights.mask((weights < 0) & (weights > -ROUNDING / 2)).fillna(0)
    sums = weights.sum(axis=1)
    for day in sums.index[(sums > 1 + ROUNDING) | (weights < 0).any(axis=1)]:
        least = weights.loc[day]
        cause = f"add up to {sums[day]:.1%}" if least.min() >= 0 else f"short {least.idxmin()}"
        raise InputError(
            f"{source}: the weights of {day:%Y-%m-%d} {cause}. Give weights from 0 to 100% in all."
        )
    return weights.div(sums.where(sums >= 1 - ROUNDING, 1), axis=0)


def _base_rows(days: Days, closes: Days) -> Rows:
    """The row whose prices a dated value reflects: on a weekend or holiday, the close before."""
    before = np.searchsorted(closes, days, side="right") - 1
    after = np.searchsorted(closes, days).clip(max=len(closes) - 1)
    return np.where((before >= 0) & (days - closes[before] <= LONGEST_HOLIDAY), before, after)


def _ratio(levels: Values, earlier: Values) -> Values:
    return np.divide(levels, earlier, out=np.zeros(levels.shape), where=earlier > 0)


def _scaled(amounts: Values, total: Values | float) -> Values:
    sums = amounts.sum(axis=1, keepdims=True)
    return amounts * (total / np.where(sums > 0, sums, np.inf))

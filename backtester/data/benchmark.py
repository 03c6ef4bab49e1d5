"""Market caps, and a benchmark's weights and returns, as they move with prices."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from backtester.data.calendar import LONGEST_HOLIDAY, Days, Rows, as_days
from backtester.data.lifetimes import Lifetimes
from backtester.data.market import Market
from backtester.data.panels import Panel
from backtester.errors import InputError

Values = NDArray[np.float64]

ROUNDING = 0.02
"""A list of weights that adds up to within this of 1 is the whole benchmark."""


class Drift:
    """Frames have the market's assets first. A ticker beyond those has no prices to drift with."""

    def __init__(self, market: Market) -> None:
        lifetimes, self.width = Lifetimes(market), len(market.assets)
        self.delisted_at, self.alive = lifetimes.delisted_at, lifetimes.alive[:-1]
        # Only ratios of levels are used, so an asset stands still before its first quote.
        self.levels = pd.DataFrame(lifetimes.levels[:-1]).bfill().to_numpy()

    def caps(self, given: pd.DataFrame, closes: Days) -> Panel:
        """Each asset's last cap, times the change in its price since that cap's date."""
        caps = Panel.as_known(given, closes).values.copy()
        own = given.iloc[:, : self.width]
        base = own.mask(own.notna(), self.levels[_base_rows(as_days(given.index), closes)])
        caps[:, : self.width] *= _ratio(self.levels, Panel.as_known(base, closes).values)
        return Panel.by_row(given.columns, caps)

    def cap_weights(self, caps: Panel, members: Panel | None) -> Panel:
        """Among the members, or without a membership among the market's assets."""
        tickers = caps.tickers[: self.width] if members is None else members.tickers
        amounts = pd.DataFrame(caps.values, columns=caps.tickers).reindex(columns=tickers)
        held = np.nan_to_num(amounts.to_numpy()) * (True if members is None else members.values)
        held[:, : self.width] *= self.alive
        return Panel.by_row(tickers, _scaled(held, 1))

    def listed_weights(self, lists: pd.DataFrame, closes: Days) -> Panel:
        """Each list from its date on. A member without prices yet moves as the others do."""
        known = Panel.as_known(lists, closes)
        weights = np.nan_to_num(known.values)
        total, own = weights.sum(axis=1, keepdims=True), weights[:, : self.width]
        base = _base_rows(as_days(lists.index), closes)[known.latest - 1]
        begun = np.logical_or.accumulate(self.alive, axis=0)
        priced = own * begun
        grown = priced * _ratio(self.levels, self.levels[base])
        drifted = _scaled(grown, priced.sum(axis=1, keepdims=True)) * self.alive
        np.copyto(own, drifted, where=begun)
        return Panel.by_row(lists.columns, _scaled(weights, total))

    def returns(self, weights: Values, delisting_return: float) -> Values:
        """By row: the return of the row before's weights in priced assets, or NaN without any."""
        held = (weights * self.alive)[:-1]
        growth = _ratio(self.levels[1:], self.levels[:-1])
        # The row on which a vendor ends an asset has the vendor's own delisting return.
        rows = np.arange(1, len(weights))[:, None]
        growth[~self.alive[1:] & (rows != self.delisted_at)] *= 1 + delisting_return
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

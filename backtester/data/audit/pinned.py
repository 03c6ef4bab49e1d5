"""Prices pinned to a takeover offer: far calmer than they were, while the market is not.

Whether an asset is pinned on a row depends on that row and earlier ones alone. Risk is the mean
size of a move, and time is counted in the asset's own moves.
"""

from typing import NamedTuple, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from backtester.data.audit.moves import LARGEST_COUNTED, Moves, Places, moves_of
from backtester.data.market import Market

Sizes: TypeAlias = NDArray[np.float64]

YEAR = {"daily": 252, "weekly": 52, "monthly": 12}
RECENT = {"daily": 20, "weekly": 8, "monthly": 5}
LEAST_HISTORY = {"daily": 40, "weekly": 20, "monthly": 10}
YEARS = 2
"""How far back earlier risk is measured, and how long an offer can stand."""
LEAST_PREMIUM, PREMIUM_OVER_RISK = 0.1, 2.5
STOCK_LIKE, CALM_AT_MOST = 0.08, 0.1
"""Risk times the root of the moves in a year: volatilities of about 10% and 12.5%."""
LEAP_WORTH, LEAP_WORTH_AT_MOST = {"daily": 0.5, "weekly": 0.5, "monthly": 1.5}, 6
"""A rare leap is evidence too: so many calm moves for each further multiple of the risk."""
NEAR_OFFER = 1 / 3
"""A price is near the offer within this share of its leap."""
QUIETER_WITHOUT_LEAP = 0.6
"""Without a leap, risk must be under this share of the most that counts as calm."""


class Pins(NamedTuple):
    """Stretches of rows on which an asset is pinned, by asset and then by date."""

    assets: Places
    starts: Places
    stops: Places
    """The first row on which it no longer is, or the count of rows."""


_known: WeakKeyDictionary[Market, Pins] = WeakKeyDictionary()


def pinned(market: Market, row: int) -> NDArray[np.bool_]:
    """By asset: whether it is pinned to a takeover offer, as known at this row's close."""
    pins, row = pins_of(market), range(len(market.dates))[row]
    mask = np.zeros(len(market.assets), bool)
    mask[pins.assets[(pins.starts <= row) & (row < pins.stops)]] = True
    return mask


def pins_of(market: Market, blocks: list[Moves] | None = None) -> Pins:
    """A market's pins, found once. A caller that has the market's moves can pass them."""
    if market not in _known:
        blocks = blocks or moves_of(market)
        sizes = np.sum([each.row_sizes for each in blocks], axis=0, dtype=float)
        counts = np.sum([each.row_counts for each in blocks], axis=0)
        market_total = np.append(0, np.cumsum(sizes / np.maximum(counts, 1)))
        found = (_Search(moves, market_total, market.frequency).pins() for moves in blocks)
        _known[market] = Pins(*map(np.concatenate, zip(*found, strict=True)))
    return _known[market]


def _bar(count: Sizes | int) -> Sizes:
    """The share of its earlier risk that a few normal moves undercut about once in 5,000 times.

    It stops at 0.42, because risk also falls for ordinary reasons.
    """
    return np.minimum(0.04 * (count - 1.5), 0.42)


def _so_far(found: NDArray[np.bool_], leaps: Places) -> NDArray[np.bool_]:
    """Whether it has been found at any move since the same leap. The leaps ascend."""
    return np.maximum.accumulate(np.where(found, leaps, -1)) == leaps


class _Search:
    """The search for pins in one block. A range runs from ``first`` to just before ``stop``."""

    def __init__(self, moves: Moves, market_total: Sizes, frequency: str) -> None:
        self.moves, self.market_total = moves, market_total
        self.span, self.recent = YEARS * YEAR[frequency], RECENT[frequency]
        self.least_history, self.leap_worth = LEAST_HISTORY[frequency], LEAP_WORTH[frequency]
        self.stock_like, self.calm_at_most = (STOCK_LIKE, CALM_AT_MOST) / np.sqrt(YEAR[frequency])
        self.total = np.zeros(len(moves.sizes) + 1)
        np.minimum(np.abs(moves.sizes), LARGEST_COUNTED[frequency], out=self.total[1:])
        np.cumsum(self.total, out=self.total)

    def pins(self) -> Pins:
        """The pins. An asset stays pinned until its next move that does not look so."""
        moves, recent = self.moves, self.recent
        deep = self.calm_without_a_leap(recent, _bar(recent) / 2)
        long = self.calm_without_a_leap(3 * recent, _bar(3 * recent))
        places = np.unique(np.concatenate([self.calm_since_a_leap(), deep, long]))
        opens = np.diff(places, prepend=-2) > 1
        first, last = places[opens], places[np.roll(opens, -1)]
        moves_again = last + 1 < moves.own(last)[1]
        stops = np.where(moves_again, moves.rows(last + moves_again), len(moves.row_counts))
        return Pins(moves.assets(first), moves.rows(first), stops)

    def calm_since_a_leap(self) -> Places:
        """The moves at which a price has been calm, both since it leapt and of late."""
        leaps = self.with_history(np.flatnonzero(self.moves.sizes > LEAST_PREMIUM))
        leaps = leaps[self.moves.sizes[leaps] > PREMIUM_OVER_RISK * self.earlier_risk(leaps)]
        # Following every leap for years would be slow, and most are followed by ordinary moves.
        ends, soon = self.moves.own(leaps)[1], leaps + 1 + self.recent
        allowed = self.total[leaps + 1] + self.recent * self.calm_at_most
        spent = np.searchsorted(self.total, allowed)
        counts = np.minimum(np.where(spent > soon, leaps + self.span, spent), ends) - leaps - 1
        leaps = np.repeat(leaps, counts)
        counts = 1 + np.arange(len(leaps)) - np.repeat(np.cumsum(counts) - counts, counts)
        quiet = self.risk(leaps + 1, leaps + 1 + counts) < self.calm_at_most
        level = np.append(0, np.cumsum(self.moves.sizes[leaps + counts], dtype=float))
        drift = level[1:] - level[1 + np.arange(len(leaps)) - counts]
        leaps, counts, drift = leaps[quiet], counts[quiet], drift[quiet]
        stop = leaps + 1 + counts
        since = self.calm(leaps, leaps + 1, stop)
        lately = self.calm(leaps, np.maximum(leaps + 1, stop - self.recent), stop)
        surprise = self.moves.sizes[leaps] / self.earlier_risk(leaps) - PREMIUM_OVER_RISK
        worth = np.minimum(surprise * self.leap_worth, LEAP_WORTH_AT_MOST)
        worth *= counts >= self.recent // 2
        bar = np.where(counts >= self.recent / 4, _bar(counts + worth), 0)
        # A wobble does not end a deal, as long as the price has stayed near the offer.
        strayed = np.abs(drift) > NEAR_OFFER * self.moves.sizes[leaps]
        was_pinned = (np.maximum(since, lately) < bar) & (counts >= self.recent)
        holds = _so_far(was_pinned, leaps) & ~_so_far(strayed, leaps)
        return stop[np.where(holds, since, np.maximum(since, lately)) < bar] - 1

    def calm_without_a_leap(self, count: int, bar: Sizes) -> Places:
        """The moves that end a deep or long calm, since an expected offer brings no leap."""
        sums = self.total[count:] - self.total[:-count]
        quiet = sums < count * self.calm_at_most * QUIETER_WITHOUT_LEAP
        first = self.with_history(np.flatnonzero(quiet))
        first = first[first + count <= self.moves.own(first)[1]]
        first = first[self.calm(first, first, first + count) < bar]
        stop = first + count
        still_calm = self.calm(first, stop - self.recent, stop) < 1.2 * bar
        return stop[still_calm] - 1

    def with_history(self, places: Places) -> Places:
        """The places that follow enough moves of a stock's size. Cash is calm with no offer."""
        places = places[places - self.oldest(places) >= self.least_history]
        return places[self.earlier_risk(places) > self.stock_like]

    def calm(self, change: Places, first: Places, stop: Places) -> Sizes:
        """Risk in the range over risk before ``change``, beyond any fall in the market's."""
        fall = self.market_risk(first, stop) / self.market_risk(self.oldest(change), change)
        return self.risk(first, stop) / self.earlier_risk(change) / np.clip(fall, 0.2, 1)

    def oldest(self, places: Places) -> Places:
        return np.maximum(self.moves.own(places)[0], places - self.span)

    def earlier_risk(self, places: Places) -> Sizes:
        return self.risk(self.oldest(places), places)

    def risk(self, first: Places, stop: Places) -> Sizes:
        return (self.total[stop] - self.total[first]) / np.maximum(stop - first, 1)

    def market_risk(self, first: Places, stop: Places) -> Sizes:
        start, end = self.moves.rows(first), self.moves.rows(stop - 1) + 1
        return (self.market_total[end] - self.market_total[start]) / (end - start)

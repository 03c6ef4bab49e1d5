"""Moves that are too large to take on trust, and what each most likely is."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from backtester.data.audit.moves import Moves, Places
from backtester.data.market import Market

NEIGHBOURS, AFTERMATH, PEERS = 20, 5, 100
SMALL, LARGE = math.log(1.1), math.log(1.3)
NEARLY_HALVING = {"daily": 0.57, "weekly": 0.5, "monthly": 0.43}
"""A halving is 0.69, give or take that period's real move."""
EXTREME, SPIKE = (50, 30, 6.5), (25, 12, 6.5)
"""The limits, in usual moves, for a move that is small, large or nearly a halving."""
OVER_PEERS, OFFER_CALMS, TURMOIL = 3, 4, 3
SPLIT = {"daily": (25, 20), "weekly": (18, 12), "monthly": (9, 6)}
"""A split's least size, in usual moves and in the next few: unlike news, it brings no turmoil."""
WHOLE_RATIOS = np.array([2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 25, 30, 40, 50])


class Jump(NamedTuple):
    asset: int
    row: int
    kind: str
    """unit, spike, split or extreme."""
    size: float
    """The move, as a log return."""
    usual: float
    """The median size of the asset's moves nearby."""
    is_offer: bool
    """A rise after which the moves are far smaller than before. No fault does that."""
    is_quiet_after: bool
    """The next few moves are like the earlier ones. A crash is followed by turmoil."""

    @property
    def split(self) -> tuple[int, int] | None:
        """The ratio of new shares to old that it is near, if any. Whole ratios are likelier."""
        size, tolerance = abs(self.size), max(4 * self.usual, 0.02)
        whole = int(WHOLE_RATIOS[np.abs(np.log(WHOLE_RATIOS) - size).argmin()])
        if abs(size - math.log(whole)) < tolerance:
            return (whole, 1) if self.size < 0 else (1, whole)
        return (3, 2) if abs(self.size + math.log(1.5)) < tolerance else None

    @property
    def detail(self) -> str:
        cause = f"{abs(self.size) / self.usual:.0f} times its usual move"
        if self.kind == "unit":
            cause = "a factor of about 100: likely a flip between pence and pounds"
        elif self.kind == "spike":
            cause += ", and reverses at the next quote: likely a bad print"
        elif self.is_offer:
            cause += ", and calm follows: likely a takeover offer"
        elif self.kind == "split" and (split := self.split):
            cause += f": either a missed {split[0]}-for-{split[1]} split or a real move"
        else:
            cause += ": either a fault in the data or a real move"
        return f"moves {math.expm1(self.size):+.1%}, {cause}"


def jumps(moves: Moves, market: Market) -> Iterator[Jump]:
    """The flagged moves, by asset and date. The move that undoes a spike is part of the spike."""
    if not len(places := _candidates(moves)):
        return
    around = _neighbours(moves, places)
    sizes, after = moves.sizes[places].astype(float), around[:, NEIGHBOURS]
    usual = _median_size(around, 0.01)
    sides = around[:, :NEIGHBOURS], around[:, NEIGHBOURS:]
    is_offer = (sizes > 0) & (_median_size(sides[0], 0) > OFFER_CALMS * _median_size(sides[1], 1))
    following = np.abs(around[:, NEIGHBOURS : NEIGHBOURS + AFTERMATH])
    aftermath = following.sum(axis=1) / np.maximum(np.count_nonzero(following, axis=1), 1)
    assets, rows, size = moves.assets(places), moves.rows(places), np.abs(sizes)

    is_quiet = aftermath < TURMOIL * np.maximum(_median_size(sides[0], 0), 0.01)
    # A failing firm can lose 99% too, but it does not regain it, nor go quietly within a day.
    is_unit = np.abs(size - np.log(100)) < 0.25
    is_unit &= np.isin(assets, assets[is_unit & (sizes > 0)]) | (
        is_quiet & (market.frequency == "daily")
    )
    is_quiet &= aftermath > 0
    floors = np.array([SMALL, LARGE, NEARLY_HALVING[market.frequency]])[:, None]
    is_extreme, is_spike = (
        (size > np.maximum(floors, np.outer(times, usual))).any(axis=0)
        for times in (EXTREME, SPIKE)
    )
    is_spike &= np.abs(sizes + after) < 0.25 * np.maximum(size, np.abs(after))
    over_usual, over_aftermath = SPLIT[market.frequency]
    calm_after = size > np.maximum(
        LARGE, np.maximum(over_usual * usual, over_aftermath * aftermath)
    )
    calm_after &= ~is_offer
    is_extreme[is_extreme] = _stands_out(market, *(x[is_extreme] for x in (assets, rows, sizes)))
    reversal = -1
    for k in np.flatnonzero(is_unit | is_spike | calm_after | is_extreme):
        jump = Jump(
            assets[k], rows[k], "extreme", sizes.item(k), usual.item(k), is_offer[k], is_quiet[k]
        )
        if is_unit[k]:
            yield jump._replace(kind="unit")
        elif places[k] == reversal:
            continue
        elif is_spike[k]:
            reversal = places[k] + 1
            yield jump._replace(kind="spike")
        elif calm_after[k] and jump.split and (is_extreme[k] or market.frequency == "daily"):
            yield jump._replace(kind="split")
        elif is_extreme[k]:
            yield jump


def _candidates(moves: Moves) -> Places:
    """Large moves, and smaller ones that dwarf those around them, but for a reversal."""
    places = np.flatnonzero(np.abs(moves.sizes) > SMALL)
    size = np.abs(moves.sizes[places])
    close = np.abs(moves.sizes.take(np.add.outer(places, [-3, -2, -1, 2, 3, 4]), mode="clip"))
    return places[(size > LARGE) | (np.count_nonzero(12 * close < size[:, None], axis=1) >= 3)]


def _neighbours(moves: Moves, places: Places) -> NDArray[np.float32]:
    """A row for each place: the asset's moves on both sides, with 0 beyond its ends."""
    near = places[:, None] + np.delete(np.arange(-NEIGHBOURS, NEIGHBOURS + 1), NEIGHBOURS)
    first, stop = moves.own(places)
    own = (first[:, None] <= near) & (near < stop[:, None])
    return np.where(own, moves.sizes.take(near, mode="clip"), 0)


def _median_size(moves: NDArray, if_none: float) -> NDArray[np.float64]:
    """By row: the lower median size of those that are not zero."""
    ordered = np.sort(np.where(moves == 0, np.inf, np.abs(moves)), axis=1)
    medians = ordered[np.arange(len(moves)), (np.count_nonzero(moves, axis=1) - 1) // 2]
    return np.where(np.isinf(medians), if_none, medians).astype(float)


def _stands_out(market: Market, assets: Places, rows: Places, sizes: NDArray) -> NDArray[np.bool_]:
    """Whether each move is far beyond those of other assets on its row."""
    peers = np.arange(0, len(market.assets), max(1, len(market.assets) // PEERS))
    now, before = (market.values[each[:, None], peers] for each in (rows, rows - 1))
    growth = now / before if market.kind == "prices" else 1 + now
    others = np.log(np.where((growth > 0) & (peers != assets[:, None]), growth, 1))
    return np.abs(sizes) > OVER_PEERS * _median_size(others, 0)

"""The whole shares nearest to a target, which cash covers and which keep within the limits.

All amounts are shares of the fund's value before the orders.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from backtester.errors import NumericalError
from backtester.linalg import Array, Mask
from backtester.portfolio.limits import Group

NOISE = 1e-7
"""By how much a count of shares may miss a whole number."""
BREACH_COST = 1e4
"""A unit beyond a limit counts as much as this many units away from the target."""
SMALL_LOT = 1e-3
"""A lot below this is sold to meet a cap, even if that overshoots the target."""
REACH = 20
"""How many lots a whole count may lie from the best fractional one."""
SEARCHED_NODES = 100
"""The solver stops by nodes, not by seconds, so that every machine gives the same orders."""


@dataclass(frozen=True, eq=False)
class Rounding:
    held: Array
    target: Array
    lots: Array
    """The least that can be traded: one share, or all of a position that is closed."""
    trade_rate: float
    lower: Array
    upper: Array
    linear: Sequence[Group]
    """With ``lower`` and ``upper``, the limits on the weights once the orders are paid for."""

    @cached_property
    def after_costs(self) -> float:
        """The fund's value after costs."""
        return 1 - self.trade_rate * float(np.abs(self.target - self.held).sum())

    @cached_property
    def sides(self) -> Array:
        """1 to buy and −1 to sell. Costs alone can lift a holding above its cap."""
        return np.where(
            (self._room < 0) & (self.target <= self.held), -1, np.sign(self.target - self.held)
        )

    @cached_property
    def outlay(self) -> Array:
        """What a lot costs to buy, or brings in when it is sold, after the cost of trading."""
        return self.lots * (1 + self.trade_rate * self.sides)

    @cached_property
    def _room(self) -> Array:
        """The most lots that each asset's cap allows to be bought."""
        return np.floor((self.after_costs * self.upper - self.held) / self.lots + NOISE)

    def cash_after(self, counts: Array) -> float:
        return float(1 - self.held.sum() - self.outlay @ counts)

    def counts(self, min_order: float = 0.0) -> Array:
        """The lots to buy, or to sell if negative."""
        ordered = np.abs(self.target - self.held) >= min_order
        while True:
            counts = self._nearest(ordered)
            if not (small := (counts != 0) & (np.abs(counts) * self.lots < min_order)).any():
                break
            ordered &= ~small
        # Sales whose proceeds buy no whole share would only leave more in cash.
        closing = np.where((self.target == 0) & (self.held > 0), counts, 0.0)
        is_worse = self._distance(counts) > self._distance(0 * counts) + 1e-12
        return (closing if is_worse else counts) + 0.0

    def _distance(self, counts: Array) -> float:
        gaps = self.held + counts * self.lots - self.target
        return float(np.abs(gaps).sum() + abs(self.cash_after(counts) - 1 + self.target.sum()))

    def _nearest(self, ordered: Mask) -> Array:
        borrowed = self.target.sum() - 1
        least_cash = -borrowed * self.after_costs if borrowed > 1e-3 else 0.0
        low, high = self._range(ordered)
        wanted = self._wanted(low, high)
        capped = self._room.clip(low, high)
        floored = np.ceil((self.after_costs * self.lower - self.held) / self.lots - NOISE).clip(
            low, capped
        )
        low = floored if self.cash_after(floored) >= least_cash else low
        counts = np.round(wanted).clip(low, capped)
        after = (self.held + counts * self.lots) / self.after_costs
        within = all(
            each.low - 1e-9 <= each.members @ after <= each.high + 1e-9 for each in self.linear
        )
        if within and self.cash_after(counts) >= least_cash - 1e-12:
            return counts
        # An integer programme over wide ranges is slow, so fractions of lots find the region.
        wanted = self._searched(wanted, low, capped, least_cash, whole=False)
        low, high = (np.round(wanted + step).clip(low, capped) for step in (-REACH, REACH))
        return self._searched(wanted, low, high, least_cash, whole=True)

    def _range(self, ordered: Mask) -> tuple[Array, Array]:
        """The counts that leave no asset further from its target, or on the wrong side of zero."""
        furthest = np.trunc(2 * (1 + 1e-12) * ordered * (self.target - self.held) / self.lots)
        trims = ordered & (self.sides < 0) & (self.lots < SMALL_LOT)
        furthest = np.where(trims, np.minimum(furthest, self._room), furthest)
        whole = np.trunc(-self.held / self.lots + np.sign(-self.held) * NOISE)
        reduces = (self.held * self.target >= 0) & (self.sides * self.held < 0)
        furthest = np.where(reduces & (np.abs(whole) < np.abs(furthest)), whole, furthest)
        sold_out = (self.target == 0) & (self.held > 0)
        return np.minimum(furthest, 0), np.where(sold_out, furthest, np.maximum(furthest, 0))

    def _wanted(self, low: Array, high: Array) -> Array:
        """In fractions of lots. Purchases shrink alike to what the sales leave after costs."""
        wanted = ((self.after_costs * self.target - self.held) / self.lots).clip(low, high)
        sales, purchases = np.minimum(wanted, 0), np.maximum(wanted, 0)
        spare = self.cash_after(sales) - self.after_costs * (1 - self.target.sum())
        needed = self.outlay @ purchases
        return sales + purchases * (max(spare, 0) / needed if needed > max(spare, 0) else 1)

    def _searched(
        self, wanted: Array, low: Array, high: Array, least_cash: float, *, whole: bool
    ) -> Array:
        """Minimize the distance from ``wanted`` and any breach, as an integer programme.

        Each count has four variables: the first lot up or down, which may cost little, and more.
        """
        from scipy.optimize import Bounds, LinearConstraint, milp

        # The solver's whole numbers are only nearly whole, so cash keeps a margin.
        margin = 2e-6 * self.lots[low < high].sum()
        if self.cash_after(low) < least_cash + margin:
            return low
        counts = np.round(wanted).clip(low, high)
        unit, gap, breaches = np.median(self.lots), wanted - counts, 2 * len(self.linear)
        first = [np.abs(gap - step) - np.abs(gap) for step in (1, -1)]
        costs = np.concatenate([*first, np.ones(2 * len(gap))]) * np.tile(self.lots, 4) / unit
        room = np.concatenate([high - counts, counts - low])
        most = np.concatenate(
            [np.minimum(room, 1), np.maximum(room - 1, 0), np.full(breaches, np.inf)]
        )
        after = self.held + counts * self.lots
        rows = np.array([self.outlay, *(each.members * self.lots for each in self.linear)]) / unit
        slack = np.eye(len(rows))[:, 1:]
        lows = [
            -np.inf,
            *(self.after_costs * each.low - each.members @ after for each in self.linear),
        ]
        highs = [self.cash_after(counts) - least_cash - margin]
        highs += [self.after_costs * each.high - each.members @ after for each in self.linear]
        found = milp(
            np.append(costs, np.full(breaches, BREACH_COST)),
            integrality=whole * (np.arange(len(most)) < len(costs)),
            bounds=Bounds(0, most),
            constraints=LinearConstraint(
                np.hstack([rows, -rows, rows, -rows, slack, -slack]),
                np.array(lows) / unit,
                np.array(highs) / unit,
            ),
            options={"node_limit": SEARCHED_NODES, "mip_rel_gap": 0.01},
        )
        if found.x is None:
            raise NumericalError(f"No whole shares were found for these orders: {found.message}")
        steps = np.array([1, -1, 1, -1]) @ found.x[: len(costs)].reshape(4, -1)
        return counts + (steps.round() if whole else steps)

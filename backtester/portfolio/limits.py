"""What a portfolio of one date's assets must satisfy and what it minimizes, as numbers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from backtester.linalg import Array
from backtester.portfolio.custom import custom_breaches
from backtester.portfolio.risk import Risk
from backtester.settings import some

if TYPE_CHECKING:
    from backtester.portfolio.objectives.base import Objective

TOLERANCE = 1e-6
"""By how much a portfolio may miss a limit."""


class Bound(NamedTuple):
    """low ≤ (w − origin) / unit ≤ high for each asset. A unit of zero leaves only the origin."""

    name: str
    low: Array | float = -np.inf
    high: Array | float = np.inf
    origin: Array | float = 0.0
    unit: Array | float = 1.0
    elsewhere: float = np.nan
    """Only to be shown: the worst value among the benchmark's members that cannot be bought."""

    @property
    def lower(self) -> Array:
        return self.origin + np.where(np.isfinite(self.low), self.unit, 1.0) * self.low

    @property
    def upper(self) -> Array:
        return self.origin + np.where(np.isfinite(self.high), self.unit, 1.0) * self.high


class Group(NamedTuple):
    """low ≤ members · w ≤ high."""

    name: str
    members: Array
    low: float
    high: float
    notes: tuple[str, str] = ("", "")
    """For messages: where each side comes from, if the user did not write that number."""


class Distance(NamedTuple):
    """spent + Σ|w − anchor|, capped and priced. Leverage is from zero, turnover from holdings."""

    name: str
    anchor: Array
    cap: float
    price: float = 0.0
    """Added to the annual variance for each unit of distance."""
    spent: float = 0.0

    def of(self, weights: Array) -> float:
        return float(self.spent + np.abs(weights - self.anchor).sum())


@dataclass(frozen=True, eq=False)
class Limits:
    """The weights obey all of these. An infinite limit is no limit."""

    assets: Sequence[str]
    objective: "Objective"
    bounds: tuple[Bound, ...] = ()
    groups: tuple[Group, ...] = ()
    leverage: Distance | None = None
    turnover: Distance | None = None
    custom: tuple[Callable[[Any], Any], ...] = ()
    """Functions from the cvxpy variable to a constraint, or to a list of them."""
    budget: float = 1.0
    sums_to_budget: bool = True
    benchmark: Array | None = None
    """Its weights in these assets, scaled to sum to 1. Tracking error is measured from them."""
    signal: Array | None = None
    """Annual expected returns."""
    risk_free: float = 0.0
    """Annual."""
    risk_budgets: Array | None = None
    min_return: float = -np.inf
    max_tracking_error: float = np.inf
    min_position: float = 0.0
    max_assets: int | None = None
    presolve: bool = True

    @cached_property
    def lower(self) -> Array:
        floors = (bound.lower for bound in self.bounds)
        return reduce(np.maximum, floors, np.full(len(self.assets), -np.inf))

    @cached_property
    def upper(self) -> Array:
        caps = (bound.upper for bound in self.bounds)
        return reduce(np.minimum, caps, np.full(len(self.assets), np.inf))

    @cached_property
    def linear(self) -> tuple[Group, ...]:
        """The groups, and the floor on the expected return."""
        if self.signal is None or self.min_return == -np.inf:
            return self.groups
        return (*self.groups, Group("min_return", self.signal, self.min_return, np.inf))

    @cached_property
    def rows(self) -> tuple[Array, Array, Array]:
        """The budget and the other linear limits as (A, low, high), where low ≤ A w ≤ high."""
        total = (self.budget, self.budget) if self.sums_to_budget else (-np.inf, np.inf)
        budget = Group("budget", np.ones(len(self.assets)), *total)
        _, members, low, high, _ = zip(budget, *self.linear, strict=True)
        return np.array(members), np.array(low), np.array(high)

    @cached_property
    def distances(self) -> tuple[Distance, ...]:
        """The limits on leverage and turnover that can bind or have a price."""
        shorts = self.leverage is not None and (self.lower < 0).any()
        return tuple(d for d in (self.leverage if shorts else None, self.turnover) if d)

    @property
    def counts_positions(self) -> bool:
        return self.min_position > 0 or self.max_assets is not None

    def active(self, weights: Any) -> Any:
        return weights - self.benchmark

    def prices(self, risk: Risk) -> Array:
        """The price of each distance, in the units of ``risk.matrix``."""
        return np.array([d.price and d.price / risk.annual_unit for d in self.distances])

    def convex(self) -> "Limits":
        return replace(self, min_position=0.0, max_assets=None)

    def allowing_trades_to(self, weights: Array) -> "Limits":
        """These limits with max_turnover raised, if need be, to what these weights take."""
        if (
            self.turnover is None
            or (needed := self.turnover.of(weights) + 1e-9) < self.turnover.cap
        ):
            return self
        return replace(self, turnover=self.turnover._replace(cap=needed))

    def allows_freely(
        self, weights: Array, risk: Risk | None, tolerance: float = TOLERANCE
    ) -> bool:
        """Whether these weights meet every limit, and trading to them has no price."""
        priced = self.turnover is not None and self.turnover.price > 0
        return not priced and not self.broken(weights, risk, tolerance)

    def exposures(
        self, weights: Array, risk: Risk | None = None
    ) -> list[tuple[str, float, float, float]]:
        """(limit, value, low, high) for each limit. A missing side is NaN.

        A limit on every asset is shown for the asset that is nearest to it.
        """
        nearest = (_nearest(bound, weights) for bound in self.bounds)
        found = [*filter(None, nearest), *self._totals(weights, risk)]
        if self.min_position:
            smallest = np.abs(weights[weights != 0]).min(initial=np.inf)
            found.append(("min_position", smallest, self.min_position, np.inf))
        return [
            (name, *(float(x) if abs(x) < np.inf else np.nan for x in numbers))  # type: ignore[misc]
            for name, *numbers in found
        ]

    def broken(
        self, weights: Array, risk: Risk | None = None, tolerance: float = TOLERANCE
    ) -> list[str]:
        """A phrase for each limit that these weights break. Tracking error needs the risk.

        The tolerance is for one weight. Rounding adds up, so a sum of weights is allowed more.
        """
        found = []
        in_sums = tolerance * np.sqrt(np.count_nonzero(weights) or 1)
        if self.sums_to_budget and not abs(weights.sum() - self.budget) <= in_sums:
            found.append(
                f"the budget (the weights sum to {weights.sum():.7g}, not {self.budget:g})"
            )
        for name, lower, upper in self._ranges(weights):
            excess = np.maximum(lower - weights, weights - upper)
            if excess.max() > tolerance:
                lower, upper, _ = np.broadcast_arrays(lower, upper, weights)
                worst = np.argsort(-excess, kind="stable")[: (excess > tolerance).sum()].tolist()
                each = (
                    f"{self.assets[i]} {_beyond(weights[i], lower[i], upper[i])}" for i in worst
                )
                found.append(f"{name} ({some(each, 3)})")
        for name, value, low, high in self._totals(weights, risk):
            if not low - in_sums <= value <= high + in_sums:
                found.append(f"{name} ({_beyond(value, low, high)})")
        return found + custom_breaches(self.custom, weights, in_sums)

    def _ranges(self, weights: Array) -> Iterator[tuple[str, Array, Array]]:
        for bound in self.bounds:
            yield bound.name, bound.lower, bound.upper
        if least := self.min_position:
            floors = np.where(weights > 0, least, -np.inf)
            yield "min_position", floors, np.where(weights < 0, -least, np.inf)

    def _totals(
        self, weights: Array, risk: Risk | None
    ) -> Iterator[tuple[str, float, float, float]]:
        for group in self.linear:
            yield group.name, float(group.members @ weights), group.low, group.high
        for distance in (self.leverage, self.turnover):
            if distance and distance.cap < np.inf:
                yield distance.name, distance.of(weights), -np.inf, distance.cap
        if risk and self.max_tracking_error < np.inf:
            tracking_error = risk.annual_volatility(self.active(weights))
            yield "max_tracking_error", tracking_error, -np.inf, self.max_tracking_error
        if self.max_assets is not None:
            yield "max_assets", int(np.count_nonzero(weights)), -np.inf, self.max_assets


def _nearest(bound: Bound, weights: Array) -> tuple[str, float, float, float] | None:
    """An asset that the bound only keeps out, or keeps from being sold short, says nothing."""
    name, low, high, origin, unit, elsewhere = bound
    telling = (unit > 0) & (high != 0) & ((high < np.inf) | ((low > -np.inf) & (low != 0)))
    if not np.any(telling):
        return None
    values = (weights - origin) / np.where(telling, unit, 1)
    at = np.where(telling, np.minimum(values - low, high - values), np.inf).argmin()
    value = elsewhere if abs(elsewhere) > abs(values[at]) else values[at]
    return name, value, np.full(len(values), low)[at], np.full(len(values), high)[at]


def _beyond(value: float, low: float, high: float) -> str:
    return f"{value:.6g} < {low:.6g}" if value < low else f"{value:.6g} > {high:.6g}"

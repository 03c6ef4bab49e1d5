"""What a portfolio of one date's assets must satisfy, as numbers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from backtester.errors import InfeasibleError, NumericalError
from backtester.linalg import Array

TOLERANCE = 1e-6
"""By how much a solved portfolio may miss a limit."""


class Group(NamedTuple):
    """low ≤ members · w ≤ high."""

    name: str
    members: Array
    low: float
    high: float


class Distance(NamedTuple):
    """Σ|w − anchor|, capped and priced: leverage is measured from zero, turnover from holdings."""

    name: str
    anchor: Array
    cap: float
    price: float = 0.0
    """Added to the variance for each unit of distance."""


@dataclass(frozen=True, eq=False)
class Limits:
    """The weights sum to 1 and obey all of these. An infinite bound is no bound."""

    lower: Array
    upper: Array
    groups: tuple[Group, ...] = ()
    distances: tuple[Distance, ...] = ()
    custom: tuple[Callable[[Any], Any], ...] = ()
    """Functions from the cvxpy variable to a constraint, or to a list of them."""

    @cached_property
    def rows(self) -> tuple[Array, Array, Array]:
        """The budget and the groups as (A, low, high), where low ≤ A w ≤ high."""
        budget = Group("budget", np.ones(len(self.lower)), 1.0, 1.0)
        _, members, low, high = zip(budget, *self.groups, strict=True)
        return np.array(members), np.array(low), np.array(high)

    def check_arithmetic(self) -> None:
        """Refuse bounds that cannot add up to what the budget or a group needs."""
        whole = Group("the portfolio", np.ones(len(self.lower)), 1.0, 1.0)
        for name, members, low, high in (whole, *self.groups):
            floors, caps = self.lower[members > 0], self.upper[members > 0]
            if caps.sum() < low - 1e-12:
                raise InfeasibleError(
                    f"max_weight allows at most {_total(caps)}, and {name} needs {low:g}. "
                    "Raise max_weight, or allow more assets."
                )
            if floors.sum() > high + 1e-12:
                raise InfeasibleError(
                    f"min_weight requires at least {_total(floors)}, and {name} may hold "
                    f"{high:g}. Lower min_weight, or allow fewer assets."
                )

    def verified(self, weights: Array) -> Array:
        rows, low, high = self.rows
        excess = {
            "min_weight": (self.lower - weights).max(),
            "max_weight": (weights - self.upper).max(),
            "the budget or a group's limit": np.r_[
                low - rows @ weights, rows @ weights - high
            ].max(),
            **{d.name: np.abs(weights - d.anchor).sum() - d.cap for d in self.distances},
        }
        for name, amount in excess.items():
            require_met(name, amount)
        return weights


def require_met(name: str, excess: float) -> None:
    if not excess <= TOLERANCE:
        raise NumericalError(
            f"The solver's weights break {name} by {excess:.1e}. "
            "Loosen that limit slightly, or use a better conditioned estimator."
        )


def _total(bounds: Array) -> str:
    if len(set(bounds)) == 1:
        return f"{len(bounds)} assets × {bounds[0]:g} = {bounds.sum():g}"
    return f"{bounds.sum():g} over {len(bounds)} assets"

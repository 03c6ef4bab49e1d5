"""The objective, in the form that the shortcuts take."""

from typing import NamedTuple

import numpy as np

from backtester.linalg import Array, Matrix
from backtester.portfolio.limits import Limits
from backtester.portfolio.risk import Risk

FLAT = 1e-10
"""A slope counts as zero below this share of the portfolio's marginal variance."""


class Quadratic(NamedTuple):
    """wᵀ matrix w + linear · w + prices · the limits' distances."""

    matrix: Matrix
    linear: Array
    prices: Array

    @classmethod
    def of(
        cls, risk: Risk, limits: Limits, tilt: float, linear: Array | None, ridge: Array | None
    ) -> "Quadratic":
        """(1 − tilt) × the objective + tilt × the variance of w − benchmark, less a constant."""
        origin = limits.objective.origin(limits)
        if tilt and limits.benchmark is not None:
            origin = (1 - tilt) * origin + tilt * limits.benchmark
        pull = -2 * risk.matrix.times(origin) if origin.any() else origin
        return cls(
            risk.matrix if ridge is None else risk.matrix.ridged((1 - tilt) * ridge),
            pull if linear is None else pull + (1 - tilt) * linear,
            (1 - tilt) * limits.prices(risk),
        )

    def gradient(self, weights: Array) -> tuple[Array, float]:
        """The gradient without the L1 terms, and the size below which a slope counts as zero."""
        marginal = 2 * self.matrix.times(weights)
        return marginal + self.linear, FLAT * float(marginal @ weights)

    def unbounded_optimum(self, limits: Limits) -> Array:
        """The optimum under the budget and ``min_return`` alone, and with free trades."""
        floor = [] if limits.signal is None or limits.min_return == -np.inf else [limits.signal]
        columns = np.column_stack([np.ones(len(self.linear)), -self.linear / 2, *floor])
        safest, origin, *tilts = self.matrix.solve(columns).T
        if not limits.sums_to_budget:
            return origin
        weights = origin + safest * (limits.budget - origin.sum()) / safest.sum()
        for tilt in tilts:
            tilt = tilt - safest * tilt.sum() / safest.sum()
            shortfall, gain = limits.min_return - limits.signal @ weights, limits.signal @ tilt
            weights += tilt * shortfall / gain if shortfall > 0 and gain > 1e-12 else 0
        return weights

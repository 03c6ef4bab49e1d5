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
    def of(cls, risk: Risk, limits: Limits, tilt: float = 0.0) -> "Quadratic":
        """(1 − tilt) × the objective + tilt × the variance of w − benchmark, less a constant."""
        origin = limits.origin
        if tilt and limits.benchmark is not None:
            origin = (1 - tilt) * origin + tilt * limits.benchmark
        linear = -2 * risk.matrix.times(origin) if origin.any() else origin
        return cls(risk.matrix, linear, (1 - tilt) * limits.prices(risk))

    def gradient(self, weights: Array) -> tuple[Array, float]:
        """Of the smooth part, and the size below which a slope counts as zero."""
        marginal = 2 * self.matrix.times(weights)
        return marginal + self.linear, FLAT * float(marginal @ weights)

    def unbounded_optimum(self) -> Array:
        """Under the budget alone, and with free trades."""
        both = np.column_stack([np.ones(len(self.linear)), -self.linear / 2])
        safest, origin = self.matrix.solve(both).T
        return origin + safest * (1 - origin.sum()) / safest.sum()

"""The least variance of the weights, or of their difference from another portfolio."""

from dataclasses import dataclass
from typing import Any

from backtester.linalg import Array
from backtester.portfolio import definition
from backtester.portfolio.limits import Limits
from backtester.portfolio.objectives.base import Loss, Objective, Outcome, variance_of
from backtester.portfolio.presolve import presolve
from backtester.portfolio.risk import Risk


class Variance(Objective):
    """Each portfolio has the least variance that its estimate and limits allow."""

    name = "variance"
    title = "Minimum variance"

    def statement(self, w: Any, risk: Risk, limits: Limits) -> Any:
        return definition.variance(w - self.origin(limits), risk.matrix)

    def fast(self, risk: Risk, limits: Limits, guess: Array | None) -> tuple[Array, str] | None:
        return presolve(risk, limits, guess)

    def value(self, weights: Array, risk: Risk, limits: Limits) -> float:
        away = weights - self.origin(limits)
        trades = limits.prices(risk) @ [distance.of(weights) for distance in limits.distances]
        return float(away @ risk.matrix.times(away) + trades)


def active_variance(outcome: Outcome) -> float:
    return variance_of((outcome.returns * outcome.limits.active(outcome.weights)).sum(axis=1))


class TrackingError(Variance):
    """Each portfolio has the least tracking error that its estimate and limits allow."""

    name = "tracking_error"
    title = "Minimum tracking error"
    loss = Loss("tracking_error", "tracking error", active_variance)
    needs = frozenset({"benchmark"})

    def origin(self, limits: Limits) -> Array:
        assert limits.benchmark is not None
        return limits.benchmark


@dataclass(frozen=True, eq=False)
class Nearest(Variance):
    """With a multiple of the identity as the risk, the portfolio nearest to the wanted one."""

    wanted: Array

    def origin(self, limits: Limits) -> Array:
        """Given the budget, a common shift moves no optimum. This one makes 1/N's origin zero."""
        return self.wanted - self.wanted.min()

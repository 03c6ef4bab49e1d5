"""The greatest ratio of a reward a · w to volatility: diversification, and the Sharpe ratio."""

from typing import ClassVar

import numpy as np

from backtester.errors import NumericalError
from backtester.linalg import Array
from backtester.portfolio import definition
from backtester.portfolio.arithmetic import greatest_total
from backtester.portfolio.limits import Bound, Limits
from backtester.portfolio.modelling import cvxpy
from backtester.portfolio.objectives.base import (
    Loss,
    NoOptimumError,
    Objective,
    Outcome,
    balanced,
    variance_of,
)
from backtester.portfolio.objectives.variance import Variance
from backtester.portfolio.presolve import presolve
from backtester.portfolio.risk import Risk

LEAST_RATIO = 0.1
"""A floor on the realized diversification ratio, which short positions can make negative."""


class Ratio(Objective):
    refuses: ClassVar = {
        "cost_aversion": "a ratio has no unit in which to add a cost. Use max_turnover."
    }
    no_optimum: ClassVar[str]

    def reward(self, risk: Risk, limits: Limits) -> Array:
        raise NotImplementedError

    def by_cvxpy(self, risk: Risk, limits: Limits) -> Array | None:
        """Minimize yᵀΣy with a · y = 1, where y = κw and every limit scales with κ."""
        cp, a = cvxpy(), self._scaled_reward(risk, limits)
        y, kappa = cp.Variable(len(a)), cp.Variable(nonneg=True)
        named = definition.named_constraints(y, limits, risk, kappa) | {"reward": [a @ y == 1]}
        found = definition.minimize(definition.variance(y, risk.matrix), y, named)
        if found is None or kappa.value < 1e-6 * np.abs(found).sum():
            raise NoOptimumError(self.no_optimum)
        return found / kappa.value

    def fast(self, risk: Risk, limits: Limits, guess: Array | None) -> tuple[Array, str] | None:
        """The optimum also minimizes wᵀΣw − t a · w, at the t for which t a · w = 2 wᵀΣw."""
        a, route = self._scaled_reward(risk, limits), ""
        # Under limits on signs alone, any t gives the optimum up to its scale.
        signs = Bound("signs", np.where(limits.lower >= 0, 0, -np.inf))
        cone = Limits(limits.assets, self, (signs,), sums_to_budget=False)
        start = 2 / np.sqrt(len(a))
        if (found := presolve(risk, cone, linear=-a)) and (total := found[0].sum()) > 0:
            start = limits.budget / total
            guess = start * found[0]
            if not limits.broken(guess, risk, tolerance=1e-12):
                return guess, found[1]

        def sides(t: float) -> tuple[float, float, Array]:
            nonlocal guess, route
            if (found := presolve(risk, limits, guess, linear=-t * a)) is None:
                raise NumericalError("The presolve gave up.")
            guess, route = found
            return t * float(a @ guess), 2 * float(guess @ risk.matrix.times(guess)), guess

        return balanced(sides, start, 1e-10, self.no_optimum), route

    def value(self, weights: Array, risk: Risk, limits: Limits) -> float:
        reward = float(self.reward(risk, limits) @ weights)
        return risk.variance(weights) / reward**2 if reward > 0 else np.inf

    def stand_in(self) -> Objective:
        return Variance()

    def _scaled_reward(self, risk: Risk, limits: Limits) -> Array:
        a = self.reward(risk, limits)
        if not a.any() or greatest_total(a, limits) <= 0:
            raise NoOptimumError(self.no_optimum)
        return a / np.abs(a).max()


def inverse_diversification(outcome: Outcome) -> float:
    parts = outcome.contributions
    undiversified = np.sign(outcome.weights.sum(axis=0)) @ np.linalg.norm(parts, axis=0)
    diversified = np.linalg.norm(parts.sum(axis=1))
    return 1 / max(float(undiversified / diversified), LEAST_RATIO) if diversified else 1.0


class Diversification(Ratio):
    """Each portfolio is the most diversified one allowed: it has the greatest ratio of its assets'
    weighted volatilities to its own (Choueifaty and Coignard 2008).
    """

    name = "diversification"
    title = "Maximum diversification"
    loss = Loss("inverse_diversification", "inverse diversification", inverse_diversification)
    no_optimum = "no portfolio has the greatest diversification, so that of least variance was held"

    def reward(self, risk: Risk, limits: Limits) -> Array:
        return np.sqrt(risk.matrix.diagonal())


def minus_sharpe(outcome: Outcome) -> float:
    excess = ((outcome.returns - outcome.risk_free) * outcome.weights).sum(axis=1)
    return -float(excess.mean() / np.sqrt(variance_of(excess) or np.inf))


class Sharpe(Ratio):
    """Each portfolio has the greatest Sharpe ratio that its signal, estimate and limits allow.
    Where none has a greatest positive one, the portfolio of least variance is held.
    """

    name = "sharpe"
    title = "Maximum Sharpe ratio"
    loss = Loss("sharpe", "Sharpe ratio", minus_sharpe, positive=False)
    needs = frozenset({"signal"})
    no_optimum = (
        "no portfolio has a greatest positive Sharpe ratio by the signal, so that of least "
        "variance was held"
    )

    def reward(self, risk: Risk, limits: Limits) -> Array:
        assert limits.signal is not None
        return limits.signal - limits.risk_free

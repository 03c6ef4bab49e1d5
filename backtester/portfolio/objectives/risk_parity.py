"""Risk budgeting: each asset bears a given share of the portfolio's variance."""

from collections.abc import Callable
from dataclasses import replace
from typing import ClassVar

import numpy as np

from backtester.errors import NumericalError
from backtester.linalg import Array, Matrix
from backtester.portfolio import definition
from backtester.portfolio.limits import Bound, Group, Limits
from backtester.portfolio.modelling import cvxpy
from backtester.portfolio.objectives.base import (
    Loss,
    NoOptimumError,
    Objective,
    Outcome,
    Rule,
    balanced,
)
from backtester.portfolio.presolve import presolve
from backtester.portfolio.risk import Risk

MAX_STEPS = 100
OUT_OF_REACH = "no risk-budgeting portfolio meets the limits, so the nearest allowed one was held"


def misplaced_risk(outcome: Outcome) -> float:
    """Half the sum of |realized share of variance − budget|: 0.1 is a tenth of it misplaced."""
    parts = outcome.contributions
    sources = parts.sum(axis=1) @ parts
    shares = sources / (sources.sum() or np.inf)
    return float(np.abs(shares - outcome.limits.risk_budgets).sum() / 2)


class RiskParity(Objective):
    """Each asset bears its budgeted share of the portfolio's variance (Spinu 2013). Under limits
    that bind, the assets that they leave free bear theirs in proportion (Richard and Roncalli
    2019). Misplaced risk is half the sum of the gaps between realized shares and budgets.

    The weights minimize wᵀΣw − λ Σ bᵢ ln wᵢ under every limit but the budget, at the λ for which
    they sum to the budget.
    """

    name = "risk_parity"
    title = "Risk parity"
    loss = Loss("misplaced_risk", "misplaced risk", misplaced_risk)
    needs = frozenset({"risk_budgets"})
    refuses: ClassVar = {
        "max_assets": "risk parity holds every asset. Use universe.largest, or budgets of 0.",
        "min_position": "risk parity holds every asset. Use min_weight.",
    }

    def by_cvxpy(self, risk: Risk, limits: Limits) -> Array | None:
        cp, b = cvxpy(), budgets_of(limits)
        free, w = _without_budget(limits, b), cp.Variable(len(b))
        named = definition.named_constraints(w, free, risk)
        cost = definition.variance(w, risk.matrix) + definition.priced_trades(w, risk, free)

        def optimum(strength: float) -> Array:
            barrier = b[b > 0] @ cp.log(w[b > 0])
            found = definition.minimize(cost / strength - barrier, w, named)
            if found is None:
                raise NoOptimumError(OUT_OF_REACH)
            return found

        return _at_budget(optimum, parity_weights(risk.matrix, b), risk, limits, 1e-7)

    def fast(self, risk: Risk, limits: Limits, guess: Array | None) -> tuple[Array, str] | None:
        b = budgets_of(limits)
        ideal = limits.budget * parity_weights(risk.matrix, b)
        if limits.allows_freely(ideal, risk, tolerance=1e-12):
            return ideal, "newton"
        free, w = _without_budget(limits, b), np.where(b > 0, ideal, 1.0)

        def optimum(strength: float) -> Array:
            """Newton's method, where each step is a quadratic programme under the limits."""
            nonlocal w
            for _ in range(MAX_STEPS // 4):
                pull = strength * b / w
                found = presolve(risk, free, w * (b > 0), linear=-2 * pull, ridge=pull / (2 * w))
                if found is None:
                    break
                step, w = np.abs(found[0] / w - 1)[b > 0].max(), np.maximum(found[0], w / 10)
                if step < 1e-6:  # What is left is about its square.
                    return found[0]
            raise NumericalError("The presolve gave up.")

        return _at_budget(optimum, ideal / limits.budget, risk, limits, 1e-10), "newton"

    def value(self, weights: Array, risk: Risk, limits: Limits) -> float:
        """No one function is minimized, since λ depends on the answer."""
        return np.nan

    def stand_in(self) -> Objective:
        return _UnlimitedParity()


class _UnlimitedParity(Rule):
    def weights(self, risk: Risk, limits: Limits) -> Array:
        return parity_weights(risk.matrix, budgets_of(limits))


def budgets_of(limits: Limits) -> Array:
    """An asset that the limits keep out leaves its budget to the others."""
    assert limits.risk_budgets is not None
    barred = limits.upper <= 0
    for group in limits.groups:
        barred = barred | ((group.members > 0) & (group.high <= 0))
    budgets = np.where(barred, 0.0, limits.risk_budgets)
    budgets = budgets if budgets.any() else 1.0 * ~barred
    return budgets / budgets.sum()


def parity_weights(matrix: Matrix, budgets: Array) -> Array:
    """Newton's method on ½ yᵀΣy − Σ bᵢ ln yᵢ, scaled to a sum of 1."""
    held, weights = np.flatnonzero(budgets), np.zeros(len(budgets))
    matrix, b = matrix.cut(held), budgets[held]
    own = matrix.diagonal()
    y = np.sqrt(b / own)
    for _ in range(2):  # A start that gives each asset its budget if the others stand still.
        y /= np.sqrt(y @ matrix.times(y))
        others = matrix.times(y) - own * y
        y = np.sqrt(y * (np.sqrt(others**2 + 4 * own * b) - others) / (2 * own))
    y /= np.sqrt(y @ matrix.times(y))
    for _ in range(MAX_STEPS):
        step = matrix.ridged(b / y**2).solve(b / y - matrix.times(y)) / y
        y *= 1 + step / max(1, -1.1 * step.min())
        if np.abs(step).max() < 1e-6:  # What is left is about its square.
            weights[held] = y / y.sum()
            return weights
    raise NumericalError("Risk parity did not converge. Use a better conditioned estimator.")


def _without_budget(limits: Limits, budgets: Array) -> Limits:
    """``min_return`` then binds the mean signal of what is held, whatever that sums to."""
    held = Bound("risk_budgets", 0.0, np.where(budgets > 0, np.inf, 0.0))
    groups = limits.groups
    if limits.signal is not None and limits.min_return > -np.inf:
        groups += (
            Group("min_return", limits.signal - limits.min_return / limits.budget, 0, np.inf),
        )
    bounds = (*limits.bounds, held)
    return replace(limits, bounds=bounds, groups=groups, min_return=-np.inf, sums_to_budget=False)


def _at_budget(
    optimum: Callable[[float], Array], ideal: Array, risk: Risk, limits: Limits, accuracy: float
) -> Array:
    """Without limits the weights grow as √λ, so the search is in that."""

    def sides(root: float) -> tuple[float, float, Array]:
        weights = optimum(root**2)
        return weights.sum(), limits.budget, weights

    start = limits.budget * float(2 * ideal @ risk.matrix.times(ideal)) ** 0.5
    return balanced(sides, start, accuracy, OUT_OF_REACH)

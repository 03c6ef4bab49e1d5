"""The shortcut for when most assets are free of their bounds."""

import numpy as np

from backtester.linalg import Array
from backtester.portfolio.limits import Limits
from backtester.portfolio.presolve.quadratic import Quadratic
from backtester.portfolio.presolve.small_qp import SmallQP

MAX_ROUNDS = 16


def on_span(objective: Quadratic, limits: Limits, guess: Array, singular: bool) -> Array | None:
    """Pin the assets that break a bound and free those that pull away from one, until none do.

    This primal-dual active-set method takes time linear in the assets for a low-rank matrix. It
    can cycle on a nearly singular one, and then gives None.
    """
    rows = limits.rows[0]
    side = np.where(guess <= limits.lower, -1, np.where(guess >= limits.upper, 1, 0))
    for _ in range(MAX_ROUNDS):
        if side.all():
            return None
        weights = np.select([side < 0, side > 0], [limits.lower, limits.upper])
        free = np.flatnonzero(side == 0)
        # Solving with a nearly singular matrix loses digits, which a second step restores.
        for _ in range(2 if singular else 1):
            problem, basis = _free_problem(objective, limits, weights, free)
            if (solved := problem.solve()) is None:
                return None
            weights[free] += basis @ solved[0]
        assert solved is not None
        gradient, flat = objective.gradient(weights)
        pulling = side * (gradient + solved[1] @ rows) > flat
        pulling &= limits.lower < limits.upper
        below, above = weights < limits.lower - 1e-13, weights > limits.upper + 1e-13
        if not (pulling | below | above).any():
            return weights
        side = np.select([below, above, pulling], [-1, 1, 0], side)
    return None


def _free_problem(
    objective: Quadratic, limits: Limits, start: Array, free: np.ndarray
) -> tuple[SmallQP, Array]:
    """The free weights move in the span of Σ⁻¹a, for a the limits' rows and the gradient."""
    rows, low, high = limits.rows
    inner, pull = objective.matrix.cut(free), objective.gradient(start)[0][free]
    basis = np.linalg.qr(inner.solve(np.column_stack([rows[:, free].T, pull])))[0]
    hessian = basis.T @ inner.times(basis)
    unbounded, used = np.full(len(hessian), np.inf), rows @ start
    return SmallQP(
        hessian + hessian.T,
        pull @ basis,
        -unbounded,
        unbounded,
        rows[:, free] @ basis,
        low - used,
        high - used,
    ), basis

"""A small dense quadratic programme, and the two ways to solve one."""

from collections.abc import Callable
from typing import NamedTuple

import daqp
import numpy as np

from backtester.errors import NumericalError
from backtester.linalg import Array, Indices

# DAQP's default primal tolerance is 1e-6, which is the accuracy that we promise for the weights.
DAQP_OPTIONS = {"primal_tol": 1e-11, "eps_prox": 0.0, "iter_limit": 100_000}
DAQP_EQUALITY = 5
DAQP_OPTIMAL = 1
FLAT = 1e-10
"""A slope counts as zero below this share of the portfolio's marginal variance."""


class SmallQP(NamedTuple):
    """Minimize ½ yᵀ hessian y + linear · y, with lower ≤ y ≤ upper and low ≤ rows y ≤ high."""

    hessian: Array
    linear: Array
    lower: Array
    upper: Array
    rows: Array
    low: Array
    high: Array

    def solve_directly(self) -> tuple[Array, Array] | None:
        """The solution and the rows' multipliers (positive at ``high``), or None on failure."""
        blower, bupper = np.concatenate([self.lower, self.low]), np.append(self.upper, self.high)
        sense = np.where(blower == bupper, DAQP_EQUALITY, 0).astype(np.intc)
        solution, _, status, info = daqp.solve(
            self.hessian, self.linear, self.rows, bupper, blower, sense, **DAQP_OPTIONS
        )
        return (solution, info["lam"][len(solution) :]) if status == DAQP_OPTIMAL else None

    def solve_with_cvxpy(self) -> Array:
        import cvxpy as cp

        y = cp.Variable(len(self.linear), bounds=[self.lower, self.upper])
        objective = cp.quad_form(y, self.hessian / 2, assume_PSD=True)
        if self.linear.any():
            objective += self.linear @ y
        equal = self.low == self.high
        constraints = [self.rows[equal] @ y == self.low[equal]]
        sides = np.vstack([self.rows[~equal], -self.rows[~equal]])
        ceilings = np.append(self.high[~equal], -self.low[~equal])
        if (finite := np.isfinite(ceilings)).any():
            constraints.append(sides[finite] @ y <= ceilings[finite])
        problem = cp.Problem(cp.Minimize(objective), constraints)
        try:
            problem.solve(solver=cp.DAQP, **DAQP_OPTIONS)
        except cp.SolverError as error:
            raise NumericalError(str(error)) from error
        if problem.status != cp.OPTIMAL:
            raise NumericalError(f"cvxpy ended with status {problem.status}.")
        return np.asarray(y.value)


class Reduction(NamedTuple):
    """A small problem that has the same optimum as the whole one."""

    problem: SmallQP
    expand: Callable[[Array], Array]
    """From its solution to weights."""
    weights: Array
    """The optimum, as found on the way."""


def replaced(values: Array, places: Indices, replacements: Array | float) -> Array:
    changed = values.copy()
    changed[places] = replacements
    return changed

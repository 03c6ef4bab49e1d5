"""A small dense quadratic programme, solved by DAQP."""

from typing import NamedTuple

import daqp
import numpy as np

from backtester.linalg import Array, Indices

# DAQP's default primal tolerance is 1e-6, which is the accuracy that we promise for the weights.
DAQP_OPTIONS = {"primal_tol": 1e-11, "eps_prox": 0.0, "iter_limit": 100_000}
DAQP_EQUALITY = 5
DAQP_OPTIMAL = 1
STIFFNESS = 1e5


class SmallQP(NamedTuple):
    """Minimize ½ yᵀ hessian y + linear · y, with lower ≤ y ≤ upper and low ≤ rows y ≤ high."""

    hessian: Array
    linear: Array
    lower: Array
    upper: Array
    rows: Array
    low: Array
    high: Array

    def solve(self) -> tuple[Array, Array] | None:
        """The solution and the rows' multipliers (positive at ``high``), or None on failure."""
        blower = np.concatenate([self.lower, self.low])
        bupper = np.concatenate([self.upper, self.high])
        sense = (blower == bupper) * np.intc(DAQP_EQUALITY)
        solution, _, status, info = daqp.solve(
            self.hessian, self.linear, self.rows, bupper, blower, sense, **DAQP_OPTIONS
        )
        return (solution, info["lam"][len(solution) :]) if status == DAQP_OPTIMAL else None

    def solve_elastic(self) -> tuple[Array, Array] | None:
        """The same where a row may be missed, at a steep price."""
        size, slacks = len(self.linear), len(self.rows)
        hessian = STIFFNESS * np.eye(size + slacks)
        hessian[:size, :size] = self.hessian
        unbounded = np.full(slacks, np.inf)
        solved = self._replace(
            hessian=hessian,
            linear=np.append(self.linear, np.zeros(slacks)),
            lower=np.append(self.lower, -unbounded),
            upper=np.append(self.upper, unbounded),
            rows=np.hstack([self.rows, np.eye(slacks)]),
        ).solve()
        return solved and (solved[0][:size], solved[1])


def replaced(values: Array, places: Indices, replacements: Array | float) -> Array:
    changed = values.copy()
    changed[places] = replacements
    return changed

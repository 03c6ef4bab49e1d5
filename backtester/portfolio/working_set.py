"""The small problem for when most assets rest on a bound, at zero or at their current holding."""

import numpy as np

from backtester.linalg import Array, Indices, Matrix
from backtester.portfolio.limits import Limits
from backtester.portfolio.small_qp import FLAT, Reduction, SmallQP, replaced

MAX_ROUNDS = 200
FIRST_SET = 80
AT_BREAKPOINT = 1e-13


class WorkingSet:
    """Optimizes a few assets while the others stay put.

    An asset's bounds and anchors are its breakpoints. Between two of them leverage and turnover
    are linear, so each moving asset keeps to one segment. Any asset that would gain by leaving its
    place then joins, until none would: the optimality condition.
    """

    def __init__(self, matrix: Matrix, limits: Limits, largest: float = np.inf) -> None:
        self.matrix, self.limits = matrix, limits
        self.anchors = np.array([d.anchor for d in limits.distances]).reshape(-1, len(limits.lower))
        self.caps = np.array([d.cap for d in limits.distances])
        self.prices = np.array([d.price for d in limits.distances])
        inner = np.clip(self.anchors, limits.lower, limits.upper)
        self.breakpoints = np.vstack([limits.lower, limits.upper, inner])
        self.rest = inner[-1] if len(inner) else np.clip(0.0, limits.lower, limits.upper)
        self.largest = largest
        self.outgrown: Array | None = None
        """The weights reached, if the search stopped because the set grew past ``largest``."""

    def from_guess(self, guess: Array) -> Reduction | None:
        """Start with the assets that the guess raises most, enough of them to fill the budget."""
        room = self.limits.upper - self.rest
        ranked = np.argsort(self.rest - guess, kind="stable")
        ranked = ranked[room[ranked] > 0]
        needed = np.searchsorted(np.cumsum(room[ranked]), 1.5 * (1 - self.rest.sum())) + 1
        directions = np.zeros(len(guess))
        directions[ranked[: max(needed, FIRST_SET)]] = 1
        return self._search(self.rest, directions)

    def from_feasible(self, weights: Array) -> Reduction | None:
        weights = np.clip(weights, self.limits.lower, self.limits.upper)
        directions = np.sign(self.rest - weights)
        if not directions.any():
            directions = np.where(weights < self.limits.upper, 1.0, -1.0)
        return self._search(weights, directions)

    def _search(self, weights: Array, directions: Array) -> Reduction | None:
        """``directions`` says on which side of its weight each asset's segment is; 0 stays put."""
        for _ in range(MAX_ROUNDS):
            moving = np.flatnonzero(directions)
            if len(moving) > self.largest:
                self.outgrown = weights
            if self.outgrown is not None or not len(moving):
                return None
            problem = self._problem(weights, moving, directions[moving])
            if (solved := problem.solve_directly()) is None:
                return None
            solution = _snapped(solved[0], problem.lower, problem.upper)
            previous, weights = weights, replaced(weights, moving, solution)
            directions[moving] = np.where(solution >= problem.upper, -1, 1)
            up, down, tolerance = self._slopes(weights, solved[1])
            gain = -np.minimum(up, down)
            better = np.where(up < down, 1, -1)
            resting = np.ones(len(weights), dtype=bool)
            resting[moving] = (self.breakpoints[:, moving] == solution).any(axis=0)
            joining = np.flatnonzero((gain > tolerance) & (better != directions) & resting)
            # Dropping assets only after progress keeps a degenerate corner from cycling. One
            # always stays, so that there is a problem to solve.
            if not len(joining) or np.abs(weights - previous).max() > 1e-9:
                idle = (gain < -1e3 * tolerance) & resting
                directions[moving[1:][idle[moving[1:]]]] = 0
            if not len(joining):
                return self._reduction(weights, directions)
            joining = joining[np.argsort(-gain[joining], kind="stable")[: max(40, len(moving))]]
            directions[joining] = better[joining]
        return None

    def _reduction(self, weights: Array, directions: Array) -> Reduction:
        moving = np.flatnonzero(directions)
        problem = self._problem(weights, moving, directions[moving])
        return Reduction(problem, lambda solution: replaced(weights, moving, solution), weights)

    def _problem(self, weights: Array, moving: Indices, directions: Array) -> SmallQP:
        here, points = weights[moving], self.breakpoints[:, moving]
        behind = (points < here) | ((points == here) & (directions > 0))
        left = np.where(behind, points, -np.inf).max(axis=0)
        right = np.where(behind, np.inf, points).min(axis=0)
        signs = np.where(self.anchors[:, moving] <= left, 1.0, -1.0)

        fixed = replaced(weights, moving, 0.0)
        rows, low, high = self.limits.rows
        used = rows @ fixed
        travelled = np.abs(weights - self.anchors).sum(axis=1) - signs @ here
        return SmallQP(
            2 * self.matrix.block(moving),
            2 * self.matrix.times(fixed)[moving] + self.prices @ signs,
            left,
            right,
            np.vstack([rows[:, moving], signs]),
            np.append(low - used, np.full(len(signs), -np.inf)),
            np.append(high - used, self.caps - travelled),
        )

    def _slopes(self, weights: Array, multipliers: Array) -> tuple[Array, Array, float]:
        """The Lagrangian's slope on raising and on lowering each weight, and what counts as 0."""
        rows = self.limits.rows[0]
        marginal = 2 * self.matrix.times(weights)
        gradient = marginal + multipliers[: len(rows)] @ rows
        tolls = self.prices + multipliers[len(rows) :]
        up = gradient + tolls @ np.where(weights >= self.anchors, 1.0, -1.0)
        down = -gradient + tolls @ np.where(weights <= self.anchors, 1.0, -1.0)
        up[weights >= self.limits.upper] = np.inf
        down[weights <= self.limits.lower] = np.inf
        return up, down, FLAT * float(marginal @ weights)


def _snapped(values: Array, lower: Array, upper: Array) -> Array:
    values = np.where(values < lower + AT_BREAKPOINT, lower, values)
    return np.where(values > upper - AT_BREAKPOINT, upper, values)

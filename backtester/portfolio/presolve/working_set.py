"""The shortcut for when most assets rest on a bound, at zero or at their current holding."""

import numpy as np

from backtester.errors import InfeasibleError
from backtester.linalg import Array, Indices
from backtester.portfolio.limits import Limits
from backtester.portfolio.presolve.quadratic import Quadratic
from backtester.portfolio.presolve.small_qp import SmallQP, replaced

MAX_ROUNDS = 200
FIRST_SET = 80
AT_BREAKPOINT = 1e-13


class WorkingSet:
    """Optimizes a few assets while the others stay put.

    An asset's bounds and anchors are its breakpoints. Between two of them leverage and turnover
    are linear, so each moving asset keeps to one segment. Any asset that would gain by leaving its
    place then joins, until none would: the optimality condition.
    """

    def __init__(self, objective: Quadratic, limits: Limits, largest: float = np.inf) -> None:
        self.objective, self.limits = objective, limits
        self.anchors = np.array([d.anchor for d in limits.distances]).reshape(-1, len(limits.lower))
        self.caps = np.array([d.cap - d.spent for d in limits.distances])
        inner = np.clip(self.anchors, limits.lower, limits.upper)
        self.breakpoints = np.vstack([limits.lower, limits.upper, inner])
        self.rest = inner[-1] if len(inner) else np.clip(0.0, limits.lower, limits.upper)
        self.largest = largest
        self.reached = self.rest
        """Where the search stopped, as it does when the set grows past ``largest``."""

    def from_rest(self, guess: Array) -> Array | None:
        """Start with the assets that the guess raises most, enough of them to fill the budget."""
        room = self.limits.upper - self.rest
        ranked = np.argsort(self.rest - guess, kind="stable")
        ranked = ranked[room[ranked] > 0]
        unfilled = self.limits.budget - self.rest.sum()
        needed = np.searchsorted(np.cumsum(room[ranked]), 1.5 * unfilled) + 1
        directions = np.zeros(len(guess))
        directions[ranked[: max(needed, FIRST_SET)]] = 1
        return self._search(self.rest, directions)

    def from_neighbour(self, weights: Array) -> Array | None:
        """Start at the optimum of a similar problem, with the assets that it leaves free."""
        weights = np.clip(weights, self.limits.lower, self.limits.upper)
        for points in self.breakpoints:
            weights = np.where(np.abs(weights - points) < AT_BREAKPOINT, points, weights)
        free = (self.breakpoints != weights).all(axis=0)
        return self._search(weights, 1.0 * free) if free.any() else self.from_rest(weights)

    def _search(self, weights: Array, directions: Array) -> Array | None:
        """``directions`` says on which side of its weight each asset's segment is; 0 stays put."""
        for _ in range(MAX_ROUNDS):
            moving, self.reached = np.flatnonzero(directions), weights
            if not 0 < len(moving) <= self.largest:
                return None
            problem = self._problem(weights, moving, directions[moving])
            # If these assets cannot meet the limits, the price of missing them shows who can help.
            feasible = problem.solve()
            if (solved := feasible or problem.solve_elastic()) is None:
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
            if not len(joining):
                if not feasible:
                    raise InfeasibleError("The limits conflict.")
                return weights
            # Dropping assets only after progress keeps a degenerate corner from cycling.
            if np.abs(weights - previous).max() > 1e-9:
                directions[(gain < -1e3 * tolerance) & resting] = 0
            joining = joining[np.argsort(-gain[joining], kind="stable")[: max(40, len(moving))]]
            directions[joining] = better[joining]
        return None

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
            2 * self.objective.matrix.block(moving),
            self.objective.gradient(fixed)[0][moving] + self.objective.prices @ signs,
            left,
            right,
            np.vstack([rows[:, moving], signs]),
            np.append(low - used, np.full(len(signs), -np.inf)),
            np.append(high - used, self.caps - travelled),
        )

    def _slopes(self, weights: Array, multipliers: Array) -> tuple[Array, Array, float]:
        """The Lagrangian's slope on raising and on lowering each weight, and what counts as 0."""
        rows = self.limits.rows[0]
        gradient, flat = self.objective.gradient(weights)
        gradient += multipliers[: len(rows)] @ rows
        l1_prices = self.objective.prices + multipliers[len(rows) :]
        up = gradient + l1_prices @ np.where(weights >= self.anchors, 1.0, -1.0)
        down = -gradient + l1_prices @ np.where(weights <= self.anchors, 1.0, -1.0)
        up[weights >= self.limits.upper] = np.inf
        down[weights <= self.limits.lower] = np.inf
        return up, down, flat


def _snapped(values: Array, lower: Array, upper: Array) -> Array:
    values = np.where(values < lower + AT_BREAKPOINT, lower, values)
    return np.where(values > upper - AT_BREAKPOINT, upper, values)

"""From the convex optimum to a portfolio that may be held, by settling its smallest weights."""

from collections.abc import Iterator

import numpy as np

from backtester.linalg import Array
from backtester.portfolio.limits import Limits
from backtester.portfolio.positions.sides import OPEN, best_on_sides
from backtester.portfolio.presolve.small_qp import replaced
from backtester.portfolio.risk import Risk

SHARE_SETTLED = 0.5
"""The share of the offending weights that each step settles."""


def dive(risk: Risk, limits: Limits, relaxed: Array) -> Array | None:
    """None if it comes to a dead end."""
    least, most = limits.min_position, limits.max_assets or len(relaxed)
    sides = np.full(len(relaxed), OPEN)
    sides[np.maximum(limits.upper, -limits.lower) < least - 1e-12] = 0
    sides[limits.lower > 1e-12], sides[limits.upper < -1e-12] = 1, -1
    settled_already = not (_too_small(relaxed, least) & ~np.isnan(sides)).any()
    weights = relaxed if settled_already else best_on_sides(risk, limits, sides, relaxed)
    while weights is not None:
        surplus = int(np.count_nonzero(weights)) - most
        small = _too_small(weights, least) & np.isnan(sides)
        if surplus <= 0 and not small.any():
            break
        for step in _steps(sides, weights, small, surplus, least):
            fits = np.count_nonzero(np.abs(step) == 1) <= most
            if fits and (found := best_on_sides(risk, limits, step, weights)) is not None:
                sides, weights = step, found
                break
        else:
            return None
    return weights


def _too_small(weights: Array, least: float) -> np.ndarray:
    return (weights != 0) & (np.abs(weights) < least - 1e-12)


def _steps(
    sides: Array, weights: Array, small: np.ndarray, surplus: int, least: float
) -> Iterator[Array]:
    """Sides with more of them settled: the boldest first, and last the opposite for one asset."""
    size, undecided = np.abs(weights), np.isnan(sides)
    if surplus > 0:
        order = np.argsort(size, kind="stable")
        queue = order[(undecided & (weights != 0))[order]][:surplus]
        verdicts = np.zeros(len(queue))
    else:
        order = np.argsort(np.minimum(size, least - size), kind="stable")
        queue = order[small[order]]
        verdicts = np.sign(weights[queue]) * (size[queue] > least / 2)
    if not len(queue):
        return
    count = int(np.ceil(SHARE_SETTLED * len(queue)))
    # Left open, the assets at zero would come in one by one in place of those that go.
    if (idle := undecided & (weights == 0)).any():
        yield replaced(np.where(idle, 0.0, sides), queue[:count], verdicts[:count])
    while count:
        yield replaced(sides, queue[:count], verdicts[:count])
        count //= 2
    yield replaced(sides, queue[:1], np.sign(weights[queue[:1]]) - verdicts[:1])

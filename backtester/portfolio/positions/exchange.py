"""Improving a portfolio by exchanging a held asset for another, or by adding or dropping one."""

from collections.abc import Iterator

import numpy as np

from backtester.linalg import Array
from backtester.portfolio.limits import Limits
from backtester.portfolio.positions.prediction import predicted_changes
from backtester.portfolio.positions.sides import best_on_sides
from backtester.portfolio.risk import Risk

WORTHWHILE = 2e-4
"""The share of the objective that an exchange must promise to save."""
PATIENCE = 20
"""The search ends when this many of the most promising exchanges all fail."""


def improved(risk: Risk, limits: Limits, weights: Array, enough: float) -> Array:
    """Stops early once the objective is down to ``enough``."""
    value = limits.objective.value(weights, risk, limits)
    while value > enough:
        for sides in _exchanges(risk, limits, weights, WORTHWHILE * value):
            found = best_on_sides(risk, limits, sides, weights)
            if found is not None and (
                new := limits.objective.value(found, risk, limits)
            ) < value * (1 - 1e-7):
                weights, value = found, new
                break
        else:
            break
    return weights


def _exchanges(risk: Risk, limits: Limits, weights: Array, least_gain: float) -> Iterator[Array]:
    """The sides after each exchange, the most promising first."""
    least, sides = max(limits.min_position - 1e-12, 1e-9), np.sign(weights)
    longs, shorts = (
        np.flatnonzero((sides == 0) & (room >= least)) for room in (limits.upper, -limits.lower)
    )
    entering, signs = np.r_[longs, shorts], np.r_[np.ones(len(longs)), -np.ones(len(shorts))]
    leaving = np.flatnonzero((sides != 0) & (limits.lower <= 0) & (limits.upper >= 0))
    changes = predicted_changes(risk, limits, weights, leaving, entering, signs)
    if np.count_nonzero(sides) == limits.max_assets:
        changes[-1] = np.inf
    promising = np.flatnonzero(changes < -least_gain)
    for place in promising[np.argsort(changes.flat[promising], kind="stable")[:PATIENCE]]:
        row, column = divmod(place, changes.shape[1])
        after = sides.copy()
        after[leaving[row : row + 1]] = 0
        after[entering[column : column + 1]] = signs[column : column + 1]
        yield after

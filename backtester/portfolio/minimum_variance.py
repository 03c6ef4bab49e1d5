"""The minimum-variance portfolio, by the cheapest form of the problem."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from backtester.errors import NumericalError
from backtester.estimators.matrix import Array, Matrix
from backtester.portfolio.limits import Limits
from backtester.portfolio.reduction import Reduction, WorkingSet, on_span
from backtester.portfolio.risk import Risk
from backtester.portfolio.statement import nearest_feasible, solve_whole

# How near to a bound, rather than on it, each kind of solver may leave a weight.
ACTIVE_SET_DUST = 1e-11
INTERIOR_POINT_DUST = 1e-7


def held_weights(risk: Risk, limits: Limits) -> Array:
    """A portfolio to hold: solved by cvxpy, and verified against the limits."""
    limits = _in_units_of(risk, limits)
    weights = None
    if reduction := _reduce(risk.matrix, limits, None):
        with suppress(NumericalError):
            weights = reduction.expand(reduction.problem.solve_with_cvxpy())
            weights = _without_dust(weights, limits, ACTIVE_SET_DUST)
    if weights is None:
        weights = _without_dust(solve_whole(risk.matrix, limits), limits, INTERIOR_POINT_DUST)
    limits.verify(weights)
    return weights


def candidate_weights(risk: Risk, limits: Limits, guess: Array | None = None) -> Array:
    """The same portfolio, only to be scored: it skips cvxpy where the problem reduces."""
    limits = _in_units_of(risk, limits)
    reduction = _reduce(risk.matrix, limits, guess)
    return reduction.weights if reduction else solve_whole(risk.matrix, limits)


def _in_units_of(risk: Risk, limits: Limits) -> Limits:
    if not limits.distances:
        return limits
    distances = tuple(d._replace(price=d.price / risk.unit) for d in limits.distances)
    return replace(limits, distances=distances)


def _reduce(matrix: Matrix, limits: Limits, guess: Array | None) -> Reduction | None:
    limits.check_arithmetic()
    if limits.custom:
        return None
    if guess is None:
        guess = matrix.solve(np.ones(len(limits.lower)))
        guess /= guess.sum()
    on_bounds = np.mean((guess <= limits.lower) | (guess >= limits.upper))
    if not limits.distances and on_bounds < 0.15 and (reduction := on_span(matrix, limits)):
        return reduction
    search = WorkingSet(matrix, limits)
    return search.from_guess(guess) or search.from_feasible(nearest_feasible(limits, search.rest))


def _without_dust(weights: Array, limits: Limits, dust: float) -> Array:
    """Move weights that are within dust of a bound or of zero onto it."""
    free = np.ones(len(weights), dtype=bool)
    for place in (np.clip(0.0, limits.lower, limits.upper), limits.lower, limits.upper):
        near = np.abs(weights - place) < dust
        weights, free = np.where(near, place, weights), free & ~near
    if free.any():
        weights[free] += (1 - weights.sum()) / free.sum()
    return weights

"""The minimum-variance portfolio, by the cheapest form of the problem."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from backtester.errors import NumericalError
from backtester.linalg import Array, LowRank
from backtester.portfolio.custom import as_linear
from backtester.portfolio.limits import Limits
from backtester.portfolio.risk import Risk
from backtester.portfolio.small_qp import Reduction, SmallQP
from backtester.portfolio.span import on_span
from backtester.portfolio.statement import nearest_feasible, solve_whole
from backtester.portfolio.working_set import FIRST_SET, WorkingSet

FEW_ASSETS = 60
# How near to a bound, rather than on it, each kind of solver may leave a weight.
ACTIVE_SET_DUST = 1e-8
INTERIOR_POINT_DUST = 1e-7


def held_weights(risk: Risk, limits: Limits) -> Array:
    """A portfolio to hold: solved by cvxpy, and verified against the limits."""
    limits = _prepared(risk, limits)
    for problem, expand in _small_problems(risk, limits):
        with suppress(NumericalError):
            weights = expand(problem.solve_with_cvxpy())
            return limits.verified(_without_dust(weights, limits, ACTIVE_SET_DUST))
    weights = solve_whole(risk.matrix, limits)
    return limits.verified(_without_dust(weights, limits, INTERIOR_POINT_DUST))


def candidate_weights(risk: Risk, limits: Limits, guess: Array | None = None) -> Array:
    """The same portfolio, only to be scored: it skips cvxpy where the problem reduces."""
    limits = _prepared(risk, limits)
    reduction = _reduce(risk, limits, guess)
    return reduction.weights if reduction else solve_whole(risk.matrix, limits)


def _prepared(risk: Risk, limits: Limits) -> Limits:
    """Checked, with custom limits as rows if they can be, and with prices in the risk's unit."""
    limits.check_arithmetic()
    limits = as_linear(limits) or limits
    if not limits.distances:
        return limits
    distances = tuple(d._replace(price=d.price / risk.unit) for d in limits.distances)
    return replace(limits, distances=distances)


def _small_problems(
    risk: Risk, limits: Limits
) -> Iterator[tuple[SmallQP, Callable[[Array], Array]]]:
    """Each with the way from its solution to weights. Few assets need no reducing."""
    if (assets := len(limits.lower)) <= FEW_ASSETS and not limits.distances and not limits.custom:
        box = (limits.lower, limits.upper)
        yield SmallQP(2 * risk.matrix.dense(), np.zeros(assets), *box, *limits.rows), np.asarray
    if reduction := _reduce(risk, limits, None):
        yield reduction.problem, reduction.expand


def _reduce(risk: Risk, limits: Limits, guess: Array | None) -> Reduction | None:
    if limits.custom:
        return None
    matrix = risk.matrix
    # The optimum without bounds holds more assets than the optimum does; a neighbour's, as many.
    many = 0.85 * len(limits.lower) if guess is None else FIRST_SET
    if guess is None:
        guess = matrix.solve(np.ones(len(limits.lower)))
        guess /= guess.sum()
    mostly_free = ((limits.lower < guess) & (guess < limits.upper)).sum() > many
    if mostly_free and not limits.distances and (found := on_span(matrix, limits, guess)):
        return found
    search = WorkingSet(matrix, limits, _largest_set(risk, limits))
    found = search.from_guess(guess)
    if not found and search.outgrown is None:
        found = search.from_feasible(nearest_feasible(limits, search.rest))
    if not found and not mostly_free and not limits.distances:
        found = on_span(matrix, limits, guess if search.outgrown is None else search.outgrown)
    return found


def _largest_set(risk: Risk, limits: Limits) -> float:
    """Past this size, the span costs less than a dense block, or failing that the whole problem."""
    if not isinstance(risk.matrix, LowRank):
        return np.inf
    span_suits = not (risk.singular or limits.distances)
    return 3 * FIRST_SET if span_suits else max(2 * FIRST_SET, 3 * risk.matrix.factor.shape[1])


def _without_dust(weights: Array, limits: Limits, dust: float) -> Array:
    """Move weights that are within dust of a bound or of zero onto it."""
    free = np.ones(len(weights), dtype=bool)
    for place in (np.clip(0.0, limits.lower, limits.upper), limits.lower, limits.upper):
        near = np.abs(weights - place) < dust
        weights, free = np.where(near, place, weights), free & ~near
    if free.any():
        weights[free] += (1 - weights.sum()) / free.sum()
    return weights

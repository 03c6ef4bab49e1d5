"""Which shortcut suits a problem."""

import numpy as np

from backtester.linalg import Array, LowRank
from backtester.portfolio.limits import Limits
from backtester.portfolio.presolve.custom_rows import as_linear
from backtester.portfolio.presolve.quadratic import Quadratic
from backtester.portfolio.presolve.small_qp import SmallQP
from backtester.portfolio.presolve.span import on_span
from backtester.portfolio.presolve.tracking import within_tracking_error
from backtester.portfolio.presolve.working_set import FIRST_SET, WorkingSet
from backtester.portfolio.risk import Risk

FEW_ASSETS = 60


def presolve(
    risk: Risk,
    limits: Limits,
    guess: Array | None = None,
    *,
    linear: Array | None = None,
    ridge: Array | None = None,
) -> tuple[Array, str] | None:
    """The least variance + linear · w + ridge · w² under the convex limits, and the route to it.

    None if no shortcut finds it.
    Raises ``InfeasibleError`` where the limits seem to conflict. Only the definition can say which.
    """
    if (in_rows := as_linear(limits)) is None:
        return None

    def tilted(tilt: float, guess: Array | None) -> tuple[Array, str] | None:
        return _minimize(
            Quadratic.of(risk, in_rows, tilt, linear, ridge), in_rows, guess, risk.singular
        )

    if limits.max_tracking_error == np.inf:
        return tilted(0.0, guess)
    return within_tracking_error(tilted, risk, in_rows, guess)


def _minimize(
    objective: Quadratic, limits: Limits, guess: Array | None, singular: bool
) -> tuple[Array, str] | None:
    matrix, lower, upper = objective.matrix, limits.lower, limits.upper
    if len(lower) <= FEW_ASSETS and not limits.distances:
        whole = SmallQP(2 * matrix.dense(), objective.linear, lower, upper, *limits.rows)
        if solved := whole.solve():
            return solved[0], "direct"

    # The optimum without bounds holds more assets than the optimum does; a neighbour's, as many.
    many = 0.85 * len(lower) if guess is None else FIRST_SET
    start = objective.unbounded_optimum(limits) if guess is None else guess
    mostly_free = ((lower < start) & (start < upper)).sum() > many
    spans = not limits.distances
    if spans and mostly_free and (found := on_span(objective, limits, start, singular)) is not None:
        return found, "span"

    # Past this size, the span costs less than a dense block, or failing that the whole problem.
    largest = np.inf
    if isinstance(matrix, LowRank):
        rank = matrix.factor.shape[1]
        largest = 3 * FIRST_SET if spans and not singular else max(2 * FIRST_SET, 3 * rank)
    search = WorkingSet(objective, limits, largest)
    found = search.from_rest(start) if guess is None else search.from_neighbour(guess)
    if found is not None:
        return found, "working set"
    if (
        spans
        and not mostly_free
        and (found := on_span(objective, limits, search.reached, singular)) is not None
    ):
        return found, "span"
    return None

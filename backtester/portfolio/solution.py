"""The portfolio of least risk: by the presolve where it succeeds, and otherwise by definition."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from backtester.errors import InfeasibleError, NumericalError
from backtester.linalg import Array
from backtester.portfolio import definition
from backtester.portfolio.arithmetic import check_arithmetic
from backtester.portfolio.limits import Limits
from backtester.portfolio.presolve import presolve
from backtester.portfolio.risk import Risk

# How near to a bound, rather than on it, each kind of solver may leave a weight.
ACTIVE_SET_DUST = 1e-8
INTERIOR_POINT_DUST = 1e-7


class Solution(NamedTuple):
    weights: Array
    route: str
    """How it was solved."""
    gap: float = np.nan
    """With limits on positions: 1 − the objective without them over the objective with them."""
    cap_raised: bool = False
    """Whether max_turnover could not be met, so that it trades the least that meets the rest."""


def solve(risk: Risk, limits: Limits, guess: Array | None = None) -> Solution:
    """A portfolio to hold, verified against every limit. A guess only saves time."""
    check_arithmetic(limits)
    convex = (
        replace(limits, min_position=0.0, max_assets=None) if limits.counts_positions else limits
    )
    return _convex(risk, convex, guess)


def candidate_weights(risk: Risk, limits: Limits, guess: Array | None = None) -> Array:
    """A portfolio only to be scored: it ignores min_position and max_assets, and is unverified."""
    with suppress(InfeasibleError):
        if limits.presolve and (found := presolve(risk, limits, guess)):
            return found[0]
    return solve(risk, replace(limits, min_position=0.0, max_assets=None)).weights


def _convex(risk: Risk, limits: Limits, guess: Array | None) -> Solution:
    turnover = limits.turnover
    with suppress(InfeasibleError):
        if found := _presolved(risk, limits, guess):
            return found
    if turnover is None or turnover.cap == np.inf:
        return _defined(risk, limits)

    nearest = definition.nearest_feasible(replace(limits, turnover=None), turnover.anchor, risk)
    if (least := turnover.of(nearest)) <= turnover.cap - 1e-7:
        return _defined(risk, limits)
    # So few portfolios are left, often one, that a solver may find none.
    limits = replace(limits, turnover=turnover._replace(cap=max(turnover.cap, least + 1e-9)))
    try:
        found = _presolved(risk, limits, nearest) or _defined(risk, limits)
    except (InfeasibleError, NumericalError):
        found = Solution(_verified(nearest, risk, limits, INTERIOR_POINT_DUST), "cvxpy")
    return found._replace(cap_raised=least > turnover.cap + 1e-9)


def _presolved(risk: Risk, limits: Limits, guess: Array | None) -> Solution | None:
    with suppress(NumericalError):
        if limits.presolve and (found := presolve(risk, limits, guess)):
            return Solution(_verified(found[0], risk, limits, ACTIVE_SET_DUST), found[1])
    return None


def _defined(risk: Risk, limits: Limits) -> Solution:
    if (weights := definition.optimum(risk, limits)) is None:
        definition.nearest_feasible(limits, limits.origin, risk)
        raise NumericalError("The limits leave the solver too little room. Loosen one slightly.")
    return Solution(_verified(weights, risk, limits, INTERIOR_POINT_DUST), "cvxpy")


def _verified(weights: Array, risk: Risk, limits: Limits, dust: float) -> Array:
    weights = _without_dust(weights, limits, dust)
    if broken := limits.broken(weights, risk):
        raise NumericalError(
            f"The solver's weights break {'; '.join(broken)}. "
            "Loosen that limit slightly, or use a better conditioned estimator."
        )
    return weights


def _without_dust(weights: Array, limits: Limits, dust: float) -> Array:
    """Move weights that are within dust of their holding, of zero or of a bound onto it."""
    free = np.ones(len(weights), dtype=bool)
    held: list[Array] = [limits.turnover.anchor] if limits.turnover else []
    for place in (*held, np.zeros(len(weights)), limits.lower, limits.upper):
        near = np.abs(weights - place) < dust
        weights, free = np.where(near, place, weights), free & ~near
    if free.any():
        weights[free] += (1 - weights.sum()) / free.sum()
    return weights

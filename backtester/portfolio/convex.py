"""The convex problem: by the objective's fast route where it succeeds, and otherwise by cvxpy."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple, NoReturn

import numpy as np

from backtester.errors import InfeasibleError, NumericalError
from backtester.linalg import Array
from backtester.portfolio import definition
from backtester.portfolio.limits import Limits
from backtester.portfolio.modelling import cvxpy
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
    nearest: bool = False
    """Whether the limits moved it from the weights of its rule."""
    fallback: str = ""
    """If the objective had no optimum: why, and what was held instead."""


def solve_convex(risk: Risk, limits: Limits, guess: Array | None = None) -> Solution:
    with suppress(InfeasibleError):
        if found := presolved(risk, limits, guess):
            return found
    if (turnover := limits.turnover) is None or turnover.cap == np.inf:
        return defined(risk, limits) or _refuse(risk, limits)

    nearest = definition.nearest_feasible(replace(limits, turnover=None), turnover.anchor, risk)
    if turnover.of(nearest) < turnover.cap - INTERIOR_POINT_DUST:
        return defined(risk, limits) or _refuse(risk, limits)
    # So few portfolios trade this little, often only one, that a solver may find none.
    limits, found = limits.allowing_trades_to(nearest), None
    with suppress(InfeasibleError):
        found = presolved(risk, limits, nearest)
    with suppress(NumericalError):
        found = found or defined(risk, limits)
    found = found or Solution(_verified(nearest, risk, limits, INTERIOR_POINT_DUST), "cvxpy")
    return found._replace(cap_raised=turnover.of(nearest) > turnover.cap + INTERIOR_POINT_DUST)


def presolved(risk: Risk, limits: Limits, guess: Array | None) -> Solution | None:
    with suppress(NumericalError):
        if limits.presolve and (found := limits.objective.fast(risk, limits, guess)):
            return Solution(_verified(found[0], risk, limits, ACTIVE_SET_DUST), found[1])
    return None


def defined(risk: Risk, limits: Limits) -> Solution | None:
    if (weights := limits.objective.by_cvxpy(risk, limits)) is None:
        return None
    return Solution(_verified(weights, risk, limits, INTERIOR_POINT_DUST), "cvxpy")


def _refuse(risk: Risk, limits: Limits) -> NoReturn:
    w = cvxpy().Variable(len(limits.assets))
    raise definition.conflict(w, definition.named_constraints(w, limits, risk))


def require_met(weights: Array, risk: Risk, limits: Limits) -> None:
    if broken := limits.broken(weights, risk):
        raise NumericalError(
            f"The solver's weights break {'; '.join(broken)}. "
            "Loosen that limit slightly, or use a better conditioned estimator."
        )


def _verified(weights: Array, risk: Risk, limits: Limits, dust: float) -> Array:
    weights = _without_dust(weights, limits, dust)
    require_met(weights, risk, limits)
    return weights


def _without_dust(weights: Array, limits: Limits, dust: float) -> Array:
    """Move weights that are within dust of their holding, of zero or of a bound onto it."""
    held: list[Array] = [limits.turnover.anchor] if limits.turnover else []
    places = np.array([limits.lower, limits.upper, np.zeros(len(weights)), *held])
    places = np.minimum(np.maximum(places, limits.lower), limits.upper)
    nearest = places[np.abs(weights - places).argmin(axis=0), np.arange(len(weights))]
    free = np.abs(weights - nearest) >= dust
    weights = np.where(free, weights, nearest)
    return weights + free * ((limits.budget - weights.sum()) / max(free.sum(), 1))

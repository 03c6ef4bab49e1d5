"""The best portfolio under all of a date's limits."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from backtester.errors import InfeasibleError, NumericalError
from backtester.linalg import Array
from backtester.portfolio import definition
from backtester.portfolio.arithmetic import check_arithmetic
from backtester.portfolio.convex import Solution, solve_convex
from backtester.portfolio.limits import Limits
from backtester.portfolio.objectives.base import NoOptimumError, Rule
from backtester.portfolio.objectives.variance import Nearest
from backtester.portfolio.positions import solve_with_positions
from backtester.portfolio.presolve import presolve
from backtester.portfolio.risk import Risk


def solve(risk: Risk, limits: Limits, guess: Array | None = None) -> Solution:
    """A portfolio to hold, verified against every limit. A guess only saves time."""
    check_arithmetic(limits)
    if isinstance(objective := limits.objective, Rule):
        alike = Risk.uniform(len(limits.assets), risk.unit, risk.to_annual)
        return nearest_allowed(objective.weights(risk, limits), alike, limits, risk)
    try:
        if limits.counts_positions:
            return solve_with_positions(risk, limits)
        return solve_convex(risk, limits, guess)
    except NoOptimumError as reason:
        found = solve(risk, replace(limits, objective=objective.stand_in()))
        return found._replace(fallback=str(reason))


def nearest_allowed(
    wanted: Array, alike: Risk, limits: Limits, risk: Risk | None = None
) -> Solution:
    """The wanted weights on the budget or, if limits or priced trades are in the way, the nearest.

    ``alike`` prices squared distance at the assets' mean variance. Tracking error needs ``risk``.
    """
    wanted = wanted * (limits.budget / wanted.sum())
    if limits.allows_freely(wanted, risk):
        return Solution(wanted, "none")
    near = replace(limits, objective=Nearest(wanted), max_tracking_error=np.inf)
    found = solve(alike, near)
    if risk and limits.broken(found.weights, risk) != near.broken(found.weights):

        def tracks(w: Any) -> Any:
            return definition.tracking_constraint(w, limits, risk)

        found = solve(alike, replace(near, custom=(*near.custom, tracks)))
    return found._replace(nearest=True)


def check_feasible(limits: Limits) -> None:
    """Refuse limits that conflict whatever the covariance and the holdings."""
    check_arithmetic(limits)
    if not (limits.linear or limits.distances or limits.custom):
        return
    count, convex = len(limits.assets), replace(limits, max_tracking_error=np.inf)
    with suppress(InfeasibleError):
        # Any portfolio will do, and the presolve finds one before cvxpy could be imported.
        if limits.presolve and presolve(Risk.uniform(count), convex):
            return
    definition.nearest_feasible(limits, np.zeros(count))


def candidate_weights(risk: Risk, limits: Limits, guess: Array | None = None) -> Array:
    """A portfolio only to be scored: it ignores min_position and max_assets, and is unverified."""
    with suppress(InfeasibleError, NumericalError, NoOptimumError):
        if limits.presolve and (found := limits.objective.fast(risk, limits, guess)):
            return found[0]
    return solve(risk, limits.convex()).weights

"""The portfolio of least risk under all of a date's limits."""

from contextlib import suppress

import numpy as np

from backtester.errors import InfeasibleError
from backtester.linalg import Array, LowRank
from backtester.portfolio.arithmetic import check_arithmetic
from backtester.portfolio.convex import Solution, solve_convex
from backtester.portfolio.definition import nearest_feasible
from backtester.portfolio.limits import Limits
from backtester.portfolio.positions import solve_with_positions
from backtester.portfolio.presolve import presolve
from backtester.portfolio.risk import Risk


def solve(risk: Risk, limits: Limits, guess: Array | None = None) -> Solution:
    """A portfolio to hold, verified against every limit. A guess only saves time."""
    check_arithmetic(limits)
    if limits.counts_positions:
        return solve_with_positions(risk, limits)
    return solve_convex(risk, limits, guess)


def check_feasible(limits: Limits) -> None:
    """Refuse limits that conflict whatever the covariance and the holdings."""
    check_arithmetic(limits)
    if not (limits.groups or limits.distances or limits.custom):
        return
    count = len(limits.assets)
    with suppress(InfeasibleError):
        # Any portfolio will do, and the presolve finds one before cvxpy could be imported.
        identity = Risk.of(LowRank(np.ones(count), np.zeros((count, 1))))
        if limits.presolve and presolve(identity, limits.without_risk_terms()):
            return
    nearest_feasible(limits, np.zeros(count))


def candidate_weights(risk: Risk, limits: Limits, guess: Array | None = None) -> Array:
    """A portfolio only to be scored: it ignores min_position and max_assets, and is unverified."""
    with suppress(InfeasibleError):
        if limits.presolve and (found := presolve(risk, limits, guess)):
            return found[0]
    return solve(risk, limits.convex()).weights

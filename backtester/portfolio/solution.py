"""The portfolio of least risk under all of a date's limits."""

from contextlib import suppress

from backtester.errors import InfeasibleError
from backtester.linalg import Array
from backtester.portfolio.arithmetic import check_arithmetic
from backtester.portfolio.convex import Solution, solve_convex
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


def candidate_weights(risk: Risk, limits: Limits, guess: Array | None = None) -> Array:
    """A portfolio only to be scored: it ignores min_position and max_assets, and is unverified."""
    with suppress(InfeasibleError):
        if limits.presolve and (found := presolve(risk, limits, guess)):
            return found[0]
    return solve(risk, limits.convex()).weights

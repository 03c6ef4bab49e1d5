"""Find a portfolio that meets every limit, then improve it."""

from dataclasses import replace

import numpy as np

from backtester.errors import InfeasibleError
from backtester.linalg import Array
from backtester.portfolio.convex import Solution, require_met, solve_convex
from backtester.portfolio.limits import Limits
from backtester.portfolio.objectives.variance import TrackingError, Variance
from backtester.portfolio.positions.dive import dive
from backtester.portfolio.positions.exchange import WORTHWHILE, improved
from backtester.portfolio.positions.integer import permitted_sides
from backtester.portfolio.positions.sides import on_sides, position_keys
from backtester.portfolio.risk import Risk

HALVINGS = 8


def solve_with_positions(risk: Risk, limits: Limits) -> Solution:
    relaxed = solve_convex(risk, limits.convex())
    weights = _first_portfolio(risk, limits, relaxed.weights)
    cap_raised = (
        limits.turnover is not None and limits.turnover.of(weights) > limits.turnover.cap + 1e-7
    )
    if cap_raised:
        limits = limits.allowing_trades_to(weights)
        relaxed = solve_convex(risk, limits.convex())
    bound = limits.objective.value(relaxed.weights, risk, limits)
    if isinstance(limits.objective, Variance):  # Exchanges are predicted for a quadratic only.
        weights = improved(risk, limits, weights, enough=bound * (1 + WORTHWHILE))
    require_met(weights, risk, limits)
    value = limits.objective.value(weights, risk, limits)
    gap = 1 - bound / value if value > bound + 1e-15 else 0.0
    return Solution(weights, f"{relaxed.route} + search", gap, cap_raised)


def _first_portfolio(risk: Risk, limits: Limits, relaxed: Array) -> Array:
    """It breaks max_turnover only if nothing was found that does not."""
    if (weights := dive(risk, limits.allowing_trades_to(relaxed), relaxed)) is not None:
        return weights
    if limits.max_tracking_error < np.inf:
        return _within_tracking_error(risk, limits)
    sides = permitted_sides(limits, relaxed)
    return solve_convex(risk, on_sides(limits, sides)).weights


def _within_tracking_error(risk: Risk, limits: Limits) -> Array:
    """Hold the assets of the closest tracker found, trading more only if that is too far off."""
    cap, turnover = limits.max_tracking_error, limits.turnover
    tracking = replace(limits, objective=TrackingError(), max_tracking_error=np.inf)

    def tracker(most_turnover: float) -> tuple[Array, float]:
        free_trades = turnover and turnover._replace(cap=most_turnover, price=0.0)
        weights = solve_with_positions(risk, replace(tracking, turnover=free_trades)).weights
        return weights, risk.annual_volatility(limits.active(weights))

    weights, error = tracker(turnover.cap if turnover else np.inf)
    if error > cap and turnover and turnover.cap < np.inf:
        too_little = turnover.of(weights)
        weights, error = tracker(np.inf)
        for _ in range(HALVINGS if error <= cap else 0):
            middle = (too_little + turnover.of(weights)) / 2
            found, its_error = tracker(middle)
            weights, too_little = (found, too_little) if its_error <= cap else (weights, middle)
    if error > cap:
        raise InfeasibleError(
            f"With {position_keys(limits)}, the least tracking error found is {error:.4g}, "
            f"and max_tracking_error is {cap:g}. Loosen one of them."
        )
    return solve_convex(risk, on_sides(limits, np.sign(weights)), weights).weights

"""A covariance, an objective and limits in, weights out."""

from backtester.portfolio.agreement import ask_cvxpy
from backtester.portfolio.arithmetic import check_arithmetic
from backtester.portfolio.convex import Solution
from backtester.portfolio.limits import Limits
from backtester.portfolio.risk import Risk
from backtester.portfolio.solution import candidate_weights, check_feasible, nearest_allowed, solve

__all__ = [
    "Limits",
    "Risk",
    "Solution",
    "ask_cvxpy",
    "candidate_weights",
    "check_arithmetic",
    "check_feasible",
    "nearest_allowed",
    "solve",
]

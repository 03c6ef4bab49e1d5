"""A covariance and limits in, the weights of least risk out."""

from backtester.portfolio.arithmetic import check_arithmetic
from backtester.portfolio.convex import Solution
from backtester.portfolio.limits import Limits
from backtester.portfolio.risk import Risk
from backtester.portfolio.solution import candidate_weights, check_feasible, solve

__all__ = [
    "Limits",
    "Risk",
    "Solution",
    "candidate_weights",
    "check_arithmetic",
    "check_feasible",
    "solve",
]

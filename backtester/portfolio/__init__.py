"""A covariance and limits in, minimum-variance weights out."""

from backtester.portfolio.limits import Distance, Group, Limits
from backtester.portfolio.minimum_variance import candidate_weights, held_weights
from backtester.portfolio.risk import Risk
from backtester.portfolio.statement import check_feasible, least_distance

__all__ = [
    "Distance",
    "Group",
    "Limits",
    "Risk",
    "candidate_weights",
    "check_feasible",
    "held_weights",
    "least_distance",
]

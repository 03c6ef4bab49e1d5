"""A covariance and limits in, the weights of least risk out."""

from typing import Any

from backtester.portfolio.arithmetic import check_arithmetic
from backtester.portfolio.convex import Solution
from backtester.portfolio.definition import check_feasible, nearest_feasible
from backtester.portfolio.limits import Distance, Limits
from backtester.portfolio.risk import Risk
from backtester.portfolio.solution import candidate_weights, solve

__all__ = [
    "Distance",
    "Limits",
    "Risk",
    "Solution",
    "candidate_weights",
    "check_arithmetic",
    "check_feasible",
    "solve",
]


# What follows serves engine/decision.py, and goes with it.
def held_weights(risk: Any, limits: Any) -> Any:
    return solve(risk, limits).weights


def least_distance(limits: Any, anchor: Any) -> float:
    return float(abs(nearest_feasible(limits, anchor) - anchor).sum())


def _init(self: Any, *given: Any, _whole: Any = Limits.__init__, **named: Any) -> None:
    if distances := named.pop("distances", None):
        named["turnover"] = distances[-1]
    _whole(self, *given, **named)


Limits.__init__ = _init  # type: ignore[method-assign]
Limits.check_arithmetic = check_arithmetic  # type: ignore[attr-defined]

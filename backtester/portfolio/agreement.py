"""cvxpy's second opinion on the fast route."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from backtester.errors import NumericalError
from backtester.portfolio import definition
from backtester.portfolio.limits import TOLERANCE, Limits
from backtester.portfolio.modelling import cvxpy
from backtester.portfolio.objectives.base import Rule
from backtester.portfolio.risk import Risk
from backtester.portfolio.solution import solve

SAME_WEIGHT = 1e-4
SAME_VALUE = 1e-6


class Agreement(NamedTuple):
    finding: str
    """What cvxpy found, as the end of a sentence."""
    overruled: bool = False


def ask_cvxpy(risk: Risk, limits: Limits) -> Agreement:
    """Solve the convex problem by both routes, and hold the fast weights to cvxpy's limits."""
    limits = limits.convex()
    fast = solve(risk, limits)
    if fast.route == "cvxpy":
        return Agreement("it was the solver there already")
    reachable = limits.allowing_trades_to(fast.weights) if fast.cap_raised else limits
    w = cvxpy().Variable(len(fast.weights), value=fast.weights)
    allowed = TOLERANCE * np.sqrt(len(fast.weights))
    for name, constraints in definition.named_constraints(w, reachable, risk).items():
        own = (each for each in constraints if len(each.variables()) == 1)
        if any(np.max(each.violation()) > allowed for each in own):
            return Agreement(f"it found that the fast route broke the limit '{name}'", True)
    if fast.route == "none":
        return Agreement("the rule's weights met its every limit, so nothing was left to solve")
    try:
        whole = solve(risk, replace(limits, presolve=False))
    except NumericalError:
        return Agreement("its solver did not converge, though the fast route met every limit")
    difference = np.abs(fast.weights - whole.weights).max()
    finding = f"no weight differed from the fast route's by more than {max(difference, 1e-16):.1g}"
    ours = theirs = np.nan
    if not (isinstance(limits.objective, Rule) or fast.fallback or whole.fallback):
        ours, theirs = (limits.objective.value(s.weights, risk, limits) for s in (fast, whole))
    if difference > SAME_WEIGHT and not ours <= theirs + SAME_VALUE * abs(theirs):
        return Agreement(f"it did better, with weights up to {difference:.1g} away", True)
    return Agreement(finding)

"""Which assets to hold, as a mixed-integer linear programme. It knows nothing of risk."""

from dataclasses import replace

import numpy as np

from backtester.linalg import Array
from backtester.portfolio.definition import conflict, minimize, named_constraints
from backtester.portfolio.limits import Limits
from backtester.portfolio.modelling import cvxpy

LARGEST_POSITION = 10.0
"""Stands in for a missing bound."""


def permitted_sides(limits: Limits, wanted: Array) -> Array:
    """Sides on which the linear limits can be met, max_turnover aside.

    Under a turnover cap they are those that need the least trading, and otherwise those that cover
    most of the wanted weights.
    """
    cp = cvxpy()
    w = cp.Variable(len(wanted))
    long, short = (cp.Variable(len(wanted), boolean=True) for _ in range(2))
    caps = np.clip(limits.upper, 0, LARGEST_POSITION if (limits.lower < 0).any() else 1)
    floors = np.clip(limits.lower, -LARGEST_POSITION, 0)
    linked = [
        w <= cp.multiply(caps, long),
        w >= cp.multiply(floors, short),
        long + short <= 1,
        short <= (floors < 0),
    ]
    convex = named_constraints(w, replace(limits, turnover=None))
    named = {k: v for k, v in convex.items() if cp.Problem(cp.Minimize(0), v).is_lp()}
    if least := limits.min_position:
        named[f"min_position {least:g}"] = [
            *linked,
            w <= cp.multiply(caps, long) - least * short,
            w >= cp.multiply(floors, short) + least * long,
        ]
    if most := limits.max_assets:
        named[f"max_assets {most}"] = [*linked, cp.sum(long + short) <= most]
    objective = -wanted @ (long - short)
    if limits.turnover and limits.turnover.cap < np.inf:
        objective = cp.norm1(w - limits.turnover.anchor)
    if minimize(objective, w, named) is None:
        raise conflict(w, named)
    return np.round(long.value - short.value)

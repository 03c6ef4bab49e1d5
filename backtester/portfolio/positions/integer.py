"""Which assets to hold, as a mixed-integer linear programme. It knows nothing of risk."""

from dataclasses import replace
from typing import Any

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
    convex = named_constraints(w, replace(limits, turnover=None))
    linear = {
        name: each for name, each in convex.items() if cp.Problem(cp.Minimize(0), each).is_lp()
    }

    def named(floors: Array | float, caps: Array | float) -> dict[str, list[Any]]:
        def sized(least: float) -> list[Any]:
            return [
                w <= cp.multiply(caps, long) - least * short,
                w >= cp.multiply(floors, short) + least * long,
                long + short <= 1,
            ]

        integer = {}
        if least := limits.min_position:
            integer[f"min_position {least:g}"] = sized(least)
        if most := limits.max_assets:
            integer[f"max_assets {most}"] = [*sized(0), cp.sum(long + short) <= most]
        return linear | integer

    objective = -wanted @ (long - short)
    if limits.turnover and limits.turnover.cap < np.inf:
        objective = cp.norm1(w - limits.turnover.anchor)
    floors = np.clip(limits.lower, -LARGEST_POSITION, 0)
    caps = np.clip(limits.upper, 0, min(limits.budget - floors.sum(), LARGEST_POSITION))
    if minimize(objective, w, named(floors, caps)) is None:
        # With the bounds built into these constraints, a conflict would not name them.
        raise conflict(w, named(-LARGEST_POSITION, LARGEST_POSITION))
    return np.round(long.value - short.value * (floors < 0))

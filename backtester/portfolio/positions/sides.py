"""The convex problem that is left once it is settled which assets are held."""

from dataclasses import replace

import numpy as np

from backtester.errors import InfeasibleError, NumericalError
from backtester.linalg import Array
from backtester.portfolio.convex import defined, presolved
from backtester.portfolio.limits import Bound, Limits
from backtester.portfolio.objectives.base import NoOptimumError
from backtester.portfolio.risk import Risk

OPEN = np.nan
"""An asset's side is 1 for long, −1 for short, 0 for not held, or still open."""


def position_keys(limits: Limits) -> str:
    keys = {"min_position": limits.min_position, "max_assets": limits.max_assets}
    return " and ".join(f"{key} {value:g}" for key, value in keys.items() if value)


def on_sides(limits: Limits, sides: Array) -> Limits:
    least = limits.min_position
    lower = np.where(sides >= 0, sides * least, -np.inf)
    upper = np.where(sides <= 0, sides * least, np.inf)
    bounds = (
        *limits.bounds,
        Bound(f"the assets that were chosen for {position_keys(limits)}", lower, upper),
    )
    return replace(limits.convex(), bounds=bounds)


def best_on_sides(risk: Risk, limits: Limits, sides: Array, guess: Array) -> Array | None:
    """None if there is no portfolio. The presolve's word is taken for that: this is only a try."""
    limits = on_sides(limits, sides)
    if (limits.lower > limits.upper + 1e-12).any():
        return None
    try:
        found = presolved(risk, limits, guess) or defined(risk, limits)
    except (InfeasibleError, NumericalError, NoOptimumError):
        return None
    return found.weights if found else None

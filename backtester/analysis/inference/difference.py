"""What every test of a difference returns."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from backtester.linalg import Array

LEVEL = 0.05
NEGLIGIBLE = 1e-6
"""A difference that is no larger than a solver's tolerance is none."""


class Difference(NamedTuple):
    """An estimate, its interval, and the two-sided p-value of no difference, if tested."""

    estimate: float
    low: float = np.nan
    high: float = np.nan
    p_value: float = np.nan


def studentized(difference: Array | float, error: Array | float) -> Array:
    size = np.abs(difference)
    return np.where(size > NEGLIGIBLE, size, 0) / np.maximum(error, 1e-100)


def t_test(estimate: float, error: float, degrees: float, level: float) -> Difference:
    margin = -stdtrit(degrees, level / 2) * error
    p_value = 2 * stdtr(degrees, -studentized(estimate, error))
    return Difference(estimate, estimate - margin, estimate + margin, p_value)

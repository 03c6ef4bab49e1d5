"""Figures of merit of simple returns. Time is the last axis, and NaN is a period not lived."""

import numpy as np

from backtester.linalg import Array

NO_VOLATILITY = 1e-13
"""A standard deviation below this is the rounding error of a constant return."""


def ratio(top: Array, bottom: Array) -> Array:
    """The quotient, or NaN where the divisor is not positive."""
    return top / np.where(bottom > 0, bottom, np.nan)


def periods(returns: Array) -> Array:
    return (~np.isnan(returns)).sum(axis=-1)


def mean(returns: Array) -> Array:
    return ratio(np.nansum(returns, axis=-1), periods(returns))


def deviation(returns: Array) -> Array:
    """The standard deviation, with divisor n − 1."""
    squares = np.nansum((returns - mean(returns)[..., None]) ** 2, axis=-1)
    spread = np.sqrt(ratio(squares, periods(returns) - 1))
    return np.where(spread < NO_VOLATILITY, 0.0, spread)


def floored_log(volatility: Array) -> Array:
    return np.log(np.maximum(volatility, NO_VOLATILITY))


def sharpe(excess: Array) -> Array:
    """The Sharpe ratio of one period, not annualized."""
    return ratio(mean(excess), deviation(excess))


def wealth(returns: Array) -> Array:
    """What 1 grows to, beginning with the 1 itself."""
    return np.insert(np.nancumprod(1 + returns, axis=-1), 0, 1.0, axis=-1)


def drawdown(wealth: Array) -> Array:
    """The share of the highest wealth so far that has been lost."""
    return 1 - wealth / np.maximum.accumulate(wealth, axis=-1)


def ruined(returns: Array) -> np.ndarray:
    """Whether all was lost, within these periods or before them."""
    return np.asarray(~(returns > -1).all(axis=-1))

"""A portfolio's forecast volatility, from its strategy's own past returns.

An estimator's figure for the portfolio that it chose is too low, because the optimizer picks its
errors. What the strategy has earned out of sample has no such bias.
"""

import numpy as np

from backtester.data.market import Frequency
from backtester.data.periods import History, Rows
from backtester.linalg import Array

MEMORY = {"daily": 252, "weekly": 78, "monthly": 36}
"""How many of the source's rows count."""
HALF_LIVES = {"daily": (10, 120), "weekly": (4, 26), "monthly": (3, 18)}
MARGIN = 1.05
"""A forecast that is right on average is too low where it matters: 1/σ̂² is convex."""


def recency(frequency: Frequency) -> Array:
    """The weights of past squared returns, the oldest first: a mix of two exponential means."""
    age = np.arange(MEMORY[frequency])[::-1]
    decays = [0.5 ** (age / half_life) for half_life in HALF_LIVES[frequency]]
    return np.mean([decay / decay.sum() for decay in decays], axis=0)


def forecast_volatility(
    history: History, returns: Array, start: int, rows: Rows, assets: Rows
) -> Array:
    """Annual, at each of these rows, for a strategy whose ``returns`` begin after ``start``.

    Before that, equal weights on the ``assets`` of its first rebalance stand in for it.
    """
    weights = recency(history.frequency)
    base = 0 if history.from_prices else -1
    before = np.arange(max(rows[0] - len(weights), base), min(start + 1, len(returns)))
    with np.errstate(invalid="ignore", divide="ignore"):
        moves = history.returns(before, assets)
    listed = history.alive[before[:-1]].take(assets, axis=1)
    stand_in = np.where(listed, moves, 0).sum(axis=1) / np.maximum(listed.sum(axis=1), 1)
    squares = np.append(stand_in, returns[start + 1 :]) ** 2
    forecasts = []
    for row in rows:
        past = squares[max(row - before[0] - len(weights), 0) : row - before[0]]
        recent = weights[-len(past) :]
        forecasts.append(recent @ past / recent.sum())
    return MARGIN * np.sqrt(rows_a_year(history, rows) * forecasts)


def rows_a_year(history: History, rows: Rows) -> Array:
    """Of the source, as of each of these rows, so that later ones change no annual figure."""
    spans = np.column_stack([rows - MEMORY[history.frequency], rows])
    return np.array([history.periods_per_year(history.frequency, span) for span in spans])

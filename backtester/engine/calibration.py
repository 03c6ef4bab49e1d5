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


class Calibration:
    """For a strategy that first decides at one row, and whose returns begin after ``start``.

    Before that, equal weights on the ``assets`` of its first rebalance stand in for it.
    """

    def __init__(self, history: History, first_row: int, start: int, assets: Rows) -> None:
        self._history, self._weights = history, recency(history.frequency)
        self._base = max(first_row - len(self._weights), 0 if history.from_prices else -1)
        before = np.arange(self._base, min(start + 1, len(history.days)))
        with np.errstate(invalid="ignore", divide="ignore"):
            moves = history.returns(before, assets)
        listed = history.alive[before[:-1]].take(assets, axis=1)
        self._stand_in = np.where(listed, moves, 0).sum(axis=1) / np.maximum(listed.sum(axis=1), 1)
        self._start = start

    def at(self, row: int, returns: Array) -> float:
        """The annual volatility, from the strategy's returns up to this row."""
        past = np.append(self._stand_in[: row - self._base], returns[self._start + 1 : row + 1])
        squares = past[-len(self._weights) :] ** 2
        recent = self._weights[-len(squares) :]
        per_year = rows_a_year(self._history, np.array([row]))[0]
        return MARGIN * float(np.sqrt(per_year * (recent @ squares) / recent.sum()))


def rows_a_year(history: History, rows: Rows) -> Array:
    """The source's rows in a year as of each of these rows: later ones change no figure."""
    spans = np.column_stack([rows - MEMORY[history.frequency], rows])
    return np.array([history.periods_per_year(history.frequency, span) for span in spans])

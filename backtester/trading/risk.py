"""The risk of portfolios that have no past of their own: what is held, and what is proposed.

Each is run through its assets' recent returns. That flatters a portfolio which was fitted to them,
by a factor that the strategy's calibrated forecast reveals. So each is raised by that factor, to
the extent that it overlaps the strategy's own portfolio.
"""

import numpy as np

from backtester.data.periods import History
from backtester.engine.calibration import MARGIN, recency, rows_a_year
from backtester.linalg import Array


class RecentRisk:
    def __init__(self, history: History) -> None:
        last, weights = len(history.days) - 1, recency(history.frequency)
        closes = np.arange(max(last - len(weights), 0), last + 1)
        with np.errstate(invalid="ignore", divide="ignore"):
            returns = history.returns(closes, np.arange(len(history.assets)))
        weights = weights[-len(returns) :] / weights[-len(returns) :].sum()
        scale = MARGIN * np.sqrt(weights * rows_a_year(history, closes[-1:]))
        self._rows = scale[:, None] * np.nan_to_num(returns, posinf=0.0)

    def sources(self, weights: Array) -> Array:
        """Each asset's part of the annual variance."""
        return weights * (self._rows.T @ (self._rows @ weights))

    def volatility(self, weights: Array, own: Array, forecast: float) -> float:
        """``own`` is the strategy's portfolio in the backtest, and ``forecast`` its volatility."""
        overlap = 1 - np.abs(weights - own).sum() / (np.abs(weights).sum() + np.abs(own).sum())
        recent, flattered = (np.linalg.norm(self._rows @ each) for each in (weights, own))
        return float(recent * (forecast / flattered) ** overlap) if flattered else forecast

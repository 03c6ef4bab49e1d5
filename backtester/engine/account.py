"""One strategy's wealth: trades, costs and drift."""

import numpy as np

from backtester.config.study import Costs
from backtester.data.periods import PERIODS_PER_YEAR
from backtester.engine.decision import Decision, Holdings
from backtester.engine.study import Rebalance, Study
from backtester.linalg import Array


class Account:
    """Starts in cash. Holdings are fractions of wealth, so a fee is paid from all of them alike."""

    def __init__(self, study: Study, costs: Costs) -> None:
        self.study = study
        self.trade_cost = costs.trade_rate
        self.borrow_rate = costs.borrow_bps / 10_000
        self.weights = np.zeros(len(study.history.assets))
        self.ruined = False
        self._period = 0
        self._left_after_trading = 1.0
        after_last_quote = np.searchsorted(study.closes, study.history.final_rows) + 1
        self._delisting_period = np.where(study.history.delisted, -1, after_last_quote)

    def holdings(self, rebalance: Rebalance) -> Holdings | None:
        if not self.weights.any():
            return None
        forced = np.abs(np.delete(self.weights, rebalance.assets)).sum()
        return Holdings(self.weights[rebalance.assets], float(forced), self.trade_cost)

    def trade(self, rebalance: Rebalance, decision: Decision) -> float:
        """Move to the decision's weights, and return the turnover."""
        target = np.zeros(len(self.weights))
        target[rebalance.assets[np.asarray(decision["held"])]] = decision["weights"]
        turnover = float(np.abs(target - self.weights).sum())
        # A forced sale is no escape from a delisting return that falls due in the next period.
        due = self._delisting_period == rebalance.period + 1
        due[rebalance.assets] = False
        settled = 1 + self.study.delisting_return * self.weights[due].sum()
        self._left_after_trading = max(1 - self.trade_cost * turnover, 0) * settled
        self.weights, self._period = target, rebalance.period
        return turnover

    def hold(self, until: int) -> Array:
        """The net return of each period after the last trade, up to ``until`` or to ruin."""
        held = np.flatnonzero(self.weights)
        periods = np.arange(self._period, until + 1)
        closes = self.study.closes[periods]
        levels = self.study.history.levels[np.ix_(closes, held)]
        values = self.weights[held] * levels / levels[0]
        if self.study.delisting_return:
            due = self._delisting_period[held]
            values[(due > self._period) & (due <= periods[:, None])] *= (
                1 + self.study.delisting_return
            )
        wealth = values.sum(axis=1)
        gains = wealth[1:]
        if self.borrow_rate:
            shorts = -np.minimum(values[:-1], 0).sum(axis=1)
            gains = gains - self.borrow_rate * self._years(closes) * shorts
        with np.errstate(divide="ignore", invalid="ignore"):
            growth = gains / wealth[:-1]
        growth[0] = max(growth[0], 0) * self._left_after_trading
        if (lost := growth <= 0).any():
            self.ruined = True
            return np.append(growth[: lost.argmax()] - 1, -1.0)
        self.weights[held] = values[-1] / wealth[-1]
        return growth - 1

    def _years(self, closes: np.ndarray) -> Array | float:
        if self.study.frequency in PERIODS_PER_YEAR:
            return 1 / PERIODS_PER_YEAR[self.study.frequency]
        return np.diff(self.study.history.days[closes]).astype(float) / 365


def holding_ends(study: Study, rebalances: list[Rebalance]) -> list[int]:
    """The period up to which each rebalance's portfolio is held."""
    return [*(rebalance.period for rebalance in rebalances[1:]), len(study.closes) - 1]

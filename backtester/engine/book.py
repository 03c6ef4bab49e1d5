"""Book: a backtest's decisions become returns, each at its scale and with its forecast."""

from typing import NamedTuple

import numpy as np

from backtester.data.periods import History, Periods, Rows
from backtester.engine.allocate import Decision, target_of
from backtester.engine.backtest import Backtest, Rebalance, StartingWeights
from backtester.engine.calibration import Calibration
from backtester.engine.events import at_rebalance
from backtester.engine.ledger import Ledger
from backtester.engine.plan import Plan
from backtester.linalg import Array


class BacktestResult(NamedTuple):
    """A backtest that has been run. Each list has an entry for each decision before any ruin."""

    backtest: Backtest
    decisions: list[Decision]
    rows: Rows
    """The rows of the source at whose closes they were made."""
    targets: list[tuple[Rows, Array]]
    """The columns of the assets to hold, and their weights."""
    ledger: Ledger
    forecasts: Array
    """Annual volatility, calibrated."""


class Book:
    """A backtest's ledger. Under ``target_volatility`` a second ledger holds the unscaled
    portfolio, whose forecast sets the scale.
    """

    def __init__(
        self, history: History, periods: Periods, backtest: Backtest, delisting_return: float
    ) -> None:
        strategy, first = backtest.strategy, backtest.rebalances[0]
        self.backtest, self.mandate = backtest, strategy.mandate
        self.ledger = self._unscaled = Ledger(history, periods, strategy.costs, delisting_return)
        if self.mandate.target_volatility:
            self._unscaled = Ledger(history, periods, strategy.costs, delisting_return)
        self._calibration = Calibration(history, first.row, first.row + strategy.lag, first.assets)
        self.forecasts: list[float] = []

    def advance(self, rebalance: Rebalance) -> bool:
        """Keep the books up to this rebalance, and say whether any wealth is left."""
        self.ledger.advance(rebalance.row)
        # The unscaled portfolio only feeds the forecast, so after a ruin it starts again.
        while self._unscaled is not self.ledger:
            self._unscaled.advance(rebalance.row)
            if not self._unscaled.ruined:
                break
            self._unscaled.start_again()
        return not self.ledger.ruined

    def holdings(self, rebalance: Rebalance) -> StartingWeights:
        """What the decision trades from: the account's, or else the backtest's own."""
        real = self._starts_from_real_holdings(rebalance)
        weights = self.backtest.holdings if real else self.ledger.expected
        assert weights is not None
        kept = self.backtest.kept if real else None
        return StartingWeights(weights, kept, self._scale(rebalance, weights))

    def trade(self, rebalance: Rebalance, decision: Decision) -> Decision:
        """Place the decision's order, and give the decision as it was scaled."""
        row, scale = rebalance.row + self.backtest.strategy.lag, 1.0
        assets, weights = target_of(rebalance, decision)
        if self._unscaled is not self.ledger:
            if self.mandate.follows_holdings or self._starts_from_real_holdings(rebalance):
                scale = self.holdings(rebalance).scale
            else:
                scale = self._scale(rebalance, None)
            scale = min(scale, self._greatest_scale(np.abs(weights).sum()))
            self._unscaled.order(row, assets, weights)
            decision = self._scaled(decision, scale)
        self.ledger.order(row, assets, scale * weights)
        self.forecasts.append(scale * self._calibration.at(rebalance.row, self._unscaled.returns))
        return decision

    def _starts_from_real_holdings(self, rebalance: Rebalance) -> bool:
        return self.backtest.holdings is not None and rebalance is self.backtest.rebalances[-1]

    def _scale(self, rebalance: Rebalance, held: Array | None) -> float:
        """Target over forecast. From holdings, the change of scale may use half of max_turnover."""
        mandate = self.mandate
        if not mandate.target_volatility:
            return 1.0
        forecast = self._calibration.at(rebalance.row, self._unscaled.returns)
        scale = mandate.target_volatility / max(forecast, 1e-9)
        if held is None:
            return scale
        gross = mandate.budget
        if (net := held.sum()) > 0:
            gross *= np.abs(held).sum() / net
            if mandate.max_turnover is not None:
                now, reach = net / mandate.budget, mandate.max_turnover / 2 / gross
                scale = min(max(scale, now - reach), now + reach)
        return float(min(scale, self._greatest_scale(gross)))

    def _greatest_scale(self, gross: float) -> float:
        """Without max_leverage, the scale stops at 1."""
        return self.mandate.max_leverage / gross if self.mandate.max_leverage and gross else 1.0

    def _scaled(self, decision: Decision, scale: float) -> Decision:
        """Leverage and turnover are limits on what is really held. The others are on the mix."""
        caps = {
            "max_leverage": self.mandate.max_leverage,
            "max_turnover": self.mandate.max_turnover,
        }
        exposures = [
            (name, scale * value, low, caps[name] or 0.0)
            if name in caps
            else (name, value, low, high)
            for name, value, low, high in decision["exposures"]
        ]
        info = {
            "predicted_volatility": scale * decision["info"]["predicted_volatility"],
            "scale": scale,
            "target_volatility": self.mandate.target_volatility,
        }
        return decision | Decision(
            weights=scale * np.asarray(decision["weights"], dtype=float),
            info=decision["info"] | info,
            exposures=exposures,
        )


def booked(plan: Plan, backtest: Backtest, decisions: list[Decision]) -> BacktestResult:
    book = Book(plan.history, plan.periods, backtest, plan.config.data.delisting_return)
    ledger, universe = book.ledger, plan.settings[backtest.strategy.setting].universe
    scaled, targets = [], []
    for rebalance, decision in zip(backtest.rebalances, decisions, strict=False):
        if not book.advance(rebalance):
            break
        ledger.events += at_rebalance(
            plan.eligibility, universe, rebalance, ledger.weights, decision
        )
        scaled.append(book.trade(rebalance, decision))
        targets.append(target_of(rebalance, scaled[-1]))
    ledger.advance(int(plan.periods.closes[-1]))
    rows = np.array([rebalance.row for rebalance in backtest.rebalances[: len(targets)]])
    return BacktestResult(backtest, scaled, rows, targets, ledger, np.array(book.forecasts))

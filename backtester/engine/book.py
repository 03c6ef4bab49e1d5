"""Book: a backtest's decisions become returns, and each gets its forecast and its outcome."""

from typing import NamedTuple

import numpy as np

from backtester.data.periods import Rows
from backtester.engine.allocate import Decision, target_of
from backtester.engine.backtest import Backtest
from backtester.engine.calibration import forecast_volatility
from backtester.engine.events import at_rebalance
from backtester.engine.ledger import Ledger
from backtester.engine.plan import Plan
from backtester.linalg import Array


class BacktestResult(NamedTuple):
    """A backtest that has been run. Each list has an entry for each decision before any ruin."""

    backtest: Backtest
    decisions: list[Decision]
    rows: Rows
    """At whose closes they were made."""
    targets: list[tuple[Rows, Array]]
    """The columns of the assets to hold, and their weights."""
    ledger: Ledger
    forecasts: Array
    """Annual volatility, calibrated."""


def book(plan: Plan, backtest: Backtest, decisions: list[Decision]) -> BacktestResult:
    strategy = backtest.strategy
    ledger = Ledger(plan.history, plan.periods, strategy.costs, plan.config.data.delisting_return)
    universe, targets = plan.settings[strategy.setting].universe, []
    for rebalance, decision in zip(backtest.rebalances, decisions, strict=False):
        ledger.advance(rebalance.row)
        if ledger.ruined:
            break
        ledger.events += at_rebalance(
            plan.eligibility, universe, rebalance, ledger.weights, decision
        )
        targets.append(target_of(rebalance, decision))
        ledger.order(rebalance.row + strategy.lag, *targets[-1])
    ledger.advance(int(plan.periods.closes[-1]))
    rows = np.array([rebalance.row for rebalance in backtest.rebalances[: len(targets)]])
    start, assets = rows[0] + strategy.lag, backtest.rebalances[0].assets
    forecasts = forecast_volatility(plan.history, ledger.returns, start, rows, assets)
    return BacktestResult(backtest, decisions[: len(targets)], rows, targets, ledger, forecasts)

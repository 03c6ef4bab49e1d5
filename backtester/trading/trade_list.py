"""One strategy's trades, with all that a manager checks before sending them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from backtester.engine.backtest import Backtest
from backtester.engine.book import BacktestResult
from backtester.engine.plan import Plan
from backtester.portfolio.limits import TOLERANCE
from backtester.trading.account import Account
from backtester.trading.risk import RecentRisk

DUST = 1e-12


@dataclass(frozen=True, eq=False)
class TradeList:
    backtest: Backtest
    table: pd.DataFrame
    """By asset that is held or bought: held, target, trade, shares, note, and its shares of the
    variance, risk_before and risk_after."""
    sectors: pd.DataFrame
    """By group of the mandate: the totals of the same."""
    limits: pd.DataFrame
    """limit, value, low, high and binds."""
    volatility_before: float
    volatility_after: float
    cap_raised: bool

    @classmethod
    def of(
        cls,
        plan: Plan,
        account: Account,
        real: BacktestResult,
        own: BacktestResult,
        risk: RecentRisk,
    ) -> Self:
        """``real`` decided last from the account's holdings, and ``own`` from the backtest's."""
        strategy, known = real.backtest.strategy, len(plan.history.assets)
        held, target, reference = account.weights, _target(account, real), _target(account, own)
        trade = (target - held).mask(lambda each: each.abs() < DUST, 0.0)
        table = pd.DataFrame({"held": held, "target": target, "trade": trade})
        table["shares"] = account.whole_shares(held + trade, strategy.costs.trade_rate)
        table["note"] = _notes(plan, real, len(table))
        volatilities = []
        for name, weights in ("risk_before", held), ("risk_after", target):
            covered = weights.to_numpy()[:known]
            sources = np.pad(risk.sources(covered), (0, len(table) - known))
            table[name] = sources / (sources.sum() or np.nan)
            volatilities.append(
                risk.volatility(covered, reference.to_numpy()[:known], own.forecasts[-1])
            )
        table = table[(held != 0) | (target != 0)].rename_axis("asset")
        amounts = table.drop(columns=["shares", "note"])
        groups = strategy.mandate.groups.members if strategy.mandate.groups else {}
        sectors = {name: amounts[amounts.index.isin(each)].sum() for name, each in groups.items()}
        decision = real.decisions[-1]
        limits = pd.DataFrame(decision["exposures"], columns=["limit", "value", "low", "high"])
        room = np.fmin(limits["value"] - limits["low"], limits["high"] - limits["value"])
        return cls(
            real.backtest,
            table,
            pd.DataFrame(sectors, amounts.columns).T.rename_axis("group"),
            limits.assign(binds=room <= TOLERANCE),
            volatilities[0],
            volatilities[1],
            decision["cap_raised"],
        )

    @property
    def turnover(self) -> float:
        return float(self.table["trade"].abs().sum())

    @property
    def cost(self) -> float:
        """As a share of wealth."""
        return self.backtest.strategy.costs.trade_rate * self.turnover


def _target(account: Account, books: BacktestResult) -> pd.Series:
    target = np.zeros(len(account.weights))
    target[books.targets[-1][0]] = books.targets[-1][1]
    return pd.Series(target, account.weights.index)


def _notes(plan: Plan, books: BacktestResult, count: int) -> np.ndarray:
    """Why an asset cannot be bought, or cannot be traded at once."""
    row, universe = books.rows[-1], plan.settings[books.backtest.strategy.setting].universe
    tests = plan.eligibility.tests(row, universe)
    tests["no quote on the last date"] = plan.history.quoted[row]
    notes = np.select([~passed for passed in tests.values()], list(tests), "")
    return np.append(notes, ["not in the data"] * (count - len(notes)))

"""One strategy's orders, with all that a manager checks before sending them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import pandas as pd

from backtester.analysis.portfolios import room_to_limit
from backtester.engine.backtest import Backtest
from backtester.engine.book import BacktestResult
from backtester.engine.plan import Plan
from backtester.engine.preflight import groups_of
from backtester.trading.account import Account
from backtester.trading.compliance import Compliance
from backtester.trading.risk import RecentRisk
from backtester.trading.rounding import Rounding

DUST = 1e-9
IN_MONEY = ["shares", "price", "amount", "shares_before", "shares_after"]


@dataclass(frozen=True, eq=False)
class TradeList:
    backtest: Backtest
    table: pd.DataFrame
    """By asset that is held or wanted: held, target, trade and ``IN_MONEY``; order and after, which
    are the trade and the weight once rounded; note; and risk_before and risk_after, its shares of
    the variance."""
    sectors: pd.DataFrame
    """By group of the mandate: the totals of the same."""
    limits: pd.DataFrame
    """By limit and asset: before, after, low, high and room."""
    breaches_before: list[str]
    breaches_after: list[str]
    binding: list[str]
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
        kept: pd.Series,
        min_order: float,
        risk: RecentRisk,
    ) -> Self:
        """``real`` decided last from the account's holdings, and ``own`` from the backtest's.

        ``kept`` gives the reason for each holding that stays.
        """
        strategy, known = real.backtest.strategy, len(plan.history.assets)
        held, reference = account.weights, _target(account, own).to_numpy()[:known]
        target = _around(_target(account, real), held.loc[kept.index], real)
        target = target.mask((target - held).abs() < DUST, held)
        compliance = Compliance(plan.history, real, held)
        stays = held.index.isin(kept.index)
        rounding = partial(compliance.rounding, trade_rate=strategy.costs.trade_rate, kept=stays)
        table = _orders(account, target, rounding, min_order)
        table["note"] = _notes(plan, real, len(table))
        table.loc[kept.index, "note"] = kept
        volatilities = []
        for name, weights in ("risk_before", held), ("risk_after", table["after"]):
            covered = weights.to_numpy()[:known]
            sources = np.pad(risk.sources(covered), (0, len(table) - known))
            table[name] = sources / (sources.sum() or np.nan)
            volatilities.append(risk.volatility(covered, reference, own.forecasts[-1]))
        before = (held.to_numpy(), None)
        after = (table["after"].to_numpy(), table["order"].abs().sum())
        limits = compliance.standing(*after).rename(columns={"value": "after"})
        limits = limits.join(compliance.standing(*before)["value"].rename("before"))
        table = table[(held != 0) | (target != 0)]
        shares = table[["held", "after", "risk_before", "risk_after"]]
        groups = groups_of(strategy, plan.history)
        sectors = {name: shares[shares.index.isin(each)].sum() for name, each in groups.items()}
        decision = real.decisions[-1]
        binding = [n for n, *each in decision["exposures"] if not room_to_limit(*np.array(each))]
        return cls(
            real.backtest,
            table,
            pd.DataFrame(sectors, shares.columns).T.rename_axis("group"),
            limits,
            compliance.breaches(*before),
            compliance.breaches(*after),
            [name for name in binding if name != "kept holdings"],
            volatilities[0],
            volatilities[1],
            decision["cap_raised"],
        )

    @property
    def orders(self) -> pd.DataFrame:
        return self.table[self.table["order"] != 0]

    @property
    def turnover(self) -> float:
        return float(self.table["order"].abs().sum())

    @property
    def cost(self) -> float:
        """The orders' cost, as a share of wealth."""
        return self.backtest.strategy.costs.trade_rate * self.turnover


def _target(account: Account, result: BacktestResult) -> pd.Series:
    target = np.zeros(len(account.weights))
    target[result.targets[-1][0]] = result.targets[-1][1]
    return pd.Series(target, account.weights.index)


def _around(target: pd.Series, kept: pd.Series, result: BacktestResult) -> pd.Series:
    """With the holdings that stay. Weights from elsewhere share what those leave, pro rata."""
    rest = target.drop(kept.index)
    if not result.backtest.strategy.entry.estimator and rest.sum() > 0:
        rest *= max(target.sum() - kept.sum(), 0) / rest.sum()
    return pd.concat([rest, kept]).reindex(target.index)


def _orders(
    account: Account, target: pd.Series, rounding_of: Callable[..., Rounding], min_order: float
) -> pd.DataFrame:
    held, wealth = account.weights, account.wealth
    table = pd.DataFrame({"held": held, "target": target, "trade": target - held})
    if np.isnan(wealth):
        return table.assign(**dict.fromkeys(IN_MONEY, np.nan), order=table["trade"], after=target)
    closes = (target == 0) & (held != 0)
    # An asset without a price is ordered in money, by the millionth of the fund.
    lots = (account.prices / wealth).fillna(1e-6).mask(closes, held.abs()).to_numpy()
    rounding = rounding_of(target.to_numpy(), lots)
    counts = rounding.counts(min_order / wealth)
    order = counts * lots
    per_lot = (
        pd.Series(1.0, held.index).where(account.prices.notna()).mask(closes, account.shares.abs())
    )
    shares = (counts * per_lot).where(counts != 0, 0.0)
    after = (held + order) / (1 - rounding.trade_rate * np.abs(order).sum())
    return table.assign(
        shares=shares,
        price=account.prices.round(8),
        amount=(order * wealth).round(2),
        shares_before=account.shares,
        shares_after=(account.shares + shares).round(8),
        order=order,
        after=after.mask(after.abs() < DUST, 0.0),
    )


def _notes(plan: Plan, result: BacktestResult, count: int) -> np.ndarray:
    """Why an asset cannot be bought, or cannot be traded at once."""
    row, universe = result.rows[-1], plan.settings[result.backtest.strategy.setting].universe
    tests = plan.eligibility.tests(row, universe)
    tests["no quote on the last date"] = plan.history.quoted[row]
    notes = np.select([~passed for passed in tests.values()], list(tests), "")
    return np.append(notes, ["not in the data"] * (count - len(notes))).astype(object)

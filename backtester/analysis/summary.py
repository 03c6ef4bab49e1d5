"""The summary table: a row of annual figures for each strategy."""

import numpy as np
import pandas as pd

from backtester.analysis import metrics
from backtester.analysis.metrics import Array
from backtester.analysis.paths import Paths
from backtester.engine.record import Record

SAME_VOLATILITY = 1e-9
"""Volatilities closer than this, relative to their size, are tied."""


def summarize(record: Record) -> pd.DataFrame:
    """A row per strategy, or per setting and strategy. With draws, the means over them."""
    paths, trades = Paths.of(record), record.rebalances
    years = metrics.periods(paths.values) / paths.periods_per_year
    by_draw = performance(paths.values, paths)
    final_wealth = by_draw.pop("final_wealth")
    by_draw |= {
        "turnover": paths.total(trades, trades["turnover"]) / years,
        "final_wealth": final_wealth,
        "annual_cost": paths.total(trades, trades["cost"]) / years,
        "ruined": metrics.ruined(paths.values),
    }
    columns = {name: values.mean(axis=1) for name, values in by_draw.items()}
    if len(paths.draws):
        volatility = by_draw["annual_volatility"]
        columns["volatility_p10"], columns["volatility_p90"] = np.quantile(
            volatility, [0.1, 0.9], axis=1
        )
        columns["win_rate"] = wins(volatility, by_draw["ruined"]).mean(axis=1)
    index = pd.Index(paths.strategies, name="strategy")
    if paths.settings:
        index = pd.MultiIndex.from_product([paths.settings, index], names=["setting", "strategy"])
    return pd.DataFrame({name: values.ravel() for name, values in columns.items()}, index=index)


def performance(returns: Array, paths: Paths) -> dict[str, Array]:
    """The figures that need only returns, here on the dates of ``paths``."""
    wealth, per_year = metrics.wealth(returns), paths.periods_per_year
    sharpe = metrics.sharpe(returns - paths.risk_free) * np.sqrt(per_year)
    return {
        "annual_return": wealth[..., -1] ** (per_year / returns.shape[-1]) - 1,
        "annual_volatility": metrics.deviation(returns) * np.sqrt(per_year),
        "sharpe": np.where(metrics.ruined(returns), np.nan, sharpe),
        "max_drawdown": metrics.drawdown(wealth).max(axis=-1),
        "final_wealth": wealth[..., -1],
    }


def wins(volatility: Array, ruined: Array) -> Array:
    """1 for the least volatile survivor along the last axis. Tied ones share it."""
    risk = np.where(ruined | np.isnan(volatility), np.inf, volatility)
    least = np.isfinite(risk) & (risk <= risk.min(axis=-1, keepdims=True) * (1 + SAME_VOLATILITY))
    return least / np.maximum(least.sum(axis=-1, keepdims=True), 1)

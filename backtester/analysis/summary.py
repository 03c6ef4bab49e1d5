"""The summary table: a row of annual figures for each strategy."""

import numpy as np
import pandas as pd

from backtester.analysis import metrics
from backtester.analysis.inference.pairwise import contests
from backtester.analysis.paths import Paths
from backtester.engine.record import Record
from backtester.linalg import Array

SAME_VOLATILITY = 1e-9
"""Volatilities closer than this, relative to their size, are tied."""


def summarize(record: Record) -> pd.DataFrame:
    """A row per strategy, or per setting and strategy. With draws, the means over them."""
    paths, trades = Paths.of(record), record.rebalances
    books = paths.books
    years = metrics.periods(books.values) / books.periods_per_year
    by_draw = _performance(paths.values, books.values, paths)
    later = {name: by_draw.pop(name) for name in ("final_wealth", "mean_return")}
    by_draw |= {
        "turnover": metrics.ratio(paths.total(trades, trades["turnover"]), years),
        "final_wealth": later["final_wealth"],
        "annual_cost": metrics.ratio(paths.total(trades, trades["cost"]), years),
        "ruined": metrics.ruined(books.values),
    }
    columns = {name: values.mean(axis=1) for name, values in by_draw.items()}
    if len(paths.draws):
        deciles = np.quantile(by_draw["annual_volatility"], [0.1, 0.9], axis=1)
        columns["volatility_p10"], columns["volatility_p90"] = deciles
        columns["win_rate"] = wins(paths).mean(axis=1)
    columns["in_best_set"] = np.array([each.tests.in_best_set for each in contests(paths).values()])
    more = {"mean_return": later["mean_return"]} | _leverage(paths) | _relative(paths.relative)
    return _table(columns | {name: values.mean(axis=1) for name, values in more.items()}, paths)


def horizons(record: Record) -> pd.DataFrame:
    """Annual volatility, or tracking error if that is the objective, at each horizon.

    Parameters
    ----------
    record : Record
        A result's ``record``.

    Returns
    -------
    DataFrame
        The summary's rows by ``daily``, ``weekly`` and ``monthly``, as far as the source allows,
        in decimals.

    Examples
    --------
    >>> import backtester
    >>> config = {
    ...     "data": {"sample": "sp500"},
    ...     "universe": {"tickers": ["GE", "IBM", "KO"]},
    ...     "rebalance": "yearly",
    ...     "strategies": {"Sample": "sample"},
    ... }
    >>> list(horizons(backtester.run(config).record))
    ['daily', 'weekly', 'monthly']
    """
    paths = Paths.of(record)
    return _table({each.frequency: each.risk.mean(axis=1) for each in paths.horizons}, paths)


def benchmark_figures(paths: Paths) -> dict[str, float] | None:
    """The benchmark's own row of the summary, if it is known on every date."""
    returns, books = paths.relative.benchmark, paths.books.benchmark
    if returns is None or books is None or np.isnan(books).any():
        return None
    return {name: float(x) for name, x in _performance(returns, books, paths.relative).items()}


def wins(paths: Paths) -> Array:
    """By setting, draw and strategy: 1 for the least risky survivor. Tied ones share it."""
    risk = paths.risk
    risk = np.where(metrics.ruined(paths.books.values) | np.isnan(risk), np.inf, risk)
    least = np.isfinite(risk) & (risk <= risk.min(axis=-1, keepdims=True) * (1 + SAME_VOLATILITY))
    return least / np.maximum(least.sum(axis=-1, keepdims=True), 1)


def _performance(returns: Array, books: Array, paths: Paths) -> dict[str, Array]:
    """``returns`` are on the dates of ``paths``, and ``books`` on those of its books."""
    lived = metrics.periods(books)[..., None] > 0
    wealth, per_year = np.where(lived, metrics.wealth(books), np.nan), paths.periods_per_year
    sharpe = metrics.sharpe(returns - paths.risk_free) * np.sqrt(per_year)
    return {
        "annual_return": wealth[..., -1] ** (paths.books.periods_per_year / books.shape[-1]) - 1,
        "annual_volatility": metrics.deviation(returns) * np.sqrt(per_year),
        "sharpe": np.where(metrics.ruined(books), np.nan, sharpe),
        "max_drawdown": metrics.drawdown(wealth).max(axis=-1),
        "final_wealth": wealth[..., -1],
        "mean_return": metrics.mean(returns) * per_year,
    }


def _leverage(paths: Paths) -> dict[str, Array]:
    targets = paths.record.weights
    gross = paths.total(targets, targets["weight"].abs())
    short, held = paths.total(targets, targets["weight"] < 0), paths.total(targets, 1)
    return {
        "gross_leverage": metrics.ratio(gross, paths.rebalance_count),
        "short_share": metrics.ratio(short, held),
    }


def _relative(paths: Paths) -> dict[str, Array]:
    if paths.benchmark is None:
        return {}
    return metrics.against(paths.values, paths.benchmark, paths.periods_per_year)


def _table(columns: dict[str, Array], paths: Paths) -> pd.DataFrame:
    index = pd.Index(paths.strategies, name="strategy")
    if paths.settings:
        index = pd.MultiIndex.from_product([paths.settings, index], names=["setting", "strategy"])
    return pd.DataFrame({name: values.ravel() for name, values in columns.items()}, index=index)

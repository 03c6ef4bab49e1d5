"""What the portfolios held, how near their limits, and how much risk was expected of them."""

import numpy as np
import pandas as pd

from backtester.analysis.returns import ReturnPanel
from backtester.data.market import FINEST_FIRST
from backtester.linalg import Array

TOP_HOLDINGS = 6
GROUP = "group "
BINDS = 1e-6
"""A value this near its limit is on it."""


def forecasts(returns: ReturnPanel) -> pd.DataFrame:
    """Root mean squares of the volatilities that were forecast and realized at the rebalances.

    ``at_window`` is at the frequency that the estimator saw, since a daily covariance says
    nothing of how days add up to a month. It is NaN if the books are coarser than that.
    """
    fits = returns.record.rebalances
    names = ["forecast_volatility", "realized_volatility", "predicted_volatility"]
    table = fits.reindex(columns=names).astype(float)
    table["realized_over_forecast"] = table["realized_volatility"] / table["forecast_volatility"]
    figures = {name: np.sqrt(returns.average(table[name] ** 2)) for name in table}
    frequencies, volatility = (
        _window_frequencies(returns),
        np.full(returns.values.shape[:3], np.nan),
    )
    for frequency in FINEST_FIRST[FINEST_FIRST.index(returns.books.frequency) :]:
        if (seen := frequencies == frequency).any():
            volatility = np.where(seen[:, None], returns.at(frequency).volatility, volatility)
    figures["at_window"] = np.where(np.isnan(figures["predicted_volatility"]), np.nan, volatility)
    return returns.table({name: values.mean(axis=1) for name, values in figures.items()})


def _window_frequencies(returns: ReturnPanel) -> np.ndarray:
    """The frequency of the estimation window, by setting and strategy."""
    metadata = returns.metadata
    return np.array(
        [
            [
                setting.get(f"strategies.{label}.window.frequency")
                or (setting.get(f"strategies.{label}.window") or {}).get("frequency")
                or strategy.window_frequency
                for label, strategy in metadata.strategies.items()
            ]
            for setting in metadata.settings.values() or [{}]
        ]
    )


def top_holdings(returns: ReturnPanel) -> dict[str, pd.DataFrame]:
    """Dates by the largest holdings, in the first setting and draw. Equal weights have none."""
    holdings = {}
    weights = _first(returns.record.weights, returns, "setting", "draw")
    for strategy, own in weights.groupby("strategy", observed=True):
        table = own.pivot(index="date", columns="asset", values="weight")
        if (table.max(axis=1) - table.min(axis=1)).max() > 1e-9:
            top = table.abs().sum().sort_index().round(9).nlargest(TOP_HOLDINGS).index
            holdings[strategy] = table[top].fillna(0)
    return {label: holdings[label] for label in returns.strategies if label in holdings}


def latest_holdings(returns: ReturnPanel) -> pd.DataFrame:
    """In the first draw, each strategy's last targets, the largest first, and their forecast."""
    keys, weights = _row_keys(returns), returns.record.weights
    fits = _first(returns.record.rebalances, returns, "draw")
    fits = fits.reindex(columns=[*keys, "date", "forecast_volatility"])
    last = fits.sort_values("date", kind="stable").drop_duplicates(keys, keep="last")
    held = _first(weights[weights["date"] >= last["date"].min()], returns, "draw").merge(last)
    held = held.set_index(keys)[["date", "asset", "weight", "forecast_volatility"]]
    return _in_order(held, returns, held["weight"].abs().round(9))


def room_to_limit(value: Array, low: Array, high: Array) -> Array:
    """The distance to the nearer side: 0 on the limit, and negative beyond it. NaN is no side."""
    room = np.fmin(value - low, high - value)
    return np.where(np.abs(room) <= BINDS, 0, room)


def limits(returns: ReturnPanel) -> pd.DataFrame:
    """By strategy and limit: its latest standing in the first draw, and its record on all.

    ``binding`` and ``broken`` are shares of the rebalances.
    """
    keys = [*_row_keys(returns), "limit"]
    table = returns.record.exposures.reindex(
        columns=[*keys, "draw", "date", "value", "low", "high"]
    )
    room = room_to_limit(*table[["value", "low", "high"]].to_numpy(float).T)
    standing = table[keys].assign(least_room=room, binding=room == 0, broken=room < 0)
    found = standing[~np.isnan(room)].groupby(keys, sort=False, observed=True)
    history = found.agg({"least_room": "min", "binding": "mean", "broken": "mean"})
    latest = _first(table, returns, "draw").sort_values("date").drop_duplicates(keys, keep="last")
    joined = history.join(latest.set_index(keys)[["value", "low", "high"]])
    return _in_order(joined, returns, joined["binding"].astype(float))


def group_exposures(returns: ReturnPanel) -> dict[str, pd.DataFrame]:
    """In the first setting and draw, each group's rows of ``Record.exposures``."""
    table = _first(returns.record.exposures, returns, "setting", "draw")
    groups = table.groupby("limit", observed=True)
    return {name.removeprefix(GROUP): rows for name, rows in groups if name.startswith(GROUP)}


def flagged_holdings(returns: ReturnPanel) -> pd.DataFrame:
    """Each flagged move, and each pinned asset, where it weighed most. The largest moves first."""
    table = returns.record.flagged.astype({"weight": float, "contribution": float})
    table = table.assign(
        move=table["contribution"] / table["weight"],
        once=table["date"].where(table["kind"] != "pinned"),
    )
    table = table.sort_values(["contribution", "weight"], key=abs, ascending=False, kind="stable")
    columns = ["asset", "kind", "move", "strategy", "weight", "contribution"]
    return table.drop_duplicates(["asset", "once"]).set_index("date")[columns]


def _first(table: pd.DataFrame, returns: ReturnPanel, *keys: str) -> pd.DataFrame:
    """The rows of the first "setting", the first "draw", or both."""
    for key, labels in (("setting", returns.settings), ("draw", returns.draws)):
        if key in keys and len(labels) and len(table):
            table = table[table[key] == labels[0]]
    return table


def _row_keys(returns: ReturnPanel) -> list[str]:
    return ["setting", "strategy"] if returns.settings else ["strategy"]


def _in_order(table: pd.DataFrame, returns: ReturnPanel, size: pd.Series) -> pd.DataFrame:
    """The rows in the config's order of settings and strategies, and then the largest first."""
    orders = {"strategy": returns.strategies, "setting": returns.settings}
    levels = {key: table.index.get_level_values(key) for key in reversed(_row_keys(returns))}
    places = [pd.Index(orders[key]).get_indexer(labels) for key, labels in levels.items()]
    return table.iloc[np.lexsort([-size, *places])]

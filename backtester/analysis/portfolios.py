"""What the portfolios held, how near their limits, and how much risk was expected of them."""

import numpy as np
import pandas as pd

from backtester.analysis.paths import Paths
from backtester.data.market import FINEST_FIRST
from backtester.linalg import Array

TOP_HOLDINGS = 6
GROUP = "group "
BINDS = 1e-6
"""A value this near its limit is on it."""


def forecasts(paths: Paths) -> pd.DataFrame:
    """By strategy, root mean squares over the rebalances, and the volatility to hold each against.

    ``at_window`` is at the frequency that the estimator saw, since a daily covariance says
    nothing of how days add up to a month. It is NaN if the books are coarser than that.
    """
    fits = paths.record.rebalances
    names = ["forecast_volatility", "realized_volatility", "predicted_volatility"]
    table = fits.reindex(columns=names).astype(float)
    table["realized_over_forecast"] = table["realized_volatility"] / table["forecast_volatility"]
    figures = {name: np.sqrt(paths.average(fits, table[name] ** 2)) for name in table}
    frequencies, volatility = _window_frequencies(paths), np.full(paths.values.shape[:3], np.nan)
    for frequency in FINEST_FIRST[FINEST_FIRST.index(paths.books.frequency) :]:
        if (seen := frequencies == frequency).any():
            volatility = np.where(seen[:, None], paths.at(frequency).volatility, volatility)
    figures["at_window"] = np.where(np.isnan(figures["predicted_volatility"]), np.nan, volatility)
    means = {name: values.mean(axis=(0, 1)) for name, values in figures.items()}
    return pd.DataFrame(means, pd.Index(paths.strategies, name="strategy"))


def _window_frequencies(paths: Paths) -> np.ndarray:
    """The frequency of the estimation window, by setting and strategy."""
    metadata = paths.record.metadata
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


def top_holdings(paths: Paths) -> dict[str, pd.DataFrame]:
    """On the first path, dates by the assets of largest mean weight. Equal weights have none."""
    holdings = {}
    weights = _first_path(paths.record.weights, paths)
    for strategy, own in weights.groupby("strategy", observed=True):
        by_date = own.groupby("date")["weight"]
        if (by_date.max() - by_date.min()).max() > 1e-9:
            totals = own["weight"].abs().groupby(own["asset"], observed=True).sum()
            top = totals.round(9).nlargest(TOP_HOLDINGS).index
            table = own[own["asset"].isin(top)].pivot(
                index="date", columns="asset", values="weight"
            )
            holdings[strategy] = table.reindex(index=by_date.size().index, columns=top).fillna(0)
    return {label: holdings[label] for label in paths.strategies if label in holdings}


def latest_holdings(paths: Paths) -> pd.DataFrame:
    """On the first path, each strategy's last targets, the largest first, and their forecast."""
    keys = ["strategy", "date"]
    fits = _first_path(paths.record.rebalances, paths).reindex(
        columns=[*keys, "forecast_volatility"]
    )
    last = fits.sort_values("date", kind="stable").drop_duplicates("strategy", keep="last")
    weights = paths.record.weights
    held = _first_path(weights[weights["date"] >= last["date"].min()], paths).merge(last, on=keys)
    places = pd.Index(paths.strategies).get_indexer(held["strategy"])
    held = held.iloc[np.lexsort([-held["weight"].abs().round(9), places])]
    return held.set_index("strategy")[["date", "asset", "weight", "forecast_volatility"]]


def room_to_limit(value: Array, low: Array, high: Array) -> Array:
    """The distance to the nearer side: 0 on the limit, and negative beyond it. NaN is no side."""
    room = np.fmin(value - low, high - value)
    return np.where(np.abs(room) <= BINDS, 0, room)


def limits(paths: Paths) -> pd.DataFrame:
    """By strategy and limit: its latest standing on the first path, and its record on all.

    ``binding`` and ``broken`` are shares of the rebalances.
    """
    table, keys = paths.record.exposures, ["strategy", "limit"]
    room = room_to_limit(*table[["value", "low", "high"]].to_numpy(float).T)
    standing = table[keys].assign(least_room=room, binding=room == 0, broken=room < 0)
    found = standing[~np.isnan(room)].groupby(keys, sort=False, observed=True)
    history = found.agg({"least_room": "min", "binding": "mean", "broken": "mean"})
    latest = _first_path(table, paths).sort_values("date").drop_duplicates(keys, keep="last")
    joined = history.join(latest.set_index(keys)[["value", "low", "high"]])
    places = pd.Index(paths.strategies).get_indexer(joined.index.get_level_values(0))
    return joined.iloc[np.lexsort([-joined["binding"].to_numpy(float), places])]


def group_exposures(paths: Paths) -> dict[str, pd.DataFrame]:
    """On the first path, each group's rows of ``Record.exposures``."""
    table = _first_path(paths.record.exposures, paths)
    groups = table.groupby("limit", observed=True)
    return {name.removeprefix(GROUP): rows for name, rows in groups if name.startswith(GROUP)}


def flagged_holdings(paths: Paths) -> pd.DataFrame:
    """Each flagged move, and each pinned asset, where it weighed most. The largest moves first."""
    table = paths.record.flagged.astype({"weight": float, "contribution": float})
    table = table.assign(
        move=table["contribution"] / table["weight"],
        once=table["date"].where(table["kind"] != "pinned"),
    )
    table = table.sort_values(["contribution", "weight"], key=abs, ascending=False, kind="stable")
    columns = ["asset", "kind", "move", "strategy", "weight", "contribution"]
    return table.drop_duplicates(["asset", "once"]).set_index("date")[columns]


def _first_path(table: pd.DataFrame, paths: Paths) -> pd.DataFrame:
    """The rows of the first setting and the first draw."""
    for key, labels in (("setting", paths.settings), ("draw", paths.draws)):
        if len(labels) and len(table):
            table = table[table[key] == labels[0]]
    return table

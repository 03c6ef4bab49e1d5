"""What the portfolios held, how near their limits, and how much risk was expected of them."""

import numpy as np
import pandas as pd

from backtester.analysis import metrics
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
    forecast, realized, predicted = fits.reindex(columns=names).to_numpy(float).T

    def root_mean_square(values: Array) -> Array:
        known = np.isfinite(values)
        total = paths.total(fits, np.where(known, values, 0) ** 2)
        return np.sqrt(metrics.ratio(total, paths.total(fits, known)))

    figures = {
        "forecast_volatility": root_mean_square(forecast),
        "realized_volatility": root_mean_square(realized),
        "realized_over_forecast": root_mean_square(metrics.ratio(realized, forecast)),
        "predicted_volatility": root_mean_square(predicted),
    }
    frequencies, volatility = _window_frequencies(paths), np.full(paths.values.shape[:3], np.nan)
    for frequency in FINEST_FIRST[FINEST_FIRST.index(paths.books.frequency) :]:
        if (seen := frequencies == frequency).any():
            volatility = np.where(seen[:, None], paths.at(frequency).volatility, volatility)
    figures["at_window"] = np.where(np.isnan(figures["predicted_volatility"]), np.nan, volatility)
    means = {name: values.mean(axis=(0, 1)) for name, values in figures.items()}
    return pd.DataFrame(means, pd.Index(paths.strategies, name="strategy"))


def _window_frequencies(paths: Paths) -> np.ndarray:
    """By setting and strategy. A sweep may vary a strategy's own."""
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


def concentration(paths: Paths) -> pd.DataFrame:
    """By strategy and date: how many assets are held, and the effective number (Σ|w|)² / Σw²."""
    weights = paths.record.weights
    sizes = pd.DataFrame({"held": 1, "gross": weights["weight"].abs()})
    sizes["squares"] = sizes["gross"] ** 2
    keys = [weights[key] for key in ("strategy", "date", *paths.keys)]
    sums = sizes.groupby(keys, observed=True).sum()
    sums["effective"] = sums["gross"] ** 2 / sums["squares"]
    return sums[["held", "effective"]].groupby(["strategy", "date"], observed=True).mean()


def top_holdings(paths: Paths) -> dict[str, pd.DataFrame]:
    """On the first path, dates by the assets of largest mean weight. Equal weights have none."""
    holdings = {}
    for strategy, own in _by_strategy(paths.record.weights, paths).items():
        by_date = own.groupby("date")["weight"]
        if (by_date.max() - by_date.min()).max() > 1e-9:
            totals = own["weight"].abs().groupby(own["asset"], observed=True).sum()
            top = totals.round(9).nlargest(TOP_HOLDINGS).index
            table = own[own["asset"].isin(top)].pivot(
                index="date", columns="asset", values="weight"
            )
            holdings[strategy] = table.reindex(index=by_date.size().index, columns=top).fillna(0)
    return holdings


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


def limits(paths: Paths) -> pd.DataFrame:
    """By strategy and limit: its latest standing on the first path, and its record on all.

    ``least_room`` is the distance to the nearer side, and negative if the limit was broken.
    ``binding`` and ``broken`` are shares of the rebalances.
    """
    table, keys = paths.record.exposures, ["strategy", "limit"]
    value, low, high = table[["value", "low", "high"]].to_numpy(float).T
    room = np.fmin(value - low, high - value)
    room[np.abs(room) <= BINDS] = 0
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


def _by_strategy(table: pd.DataFrame, paths: Paths) -> dict[str, pd.DataFrame]:
    parts = dict(list(_first_path(table, paths).groupby("strategy", observed=True)))
    return {label: parts[label] for label in paths.strategies if label in parts}


def _first_path(table: pd.DataFrame, paths: Paths) -> pd.DataFrame:
    for key, labels in (("setting", paths.settings), ("draw", paths.draws)):
        if len(labels) and len(table):
            table = table[table[key] == labels[0]]
    return table

"""What the portfolios held, and how much risk their estimators expected of them."""

import numpy as np
import pandas as pd

from backtester.analysis.paths import Paths
from backtester.engine.record import Record

TOP_HOLDINGS = 6


def predicted_risk(record: Record, paths: Paths) -> pd.DataFrame:
    """By strategy: the root mean square of the predicted volatilities, and the realized one."""
    fits = record.rebalances
    variance = paths.total(fits, fits["predicted_volatility"] ** 2)
    count = paths.total(fits, np.ones(len(fits)))
    figures = {"predicted": np.sqrt(variance / count), "realized": paths.volatility}
    means = {name: values.mean(axis=(0, 1)) for name, values in figures.items()}
    return pd.DataFrame(means, index=paths.strategies)


def concentration(record: Record, paths: Paths) -> pd.DataFrame:
    """By strategy and date: how many assets are held, and the effective number (Σ|w|)² / Σw²."""
    weights = record.weights
    sizes = pd.DataFrame({"held": 1, "gross": weights["weight"].abs()})
    sizes["squares"] = sizes["gross"] ** 2
    keys = [weights[key] for key in ("strategy", "date", *paths.keys)]
    sums = sizes.groupby(keys, observed=True).sum()
    sums["effective"] = sums["gross"] ** 2 / sums["squares"]
    return sums[["held", "effective"]].groupby(["strategy", "date"], observed=True).mean()


def top_holdings(record: Record, paths: Paths) -> dict[str, pd.DataFrame]:
    """On the first path, dates by the assets of largest mean weight. Equal weights have none."""
    weights = record.weights
    for key, labels in (("setting", paths.settings), ("draw", paths.draws)):
        if len(labels):
            weights = weights[weights[key] == labels[0]]
    holdings = {}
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

"""Small seeded markets, and configs to run on them."""

import numpy as np
import pandas as pd

import backtester


def random_returns(rows, assets, seed=0, volatility=0.01):
    rng = np.random.default_rng(seed)
    common = rng.standard_t(5, (rows, 1)) * rng.uniform(0.3, 1, assets)
    return volatility * (common + rng.standard_t(5, (rows, assets)) * rng.uniform(0.5, 2, assets))


def random_prices(rows=200, assets=5, freq="W-FRI", seed=0, start="2015-01-01"):
    return pd.DataFrame(
        50 * np.cumprod(1 + random_returns(rows, assets, seed), axis=0),
        index=pd.date_range(start, periods=rows, freq=freq, name="date"),
        columns=[chr(ord("A") + i) if assets <= 26 else f"S{i:03}" for i in range(assets)],
    )


def ragged_prices(seed=0, rows=520, assets=12):
    """Daily, with holidays, late listings, endings, gaps and a frozen stretch."""
    rng = np.random.default_rng(seed)
    prices = random_prices(rows, assets, "B", seed)
    for column in range(4, assets):
        at, length = rng.integers(20, rows - 50), rng.integers(1, 30)
        part = [slice(0, at), slice(at, None), slice(at, at + length)][column % 3]
        prices.iloc[part, column] = np.nan
    prices.iloc[300:335, 3] = prices.iloc[300, 3]
    return prices.drop(prices.index[rng.choice(rows, 15, replace=False)])


def run(prices=None, strategies=None, returns=None, **config):
    strategies = strategies or {"LW": "ledoit_wolf"}
    return backtester.run(
        {"strategies": strategies, **config}, prices=prices, returns=returns, jobs=1
    )


def wide_weights(result, strategy="LW"):
    weights = result.weights.query("strategy == @strategy")
    return weights.pivot(index="date", columns="asset", values="weight").fillna(0)

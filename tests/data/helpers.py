from pathlib import Path

import numpy as np
import pandas as pd

from backtester.io import DataSettings, load_market

FORMATS = Path(__file__).with_name("formats")


def walk(rows=60, assets="ABC", start="2024-01-02", freq="B", seed=0):
    """Prices to the cent, some of them above 1,000."""
    steps = np.random.default_rng(seed).normal(0, 0.01, (rows, len(assets)))
    prices = np.exp(steps.cumsum(axis=0)) * np.resize([50, 1200, 8], len(assets))
    dates = pd.date_range(start, periods=rows, freq=freq, name="date")
    return pd.DataFrame(prices.round(2), dates, list(assets))


def market_of(prices=None, *, returns=None, tickers=None, membership=None, **keys):
    given = {"prices": prices, "returns": returns, "tickers": tickers, "membership": membership}
    return load_market(DataSettings(**keys), **given, for_orders=True)


def write(folder, content, name="data.csv"):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def assert_same(found, expected):
    assert list(found.columns) == list(expected.columns)
    assert list(found.index) == list(expected.index)
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-9)

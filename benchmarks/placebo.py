"""Strategies that are equally good by construction, on real prices.

The periods of history are dealt at random to two sides. Each side holds the minimum-variance
portfolio of Ledoit and Wolf's estimate from its own periods of the same window.
"""

import os
from functools import cache
from pathlib import Path
from typing import NamedTuple

import daqp
import numpy as np
import pandas as pd

ASSETS = 60
MAX_WEIGHT = 0.10
DEALS_IN_A_STUDY = 3
"""On one set of assets, which makes six equal strategies."""
PERIOD = {"daily": "D", "weekly": "W-FRI", "monthly": "M"}
FILES = {
    "S&P daily": ("sp500_daily_1984_2012.csv.gz", "daily"),
    "S&P weekly": ("sp500_weekly_1980_2019.csv.gz", "weekly"),
    "S&P monthly": ("sp500_monthly_1980_2019.csv.gz", "monthly"),
    "NASDAQ weekly": ("nasdaq_weekly_2003_2008.csv.gz", "weekly"),
    "Industries monthly": ("french/49_Industry_Portfolios.CSV", "monthly"),
}


class Placebo(NamedTuple):
    source: str
    last_month: str
    months: int
    window_length: int
    window_frequency: str
    studies: int

    @property
    def frequency(self):
        return FILES[self.source][1]


@cache
def prices_of(source):
    path = Path(os.environ["BACKTESTER_SHARED"], "data", "evaluation", FILES[source][0])
    if source != "Industries monthly":
        return pd.read_csv(path, index_col=0, parse_dates=True)
    percent = pd.read_csv(path, skiprows=11, nrows=1147, index_col=0, na_values="-99.99")
    percent.index = pd.to_datetime(percent.index, format="%Y%m") + pd.offsets.MonthEnd()
    return (1 + percent / 100).cumprod()


def closes(dates, frequency):
    return np.flatnonzero(~dates.to_period(PERIOD[frequency]).duplicated(keep="last"))


def ledoit_wolf(rows):
    """With the identity target, and scaled to a mean variance of 1."""
    x = rows - rows.mean(axis=0)
    n, p = x.shape
    x /= np.sqrt(np.vdot(x, x) / (n * p))
    sample = x.T @ x / n
    size, lengths = np.vdot(sample, sample), np.einsum("ij,ij->i", x, x)
    shrinkage = min((lengths @ lengths / n - size) / n / (size - p), 1)
    sample *= 1 - shrinkage
    sample.flat[:: p + 1] += shrinkage
    return sample


def minimum_variance(p):
    budget, sense = np.ones((1, p)), np.append(np.zeros(p), 5).astype(np.intc)
    upper, lower = np.append(np.full(p, MAX_WEIGHT), 1), np.append(np.zeros(p), 1)

    def solve(covariance):
        weights, _, status, _ = daqp.solve(covariance, np.zeros(p), budget, upper, lower, sense)
        assert status == 1
        return weights

    return solve


def play(placebo):
    """The first rebalance's date and the later ones, and returns by study, strategy and date."""
    prices = prices_of(placebo.source).loc[: placebo.last_month]
    rebalances = closes(prices.index, "monthly")[-placebo.months - 1 :]
    periods = closes(prices.index, placebo.window_frequency)
    ends = np.searchsorted(periods, rebalances, side="right") - 1
    first = periods[ends[0] - placebo.window_length]
    prices = prices.ffill(limit=5)
    prices = prices.loc[:, prices.iloc[first:].notna().all()]
    rng, size = np.random.default_rng(0), min(ASSETS, prices.shape[1] * 3 // 4)
    solve, studies = minimum_variance(size), []
    for _ in range(placebo.studies):
        levels = prices.to_numpy()[:, rng.choice(prices.shape[1], size, replace=False)]
        seen = levels[periods[1:]] / levels[periods[:-1]] - 1
        dealt = rng.random((DEALS_IN_A_STUDY, len(seen))) < 0.5
        sides = [side for deal in dealt for side in (deal, ~deal)]
        months = []
        for start, stop, end in zip(rebalances, rebalances[1:], ends, strict=False):
            window = slice(end - placebo.window_length, end)
            weights = np.array([solve(ledoit_wolf(seen[window][side[window]])) for side in sides])
            wealth = weights @ (levels[start : stop + 1] / levels[start]).T
            months.append(wealth[:, 1:] / wealth[:, :-1] - 1)
        studies.append(np.hstack(months))
    return prices.index[rebalances[0] :], np.array(studies)

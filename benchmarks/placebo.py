"""Strategies that are equally good by construction, on real prices.

The periods of history are dealt at random to two sides. Each side builds its portfolio from its own
periods of the same window. The estimator on the whole window and 1/N show what a test detects.
"""

import os
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import daqp
import numpy as np
import pandas as pd

from backtester.analysis.inference.typical import month_numbers
from backtester.engine.record import FROM_RETURNS, MONTHS_IN_BLOCK
from backtester.portfolio.objectives import OBJECTIVES, hrp
from backtester.portfolio.objectives.base import Outcome

MAX_WEIGHT, FEWEST_CAPPED = 0.10, 30
DEALS_IN_A_STUDY = 3
STRATEGIES = (*"ABCDEF", "Whole window", "1/N")
"""The two sides of each deal come first."""
PERIOD = {"daily": "D", "weekly": "W-FRI", "monthly": "M"}
FILES = {
    "S&P daily": ("sp500_daily_1984_2012.csv.gz", "daily"),
    "S&P daily, later": ("sp500_daily_2000_2024.csv.gz", "daily"),
    "S&P weekly": ("sp500_weekly_1980_2019.csv.gz", "weekly"),
    "S&P monthly": ("sp500_monthly_1980_2019.csv.gz", "monthly"),
    "NASDAQ weekly": ("nasdaq_weekly_2003_2008.csv.gz", "weekly"),
    "ETFs daily": ("etfs_daily_2007_2025.csv.gz", "daily"),
    "ETFs monthly": ("etfs_monthly_2008_2024.csv.gz", "monthly"),
    "Industries monthly": ("french/49_Industry_Portfolios.CSV", "monthly"),
}


class Placebo(NamedTuple):
    source: str
    last_month: str
    months: int
    window_length: int
    window_frequency: str
    assets: int = 60
    """At most: a study takes no more than three quarters of those with a full history."""
    short: bool = False
    estimator: str = "ledoit_wolf"
    studies: int = 80
    objective: str = "variance"
    market: tuple[int, int] = (0, 1)
    """Which of how many markets, which have different assets and the same deals."""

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


def sample(rows):
    """Scaled to a mean variance of 1."""
    x = rows - rows.mean(axis=0)
    return x.T @ x * (x.shape[1] / np.vdot(x, x))


def ledoit_wolf(rows):
    """With the identity target, on the same scale."""
    (n, p), covariance = rows.shape, sample(rows)
    lengths = np.square(rows - rows.mean(axis=0)).sum(axis=1)
    size = np.vdot(covariance, covariance)
    shrinkage = min((np.mean((p * lengths / lengths.mean()) ** 2) - size) / n / (size - p), 1)
    return (1 - shrinkage) * covariance + shrinkage * np.eye(p)


def least_variance(covariance, reward, cap=np.inf):
    """Long-only, for a unit of the reward."""
    p = len(reward)
    upper, lower = np.append(np.full(p, cap), 1.0), np.append(np.zeros(p), 1)
    sense = np.append(np.zeros(p), 5).astype(np.intc)
    weights, _, status, _ = daqp.solve(covariance, np.zeros(p), reward[None], upper, lower, sense)
    assert status == 1
    return weights


def risk_parity(covariance):
    y = covariance.diagonal() ** -0.5
    y *= np.sqrt(len(y) / (y @ covariance @ y))
    while np.abs(y * (covariance @ y) - 1).max() > 1e-5:
        step = np.linalg.solve(covariance + np.diag(y**-2), 1 / y - covariance @ y)
        y = np.maximum(y + step, y / 4)
    return y


def portfolio(placebo, covariance, signal):
    """The objective's weights, on any scale."""
    ones, deviations = np.ones(len(signal)), np.sqrt(covariance.diagonal())
    if placebo.objective == "risk_parity":
        return risk_parity(covariance)
    if placebo.objective == "hrp":
        correlation = covariance / np.outer(deviations, deviations)
        order = hrp.leaf_order(correlation)
        weights = hrp.bisected(correlation[np.ix_(order, order)], 1 / deviations[order])
        return weights[np.argsort(order)]
    if placebo.objective == "diversification":
        return least_variance(covariance, deviations)
    if placebo.objective == "sharpe" and signal.max() > 0:
        return least_variance(covariance, signal / signal.max())
    if placebo.short:
        return np.linalg.solve(covariance, ones)
    return least_variance(covariance, ones, MAX_WEIGHT if len(ones) >= FEWEST_CAPPED else 1)


def block_ends(dates, frequency):
    blocks = month_numbers(dates) // MONTHS_IN_BLOCK[frequency]
    return np.flatnonzero(np.diff(blocks, append=-1))


def block_losses(loss, returns, held, ends):
    """By strategy and block. ``held`` is the weights by strategy, row and asset."""
    limits = SimpleNamespace(risk_budgets=1 / returns.shape[1])
    blocks = np.split(np.arange(len(returns)), ends[:-1] + 1)
    return [[loss.of(Outcome(returns[b], own[b], limits)) for b in blocks] for own in held]


def play(placebo):
    """The closes from the first rebalance on, and returns and block losses by study and strategy.

    Tracking error is against equal weights in all of the source, and its returns are active ones.
    """
    prices = prices_of(placebo.source).loc[: placebo.last_month].ffill(limit=5)
    rebalances = closes(prices.index, "monthly")[-placebo.months - 1 :]
    periods = closes(prices.index, placebo.window_frequency)
    ends = np.searchsorted(periods, rebalances, side="right") - 1
    assert ends[0] >= placebo.window_length
    dates, first = prices.index[rebalances[0] :], periods[ends[0] - placebo.window_length]
    prices = prices.loc[:, prices.iloc[first:].notna().all()]
    index = prices.pct_change(fill_method=None).mean(axis=1).fillna(0).to_numpy()
    index = np.cumprod(1 + index * (placebo.objective == "tracking_error"))
    estimate = {"sample": sample, "ledoit_wolf": ledoit_wolf}[placebo.estimator]
    rng, size = np.random.default_rng(0), min(placebo.assets, prices.shape[1] * 3 // 4)
    loss, (market, markets) = OBJECTIVES[placebo.objective].loss, placebo.market
    studies, losses = [], []
    for _ in range(placebo.studies):
        chosen = rng.choice(prices.shape[1], size * markets, replace=False)[market::markets]
        levels = np.ascontiguousarray(prices.to_numpy()[:, chosen]) / index[:, None]
        seen = levels[periods[1:]] / levels[periods[:-1]] - 1
        dealt = rng.random((DEALS_IN_A_STUDY, len(seen))) < 0.5
        sides = [*(side for deal in dealt for side in (deal, ~deal)), np.ones(len(seen), bool)]
        held = []
        for start, stop, end in zip(rebalances, rebalances[1:], ends, strict=False):
            window = slice(end - placebo.window_length, end)
            rows, signal = seen[window], seen[window].mean(axis=0)
            targets = [portfolio(placebo, estimate(rows[side[window]]), signal) for side in sides]
            grown = (
                np.array([*targets, np.ones(size)])[:, None] * levels[start:stop] / levels[start]
            )
            held.append(grown / grown.sum(axis=2, keepdims=True))
        held, returns = np.hstack(held), (levels[1:] / levels[:-1] - 1)[rebalances[0] :]
        studies.append((held * returns).sum(axis=2))
        if loss.name not in FROM_RETURNS:
            losses.append(
                block_losses(loss, returns, held, block_ends(dates[1:], placebo.frequency))
            )
    return dates, np.array(studies), np.array(losses)

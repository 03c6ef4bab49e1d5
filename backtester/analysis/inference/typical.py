"""A run as series whose means the cosine test can compare, and the luck that is in them."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from backtester.analysis import metrics
from backtester.analysis.returns import ReturnPanel
from backtester.data.calendar import ROWS_A_YEAR
from backtester.engine.record import FROM_RETURNS, MONTHS_IN_BLOCK, RISKS
from backtester.linalg import Array

BLOCK_NAME = {"daily": "month", "weekly": "quarter", "monthly": "half-year"}
LEAST_NOISE, LEAST_LUCK = 0.13, 0.1
"""The floors under the ceiling on luck, calibrated on the placebo of docs/inference.md."""


class ByMonth(NamedTuple):
    """Candidates by blocks of time, each under the number of a month in it."""

    months: np.ndarray
    values: Array


class TrackRecords:
    """The candidates of one run: its strategies in a setting, or the settings of a strategy.

    Draws share one history, so they are only averaged. Arrays have the candidates first.
    """

    def __init__(self, returns: ReturnPanel, settings: ArrayLike, strategies: ArrayLike) -> None:
        part: Any = (settings, slice(None), strategies)
        self.returns, self.books = returns, returns.books.values[part]
        self.judged = returns.judged[part]
        self.excess = returns.values[part] - returns.risk_free
        self.loss, self.risk = returns.loss[part].mean(axis=1), returns.risk[part].mean(axis=1)
        self.sharpe = returns.sharpe[part].mean(axis=1)
        self.windows = windows_spanned(returns)[part].min(axis=1)
        rows = [each.window_length for each in returns.metadata.strategies.values()]
        self._window_rows = np.broadcast_to(rows, returns.values.shape[:3])[part][:, 0]
        self._starts = block_starts(returns)
        if returns.loss_name in FROM_RETURNS:
            self._logs = block_log_volatilities(self.judged, self._starts)
            dates = returns.dates[self._starts]
        else:
            recorded, dates = returns.recorded_losses
            self._logs = metrics.floored_log(recorded[part])
        self.log_losses = ByMonth(month_numbers(dates), self._logs.mean(axis=1))

    def sharpe_parts(self) -> ByMonth:
        """Each month's part in the annual Sharpe ratio, which is their mean."""
        terms = sharpe_terms(self.excess).mean(axis=1) * np.sqrt(self.returns.periods_per_year)
        months, starts = np.unique(month_numbers(self.returns.dates), return_index=True)
        totals, counts = _totals(terms, starts)
        sums = np.where(counts > 0, totals, np.nan)
        return ByMonth(
            months, sums * metrics.ratio(metrics.periods(sums), counts.sum(axis=1))[:, None]
        )

    def most_luck(self, a: int, b: int) -> float:
        """A ceiling on the standard deviation of luck in the log of the typical ratio of risks.

        Within a window, luck grows with the distance between the two portfolios and with the
        noise of an estimate. Among a few unlike assets it is large even when both are small.
        """
        if self.returns.loss_name not in RISKS:
            return np.inf
        apart = block_log_volatilities(self.judged[a] - self.judged[b], self._starts)
        both = (np.logaddexp(2 * self._logs[a], 2 * self._logs[b]) - np.log(2)) / 2
        distance = np.exp(metrics.mean(apart - both).mean())
        noise = max(2 / np.sqrt(self._window_rows[[a, b]].min()), LEAST_NOISE)
        return float(max(noise * distance, LEAST_LUCK) / np.sqrt(self.windows[[a, b]].min()))


def month_numbers(dates: pd.DatetimeIndex) -> np.ndarray:
    return dates.to_numpy().astype("datetime64[M]").astype(np.int64) + 12 * 1970


def block_starts(returns: ReturnPanel) -> np.ndarray:
    """The first row of each block. One under half the usual length joins its neighbour."""
    months = month_numbers(returns.dates)
    blocks = (months - months[:1]) // MONTHS_IN_BLOCK[returns.frequency]
    starts = np.flatnonzero(np.diff(blocks, prepend=-1))
    half = returns.periods_per_year * MONTHS_IN_BLOCK[returns.frequency] / 24
    return starts[(starts == 0) | ((starts >= half) & (len(months) - starts >= half))]


def block_log_volatilities(returns: Array, starts: np.ndarray) -> Array:
    """The log of each block's volatility, about the mean of the whole period."""
    squares = (returns - metrics.mean(returns)[..., None]) ** 2
    return metrics.floored_log(np.sqrt(metrics.ratio(*_totals(squares, starts))))


def aligned(runs: list[ByMonth], months_in_block: int) -> Array:
    """Candidates by calendar blocks by runs: the mean in each, and NaN where a run has none."""
    blocks = np.unique(np.concatenate([run.months for run in runs]) // months_in_block)
    means = np.full((len(runs[0].values), len(blocks), len(runs)), np.nan)
    for i, run in enumerate(runs):
        own, starts = np.unique(run.months // months_in_block, return_index=True)
        means[:, np.searchsorted(blocks, own), i] = metrics.ratio(*_totals(run.values, starts))
    return means


def _totals(values: Array, starts: np.ndarray) -> tuple[Array, Array]:
    """The sum and the number of the known values in each block."""
    known = ~np.isnan(values)
    sums = np.add.reduceat(np.where(known, values, 0), starts, axis=-1)
    return sums, np.add.reduceat(known, starts, axis=-1, dtype=float)


def sharpe_terms(excess: Array) -> Array:
    """Each period's part in the Sharpe ratio by the delta method. Their mean is the ratio."""
    z = metrics.ratio(
        excess - metrics.mean(excess)[..., None], metrics.deviation(excess)[..., None]
    )
    return z + metrics.sharpe(excess)[..., None] * (1 - (z**2 - metrics.mean(z**2)[..., None]) / 2)


def windows_spanned(returns: ReturnPanel) -> Array:
    """By setting, draw and strategy: how many windows fit into the study, or holding periods."""
    years = len(returns.books.dates) / returns.books.periods_per_year
    windows = [
        years * ROWS_A_YEAR[each.window_frequency] / each.window_length
        for each in returns.metadata.strategies.values()
    ]
    return np.minimum(windows, returns.rebalance_count)

"""A run as series whose means the cosine test can compare, and the luck that is in them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from backtester.analysis import metrics
from backtester.analysis.inference.losses import RISKS, loss_name, recorded_losses
from backtester.analysis.paths import Paths
from backtester.data.calendar import ROWS_A_YEAR
from backtester.linalg import Array

MONTHS_IN_BLOCK = {"daily": 1, "weekly": 3, "monthly": 6}
"""By the frequency of the returns. A block needs enough of them to have a volatility."""
BLOCK_NAME = {"daily": "month", "weekly": "quarter", "monthly": "half-year"}
LEAST_NOISE, LEAST_LUCK = 0.13, 0.1
"""The floors under the ceiling on luck, calibrated on the placebo of docs/inference.md."""


@dataclass(frozen=True, eq=False)
class TrackRecords:
    """Some candidates of one run. Its draws share one history, so they are only averaged."""

    paths: Paths
    settings: int | Sequence[int]
    strategies: int | Sequence[int]
    """With ``settings``, each candidate's place in the paths. One of the two is a sequence."""

    def select(self, values: Array) -> Array:
        """From settings by draws by strategies to candidates by draws. Later axes stay."""
        return values[self.settings, :, self.strategies]

    @cached_property
    def log_losses(self) -> pd.DataFrame:
        """A row for each block, under the number of a month in it, and a column per candidate."""
        if loss_name(self.paths) in RISKS:
            logs, dates = self._log_volatilities, self.paths.finest.dates[self._starts]
        else:
            losses, dates = recorded_losses(self.paths)
            logs = metrics.floored_log(self.select(losses))
        return pd.DataFrame(logs.mean(axis=1).T, month_numbers(dates))

    @cached_property
    def sharpe_parts(self) -> pd.DataFrame:
        """A row for each month. A column's mean is its candidate's annual Sharpe ratio."""
        terms = sharpe_terms(self.excess).mean(axis=1) * np.sqrt(self.paths.periods_per_year)
        table = pd.DataFrame(terms.T, month_numbers(self.paths.dates))
        sums = table.groupby(level=0).sum(min_count=1)
        return sums * sums.count() / table.count()

    @cached_property
    def excess(self) -> Array:
        return self.select(self.paths.values) - self.paths.risk_free

    @cached_property
    def windows(self) -> Array:
        """By candidate: how many of its windows fit into the study."""
        return self.select(windows_spanned(self.paths)).min(axis=1)

    def most_luck(self, a: int, b: int) -> float:
        """A ceiling on the standard deviation of luck in the log of the typical ratio of risks.

        Within a window, luck grows with the distance between the two portfolios and with the
        noise of an estimate. Among a few unlike assets it is large even when both are small.
        """
        if loss_name(self.paths) not in RISKS:
            return np.inf
        apart = block_log_volatilities(self._returns[a] - self._returns[b], self._starts)
        both = np.logaddexp(*2 * self._log_volatilities[[a, b]]) - np.log(2)
        distance = np.exp(metrics.mean(apart - both / 2).mean())
        rows = [each.window_length for each in self.paths.record.metadata.strategies.values()]
        fewest = self.select(np.broadcast_to(rows, self.paths.values.shape[:3]))[[a, b]].min()
        noise = max(2 / np.sqrt(fewest), LEAST_NOISE)
        return float(max(noise * distance, LEAST_LUCK) / np.sqrt(self.windows[[a, b]].min()))

    @cached_property
    def _returns(self) -> Array:
        return self.select(self.paths.finest.judged)

    @cached_property
    def _starts(self) -> np.ndarray:
        return block_starts(self.paths.finest)

    @cached_property
    def _log_volatilities(self) -> Array:
        return block_log_volatilities(self._returns, self._starts)


def month_numbers(dates: pd.DatetimeIndex) -> np.ndarray:
    return np.asarray(12 * dates.year + dates.month - 1)


def block_starts(paths: Paths) -> np.ndarray:
    """The first row of each block. One under half the usual length joins its neighbour."""
    months = month_numbers(paths.dates)
    blocks = (months - months[:1]) // MONTHS_IN_BLOCK[paths.frequency]
    starts = np.flatnonzero(np.diff(blocks, prepend=-1))
    half = paths.periods_per_year * MONTHS_IN_BLOCK[paths.frequency] / 24
    return starts[(starts == 0) | ((starts >= half) & (len(months) - starts >= half))]


def block_log_volatilities(returns: Array, starts: np.ndarray) -> Array:
    """The log of each block's volatility, about the mean of the whole period."""
    squares = (returns - metrics.mean(returns)[..., None]) ** 2
    total = np.add.reduceat(np.nan_to_num(squares), starts, axis=-1)
    known = np.add.reduceat(~np.isnan(squares), starts, axis=-1, dtype=float)
    return metrics.floored_log(np.sqrt(metrics.ratio(total, known)))


def sharpe_terms(excess: Array) -> Array:
    """Each period's part in the Sharpe ratio by the delta method. Their mean is the ratio."""
    z = metrics.ratio(
        excess - metrics.mean(excess)[..., None], metrics.deviation(excess)[..., None]
    )
    return z + metrics.sharpe(excess)[..., None] * (1 - (z**2 - metrics.mean(z**2)[..., None]) / 2)


def windows_spanned(paths: Paths) -> Array:
    """By setting, draw and strategy: how many windows fit into the study, or holding periods."""
    years = len(paths.books.dates) / paths.books.periods_per_year
    windows = [
        years * ROWS_A_YEAR[each.window_frequency] / each.window_length
        for each in paths.record.metadata.strategies.values()
    ]
    return np.minimum(windows, paths.rebalance_count)

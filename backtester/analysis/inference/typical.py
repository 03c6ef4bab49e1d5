"""Returns as series whose means the cosine test can compare, and how long luck lasts in them."""

import numpy as np

from backtester.analysis import metrics
from backtester.analysis.paths import Paths
from backtester.data.calendar import ROWS_A_YEAR
from backtester.linalg import Array

MONTHS_IN_BLOCK = {"daily": 1, "weekly": 3, "monthly": 6}
"""By the frequency of the returns. A block needs enough of them to have a volatility."""
BLOCK_NAME = {"daily": "month", "weekly": "quarter", "monthly": "half-year"}


def block_starts(paths: Paths) -> np.ndarray:
    """The first row of each block. One under half the usual length joins its neighbour."""
    months = np.asarray(12 * paths.dates.year + paths.dates.month)
    blocks = (months - months[:1]) // MONTHS_IN_BLOCK[paths.frequency]
    starts = np.flatnonzero(np.diff(blocks, prepend=-1))
    half = paths.periods_per_year * MONTHS_IN_BLOCK[paths.frequency] / 24
    return starts[(starts == 0) | ((starts >= half) & (len(months) - starts >= half))]


def block_losses(returns: Array, starts: np.ndarray) -> Array:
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

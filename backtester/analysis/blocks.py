"""Ibragimov and Müller's test: a t-test on a statistic's values in a few consecutive blocks.

Long blocks are nearly independent whatever the tails and the persistence within them, and the
t-test stays valid when some blocks are much noisier than others.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import stdtr, stdtrit

from backtester.analysis import metrics
from backtester.analysis.metrics import Array

LEVEL = 0.05
BLOCKS = 8
SHORTEST_BLOCK = 3
FEWEST_RETURNS = 2 * SHORTEST_BLOCK
NEGLIGIBLE = 1e-6
"""A difference that is no larger than a solver's tolerance is none."""


def log_volatility(returns: Array) -> Array:
    """Of paths by candidates by dates. Paths share one history, so they are only averaged."""
    return np.log(np.maximum(metrics.deviation(returns).mean(axis=0), metrics.NO_VOLATILITY))


def mean_sharpe(excess: Array) -> Array:
    return metrics.sharpe(excess).mean(axis=0)


@dataclass(frozen=True)
class Differences:
    """A statistic's difference within each of several pairs, with its uncertainty.

    The mean over blocks is not quite the figure for the whole period, which is the one reported.
    Intervals and p-values therefore allow for the truth lying near either of the two.
    """

    whole: Array
    block_mean: Array
    standard_error: Array
    degrees_of_freedom: int

    @classmethod
    def of(cls, statistic: Callable[[Array], Array], returns: Array, pairs: np.ndarray) -> Self:
        """``pairs`` has a row of two positions for each pair of candidates."""

        def difference(part: Array) -> Array:
            values = statistic(part)
            return values[pairs[:, 0]] - values[pairs[:, 1]]

        whole = difference(returns)
        if returns.shape[-1] < FEWEST_RETURNS:
            return cls(whole, whole, np.full_like(whole, np.nan), 1)
        count = min(BLOCKS, returns.shape[-1] // SHORTEST_BLOCK)
        blocks = np.array([difference(part) for part in np.array_split(returns, count, axis=-1)])
        error = blocks.std(axis=0, ddof=1) / np.sqrt(count)
        return cls(whole, blocks.mean(axis=0), error, count - 1)

    def interval(self, level: float = LEVEL) -> tuple[Array, Array]:
        margin = -stdtrit(self.degrees_of_freedom, level / 2) * self.standard_error
        return (
            np.minimum(self.whole, self.block_mean) - margin,
            np.maximum(self.whole, self.block_mean) + margin,
        )

    def p_value(self) -> Array:
        """The least level at which the interval leaves out zero."""
        nearer = np.minimum(np.abs(self.whole), np.sign(self.whole) * self.block_mean)
        t = np.where(nearer > NEGLIGIBLE, nearer, 0) / np.maximum(self.standard_error, 1e-100)
        return 2 * stdtr(self.degrees_of_freedom, -t)

"""Ibragimov and Müller's test: a t-test on a statistic's values in a few consecutive blocks.

Long blocks are nearly independent whatever the tails and the persistence within them, and the
t-test stays valid when some blocks are much noisier than others.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import stdtr, stdtrit

from backtester.analysis.inference.difference import LEVEL, Difference, studentized
from backtester.linalg import Array

BLOCKS = 8
SHORTEST_BLOCK = 3
FEWEST_RETURNS = 2 * SHORTEST_BLOCK


def block_test(statistic: Callable[[Array], Array], pair: Array) -> Difference:
    """The first series' statistic less the second's.

    The mean over blocks is not quite the figure for the whole period, which is the one reported.
    The interval and the p-value therefore allow for the truth lying near either of the two.
    """
    count = min(BLOCKS, pair.shape[1] // SHORTEST_BLOCK)
    parts = [pair, *np.array_split(pair, count, axis=1)]
    whole, *blocks = (np.subtract(*statistic(part)) for part in parts)
    mean, error = np.mean(blocks), np.std(blocks, ddof=1) / np.sqrt(count)
    margin = -stdtrit(count - 1, LEVEL / 2) * error
    low, high = np.minimum(whole, mean), np.maximum(whole, mean)
    p_value = 2 * stdtr(count - 1, -studentized(np.clip(0, low, high), error))
    return Difference(whole, low - margin, high + margin, p_value)

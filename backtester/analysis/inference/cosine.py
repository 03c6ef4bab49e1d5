"""The equal-weighted cosine test of a mean (Lazarus, Lewis, Stock and Watson 2018).

Only the slowest swings of a series tell how far its mean can stray, so only they are used.
"""

import numpy as np

from backtester.analysis.inference.difference import LEVEL, Difference, t_test
from backtester.linalg import Array

FEWEST_VALUES = 3
FEWEST_DEGREES = FEWEST_VALUES / 2
MOST_DEGREES = 12
"""More would narrow an interval by a tenth at most, and lean on a shorter memory."""


def degrees_of_freedom(windows: float, values: int) -> float:
    """For so many values, which span so many estimation windows.

    An estimator's luck lasts as long as its window, so faster swings understate it. The constants
    are calibrated on the placebo of docs/inference.md.
    """
    return max(min(1.25 * windows - 0.5, MOST_DEGREES, values / 2), FEWEST_DEGREES)


def cosine_test(
    values: Array, windows: float, level: float = LEVEL, most_luck: float = np.inf
) -> Difference:
    """The mean of a series, without its NaN.

    A few swings cannot rule out enormous luck. ``most_luck`` is a ceiling on its standard
    deviation in the mean, and it decides wherever it gives the narrower interval.
    """
    values = values[~np.isnan(values)]
    if len(values) < FEWEST_VALUES:
        return Difference(values.mean() if len(values) else np.nan)
    count = len(values)
    degrees = degrees_of_freedom(windows, count)
    j = np.arange(1, degrees + 1)
    swings = (
        np.sqrt(2 / count) * np.cos(np.pi * np.outer(j, np.arange(count) + 0.5) / count) @ values
    )
    # With 3.5 degrees of freedom, the fourth cosine counts half.
    variance = np.average(swings**2, weights=np.minimum(degrees + 1 - j, 1))
    # Within one window, only about this share of the luck shows as a swing.
    seen = min(windows, 1)
    mean, error = values.mean(), np.sqrt(variance / seen / count)
    ceiling = np.sqrt(most_luck**2 + np.diff(values).var() / 2 / count)
    by_swings = t_test(mean, error, degrees, level)
    by_ceiling = t_test(mean, max(ceiling, error), MOST_DEGREES, level)
    narrower = min(by_swings, by_ceiling, key=lambda found: found.high)
    return narrower._replace(p_value=min(by_swings.p_value, by_ceiling.p_value))

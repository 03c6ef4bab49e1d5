"""Robust scales of columns."""

from typing import NamedTuple

import numpy as np

from backtester.errors import NoEstimateError
from backtester.estimators.matrix import Array, Indices
from backtester.estimators.observations import Observations
from backtester.settings import some

ROUNDING_NOISE = 1e-10


class ColumnScales(NamedTuple):
    scales: Array
    stand_ins: Indices
    """The columns whose robust scale is zero, so that their standard deviation stands in."""


def robust_scales(data: Observations) -> ColumnScales:
    """Each column's Qn, or its standard deviation where ties make that zero."""
    x = data.values
    deviations, noise = x.std(axis=0, ddof=1), ROUNDING_NOISE * np.abs(x).max(axis=0)
    if (constant := np.flatnonzero(deviations <= noise)).size:
        raise NoEstimateError(f"Column {some(constant)} is constant, so it has no scale. Drop it.")
    scales = qn(x)
    tied = scales <= noise
    return ColumnScales(np.where(tied, deviations, scales), np.flatnonzero(tied))


def qn(x: Array) -> Array:
    """Rousseeuw and Croux's Qn of each column, with robustbase's finite-sample factor."""
    n = len(x)
    rank = (n // 2 + 1) * (n // 2) // 2
    ordered, low, high = np.sort(x.T), np.zeros(x.shape[1]), np.ptp(x, axis=0)
    if n <= 300:
        i, j = np.triu_indices(n, 1)
        high = np.array([np.partition(y[j] - y[i], rank - 1)[rank - 1] for y in ordered])
    else:
        for _ in range(60):
            middle = (low + high) / 2
            ends = [
                y.searchsorted(y + t, "right").sum() for y, t in zip(ordered, middle, strict=True)
            ]
            enough = np.array(ends) - n * (n + 1) // 2 >= rank
            low, high = np.where(enough, low, middle), np.where(enough, middle, high)
    return _qn_factor(n) * high


_SMALL_SAMPLE = (0.399356, 0.99365, 0.51321, 0.84401, 0.6122, 0.85877, 0.66993, 0.87344, 0.72014, 0.88906, 0.75743)  # fmt: skip


def _qn_factor(n: int) -> float:
    if n <= 12:
        return 2.21914 * _SMALL_SAMPLE[n - 2]
    if n % 2:
        return 2.21914 / (1 + 1.60188 / n - 2.1284 / n**2 - 5.172 / n**3)
    return 2.21914 / (1 + 3.67561 / n + 1.9654 / n**2 + 6.987 / n**3 - 77 / n**4)

"""The scales of columns, most of them robust, and the correlations that they imply."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from backtester.errors import NoEstimateError
from backtester.estimators.observations import Observations
from backtester.estimators.scales.ties import NOISE
from backtester.linalg import Array, Indices, Mask

Scale: TypeAlias = Callable[[Array], Array]

# E[min(Z², b²)] for a standard normal Z, where b is three times its median absolute deviation.
TAU_CONSISTENCY = 0.9247153921761315
QN_CONSISTENCY = 2.21914
QN_UP_TO_12_ROWS = (
    0.399356, 0.99365, 0.51321, 0.84401, 0.6122, 0.85877,
    0.66993, 0.87344, 0.72014, 0.88906, 0.75743,
)  # fmt: skip
VALUES_IN_CACHE = 2**15


def qn(x: Array) -> Array:
    """Rousseeuw and Croux's Qn of each column, with robustbase's finite-sample factor."""
    from backtester.estimators.scales.kernels import smallest_gaps

    n, gaps = len(x), np.empty(x.shape[1])
    smallest_gaps(_sorted_columns(x), (n // 2 + 1) * (n // 2) // 2, gaps)
    return QN_CONSISTENCY * _finite_sample_factor(n) * gaps


def _finite_sample_factor(n: int) -> float:
    if n <= 12:
        return QN_UP_TO_12_ROWS[n - 2]
    if n % 2:
        return 1 / (1 + 1.60188 / n - 2.1284 / n**2 - 5.172 / n**3)
    return 1 / (1 + 3.67561 / n + 1.9654 / n**2 + 6.987 / n**3 - 77 / n**4)


def tau_location_and_scale(x: Array) -> tuple[Array, Array]:
    """Maronna and Zamar's location and τ scale of each column."""
    from backtester.estimators.scales.kernels import tau_moments

    locations, variances = np.empty((2, x.shape[1]))
    tau_moments(_sorted_columns(x), locations, variances)
    return locations, np.sqrt(variances / TAU_CONSISTENCY)


def tau(x: Array) -> Array:
    return tau_location_and_scale(x)[1]


def medians(x: Array) -> Array:
    """Each column's median, several times faster than ``np.median`` finds it."""
    ordered = _sorted_columns(x)
    return (ordered[:, (len(x) - 1) // 2] + ordered[:, len(x) // 2]) / 2


def upper_median(x: Array) -> Array:
    """Each column's middle value, which is one of its own."""
    return np.sort(x, axis=0)[len(x) // 2]


def _sorted_columns(x: Array) -> Array:
    samples = x.T.copy()
    samples.sort()
    return samples


class ColumnScales(NamedTuple):
    scales: Array
    stand_ins: Indices
    """The columns whose robust scale is zero, so that their standard deviation stands in."""


def robust_scales(data: Observations, scale: Scale = qn) -> ColumnScales:
    """Each column's robust scale, or its standard deviation where ties make that zero."""
    x = refuse_constant_columns(data)
    # Rounding noise follows a column's size, but no wild value may make a real spread pass for it.
    return with_stand_ins(x, scale(x), noise=1e-12 * np.minimum(np.abs(x).max(axis=0), 1e4))


def refuse_constant_columns(data: Observations) -> Array:
    """The window's values, once no column is found to be constant."""
    if (constant := np.flatnonzero(data.shared(constant_columns))).size:
        raise NoEstimateError(
            f"{data.names(constant)} is constant over these {data.n} rows, and this estimator "
            "divides by each asset's scale. Leave it out (data.exclude_tickers), or use "
            "ledoit_wolf, qis, tyler or cauchy with their default targets."
        )
    return data.values


def constant_columns(data: Observations) -> Mask:
    return is_constant(data.values)


def is_constant(x: Array) -> Mask:
    """Which columns differ only by rounding, as a fixed rate does once computed from prices."""
    highest, lowest = x.max(axis=0), x.min(axis=0)
    return highest - lowest <= 1e-10 * np.maximum(highest, -lowest)


def with_stand_ins(x: Array, scales: Array, noise: Array | float) -> ColumnScales:
    """The scales, with the standard deviation in place of any that is only noise."""
    tied = np.flatnonzero(scales <= noise)
    if tied.size:
        scales = scales.copy()
        scales[tied] = x[:, tied].std(axis=0, ddof=1)
    return ColumnScales(scales, tied)


def z_scores(data: Observations) -> tuple[Array, Array]:
    """Each column less its mean, over its standard deviation; and those deviations."""
    deviations = refuse_constant_columns(data).std(axis=0, ddof=1)
    return (data.values - data.values.mean(axis=0)) / deviations, deviations


def unit_length(columns: Array) -> Array:
    return columns / np.maximum(np.sqrt(np.einsum("ij,ij->j", columns, columns)), NOISE)


def unit_columns(x: Array) -> Array:
    """The columns centred and of length 1, so that their products are correlations."""
    return unit_length(x - x.mean(axis=0))


def standardized(data: Observations) -> Array:
    """Each column less its median, over its robust scale."""
    return (data.values - medians(data.values)) / data.shared(robust_scales).scales


def pairwise_correlation(z: Array, scale: Scale) -> Array:
    """Gnanadesikan and Kettenring's (σ(zⱼ + zₖ)² − σ(zⱼ − zₖ)²) / 4, for columns of unit scale."""
    columns, correlation = z.T.copy(), np.eye(z.shape[1])
    left, right = np.triu_indices(len(columns), 1)
    batch = VALUES_IN_CACHE // len(z) + 1
    for start in range(0, len(left), batch):
        j, k = left[start : start + batch], right[start : start + batch]
        a, b = columns.take(j, axis=0), columns.take(k, axis=0)
        correlation[j, k] = correlation[k, j] = (scale((a + b).T) ** 2 - scale((a - b).T) ** 2) / 4
    return correlation

"""Ledoit and Wolf's tests for a difference in Sharpe ratio (2008) and in variance (2011).

Both are the delta method on four moments: the two means μ and the two mean squares γ.
A pair is two series by draws by dates, and the draws' moments are pooled.
"""

from collections.abc import Callable
from functools import partial
from typing import Literal, TypeAlias, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from backtester.analysis import metrics
from backtester.analysis.inference.difference import LEVEL, Difference, studentized, t_test
from backtester.errors import InputError
from backtester.linalg import Array

RESAMPLES = 1999
FEWEST_RETURNS = 20

Method: TypeAlias = Literal["bootstrap", "hac"]
Contrast: TypeAlias = Callable[[Array], tuple[Array, Array]]
"""From moments (μ₁, μ₂, γ₁, γ₂) on the first axis to a difference and its gradient."""


def variance_test(
    first: ArrayLike, second: ArrayLike, *, method: Method = "bootstrap", seed: int = 0
) -> Difference:
    """Test two series of returns for equal variance.

    Parameters
    ----------
    first, second : array_like of shape (dates,)
        Returns on the same dates, in any one unit.
    method : {"bootstrap", "hac"}
        One of Ledoit and Wolf's (2011) two tests.
    seed : int
        The seed of the bootstrap.

    Returns
    -------
    estimate, low, high, p_value : float
        The first's volatility over the second's, its 95% interval, and the two-sided p-value.

    Examples
    --------
    >>> import numpy as np
    >>> market, noise = np.random.default_rng(0).normal(0, 0.04, (2, 240))
    >>> variance_test(0.8 * market + 0.2 * noise, market).high < 1
    True
    """
    log = compare(log_volatility_ratio, _pair(first, second, method), method, LEVEL, seed)
    return Difference._make(map(float, [*np.exp(log[:3]), log.p_value]))


def sharpe_test(
    first: ArrayLike,
    second: ArrayLike,
    *,
    periods_per_year: float = 1,
    method: Method = "bootstrap",
    seed: int = 0,
) -> Difference:
    """Test two series of excess returns for equal Sharpe ratios.

    Parameters
    ----------
    first, second : array_like of shape (dates,)
        Returns less the risk-free rate, on the same dates.
    periods_per_year : float
        Makes the difference annual. By default it is per period.
    method, seed
        As for ``variance_test``. These tests are Ledoit and Wolf's of 2008.

    Returns
    -------
    estimate, low, high, p_value : float
        The first's Sharpe ratio less the second's, its 95% interval, and the two-sided p-value.

    Examples
    --------
    >>> import numpy as np
    >>> market, noise = np.random.default_rng(0).normal(0, 0.04, (2, 240))
    >>> sharpe_test(market + 0.2 * noise + 0.01, market, periods_per_year=12).low > 0
    True
    """
    contrast = partial(sharpe_difference, per_year=periods_per_year)
    found = compare(contrast, _pair(first, second, method), method, LEVEL, seed)
    return Difference._make(map(float, found))


def _pair(first: ArrayLike, second: ArrayLike, method: Method) -> Array:
    if method not in get_args(Method):
        raise InputError(f"There is no method {method!r}. Use bootstrap or hac.")
    labelled = isinstance(first, pd.Series) and isinstance(second, pd.Series)
    if labelled and not pd.Series(first).index.equals(pd.Series(second).index):
        raise InputError("The two series have different dates. Keep only those that they share.")
    if np.ndim(first) != 1 or np.shape(first) != np.shape(second):
        raise InputError(
            f"The returns have shapes {np.shape(first)} and {np.shape(second)}. "
            "Pass two series of the same length."
        )
    pair = np.array([first, second], dtype=float)
    if not np.isfinite(pair).all():
        raise InputError("A return is missing or infinite. Drop that date from both series.")
    if (count := pair.shape[1]) < FEWEST_RETURNS:
        raise InputError(f"The test needs {FEWEST_RETURNS} returns and has {count}. Pass more.")
    if not metrics.deviation(pair).all():
        raise InputError("One of the series is constant. Pass two series of risky returns.")
    return pair[:, None]


def log_volatility_ratio(moments: Array) -> tuple[Array, Array]:
    m1, m2, g1, g2 = moments
    v1, v2 = g1 - m1**2, g2 - m2**2
    return np.log(v1 / v2) / 2, np.array([-m1 / v1, m2 / v2, 0.5 / v1, -0.5 / v2])


def sharpe_difference(moments: Array, per_year: float) -> tuple[Array, Array]:
    m1, m2, g1, g2 = moments
    s1, s2 = np.sqrt(g1 - m1**2), np.sqrt(g2 - m2**2)
    gradient = [g1 / s1**3, -g2 / s2**3, -m1 / (2 * s1**3), m2 / (2 * s2**3)]
    return (m1 / s1 - m2 / s2) * np.sqrt(per_year), np.array(gradient) * np.sqrt(per_year)


def compare(
    contrast: Contrast, pair: Array, method: str, level: float, seed: int = 0
) -> Difference:
    """With the prewhitened kernel standard error, on the dates on which every return is known.

    ``hac`` refers it to the normal distribution, and ``bootstrap`` to the studentized circular
    block bootstrap, with blocks of T^⅓ returns.
    """
    pair = pair[..., ~np.isnan(pair).any(axis=(0, 1))]
    if pair.shape[-1] < FEWEST_RETURNS or not metrics.deviation(pair).all():
        return Difference(np.nan)
    # The bandwidth and the cap on the VAR depend on the returns' unit unless it is removed.
    scaled = pair / pair.std()
    rows = np.concatenate([scaled, scaled**2]).mean(axis=1).T
    moments = rows.mean(axis=0)
    value, gradient = contrast(moments)
    variance = gradient @ long_run_covariance(rows - moments) @ gradient / len(rows)
    estimate, error = float(value), max(float(variance), 0) ** 0.5
    if method == "hac":
        return t_test(estimate, error, np.inf, level)
    length = round(len(rows) ** (1 / 3))
    count = len(rows) // length
    block_means = np.mean([np.roll(rows, -lag, axis=0) for lag in range(length)], axis=0)
    blocks = block_means[np.random.default_rng(seed).integers(len(rows), size=(RESAMPLES, count))]
    estimates, gradients = contrast(blocks.mean(axis=1).T)
    errors = np.einsum("rbm,mr->rb", blocks, gradients).std(axis=1) / np.sqrt(count)
    resampled = studentized(estimates - estimate, errors)
    margin = np.sort(resampled)[-max(round(level * (RESAMPLES + 1)), 1)] * error
    p_value = (1 + np.sum(resampled >= studentized(estimate, error))) / (1 + RESAMPLES)
    return Difference(estimate, estimate - margin, estimate + margin, p_value)


def long_run_covariance(y: Array) -> Array:
    """Andrews and Monahan: the Parzen-kernel estimate from VAR(1) residuals, recoloured."""
    slopes = np.linalg.lstsq(y[:-1], y[1:], rcond=1e-10)[0].T
    u, singular_values, vt = np.linalg.svd(slopes)
    slopes = u * np.minimum(singular_values, 0.97) @ vt
    recolour = np.linalg.inv(np.eye(len(slopes)) - slopes)
    return recolour @ parzen_covariance(y[1:] - y[:-1] @ slopes.T) @ recolour.T


def parzen_covariance(y: Array) -> Array:
    n, k = y.shape
    width = parzen_bandwidth(y)
    total = y.T @ y
    for lag in range(1, min(int(np.ceil(width)), n)):
        x = lag / width
        weight = 1 - 6 * x**2 + 6 * x**3 if x <= 0.5 else 2 * (1 - x) ** 3
        cross = y[lag:].T @ y[:-lag]
        total += weight * (cross + cross.T)
    return total / (n - k)


def parzen_bandwidth(y: Array) -> float:
    """Andrews's rule, from an AR(1) fit to each column."""
    before, after = y[:-1] - y[:-1].mean(axis=0), y[1:] - y[1:].mean(axis=0)
    phi = (before * after).sum(axis=0) / np.maximum((before**2).sum(axis=0), 1e-100)
    weights = (after - phi * before).var(axis=0) ** 2 / (1 - phi) ** 4
    alpha = weights @ (4 * phi**2 / (1 - phi) ** 4) / max(weights.sum(), 1e-100)
    return 2.6614 * (alpha * len(y)) ** 0.2

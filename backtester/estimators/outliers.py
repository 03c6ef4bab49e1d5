"""Outlier detection by robust distance."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtri, ndtr

from backtester.estimators.estimate import Estimate
from backtester.estimators.scales.robust import qn
from backtester.estimators.scales.ties import NOISE
from backtester.estimators.subset.concentration import consistency_factor
from backtester.estimators.subset.mrcd import LOOSE_CONDITION, MRCD
from backtester.linalg import UNEXPLAINED_SHARE, Array, Indices

STANDARD_DEVIATIONS = 3
ROWS_PER_COLUMN_FOR_CHI_SQUARE = 10


class Outliers(NamedTuple):
    """What ``find_outliers`` returns."""

    rows: Indices
    """The rows beyond the cutoff, the farthest first."""
    distances: Array
    """Each row's squared distance from the subset, itself left out."""
    cutoff: float


def find_outliers(X: ArrayLike, estimator: MRCD | None = None) -> Outliers:
    """The rows of X that are far from the bulk, for any shape of X.

    Parameters
    ----------
    X : array or DataFrame, n rows by p columns
        In any units, with none missing. There may be more columns than rows.
    estimator : MRCD, optional
        What the distances are measured under. Default: ``MRCD(max_condition=1000)``.

    Returns
    -------
    Outliers
        ``rows``, the flagged positions; ``distances``, n squared distances; and their ``cutoff``.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(36, 100))
    >>> X[[3, 17]] += 1.5
    >>> sorted(find_outliers(X).rows.tolist())
    [3, 17]
    """
    fit = (estimator or MRCD(max_condition=LOOSE_CONDITION)).fit(X)
    distances = _left_out_distances(fit, fit.distances(X))
    cutoff = _cutoff(distances, len(fit.location))
    farthest_first = np.argsort(-distances, kind="stable")
    return Outliers(farthest_first[distances[farthest_first] > cutoff], distances, cutoff)


def _left_out_distances(fit: Estimate, distances: Array) -> Array:
    """Takes each of the subset's rows out of the mean and scatter, by Sherman and Morrison.

    On wide data the subset's rows are otherwise all near, and the others all far.
    """
    subset, h = fit.info["subset"], len(fit.info["subset"])
    c = consistency_factor(h / len(distances), len(fit.location))
    weight, stretch = (1 - fit.info["rho"]) * c / (h - 1), h / (h - 1)
    unexplained = np.maximum(1 - weight * stretch * distances[subset], UNEXPLAINED_SHARE)
    left_out = distances.copy()
    left_out[subset] *= stretch**2 / unexplained
    return left_out


def _cutoff(distances: Array, columns: int) -> float:
    """Three standard deviations up: by χ² where that holds, else by the distances' own spread."""
    if len(distances) >= ROWS_PER_COLUMN_FOR_CHI_SQUARE * columns:
        return float(chdtri(columns, ndtr(-STANDARD_DEVIATIONS)))
    logs = np.log(np.maximum(distances, NOISE))[:, None]
    return float(np.exp(np.median(logs) + STANDARD_DEVIATIONS * qn(logs)[0] + NOISE))

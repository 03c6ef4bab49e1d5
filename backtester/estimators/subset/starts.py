"""The six deterministic starts of Hubert, Rousseeuw and Verdonck (2012)."""

import numpy as np
from scipy.linalg import eigh
from scipy.special import ndtri

from backtester.estimators.observations import Observations
from backtester.estimators.scales.robust import (
    medians,
    pairwise_correlation,
    qn,
    standardized,
    unit_columns,
)
from backtester.estimators.scales.ties import NOISE, ranks, smallest
from backtester.linalg import Array, Indices

# Eigenvalues nearer to each other than this share of the largest count as repeated.
EIGENVALUE_GAP = 1e-10
# Eigenvectors are less accurate than the data, so projections on them are noisier.
PROJECTION_NOISE = 100 * NOISE
FALLBACK_LEVELS = (*np.arange(10, 20) / 20, 0.9875)


def starting_subsets(data: Observations, size: int) -> list[Indices]:
    """For each start, the ``size`` rows that are nearest to its centre."""
    if size == data.n:
        return [np.arange(size)]
    return [smallest(distances, size) for distances in data.shared(start_distances)]


def start_distances(data: Observations) -> list[Array]:
    """Every row's squared distance under each start."""
    z = data.shared(standardized)
    z = z / _positive_qn(z)
    order, norms = ranks(z), np.linalg.norm(z, axis=1)
    inner_half = z[smallest(norms, (data.n + 1) // 2)]
    roots = [
        unit_columns(np.tanh(z)),
        unit_columns(order),
        unit_columns(ndtri((order - 1 / 3) / (data.n + 1 / 3))),
        z / np.where(norms > NOISE, norms, np.inf)[:, None],
        inner_half - inner_half.mean(axis=0),
    ]
    axes = [*map(_principal_axes, roots), _eigenpairs(pairwise_correlation(z, qn))[1]]
    return [_distances(z, each) for each in axes]


def _positive_qn(z: Array) -> Array:
    """Qn. Where that is zero, the first positive quantile of |z − median|, and failing that 1."""
    scales = qn(z)
    if (tied := scales <= PROJECTION_NOISE).any():
        quantiles = np.quantile(np.abs(z - medians(z))[:, tied], FALLBACK_LEVELS, axis=0)
        fallback = np.ones(tied.sum())
        for level, quantile in zip(FALLBACK_LEVELS[::-1], quantiles[::-1], strict=True):
            positive = quantile > PROJECTION_NOISE
            fallback[positive] = quantile[positive] / ndtri((1 + level) / 2)
        scales[tied] = fallback
    return scales


def _eigenpairs(matrix: Array, floor: float = -np.inf) -> tuple[Array, Array]:
    """The eigenvalues above ``floor`` that are not repeated, and their vectors.

    The vectors of a repeated one are arbitrary, and would follow column order and rounding.
    """
    values, vectors = eigh(matrix, driver="evd", check_finite=False)
    apart = np.diff([floor, *values.tolist(), np.inf]) > max(EIGENVALUE_GAP * values[-1], NOISE**2)
    simple = apart[:-1] & apart[1:]
    return values[simple], vectors[:, simple]


def _principal_axes(root: Array) -> Array:
    """The determined eigenvectors of rootᵀ root, through the smaller of its two Gram matrices."""
    if len(root) > root.shape[1]:
        return _eigenpairs(root.T @ root)[1]
    values, vectors = _eigenpairs(root @ root.T, floor=0)
    return root.T @ (vectors / np.sqrt(values))


def _distances(z: Array, axes: Array) -> Array:
    """Squared distances from the medians, once each axis has unit Qn.

    The directions that the axes leave undetermined share one scale.
    """
    scores = z @ axes
    sphered = scores / _positive_qn(scores) @ axes.T
    if undetermined := len(axes) - axes.shape[1]:
        rest = z - scores @ axes.T
        # Rounding leaves a remainder in proportion to a row's length, which an outlier's magnifies.
        rest[np.linalg.norm(rest, axis=1) <= PROJECTION_NOISE * np.linalg.norm(z, axis=1)] = 0
        spreads = np.linalg.norm(rest - medians(rest), axis=1) / np.sqrt(undetermined)
        if (spreads := spreads[spreads > PROJECTION_NOISE]).size:
            sphered += rest / np.median(spreads)
    sphered -= medians(sphered)
    return np.einsum("ij,ij->i", sphered, sphered)

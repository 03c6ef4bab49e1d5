"""Ledoit and Wolf's quadratic-inverse shrinkage of the sample eigenvalues."""

from typing import NamedTuple

import numpy as np

from backtester.errors import NoEstimateError
from backtester.estimators.base import Estimator
from backtester.estimators.estimate import Estimate
from backtester.estimators.observations import Observations
from backtester.linalg import Array, Dense, Matrix, diagonal_plus_low_rank

# An eigenvalue below this share of the largest is rounding error.
ZERO_EIGENVALUE = 1e-12


class Spectrum(NamedTuple):
    """A matrix by its eigenvalues: ``values`` along the p × r ``axes``, and ``rest`` elsewhere."""

    values: Array
    axes: Array
    rest: float = 0.0

    def matrix(self) -> Matrix:
        excess = self.values - self.rest
        if excess.min() >= 0:
            return diagonal_plus_low_rank(self.rest, self.axes * np.sqrt(excess))
        return Dense((self.axes * excess) @ self.axes.T).ridged(self.rest)


def spectrum(rows: Array) -> Spectrum:
    """The non-zero eigenvalues of rowsᵀ rows, ascending, through the smaller Gram matrix."""
    wide = len(rows) < rows.shape[1]
    values, vectors = np.linalg.eigh(rows @ rows.T if wide else rows.T @ rows)
    kept = values > ZERO_EIGENVALUE * values[-1]
    values, vectors = values[kept], vectors[:, kept]
    return Spectrum(values, rows.T @ (vectors / np.sqrt(values)) if wide else vectors)


def shrunk(sample: Spectrum, n: int) -> Spectrum:
    """QIS of a sample covariance with n degrees of freedom, at the same trace.

    Repeats lower the rank. They count as fewer rows where p > n, and as fewer assets otherwise.
    """
    p, rank = len(sample.axes), min(len(sample.values), n)
    inverse = 1 / sample.values[-rank:]
    dimension, c = (p, p / rank) if p > n else (rank, rank / n)
    h = (min(c, 1 / c) ** 2 / dimension) ** 0.35
    gaps = 1 - inverse[:, None] / inverse
    kernel = 1 / (gaps**2 + h**2)
    theta = (gaps * kernel).mean(axis=1)
    amplitude = theta**2 + (h * kernel.mean(axis=1)) ** 2
    if p > n:
        values = 1 / (inverse * amplitude)
        rest = 1 / ((c - 1) * inverse.mean())
    else:
        values = 1 / (inverse * ((1 - c) ** 2 + 2 * c * (1 - c) * theta + c**2 * amplitude))
        rest = values.min()
    scale = sample.values.sum() / (values.sum() + (p - rank) * rest)
    return Spectrum(scale * values, sample.axes[:, -rank:], scale * rest)


class QIS(Estimator):
    """Nonlinear shrinkage: the sample eigenvectors, with each eigenvalue corrected on its own."""

    name = "qis"
    source = "Ledoit and Wolf (2022), Bernoulli 28(3)"

    def estimate(self, data: Observations) -> Estimate:
        if not np.ptp(data.values, axis=0).any():
            raise NoEstimateError("Every column is constant. Give rows that differ.")
        mean, n = data.values.mean(axis=0), data.n - 1
        return Estimate(mean, shrunk(spectrum((data.values - mean) / np.sqrt(n)), n).matrix())

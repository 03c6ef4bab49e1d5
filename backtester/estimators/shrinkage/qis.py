"""Ledoit and Wolf's quadratic-inverse shrinkage of the sample eigenvalues."""

from typing import NamedTuple

import numpy as np

from backtester.errors import NoEstimateError
from backtester.estimators.base import Estimate, Estimator, Observations
from backtester.estimators.scales.robust import constant_columns
from backtester.linalg import Array, Dense, LowRank, Mask, Matrix, diagonal_plus_low_rank

# An eigenvalue below this share of the largest is rounding error.
ZERO_EIGENVALUE = 1e-12
# An asset is cash when its variance is below this share of the median asset's.
CASH_SHARE = 1e-6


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


def floored(sample: Spectrum, n: int) -> Spectrum:
    """``shrunk``, with the eigenvalues that it cannot correct raised to the first one that it can.

    Where p is near n, the least sample eigenvalues are too far apart for the kernel to smooth them.
    """
    values, axes, rest = shrunk(sample, n)
    p, rank = len(axes), len(values)
    unsmoothed = min(int(2 * np.sqrt(rank)) - (max(p, n) - rank), rank // 2)
    if unsmoothed <= 0:
        return Spectrum(values, axes, rest)
    floor = values[unsmoothed]
    values[:unsmoothed], rest = np.maximum(values[:unsmoothed], floor), max(rest, floor)
    scale = sample.values.sum() / (values.sum() + (p - rank) * rest)
    return Spectrum(scale * values, axes, scale * rest)


def beside_cash(risky: Matrix, variances: Array, is_cash: Mask) -> Matrix:
    """The matrix of all the assets, in which cash has its own variance and no covariance."""
    if isinstance(risky, Dense):
        values = np.diag(variances)
        values[np.ix_(~is_cash, ~is_cash)] = risky.values
        return Dense(values)
    specific, factor = variances.copy(), np.zeros((len(variances), risky.factor.shape[1]))
    specific[~is_cash], factor[~is_cash] = risky.specific, risky.factor
    return LowRank(specific, factor)


class QIS(Estimator):
    """Nonlinear shrinkage: the sample eigenvectors, with each eigenvalue corrected on its own.

    It has no parameters. Unlike the authors' routine, it puts a floor under the least eigenvalues
    when there are about as many assets as rows, and it leaves cash unshrunk.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(50, 50))
    >>> bool(np.linalg.cond(QIS().fit(X).covariance) < 5)
    True
    """

    name = "qis"
    source = "Ledoit and Wolf (2022), Bernoulli 28(3)"

    def estimate(self, data: Observations) -> Estimate:
        constant = data.shared(constant_columns)
        if constant.all():
            raise NoEstimateError("Every column is constant. Give rows that differ.")
        mean, n = data.values.mean(axis=0), data.n - 1
        x = (data.values - mean) / np.sqrt(n)
        variances = np.where(constant, 0, np.einsum("ij,ij->j", x, x))
        ascending = np.sort(variances[~constant])
        is_cash = variances < CASH_SHARE * ascending[len(ascending) // 2]
        if not is_cash.any():
            return Estimate(mean, floored(spectrum(x), n).matrix())
        risky = floored(spectrum(x[:, ~is_cash]), n).matrix()
        return Estimate(mean, beside_cash(risky, variances, is_cash))

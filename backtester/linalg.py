"""Two ways to hold a symmetric positive semidefinite matrix, behind one set of methods."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dpocon, dpotrf, dpotrs

Array: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]

# An asset counts as spanned by the others when they leave less than this share of its variance.
UNEXPLAINED_SHARE = 1e-11
LEAST_EIGENVALUE = 1e-13


def cholesky_in_place(matrix: Array) -> Array:
    """The lower Cholesky factor. It overwrites a matrix that is in Fortran's order."""
    root, failed = dpotrf(matrix, lower=True, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("The matrix is not positive definite.")
    return root


@dataclass(frozen=True, eq=False)
class Dense:
    """A p × p matrix, held as it is.

    Parameters
    ----------
    values : array, p × p
        Symmetric and positive semidefinite.

    Examples
    --------
    >>> Dense(np.array([[4.0, 0], [0, 1]])).solve(np.ones(2)).tolist()
    [0.25, 1.0]
    """

    values: Array

    def dense(self) -> Array:
        return self.values

    def diagonal(self) -> Array:
        return self.values.diagonal()

    def block(self, assets: Indices) -> Array:
        return self.values[assets[:, None], assets]

    def cut(self, assets: Indices) -> "Dense":
        return self if len(assets) == len(self.values) else Dense(self.block(assets))

    def reordered(self, order: Indices) -> "Dense":
        return Dense(self.block(order))

    def times(self, vectors: Array) -> Array:
        return self.values @ vectors

    def solve(self, vectors: Array) -> Array:
        return dpotrs(self.root, vectors, lower=True)[0] if vectors.size else vectors

    def log_determinant(self) -> float:
        return 2 * float(np.log(self.root.diagonal()).sum())

    def rescaled(self, scales: Array | float) -> "Dense":
        """D M D, where D = diag(scales)."""
        return Dense(self.values * np.multiply.outer(scales, scales))

    def ridged(self, ridge: Array | float) -> "Dense":
        values = self.values.copy()
        values.ravel()[:: len(values) + 1] += ridge
        return Dense(values)

    def is_singular(self) -> bool:
        try:
            unexplained = self.root.diagonal() ** 2 / self.diagonal()
        except np.linalg.LinAlgError:
            return True
        # The correlations' determinant is at most e times their least eigenvalue.
        if unexplained.prod() > math.e * UNEXPLAINED_SHARE:
            return False
        if unexplained.min() <= UNEXPLAINED_SHARE:
            return True
        # Rounding can leave every pivot of a singular matrix well above zero.
        root_of_correlations = self.root / np.sqrt(self.diagonal())[:, None]
        return bool(dpocon(root_of_correlations, 1.0, uplo="L")[0] < LEAST_EIGENVALUE)

    @cached_property
    def root(self) -> Array:
        """The lower Cholesky factor."""
        return cholesky_in_place(np.array(self.values, dtype=float, order="F"))


@dataclass(frozen=True, eq=False)
class LowRank:
    """diag(specific) + factor factorᵀ. Only ``dense`` builds a p × p matrix.

    Parameters
    ----------
    specific : array of p variances
    factor : array, p × r

    Examples
    --------
    >>> LowRank(np.ones(2), np.array([[1.0], [2.0]])).dense().tolist()
    [[2.0, 2.0], [2.0, 5.0]]
    """

    specific: Array
    factor: Array

    def dense(self) -> Array:
        return _diagonal_plus_square(self.specific, self.factor)

    def diagonal(self) -> Array:
        return self.specific + np.einsum("ij,ij->i", self.factor, self.factor)

    def block(self, assets: Indices) -> Array:
        return _diagonal_plus_square(self.specific[assets], self.factor[assets])

    def cut(self, assets: Indices) -> "Matrix":
        """The block of these ascending assets, in compact form."""
        if len(assets) == len(self.specific):
            return self
        return diagonal_plus_low_rank(self.specific[assets], self.factor[assets])

    def reordered(self, order: Indices) -> "LowRank":
        return LowRank(self.specific[order], self.factor[order])

    def times(self, vectors: Array) -> Array:
        return (self.specific * vectors.T).T + self.factor @ (self.factor.T @ vectors)

    def solve(self, vectors: Array) -> Array:
        """By Woodbury's identity."""
        scaled = (vectors.T / self.specific).T
        common = self.factor @ self._capacitance.solve(self.factor.T @ scaled)
        return scaled - (common.T / self.specific).T

    def log_determinant(self) -> float:
        return float(np.log(self.specific).sum()) + self._capacitance.log_determinant()

    def rescaled(self, scales: Array | float) -> "LowRank":
        """D M D, where D = diag(scales)."""
        return LowRank(self.specific * np.square(scales), (self.factor.T * scales).T)

    def ridged(self, ridge: Array | float) -> "LowRank":
        return LowRank(self.specific + ridge, self.factor)

    def is_singular(self) -> bool:
        return bool((self.specific <= UNEXPLAINED_SHARE * self.diagonal()).any())

    @cached_property
    def _capacitance(self) -> Dense:
        whitened = self.factor / np.sqrt(self.specific)[:, None]
        return Dense(np.eye(whitened.shape[1]) + whitened.T @ whitened)


Matrix: TypeAlias = Dense | LowRank


def diagonal_plus_low_rank(specific: Array | float, factor: Array) -> Matrix:
    """diag(specific) + factor factorᵀ, in whichever form is smaller.

    Parameters
    ----------
    specific : float, or array of p variances
    factor : array, p × r

    Examples
    --------
    >>> type(diagonal_plus_low_rank(1.0, np.ones((500, 3)))).__name__
    'LowRank'
    """
    assets, rank = factor.shape
    if rank < assets:
        return LowRank(np.full(assets, specific, dtype=float), factor)
    return Dense(_diagonal_plus_square(specific, factor))


def _diagonal_plus_square(diagonal: Array | float, factor: Array) -> Array:
    matrix = factor @ factor.T
    matrix.ravel()[:: len(matrix) + 1] += diagonal
    return matrix

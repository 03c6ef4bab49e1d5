"""Three ways to the hat matrix of weighted rows, Hᵢⱼ = √(wᵢwⱼ) xᵢᵀ S⁻¹ xⱼ, and to log det S.

Small problems take thousands of these, so LAPACK is called directly.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import dsyr, dsyrk, dtrsm
from scipy.linalg.lapack import dlauum, dtrtri

from backtester.linalg import Array, cholesky_in_place


class RowSpace:
    """H = I − M, from the n × n matrix M = (I + W^½ G W^½)⁻¹ with any mean projected out."""

    def __init__(self, gram: Array, with_mean: bool, roots: Array) -> None:
        matrix = gram.copy()
        matrix.ravel()[:: len(gram) + 1] += roots**-2
        root = cholesky_in_place(matrix.T)
        self.pivots = root.diagonal() * roots
        self.inverse = dtrtri(root, lower=True, overwrite_c=True)[0]
        self.inverse *= 1 / roots
        self.leverages = 1 - np.vecdot(self.inverse.T, self.inverse.T)
        self.mean_axis = None
        if with_mean:
            half = self.inverse @ roots
            length = np.sqrt(half @ half)
            self.mean_axis = half @ self.inverse / length
            self.leverages += self.mean_axis**2
            self.pivots[0] *= length

    def off_diagonal(self) -> Array:
        """The lower triangle of H, up to sign, and apart from its diagonal. Call it once."""
        m = dlauum(self.inverse, lower=True, overwrite_c=True)[0]
        if self.mean_axis is None:
            return m
        return dsyr(-1.0, self.mean_axis, a=m, lower=True, overwrite_a=True)


class AssetSpace(NamedTuple):
    """H = Y Yᵀ, from the p × p matrix S = diag(ridge) + Σ wᵢ xᵢ xᵢᵀ."""

    y: Array
    pivots: Array
    """Their product is √det S."""
    leverages: Array

    @classmethod
    def by_cholesky(cls, rows: Array, ridge: Array, roots: Array) -> "AssetSpace":
        weighted = rows * roots[:, None]
        root = cholesky_in_place(dsyrk(1.0, weighted, beta=1.0, c=ridge, trans=True, lower=True))
        y = dtrsm(1.0, root, weighted, side=True, lower=True, trans_a=True, overwrite_b=True)
        return cls(y, root.diagonal(), np.vecdot(y, y))

    @classmethod
    def by_qr(cls, rows: Array, ridge: Array, roots: Array) -> "AssetSpace":
        """Slower, but with twice the digits where S is nearly singular."""
        q, r = np.linalg.qr(np.vstack([rows * roots[:, None], np.sqrt(ridge)]))
        y = q[: len(rows)]
        return cls(y, np.abs(r.diagonal()), np.vecdot(y, y))

    def off_diagonal(self) -> Array:
        return dsyrk(1.0, self.y, lower=True)

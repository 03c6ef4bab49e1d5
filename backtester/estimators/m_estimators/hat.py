"""The hat matrix of weighted rows, Hᵢⱼ = √(wᵢwⱼ) xᵢᵀ S⁻¹ xⱼ, and log det S, compiled.

LAPACK reads each array as its transpose, so its lower triangle is the upper one here. After a
change to this file, touch newton.py, with which numba keeps its machine code.
"""

from typing import NamedTuple

import numpy as np

from backtester.estimators.scales.compiled import lapack, subroutine
from backtester.linalg import Array

LOWER, UPPER, RIGHT, PLAIN, TRANSPOSED = map(ord, "LURNT")


class Hat(NamedTuple):
    factor: Array
    """F. In the assets' space H = FᵀF, and in the rows' space H = I − F Fᵀ + a aᵀ."""
    mean_axis: Array
    """The vector a above, which is zero unless a mean is estimated."""
    leverages: Array
    """The diagonal of H."""
    log_determinant: float


@subroutine
def cholesky(matrix: Array) -> bool:
    """Overwrite the upper triangle with its factor. False if it is not positive definite."""
    return lapack("dpotrf", (LOWER, len(matrix), matrix, len(matrix))) == 0


@subroutine
def in_row_space(gram: Array, roots: Array, with_mean: bool) -> Hat:
    """The hat matrix by way of F Fᵀ = (I + W^½ G W^½)⁻¹, where G is the rows' Gram matrix."""
    n, factor, log_determinant = len(gram), gram.copy(), 0.0
    for i in range(n):
        factor[i, i] += roots[i] ** -2
    if not cholesky(factor):
        raise np.linalg.LinAlgError
    lapack("dtrtri", (LOWER, PLAIN, n, factor, n))
    leverages, mean_axis = np.ones(n), np.zeros(n)
    for i in range(n):
        scale = 1 / roots[i]
        for j in range(n):
            factor[i, j] = scale * factor[i, j] if j >= i else 0.0
            leverages[i] -= factor[i, j] ** 2
        log_determinant -= 2 * np.log(factor[i, i])
    if with_mean:
        half = roots @ factor
        square = float(half @ half)
        mean_axis = factor @ half / np.sqrt(square)
        log_determinant += np.log(square)
    return Hat(factor, mean_axis, leverages + mean_axis**2, log_determinant)


@subroutine
def in_asset_space(columns: Array, roots: Array, ridged: int, by_qr: bool) -> Hat:
    """The hat matrix by way of a root of S = Σ wᵢ xᵢ xᵢᵀ + I, whose I has the size ``ridged``.

    A QR factorization is slower than Cholesky's, but has twice the digits where S is near singular.
    """
    p, n = columns.shape
    factor, root = np.empty((p, n)), np.zeros((p, p + n if by_qr else p))
    for j in range(p):
        root[j, j] = j < ridged
        for i in range(n):
            factor[j, i] = columns[j, i] * roots[i]
    if by_qr:
        for j, i in np.ndindex(p, n):
            root[j, p + i] = factor[j, i]
        lapack("dgeqr2", (p + n, p, root, p + n, np.empty(p), np.empty(p)))
        lapack("dtrsm", (RIGHT, UPPER, PLAIN, PLAIN, n, p, 1.0, root, p + n, factor, n))
    else:
        lapack("dsyrk", (LOWER, TRANSPOSED, p, n, 1.0, factor, n, 1.0, root, p))
        if not cholesky(root):
            raise np.linalg.LinAlgError
        lapack("dtrsm", (RIGHT, LOWER, TRANSPOSED, PLAIN, n, p, 1.0, root, p, factor, n))
    leverages, log_determinant = np.zeros(n), 0.0
    for j in range(p):
        log_determinant += 2 * np.log(abs(root[j, j]))
        for i in range(n):
            leverages[i] += factor[j, i] ** 2
    return Hat(factor, np.zeros(n), leverages, log_determinant)


@subroutine
def outer_product(factor: Array, row_space: bool) -> Array:
    """The upper triangle of F Fᵀ in the rows' space, and of FᵀF in the assets'."""
    p, n = factor.shape
    product = factor.copy() if row_space else np.empty((n, n))
    if row_space:
        lapack("dlauum", (LOWER, n, product, n))
    else:
        lapack("dsyrk", (LOWER, PLAIN, n, p, 1.0, factor, n, 0.0, product, n))
    return product


@subroutine
def squared_hat_times(factor: Array, vector: Array) -> Array:
    """(H∘H) v in the assets' space, without building H."""
    product, result = (factor * vector) @ factor.T @ factor, np.zeros(len(vector))
    for j in range(len(factor)):
        for i in range(len(vector)):
            result[i] += product[j, i] * factor[j, i]
    return result

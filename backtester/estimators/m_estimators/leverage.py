"""Tyler's, the Cauchy and the Student-t estimators as one problem in the rows' log-weights.

Each is a multiple of S = I + Σ wᵢ (xᵢ − μ)(xᵢ − μ)ᵀ, with or without the I, where μ is zero or
the weighted mean. With w = exp(u), the weights minimize

    log det S + β log Σ w − κᵀu,

where the middle term goes with an estimated μ. This is convex unless β < 1. At the minimum each
row's leverage wᵢ (xᵢ − μ)ᵀ S⁻¹ (xᵢ − μ) + β wᵢ / Σ w equals its κᵢ.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import dsyr, dsyrk, dtrmm
from scipy.linalg.lapack import dlauum, dpotrf, dpotrs, dtrtri

from backtester.estimators.m_estimators.iteration import ROUNDING_TOLERANCE, Convergence, converge
from backtester.linalg import Array

LONGEST_STEP = 4.0
# With more rows than this, and over twice as many as assets, no n × n matrix is built.
MANY_ROWS = 300


def _inverse_root(matrix: Array) -> tuple[Array, float]:
    """L⁻¹ and log det, for a symmetric matrix L Lᵀ, which is overwritten."""
    root, failed = dpotrf(matrix.T, lower=True, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError
    log_determinant = 2 * np.log(root.diagonal()).sum()
    return dtrtri(root, lower=True, overwrite_c=True)[0], log_determinant


class RowSpace:
    """The hat matrix H = I − M, from M = (I + W^½ G W^½)⁻¹ with any mean projected out."""

    def __init__(self, gram: Array, weights: Array, with_mean: bool) -> None:
        roots = np.sqrt(weights)
        matrix = gram.copy()
        matrix.flat[:: len(gram) + 1] += 1 / weights
        self.inverse, self.log_determinant = _inverse_root(matrix)
        self.inverse *= 1 / roots
        self.log_determinant += np.log(weights).sum()
        self.leverages = 1 - np.vecdot(self.inverse.T, self.inverse.T)
        self.mean_axis = None
        if with_mean:
            half = self.inverse @ roots
            self.mean_axis = half @ self.inverse / np.sqrt(half @ half)
            self.leverages += self.mean_axis**2
            self.log_determinant += np.log(half @ half)

    def off_diagonal(self) -> Array:
        """The lower triangle of H, up to sign, and apart from its diagonal."""
        m = dlauum(self.inverse, lower=True, overwrite_c=True)[0]
        if self.mean_axis is None:
            return m
        return dsyr(-1.0, self.mean_axis, a=m, lower=True, overwrite_a=True)


class AssetSpace:
    """The hat matrix H = Y Yᵀ, from the p × p matrix S. A mean is a last column of ones."""

    def __init__(self, rows: Array, weights: Array, ridge: Array) -> None:
        weighted = rows * np.sqrt(weights)[:, None]
        inverse, self.log_determinant = _inverse_root(weighted.T @ weighted + ridge)
        self.y = dtrmm(1.0, inverse, weighted.T, lower=True, overwrite_b=True).T
        self.leverages = np.vecdot(self.y, self.y)

    def off_diagonal(self) -> Array:
        return dsyrk(1.0, self.y.T, trans=True, lower=True)


class Point(NamedTuple):
    log_weights: Array
    shares: Array
    hat: RowSpace | AssetSpace
    objective: float
    shortfall: Array
    """Minus the gradient."""
    residual: float


@dataclass
class Problem:
    rows: Array
    kappa: Array
    ridge: bool
    beta: float | None = None
    """None for a known mean."""
    gram: Array | None = None
    """rows @ rows.T. Given it, and a ridge, the work is done on n × n matrices."""

    def __post_init__(self) -> None:
        # The hat matrix's determinant already holds one log Σ w.
        self.excess = 0.0 if self.beta is None else self.beta - 1
        if self.gram is None or not self.ridge:
            self.gram, diagonal = None, np.full(self.rows.shape[1], float(self.ridge))
            if self.beta is not None:
                self.rows = np.column_stack([self.rows, np.ones(len(self.rows))])
                diagonal = np.append(diagonal, 0)
            self.prior = np.diag(diagonal)

    def solve(self, start: Array, remedy: str) -> tuple[Array, Convergence]:
        """The weights, from a first guess at them."""
        log_weights, convergence = converge(self.newton(np.log(start)), 200, remedy)
        return np.exp(log_weights), convergence

    def newton(self, start: Array) -> Iterator[tuple[Array, float]]:
        here = self.at(start)
        while True:
            yield here.log_weights, here.residual
            step = self._step(here)
            step /= max(1, np.abs(step).max() / LONGEST_STEP)
            for _ in range(30):
                there = self.at(here.log_weights + step)
                # So close to the minimum, the objective's fall is lost in rounding.
                if there.objective < here.objective or there.residual < 0.9 * here.residual < 1e-3:
                    break
                step /= 2
            else:
                return
            if here.residual < min(there.residual, ROUNDING_TOLERANCE):
                return
            here = there

    def at(self, log_weights: Array) -> Point:
        weights = np.exp(log_weights)
        hat: RowSpace | AssetSpace
        if self.gram is None:
            hat = AssetSpace(self.rows, weights, self.prior)
        else:
            hat = RowSpace(self.gram, weights, self.beta is not None)
        total = weights.sum()
        shares = weights / total
        objective = hat.log_determinant + self.excess * np.log(total) - self.kappa @ log_weights
        shortfall = self.kappa - hat.leverages - self.excess * shares
        residual = float(np.abs(shortfall / self.kappa).max())
        return Point(log_weights, shares, hat, objective, shortfall, residual)

    def _step(self, at: Point) -> Array:
        """Newton's step. Where the Hessian is indefinite, its concave part is left out."""
        for excess in (self.excess, 0.0):
            # Without a ridge the weights have no scale, and a rank-one term fixes one.
            if solve := _hessian_solver(at, excess * at.shares, (not self.ridge) - excess):
                for shortfall in (self._in_log_odds(at), at.shortfall):
                    if (step := solve(shortfall)) @ at.shortfall > 0:
                        return step
        return at.shortfall / self.kappa

    def _in_log_odds(self, at: Point) -> Array:
        """A leverage's log-odds is linear in its own log-weight. Aiming at it halves the steps."""
        # With β > 1, the heaviest row's leverage runs up to β, not 1.
        ceiling = 1 + self.excess * at.shares / at.shares.max() if self.excess > 0 else 1
        now, room = self.kappa - at.shortfall, ceiling - self.kappa
        if min(now.min(), room.min(), (ceiling - now).min()) <= 0:
            return at.shortfall
        return now * (1 - now / ceiling) * np.log1p(at.shortfall * ceiling / (now * room))


def _hessian_solver(at: Point, diagonal: Array, rank_one: float) -> Callable[[Array], Array] | None:
    """For diag(h + diagonal) − H∘H + rank_one · shares sharesᵀ, unless found indefinite."""
    h = at.hat.leverages
    if isinstance(at.hat, AssetSpace) and len(h) > max(MANY_ROWS, 2 * at.hat.y.shape[1]):
        return partial(_conjugate_gradients, at.hat.y, h + diagonal, rank_one, at.shares)
    hessian = at.hat.off_diagonal()
    hessian *= hessian
    hessian *= -1
    np.fill_diagonal(hessian, h * (1 - h) + diagonal)
    if rank_one:
        hessian = dsyr(rank_one, at.shares, a=hessian, lower=True, overwrite_a=True)
    root, failed = dpotrf(hessian, lower=True, overwrite_a=True, clean=False)
    return None if failed else lambda right: dpotrs(root, right, lower=True)[0]


def _conjugate_gradients(
    y: Array, diagonal: Array, rank_one: float, shares: Array, right: Array
) -> Array:
    from scipy.sparse.linalg import LinearOperator, cg

    scales = 1 / np.sqrt(diagonal)

    def times(scaled: Array) -> Array:
        v = scales * scaled
        squared_hat = np.vecdot(y @ (y.T * v @ y), y)
        return scaled + scales * (rank_one * (shares @ v) * shares - squared_hat)

    hessian = LinearOperator((len(y), len(y)), times, dtype=float)
    return scales * cg(hessian, scales * right, rtol=1e-3, maxiter=100)[0]

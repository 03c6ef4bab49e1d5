"""Tyler's, the Cauchy and the Student-t estimators as one problem in the rows' log-weights.

Each is a multiple of S = I + Σ wᵢ (xᵢ − μ)(xᵢ − μ)ᵀ, with or without the I, where μ is zero or
the weighted mean. With w = exp(u), the weights minimize

    log det S + β log Σ w − κᵀu,

where the middle term goes with an estimated μ. This is convex unless β < 1. At the minimum each
row's leverage wᵢ (xᵢ − μ)ᵀ S⁻¹ (xᵢ − μ) + β wᵢ / Σ w equals its κᵢ.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.linalg.blas import ddot, dsyr, idamax
from scipy.linalg.lapack import dpotrf, dpotrs

from backtester.errors import NumericalError
from backtester.estimators.m_estimators.hat import AssetSpace, RowSpace
from backtester.estimators.m_estimators.iteration import (
    ROUNDING_TOLERANCE,
    TOLERANCE,
    Convergence,
    converge,
)
from backtester.linalg import Array

HessianSolver: TypeAlias = Callable[[Array], Array]

LONGEST_STEP = 4.0
# With more rows than this, and over twice as many as assets, no n × n matrix is built.
MANY_ROWS = 300


def balance(
    rows: Array,
    kappa: Array,
    start: Array,
    remedy: str,
    *,
    ridge: bool,
    beta: float | None = None,
    gram: Array | None = None,
) -> tuple[Array, Convergence]:
    """The weights that give each row the leverage κ, from a first guess at them.

    ``ridge`` says whether S has the I, and ``beta`` is None for a known mean. Given a ridge and
    ``gram``, which is rows @ rows.T, the work is done on n × n matrices.
    """

    def minimize(hat: Callable[[Array], RowSpace | AssetSpace]) -> tuple[Array, Convergence]:
        steps = Leverages(hat, kappa, ridge, beta).newton(np.log(start))
        log_weights, convergence = converge(steps, 200, remedy)
        return np.exp(log_weights), convergence

    try:
        if ridge and gram is not None:
            return minimize(partial(RowSpace, gram, beta is not None))
        return minimize(partial(AssetSpace.by_cholesky, *_lifted(rows, ridge, beta)))
    except NumericalError:
        # Share classes and cash leave rows so near a subspace that their products lose the gap.
        if len(rows) < rows.shape[1]:
            rows = np.transpose(np.linalg.qr(rows.T, mode="r"))
        return minimize(partial(AssetSpace.by_qr, *_lifted(rows, ridge, beta)))


def _lifted(rows: Array, ridge: bool, beta: float | None) -> tuple[Array, Array]:
    """The rows and the ridge. An estimated mean is a last column of ones, which has no ridge."""
    n, p = rows.shape
    size = p + (beta is not None)
    lifted, identity = np.empty((n, size), order="F"), np.zeros(size * size)
    lifted[:, :p], lifted[:, p:], identity[: p * size : size + 1] = rows, 1, ridge
    return lifted, identity.reshape(size, size).T


def _largest(values: Array) -> float:
    return abs(values[idamax(values)])


class Iterate(NamedTuple):
    log_weights: Array
    hat: RowSpace | AssetSpace
    shortfall: Array
    """Minus the gradient."""
    residual: float

    @property
    def shares(self) -> Array:
        weights = np.exp(self.log_weights)
        return weights / weights.sum()


class Leverages:
    """Newton's method on the objective. ``hat`` takes the roots of the weights."""

    def __init__(
        self,
        hat: Callable[[Array], RowSpace | AssetSpace],
        kappa: Array,
        ridge: bool,
        beta: float | None,
    ) -> None:
        self.hat, self.kappa, self.ridge = hat, kappa, ridge
        # The hat matrix's determinant already holds one log Σ w.
        self.excess = 0.0 if beta is None else beta - 1

    def newton(self, start: Array) -> Iterator[tuple[Array, float]]:
        here = self.at(start)
        while True:
            yield here.log_weights, here.residual
            step, solve = self._step(here)
            if (length := _largest(step)) > LONGEST_STEP:
                step *= LONGEST_STEP / length
            for _ in range(30):
                there = self.at(here.log_weights + step)
                if self._improves(there, here):
                    break
                step /= 2
            else:
                return
            if here.residual < min(there.residual, ROUNDING_TOLERANCE):
                return
            if TOLERANCE < there.residual < ROUNDING_TOLERANCE:
                # The last step needs no new Hessian, and the steps' own decay bounds what is left.
                last = solve(there.shortfall)
                if (left := 4 * _largest(last) ** 2 / _largest(step)) <= TOLERANCE:
                    yield there.log_weights, there.residual
                    yield there.log_weights + last, float(left)
            here = there

    def at(self, log_weights: Array) -> Iterate:
        roots = np.exp(0.5 * log_weights)
        hat = self.hat(roots)
        shortfall = self.kappa - hat.leverages
        if self.excess:
            shortfall -= self.excess / (roots @ roots) * roots**2
        return Iterate(log_weights, hat, shortfall, float(_largest(shortfall / self.kappa)))

    def objective(self, at: Iterate) -> float:
        log_total = np.log(np.exp(at.log_weights).sum())
        return (
            2 * np.log(at.hat.pivots).sum() + self.excess * log_total - self.kappa @ at.log_weights
        )

    def _improves(self, there: Iterate, here: Iterate) -> bool:
        """Near the minimum the objective's fall is lost in rounding, so the residual's counts."""
        enough = 0.9 if here.residual < 1e-3 else 0.1
        return there.residual < enough * here.residual or (
            self.objective(there) < self.objective(here)
        )

    def _step(self, at: Iterate) -> tuple[Array, HessianSolver]:
        """Newton's step. Where the Hessian is indefinite, its concave part is left out."""
        for excess in (self.excess, 0.0):
            # Without a ridge the weights have no scale, and a rank-one term fixes one.
            if solve := _hessian_solver(at, excess, (not self.ridge) - excess):
                for shortfall in (self._in_log_odds(at), at.shortfall):
                    if ddot(step := solve(shortfall), at.shortfall) > 0:
                        return step, solve
        return at.shortfall / self.kappa, lambda right: right / self.kappa

    def _in_log_odds(self, at: Iterate) -> Array:
        """A leverage's log-odds is linear in its own log-weight. Aiming at it halves the steps."""
        # With β > 1, the heaviest row's leverage runs up to β, not 1.
        now = leverages = self.kappa - at.shortfall
        aim = self.kappa
        if self.excess > 0:
            ceiling = 1 + self.excess * np.exp(at.log_weights - at.log_weights.max())
            aim, now = aim / ceiling, now / ceiling
        room = 1 - now
        wanted, held = aim * room, now * (1 - aim)
        if np.minimum(wanted, held).min() <= 0:
            return at.shortfall
        return leverages * room * np.log(wanted / held)


def _hessian_solver(at: Iterate, excess: float, rank_one: float) -> HessianSolver | None:
    """For diag(h + excess · shares) − H∘H + rank_one · shares sharesᵀ, unless found indefinite."""
    h = at.hat.leverages
    diagonal = h + excess * at.shares if excess else h
    if isinstance(at.hat, AssetSpace) and len(h) > max(MANY_ROWS, 2 * at.hat.y.shape[1]):
        return partial(_conjugate_gradients, at.hat.y, diagonal, rank_one, at.shares)
    hessian = at.hat.off_diagonal()
    np.negative(np.square(hessian, out=hessian), out=hessian)
    hessian.T.ravel()[:: len(h) + 1] = diagonal - h * h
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

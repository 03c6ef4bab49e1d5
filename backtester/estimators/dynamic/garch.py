"""GARCH(1,1) of every column at once, by Gaussian quasi-maximum likelihood.

The search is over (ω, α, γ) with β = (1 − α)γ, which makes α + β ≤ 1 a bound on γ.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from backtester.linalg import Array, Indices

# The bounds, for columns of unit variance, and the backcast are those of the arch package.
LOWER = np.array([1e-8, 0.0, 0.0])
UPPER = np.array([10.0, 1.0, 1.0])
BACKCAST_WEIGHTS = 0.94 ** np.arange(75)
# The likelihood often has several peaks, at a short memory and at a long one.
STARTS = np.array(
    [[0.05, 0.08, 0.945], [0.5, 0.2, 0.375], [0.004, 0.012, 0.995], [0.15, 0.45, 0.8]]
)
TOLERANCE = 1e-9
MAX_STEPS = 200


class Garch(NamedTuple):
    """σ²ₜ₊₁ = ω + αx²ₜ + βσ²ₜ, for each asset."""

    omega: Array
    alpha: Array
    beta: Array
    variances: Array
    """n + 1 rows by assets. The last row is a forecast."""

    def forecasts(self, horizon: int) -> Array:
        """The expected variances of the next rows, by assets."""
        rows = [self.variances[-1]]
        for _ in range(horizon - 1):
            rows.append(self.omega + (self.alpha + self.beta) * rows[-1])
        return np.array(rows)


def fit_garch(z: Array) -> Garch:
    """The likeliest GARCH of each of z's columns, which have mean 0 and variance 1."""
    from backtester.estimators.dynamic.likelihoods import garch_losses, garch_variances

    n, p = z.shape
    squares = np.ascontiguousarray(z) ** 2
    backcasts = np.average(squares[: len(BACKCAST_WEIGHTS)], 0, BACKCAST_WEIGHTS[:n])

    def losses(searches: Indices, points: Array) -> tuple[Array, Array, Array]:
        sums = garch_losses(squares, backcasts, searches % p, _with_beta(points))
        loss, gradient, hessian = (
            sums[:, 0],
            sums[:, 1:4],
            sums[:, [[4, 5, 6], [5, 7, 8], [6, 8, 9]]],
        )
        jacobian = np.tile(np.eye(3), (len(points), 1, 1))
        jacobian[:, 2, 1], jacobian[:, 2, 2] = -points[:, 2], 1 - points[:, 1]
        hessian = jacobian.transpose(0, 2, 1) @ hessian @ jacobian
        hessian[:, [1, 2], [2, 1]] -= gradient[:, 2:]
        return loss, np.einsum("ki,kij->kj", gradient, jacobian), hessian

    points, least = _descend(losses, np.repeat(STARTS, p, axis=0))
    best = _with_beta(points[least.reshape(-1, p).argmin(axis=0) * p + np.arange(p)])
    omega, alpha, beta = best.T
    return Garch(omega, alpha, beta, garch_variances(squares, backcasts, best))


def _with_beta(points: Array) -> Array:
    return np.column_stack([points[:, :2], (1 - points[:, 1]) * points[:, 2]])


def _descend(
    losses: Callable[[Indices, Array], tuple[Array, Array, Array]], points: Array
) -> tuple[Array, Array]:
    """Newton's method on many searches together. A step that does not gain is shortened."""
    going = np.arange(len(points))
    least, gradient, hessian = losses(going, points)
    steps, gains = _newton_steps(points, gradient, hessian)
    for _ in range(MAX_STEPS):
        going = going[gains[going] > TOLERANCE]
        if not going.size:
            break
        tried = np.clip(points[going] + steps[going], LOWER, UPPER)
        loss, gradient, hessian = losses(going, tried)
        gained = loss <= least[going] + TOLERANCE / 1000
        moved, stayed = going[gained], going[~gained]
        points[moved], least[moved] = tried[gained], loss[gained]
        steps[moved], gains[moved] = _newton_steps(tried[gained], gradient[gained], hessian[gained])
        steps[stayed] /= 3
        gains[stayed] /= 3
    return points, least


def _newton_steps(points: Array, gradient: Array, hessian: Array) -> tuple[Array, Array]:
    """Steps that end at the first bound they meet, and the gains that whole steps promise."""
    low, high = points <= LOWER + 1e-12, points >= UPPER - 1e-12
    free = ~(low & (gradient > 0) | high & (gradient < 0))
    units = free / np.sqrt(np.abs(np.einsum("kii->ki", hessian)) + 1e-12)
    values, axes = np.linalg.eigh(hessian * units[:, :, None] * units[:, None, :])
    # The eigenvalues count by their sizes, so that the step leads downhill at a saddle too.
    along = np.einsum("ki,kij->kj", gradient * units, axes) / np.maximum(np.abs(values), 1e-8)
    steps = -units * np.einsum("kij,kj->ki", axes, along)
    steps[low & (steps < 0) | high & (steps > 0)] = 0
    room = np.where(steps < 0, points - LOWER, UPPER - points)
    excess = (np.abs(steps) / np.maximum(room, 1e-12)).max(axis=1, keepdims=True, initial=1)
    return steps / excess, -np.einsum("ki,ki->k", gradient, steps)

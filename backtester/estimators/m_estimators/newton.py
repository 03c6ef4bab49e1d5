"""Newton's method on the objective of leverage.py. A tuned study takes so many small steps that
all of it is compiled. Importing this module imports numba.
"""

from typing import NamedTuple

import numpy as np

from backtester.estimators.m_estimators.hat import (
    LOWER,
    Hat,
    cholesky,
    in_asset_space,
    in_row_space,
    outer_product,
    squared_hat_times,
)
from backtester.estimators.m_estimators.iteration import ROUNDING_TOLERANCE, TOLERANCE
from backtester.estimators.scales.compiled import kernel, lapack, subroutine
from backtester.linalg import Array

ROW_SPACE, CHOLESKY, QR = range(3)
LONGEST_STEP = 4.0
# With more rows than this, and over twice as many as assets, no n × n matrix is built.
MANY_ROWS = 300


class Problem(NamedTuple):
    route: int
    matrix: Array
    """The rows' Gram matrix in the rows' space. Otherwise their columns, then ones for a mean."""
    ridged: int
    """The size of the I in S, which is 0 without a penalty."""
    with_mean: bool
    excess: float
    """β − 1, since the hat matrix's determinant already holds one log Σ w. 0 for a known mean."""
    kappa: Array


class Iterate(NamedTuple):
    log_weights: Array
    hat: Hat
    shares: Array
    """The weights over their sum."""
    shortfall: Array
    """κ less the leverages, which is minus the gradient."""
    residual: float
    objective: float


class Hessian(NamedTuple):
    """diag(diagonal) − H∘H + rank_one · shares sharesᵀ, with its Cholesky factor if it is built."""

    at: Iterate
    diagonal: Array
    rank_one: float
    root: Array


@kernel
def minimize(fields: tuple, start: Array, limit: int) -> tuple[Array, int, float]:
    """The weights that solve ``Problem(*fields)``, the number of steps, and the residual left."""
    problem = Problem(*fields)
    here = _iterate(problem, np.log(start))
    for steps in range(limit + 1):
        if here.residual <= TOLERANCE or steps == limit:
            break
        step, hessian = _newton_step(problem, here)
        length = min(1.0, LONGEST_STEP / _largest(step))
        # Near the minimum the objective's fall is lost in rounding, so the residual's counts.
        enough = here.residual * (0.9 if here.residual < 1e-3 else 0.1)
        for _ in range(30):
            there = _iterate(problem, here.log_weights + length * step)
            if there.residual < enough or there.objective < here.objective:
                break
            length /= 2
        else:
            break
        if here.residual < min(there.residual, ROUNDING_TOLERANCE):
            break
        if TOLERANCE < there.residual < ROUNDING_TOLERANCE:
            # The last step needs no new Hessian, and the steps' own decay bounds what is left.
            last = _solve(hessian, there.shortfall)
            left = 4 * _largest(last) ** 2 / (length * _largest(step))
            if left <= TOLERANCE:
                return np.exp(there.log_weights + last), steps + 2, left
        here = there
    return np.exp(here.log_weights), steps, here.residual


@subroutine
def _largest(values: Array) -> float:
    return np.abs(values).max()


@subroutine
def _iterate(problem: Problem, log_weights: Array) -> Iterate:
    roots = np.exp(0.5 * log_weights)
    if problem.route == ROW_SPACE:
        hat = in_row_space(problem.matrix, roots, problem.with_mean)
    else:
        hat = in_asset_space(problem.matrix, roots, problem.ridged, problem.route == QR)
    total = roots @ roots
    shares = roots**2 / total
    shortfall = problem.kappa - hat.leverages - problem.excess * shares
    objective = hat.log_determinant + problem.excess * np.log(total) - problem.kappa @ log_weights
    residual = _largest(shortfall / problem.kappa)
    return Iterate(log_weights, hat, shares, shortfall, residual, objective)


@subroutine
def _newton_step(problem: Problem, at: Iterate) -> tuple[Array, Hessian]:
    """The step and its Hessian, less any concave part. If all fails, a gradient step."""
    for excess in (problem.excess, 0.0):
        hessian, definite = _hessian(problem, at, excess)
        if definite:
            for shortfall in (_in_log_odds(problem, at), at.shortfall):
                step = _solve(hessian, shortfall)
                if step @ at.shortfall > 0:
                    return step, hessian
    hessian = Hessian(at, problem.kappa, 0.0, np.diag(np.sqrt(problem.kappa)))
    return at.shortfall / problem.kappa, hessian


@subroutine
def _in_log_odds(problem: Problem, at: Iterate) -> Array:
    """A leverage's log-odds is linear in its own log-weight. Aiming at it halves the steps."""
    leverages = problem.kappa - at.shortfall
    # With β > 1, the heaviest row's leverage runs up to β, not 1.
    ceiling = 1 + max(problem.excess, 0.0) / _largest(at.shares) * at.shares
    for i in range(len(leverages)):
        aim, now = problem.kappa[i] / ceiling[i], leverages[i] / ceiling[i]
        wanted, held = aim * (1 - now), now * (1 - aim)
        if min(wanted, held) <= 0:
            return at.shortfall
        leverages[i] *= (1 - now) * np.log(wanted / held)
    return leverages


@subroutine
def _hessian(problem: Problem, at: Iterate, excess: float) -> tuple[Hessian, bool]:
    """The Hessian at this β − 1, and False if it is found to be indefinite."""
    h, (p, n) = at.hat.leverages, at.hat.factor.shape
    # Without a ridge the weights have no scale, and a rank-one term fixes one.
    diagonal, rank_one = h + excess * at.shares, (problem.ridged == 0) - excess
    if n > max(MANY_ROWS, 2 * p):
        return Hessian(at, diagonal, rank_one, np.empty((0, 0))), True
    matrix = outer_product(at.hat.factor, problem.route == ROW_SPACE)
    for i in range(n):
        row, shares, axis = matrix[i, i:], at.shares[i:], at.hat.mean_axis[i:]
        share, on_axis = rank_one * shares[0], axis[0]
        for j in range(n - i):
            row[j] = share * shares[j] - (row[j] - on_axis * axis[j]) ** 2
        row[0] = diagonal[i] - h[i] ** 2 + share * shares[0]
    return Hessian(at, diagonal, rank_one, matrix), cholesky(matrix)


@subroutine
def _solve(hessian: Hessian, right: Array) -> Array:
    """Hessian⁻¹ right, by its Cholesky factor or, if that is not built, by conjugate gradients."""
    at, diagonal, rank_one, root = hessian
    n, rest = len(right), right.copy()
    if len(root):
        lapack("dpotrs", (LOWER, n, 1, root, n, rest, n))
        return rest
    factor, solution, direction = at.hat.factor, np.zeros(n), rest / diagonal
    size = first_size = rest @ direction
    for _ in range(100):
        image = diagonal * direction + rank_one * (at.shares @ direction) * at.shares
        image = image - squared_hat_times(factor, direction)
        length, before = size / (direction @ image), size
        solution, rest = solution + length * direction, rest - length * image
        size = rest @ (rest / diagonal)
        if size < 1e-6 * first_size:
            break
        direction = rest / diagonal + size / before * direction
    return solution

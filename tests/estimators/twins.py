"""The papers' own p × p iterations in plain numpy: the truth for tests, and the peer for speed.

Each returns once a step changes the matrix by less than ``tolerance``, relatively. ``x`` is
centred for Tyler's estimators. A target of None is the identity.
"""

import numpy as np
from scipy.linalg import cholesky
from scipy.linalg.blas import dtrmm
from scipy.linalg.lapack import dtrtri


def heavy_tailed(n, p, seed=0):
    """Student-t rows with 4 degrees of freedom and the scatter I + 11ᵀ."""
    random = np.random.default_rng(seed)
    gaussian = random.normal(size=(n, p)) + random.normal(size=(n, 1))
    return gaussian / np.sqrt(random.chisquare(4, (n, 1)) / 4)


def measure(scatter, rows, target=None):
    """The rows' squared distances, and tr(Σ⁻¹T), from one factorization."""
    inverse = dtrtri(cholesky(scatter, lower=True, check_finite=False), lower=True)[0]
    whitened = dtrmm(1.0, inverse, rows.T, lower=True).T
    trace = np.vdot(inverse.T, inverse.T if target is None else target @ inverse.T)
    return np.vecdot(whitened, whitened), trace


def weighted_sum(rows, weights, on_target=0.0, target=None):
    scaled = rows * np.sqrt(weights)[:, None]
    total = scaled.T @ scaled
    if target is None:
        total.flat[:: len(total) + 1] += on_target
        return total
    return total + on_target * target


def limit(iterates, tolerance=1e-12, steps=200_000):
    """The limit of a sequence of matrices, or of (location, matrix) pairs."""
    previous = 0.0
    for _, current in zip(range(steps), iterates, strict=False):
        matrix = current[1] if isinstance(current, tuple) else current
        if np.linalg.norm(matrix - previous) <= tolerance * np.linalg.norm(matrix):
            return current
        previous = matrix
    raise AssertionError("The twin did not converge.")


def tyler_kl(x, alpha, target=None):
    n, p = x.shape
    rho, scatter = n / (n + 2 * alpha), np.eye(p)
    while True:
        scatter = weighted_sum(x, rho * p / n / measure(scatter, x)[0], 1 - rho, target)
        yield scatter


def tyler_wiesel(x, alpha, target=None):
    """At α = 0, Tyler's own iteration."""
    n, p = x.shape
    rho, scatter = n / (n + 2 * alpha), np.eye(p)
    while True:
        distances, trace = measure(scatter, x, target)
        scatter = weighted_sum(x, rho * p / n / distances, (1 - rho) * p / trace, target)
        scatter /= np.trace(scatter)
        yield scatter


def tyler_loading(x, loading):
    """Chen, Wiesel and Hero's iteration, at trace p."""
    n, p = x.shape
    scatter = np.eye(p)
    while True:
        scatter = weighted_sum(x, (1 - loading) * p / n / measure(scatter, x)[0], loading)
        scatter *= p / np.trace(scatter)
        yield scatter


def cauchy(x, alpha, gamma, t=0.0, target=None, accelerated=True, start=None):
    """The algorithm in (μ, R). Accelerated, it is Algorithm 4 of the 2015 paper."""
    n, p = x.shape
    points = np.vstack([x, np.broadcast_to(t, p)])
    counts = np.append(np.full(n, p + 1), 2 * gamma)
    mean, scatter = x.mean(axis=0) if start is None else start, x.var(axis=0).mean() * np.eye(p)
    while True:
        distances, trace = measure(scatter, points - mean, target)
        weights = counts / (1 + distances)
        mean = weights @ points / weights.sum()
        factor = ((n + 2 * gamma) / weights.sum() if accelerated else 1) / (n + 2 * alpha)
        on_target = factor * 2 * alpha * p / trace
        scatter = weighted_sum(points - mean, factor * weights, on_target, target)
        yield mean, scatter


def cauchy_in_sigma(x, alpha):
    """The algorithm in Σ, for α = γ, t = 0 and T = I."""
    n, p = x.shape
    points = np.column_stack([np.vstack([x, np.zeros(p)]), np.ones(n + 1)])
    counts = np.append(np.full(n, p + 1), 2 * alpha)
    target, sigma = np.diag(np.append(np.ones(p), 0)), np.eye(p + 1)
    while True:
        distances, trace = measure(sigma, points, target)
        sigma = weighted_sum(points, counts / distances, 2 * alpha * p / trace, target)
        sigma /= sigma[-1, -1]
        mean = sigma[-1, :-1]
        yield mean, sigma[:-1, :-1] - np.outer(mean, mean)


def spatial_median(x, tolerance=1e-12):
    """Weiszfeld's iteration."""
    point = x.mean(axis=0)
    while True:
        deviations = x - point
        weights = 1 / np.sqrt(np.vecdot(deviations, deviations))
        move = weights @ deviations
        point = point + move / weights.sum()
        if np.linalg.norm(move) <= tolerance * len(x):
            return point


def cauchy_objective(x, mean, scatter, alpha, gamma):
    n, p = x.shape
    distances, trace = measure(scatter, np.vstack([x, np.zeros(p)]) - mean)
    counts = np.append(np.full(n, (p + 1) / 2), gamma)
    log_determinant = np.linalg.slogdet(scatter)[1]
    return (
        counts @ np.log1p(distances) + alpha * p * np.log(trace) + (n / 2 + alpha) * log_determinant
    )

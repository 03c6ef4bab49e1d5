"""The Student-t likelihood with a factor model's scatter, B Bᵀ + diag(ψ)."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field
from scipy.linalg import eigh
from scipy.special import gammaln

from backtester.errors import NoEstimateError
from backtester.estimators.base import Estimate, Estimator, Observations
from backtester.estimators.m_estimators.iteration import ROUNDING_TOLERANCE, converge, extrapolated
from backtester.estimators.m_estimators.student_t import (
    DegreesOfFreedom,
    LeastNu,
    covariance_scale,
    least_nu,
    likeliest_nu,
    nu_range,
    squared_distances,
)
from backtester.estimators.m_estimators.subspaces import Subspace
from backtester.estimators.scales.robust import medians, refuse_constant_columns, robust_scales
from backtester.linalg import Array, LowRank

# The floor on ψ, as a share of the asset's robust variance. Without it a factor can own an asset.
LEAST_SPECIFIC_SHARE = 0.005
# The cap on one row's squared length, as a share of the sum over n typical rows.
LARGEST_ROW_SHARE = 0.2
TOLERANCE = 1e-8
EM_STEPS = 100


class Iterate(NamedTuple):
    mean: Array
    scatter: LowRank
    nu: float
    weights: Array


def winsorized(z: Array) -> Array:
    """On wide data the likelihood spends a factor on one wild row, so such a row is drawn in."""
    n, p = z.shape
    squares = np.vecdot(z, z)
    limit = max(4, LARGEST_ROW_SHARE * n) * np.median(squares)
    if n >= 2 * p or not limit:
        return z
    return z * np.sqrt(limit / np.maximum(squares, limit))[:, None]


def most_copies(rows: Array) -> int:
    return max(Counter(row.tobytes() for row in rows).values())


def loadings(rows: Array, specific: Array, factors: int) -> Array:
    """The likeliest B given ψ, for the covariance rowsᵀ rows."""
    y = rows / np.sqrt(specific)
    wide = len(y) < y.shape[1]
    gram = y @ y.T if wide else y.T @ y
    values, vectors = eigh(gram, subset_by_index=(len(gram) - factors, len(gram) - 1))
    values = np.maximum(values, 1)
    axes = y.T @ vectors / np.sqrt(values) if wide else vectors
    return np.sqrt(specific)[:, None] * axes * np.sqrt(values - 1)


def weighted_rows(z: Array, weights: Array) -> tuple[Array, Array]:
    """The weighted mean, and rows whose products are the weighted covariance."""
    shares = weights / weights.sum()
    mean = shares @ z
    return mean, (z - mean) * np.sqrt(shares)[:, None]


def unexplained(rows: Array, factor: Array) -> Array:
    return np.vecdot(rows.T, rows.T) - np.vecdot(factor, factor)


def likeliest_specific(rows: Array, specific: Array, factors: int) -> Array:
    """The ψ of Gaussian factor analysis for the covariance rowsᵀ rows, from a guess at it."""
    from scipy.optimize import Bounds, minimize

    def objective(logs: Array) -> tuple[float, Array]:
        scatter = LowRank(np.exp(logs), loadings(rows, np.exp(logs), factors))
        value = scatter.log_determinant() + np.vdot(rows.T, scatter.solve(rows.T))
        return value, 1 - unexplained(rows, scatter.factor) / scatter.specific

    bounds = Bounds(np.log(LEAST_SPECIFIC_SHARE), np.log(np.vecdot(rows.T, rows.T) + 1))
    options = {"ftol": 0, "gtol": TOLERANCE / 10, "maxiter": 500, "maxcor": 30}
    return np.exp(minimize(objective, np.log(specific), jac=True, bounds=bounds, options=options).x)


def steps(z: Array, factors: int, nus: tuple[float, float]) -> Iterator[tuple[Iterate, float]]:
    """EM crawls where the data hardly determine a ψ, so ψ is then maximized outright."""
    weights, specific = 2 / (1 + np.mean(z**2, axis=1)), np.full(z.shape[1], 0.5)
    before = np.inf
    while True:
        start = np.log(np.append(weights, specific))
        for fit, residual in islice(
            extrapolated(partial(update, z, factors, nus), start), EM_STEPS
        ):
            yield fit, residual
        if before / 2 < residual <= ROUNDING_TOLERANCE:
            return  # The likelihood is flat here, to within rounding.
        weights, before = fit.weights, residual
        specific = likeliest_specific(weighted_rows(z, weights)[1], fit.scatter.specific, factors)


def update(
    z: Array, factors: int, nus: tuple[float, float], point: Array
) -> tuple[Array, float, Iterate]:
    """One step of Zhou, Liu, Kumar and Palomar's algorithm, on the point (log w, log ψ)."""
    n, p = z.shape
    weights, specific = np.split(np.exp(point), [n])
    specific = np.maximum(specific, LEAST_SPECIFIC_SHARE)
    mean, weighted = weighted_rows(z, weights)
    scatter = LowRank(specific, loadings(weighted, specific, factors))
    distances = squared_distances(z, mean, scatter)
    nu = likeliest_nu(lambda _: distances, p, nus)
    objective = scatter.log_determinant() + (nu + p) * np.log1p(distances / nu).mean()
    objective += p * np.log(nu) + 2 * (gammaln(nu / 2) - gammaln((nu + p) / 2))
    weights = (nu + p) / (nu + distances)
    residual = unexplained(weighted, scatter.factor)
    image = np.log(np.append(weights, np.maximum(residual, LEAST_SPECIFIC_SHARE)))
    return image, objective, Iterate(mean, scatter, nu, weights)


class FactorT(Estimator):
    """A statistical factor model, fitted by the Student-t likelihood.

    Parameters
    ----------
    factors : int, default 3
        The number of factors. No more than the number of assets are used.
    nu : float, optional
        The degrees of freedom, from 1 to 10,000. Default: by maximum likelihood.

    Examples
    --------
    >>> X = np.random.default_rng(0).standard_t(4, size=(60, 20))
    >>> FactorT(factors=2).fit(X).matrix.factor.shape
    (20, 2)
    """

    name = "factor_t"
    source = "Zhou, Liu, Kumar and Palomar's method, as in the R package fitHeavyTail"
    grids = {"factors": ("factors", (1, 2, 3, 5, 8))}  # noqa: RUF012

    factors: Annotated[int, Field(ge=1)] = 3
    nu: DegreesOfFreedom | None = None

    def check_shape(self, rows: int, assets: int) -> None:
        nu_range(self.nu, self._least_nu(rows, assets, 1), rows)

    def check_rows(self, data: Observations) -> None:
        copies = most_copies(refuse_constant_columns(data))
        nu_range(self.nu, self._least_nu(data.n, data.p, copies), data.n)

    def estimate(self, data: Observations) -> Estimate:
        scales, stand_ins = data.shared(robust_scales)
        median = medians(data.values)
        # A rate that changes once has a Qn of rounding error, which would make half the rows wild.
        quartiles = np.quantile(np.abs(data.values - median), 0.75, axis=0)
        scales = np.where(scales < 0.01 * quartiles, quartiles, scales)
        z = winsorized((data.values - median) / scales)
        nus = nu_range(self.nu, self._least_nu(data.n, data.p, most_copies(z)), data.n)
        path = steps(z, min(self.factors, data.p), nus)
        fit, convergence = converge(path, 5_000, "Use fewer factors.", TOLERANCE)
        matrix = fit.scatter.rescaled(scales)
        info = {"nu": fit.nu, "zero_scale": stand_ins.tolist(), **convergence._asdict()}
        scale = partial(covariance_scale, data, matrix, None if self.nu else fit.nu)
        return Estimate(median + scales * fit.mean, matrix, info, scale, fit.weights)

    def _least_nu(self, n: int, p: int, copies: int) -> LeastNu:
        """The mean can sit on a row and its copies, and each factor can then absorb one more."""
        absorbed = min(self.factors, p - 1)
        if copies + absorbed >= n:
            raise NoEstimateError(
                f"{self.factors} factors would fit all {n} rows exactly. "
                "Use fewer factors, or more rows."
            )
        return least_nu(n, p, [Subspace(copies, 0), Subspace(copies + absorbed, absorbed)])

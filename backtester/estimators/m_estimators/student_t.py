"""The maximum-likelihood location and scatter of a multivariate Student-t distribution."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field
from scipy.special import digamma

from backtester.errors import NoEstimateError
from backtester.estimators.base import Estimate, Estimator, Observations
from backtester.estimators.m_estimators.iteration import Convergence
from backtester.estimators.m_estimators.leverage import solve_row_weights
from backtester.estimators.m_estimators.penalty import variance_ratio
from backtester.estimators.m_estimators.subspaces import Subspace, crowded_flats, dependence_note
from backtester.estimators.scales.robust import medians
from backtester.linalg import Array, Dense, Matrix

LARGEST_NU = 1e4
DegreesOfFreedom = Annotated[float, Field(ge=1, le=LARGEST_NU)]


class LeastNu(NamedTuple):
    """The likelihood has a maximum when ν is above ``nu``, because of ``flat``."""

    nu: float
    flat: Subspace


def least_nu(n: int, p: int, flats: list[Subspace]) -> LeastNu:
    """A flat of dimension d < p must hold less than the share (d + ν) / (p + ν) of the rows."""
    return max(
        LeastNu((m * p - d * n) / (n - m) if m < n else np.inf, Subspace(m, d))
        for m, d in flats
        if d < p
    )


def least_nu_of_shape(n: int, p: int) -> LeastNu:
    """The bound on ν for an unrestricted scatter of rows in general position."""
    if n <= p:
        raise NoEstimateError(
            f"The rows must span all {p} dimensions, and {n} span only {n - 1}. "
            "Use more rows than assets, or cauchy, which is regularized."
        )
    return least_nu(n, p, [Subspace(p, p - 1)])


def least_nu_of_rows(data: Observations) -> LeastNu:
    """The bound on ν for an unrestricted scatter of these rows."""
    n, p = data.n, data.p
    least = least_nu(n, p, [least_nu_of_shape(n, p).flat, *crowded_flats(data.values)])
    if least.nu == np.inf:
        raise NoEstimateError(
            f"The rows must span all {p} dimensions, and these {n} span only "
            f"{least.flat.dimension}. Use cauchy, which is regularized."
            + dependence_note(data, data.values)
        )
    return least


def nu_range(nu: float | None, least: LeastNu, n: int) -> tuple[float, float]:
    """The range of ν to search: the given value, or one that keeps clear of the bound."""
    if nu is None:
        lowest = max(1.0, 2 * least.nu)
        return lowest, max(lowest, LARGEST_NU)
    if nu <= least.nu:
        raise NoEstimateError(
            f"The Student-t likelihood has no maximum at nu = {nu:g}: the scatter can collapse "
            f"onto {least.flat.rows} of the {n} rows. Give nu > {least.nu:.6g}, or leave nu out."
        )
    return nu, nu


def likeliest_nu(distances: Callable[[float], Array], p: int, bounds: tuple[float, float]) -> float:
    """Where the likelihood stops rising in ν, given the rows' squared distances at each ν."""

    def slope(log_nu: float) -> float:
        nu = np.exp(log_nu)
        excess = (nu + p) / (nu + distances(nu)) - 1
        constant = digamma((nu + p) / 2) - digamma(nu / 2) - np.log1p(p / nu)
        return nu**2 * (constant + np.mean(np.log1p(excess) - excess))

    low, high = bounds
    if low == high or slope(np.log(low)) <= 0:
        return low
    from scipy.optimize import brentq

    # The search runs upwards, since an outlier can make a fit at a large ν ill conditioned.
    while low < high:
        above = min(4 * low, high)
        if slope(np.log(above)) < 0:
            return float(np.exp(brentq(slope, np.log(low), np.log(above), xtol=1e-10)))
        low = above
    return high


def squared_distances(rows: Array, mean: Array, scatter: Matrix) -> Array:
    if scatter.is_singular():
        raise np.linalg.LinAlgError
    return Estimate(mean, scatter).distances(rows)


def covariance_scale(data: Observations, scatter: Matrix, estimated_nu: float | None) -> float:
    """ν / (ν − 2) if the data chose a ν that gives a variance. A given ν says nothing of them."""
    if estimated_nu is not None and estimated_nu >= 2.5:
        return estimated_nu / (estimated_nu - 2)
    return variance_ratio(data, scatter)


def orthonormal(data: Observations) -> Array:
    """The rows in coordinates that spare an affine equivariant iteration any ill conditioning."""
    x = data.values - medians(data.values)
    lengths = np.linalg.norm(x / np.abs(x).mean(axis=0), axis=1)
    tamed = x / np.maximum(lengths / (np.median(lengths) or 1), 1)[:, None]
    return np.linalg.solve(np.transpose(np.linalg.qr(tamed, mode="r")), x.T).T * np.sqrt(data.n)


def weighted_moments(rows: Array, on_mean: Array, on_scatter: Array) -> tuple[Array, Dense]:
    mean = on_mean @ rows / on_mean.sum()
    weighted = (rows - mean) * np.sqrt(on_scatter)[:, None]
    return mean, Dense(weighted.T @ weighted)


class StudentT(Estimator):
    """The Student-t likelihood's mean and scatter. It needs more rows than assets.

    Parameters
    ----------
    nu : float, optional
        The degrees of freedom, from 1 to 10,000. Default: by maximum likelihood.

    Examples
    --------
    >>> random = np.random.default_rng(0)
    >>> X = random.normal(size=(2000, 3)) / np.sqrt(random.chisquare(4, (2000, 1)) / 4)
    >>> round(StudentT().fit(X).info["nu"])
    4
    """

    name = "student_t"
    source = "Kent and Tyler (1991), Annals of Statistics 19(4)"
    grids = {"nu": ("nu", (1, 2, 4, 8, 16, 64))}  # noqa: RUF012

    nu: DegreesOfFreedom | None = None

    def check_shape(self, rows: int, assets: int) -> None:
        nu_range(self.nu, least_nu_of_shape(rows, assets), rows)

    def check_rows(self, data: Observations) -> None:
        nu_range(self.nu, data.shared(least_nu_of_rows), data.n)

    def estimate(self, data: Observations) -> Estimate:
        n, p = data.n, data.p
        bounds = nu_range(self.nu, data.shared(least_nu_of_rows), n)
        z = data.shared(orthonormal)

        def solve(nu: float) -> tuple[Array, Convergence]:
            """The weights (ν + p) / (ν + d²), whose mean is 1."""
            kappa, start = np.full(n, (p + nu) / n), 1 / (nu + np.vecdot(z, z))
            weights, convergence = solve_row_weights(
                z, kappa, start, "Raise nu.", ridge=False, beta=nu
            )
            return weights / weights.mean(), convergence

        nu = likeliest_nu(lambda nu: (nu + p) / solve(nu)[0] - nu, p, bounds)
        weights, convergence = solve(nu)
        mean, matrix = weighted_moments(data.values, weights, weights / n)
        scale = partial(covariance_scale, data, matrix, None if self.nu else nu)
        return Estimate(mean, matrix, {"nu": nu, **convergence._asdict()}, scale, weights)

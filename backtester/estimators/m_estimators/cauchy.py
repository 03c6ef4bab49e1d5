"""Sun, Babu and Palomar's regularized Cauchy estimator of location and scatter."""

from functools import lru_cache, partial
from typing import Annotated, NamedTuple, Self, TypeAlias

import numpy as np
from pydantic import Field, model_validator

from backtester.errors import NoEstimateError
from backtester.estimators.context import Context
from backtester.estimators.estimate import Estimate
from backtester.estimators.m_estimators.centres import Centre, Centred, centred
from backtester.estimators.m_estimators.first_guess import FirstGuess
from backtester.estimators.m_estimators.leverage import solve_row_weights
from backtester.estimators.m_estimators.penalty import (
    REMEDY,
    PenaltyWeight,
    Shrinkage,
    Threshold,
    variance_ratio,
)
from backtester.estimators.m_estimators.subspaces import Subspace, crowded_flats, crowded_subspaces
from backtester.estimators.m_estimators.targets import Target, target_plus_rows
from backtester.estimators.observations import Observations
from backtester.estimators.scales.robust import upper_median
from backtester.linalg import Array, Indices

Subspaces: TypeAlias = tuple[Subspace, ...]


class Geometry(NamedTuple):
    """What every fit to one window shares, whatever its α and γ."""

    around: Centred
    points: Array
    """The whitened rows less the target mean, and then the target mean itself, which is zero."""
    gram: Array | None
    flats: Subspaces
    through_target: Subspaces
    sizes: Array
    guess: FirstGuess
    """A guess at the rows' weights, once each row is divided by the root of its size."""


def rows_to_fit(
    data: Observations, target_mean: Centre, target: Target
) -> tuple[Observations, Indices]:
    """The rows to fit, and their positions.

    The estimate would collapse onto n / (p + 1) rows that equal the target mean, as a closed
    market's zeros do. If there are that many, they are left out.
    """
    away = data.shared(centred, target_mean, target).squares.nonzero()[0]
    if (data.n - len(away)) * (data.p + 1) < data.n or len(away) < 2:
        return data, np.arange(data.n)
    rest, kept = rows_to_fit(data.shared(_rows, *away.tolist()), target_mean, target)
    return rest, away[kept]


def _rows(data: Observations, *positions: int) -> Observations:
    return Observations(data.values[list(positions)], Context(assets=data.context.assets))


def geometry_of(data: Observations, target_mean: Centre, target: Target) -> Geometry:
    around = data.shared(centred, target_mean, target)
    n, p = data.n, data.p
    points = np.vstack([around.whitened, np.zeros(p)])
    gram = points @ points.T if n <= p else None
    away = np.flatnonzero(around.squares)
    at_target, crowded = n - len(away), []
    flats = crowded_flats(around.whitened) if n > p else []
    # Rows in general position show it in one search, and the other could then add nothing.
    if flats != [Subspace(n, p)]:
        known = None if gram is None or at_target else gram[:n, :n]
        crowded = crowded_subspaces(points[away], known)
    if n <= p and crowded != [Subspace(n, n)]:
        flats = crowded_flats(around.whitened)
    through = tuple(Subspace(m + at_target, d) for m, d in [(0, 0), *crowded])
    sizes = around.squares + upper_median(around.squares) / p
    guess = FirstGuess(around.whitened / np.sqrt(sizes)[:, None])
    return Geometry(around, points, gram, tuple(flats), through, sizes, guess)


@lru_cache
def threshold(
    n: int, p: int, flats: Subspaces, through: Subspaces, fixed: float | None, ratio: float | None
) -> Threshold:
    """A flat of dimension d < p must hold fewer than ((n + 2α) d + n + 2γ) / (p + 1) rows.

    For one through the target mean, the 2γ is left out. γ is ``fixed``, or else ``ratio`` times α.
    """
    general = [Subspace(1, 0), Subspace(min(n, p), min(n, p) - 1)]
    gamma, per_alpha = (0.0, ratio or 1.0) if fixed is None else (fixed, 0.0)
    limits = [(m, d, gamma, per_alpha, "") for m, d in [*general, *flats]]
    limits += [(m, d, 0, 0, " and the target mean") for m, d in through]
    thresholds = [Threshold(-np.inf, "")]
    for m, d, gamma, per_alpha, company in limits:
        need = (m * (p + 1) - (d + 1) * n) / 2
        if d + per_alpha and d < p:
            cause = f"{m if m < n else 'all'} of the {n} rows{company} lie in {d} of {p} dimensions"
            if (m, d) in general and not company:
                cause = f"there are {n} rows for {p} assets"
            thresholds.append(Threshold((need - gamma) / (d + per_alpha), cause))
        elif d == 0 and need >= gamma:
            raise NoEstimateError(_collapse(n, p, m, None if company else need))
    return max(thresholds)


class Cauchy(Shrinkage):
    """The Cauchy likelihood's mean and scatter, estimated jointly and each shrunk to a target.

    ``covariance`` is the scatter, scaled to the assets' robust variances.

    Parameters
    ----------
    alpha : float, optional
        The penalty's weight α. 0 gives the plain estimator. Its valid range depends on the window.
    strength : float, default 0.2
        In place of ``alpha``: from 0, the least α that gives an estimate, to 1, all target.
    target : {"identity", "diagonal", "single_index"} or p × p matrix, default "identity"
        What the scatter is shrunk towards.
    gamma : float, optional
        The weight γ of the penalty on the mean. Default: α. Below α there may be several minima.
    gamma_ratio : float, optional
        In place of ``gamma``: γ as a multiple of α.
    target_mean : {"spatial_median", "median", "mean"}, float or p floats, default 0
        What the mean is shrunk towards, in the units of the returns.

    Examples
    --------
    >>> X = np.random.default_rng(0).standard_t(4, size=(36, 100))
    >>> X[5] *= 20
    >>> int(Cauchy().fit(X).row_weights.argmin())
    5
    """

    name = "cauchy"
    source = "Sun, Babu and Palomar (2015), IEEE Transactions on Signal Processing 63(12)"
    grids = Shrinkage.grids | dict.fromkeys(("gamma", "gamma_ratio"), ("gamma_ratio", (1, 3, 10)))

    gamma: PenaltyWeight | None = None
    gamma_ratio: Annotated[float, Field(gt=0, le=1e3)] | None = None
    target_mean: Centre = 0.0

    @model_validator(mode="after")
    def _one_gamma(self) -> Self:
        if self.gamma is not None and self.gamma_ratio is not None:
            raise ValueError("gamma and gamma_ratio set the same thing. Give or tune only one.")
        return self

    def check_shape(self, rows: int, assets: int) -> None:
        rank = rows - (self.target_mean in ("mean", "spatial_median"))
        span = (Subspace(rows, rank),)
        self.penalty(rows, threshold(rows, assets, (), span, self.gamma, self.gamma_ratio))

    @property
    def checks_rows(self) -> bool:
        return super().checks_rows or self.gamma is not None

    def check_rows(self, data: Observations) -> None:
        super().check_rows(data)
        if (self.alpha, self.gamma) != (None, None):
            data = rows_to_fit(data, self.target_mean, self.target)[0]
            self._penalty(data, data.shared(geometry_of, self.target_mean, self.target))

    def estimate(self, data: Observations) -> Estimate:
        row_weights = np.zeros(data.n)
        data, kept = rows_to_fit(data, self.target_mean, self.target)
        geometry = data.shared(geometry_of, self.target_mean, self.target)
        n, p, (around, points, gram, *_) = data.n, data.p, geometry
        alpha, strength = self._penalty(data, geometry)
        gamma = alpha * (self.gamma_ratio or 1) if self.gamma is None else self.gamma
        beta = (n + 2 * gamma) / (n + 2 * alpha)
        # The target mean is one more row.
        kappa, start = np.empty((2, n + 1))
        kappa[:n], kappa[n] = (p + 1) / (n + 2 * alpha), 2 * gamma / (n + 2 * alpha)
        start[:n] = geometry.guess.weights(alpha, strength) / geometry.sizes
        start[n] = start[:n].sum() * 2 * gamma / n

        used = slice(n + (gamma > 0))
        gram = None if gram is None else gram[used, used]
        weights, convergence = solve_row_weights(
            points[used], kappa[used], start[used], REMEDY, ridge=alpha > 0, beta=beta, gram=gram
        )

        total = weights.sum()
        shift, c = weights[:n] @ around.rows / total, beta / total
        deviations = np.concatenate([around.rows, points[-1:]])[used] - shift
        matrix = target_plus_rows(c * (alpha > 0), around.target, deviations, c * weights)
        info = {"alpha": alpha, "strength": strength, "gamma": gamma, **convergence._asdict()}
        scale = partial(variance_ratio, data, matrix)
        row_weights[kept] = weights[:n]
        location = around.centre + shift
        return Estimate(location, matrix, info | self.stand_ins(data), scale, row_weights)

    def _penalty(self, data: Observations, geometry: Geometry) -> tuple[float, float]:
        crowded = geometry.flats, geometry.through_target
        least = threshold(data.n, data.p, *crowded, self.gamma, self.gamma_ratio)
        return self.penalty(data.n, least, data)


def _collapse(n: int, p: int, m: int, least_gamma: float | None) -> str:
    start = f"With {n} rows for {p} assets, the Cauchy estimate collapses at every alpha onto"
    if least_gamma is None:
        return f"{start} the target mean, which equals {m} of the rows. Give rows that differ."
    onto = "a single row" if m == 1 else f"{m} equal rows"
    return f"{start} {onto}. Give gamma > {least_gamma:.10g}, or leave gamma out."

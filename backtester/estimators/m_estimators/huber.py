"""Huber's estimator, from Maronna's equations."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np
from pydantic import Field
from scipy.special import chdtr, chdtri

from backtester.errors import NoEstimateError
from backtester.estimators.base import Estimate, Estimator, Observations
from backtester.estimators.m_estimators.iteration import converge
from backtester.estimators.m_estimators.student_t import (
    least_nu_of_rows,
    least_nu_of_shape,
    orthonormal,
    squared_distances,
    weighted_moments,
)
from backtester.linalg import Array


def huber_steps(z: Array, cutoff: float, consistency: float) -> Iterator[tuple[Array, float]]:
    """The weights min(1, c²/d²), where the cutoff is c²."""
    weights = cutoff / np.maximum(np.vecdot(z, z), cutoff)
    while True:
        mean, scatter = weighted_moments(z, np.sqrt(weights), weights / (len(z) * consistency))
        previous = weights
        weights = cutoff / np.maximum(squared_distances(z, mean, scatter), cutoff)
        yield weights, float(np.abs(weights / previous - 1).max())


class Huber(Estimator):
    """The sample mean and covariance, with the pull of distant rows capped.

    It needs more rows than assets.

    Parameters
    ----------
    quantile : float, default 0.9
        The share of Gaussian rows that keep their full weight.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(1000, 3))
    >>> round(float(np.mean(Huber().fit(X).row_weights == 1)), 1)
    0.9
    """

    name = "huber"
    source = "Maronna (1976), Annals of Statistics 4(1)"
    grids = {"quantile": ("quantile", (0.5, 0.7, 0.9, 0.99))}  # noqa: RUF012

    quantile: Annotated[float, Field(gt=0, lt=1)] = 0.9

    def check_shape(self, rows: int, assets: int) -> None:
        least_nu_of_shape(rows, assets)

    def check_rows(self, data: Observations) -> None:
        n, p = data.n, data.p
        cutoff, consistency = self._constants(p)
        # A distant row pulls on the scatter as it does under a t with p + ν = cutoff / consistency.
        nu, (m, d) = data.shared(least_nu_of_rows)
        if cutoff / consistency <= p + nu:
            raise NoEstimateError(
                f"Huber's scatter can collapse onto {m} of the {n} rows, which span only {d} of "
                f"{p} dimensions. Raise quantile, or use cauchy, which is regularized."
            )

    def estimate(self, data: Observations) -> Estimate:
        self.check_rows(data)
        n, (cutoff, consistency) = data.n, self._constants(data.p)
        steps = huber_steps(data.shared(orthonormal), cutoff, consistency)
        weights, convergence = converge(steps, 20_000, "Raise quantile.")
        mean, matrix = weighted_moments(data.values, np.sqrt(weights), weights / (n * consistency))
        return Estimate(mean, matrix, convergence._asdict(), row_weights=weights)

    def _constants(self, p: int) -> tuple[float, float]:
        """The cutoff c², and the divisor that makes the scatter consistent at the Gaussian."""
        cutoff = chdtri(p, 1 - self.quantile)
        return cutoff, chdtr(p + 2, cutoff) + cutoff * (1 - self.quantile) / p

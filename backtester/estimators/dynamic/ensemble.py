"""`composite` as far as its market model fits the data, and a model-free estimate for the rest.

The constants were chosen on data up to 2014 and then frozen, so that later years can test them.
Changing one spends that test: see docs/choosing-an-estimator.md.
"""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from backtester.errors import NoEstimateError
from backtester.estimators.base import Estimate, Estimator, Observations
from backtester.estimators.blend import mean_covariance
from backtester.estimators.dynamic.composite import Composite
from backtester.estimators.dynamic.overlapping import Overlapping
from backtester.estimators.dynamic.time_varying import (
    HALF_LIVES_IN_A_WINDOW,
    TimeVarying,
    devolatilized,
)
from backtester.estimators.m_estimators.targets import whiten
from backtester.estimators.scales.robust import constant_columns, refuse_constant_columns, z_scores
from backtester.estimators.shrinkage.ledoit_wolf import LedoitWolf
from backtester.estimators.shrinkage.qis import Spectrum, beside_cash, floored, spectrum
from backtester.linalg import Matrix

SUMMED_ROWS = 10
WEIGHT_OF_SUMS = 0.25
# A shorter window holds too few separate sums, and is seldom daily.
LEAST_ROWS_FOR_SUMS = 200
# The model-free part lowers risk even where no misfit shows.
LARGEST_COMPOSITE_SHARE = 0.8


class CompactQIS(Estimator):
    """QIS with no eigenvalue below the null directions', so that it needs no p × p matrix."""

    def estimate(self, data: Observations) -> Estimate:
        mean, n = data.values.mean(axis=0), data.n - 1
        values, axes, rest = floored(spectrum((data.values - mean) / np.sqrt(n)), n)
        return Estimate(mean, Spectrum(np.maximum(values, rest), axes, rest).matrix())


def composite_share(data: Observations, model: Matrix) -> float:
    """How much of the sample's departure from the model's correlations is only noise.

    Rows whitened by the right correlations have the identity as their covariance, so this is
    Ledoit and Wolf's weight on the identity for those rows.
    """
    if data.p == 1 or model.is_singular():
        return 0.0
    z, _ = z_scores(data.shared(devolatilized, data.n / HALF_LIVES_IN_A_WINDOW)[0])
    whitened = whiten(z, model.rescaled(model.diagonal() ** -0.5))
    noise = LedoitWolf().estimate(Observations(whitened)).info["shrinkage"]
    return min(noise, LARGEST_COMPOSITE_SHARE)


def fits_to_sums(data: Observations, parts: Sequence[Estimator]) -> list[Estimate]:
    """Each part's fit to sums of rows, or none if the window does not allow them."""
    if data.n >= LEAST_ROWS_FOR_SUMS:
        # An asset whose only move is at an end of the window is constant in some series of sums.
        with suppress(NoEstimateError):
            return [
                Overlapping(base=part, rows=(SUMMED_ROWS,), staggered=True).estimate(data)
                for part in parts
            ]
    return []


class Ensemble(Estimator):
    """A market model as far as it fits and time-varying QIS otherwise, at two horizons.

    It has no parameters. The rows must be in order of time, the oldest first.
    ``info["composite_share"]`` is the weight on the market model, which is ``composite``.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(0, 0.01, (252, 4))
    >>> X[:, 1] -= 2 * X[:, 0]  # A hedge, which one market factor cannot describe.
    >>> Ensemble().fit(X).info["composite_share"] < 0.2
    True
    """

    name = "ensemble"

    def check_rows(self, data: Observations) -> None:
        if data.shared(constant_columns).all():
            refuse_constant_columns(data)

    def estimate(self, data: Observations) -> Estimate:
        self.check_rows(data)
        mean = data.values.mean(axis=0)
        if (is_cash := data.shared(constant_columns)).any():
            risky = self.estimate(Observations(data.values[:, ~is_cash]))
            return Estimate(mean, beside_cash(risky.matrix, np.zeros(data.p), is_cash), risky.info)
        parts = Composite(), TimeVarying(base=CompactQIS())
        fits = [part.estimate(data) for part in parts]
        share = composite_share(data, fits[0].matrix)
        weights = np.array([share, 1 - share])
        if summed := fits_to_sums(data, parts):
            fits += summed
            weights = np.outer([1 - WEIGHT_OF_SUMS, WEIGHT_OF_SUMS], weights).ravel()
        return Estimate(mean, mean_covariance(fits, weights), {"composite_share": share})

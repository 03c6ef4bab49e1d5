"""`composite` as far as its market model fits the data, and a model-free estimate for the rest.

The constants were chosen on data up to 2014 and then frozen, so that later years can test them.
Changing one spends that test: see docs/choosing-an-estimator.md.
"""

from contextlib import suppress

import numpy as np

from backtester.errors import NoEstimateError
from backtester.estimators.base import Estimate, Estimator, Observations
from backtester.estimators.blend import Blend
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
from backtester.estimators.shrinkage.qis import beside_cash
from backtester.estimators.shrinkage.rcnl import RCNL

SUMMED_ROWS = (1, 5)
# A shorter window holds too few separate sums, and is seldom daily.
LEAST_ROWS_FOR_SUMS = 200
# Where the assets are few, the model-free part gets this much even if no misfit shows.
MODEL_FREE_FLOOR = 0.25


def composite_share(data: Observations) -> float:
    """How much of the sample's departure from composite's correlations is only noise.

    Rows whitened by the right correlations have the identity as their covariance, so this is
    Ledoit and Wolf's weight on the identity for those rows.
    """
    model = Composite().estimate(data).matrix
    if data.p == 1 or model.is_singular():
        return 0.0
    z, _ = z_scores(data.shared(devolatilized, data.n / HALF_LIVES_IN_A_WINDOW)[0])
    whitened = whiten(z, model.rescaled(model.diagonal() ** -0.5))
    noise = LedoitWolf().estimate(Observations(whitened)).info["shrinkage"]
    return min(noise, 1 - MODEL_FREE_FLOOR * (1 - data.p / data.n))


def summed_rows(data: Observations) -> tuple[int, ...]:
    if data.n >= LEAST_ROWS_FOR_SUMS:
        # An asset whose only move is at an end of the window is constant in some series of sums.
        with suppress(NoEstimateError):
            Overlapping(base=Composite(), rows=SUMMED_ROWS, staggered=True).check_rows(data)
            return SUMMED_ROWS
    return (1,)


class Ensemble(Estimator):
    """A market model as far as it fits and time-varying R-C-NL otherwise, at several horizons.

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
        share, rows = composite_share(data), summed_rows(data)
        weights = {Composite(): share, TimeVarying(base=RCNL()): 1 - share}
        used = {
            Overlapping(base=base, rows=rows, staggered=True): weight
            for base, weight in weights.items()
            if weight > 0
        }
        fit = Blend(estimators=tuple(used), weights=tuple(used.values())).estimate(data)
        return Estimate(mean, fit.matrix, {"composite_share": share})

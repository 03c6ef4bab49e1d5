"""Time-varying risk around any estimator: standardize, estimate, scale by the forecast."""

from typing import ClassVar

import numpy as np
from pydantic import Field

from backtester.estimators.base import Estimate, Estimator, Observations
from backtester.estimators.registry import AnyEstimator
from backtester.estimators.scales.robust import z_scores
from backtester.estimators.shrinkage.ledoit_wolf import LedoitWolf
from backtester.linalg import Array

HALF_LIVES_IN_A_WINDOW = 6


def expected_sizes(sizes: Array, half_life: float) -> Array:
    """The forecast of each row of sizes from just before it, and then that of the next row.

    It is halfway between the window's mean and an exponential average that starts from that mean,
    so no quiet spell takes it near zero.
    """
    decay = 0.5 ** (1 / half_life)
    recent = [sizes.mean(axis=0)]
    for row in (1 - decay) * sizes:
        recent.append(decay * recent[-1] + row)
    return (np.array(recent) + recent[0]) / 2


def devolatilized(data: Observations, half_life: float) -> tuple[Observations, Array]:
    """The centred rows over their volatilities, and the forecast for the next row."""
    z, scales = z_scores(data)
    sigma = np.sqrt(expected_sizes(z * z, half_life))
    return Observations(z / sigma[:-1]), scales * sigma[-1]


class TimeVarying(Estimator):
    """Another estimator, fitted to returns over their recent volatility and scaled to today's.

    Parameters
    ----------
    base : Estimator, name or mapping, default ``ledoit_wolf``
        The estimator that sees the standardized rows.
    half_life : float, optional
        Of the recent volatility, in rows. Default: a sixth of the window.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(0, 0.01, (60, 5))
    >>> TimeVarying(base="qis").fit(X).info["half_life"]
    10.0
    """

    name = "time_varying"
    source = "after Engle, Ledoit and Wolf (2019), Journal of Business & Economic Statistics 37(2)"
    needs_scales: ClassVar[bool] = True

    base: AnyEstimator = LedoitWolf()
    half_life: float | None = Field(None, gt=0)

    def estimate(self, data: Observations) -> Estimate:
        half_life = self.half_life or data.n / HALF_LIVES_IN_A_WINDOW
        standardized, forecast = data.shared(devolatilized, half_life)
        fit = self.base.estimate(standardized.within(data.context))
        return Estimate(
            data.values.mean(axis=0) + forecast * fit.location,
            fit.matrix.rescaled(forecast),
            fit.info_under("base", {"half_life": half_life}),
            fit.scale,
            fit.row_weights,
            fit.state,
        )

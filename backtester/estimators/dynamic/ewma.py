"""The exponentially weighted covariance."""

import numpy as np
from pydantic import Field

from backtester.estimators.base import Estimate, Estimator, Observations
from backtester.linalg import diagonal_plus_low_rank


class EWMA(Estimator):
    """The sample covariance, with weights on the rows that fall exponentially with their age.

    Parameters
    ----------
    half_life : float, default 60
        The age, in rows, at which a row counts half as much as the newest.

    Examples
    --------
    >>> EWMA(half_life=1).fit([[0.0], [0.0], [3.0]]).covariance.round(3).tolist()
    [[2.714]]
    """

    name = "ewma"
    source = "after J.P. Morgan and Reuters (1996), RiskMetrics Technical Document"

    half_life: float = Field(60, gt=0)

    def estimate(self, data: Observations) -> Estimate:
        mean = data.values.mean(axis=0)
        weights = 0.5 ** (np.arange(data.n)[::-1] / self.half_life)
        factor = (data.values - mean).T * np.sqrt(weights / weights.sum())
        return Estimate(mean, diagonal_plus_low_rank(0.0, factor))

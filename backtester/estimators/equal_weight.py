"""The estimator whose minimum-variance portfolio is 1/N."""

import numpy as np

from backtester.estimators.base import Estimate, Estimator, Observations
from backtester.linalg import LowRank


class EqualWeight(Estimator):
    """Equal weights: every asset is taken as equally risky, and as uncorrelated.

    Under constraints that rule 1/N out, the portfolio is the permitted one nearest to it. On
    its own, ``fit`` gives the identity times the mean variance, whose least risky portfolio is 1/N.

    Examples
    --------
    >>> EqualWeight().fit([[0, 0], [2, 4]]).covariance.tolist()
    [[5.0, 0.0], [0.0, 5.0]]
    """

    name = "equal_weight"
    source = "DeMiguel, Garlappi and Uppal (2009), Review of Financial Studies 22(5)"

    def estimate(self, data: Observations) -> Estimate:
        variance = data.values.var(axis=0, ddof=1).mean()
        matrix = LowRank(np.full(data.p, variance), np.zeros((data.p, 1)))
        return Estimate(data.values.mean(axis=0), matrix)

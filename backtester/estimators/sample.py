"""The sample covariance."""

import numpy as np

from backtester.estimators.base import Estimate, Estimator, Observations
from backtester.linalg import diagonal_plus_low_rank


class Sample(Estimator):
    """The sample covariance, which is singular unless there are more rows than assets.

    ``scatter`` divides by n, as the Gaussian likelihood does, and ``covariance`` by n − 1.

    Examples
    --------
    >>> Sample().fit([[1, 0], [3, 4]]).covariance.round(6).tolist()
    [[2.0, 4.0], [4.0, 8.0]]
    """

    name = "sample"

    def estimate(self, data: Observations) -> Estimate:
        mean = data.values.mean(axis=0)
        matrix = diagonal_plus_low_rank(0.0, (data.values - mean).T / np.sqrt(data.n))
        return Estimate(mean, matrix, scale=data.n / (data.n - 1))

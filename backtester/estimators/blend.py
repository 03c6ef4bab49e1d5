"""A weighted mean of estimators."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import PositiveFloat, model_validator

from backtester.estimators.base import Estimator
from backtester.estimators.estimate import Estimate
from backtester.estimators.observations import Observations
from backtester.estimators.registry import AnyEstimator
from backtester.linalg import Dense, LowRank, Matrix, diagonal_plus_low_rank
from backtester.settings import SettingError


def total(matrices: Sequence[Matrix]) -> Matrix:
    """The sum, in compact form if every term is."""
    compact = [matrix for matrix in matrices if isinstance(matrix, LowRank)]
    if len(compact) < len(matrices):
        return Dense(np.sum([matrix.dense() for matrix in matrices], axis=0))
    specific = np.sum([matrix.specific for matrix in compact], axis=0)
    return diagonal_plus_low_rank(specific, np.hstack([matrix.factor for matrix in compact]))


class Blend(Estimator):
    """A weighted mean of several estimators' covariances."""

    name = "blend"
    source = "after Jagannathan and Ma (2003), Journal of Finance 58(4)"

    estimators: tuple[AnyEstimator, ...]
    """Names, or entries of the form {estimator: name, parameter: value}."""
    weights: tuple[PositiveFloat, ...] | None = None
    """One for each estimator, on any scale. Default: equal."""

    @model_validator(mode="after")
    def _check_counts(self) -> Self:
        if not self.estimators:
            raise SettingError("the list is empty. Name at least one.", ("estimators",))
        if self.weights is not None and len(self.weights) != len(self.estimators):
            cause = f"there are {len(self.weights)} for {len(self.estimators)} estimators."
            raise SettingError(f"{cause} Give one for each.", ("weights",))
        return self

    def check_shape(self, rows: int, assets: int) -> None:
        for estimator in self.estimators:
            estimator.check_shape(rows, assets)

    def estimate(self, data: Observations) -> Estimate:
        fits = [estimator.estimate(data) for estimator in self.estimators]
        weights = np.array(self.weights or np.ones(len(fits)))
        shares = weights / weights.sum()
        terms = [
            fit.matrix.rescaled(np.sqrt(share * fit.covariance_scale))
            for share, fit in zip(shares, fits, strict=True)
        ]
        return Estimate(shares @ np.array([fit.location for fit in fits]), total(terms))

"""A weighted mean of estimators."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np
from pydantic import PositiveFloat, model_validator

from backtester.estimators.base import Estimate, Estimator, Observations
from backtester.estimators.registry import AnyEstimator
from backtester.linalg import Array, Dense, LowRank, Matrix, diagonal_plus_low_rank
from backtester.settings import SettingError


def matrix_sum(matrices: Sequence[Matrix]) -> Matrix:
    """The matrices' sum, in compact form if every term is."""
    compact = [matrix for matrix in matrices if isinstance(matrix, LowRank)]
    if len(compact) < len(matrices):
        return Dense(np.sum([matrix.dense() for matrix in matrices], axis=0))
    specific = np.sum([matrix.specific for matrix in compact], axis=0)
    return diagonal_plus_low_rank(specific, np.hstack([matrix.factor for matrix in compact]))


def mean_covariance(fits: Sequence[Estimate], shares: Array) -> Matrix:
    pairs = zip(fits, shares, strict=True)
    return matrix_sum([fit.matrix.rescaled(np.sqrt(w * fit.covariance_scale)) for fit, w in pairs])


class Blend(Estimator):
    """A weighted mean of several estimators' covariances.

    Parameters
    ----------
    estimators : sequence
        Estimators, their names, or mappings of the form ``{"estimator": name, parameter: value}``.
    weights : sequence of float, optional
        One for each estimator, positive and on any scale. Default: equal.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(0, 0.01, (60, 5))
    >>> "ledoit_wolf.shrinkage" in Blend(estimators=["qis", "ledoit_wolf"]).fit(X).info
    True
    """

    name = "blend"
    source = "after Jagannathan and Ma (2003), Journal of Finance 58(4)"

    estimators: tuple[AnyEstimator, ...]
    weights: tuple[PositiveFloat, ...] | None = None

    @model_validator(mode="after")
    def _check_counts(self) -> Self:
        if not self.estimators:
            raise SettingError("the list is empty. Name at least one.", ("estimators",))
        if self.weights is not None and len(self.weights) != len(self.estimators):
            cause = f"there are {len(self.weights)} for {len(self.estimators)} estimators."
            raise SettingError(f"{cause} Give one for each.", ("weights",))
        return self

    def estimate(self, data: Observations) -> Estimate:
        states = data.context.previous or [None] * len(self.estimators)
        fits = [
            estimator.estimate(data.within(replace(data.context, previous=state)))
            for estimator, state in zip(self.estimators, states, strict=True)
        ]
        return weighted_mean(fits, [part.short_name for part in self.estimators], self.weights)


def weighted_mean(
    fits: Sequence[Estimate], names: Sequence[str], weights: Sequence[float] | None = None
) -> Estimate:
    """The fits' mean covariance. Each one's info stands under its name, numbered if it repeats."""
    shares = np.array(weights or np.ones(len(fits)), dtype=float)
    shares /= shares.sum()
    info = {
        f"{name}{f'_{number}' if names.count(name) > 1 else ''}.{key}": value
        for number, (name, fit) in enumerate(zip(names, fits, strict=True), start=1)
        for key, value in fit.info.items()
    }
    columns = {column for fit in fits for column in fit.info.get("zero_scale", ())}
    states = tuple(fit.state for fit in fits)
    return Estimate(
        shares @ np.array([fit.location for fit in fits]),
        mean_covariance(fits, shares),
        info | {"zero_scale": sorted(columns)},
        row_weights=_mean_row_weights(fits, shares),
        state=states if any(state is not None for state in states) else None,
    )


def _mean_row_weights(fits: Sequence[Estimate], shares: Array) -> Array | None:
    """The mean weight of each row, over the parts that weigh their rows."""
    weighed = [
        share * fit.row_weights / fit.row_weights.mean()
        for share, fit in zip(shares, fits, strict=True)
        if fit.row_weights is not None
    ]
    return np.sum(weighed, axis=0) if weighed else None

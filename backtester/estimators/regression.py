"""Linear regression from any estimate of location and scatter."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from backtester.errors import InputError, NoEstimateError
from backtester.estimators.base import Estimator
from backtester.estimators.estimate import Estimate
from backtester.estimators.subset.mrcd import LOOSE_CONDITION, MRCD
from backtester.linalg import Array, Dense


class Regression(NamedTuple):
    intercept: float
    slopes: Array
    fit: Estimate
    """The joint estimate of the predictors and, in the last column, the response."""


def regress(X: ArrayLike, y: ArrayLike, estimator: Estimator | None = None) -> Regression:
    """The slopes Kxx⁻¹ Kxy, from the scatter K of [X, y]. ``Sample()`` gives least squares."""
    if np.shape(y) not in [np.shape(X)[:1], (*np.shape(X)[:1], 1)]:
        raise InputError(
            f"X has shape {np.shape(X)} and y has shape {np.shape(y)}. Give one y for each row."
        )
    if hasattr(X, "iloc") and hasattr(y, "iloc") and not X.index.equals(y.index):  # type: ignore[union-attr]
        raise InputError("X and y label their rows differently. Pass y.loc[X.index].")
    fit = (estimator or MRCD(max_condition=LOOSE_CONDITION)).fit(np.column_stack([X, y]))
    predictors = Dense(fit.scatter[:-1, :-1])
    if predictors.is_singular():
        raise NoEstimateError(
            "The predictors' scatter is singular, so the slopes are not unique. "
            "Drop redundant predictors, or use MRCD."
        )
    slopes = predictors.solve(fit.scatter[:-1, -1])
    return Regression(float(fit.location[-1] - fit.location[:-1] @ slopes), slopes, fit)

"""Linear regression from any estimate of location and scatter."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from backtester.errors import InputError, NoEstimateError
from backtester.estimators.base import Estimate, Estimator
from backtester.estimators.context import Context
from backtester.estimators.subset.mrcd import LOOSE_CONDITION, MRCD
from backtester.linalg import Array, Dense


class Regression(NamedTuple):
    """What ``regress`` returns."""

    intercept: float
    slopes: Array
    fit: Estimate
    """The joint estimate of the predictors and, in the last column, the response."""


def regress(X: ArrayLike, y: ArrayLike, estimator: Estimator | None = None) -> Regression:
    """The slopes Kxx⁻¹ Kxy, from the scatter K of [X, y].

    Parameters
    ----------
    X : array or DataFrame, n rows by p predictors
    y : array or Series of n responses
    estimator : Estimator, optional
        Default: ``MRCD(max_condition=1000)``. ``Sample()`` gives least squares.

    Returns
    -------
    Regression
        The ``intercept``, the p ``slopes`` in units of y per unit of X, and the ``fit``.

    Examples
    --------
    >>> random = np.random.default_rng(0)
    >>> X = random.normal(size=(200, 2))
    >>> y = X @ [2, -1] + 0.1 * random.normal(size=200)
    >>> X[:20] += 10
    >>> regress(X, y).slopes.round(1).tolist()
    [2.0, -1.0]
    """
    if np.shape(y) not in [np.shape(X)[:1], (*np.shape(X)[:1], 1)]:
        raise InputError(
            f"X has shape {np.shape(X)} and y has shape {np.shape(y)}. Give one y for each row."
        )
    if hasattr(X, "iloc") and hasattr(y, "iloc") and not X.index.equals(y.index):  # type: ignore[union-attr]
        raise InputError("X and y label their rows differently. Pass y.loc[X.index].")
    names = Context(assets=[*map(str, X.columns), "y"]) if hasattr(X, "columns") else None
    fit = (estimator or MRCD(max_condition=LOOSE_CONDITION)).fit(np.column_stack([X, y]), names)
    predictors = Dense(fit.scatter[:-1, :-1])
    if predictors.is_singular():
        raise NoEstimateError(
            "The predictors' scatter is singular, so the slopes are not unique. "
            "Drop redundant predictors, or use MRCD."
        )
    slopes = predictors.solve(fit.scatter[:-1, -1])
    return Regression(float(fit.location[-1] - fit.location[:-1] @ slopes), slopes, fit)

"""Our estimators behind scikit-learn's interface. Needs the ``sklearn`` extra."""

from contextlib import suppress
from dataclasses import replace
from typing import Any, Self

import pandas as pd
from numpy.typing import ArrayLike
from sklearn.covariance import EmpiricalCovariance
from sklearn.utils.validation import validate_data

from backtester.errors import InputError
from backtester.estimators.context import Context
from backtester.estimators.registry import build


class SklearnCovariance(EmpiricalCovariance):
    """A scikit-learn covariance estimator, which skfolio also takes as a ``covariance_estimator``.

    Parameters
    ----------
    estimator : Estimator, name or mapping, default ``ledoit_wolf``
        One of ours, or what a config would say.

    Attributes
    ----------
    location_ : array of p
    covariance_ : array, p by p
        In the units of the rows, squared.
    estimate_ : Estimate
        The whole fit.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(0, 0.01, (60, 5))
    >>> SklearnCovariance("qis").fit(X).covariance_.shape
    (5, 5)
    """

    # EmpiricalCovariance reads these. The precision is computed when it is asked for.
    store_precision = False
    assume_centered = False

    def __init__(self, estimator: Any = "ledoit_wolf") -> None:
        self.estimator = estimator

    @property
    def recursive(self) -> bool:
        return build(self.estimator).is_recursive

    def fit(self, X: ArrayLike, y: None = None, context: Context | None = None) -> Self:
        rows = validate_data(self, X, dtype=float, ensure_min_samples=2)
        labelled = X if isinstance(X, pd.DataFrame) else rows
        if context is not None and context.previous is not None:
            context = replace(context, previous=context.previous.estimate_.state)
        try:
            self.estimate_ = build(self.estimator).fit(labelled, context)
        except InputError as error:
            raise ValueError(str(error)) from error
        self.location_, self.covariance_ = self.estimate_.location, self.estimate_.covariance
        self.info_ = self.estimate_.info
        return self


with suppress(ImportError):
    from skfolio.moments import BaseCovariance

    BaseCovariance.register(SklearnCovariance)

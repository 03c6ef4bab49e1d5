"""Our estimators behind scikit-learn's interface. Needs the ``sklearn`` extra."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, Self

import pandas as pd
from numpy.typing import ArrayLike
from sklearn.covariance import EmpiricalCovariance
from sklearn.utils.metadata_routing import MetadataRequest
from sklearn.utils.validation import validate_data

from backtester.errors import InputError
from backtester.estimators.base import Estimator
from backtester.estimators.context import Context
from backtester.estimators.external import External
from backtester.estimators.registry import build
from backtester.linalg import Array


class SklearnCovariance(EmpiricalCovariance):
    """A scikit-learn covariance estimator, which skfolio also takes as a ``covariance_estimator``.

    Parameters
    ----------
    estimator : Estimator, name or mapping, default ``ledoit_wolf``
        One of ours, or what a config would say. Its own parameters are nested ones, such as
        ``estimator__strength`` or ``estimator__base__target``.

    Attributes
    ----------
    location_ : array of p
    covariance_ : array, p by p
        In the units of the rows, squared.
    precision_ : array, p by p
        The pseudo-inverse of the covariance.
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

    @property
    def precision_(self) -> Array:
        return self.get_precision()

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        parameters = {"estimator": self.estimator}
        if deep:
            with suppress(ValueError, InputError):  # scikit-learn validates in fit, and not before.
                parameters.update(_nested(build(self.estimator), "estimator"))
        return parameters

    def set_params(self, **parameters: Any) -> Self:
        self.estimator = parameters.pop("estimator", self.estimator)
        if parameters:
            dotted = {
                key.removeprefix("estimator__").replace("__", "."): value
                for key, value in parameters.items()
            }
            self.estimator = build(self.estimator).replace(**dotted)
        return self

    def get_metadata_routing(self) -> MetadataRequest:
        """Inside another estimator, a factor model asks for the context, which has the factors."""
        request = MetadataRequest(owner=type(self).__name__)
        request.fit.add_request(param="context", alias=build(self.estimator).uses_factors)
        return request

    def fit(self, X: ArrayLike, y: None = None, context: Context | None = None) -> Self:
        rows = validate_data(self, X, dtype=float, ensure_min_samples=2)
        labelled = X if isinstance(X, pd.DataFrame) else rows
        if context is not None:
            # An outer estimator may fit a few of the assets, so X's own labels count.
            assets = None if isinstance(X, pd.DataFrame) else context.assets
            state = context.previous and context.previous.estimate_.state
            context = replace(context, assets=assets, previous=state)
        try:
            self.estimate_ = build(self.estimator).fit(labelled, context)
        except InputError as error:
            raise ValueError(str(error)) from error
        self.location_, self.covariance_ = self.estimate_.location, self.estimate_.covariance
        self.info_ = self.estimate_.info
        return self


def _nested(estimator: Estimator, path: str) -> Iterator[tuple[str, Any]]:
    """The estimator's parameters and those of its parts, under scikit-learn's names."""
    own = estimator.parameters if isinstance(estimator, External) else dict(estimator)
    for key, value in own.items():
        yield f"{path}__{key}", value
        if isinstance(value, Estimator):
            yield from _nested(value, f"{path}__{key}")


with suppress(ImportError):
    from skfolio.moments import BaseCovariance

    BaseCovariance.register(SklearnCovariance)

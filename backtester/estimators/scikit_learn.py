"""Our estimators behind scikit-learn's interface. Needs the ``sklearn`` extra."""

from contextlib import suppress
from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn.covariance import EmpiricalCovariance
from sklearn.utils.validation import validate_data

from backtester.errors import InputError
from backtester.estimators.registry import build


class SklearnCovariance(EmpiricalCovariance):
    """A scikit-learn covariance estimator, which skfolio also takes as a ``covariance_estimator``.

    ``estimator`` is one of ours, or what a config would say: a name, or a mapping with parameters.
    After ``fit``, ``estimate_`` is the whole ``Estimate``.
    """

    # EmpiricalCovariance reads these. The precision is computed when it is asked for.
    store_precision = False
    assume_centered = False

    def __init__(self, estimator: Any = "ledoit_wolf") -> None:
        self.estimator = estimator

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        rows = validate_data(self, X, dtype=float, ensure_min_samples=2)
        try:
            estimator = build(self.estimator)
            if hasattr(self, "feature_names_in_"):
                estimator = estimator.for_assets(self.feature_names_in_.tolist())
            self.estimate_ = estimator.fit(rows)
        except InputError as error:
            raise ValueError(str(error)) from error
        self.location_, self.covariance_ = self.estimate_.location, self.estimate_.covariance
        return self


with suppress(ImportError):
    from skfolio.moments import BaseCovariance

    BaseCovariance.register(SklearnCovariance)

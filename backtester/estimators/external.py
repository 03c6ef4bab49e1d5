"""Anyone else's estimator, behind our interface."""

from copy import deepcopy
from typing import Any, Self

import numpy as np

from backtester.errors import BacktesterError, InputError, NumericalError
from backtester.estimators.base import Estimator
from backtester.estimators.estimate import Estimate
from backtester.estimators.observations import Observations
from backtester.linalg import Dense


class External(Estimator):
    """An estimator from outside backtester, with scikit-learn's ``fit`` and ``covariance_``."""

    name = "external"

    template: Any
    """A class, or an object that is copied for each fit."""
    parameters: dict[str, Any] = {}  # noqa: RUF012

    @property
    def reference(self) -> str:
        kind = self.template if isinstance(self.template, type) else type(self.template)
        return f"{kind.__module__}:{kind.__qualname__}"

    def replace(self, **parameters: Any) -> Self:
        changed = self.model_copy(update={"parameters": self.parameters | parameters})
        changed.instance()
        return changed

    def instance(self) -> Any:
        """A fresh object, so that no fit can remember another date's rows."""
        try:
            if isinstance(self.template, type):
                return self.template(**deepcopy(self.parameters))
            copy = deepcopy(self.template)
            return copy.set_params(**self.parameters) if self.parameters else copy
        except Exception as error:
            raise InputError(
                f"{self.reference} refuses the parameters {self.parameters}: {error}"
            ) from error

    def estimate(self, data: Observations) -> Estimate:
        fitted = self.instance()
        try:
            fitted.fit(data.values.copy())
            covariance = np.array(fitted.covariance_, dtype=float)
        except BacktesterError:
            raise
        except Exception as error:
            raise NumericalError(
                f"{self.reference} raised {type(error).__name__}: {error}. "
                "Mend it, or change its parameters or the window."
            ) from error
        self._check(covariance, data.p)
        location = getattr(fitted, "location_", None)
        shrinkage = getattr(fitted, "shrinkage_", None)
        return Estimate(
            data.values.mean(axis=0) if location is None else np.asarray(location, dtype=float),
            Dense((covariance + covariance.T) / 2),
            {"shrinkage": float(shrinkage)} if isinstance(shrinkage, float) else {},
        )

    def _check(self, covariance: np.ndarray, assets: int) -> None:
        if covariance.shape != (assets, assets):
            fault = f"has shape {covariance.shape} for {assets} assets"
        elif not np.isfinite(covariance).all():
            fault = "has missing or infinite entries"
        elif np.abs(covariance - covariance.T).max() > 1e-6 * np.abs(covariance).max():
            fault = "is not symmetric"
        else:
            return
        raise NumericalError(f"The covariance_ of {self.reference} {fault}. Mend the estimator.")

"""Anyone else's estimator, behind our interface."""

import inspect
from collections.abc import Mapping
from contextlib import suppress
from copy import deepcopy
from typing import Any, Self

import numpy as np
import pandas as pd

from backtester.errors import InputError, NumericalError
from backtester.estimators import entries
from backtester.estimators.base import Estimate, Estimator, Observations
from backtester.estimators.context import Context
from backtester.linalg import Array, Dense
from backtester.settings import SettingError


class External(Estimator):
    """An estimator from outside backtester, with scikit-learn's ``fit`` and ``covariance_``."""

    name = "external"

    template: Any
    """A class, or an object that is copied for each fit."""
    parameters: dict[str, Any] = {}  # noqa: RUF012

    @property
    def kind(self) -> Any:
        return self.template if isinstance(self.template, type) else type(self.template)

    @property
    def reference(self) -> str:
        return entries.reference_to(self.kind)

    @property
    def short_name(self) -> str:
        return self.kind.__name__

    @property
    def is_outside(self) -> bool:
        return True

    @property
    def uses_context(self) -> bool:
        return self._names_context or bool(_requests(self.instance()))

    @property
    def uses_factors(self) -> bool:
        return self.uses_context

    @property
    def _names_context(self) -> bool:
        return "context" in inspect.signature(self.template.fit).parameters

    @property
    def is_recursive(self) -> bool:
        return bool(getattr(self.instance(), "recursive", False))

    def replace(self, **parameters: Any) -> Self:
        try:
            given = {key: entries.revived(value) for key, value in parameters.items()}
        except SettingError:
            raise
        except Exception as error:
            raise InputError(f"A parameter of {self.reference} cannot be made: {error}") from error
        if given and not (isinstance(self.template, type) or hasattr(self.template, "set_params")):
            return self._as_class().replace(**given)
        changed = self.model_copy(update={"parameters": self.parameters | given})
        changed.instance()
        return changed

    def _as_class(self) -> Self:
        """The same estimator as a class and its arguments, which can then be changed."""
        if "unrecorded" in self.entry():
            raise InputError(
                f"The parameters of this {self.short_name} object cannot be changed, since its "
                "attributes do not tell how it was made. Pass the class and its arguments."
            )
        arguments = entries.arguments_of(self.template)
        return self.model_copy(update={"template": self.kind, "parameters": arguments})

    def instance(self) -> Any:
        """A fresh object, so that no fit can remember another date's rows.

        A key such as ``inner.half_life`` or ``inner__half_life`` reaches a nested estimator.
        """
        try:
            later = {k.replace(".", "__"): v for k, v in deepcopy(self.parameters).items()}
            if isinstance(self.template, type):
                made = self.template(**{k: later.pop(k) for k in list(later) if "__" not in k})
            else:
                made = deepcopy(self.template)
            if later:
                made.set_params(**later)
        except Exception as error:
            raise InputError(
                f"{self.reference} refuses the parameters {self.parameters}: {error}"
            ) from error
        return made

    def entry(self) -> dict[str, Any]:
        """The estimator's config entry. If that builds something else, it gains ``unrecorded``."""
        is_class = isinstance(self.template, type)
        if is_class:
            defaults = entries.defaults_of(self.kind).items()
            original = {k: v for k, v in defaults if entries.is_scalar(v)} | self.parameters
        else:
            original = self.instance()
        arguments = entries.plain(original if is_class else entries.arguments_of(original))
        entry = entries.entry_of(self.kind, arguments)
        with suppress(Exception):
            given = {key: entries.revived(value) for key, value in arguments.items()}
            rebuilt = given if is_class else self.kind(**given)
            if entries.comparable(rebuilt) == entries.comparable(original):
                return entry
        return entry | {"unrecorded": entries.fingerprint(original)}

    def fitted(self, data: Observations) -> Any:
        """A fresh object, fitted to its own copies of the rows and the context.

        One of scikit-learn's kind, which has ``get_params``, gets the rows with their labels.
        """
        made, context = self.instance(), data.context
        X: Any = data.values.copy()
        if hasattr(made, "get_params") and context.assets:
            X = pd.DataFrame(X, context.dates, context.assets, copy=False)
        if self._names_context:
            made.fit(X, context=context.copy())
        elif requests := _requests(made):
            self._fit_by_routing(made, X, context.copy(), requests)
        else:
            made.fit(X)
        return made

    def _fit_by_routing(self, made: Any, X: Any, context: Context, requests: set[str]) -> None:
        """Hand the factors to the estimators nested in ``made``, by scikit-learn's routing."""
        from sklearn import config_context

        routed = _routed(made)
        if context.factors is None and "factors" in requests:
            raise InputError(f"{self.reference} needs factor returns. Give them as data.factors.")
        if context.factors is not None and routed != requests:
            raise InputError(
                f"{self.reference} does not pass data.factors on to the factor model inside it. "
                "Give its fit a parameter named context, and pass that on."
            )
        metadata = {"context": context, "factors": context.factors}
        with config_context(enable_metadata_routing=True):
            made.fit(X, **{key: metadata[key] for key in routed})

    def estimate(self, data: Observations) -> Estimate:
        fitted = self.fitted(data)
        covariance = self._covariance(getattr(fitted, "covariance_", None), data)
        location = getattr(fitted, "location_", None)
        shrinkage, own = getattr(fitted, "shrinkage_", None), getattr(fitted, "info_", None)
        info = {"shrinkage": float(shrinkage)} if isinstance(shrinkage, float) else {}
        return Estimate(
            data.values.mean(axis=0) if location is None else np.array(location, dtype=float),
            Dense((covariance + covariance.T) / 2),
            info | (dict(own) if isinstance(own, Mapping) else {}),
            state=fitted if getattr(fitted, "recursive", False) else None,
        )

    def _covariance(self, given: Any, data: Observations) -> Array:
        if given is None:
            raise InputError(f"The fit of {self.reference} sets no covariance_. Make it set one.")
        for labels in (data.context.assets or [], list(range(data.p))):
            if isinstance(given, pd.DataFrame) and set(given) == set(given.index) == set(labels):
                given = given.loc[labels, labels]
        covariance = np.array(given, dtype=float, ndmin=2)
        if covariance.shape != (data.p, data.p):
            fault = f"has shape {covariance.shape} for {data.p} assets"
        elif not (finite := np.isfinite(covariance)).all():
            fault = f"has missing or infinite entries for {data.name(finite.sum(axis=0).argmin())}"
        elif np.abs(covariance - covariance.T).max() > 1e-6 * np.abs(covariance).max():
            fault = "is not symmetric"
        else:
            return covariance
        raise NumericalError(f"The covariance_ of {self.reference} {fault}. Mend the estimator.")


def _routed(model: Any) -> set[str]:
    """Which of the context and the factors its ``fit`` takes by scikit-learn's metadata routing."""
    if isinstance(model, type) or not hasattr(model, "get_metadata_routing"):
        return set()
    with suppress(NotImplementedError):  # A few of scikit-learn's own classes refuse to route.
        return model.get_metadata_routing().consumes("fit", ["context", "factors"])
    return set()


def _requests(model: Any) -> set[str]:
    """What it, or any estimator among its parameters, asks to have routed to it."""
    nested = model.get_params().values() if hasattr(model, "get_metadata_routing") else ()
    return _routed(model).union(*map(_routed, nested))

"""From what a config says to an estimator, and back."""

import pkgutil
from collections.abc import Iterable, Mapping
from importlib import import_module
from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator, WithJsonSchema

from backtester.errors import InputError
from backtester.estimators.base import Estimator
from backtester.estimators.external import External
from backtester.settings import SettingError, refuse_unknown_keys, suggest


def built_in() -> dict[str, type[Estimator]]:
    """The estimators that the package exports, by their names in a config."""
    exported = vars(import_module("backtester.estimators")).values()
    kinds = [kind for kind in exported if isinstance(kind, type) and issubclass(kind, Estimator)]
    return {kind.name: kind for kind in kinds if kind is not Estimator}


def build(given: Any, *, also_known: Iterable[str] = ()) -> Estimator:
    """An estimator from a name, ``module:Name``, an object, or ``{estimator: ..., parameters}``.

    A misspelt key may have been meant as one of ``also_known``.
    """
    parameters = dict(given) if isinstance(given, Mapping) else {"estimator": given}
    if parameters.get("estimator") is None:
        raise SettingError(f"this key is required. {suggest('', built_in())}", ("estimator",))
    template = parameters.pop("estimator")
    if isinstance(template, str):
        template = _look_up(template)
    if not all(isinstance(key, str) for key in parameters):
        raise SettingError("a parameter's name must be text.")
    if isinstance(template, Estimator):
        return template.replace(**parameters) if parameters else template
    if isinstance(template, type) and issubclass(template, Estimator):
        refuse_unknown_keys(parameters, [*template.model_fields, *also_known])
        return template(**parameters)
    if not callable(getattr(template, "fit", None)):
        raise SettingError(
            f"{template!r:.60} has no fit method. Name a built-in estimator, or a class with "
            "scikit-learn's fit and covariance_.",
            ("estimator",),
        )
    try:
        return External(template=template).replace(**parameters)
    except InputError as error:
        raise SettingError(str(error)) from error


def _look_up(name: str) -> Any:
    if ":" not in name:
        if name not in built_in():
            raise SettingError(f"'{name}' is unknown. {suggest(name, built_in())}", ("estimator",))
        return built_in()[name]
    try:
        return pkgutil.resolve_name(name)
    except Exception as error:
        raise SettingError(
            f"cannot import {name} ({type(error).__name__}: {error}). "
            "Install its package, or put its file beside the config, under a name that no "
            "installed module has.",
            ("estimator",),
        ) from error


def describe(estimator: Estimator) -> dict[str, Any]:
    """The config entry that names this estimator and all of its parameters."""
    if isinstance(estimator, External):
        made = estimator.instance()
        parameters = made.get_params(deep=False) if hasattr(made, "get_params") else {}
        return {"estimator": estimator.reference, **parameters, **estimator.parameters}
    kind = type(estimator)
    name = kind.name if kind in built_in().values() else f"{kind.__module__}:{kind.__qualname__}"
    return {"estimator": name, **estimator.model_dump(mode="json", exclude_none=True)}


AnyEstimator = Annotated[
    Estimator,
    PlainValidator(lambda given: build(given)),
    PlainSerializer(describe),
    WithJsonSchema({"type": ["string", "object"]}),
]
"""The type of a parameter that is itself an estimator."""

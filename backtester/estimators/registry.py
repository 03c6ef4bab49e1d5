"""From what a config says to an estimator, and back."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from importlib import import_module
from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator, WithJsonSchema

from backtester.errors import InputError
from backtester.estimators import entries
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
    entry = given if isinstance(given, Mapping) else {"estimator": given}
    if entry.get("estimator") is None:
        raise SettingError(f"this key is required. {suggest('', built_in())}", ("estimator",))
    template, parameters = entry["estimator"], entries.arguments_in(entry)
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
    except SettingError:
        raise
    except InputError as error:
        raise SettingError(str(error)) from error


def _look_up(name: str) -> Any:
    if ":" in name:
        return entries.imported(name)
    if name not in built_in():
        raise SettingError(f"'{name}' is unknown. {suggest(name, built_in())}", ("estimator",))
    return built_in()[name]


def describe(estimator: Estimator) -> dict[str, Any]:
    """The config entry that names this estimator and all of its parameters, in plain values.

    Estimators that differ have different entries. ``build`` refuses an entry that is incomplete.
    """
    if isinstance(estimator, External):
        return estimator.entry()
    kind = type(estimator)
    unset = {k for k, v in estimator if v is None and kind.model_fields[k].default is None}
    if kind in built_in().values():
        return {"estimator": kind.name, **estimator.model_dump(mode="json", exclude=unset)}
    dumped = estimator.model_dump(mode="json", exclude=unset, fallback=entries.plain)
    entry = entries.entry_of(kind, dumped)
    with suppress(InputError):
        if _same(kind(**dumped), estimator):
            return entry
    return entry | {"unrecorded": entries.fingerprint(dict(estimator))}


def _same(rebuilt: Any, original: Any) -> bool:
    if isinstance(original, External):
        return isinstance(rebuilt, External) and "unrecorded" not in original.entry()
    if isinstance(original, Estimator):
        return all(_same(getattr(rebuilt, key, None), value) for key, value in original)
    if isinstance(original, tuple) and isinstance(rebuilt, tuple):
        return all(map(_same, rebuilt, original))
    return entries.comparable(rebuilt) == entries.comparable(original)


def unrecorded(estimator: Estimator) -> list[str]:
    """A sentence on each thing that keeps its description from building it in another process."""
    entry = describe(estimator)
    sentences = [
        f"{reference} is defined in a script, a notebook or a function, where a config cannot "
        "find it. Move it to the top level of a module."
        for reference in entries.references_in(entry)
        if reference.startswith("__main__:") or "<" in reference
    ]
    if "unrecorded" in entry:
        sentences.append(
            f"{entry['estimator']} holds values that a config cannot state. Give it plain "
            "arguments, keep each in an attribute of the same name, and pass it unfitted."
        )
    inner = (sentence for part in estimator.parts for sentence in unrecorded(part))
    return list(dict.fromkeys([*sentences, *inner]))


AnyEstimator = Annotated[
    Estimator,
    PlainValidator(lambda given: build(given)),
    PlainSerializer(describe),
    WithJsonSchema({"type": ["string", "object"]}),
]
"""The type of a parameter that is itself an estimator."""

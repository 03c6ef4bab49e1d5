"""Outside objects as plain config entries, and back.

An entry is ``{estimator: "module:Name", argument: value}``. A value may be another entry,
``{object: "module:NAME"}`` for a function, a class or a member of an enum, or ``{array: [...]}``.
"""

import hashlib
import inspect
import math
import pkgutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import date
from enum import Enum
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from backtester.errors import where_raised
from backtester.settings import SettingError

# An argument by one of these names stands under `arguments`, apart from a strategy's own keys.
RESERVED = frozenset(
    {"estimator", "optimizer", "weights", "tune", "tuning", "window", "portfolio", "cache"}
    | {"arguments", "unrecorded"}
)
MAX_ARRAY = 10_000


def reference_to(thing: Any) -> str:
    if isinstance(thing, Enum):
        return f"{reference_to(type(thing))}.{thing.name}"
    return f"{thing.__module__}:{thing.__qualname__}"


def imported(reference: str) -> Any:
    module, _, name = reference.partition(":")
    try:
        return pkgutil.resolve_name(reference)
    except Exception as error:
        missing = error.name if isinstance(error, ModuleNotFoundError) else None
        is_a_name = all(map(str.isidentifier, module.split(".")))
        if not is_a_name or f"{module}.".startswith(f"{missing}."):
            remedy = "Install its package, or put its file beside the config."
        elif isinstance(error, AttributeError) and error.name in name.split("."):
            remedy = "Check the name, and that no installed module has the name of your file."
        else:
            remedy = f"It was raised in {where_raised(error)}."
        cause = f"cannot import {reference} ({type(error).__name__}: {error}). {remedy}"
        raise SettingError(cause, ("estimator",)) from error


def entry_of(kind: type, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The entry for ``kind(**arguments)``, where the arguments are plain already."""
    entry = {key: value for key, value in arguments.items() if key not in RESERVED}
    apart = {key: value for key, value in arguments.items() if key in RESERVED}
    return {"estimator": reference_to(kind), **entry} | ({"arguments": apart} if apart else {})


def arguments_in(entry: Mapping[str, Any]) -> dict[str, Any]:
    if "unrecorded" in entry:
        raise SettingError(
            "the run that wrote this entry was given an object that a config cannot state in full. "
            "Pass that object from Python, or complete the parameters and remove this key.",
            ("unrecorded",),
        )
    arguments = {key: value for key, value in entry.items() if key != "estimator"}
    if isinstance(arguments.get("arguments"), Mapping):
        arguments.update(arguments.pop("arguments"))
    return arguments


def arguments_of(made: Any) -> dict[str, Any]:
    """What its constructor was given, as far as ``get_params`` or its attributes tell."""
    if isinstance(made, BaseModel):
        return {key: getattr(made, key) for key in sorted(made.model_fields_set)}
    defaults = defaults_of(type(made))
    try:
        found = made.get_params(deep=False)
    except (AttributeError, TypeError):
        names = ((key, name) for key in defaults for name in (f"_{key}", key))
        found = {key: getattr(made, name) for key, name in names if hasattr(made, name)}
    return {
        key: value
        for key, value in found.items()
        if is_scalar(value) or key not in defaults or comparable(value) != comparable(defaults[key])
    }


def defaults_of(kind: type) -> dict[str, Any]:
    with suppress(ValueError):  # A compiled class may have no signature.
        return {key: each.default for key, each in inspect.signature(kind).parameters.items()}
    return {}


def is_scalar(value: Any) -> bool:
    finite = type(value) is float and math.isfinite(value)
    return finite or value is None or type(value) in (bool, int, str)


def plain(value: Any) -> Any:
    """The value as a config states it. What it cannot state becomes a placeholder."""
    if isinstance(value, np.generic):
        value = value.item()
    if is_scalar(value):
        return value
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, np.ndarray) and value.size <= MAX_ARRAY:
        return {"array": plain(value.tolist())}
    if isinstance(value, Enum | type) or inspect.isfunction(value):
        return {"object": reference_to(value)}
    if _is_model(type(value)):
        return entry_of(type(value), plain(arguments_of(value)))
    return f"<{type(value).__name__}>"


def placeholders(value: Any) -> Iterator[str]:
    """What ``plain`` writes, such as <DataFrame>, for each value that a config cannot state."""
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from placeholders(item)
    elif not isinstance(value, str | Path | date) and isinstance(stated := plain(value), str):
        yield stated


def revived(value: Any) -> Any:
    """The inverse of ``plain``. Anything that is no entry passes unchanged."""
    if type(value) is list:
        return [revived(item) for item in value]
    if type(value) is not dict:
        return value
    if value.keys() == {"array"}:
        return np.array(value["array"])
    if value.keys() == {"object"}:
        return imported(str(value["object"]))
    if ":" not in str(value.get("estimator")) or not isinstance(value["estimator"], str):
        return {key: revived(item) for key, item in value.items()}
    kind = imported(value["estimator"])
    if not _is_model(kind):
        raise SettingError(f"{value['estimator']} is not a class with a fit method.")
    return kind(**{key: revived(item) for key, item in arguments_in(value).items()})


def references_in(value: Any) -> Iterator[str]:
    """Every ``module:Name`` in a description."""
    if isinstance(value, dict):
        for key, item in value.items():
            named = key in ("estimator", "object") and isinstance(item, str) and ":" in item
            yield from [item] if named else references_in(item)
    elif isinstance(value, list):
        for item in value:
            yield from references_in(item)


def fingerprint(value: Any) -> str:
    return hashlib.sha256(repr(comparable(value)).encode()).hexdigest()[:16]


def comparable(value: Any, within: tuple[int, ...] = ()) -> Any:
    """All that an object holds, in a form that compares equal for equal objects."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or type(value) in (bool, int, float, str, bytes) or inspect.ismodule(value):
        return repr(value)
    if id(value) in within:
        return "itself"
    return [comparable(part, (*within, id(value))) for part in _contents(value)]


def _contents(value: Any) -> list[Any]:
    if isinstance(value, Mapping):
        return list(value.items())
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    if isinstance(value, list | tuple):
        return list(value)
    if isinstance(value, type):
        return [reference_to(value)]
    if inspect.isfunction(value):
        captured = inspect.getclosurevars(value).nonlocals
        defaults = value.__defaults__, value.__kwdefaults__
        return [reference_to(value), value.__code__, defaults, captured]
    if inspect.iscode(value):
        return [value.co_code, value.co_consts, value.co_names]
    try:
        return [
            list(each) if isinstance(each, Iterator) else each for each in value.__reduce_ex__(4)
        ]
    except TypeError:  # It cannot be pickled.
        return [repr(value)]


def _is_model(kind: Any) -> bool:
    return isinstance(kind, type) and (hasattr(kind, "fit") or hasattr(kind, "get_params"))

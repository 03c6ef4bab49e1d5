"""A function of the user's in a config: as it is from Python, or named as module:name."""

import re
from typing import Any

from pydantic import ValidationInfo

from backtester.estimators import entries
from backtester.settings import SettingError, config_folder
from backtester.user_code import make_importable

MODULE_AND_NAME = re.compile(r"[\w.]+:[\w.]+")


def users_function(function: Any, info: ValidationInfo) -> Any:
    if isinstance(function, str) and MODULE_AND_NAME.fullmatch(function):
        make_importable(function.partition(":")[0], config_folder(info))
        try:
            function = entries.imported(function)
        except SettingError as error:
            raise SettingError(error.cause) from None
    if not callable(function):
        raise ValueError(f'{function!r:.60} is not a function. Name one as "module:name".')
    return function


def function_name(function: Any) -> str:
    """Its module:name. That holds a < where a config could not find the function by it."""
    if hasattr(function, "__qualname__") and not hasattr(function, "__self__"):
        return entries.reference_to(function)
    inner = getattr(function, "func", function)
    return f"{inner.__module__}:<{type(function).__name__}>"

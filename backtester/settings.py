"""The base of every block of settings, whether it comes from YAML or from Python."""

import re
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from backtester.errors import InputError


def suggest(name: object, known: Iterable[str]) -> str:
    """The sentence that follows the refusal of an unknown name."""
    by_folded = {choice.casefold(): choice for choice in known}
    nearest = get_close_matches(str(name).casefold(), by_folded, n=1)
    if nearest:
        return f"Did you mean '{by_folded[nearest[0]]}'?"
    return f"Choose from: {some(by_folded.values(), 20)}." if by_folded else "Remove it."


def some(names: Iterable[object], limit: int = 8) -> str:
    """The first few names, and a count of the rest."""
    listed = [str(name) for name in names]
    rest = f" and {len(listed) - limit} more" if len(listed) > limit else ""
    return ", ".join(listed[:limit]) + rest


def config_folder(info: ValidationInfo) -> Path:
    return Path((info.context or {}).get("folder", ""))


def beside_config(path: Path, info: ValidationInfo) -> Path:
    """The file that a config names, which is noted among the study's inputs."""
    found = config_folder(info) / path.expanduser()
    (info.context or {}).get("inputs", []).append(found)
    return found


ConfigPath = Annotated[Path, AfterValidator(beside_config)]
"""A path that is relative to the validation context's ``folder``: the config file's own."""


class SettingError(InputError, ValueError):
    """A refused setting. ``place`` is the path of keys that leads to it."""

    def __init__(self, cause: str, place: tuple[str | int, ...] = ()) -> None:
        super().__init__(f"{'.'.join(map(str, place))}: {cause}" if place else cause)
        self.cause = cause
        self.place = place

    @classmethod
    def of(cls, error: ValidationError) -> "SettingError":
        """Pydantic's first complaint, with the alternatives of a union joined."""
        # Of a union's members, the one that got deepest is the one that the user meant.
        depths = [len(_keys(each["loc"])) + _inner_depth(each) for each in error.errors()]
        first = error.errors()[depths.index(max(depths))]
        place = _keys(first["loc"])
        here = [each for each in error.errors() if _keys(each["loc"]) == place]
        inner = first.get("ctx", {}).get("error")
        if isinstance(inner, SettingError):
            return cls(inner.cause, (*place, *inner.place))
        if inner is not None and len(here) == 1:
            return cls(str(inner), place)
        if first["type"] in ("too_short", "string_too_short"):
            return cls("it is empty. Fill it in, or remove it.", place)
        if first["type"] == "path_type":
            return cls("give a path or a DataFrame.", place)
        if first["type"] == "missing":
            return cls("this key is required. Add it.", place)
        wanted = dict.fromkeys(
            _PREAMBLE.sub("", each["msg"]).replace("valid tuple", "list") for each in here
        )
        return cls(f"{first['input']!r:.60} is not valid. Give {', or '.join(wanted)}.", place)


_PREAMBLE = re.compile(r"^(Input should be |Value error, )|, unable to parse.*| or instance of .*")


def _inner_depth(complaint: Any) -> int:
    return len(getattr(complaint.get("ctx", {}).get("error"), "place", ()))


def _keys(location: tuple[str | int, ...]) -> tuple[str | int, ...]:
    """A pydantic location without the names of a union's members."""
    members = {
        "int",
        "float",
        "str",
        "bool",
        "constrained-int",
        "constrained-float",
        "Series",
        "Months",
    }
    return tuple(key for key in location if key not in members and not str(key).endswith("]"))


def refuse_unknown_keys(keys: Iterable[str], known: Collection[str]) -> None:
    for key in keys:
        if key not in known:
            raise SettingError(f"unknown key. {suggest(key, known)}", (key,))


class Settings(BaseModel):
    """Frozen and validated. A validator refuses a value by raising ``ValueError``."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    def __init__(self, /, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise SettingError.of(error) from None

    # Marked as pydantic's own, so that nested validation bypasses it and keeps its context.
    __init__.__pydantic_base_init__ = True  # type: ignore[attr-defined]

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        if isinstance(values, dict) and cls.model_config["extra"] == "forbid":
            refuse_unknown_keys(values, cls.model_fields)
        return values

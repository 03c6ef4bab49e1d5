"""Short names for the settings of a sweep."""

from collections.abc import Sequence
from typing import Any

from backtester.analysis.words import listed
from backtester.engine.record import RunMetadata
from backtester.errors import InputError

SYMBOLS = {"universe.largest": "N", "universe.draws.size": "N"}


def short_labels(metadata: RunMetadata, keys: Sequence[str] | None = None) -> list[str]:
    """For each setting, its values of these swept keys, or of all: "N = 100, length = 72"."""
    swept = list(next(iter(metadata.settings.values()), []))
    names = {key: SYMBOLS.get(key, key.rpartition(".")[2]) for key in swept}
    if len(set(names.values())) < len(swept):
        names = {key: key for key in swept}
    shown = swept if keys is None else keys
    return [
        ", ".join(f"{names[key]} = {_text(values[key])}" for key in shown)
        for values in metadata.settings.values()
    ]


def find_setting(metadata: RunMetadata, wanted: Any) -> str:
    """The label of a setting, from that label, its short one, or the value of the only key."""
    for (label, values), short in zip(
        metadata.settings.items(), short_labels(metadata), strict=True
    ):
        if wanted in (label, short, values) or [wanted] == list(values.values()):
            return label
    known = listed(map(repr, metadata.settings), joined_by="or")
    remedy = f"Use {known}." if known else "This study has no sweep."
    raise InputError(f"There is no setting {wanted!r}. {remedy}")


def _text(value: Any) -> str:
    return "null" if value is None else str(value)

"""Readable names for the settings of a sweep."""

from collections.abc import Sequence
from typing import Any

from backtester.analysis.words import listed
from backtester.engine.record import RunMetadata
from backtester.errors import InputError

NAMES = {
    "universe.largest": "Number of assets",
    "universe.draws.size": "Assets in a draw",
    "costs.trade_bps": "Trading cost (bp)",
}
SHORT = {
    "universe.largest": "N",
    "universe.draws.size": "N",
    "window.length": "Window",
    "costs.trade_bps": "Cost (bp)",
}


def key_name(key: str) -> str:
    """A config's key in words: "Window length" for window.length."""
    words = key.removeprefix("portfolio.").removeprefix("strategies.")
    return NAMES.get(
        key, capitalized(words.replace(".", " ").replace("_bps", " (bp)").replace("_", " "))
    )


def swept_keys(metadata: RunMetadata) -> list[str]:
    return list(next(iter(metadata.settings.values()), []))


def short_labels(metadata: RunMetadata, keys: Sequence[str] | None = None) -> list[str]:
    """Each setting's values of these swept keys, or of all: "N = 100, Window = 72"."""
    swept = swept_keys(metadata)
    symbols = SHORT if len({SHORT.get(key, key) for key in swept}) == len(swept) else {}
    return [
        ", ".join(
            f"{symbols.get(key) or key_name(key)} = {value_name(values[key])}"
            for key in (swept if keys is None else keys)
        )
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


def value_name(value: Any) -> str:
    if isinstance(value, dict):
        pairs = (f"{key.replace('_', ' ')} {value_name(each)}" for key, each in value.items())
        return f"({', '.join(pairs) or 'default'})"
    if isinstance(value, float):
        return str(float(f"{value:.6g}"))
    return "none" if value is None else str(value)


def capitalized(text: str) -> str:
    return text[:1].upper() + text[1:]

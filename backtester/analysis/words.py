"""Numbers and lists as they read in a sentence."""

from collections.abc import Iterable
from datetime import date


def listed(items: Iterable[str], most: int = 12, joined_by: str = "and") -> str:
    """a, b and c."""
    words = list(items)
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1} more"]
    return f" {joined_by} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def counted(count: int, noun: str) -> str:
    plural = noun[:-1] + "ies" if noun.endswith("y") else noun + "s"
    return f"{count:,} {noun if count == 1 else plural}"


def share(fraction: float) -> str:
    """A percentage that is 0% or 100% only when it is exactly that."""
    text = f"{fraction:.0%}"
    if fraction in (0, 1):
        return text
    return {"0%": "under 1%", "100%": "over 99%"}.get(text, text)


def day(when: date) -> str:
    return f"{when:%Y-%m-%d}"

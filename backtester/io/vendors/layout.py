"""What a vendor's file is declared to hold."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple, TypeAlias

Subject: TypeAlias = Literal["quotes", "fund", "account"]


@dataclass(frozen=True, eq=False)
class Layout:
    """A table that is known by its header. Labels must match but for case, spaces and ``_``."""

    vendor: str
    subject: Subject
    """Dated quotes, an index fund's holdings, or an account's positions."""
    header: Mapping[str, str]
    """The role of each label that the header must have. The roles of quotes are in labels.py."""
    optional: Mapping[str, str] = field(default_factory=dict)
    """The role of each label that it may have."""
    units: Mapping[str, Literal["percent", "signed"]] = field(default_factory=dict)
    """Each role's unit. The sign of a ``signed`` price marks a mid quote, and is dropped."""
    skip: Mapping[str, str] = field(default_factory=dict)
    """By role: a pattern for the whole cell of a row that is no position."""
    date_order: Literal["day_first", "month_first"] | None = None

    @cached_property
    def required(self) -> set[str]:
        return set(map(key_of, self.header))

    @cached_property
    def roles(self) -> dict[str, str]:
        return {key_of(label): role for label, role in {**self.optional, **self.header}.items()}


class Rate(NamedTuple):
    """Published series of an annual rate in percent."""

    names: str
    """A pattern for their whole names."""
    holds: Literal["annual_rate", "discount_rate"]
    days_a_year: int


@lru_cache(maxsize=1 << 17)
def key_of(label: str) -> str:
    return re.sub(r"[\s_]", "", label.casefold())

"""What a vendor's file is declared to hold."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple, TypeAlias

from backtester.io.vendors.labels import ROLES
from backtester.settings import suggest

Subject: TypeAlias = Literal["quotes", "fund", "account"]
_ROLES_OF = {
    "quotes": " ".join(ROLES.values()) + " ticker date split_divisor price_factor dividend_factor "
    "delisting_return delisting_code delisting_flag",
    "fund": "ticker weight date name class sector shares fund other",
    "account": "ticker name shares price value weight side type class currency multiplier rate "
    "account date detail cash kind other first_cell",
}


@dataclass(frozen=True, eq=False)
class Layout:
    """A table that is known by its header. Labels must match but for case, spaces and ``_``."""

    vendor: str
    subject: Subject
    """Dated quotes, an index fund's holdings, or an account's positions."""
    header: Mapping[str, str]
    """The role of each label that the header must have."""
    optional: Mapping[str, str] = field(default_factory=dict)
    """The role of each label that it may have."""
    units: Mapping[str, Literal["percent", "signed"]] = field(default_factory=dict)
    """Each role's unit. The sign of a ``signed`` price marks a mid quote, and is dropped."""
    skip: Mapping[str, str] = field(default_factory=dict)
    """By role: a pattern for the whole cell of a row that is no position."""
    date_order: Literal["day_first", "month_first"] | None = None

    def __post_init__(self) -> None:
        """Refuse a misspelt role, whose column would be passed over in silence."""
        known = _ROLES_OF[self.subject].split()
        for role in (*self.header.values(), *self.optional.values(), *self.units, *self.skip):
            if role not in known:
                raise ValueError(f"{self.vendor}: '{role}' is no role. {suggest(role, known)}")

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

"""The `portfolio.groups` block."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import (
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from backtester import io
from backtester.config.bounds import Bounds, Part, Weight, filled, ordered, read_beside_config
from backtester.data.tickers import as_spelled_in
from backtester.portfolio.limits import Group
from backtester.settings import SettingError, Settings, suggest


class Groups(Settings):
    """Limits on the total weight of groups of assets, such as sectors."""

    members: dict[str, list[str]] | str
    """One of data.characteristics, a file or folder of groups, or a mapping either way."""
    min_weight: Weight | None = None
    """The least weight of every group."""
    max_weight: Weight | None = None
    """The greatest weight of every group."""
    bounds: dict[str, Bounds] = Field(default_factory=dict)
    """Group: [min, max], for single groups. A null keeps the common bound."""
    max_active_weight: Part | None = None
    """For every group: how far it may be from its weight in the benchmark, either way."""

    @field_validator("members", mode="before", json_schema_input_type=str | dict[str, Any])
    @classmethod
    def _by_group(cls, members: Any, info: ValidationInfo) -> Any:
        data = (info.context or {}).get("reading")
        if isinstance(members, str) and members in (getattr(data, "characteristics", None) or ()):
            return members
        if isinstance(members, str | Path | pd.DataFrame):
            if read_beside_config(io.dated_groups, members, info) is None:
                members = read_beside_config(io.read_groups, members, info)
            elif isinstance(members, pd.DataFrame):
                raise ValueError("it has dates. Put it in data.characteristics, and name it here.")
            else:
                return str(members)  # It joins the market as a characteristic of this name.
        if isinstance(members, pd.Series):
            members = members.dropna().to_dict()
        if not isinstance(members, Mapping) or not all(np.isscalar(g) for g in members.values()):
            return members
        return _inverted(members)

    @model_validator(mode="after")
    def _name_known_groups(self) -> Self:
        if not isinstance(self.members, str):
            self.check_names(self.members)
        if {self.min_weight, self.max_weight, self.max_active_weight} == {None} and not self.bounds:
            raise ValueError(
                "no limit is set. Add max_weight, min_weight, max_active_weight or bounds."
            )
        for name in (*self.bounds, ""):
            ordered(filled(self.bounds.get(name), self.min_weight, self.max_weight))
        return self

    def check_names(self, groups: Collection[str]) -> None:
        for name in self.bounds.keys() - groups:
            raise SettingError(f"no such group. {suggest(name, groups)}", ("bounds", name))

    def spelled_as(self, assets: Sequence[str]) -> "Groups":
        if isinstance(self.members, str):
            return self
        members = {name: as_spelled_in(assets, each) for name, each in self.members.items()}
        return self.model_copy(update={"members": members})

    def tickers(self, group_of: pd.Series | None) -> dict[str, list[str]]:
        """By group. ``group_of`` is the characteristic that ``members`` names, if it names one."""
        if not isinstance(self.members, str):
            return self.members
        written = _inverted({} if group_of is None else group_of.dropna().to_dict())
        names = {io.name_key(name): name for name in (*sorted(written, reverse=True), *self.bounds)}
        merged: dict[str, list[str]] = {}
        for name, tickers in written.items():
            merged.setdefault(names[io.name_key(name)], []).extend(tickers)
        return merged

    def over(
        self,
        assets: Sequence[str],
        group_of: pd.Series | None,
        benchmark: Mapping[str, float] | None,
        aside: Mapping[str, float],
    ) -> tuple[Group, ...]:
        """The limits on these assets, less what is held ``aside`` of them and must stay.

        A band lies around the group's weight in the whole benchmark.
        """
        places = {asset: place for place, asset in enumerate(assets)}
        by_group, groups, in_benchmark = self.tickers(group_of), [], {}
        if benchmark is not None and self.max_active_weight is not None:
            # Members that the data lack are spelled as the benchmark's file has them.
            grouped = [ticker for tickers in by_group.values() for ticker in tickers]
            spelled = as_spelled_in(grouped, benchmark)
            in_benchmark = dict(zip(spelled, benchmark.values(), strict=True))
        for name, tickers in sorted(by_group.items()):
            members = np.zeros(len(assets))
            members[[places[ticker] for ticker in tickers if ticker in places]] = 1
            own = low, high = filled(self.bounds.get(name), self.min_weight, self.max_weight)
            if (band := self.max_active_weight) is not None:
                centre = sum(in_benchmark.get(ticker, 0.0) for ticker in dict.fromkeys(tickers))
                low, high = max(low, centre - band), min(high, centre + band)
            note = " (groups.max_active_weight)"
            notes = (note if low > own[0] else "", note if high < own[1] else "")
            if held := sum(weight for ticker, weight in aside.items() if ticker in tickers):
                low, high = low - held, max(high - held, 0.0)
            groups.append(Group(f"group {name}", members, low, high, notes))
        return tuple(g for g in groups if np.isfinite(g.low) or np.isfinite(g.high))


def _inverted(group_of: Mapping[str, Any]) -> dict[str, list[str]]:
    members: dict[str, list[str]] = {}
    for ticker, group in group_of.items():
        name = int(group) if isinstance(group, float) and group.is_integer() else group
        members.setdefault(str(name), []).append(ticker)
    return members

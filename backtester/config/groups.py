"""The `portfolio.groups` block."""

from collections.abc import Mapping, Sequence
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
from backtester.portfolio.limits import Group
from backtester.settings import SettingError, Settings, suggest


class Groups(Settings):
    """Limits on the total weight of groups of assets, such as sectors."""

    members: dict[str, list[str]]
    """A file of tickers and groups, a mapping of group to tickers, or one of ticker to group."""
    min_weight: Weight | None = None
    """For every group."""
    max_weight: Weight | None = None
    """For every group."""
    bounds: dict[str, Bounds] = Field(default_factory=dict)
    """Group: [min, max], for single groups. A null keeps the common bound."""
    max_active_weight: Part | None = None
    """For every group: how far it may be from its weight in the benchmark, either way."""

    @field_validator("members", mode="before", json_schema_input_type=str | dict[str, Any])
    @classmethod
    def _by_group(cls, given: Any, info: ValidationInfo) -> Any:
        if isinstance(given, str | Path):
            given = read_beside_config(io.read_groups, given, info)
        if isinstance(given, pd.Series):
            given = given.dropna().to_dict()
        if not isinstance(given, Mapping) or not all(np.isscalar(g) for g in given.values()):
            return given
        members: dict[str, list[str]] = {}
        for ticker, group in given.items():
            members.setdefault(str(group), []).append(ticker)
        return members

    @model_validator(mode="after")
    def _name_known_groups(self) -> Self:
        for name in self.bounds:
            if name not in self.members:
                cause = f"no such group. {suggest(name, self.members)}"
                raise SettingError(cause, ("bounds", name))
        if {self.min_weight, self.max_weight, self.max_active_weight} == {None} and not self.bounds:
            raise ValueError(
                "no limit is set. Add max_weight, min_weight, max_active_weight or bounds."
            )
        for name in self.members:
            ordered(filled(self.bounds.get(name), self.min_weight, self.max_weight))
        return self

    def over(self, assets: Sequence[str], benchmark: Any) -> tuple[Group, ...]:
        places = {asset: place for place, asset in enumerate(assets)}
        groups = []
        for name, tickers in sorted(self.members.items()):
            members = np.zeros(len(assets))
            members[[places[ticker] for ticker in tickers if ticker in places]] = 1
            own = low, high = filled(self.bounds.get(name), self.min_weight, self.max_weight)
            if (band := self.max_active_weight) is not None:
                neutral = float(members @ benchmark)
                low, high = max(low, neutral - band), min(high, neutral + band)
            note = " (groups.max_active_weight)"
            notes = (note if low > own[0] else "", note if high < own[1] else "")
            groups.append(Group(f"group {name}", members, low, high, notes))
        return tuple(g for g in groups if np.isfinite(g.low) or np.isfinite(g.high))

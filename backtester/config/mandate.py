"""The `portfolio` block, and the limits that it puts on one date's assets."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import (
    BeforeValidator,
    Field,
    PlainSerializer,
    ValidationInfo,
    field_validator,
)
from pydantic.json_schema import SkipJsonSchema

from backtester import io
from backtester.config.bounds import Bounds, Part, Share, Weight, filled, read_beside_config
from backtester.config.groups import Groups
from backtester.errors import InputError
from backtester.linalg import Array
from backtester.portfolio.limits import Bound, Distance, Limits, Objective
from backtester.settings import Settings, some, suggest

CustomConstraint = Annotated[
    Callable[..., Any], PlainSerializer(lambda make: getattr(make, "__qualname__", "function"))
]


def _not_yes_or_no(given: Any) -> Any:
    if isinstance(given, bool):
        raise ValueError(f"{given} is not a count. Give an integer.")
    return given


class Mandate(Settings):
    """What a portfolio may hold. The weights always sum to 1."""

    objective: Objective = "variance"
    """What is minimized. Tracking error is measured from data.benchmark_weights."""
    min_weight: Weight | None = 0.0
    """For every asset; null allows any short position."""
    max_weight: Weight | None = None
    """For every asset."""
    bounds: dict[str, Bounds] = Field(default_factory=dict)
    """Ticker: [min, max], or a file of them. A null keeps the common bound."""
    groups: Groups | None = None
    max_leverage: Annotated[Share, Field(ge=1, le=50)] | None = None
    """A cap on Σ|w|: 1.6 is a 130/30 portfolio."""
    max_turnover: Annotated[Share, Field(ge=0, le=4)] | None = None
    """A cap on Σ|target − drifted weight| at each rebalance after the first."""
    cost_aversion: float = Field(0.0, ge=0, le=1e6)
    """Minimize annual variance plus this many times the cost of the trades."""
    max_tracking_error: Annotated[Part, Field(gt=0)] | None = None
    """A cap on the annual volatility of the active weights, by the strategy's own estimate."""
    max_active_weight: Part | None = None
    """For every asset: how far it may be from its weight in the benchmark, either way."""
    max_benchmark_multiple: Annotated[Share, Field(ge=1)] | None = None
    """For every asset: a cap, as a multiple of its weight in the benchmark."""
    min_position: Part | None = None
    """A weight is zero, or at least this in size."""
    max_assets: Annotated[int, BeforeValidator(_not_yes_or_no), Field(ge=1)] | None = None
    """The most assets that may be held, long or short."""
    presolve: bool = True
    """False hands cvxpy the whole problem, which gives the same weights more slowly."""
    constraints: SkipJsonSchema[tuple[CustomConstraint, ...]] = ()
    """From Python only: functions of (weights, assets, date) that return cvxpy constraints."""

    @field_validator("bounds", mode="before", json_schema_input_type=str | dict[str, Any])
    @classmethod
    def _from_file(cls, given: Any, info: ValidationInfo) -> Any:
        return (
            read_beside_config(io.read_bounds, given, info)
            if isinstance(given, str | Path)
            else given
        )

    @field_validator("constraints", mode="before")
    @classmethod
    def _one_or_many(cls, given: Any) -> Any:
        return (given,) if callable(given) else given

    @property
    def follows_holdings(self) -> bool:
        return self.max_turnover is not None or self.cost_aversion > 0

    @property
    def needs_benchmark(self) -> bool:
        relative = {self.max_tracking_error, self.max_active_weight, self.max_benchmark_multiple}
        relative.add(self.groups.max_active_weight if self.groups else None)
        return self.objective == "tracking_error" or relative != {None}

    def overridden_by(self, other: "Mandate") -> "Mandate":
        return self.model_copy(update={key: getattr(other, key) for key in other.model_fields_set})

    def check(self, assets: Sequence[str]) -> None:
        """Refuse bounds that contradict each other, and tickers that look like slips."""
        for ticker in ("every asset", *self.bounds):
            low, high = filled(self.bounds.get(ticker), self.min_weight, self.max_weight)
            if low > high:
                raise InputError(
                    f"For {ticker}, min_weight {low:g} is above max_weight {high:g}. Change one."
                )
        if self.min_weight is not None and self.min_weight >= 0 and (self.max_weight or 0) > 1:
            raise InputError(
                f"max_weight {self.max_weight:g} means {self.max_weight:.0%} of a long-only "
                "portfolio. Write 2% as 0.02, or null for no bound."
            )
        if unknown := sorted(self.bounds.keys() - set(assets)):
            hint = suggest(unknown[0], assets)
            raise InputError(f"bounds: the universe lacks {some(unknown)}. {hint}")
        if self.groups and len(self.ungrouped(assets)) == len(assets):
            raise InputError(
                f"groups: no member is in the data, whose tickers are {some(assets)}. "
                "Spell the tickers alike."
            )

    def ungrouped(self, assets: Sequence[str]) -> list[str]:
        if self.groups is None:
            return []
        grouped = {ticker for tickers in self.groups.members.values() for ticker in tickers}
        return [asset for asset in assets if asset not in grouped]

    def limits(
        self,
        assets: list[str],
        date: pd.Timestamp,
        benchmark: pd.Series | None = None,
        holdings: Array | None = None,
        forced: float = 0.0,
        trade_rate: float = 0.0,
    ) -> Limits:
        """The limits on one date's assets.

        ``benchmark`` has its weights by ticker. ``holdings`` has the drifted weights of the assets,
        ``forced`` is Σ|weight| to be sold outside them, and ``trade_rate`` the cost of a unit.
        """
        neutral = self._neutral(assets, benchmark)
        leverage = turnover = None
        if self.max_leverage is not None:
            leverage = Distance("max_leverage", np.zeros(len(assets)), self.max_leverage)
        if holdings is not None and self.follows_holdings:
            cap = np.inf if self.max_turnover is None else self.max_turnover
            price = self.cost_aversion * trade_rate
            turnover = Distance("max_turnover", holdings, cap, price, forced)
        return Limits(
            assets,
            tuple(self._bounds(assets, neutral)),
            self.groups.over(assets, neutral) if self.groups else (),
            leverage,
            turnover,
            tuple(partial(_call, make, assets, date) for make in self.constraints),
            neutral,
            self.objective,
            self.max_tracking_error or np.inf,
            self.min_position or 0.0,
            self.max_assets,
            self.presolve,
        )

    def _neutral(self, assets: list[str], benchmark: pd.Series | None) -> Array | None:
        """Members that cannot be bought are left out, and the others scaled to sum to 1."""
        if benchmark is None:
            if self.needs_benchmark:
                raise InputError(
                    "The portfolio's limits need the benchmark's weights. "
                    "Set data.benchmark_weights, with weights on or before this date."
                )
            return None
        weights = benchmark.reindex(assets, fill_value=0.0).to_numpy(dtype=float)
        if weights.sum() > 0:
            return weights / weights.sum()
        if not self.needs_benchmark:
            return None
        raise InputError(
            f"None of the benchmark's members ({some(benchmark.index) or 'it has none'}) is among "
            f"the assets that can be bought ({some(assets)}). Check the tickers and the dates of "
            "data.benchmark_weights."
        )

    def _bounds(self, assets: list[str], benchmark: Any) -> Iterator[Bound]:
        low: Any
        high: Any
        low, high = filled(None, self.min_weight, self.max_weight)
        if self.bounds:
            floors, caps = np.array([filled(self.bounds.get(a), None, None) for a in assets]).T
            yield Bound("bounds", floors, caps)
            low = np.where(np.isfinite(floors), -np.inf, low)
            high = np.where(np.isfinite(caps), np.inf, high)
        if self.min_weight is not None:
            yield Bound("min_weight", low=low)
        if self.max_weight is not None:
            yield Bound("max_weight", high=high)
        if (band := self.max_active_weight) is not None:
            yield Bound("max_active_weight", -band, band, origin=benchmark)
        if (multiple := self.max_benchmark_multiple) is not None:
            yield Bound("max_benchmark_multiple", high=multiple, unit=benchmark)


def _call(make: Callable[..., Any], assets: list[str], date: pd.Timestamp, weights: Any) -> Any:
    return make(weights, list(assets), date)

"""Exact frames and series, put on a market's rows as they were known at each close."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from backtester.data.benchmark import Drift, whole_lists
from backtester.data.calendar import Dated, Days, as_days, closing_days, dated_early
from backtester.data.growth import Growth
from backtester.data.market import FINEST_FIRST, Frequency, Market
from backtester.data.membership import Spell, members_at
from backtester.data.panels import Panel, on_assets
from backtester.errors import InputError
from backtester.settings import some

Returns = NDArray[np.float64]
Joined = TypeVar("Joined", Panel, Returns)


class Alignment:
    """Adds inputs to ``market``, one at a time. A frame has ascending dates by tickers."""

    def __init__(self, market: Market, dated: Dated | None) -> None:
        self.market, self.dated, self.days = market, dated, as_days(market.dates)
        self.is_early = dated_early(self.days, market.frequency)

    def add_members(self, spells: Sequence[Spell]) -> None:
        members = partial(members_at, self.market, spells)
        panel, limits = members(self._closes(self.dated))
        if self.is_early and not self.dated:
            _refuse_doubt(panel, members(self._closes("day"))[0], "the membership")
        self._add("members", panel)
        self.market = replace(self.market, limits=(*self.market.limits, *limits))
        self._note_start("The membership", self._of_assets(panel), "nothing can be bought before")

    def add_market_caps(self, frame: pd.DataFrame, source: str) -> None:
        frame = on_assets(frame, self.market.assets, source)
        panel = self._panel(partial(self._drift.caps, frame), "the market caps")
        self._add("market_caps", panel)
        self._note_lacking("market_caps", panel, source)

    def add_characteristic(self, name: str, frame: pd.DataFrame, source: str) -> None:
        frame = on_assets(frame, self.market.assets, source)
        panel = self._panel(partial(Panel.as_known, frame), name)
        characteristics = {**self.market.characteristics, name: panel}
        self.market = replace(self.market, characteristics=characteristics)
        self._note_lacking(f"characteristics.{name}", panel, source)
        known = ~pd.isna(panel.lists).all(axis=1)[panel.latest, None]
        self._note_start(f"data.characteristics.{name}", known, "is unknown before")

    def add_cap_weights(self) -> None:
        panels = self.market.panels
        weights = self._drift.cap_weights(panels["market_caps"], panels.get("members"))
        self._add_benchmark_weights(weights)

    def add_listed_weights(self, frame: pd.DataFrame, source: str) -> None:
        lists = whole_lists(on_assets(frame, self.market.assets, source), source)
        panel = self._panel(partial(self._drift.listed_weights, lists), "the benchmark's weights")
        if not self._of_assets(panel).any():
            raise InputError(
                f"{source} begins on {lists.index[0]:%Y-%m-%d}, after the data. "
                "Give earlier weights."
            )
        self._add_benchmark_weights(panel)

    def add_weighted_benchmark(self, name: str, delisting_return: float) -> None:
        weights = self._of_assets(self.market.panels["benchmark_weights"])
        returns = self._drift.returns(weights, delisting_return)
        self._add_benchmark(name, returns, self.market.frequency)

    def add_benchmark(self, name: str, growth: Growth, coarsest: Frequency) -> None:
        allowed = max(map(FINEST_FIRST.index, (coarsest, self.market.frequency)))
        if FINEST_FIRST.index(growth.frequency) > allowed:
            raise InputError(
                f"{name} is {growth.frequency}, coarser than the {coarsest} window. "
                "Give a finer one."
            )
        returns = self._returns(growth, self.dated, "the benchmark")
        self._add_benchmark(name, returns, growth.frequency)

    def add_risk_free(self, growth: Growth) -> None:
        # A rate is much the same a period later, so that is no reason to ask.
        returns = self._returns(growth, self.dated or "period", "the rate")
        self.market = replace(self.market, risk_free=returns)
        self._note_unknown("risk_free", returns)

    def add_factors(self, growths: Mapping[str, Growth]) -> None:
        returns = {name: self._returns(growths[name], self.dated, name) for name in growths}
        factors = pd.DataFrame(returns, self.market.dates)
        frequency = max([each.frequency for each in growths.values()], key=FINEST_FIRST.index)
        self.market = replace(self.market, factors=factors, factors_frequency=frequency)
        self._note_unknown("factors", factors.to_numpy().sum(axis=1))

    def note(self, *notices: str) -> None:
        self.market = self.market.noting(*notices)

    @cached_property
    def _drift(self) -> Drift:
        return Drift(self.market)

    def _closes(self, dated: Dated | None) -> Days:
        return closing_days(self.days, self.market.frequency, dated)

    def _of_assets(self, panel: Panel) -> NDArray:
        return panel.values[:, : len(self.market.assets)]

    def _panel(self, join: Callable[[Days], Panel], what: str) -> Panel:
        panel = join(self._closes(self.dated))
        if self.is_early and not self.dated:
            _refuse_doubt(panel, join(self._closes("day")), what)
        return panel

    def _returns(self, growth: Growth, dated: Dated | None, what: str) -> Returns:
        frequency = self.market.frequency
        if (frequency, growth.frequency, growth.accrues) == ("weekly", "monthly", "never"):
            raise InputError(
                "it is monthly, and the data's weeks do not add up to months. "
                "Give a weekly or daily series."
            )
        returns = growth.returns_on(self.days, frequency, dated or "period")
        if not dated and (self.is_early or dated_early(growth.days, growth.frequency)):
            _refuse_doubt(returns, growth.returns_on(self.days, frequency, "day"), what)
        if self.market.kind == "prices":
            returns[0] = np.nan
        if np.isnan(returns).all():
            raise InputError(
                f"it runs from {growth.days[0]} to {growth.days[-1]}, and none of its periods "
                "matches one of the data's. Give one that overlaps them, best of all a daily one."
            )
        return returns

    def _add(self, name: str, panel: Panel) -> None:
        self.market = replace(self.market, panels={**self.market.panels, name: panel})

    def _add_benchmark_weights(self, panel: Panel) -> None:
        self._add("benchmark_weights", panel)
        absent = pd.DataFrame(panel.values, columns=panel.tickers).iloc[
            :, len(self.market.assets) :
        ]
        if len(largest := absent.max().loc[lambda weight: weight > 0]):
            self.note(
                f"The data lack members that make up to {absent.sum(axis=1).max():.1%} of the "
                f"benchmark: {some(largest.sort_values(ascending=False).index)}."
            )

    def _add_benchmark(self, name: str, returns: Returns, frequency: Frequency) -> None:
        self.market = replace(
            self.market, benchmark=returns, benchmark_name=name, benchmark_frequency=frequency
        )
        self._note_unknown("benchmark", returns)

    def _note_start(self, what: str, known: NDArray[np.bool_], consequence: str) -> None:
        if first := known.any(axis=1).argmax():
            self.note(f"{what} begins on {self.market.dates[first]:%Y-%m-%d}, and {consequence}.")

    def _note_lacking(self, key: str, panel: Panel, source: str) -> None:
        is_lacking = panel.at(-1).iloc[: len(self.market.assets)].isna()
        if is_lacking.all():
            raise InputError(
                f"{source} has no value up to {self.market.dates[-1]:%Y-%m-%d}, and a later one "
                "was not known in time. Give earlier ones."
            )
        if is_lacking.any():
            self.note(f"data.{key} has none for {some(is_lacking.index[is_lacking])}.")

    def _note_unknown(self, key: str, returns: Returns) -> None:
        if len(unknown := self.market.dates[1:][np.isnan(returns[1:])]):
            self.note(
                f"data.{key} is unknown on {len(unknown)} dates from {unknown[0]:%Y-%m-%d} to "
                f"{unknown[-1]:%Y-%m-%d}."
            )


def _refuse_doubt(by_period: Joined, by_day: Joined, what: str) -> None:
    """Ask what a date means, if an input's values after the first row depend on that."""
    one, other = (each.values if isinstance(each, Panel) else each for each in (by_period, by_day))
    if one.dtype == float and one.shape == other.shape:
        agree = np.allclose(one[1:], other[1:], equal_nan=True)
    else:
        agree = pd.DataFrame(one[1:]).equals(pd.DataFrame(other[1:]))
    if not agree:
        raise InputError(
            f"weekly or monthly rows are dated before their period ends, so matching {what} could "
            "put it a period out of step. Set data.dated to day if a row is the close of its "
            "date, or to period if it stands for the whole week or month, as in Yahoo's files."
        )

"""Exact frames and series, put on a market's rows as they were known at each close."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from backtester.data.benchmark import Drift, Spell, members_at, whole_lists
from backtester.data.calendar import Dated, Days, as_days, closing_days, dated_early
from backtester.data.growth import Growth
from backtester.data.market import FINEST_FIRST, Frequency, Market
from backtester.data.panels import Panel, on_assets
from backtester.errors import InputError
from backtester.settings import some


class Alignment:
    """Adds inputs to ``market``, one at a time. A frame has ascending dates by tickers."""

    def __init__(self, market: Market, dated: Dated | None) -> None:
        self.market, self.dated, self.days = market, dated, as_days(market.dates)
        self.closes = closing_days(self.days, market.frequency, dated)
        self.is_in_doubt = not dated and dated_early(self.days, market.frequency)
        """Whether a row may be the close of its own date, or of its week or month."""

    def update(self, **fields: Any) -> None:
        self.market = replace(self.market, **fields)

    def note(self, *notices: str) -> None:
        self.update(notices=tuple(dict.fromkeys([*self.market.notices, *notices])))

    def add_members(self, spells: Sequence[Spell]) -> None:
        panel, limits = members_at(self.market, spells, self.closes)
        if self.is_in_doubt:
            by_day, _ = members_at(self.market, spells, self.days)
            _refuse_doubt(panel.values, by_day.values, "the membership")
        self.update(panels={**self.market.panels, "members": panel})
        self.update(limits=(*self.market.limits, *limits))
        members = panel.values[:, : len(self.market.assets)]
        self._note_start(
            "The membership", int(members.any(axis=1).argmax()), "nothing can be bought before"
        )

    def add_market_caps(self, frame: pd.DataFrame, source: str) -> None:
        panel = self._panel(self._drift.caps, frame, source, "data.market_caps")
        self.update(panels={**self.market.panels, "market_caps": panel})

    def add_characteristic(self, name: str, frame: pd.DataFrame, source: str, key: str) -> None:
        panel = self._panel(Panel.as_known, frame, source, key)
        self.update(characteristics={**self.market.characteristics, name: panel})
        self._note_start(key, panel.first_row, "is unknown before")

    def add_cap_weights(self) -> None:
        panels = self.market.panels
        self._add_weights(self._drift.cap_weights(panels["market_caps"], panels.get("members")))

    def add_listed_weights(self, frame: pd.DataFrame, source: str) -> None:
        lists = whole_lists(on_assets(frame, self.market.assets, source), source)
        panel = self._joined(partial(self._drift.listed_weights, lists), "the benchmark's weights")
        if not panel.values[:, : len(self.market.assets)].any():
            start = f"{lists.index[0]:%Y-%m-%d}"
            raise InputError(f"{source} begins on {start}, after the data. Give earlier weights.")
        self._add_weights(panel)

    def add_weighted_benchmark(self, name: str, delisting_return: float) -> None:
        returns = self._drift.returns(self.market.panels["benchmark_weights"], delisting_return)
        self._add_series("benchmark", returns)
        self.update(benchmark_name=name, benchmark_frequency=self.market.frequency)

    def add_index_of(self, wider: "Alignment") -> None:
        """Take the benchmark's weights, and any return, from a market that has more assets."""
        index, assets = wider.market, self.market.assets
        rows = (np.searchsorted(wider.closes, self.closes, "right") - 1).clip(min=0)
        panel = index.panels["benchmark_weights"]
        tickers = [*assets, *panel.tickers.difference(assets)]
        weights = pd.DataFrame(panel.values[rows], columns=panel.tickers)
        panel = Panel.by_row(tickers, weights.reindex(columns=tickers, fill_value=0.0).to_numpy())
        self.update(panels={**self.market.panels, "benchmark_weights": panel})
        self.note(*index.notices)
        if index.benchmark is not None:
            spans = (index.benchmark[start + 1 : end + 1] for start, end in pairwise(rows))
            returns = np.array([np.nan, *(np.prod(1 + span) - 1 for span in spans)])
            self.update(benchmark=returns, benchmark_name=index.benchmark_name)
            self.update(benchmark_frequency=self.market.frequency)

    def add_benchmark(self, name: str, growth: Growth, coarsest: Frequency) -> None:
        allowed = max(map(FINEST_FIRST.index, (coarsest, self.market.frequency)))
        if FINEST_FIRST.index(growth.frequency) > allowed:
            cause = f"{name} is {growth.frequency}, coarser than the {coarsest} window"
            raise InputError(f"{cause}. Give a finer one.")
        self._add_series("benchmark", self._returns(growth, self.dated, "the benchmark"))
        self.update(benchmark_name=name, benchmark_frequency=growth.frequency)

    def add_risk_free(self, growth: Growth) -> None:
        # A rate is much the same a period later, so that is no reason to ask.
        self._add_series("risk_free", self._returns(growth, self.dated or "period", "the rate"))

    def add_factors(self, growths: Mapping[str, Growth]) -> None:
        returns = {name: self._returns(growths[name], self.dated, name) for name in growths}
        self._add_series("factors", pd.DataFrame(returns, self.market.dates))
        frequencies = [each.frequency for each in growths.values()]
        self.update(factors_frequency=max(frequencies, key=FINEST_FIRST.index))

    @cached_property
    def _drift(self) -> Drift:
        return Drift(self.market)

    def _joined(self, join: Callable[[Days], Panel], what: str) -> Panel:
        panel = join(self.closes)
        if self.is_in_doubt:
            _refuse_doubt(panel.values, join(self.days).values, what)
        return panel

    def _panel(
        self, join: Callable[..., Panel], frame: pd.DataFrame, source: str, key: str
    ) -> Panel:
        """The frame on the market's rows, with a notice of the assets that it leaves unknown."""
        panel = self._joined(partial(join, on_assets(frame, self.market.assets, source)), key)
        is_lacking = panel.at(-1).iloc[: len(self.market.assets)].isna()
        if is_lacking.all():
            raise InputError(
                f"{source} has no value up to {self.market.dates[-1]:%Y-%m-%d}, and a later one "
                "was not known in time. Give earlier ones."
            )
        if is_lacking.any():
            self.note(f"{key} has none for {some(is_lacking.index[is_lacking])}.")
        return panel

    def _returns(self, growth: Growth, dated: Dated | None, what: str) -> NDArray[np.float64]:
        frequency = self.market.frequency
        if (frequency, growth.frequency, growth.accrues) == ("weekly", "monthly", "never"):
            raise InputError(
                "it is monthly, and the data's weeks do not add up to months. "
                "Give a weekly or daily series."
            )
        returns = growth.returns_on(self.days, frequency, dated or "period")
        if not dated and (self.is_in_doubt or dated_early(growth.days, growth.frequency)):
            _refuse_doubt(returns, growth.returns_on(self.days, frequency, "day"), what)
        if self.market.kind == "prices":
            returns[0] = np.nan
        if np.isnan(returns).all():
            raise InputError(
                f"it runs from {growth.days[0]} to {growth.days[-1]}, and none of its periods "
                "matches one of the data's. Give one that overlaps them, best of all a daily one."
            )
        return returns

    def _add_weights(self, panel: Panel) -> None:
        self.update(panels={**self.market.panels, "benchmark_weights": panel})
        width = len(self.market.assets)
        absent = pd.DataFrame(panel.values[:, width:], columns=panel.tickers[width:])
        if len(largest := absent.max().loc[lambda weight: weight > 0]):
            self.note(
                f"The data lack members that make up to {absent.sum(axis=1).max():.1%} of the "
                f"benchmark: {some(largest.sort_values(ascending=False).index)}."
            )

    def _add_series(self, key: str, returns: np.ndarray | pd.DataFrame) -> None:
        self.update(**{key: returns})
        is_unknown = np.isnan(np.column_stack([returns])).any(axis=1)
        if len(unknown := self.market.dates[1:][is_unknown[1:]]):
            self.note(
                f"data.{key} is unknown on {len(unknown)} dates from {unknown[0]:%Y-%m-%d} to "
                f"{unknown[-1]:%Y-%m-%d}."
            )

    def _note_start(self, what: str, first: int, consequence: str) -> None:
        if first:
            self.note(f"{what} begins on {self.market.dates[first]:%Y-%m-%d}, and {consequence}.")


def _refuse_doubt(by_period: np.ndarray, by_day: np.ndarray, what: str) -> None:
    """Ask what a date means, if an input's values after the first row depend on that."""
    if by_period.dtype == float and by_period.shape == by_day.shape:
        agree = np.allclose(by_period[1:], by_day[1:], equal_nan=True)
    else:
        agree = pd.DataFrame(by_period[1:]).equals(pd.DataFrame(by_day[1:]))
    if not agree:
        raise InputError(
            f"weekly or monthly rows are dated before their period ends, so matching {what} could "
            "put it a period out of step. Set data.dated to day if a row is the close of its "
            "date, or to period if it stands for the whole week or month, as in Yahoo's files."
        )

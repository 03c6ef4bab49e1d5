"""A study, resolved against its data: the nouns that the rest of the engine works on."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from backtester.config.mandate import Mandate
from backtester.config.strategy import Candidate, Tuning
from backtester.config.study import Costs
from backtester.config.window import Window
from backtester.data.market import Frequency
from backtester.data.periods import History, Rows
from backtester.errors import BacktesterError, NumericalError
from backtester.estimators.base import Estimator


@dataclass(frozen=True, eq=False)
class Strategy:
    label: str
    estimator: Estimator
    candidates: list[Candidate]
    """One, with no parameters, if nothing is tuned."""
    tuning: Tuning | None
    window: Window
    mandate: Mandate

    @property
    def training_rows(self) -> int:
        """How many of the window's rows a candidate is fitted on."""
        splits = self.tuning in ("split", "pooled")
        return self.window.length - (self.window.validation if splits else 0)

    @property
    def needs_earlier_rebalances(self) -> bool:
        return self.tuning == "pooled" or self.mandate.follows_holdings


@dataclass(frozen=True, eq=False)
class Setting:
    """One combination of a sweep's values; without a sweep, the only one."""

    label: str
    strategies: list[Strategy]
    costs: Costs


class Rebalance(NamedTuple):
    period: int
    """The top-level period at whose close it trades."""
    assets: Rows
    """Who may be bought."""


class Timeline(NamedTuple):
    """One setting on one draw, through time or through a stretch of it."""

    setting: int
    draw: int | None
    rebalances: list[Rebalance]


@dataclass(frozen=True, eq=False)
class Study:
    """What every task shares."""

    history: History
    frequency: Frequency
    closes: Rows
    """The source's row that closes each top-level period."""
    settings: list[Setting]
    delisting_return: float

    def date(self, period: int) -> pd.Timestamp:
        return self.history.dates[self.closes[period]]

    def keys(self, timeline: Timeline) -> dict[str, Any]:
        """The leading columns that tell this timeline from the study's others."""
        keys = {"setting": self.settings[timeline.setting].label or None, "draw": timeline.draw}
        return {name: value for name, value in keys.items() if value is not None}

    @contextmanager
    def naming(self, timeline: Timeline, strategy: Strategy, period: int) -> Iterator[None]:
        """Lead any failure within with the strategy and the date."""
        try:
            yield
        except Exception as error:
            keys = "".join(f", {name} {value}" for name, value in self.keys(timeline).items())
            where = f"Strategy '{strategy.label}' on {self.date(period):%Y-%m-%d}{keys}"
            if isinstance(error, BacktesterError):
                raise type(error)(f"{where}: {error}") from error
            raise NumericalError(
                f"{where}: {type(error).__name__}: {error}. Try other parameters or more rows."
            ) from error

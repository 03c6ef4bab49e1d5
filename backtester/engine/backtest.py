"""The engine's nouns: a backtest follows one strategy through a list of rebalances."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import pandas as pd

from backtester.config.mandate import Mandate
from backtester.config.strategy import Candidate, StrategySettings
from backtester.config.study import Costs
from backtester.config.window import Window
from backtester.data.periods import Rows
from backtester.engine.view import View
from backtester.errors import BacktesterError, explained
from backtester.estimators import EqualWeight
from backtester.linalg import Array
from backtester.portfolio import Limits


@dataclass(frozen=True, eq=False)
class Strategy:
    """An entry of ``strategies`` at one setting of the sweep, with every default filled in."""

    label: str
    setting: str
    """Empty without a sweep."""
    entry: StrategySettings
    candidates: list[Candidate]
    """One, with no parameters, if nothing is tuned. A file of weights has none."""
    window: Window
    mandate: Mandate
    costs: Costs
    lag: int
    candidate_keys: tuple[str, ...]
    """Equal for candidates that are the same, whichever strategy they belong to."""
    mandate_key: str
    outside: frozenset[str]
    """The modules of the code that it runs and that is not ours."""

    @property
    def training_rows(self) -> int:
        """How many of the window's rows a candidate is fitted on."""
        return self.window.length - (self.window.validation if self.validates else 0)

    @property
    def validates(self) -> bool:
        return bool(self.entry.tune) and self.entry.tuning != "yang_couillet_mckay"

    @property
    def needs_earlier_rebalances(self) -> bool:
        return self.entry.tuning == "pooled" or self.mandate.follows_holdings or self.recursive

    @cached_property
    def recursive(self) -> bool:
        return any(candidate.estimator.is_recursive for candidate in self.candidates)

    @cached_property
    def uses_context(self) -> bool:
        return any(candidate.estimator.uses_context for candidate in self.candidates)

    def limits(
        self, view: View, kept: Array | None = None, forced: float = 0.0, rate: float = 0.0
    ) -> Limits:
        """``kept`` is held of these assets, ``forced`` is sold of others, at a cost of ``rate``."""
        benchmark = view.benchmark_weights if self.mandate.needs_benchmark else None
        return self.mandate.limits(view.tickers, view.date, benchmark, kept, forced, rate)

    @property
    def forecasts(self) -> bool:
        """Whether its weights come from a covariance."""
        return not isinstance(self.entry.estimator, EqualWeight | None)


class Rebalance(NamedTuple):
    row: int
    """Of the source, at whose close it is decided."""
    assets: Rows
    """Who may be bought."""
    horizon: float
    """The years until the next one, by the schedule's rule."""
    given: Array | None = None
    """The weights of those assets, if they were decided elsewhere."""


class Backtest(NamedTuple):
    strategy: Strategy
    draw: int | None
    rebalances: list[Rebalance]
    """Backtests with the same schedule and universe share one list."""
    holdings: Array | None = None
    """What a fund really holds at the last one, by asset. Assets that the data lack come last."""

    @property
    def name(self) -> str:
        return ", ".join([self.strategy.label, *(f"{k} {v}" for k, v in self.labels.items())])

    @property
    def labels(self) -> dict[str, str | int]:
        """The leading columns that tell it from others of the same strategy."""
        labels = {"setting": self.strategy.setting or None, "draw": self.draw}
        return {name: value for name, value in labels.items() if value is not None}

    @contextmanager
    def naming(self, date: pd.Timestamp) -> Iterator[None]:
        """Lead any failure within with the strategy and the date."""
        try:
            yield
        except Exception as error:
            labels = "".join(f", {name} {value}" for name, value in self.labels.items())
            known = error if isinstance(error, BacktesterError) else explained(error)
            where = f"Strategy '{self.strategy.label}' on {date:%Y-%m-%d}{labels}"
            raise type(known)(f"{where}: {known}") from error

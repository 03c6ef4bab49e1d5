"""The engine's nouns: a backtest follows one strategy through a list of rebalances."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from backtester.config.limits import DecisionInputs, limits_of
from backtester.config.mandate import Mandate
from backtester.config.strategy import Candidate, StrategySettings
from backtester.config.study import Costs
from backtester.config.window import Window
from backtester.data.periods import Rows
from backtester.engine.signals import annual_risk_free, signal_of
from backtester.engine.view import View
from backtester.errors import BacktesterError, explained
from backtester.estimators import EqualWeight
from backtester.linalg import Array
from backtester.portfolio import Limits
from backtester.portfolio.objectives.users import UsersRule


@dataclass(frozen=True, eq=False)
class Strategy:
    """An entry of ``strategies`` at one setting of the sweep, with every default filled in."""

    label: str
    setting: str
    """Empty without a sweep."""
    entry: StrategySettings
    candidates: list[Candidate]
    """One, with no parameters, if nothing is tuned. External weights have none."""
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
        by_estimator = any(candidate.estimator.uses_context for candidate in self.candidates)
        return by_estimator or callable(self.mandate.objective)

    def inputs(
        self, view: View, length: int | None = None, holdings: "StartingWeights | None" = None
    ) -> DecisionInputs:
        """What its limits depend on. The signal is that of the window's first rows, or of all."""
        mandate, history = self.mandate, view.history
        known: dict[str, Any] = {}
        if mandate.needs_benchmark:
            known["benchmark"] = view.benchmark_weights
        if mandate.grouped_by:
            known["group_of"] = history.characteristics_at(view.row)[mandate.grouped_by]
        if name := mandate.signal_used:
            known["signal"] = signal_of(name, view, self.window, length or self.window.length)
            known["risk_free"] = annual_risk_free(history, view.row)
        if self.outside:
            known["user_order"] = np.argsort(history.user_rank[view.assets])
        if holdings is not None:
            weights, kept, scale = holdings
            known["scale"] = scale
            known["trade_rate"] = self.costs.trade_rate if mandate.cost_aversion else 0.0
            forced = np.abs(np.delete(weights, view.assets)).sum()
            if kept is not None and self.entry.estimator:
                known["kept"] = kept / scale
            if kept is not None:
                forced -= kept.drop(view.tickers, errors="ignore").abs().sum()
            if weights.any():  # No limit on turnover holds the first purchase back.
                known |= {"holdings": weights[view.assets] / scale, "forced": forced / scale}
        return DecisionInputs(view.tickers, view.date, **known)

    def limits(
        self, view: View, inputs: DecisionInputs, length: int = 0, horizon: float = 0.0
    ) -> Limits:
        """With a ``length``, the user's objective gets the context of the window's first rows."""
        limits = limits_of(self.mandate, inputs)
        if length and isinstance(rule := limits.objective, UsersRule):
            context = View(view.history, view.row, view.assets[inputs.user_order]).context(
                self.window, length, horizon
            )
            return replace(limits, objective=replace(rule, context=context))
        return limits

    @property
    def forecasts(self) -> bool:
        """Whether its weights come from a covariance."""
        return not isinstance(self.entry.estimator, EqualWeight | None)


class Rebalance(NamedTuple):
    row: int
    """The row of the source at whose close the portfolio is decided."""
    assets: Rows
    """The columns of the assets that may be bought."""
    horizon: float
    """The years until the next rebalance, by the schedule's rule."""
    external_weights: Array | None = None
    """The weights of those assets, if they were decided elsewhere."""


class StartingWeights(NamedTuple):
    """What a decision trades from."""

    weights: Array
    """By asset of the data. Assets that the data lack come last."""
    kept: pd.Series | None
    scale: float
    """What ``target_volatility`` will multiply the new weights by."""


class Backtest(NamedTuple):
    strategy: Strategy
    draw: int | None
    rebalances: list[Rebalance]
    """Backtests with the same schedule and universe share one list."""
    holdings: Array | None = None
    """What a fund really holds at the last rebalance, as ``StartingWeights.weights``."""
    kept: pd.Series | None = None
    """By ticker, the weights among those that must stay. The rest is optimized around them."""
    checked_row: int = -1
    """The row whose portfolio cvxpy solves too."""

    @property
    def follows_holdings(self) -> bool:
        return self.strategy.mandate.follows_holdings or self.holdings is not None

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
            named = type(known)(f"{where}: {known}")
            vars(named)["strategy"] = self.strategy.label  # The default study goes on without it.
            raise named from error

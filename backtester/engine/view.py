"""All that a decision may know: the past, as of one row."""

from collections.abc import Hashable
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from backtester.config.window import Window
from backtester.data.calendar import ROWS_A_YEAR
from backtester.data.panels import content_hash
from backtester.data.periods import History, Rows, compound
from backtester.engine.hashing import digest
from backtester.estimators.context import Context
from backtester.estimators.observations import Observations
from backtester.linalg import Array


class View:
    """Strategies with the same window get the same rows, and so share what is derived from them."""

    def __init__(self, history: History, row: int, assets: Rows) -> None:
        self.history, self.row, self.assets = history, row, assets
        self.date: pd.Timestamp = history.dates[row]
        self.tickers: list[str] = history.assets[assets].tolist()
        self._windows: dict[Window, tuple[Rows, Array]] = {}
        self._derived: dict[Hashable, Any] = {}

    def closes(self, window: Window) -> Rows:
        """The rows of the source that bound the window's periods."""
        return self._cut(window)[0]

    def returns(self, window: Window) -> Array:
        """The window's simple returns."""
        return self._cut(window)[1]

    def observations(self, window: Window, length: int) -> Observations:
        """The window's first rows, as estimators see them."""
        if (key := (window._replace(validation=0), length)) not in self._derived:
            values = _as_seen(self.returns(window)[:length], window)
            self._derived[key] = Observations(values).within(Context(assets=self.tickers))
        return self._derived[key]

    def context(self, window: Window, length: int, years: float) -> Context:
        """What else is known on those rows, for a portfolio that will be held so many years."""
        history, closes = self.history, self.closes(window)[: length + 1]
        dates = history.dates[closes[1:]]
        known: dict[str, Any] = {}
        aligns = partial(window.can_align, source=history.frequency)
        if history.benchmark is not None and aligns(history.benchmark_frequency):
            returns = _as_seen(compound(history.benchmark, closes), window)
            known["benchmark"] = pd.Series(returns, dates, name="benchmark", copy=True)
        if history.factors is not None and aligns(history.factors_frequency):
            returns = _as_seen(compound(history.factors.to_numpy(), closes), window)
            known["factors"] = pd.DataFrame(returns, dates, history.factors.columns, copy=True)
        if caps := history.panels.get("market_caps"):
            values = caps.cut(closes[1:], self.assets).values
            known["market_caps"] = pd.DataFrame(values, dates, self.tickers)
        # A fit that is judged on the window's later rows must not know what came of them.
        is_whole = closes[-1] == self.closes(window)[-1]
        known["characteristics"] = self._characteristics_at(self.row if is_whole else closes[-1])
        horizon = max(round(years * ROWS_A_YEAR[window.frequency]), 1)
        # A copy, since a slice would keep the later dates within reach.
        return Context(dates.copy(deep=True), list(self.tickers), horizon=horizon, **known)

    def periods_per_year(self, window: Window) -> float:
        return self.history.periods_per_year(window.frequency, self.closes(window))

    @cached_property
    def characteristics(self) -> dict[str, pd.Series]:
        """Each of ``data.characteristics``, by ticker, as known at the decision."""
        return self._characteristics_at(self.row)

    @cached_property
    def benchmark_weights(self) -> dict[str, float] | None:
        """The weight of every member, also of those that cannot be bought or that the data lack."""
        if not (panel := self.history.panels.get("benchmark_weights")):
            return None
        weights = zip(
            panel.tickers.tolist(), panel.lists[panel.latest[self.row]].tolist(), strict=True
        )
        return {ticker: weight for ticker, weight in weights if weight}

    @cached_property
    def scope(self) -> bytes:
        """A hash of the date and the tickers."""
        return digest(str(self.date), self.tickers)

    def contents(self, window: Window, years: float | None) -> bytes:
        """A hash of all that a fit sees. The context counts only if ``years`` is given."""
        if (key := (window, years, "contents")) not in self._derived:
            parts = [self.scope, window, self.periods_per_year(window), self.returns(window)]
            if years is not None:
                parts.append(content_hash(self.context(window, window.length, years)))
                for panel in self.history.characteristics.values():
                    parts.append(content_hash(panel.cut(self.closes(window), self.assets)))
            self._derived[key] = digest(*parts)
        return self._derived[key]

    def _characteristics_at(self, row: int) -> dict[str, pd.Series]:
        known = self.history.characteristics_at(row)
        return {name: values.take(self.assets) for name, values in known.items()}

    def _cut(self, window: Window) -> tuple[Rows, Array]:
        if window not in self._windows:
            frequency, length, _, _, counted_back = window
            closes = self.history.window(self.row, frequency, length, counted_back)
            self._windows[window] = closes, self.history.returns(closes, self.assets)
        return self._windows[window]


def _as_seen(returns: Array, window: Window) -> Array:
    return np.log1p(returns) if window.returns == "log" else returns

"""Forecast: a window's rows and their context become a fit."""

from bisect import bisect_right
from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from backtester.engine.backtest import Backtest, Rebalance
from backtester.engine.view import View
from backtester.errors import (
    BacktesterError,
    InputError,
    NoEstimateError,
    NumericalError,
    explained,
)
from backtester.estimators.estimate import Estimate
from backtester.estimators.external import External
from backtester.estimators.observations import Observations
from backtester.linalg import Array, Matrix

FAILED_FIT = (NoEstimateError, NumericalError)


class Proposal(NamedTuple):
    """What an outside optimizer's fit gives in place of an ``Estimate``."""

    weights: Array
    info: dict[str, Any]
    state: Any


Fit = Estimate | Proposal


class Forecaster:
    """Fits each candidate once for all the backtests that ask, and keeps recursive ones' state."""

    def __init__(self) -> None:
        self._fits: dict[Hashable, Fit] = {}
        self._chains: dict[Hashable, tuple[int, Any]] = {}
        """The last row fitted, and the state that was left."""
        self._keeping = False

    def begin(self, *, keeping: bool) -> None:
        """Let go of the fits so far, which can be large. Keep the next only if they are shared."""
        self._fits, self._keeping = {}, keeping

    def fit(
        self, backtest: Backtest, rebalance: Rebalance, view: View, candidate: int, length: int
    ) -> Fit:
        """Of the candidate with this number, to the window's first rows."""
        strategy = backtest.strategy
        horizon = rebalance.horizon if strategy.uses_context else None
        chain = (id(backtest.rebalances), strategy.candidate_keys) if strategy.recursive else None
        key = (strategy.candidate_keys[candidate], strategy.window, length, chain)
        if (key, horizon) in self._fits:
            return self._fits[key, horizon]
        if strategy.recursive:
            # Earlier rebalances are left to fit only if their results came from the cache.
            reached = self._chains.get(key, (-1, None))[0]
            first = bisect_right(backtest.rebalances, reached, key=lambda each: each.row)
            for earlier in backtest.rebalances[first:]:
                if earlier.row >= rebalance.row:
                    break
                with suppress(*FAILED_FIT):
                    past = View(view.history, earlier.row, earlier.assets)
                    self._next(key, backtest, earlier, past, candidate, length)
            fit = self._next(key, backtest, rebalance, view, candidate, length)
        else:
            fit = _fitted(backtest, rebalance, view, candidate, length, None)
        if self._keeping or strategy.recursive:
            self._fits[key, horizon] = fit
        return fit

    def _next(
        self,
        key: Hashable,
        backtest: Backtest,
        rebalance: Rebalance,
        view: View,
        candidate: int,
        length: int,
    ) -> Fit:
        """The chain's next fit. One that fails leaves the state as it was."""
        previous = self._chains.get(key, (-1, None))[1]
        self._chains[key] = rebalance.row, previous
        fit = _fitted(backtest, rebalance, view, candidate, length, previous)
        self._chains[key] = rebalance.row, fit.state
        return fit


def _fitted(
    backtest: Backtest, rebalance: Rebalance, view: View, candidate: int, length: int, previous: Any
) -> Fit:
    strategy = backtest.strategy
    model = strategy.candidates[candidate].estimator
    data = view.observations(strategy.window, length)
    if strategy.uses_context:
        data = data.within(view.context(strategy.window, length, rebalance.horizon))
    if strategy.recursive:
        data = data.within(replace(data.context, previous=previous))
    try:
        if strategy.entry.optimizer and isinstance(model, External):
            return _proposed(model, data)
        estimate = model.for_assets(view.tickers).estimate(data)
    except BacktesterError:
        raise
    except Exception as error:
        raise explained(error) from error
    if not isinstance(getattr(estimate, "matrix", None), Matrix):
        raise InputError(
            "Its estimate method must return Estimate(mean, matrix), with a Dense or a LowRank "
            "from backtester.estimators.matrix."
        )
    return estimate


def _proposed(optimizer: External, data: Observations) -> Proposal:
    fitted = optimizer.fitted(data)
    given: Any = getattr(fitted, "weights_", None)
    in_order = given
    if isinstance(given, Mapping | pd.Series):
        keys, tickers = set(given.keys()), data.context.assets or []
        labels = tickers if keys <= set(tickers) else range(data.p)
        in_order = [given.get(label, 0.0) for label in labels] if keys <= set(labels) else []
    weights = np.array(in_order, dtype=float)
    if weights.shape != (data.p,) or not np.isfinite(weights).all():
        raise NumericalError(
            f"The fit of {optimizer.reference} must set weights_ to a number for each of the "
            f"{data.p} assets, and it gave {given!r:.60}."
        )
    return Proposal(weights, dict(getattr(fitted, "info_", None) or {}), fitted)

"""Forecast: a window's rows and their context become a fit."""

from bisect import bisect_right
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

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
from backtester.linalg import Array, Indices, Matrix
from backtester.portfolio.objectives.users import by_position

FAILED_FIT = (NoEstimateError, NumericalError)


class Proposal(NamedTuple):
    """What an outside optimizer's fit gives in place of an ``Estimate``."""

    weights: Array
    info: dict[str, Any]
    state: Any


Fit = Estimate | Proposal
Fitter = Callable[[int, int], Fit]
"""From a candidate's number and a count of the window's first rows, to the fit."""


class Forecaster:
    """Fits each candidate once for all the backtests that ask, and keeps recursive ones' state."""

    def __init__(self) -> None:
        self._fits: dict[Hashable, Fit] = {}
        self._chains: dict[Hashable, tuple[int, Any]] = {}
        """The last row fitted, and the state that was left."""
        self._keeping = False

    def sharing_fits(
        self, steps: list[tuple[Rebalance, int]], backtests: Mapping[int, Backtest]
    ) -> Iterator[tuple[Rebalance, int]]:
        """One date's steps, those with the same candidates together.

        Fits can be large, so they are kept only while another of these steps may want them.
        """

        def candidates(step: tuple[Rebalance, int]) -> tuple[str, ...]:
            return backtests[step[1]].strategy.candidate_keys

        for _, sharing in groupby(sorted(steps, key=candidates), candidates):
            group = list(sharing)
            self._fits, self._keeping = {}, len(group) > 1
            yield from group

    def fitter(self, backtest: Backtest, rebalance: Rebalance, view: View) -> Fitter:
        """A fit is made only when it is asked for, since the cache may have the decision."""
        return partial(self._fit, backtest, rebalance, view)

    def _fit(
        self, backtest: Backtest, rebalance: Rebalance, view: View, candidate: int, length: int
    ) -> Fit:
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
    order = None
    if strategy.outside and model.is_outside:
        order = np.argsort(view.history.user_rank[view.assets])
        view = View(view.history, view.row, view.assets[order])
    data = view.observations(strategy.window, length)
    if strategy.uses_context:
        data = data.within(view.context(strategy.window, length, rebalance.horizon))
    if strategy.recursive:
        data = data.within(replace(data.context, previous=previous))
    fit: Fit
    try:
        if strategy.entry.optimizer and isinstance(model, External):
            fit = _proposed(model, data)
        else:
            fit = model.for_assets(view.tickers).estimate(data)
    except BacktesterError:
        raise
    except Exception as error:
        raise explained(error) from error
    if not isinstance(fit, Proposal) and not isinstance(getattr(fit, "matrix", None), Matrix):
        raise InputError(
            "Its estimate method must return Estimate(mean, matrix), with a Dense or a LowRank "
            "from backtester.estimators.matrix."
        )
    return fit if order is None else _in_our_order(fit, order)


def _in_our_order(fit: Fit, user_order: Indices) -> Fit:
    """Outside code sees the user's order of assets, and the engine keeps them sorted."""
    back = np.argsort(user_order)
    if isinstance(fit, Proposal):
        return fit._replace(weights=fit.weights[back])
    info = dict(fit.info)
    if "zero_scale" in info:
        info["zero_scale"] = user_order[list(info["zero_scale"])].tolist()
    return replace(fit, matrix=fit.matrix.reordered(back), info=info)


def _proposed(optimizer: External, data: Observations) -> Proposal:
    fitted = optimizer.fitted(data)
    who = f"The fit of {optimizer.reference} must set weights_ to"
    weights = by_position(getattr(fitted, "weights_", None), data.context.assets or [], who)
    return Proposal(weights, dict(getattr(fitted, "info_", None) or {}), fitted)

"""One backtest's decisions, date by date: forecast, tune and allocate, unless that is known."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from backtester.engine import allocate, tuning
from backtester.engine.allocate import Decision
from backtester.engine.backtest import Backtest, Rebalance
from backtester.engine.forecast import FAILED_FIT, Fit, Forecaster, Proposal
from backtester.engine.hashing import digest
from backtester.engine.view import View
from backtester.linalg import Array
from backtester.portfolio import Limits

Recall = Callable[[bytes, Callable[[], Any]], Any]
"""From a key, and the work that it stands for, to the result."""


class Decider:
    def __init__(self, backtest: Backtest, forecaster: Forecaster, *, by_contents: bool) -> None:
        """Keys that must outlive the run are made ``by_contents``, and others by place."""
        self.backtest, self.strategy = backtest, backtest.strategy
        self._forecaster, self._by_contents = forecaster, by_contents
        self._variances: list[list[float]] = []
        self._seen = b""

    def decide(
        self, rebalance: Rebalance, view: View, holdings: Array | None, recall: Recall
    ) -> Decision:
        """``holdings`` has a weight for every asset of the data, where the mandate minds them."""
        strategy = self.strategy
        kept, forced = None, 0.0
        if holdings is not None:
            kept = holdings[rebalance.assets]
            forced = float(np.abs(np.delete(holdings, rebalance.assets)).sum())
        rate = strategy.costs.trade_rate if strategy.mandate.cost_aversion else 0.0
        limits = partial(strategy.limits, view, kept, forced, rate)
        if rebalance.given is not None:
            return allocate.as_given(Proposal(rebalance.given, {}, None), limits())
        seen = self._see(rebalance, view)
        fit = partial(self._forecaster.fit, self.backtest, rebalance, view)

        def allocated(candidate: int) -> Decision:
            key = digest(seen, strategy.candidate_keys[candidate], kept, forced, rate)
            return recall(key, lambda: self._allocate(view, fit, candidate, limits()))

        if not strategy.entry.tune:
            return allocated(0)
        key = digest(seen, strategy.candidate_keys, strategy.training_rows)
        variances, skipped = recall(key, lambda: tuning.score(strategy, view, fit))
        self._variances.append(variances)
        ranked = tuning.ranking(self._variances, pooled=strategy.entry.tuning == "pooled")
        skipped = list(skipped)
        for candidate in ranked:
            try:
                decision = allocated(candidate)
                break
            except tuning.FAILED_CANDIDATE as error:
                if candidate == ranked[-1]:
                    raise
                skipped[candidate] = f"On the whole window: {error}"
        info = decision["info"] | allocate.as_cells(strategy.candidates[candidate].parameters)
        return decision | Decision(
            info=info, variances=variances, skipped=skipped, chosen=candidate
        )

    def _see(self, rebalance: Rebalance, view: View) -> bytes:
        """A hash of the rows, the context and the limits. A recursive fit sees earlier ones too."""
        strategy = self.strategy
        years = rebalance.horizon if strategy.uses_context else None
        rows: Any = (view.row, strategy.window, years)
        if self._by_contents:
            rows = view.contents(strategy.window, years)
        self._seen = digest(rows, view.scope, self._seen if strategy.recursive else b"")
        weights = view.benchmark_weights if strategy.mandate.needs_benchmark else None
        benchmark = () if weights is None else (weights.to_numpy(), weights.index.tolist())
        return digest(self._seen, strategy.mandate_key, *benchmark)

    def _allocate(
        self, view: View, fit: Callable[[int, int], Fit], candidate: int, limits: Limits
    ) -> Decision:
        strategy, window = self.strategy, self.strategy.window
        periods_per_year = view.periods_per_year(window)
        if not strategy.forecasts and not strategy.entry.optimizer:
            returns = view.observations(window, window.length).values
            return allocate.equal_weights(returns, periods_per_year, limits)
        # Any candidate may win later, and must then have seen every window in its turn.
        for other in range(len(strategy.candidates)) if strategy.recursive else ():
            if other != candidate:
                with suppress(*FAILED_FIT):
                    fit(other, window.length)
        fitted = fit(candidate, window.length)
        if isinstance(fitted, Proposal):
            return allocate.as_given(fitted, limits)
        return allocate.least_risk(fitted, periods_per_year, limits)

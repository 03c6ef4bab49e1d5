"""One backtest's decisions, date by date. Each is keyed by all that it depends on."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from backtester.config.limits import DecisionInputs
from backtester.engine import allocate, tuning
from backtester.engine.allocate import Decision
from backtester.engine.backtest import Backtest, Rebalance, StartingWeights
from backtester.engine.forecast import FAILED_FIT, Fitter, Proposal
from backtester.engine.hashing import digest
from backtester.engine.memo import Memo
from backtester.engine.view import View


class Ranking(NamedTuple):
    candidates: list[int]
    """Their numbers, the best first."""
    losses: list[float]
    skipped: list[str]


UNTUNED = Ranking([0], [], [])


class Decider:
    def __init__(self, backtest: Backtest, memo: Memo) -> None:
        self.backtest, self.strategy, self._memo = backtest, backtest.strategy, memo
        self._losses: list[list[float]] = []
        self._window_hash = b""

    def tune(self, rebalance: Rebalance, view: View, fit: Fitter) -> Ranking:
        """Rank the candidates by their loss on the validation rows. Every date begins here."""
        strategy = self.strategy
        self._window_hash = self._hash_window(rebalance, view)
        if not strategy.entry.tune:
            return UNTUNED
        rows = strategy.training_rows
        inputs = strategy.inputs(view, rows)
        key = self._key(inputs, strategy.candidate_keys, rows)
        score = partial(tuning.score, strategy, view, fit, inputs, rebalance.horizon)
        losses, skipped = self._memo.recall(strategy, key, score)
        self._losses.append(losses)
        history = self._losses if strategy.entry.tuning == "pooled" else [losses]
        ranked = tuning.ranking(history, positive=strategy.mandate.goal.loss.positive)
        return Ranking(ranked, losses, list(skipped))

    def allocate(
        self,
        rebalance: Rebalance,
        view: View,
        fit: Fitter,
        ranking: Ranking,
        holdings: StartingWeights | None,
    ) -> Decision:
        """The portfolio of the best candidate that has one on the whole window."""
        strategy = self.strategy
        inputs = strategy.inputs(view, holdings=holdings)
        if rebalance.external_weights is not None:
            limits = replace(strategy.limits(view, inputs), sums_to_budget=False)
            return allocate.external_weights(Proposal(rebalance.external_weights, {}, None), limits)
        checked = rebalance.row == self.backtest.checked_row
        for candidate in ranking.candidates:
            key = self._key(inputs, strategy.candidate_keys[candidate], checked)
            work = partial(self._portfolio, rebalance, view, fit, candidate, inputs, checked)
            try:
                decision: Decision = self._memo.recall(strategy, key, work)
                break
            except tuning.FAILED_CANDIDATE as error:
                if candidate == ranking.candidates[-1]:
                    raise
                ranking.skipped[candidate] = f"On the whole window: {error}"
        if ranking is UNTUNED:
            return decision
        info = decision["info"] | allocate.as_cells(strategy.candidates[candidate].parameters)
        return decision | Decision(
            info=info, losses=ranking.losses, skipped=ranking.skipped, chosen=candidate
        )

    def _portfolio(
        self,
        rebalance: Rebalance,
        view: View,
        fit: Fitter,
        candidate: int,
        inputs: DecisionInputs,
        checked: bool,
    ) -> Decision:
        strategy, window = self.strategy, self.strategy.window
        limits = strategy.limits(view, inputs, window.length, rebalance.horizon)
        periods_per_year = view.periods_per_year(window)
        if not strategy.forecasts and not strategy.entry.optimizer:
            returns = view.observations(window, window.length).values
            decision = allocate.equal_weights(returns, periods_per_year, limits)
        else:
            # Any candidate may win later, and must then have seen every window in its turn.
            for other in range(len(strategy.candidates)) if strategy.recursive else ():
                if other != candidate:
                    with suppress(*FAILED_FIT):
                        fit(other, window.length)
            fitted = fit(candidate, window.length)
            if isinstance(fitted, Proposal):
                return allocate.external_weights(fitted, limits)
            decision = allocate.optimized(fitted, periods_per_year, limits, ask=checked)
        if inputs.benchmark is not None:
            outside = 1 - sum(inputs.benchmark.get(ticker, 0.0) for ticker in view.tickers)
            decision["info"]["outside_benchmark"] = max(round(float(outside), 12), 0.0)
        if inputs.signal is not None:
            decision["info"]["without_signal"] = int((~np.isfinite(inputs.signal)).sum())
        return decision

    def _hash_window(self, rebalance: Rebalance, view: View) -> bytes:
        """A hash of the rows and their context, and for a recursive fit of the earlier ones too.

        Within a run the window's place tells it apart. In the cache only its contents do.
        """
        strategy = self.strategy
        years = rebalance.horizon if strategy.uses_context else None
        rows: object = (view.row, strategy.window, years)
        if self._memo.stores(strategy):
            rows = view.contents(strategy.window, years)
        return digest(rows, self._window_hash if strategy.recursive else b"")

    def _key(self, inputs: DecisionInputs, *more: object) -> bytes:
        return digest(self._window_hash, self.strategy.mandate_key, *vars(inputs).values(), *more)

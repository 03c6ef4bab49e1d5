"""Scoring a strategy's candidates, and ranking them."""

from dataclasses import replace

import numpy as np

from backtester.config.limits import DecisionInputs
from backtester.engine.allocate import risk_of
from backtester.engine.backtest import Strategy
from backtester.engine.forecast import FAILED_FIT, Fitter, Proposal
from backtester.engine.view import View
from backtester.errors import InfeasibleError
from backtester.portfolio import candidate_weights
from backtester.portfolio.arithmetic import greatest_total
from backtester.portfolio.objectives.base import Outcome

SAME_SCORE = 1e-8
FAILED_CANDIDATE = (*FAILED_FIT, InfeasibleError)
"""Under a cap on tracking error, whether any portfolio is permitted depends on the estimate."""


def score(
    strategy: Strategy, view: View, fit: Fitter, inputs: DecisionInputs, horizon: float
) -> tuple[list[float], list[str]]:
    """By candidate, its objective's loss and, where that is NaN, why it was skipped.

    Limits on turnover are left out: the holdings were fitted on the validation rows.
    """
    window, loss = strategy.window, strategy.mandate.goal.loss
    validation = view.returns(window)[strategy.training_rows :]
    limits = strategy.limits(view, inputs, strategy.training_rows, horizon)
    if limits.signal is not None and greatest_total(limits.signal, limits) < limits.min_return:
        limits = replace(limits, min_return=-np.inf)
    periods_per_year = view.periods_per_year(window)
    losses, skipped = [], []
    weights = failure = None
    for number, (_, estimator) in enumerate(strategy.candidates):
        try:
            if strategy.entry.tuning == "yang_couillet_mckay":
                data = view.observations(window, window.length)
                lost = estimator.for_assets(view.tickers).estimated_risk(data)  # type: ignore[attr-defined]
            else:
                fitted = fit(number, strategy.training_rows)
                if isinstance(fitted, Proposal):
                    weights = fitted.weights
                else:
                    weights = candidate_weights(risk_of(fitted, periods_per_year), limits, weights)
                rate = limits.risk_free / periods_per_year
                lost = loss.of(Outcome(validation, weights[None], limits, rate))
            reason = ""
        except FAILED_CANDIDATE as error:
            lost, reason, failure = np.nan, str(error), error
        losses.append(float(lost))
        skipped.append(reason)
    if failure and all(skipped):
        rows = strategy.training_rows
        raise type(failure)(f"Every candidate fails on {rows} rows. {failure}") from failure
    return losses, skipped


def ranking(by_rebalance: list[list[float]], *, positive: bool) -> list[int]:
    """The last rebalance's candidates by their mean loss, the best first. A tie keeps order."""
    losses = np.array(by_rebalance)
    if positive:
        losses = np.log(np.maximum(losses, np.finfo(float).tiny))
    exists = ~np.isnan(losses)
    loss = losses[-1]
    if len(losses) > 1:
        # Relative to each date's mean, so that neither a crisis nor a skipped date tilts the pool.
        relative = np.nan_to_num(losses - np.nanmean(losses, axis=1, keepdims=True))
        loss = relative.sum(axis=0) / np.maximum(exists.sum(axis=0), 1)
    scored = np.flatnonzero(exists[-1])
    tied = np.maximum(loss[scored], loss[scored].min() + SAME_SCORE)
    return scored[np.argsort(tied, kind="stable")].tolist()

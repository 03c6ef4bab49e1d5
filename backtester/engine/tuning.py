"""Scoring a strategy's candidates, and ranking them."""

from collections.abc import Callable

import numpy as np

from backtester.engine.allocate import risk_of
from backtester.engine.backtest import Strategy
from backtester.engine.forecast import FAILED_FIT, Fit, Proposal
from backtester.engine.view import View
from backtester.errors import InfeasibleError
from backtester.linalg import Array
from backtester.portfolio import candidate_weights

SAME_SCORE = 1e-8
FAILED_CANDIDATE = (*FAILED_FIT, InfeasibleError)
"""Under a cap on tracking error, whether any portfolio is permitted depends on the estimate."""


def score(
    strategy: Strategy, view: View, fit: Callable[[int, int], Fit]
) -> tuple[list[float], list[str]]:
    """By candidate, its variance and, where that is NaN, why it was skipped.

    Limits on turnover are left out: the holdings were fitted on the validation rows.
    """
    window = strategy.window
    validation = view.returns(window)[strategy.training_rows :]
    limits = strategy.limits(view)
    periods_per_year = view.periods_per_year(window)
    origin = limits.origin
    variances, skipped = [], []
    weights = failure = None
    for number, (_, estimator) in enumerate(strategy.candidates):
        try:
            if strategy.entry.tuning == "yang_couillet_mckay":
                data = view.observations(window, window.length)
                variance = estimator.for_assets(view.tickers).estimated_risk(data)  # type: ignore[attr-defined]
            else:
                fitted = fit(number, strategy.training_rows)
                if isinstance(fitted, Proposal):
                    weights = fitted.weights
                else:
                    weights = candidate_weights(risk_of(fitted, periods_per_year), limits, weights)
                variance = _variance(validation @ (weights - origin))
            reason = ""
        except FAILED_CANDIDATE as error:
            variance, reason, failure = np.nan, str(error), error
        variances.append(float(variance))
        skipped.append(reason)
    if failure and all(skipped):
        rows = strategy.training_rows
        raise type(failure)(f"Every candidate fails on {rows} rows. {failure}") from failure
    return variances, skipped


def _variance(returns: Array) -> float:
    centred = returns - returns.sum() / len(returns)
    return centred @ centred / (len(returns) - 1)


def ranking(variances: list[list[float]], *, pooled: bool) -> list[int]:
    """The last rebalance's candidates, the best first. Ties go to the earlier candidate."""
    losses = np.log(np.maximum(variances if pooled else variances[-1:], np.finfo(float).tiny))
    exists = ~np.isnan(losses)
    loss = losses[-1]
    if pooled:
        # Relative to each date's mean, so that neither a crisis nor a skipped date tilts the pool.
        relative = np.nan_to_num(losses - np.nanmean(losses, axis=1, keepdims=True))
        loss = relative.sum(axis=0) / np.maximum(exists.sum(axis=0), 1)
    scored = np.flatnonzero(exists[-1])
    tied = np.maximum(loss[scored], loss[scored].min() + SAME_SCORE)
    return scored[np.argsort(tied, kind="stable")].tolist()

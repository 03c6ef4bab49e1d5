"""Scoring a strategy's candidates, and choosing among them."""

from typing import TypedDict

import numpy as np

from backtester.engine.study import Strategy
from backtester.engine.view import View
from backtester.errors import NoEstimateError
from backtester.portfolio import Risk, candidate_weights


class Scores(TypedDict):
    """By candidate."""

    variances: list[float]
    """NaN where the candidate does not exist."""
    skipped: list[str]
    """Why it does not, or empty."""


def score(strategy: Strategy, view: View) -> Scores:
    """Limits on turnover are left out: the holdings were fitted on the validation rows."""
    training = view.observations(strategy.window, strategy.training_rows)
    validation = view.validation_returns(strategy.window)
    limits = strategy.mandate.limits(view.tickers, view.date)
    scores = Scores(variances=[], skipped=[])
    weights = None
    for candidate in strategy.candidates:
        estimator = candidate.estimator.for_assets(view.tickers)
        try:
            if strategy.tuning == "yang_couillet_mckay":
                variance = estimator.estimated_risk(training)  # type: ignore[attr-defined]
            else:
                risk = Risk.of(estimator.estimate(training).matrix)
                weights = candidate_weights(risk, limits, guess=weights)
                variance = np.var(validation @ weights, ddof=1)
            reason = ""
        except NoEstimateError as error:
            variance, reason = np.nan, str(error)
        scores["variances"].append(float(variance))
        scores["skipped"].append(reason)
    if all(scores["skipped"]):
        raise NoEstimateError(f"No candidate exists on the {training.n} training rows. {reason}")
    return scores


def choose(scores: list[Scores], *, pooled: bool) -> list[int]:
    """The winner at each rebalance. Scores equal but for rounding go to the earlier candidate."""
    variances = np.array([each["variances"] for each in scores])
    losses = np.log(np.maximum(variances, np.finfo(float).tiny))
    exists = ~np.isnan(losses)
    if pooled:
        # Relative to each date's mean, so that neither a crisis nor a skipped date tilts the pool.
        relative = np.nan_to_num(losses - np.nanmean(losses, axis=1, keepdims=True))
        losses = relative.cumsum(axis=0) / np.maximum(exists.cumsum(axis=0), 1)
    losses = np.where(exists, losses, np.inf)
    return (losses <= losses.min(axis=1, keepdims=True) + 1e-8).argmax(axis=1).tolist()

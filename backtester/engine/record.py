"""Everything that a finished study knows: plain tables and facts, all of which are saved."""

from dataclasses import dataclass
from datetime import date
from typing import Any

import pandas as pd
from pydantic import BaseModel, ConfigDict

from backtester.config.evaluation import Evaluation
from backtester.data.market import Frequency


class StrategyFacts(BaseModel):
    """How one strategy works. Under a sweep, the window is its longest."""

    description: str
    source: str
    window_frequency: Frequency
    window_length: int


class Facts(BaseModel):
    """The contents of ``run.json``."""

    model_config = ConfigDict(frozen=True)

    name: str
    config: dict[str, Any]
    """Resolved, with every default filled in."""
    strategies: dict[str, StrategyFacts]
    """By label, in the config's order."""
    settings: dict[str, dict[str, Any]]
    """For a sweep: each setting's label, then its value for each dotted key. Otherwise empty."""
    frequency: Frequency
    """Of ``returns``."""
    periods_per_year: float
    books_frequency: Frequency
    books_per_year: float
    evaluation: Evaluation
    """With its frequency filled in."""
    active: bool = False
    """Whether the objective is tracking error, so that returns less the benchmark's are judged."""
    first_rebalance: date
    """The close at which wealth is 1."""
    benchmark_name: str | None
    benchmark_frequency: Frequency | None = None
    """If it is coarser than the books, a period's whole return stands on its last row."""
    data_source: str
    data_hash: str
    data_limits: list[str]
    notices: list[str]
    versions: dict[str, str]
    outside_code: dict[str, str] = {}
    """A SHA-256 of each module from outside backtester that the study names."""
    unrecorded: list[str] = []
    """What ``config`` lacks to run the study again, as sentences."""


@dataclass(frozen=True, eq=False)
class Record:
    """A study's tables.

    With a sweep, each table from ``returns`` to ``exposures`` has a leading ``setting``, and with
    draws then a ``draw``: as index levels in ``returns`` and ``books``, as columns in the others.
    """

    facts: Facts
    returns: pd.DataFrame
    """Indexed by date, a column per strategy: simple returns net of costs. NaN after ruin."""
    books: pd.DataFrame
    """The same on every row of the source. They compound to ``returns``."""
    weights: pd.DataFrame
    """date, strategy, asset, weight: the non-zero targets."""
    rebalances: pd.DataFrame
    """date, strategy, assets (how many could be bought), turnover, cost, forecast_volatility
    (calibrated), realized_volatility (over the holding period), predicted_volatility (the
    estimator's own; NaN without one), singular, solver, then what the fit chose."""
    validation: pd.DataFrame
    """date, strategy, a column per tuned parameter, variance (the score; NaN if skipped), chosen,
    skipped (the reason, or empty): a row per candidate."""
    scores: pd.DataFrame
    """date, strategy, bias, qlike, scale_free: a row per covariance forecast, judged on test
    portfolios until the next rebalance."""
    row_weights: pd.DataFrame
    """strategy, period, windows, weight: the weight that a robust estimator gave a period, over
    the window's mean weight, averaged over the windows that held the period."""
    events: pd.DataFrame
    """date, strategy, asset, kind, detail: what happened to held assets and to orders."""
    flagged: pd.DataFrame
    """date, strategy, asset, kind, weight, contribution: the audit's findings that were held. For
    a move, the weight just before it and its part of that row of ``books``. For kind pinned, the
    target weight at a rebalance, and NaN."""
    exposures: pd.DataFrame
    """date, strategy, limit, value, low, high: where each target stood against each limit. A
    group's limit is named "group X". A missing side is NaN."""
    reference: pd.DataFrame
    """Indexed by the dates of ``returns``: benchmark and risk_free, each if the data have it."""
    books_reference: pd.DataFrame
    """The same on the dates of ``books``."""
    audit: pd.DataFrame
    """ticker, date, kind, detail: the worst finding first."""

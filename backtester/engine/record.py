"""Everything that a finished study knows: plain tables and metadata, all of which are saved."""

from dataclasses import dataclass
from datetime import date
from typing import Any

import pandas as pd
from pydantic import BaseModel, ConfigDict, Field

from backtester.config.evaluation import Evaluation
from backtester.data.market import Frequency
from backtester.portfolio.objectives import OBJECTIVES, Objective

RISKS = ("volatility", "tracking_error")
FROM_RETURNS = (*RISKS, "sharpe")
"""The losses that follow from a strategy's returns. ``Record.losses`` holds any other."""
MONTHS_IN_BLOCK = {"daily": 1, "weekly": 3, "monthly": 6}
"""By the frequency of the returns. A block needs enough of them to have a volatility."""


class ObjectiveMetadata(BaseModel):
    """What a portfolio aims at, and the loss by which it is tuned and judged."""

    name: str = "variance"
    """The objective's name in the config."""
    title: str = "Minimum variance"
    description: str = "Each portfolio has the least variance that its estimate and limits allow."
    loss: str = "volatility"
    """volatility, tracking_error and sharpe follow from returns. Any other is in ``losses``."""
    loss_label: str = "volatility"
    """The loss as a noun in a sentence."""

    @classmethod
    def of(cls, objective: Objective, name: str | None = None) -> "ObjectiveMetadata":
        return cls(
            name=name or objective.name,
            title=objective.title,
            description=objective.description,
            loss=objective.loss.name,
            loss_label=objective.loss.label,
        )


TRACKING_ERROR = ObjectiveMetadata.of(OBJECTIVES["tracking_error"])


class StrategyMetadata(BaseModel):
    """How one strategy works. Under a sweep, the window is its longest."""

    description: str
    source: str
    window_frequency: Frequency
    window_length: int
    objective: ObjectiveMetadata | None = None
    """None if it is the study's, or if the strategy optimizes nothing."""


class RunMetadata(BaseModel):
    """The contents of ``run.json``."""

    model_config = ConfigDict(frozen=True)

    name: str
    config: dict[str, Any]
    """Resolved, with every default filled in."""
    strategies: dict[str, StrategyMetadata]
    """By label, in the config's order."""
    settings: dict[str, dict[str, Any]]
    """For a sweep: each setting's label, then its value for each dotted key. Otherwise empty."""
    frequency: Frequency
    """The frequency of the table ``returns``."""
    periods_per_year: float
    books_frequency: Frequency
    books_per_year: float
    evaluation: Evaluation
    """The config's block, with its frequency filled in."""
    objective: ObjectiveMetadata = ObjectiveMetadata()
    """The study's, by whose loss every strategy is judged."""
    first_rebalance: date
    """The close at which wealth is 1."""
    stretch_end: date | None = None
    """If the record is a stretch of a longer study: the last day before that study's next row."""
    benchmark_name: str | None
    benchmark_frequency: Frequency | None = None
    """If it is coarser than the books, a period's whole return stands on its last row."""
    data_source: str
    data_hash: str
    data_limits: list[str]
    notices: list[str]
    cvxpy_check: str = ""
    """How closely cvxpy's own solution of one portfolio agreed with the fast route, in words."""
    versions: dict[str, str]
    outside_code: dict[str, str] = {}
    """A SHA-256 of each module from outside backtester that the study names."""
    modules: dict[str, bytes] = Field({}, exclude=True)
    """The user's own files among those, and what they imported. They are saved in ``modules/``."""
    unrecorded: list[str] = []
    """What ``config`` lacks to run the study again, as sentences."""


@dataclass(frozen=True, eq=False)
class Record:
    """A study's tables.

    With a sweep, each table from ``returns`` to ``exposures`` has a leading ``setting``, and with
    draws then a ``draw``: as index levels in ``returns`` and ``books``, as columns in the others.
    """

    metadata: RunMetadata
    returns: pd.DataFrame
    """Indexed by date, a column per strategy: simple returns net of costs. NaN after ruin."""
    books: pd.DataFrame
    """The same on every row of the source. They compound to ``returns``."""
    weights: pd.DataFrame
    """date, strategy, asset, weight: the non-zero targets."""
    rebalances: pd.DataFrame
    """date, strategy, assets (how many could be bought), turnover, cost, forecast_volatility
    (calibrated), realized_volatility (over the holding period), predicted_volatility (the
    estimator's own; NaN without one), singular, solver, nearest (the limits moved it from its
    rule's weights, such as 1/N or HRP), then what the fit chose. Where they apply: scale and
    target_volatility, outside_benchmark (its weight that could not be bought), and without_signal
    (how many assets had none)."""
    validation: pd.DataFrame
    """date, strategy, a column per tuned parameter, variance (its loss in validation; NaN if
    skipped), chosen, skipped (the reason, or empty): a row per candidate."""
    scores: pd.DataFrame
    """date, strategy, bias, qlike, scale_free: a row per covariance forecast, judged on test
    portfolios until the next rebalance."""
    losses: pd.DataFrame
    """date, strategy, loss: for a loss that needs the assets' returns, its positive value in each
    calendar month of a daily source, quarter of a weekly one or half-year of a monthly one, under
    that block's last date. The whole period's loss is their mean. Empty for other losses."""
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

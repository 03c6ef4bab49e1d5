"""Everything that a finished study knows: plain tables and facts, all of which are saved."""

from dataclasses import dataclass
from datetime import date
from typing import Any

import pandas as pd
from pydantic import BaseModel, ConfigDict

from backtester.data.market import Frequency


class Method(BaseModel):
    """How one strategy works, in words for the report."""

    description: str
    source: str


class Facts(BaseModel):
    """The contents of ``run.json``."""

    model_config = ConfigDict(frozen=True)

    name: str
    config: dict[str, Any]
    """Resolved, with every default filled in."""
    strategies: dict[str, Method]
    """By label, in the config's order."""
    settings: dict[str, dict[str, Any]]
    """For a sweep: each setting's label, then its value for each dotted key. Otherwise empty."""
    frequency: Frequency
    periods_per_year: float
    first_rebalance: date
    """The close at which wealth is 1."""
    benchmark_name: str | None
    data_source: str
    data_hash: str
    data_limits: list[str]
    notices: list[str]
    versions: dict[str, str]


@dataclass(frozen=True, eq=False)
class Record:
    """A study's tables.

    With a sweep, each table from ``returns`` to ``events`` has a leading ``setting``, and with
    draws then a ``draw``: as index levels in ``returns``, as columns in the others.
    """

    facts: Facts
    returns: pd.DataFrame
    """Indexed by date, a column per strategy: simple returns net of costs. NaN after ruin."""
    weights: pd.DataFrame
    """date, strategy, asset, weight: the non-zero targets."""
    rebalances: pd.DataFrame
    """date, strategy, assets (how many could be bought), turnover, cost, predicted_volatility
    (annual; NaN for equal weights), singular, then what the fit chose."""
    validation: pd.DataFrame
    """date, strategy, a column per tuned parameter, variance (the score; NaN if skipped), chosen,
    skipped (the reason, or empty): a row per candidate."""
    row_weights: pd.DataFrame
    """strategy, period, windows, weight: the weight that a robust estimator gave a period, over
    the window's mean weight, averaged over the windows that held the period."""
    events: pd.DataFrame
    """date, strategy, asset, kind, detail. Kinds: gap, ended, left_index and forced_sale for a held
    asset; zero_scale; and, with no asset, ruined and turnover_cap_raised."""
    reference: pd.DataFrame
    """Indexed by the dates of ``returns``: benchmark and risk_free, each if the data have it."""
    audit: pd.DataFrame
    """ticker, date, kind, detail: the worst finding first."""

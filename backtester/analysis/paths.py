"""A record's returns as one array, whether the study has one path or settings times draws."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from backtester.analysis.metrics import Array, deviation
from backtester.engine.record import Record


@dataclass(frozen=True, eq=False)
class Paths:
    values: Array
    """Settings by draws by strategies by dates. NaN after ruin."""
    settings: list[str]
    """Without a sweep, empty, and the first axis has length one."""
    draws: pd.Index
    """Likewise."""
    strategies: list[str]
    dates: pd.DatetimeIndex
    risk_free: Array
    """By date: zero if the data have no rate, NaN where they have one that is unknown."""
    periods_per_year: float

    @classmethod
    def of(cls, record: Record) -> Self:
        returns, strategies = record.returns, list(record.facts.strategies)
        keys = returns.index.to_frame(index=False)
        settings = list(record.facts.settings)
        draws = pd.Index(keys["draw"].unique() if "draw" in keys else [])
        dates = pd.DatetimeIndex(keys.iloc[:, -1].unique()).sort_values()
        shape = (len(settings) or 1, len(draws) or 1, len(strategies), len(dates))
        values = np.full(shape, np.nan)
        when = dates.get_indexer(keys.iloc[:, -1])
        values[*_places(keys, settings, draws), :, when] = returns[strategies].to_numpy(float)
        rate = reference(record, "risk_free")
        risk_free = np.zeros(len(dates)) if rate is None else rate.reindex(dates).to_numpy(float)
        per_year = record.facts.periods_per_year
        return cls(values, settings, draws, strategies, dates, risk_free, per_year)

    @property
    def pooled(self) -> Array:
        """Paths by strategies by dates."""
        return self.values.reshape(-1, *self.values.shape[2:])

    @property
    def keys(self) -> list[str]:
        """The columns that tell one path's rows from another's."""
        return ["setting"] * bool(self.settings) + ["draw"] * bool(len(self.draws))

    @property
    def volatility(self) -> Array:
        """Annual, by setting, draw and strategy."""
        return deviation(self.values) * np.sqrt(self.periods_per_year)

    def total(self, table: pd.DataFrame, values: ArrayLike) -> Array:
        """A value for each row of one of the record's tables, summed by setting, draw, strategy."""
        totals = np.zeros(self.values.shape[:3])
        who = pd.Index(self.strategies).get_indexer(table["strategy"])
        places = (*_places(table, self.settings, self.draws), who)
        np.add.at(totals, places, np.asarray(values, dtype=float))
        return totals


def _places(table: pd.DataFrame, settings: list[str], draws: pd.Index) -> tuple[NDArray, NDArray]:
    only = np.zeros(len(table), dtype=int)
    return (
        pd.Index(settings).get_indexer(table["setting"]) if settings else only,
        draws.get_indexer(table["draw"]) if len(draws) else only,
    )


def reference(record: Record, name: str) -> pd.Series | None:
    """The benchmark's or the risk-free returns, if any are known."""
    series = record.reference.get(name)
    return None if series is None or series.isna().all() else series

"""A record's returns as one array of settings by draws by strategies by dates."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from backtester.analysis import metrics
from backtester.data.calendar import ROWS_A_YEAR, as_days, is_finished, period_ends
from backtester.data.market import FINEST_FIRST, Frequency
from backtester.data.periods import compound
from backtester.engine.record import FROM_RETURNS, RISKS, Record, RunMetadata
from backtester.linalg import Array


@dataclass(frozen=True, eq=False)
class ReturnPanel:
    """The returns of the whole periods at one frequency. A stub at either end is left out."""

    record: Record
    frequency: Frequency
    values: Array
    """Settings by draws by strategies by dates. NaN after ruin."""
    draws: pd.Index
    """The draws' numbers. A study without draws has none, and that axis has length one."""
    dates: pd.DatetimeIndex
    reference: pd.DataFrame
    """By date: benchmark and risk_free, each if any of it is known."""

    @classmethod
    def of(cls, record: Record, frequency: Frequency | None = None) -> Self:
        """The record's returns, by default at the frequency that is judged."""
        metadata = record.metadata
        frequency = frequency or _judged_frequency(metadata)
        stored = frequency == metadata.frequency
        table, known = (
            (record.returns, record.reference) if stored else (record.books, record.books_reference)
        )
        index = record.books.index
        draws = index.unique("draw") if "draw" in index.names else pd.Index([])
        values, dates = _as_array(table, metadata, draws)
        known = known.reindex(dates).dropna(axis=1, how="all")
        if frequency != metadata.books_frequency:
            closes = as_days(dates.insert(0, pd.Timestamp(metadata.first_rebalance)))
            # A row of a weekly source stands for its whole week, however it is dated.
            ends = period_ends(period_ends(closes, metadata.books_frequency), frequency)
            # Each period runs from one of these rows to the next, so a first stub is in none.
            rows = np.flatnonzero(ends[:-1] != ends[1:]) - 1
            end = metadata.stretch_end or metadata.config.get("data", {}).get("end")
            if stored or is_finished(closes[-1], frequency, metadata.books_frequency, end):
                rows = np.append(rows, len(dates) - 1)
            rows = rows if len(rows) else np.array([-1])
            # The period of a ruin has a return, though its later rows have none.
            grown = compound(np.nan_to_num(values), rows, axis=-1)
            values = np.where(np.isnan(values[..., rows[:-1] + 1]), np.nan, grown)
            dates = dates[rows[1:]]
            known = pd.DataFrame(compound(known.to_numpy(float), rows), dates, known.columns)
        return cls(record, frequency, values, draws, dates, known)

    @property
    def metadata(self) -> RunMetadata:
        return self.record.metadata

    def at(self, frequency: Frequency) -> "ReturnPanel":
        return self if frequency == self.frequency else ReturnPanel.of(self.record, frequency)

    @cached_property
    def books(self) -> "ReturnPanel":
        """The returns on every row of the source, for wealth and drawdown."""
        return self.at(self.metadata.books_frequency)

    @cached_property
    def relative(self) -> "ReturnPanel":
        """The returns at a frequency at which the benchmark's line up with them."""
        return self.at(_coarse_benchmark(self.metadata) or self.frequency)

    @cached_property
    def horizons(self) -> list["ReturnPanel"]:
        """The returns at each frequency at which they can be judged, the finest first."""
        if self.active and _coarse_benchmark(self.metadata):
            return [self.relative]
        coarser = FINEST_FIRST[FINEST_FIRST.index(self.books.frequency) + 1 :]
        return [self.books, *map(self.at, coarser)]

    @property
    def settings(self) -> list[str]:
        """The settings' labels. A study without a sweep has none, and that axis has length one."""
        return list(self.metadata.settings)

    @property
    def strategies(self) -> list[str]:
        return list(self.metadata.strategies)

    @property
    def periods_per_year(self) -> float:
        if self.frequency == self.metadata.frequency:
            return self.metadata.periods_per_year
        on_rows = self.frequency == self.metadata.books_frequency
        return self.metadata.books_per_year if on_rows else ROWS_A_YEAR[self.frequency]

    @property
    def risk_free(self) -> Array:
        """The rate on each date: zero if the data have none, and NaN where theirs is unknown."""
        return np.asarray(self.reference.get("risk_free", np.zeros(len(self.dates))), dtype=float)

    @property
    def benchmark(self) -> Array | None:
        """The benchmark's return on each date, and NaN where it is unknown."""
        returns = self.reference.get("benchmark")
        return None if returns is None else returns.to_numpy(float)

    @property
    def active(self) -> bool:
        """Whether the study is judged against its benchmark."""
        return self.metadata.objective.loss == "tracking_error" and "benchmark" in self.reference

    @cached_property
    def judged(self) -> Array:
        """The returns whose volatility counts: less the benchmark's if the study tracks it."""
        return self.values - np.asarray(self.benchmark) if self.active else self.values

    @property
    def keys(self) -> list[str]:
        """The columns that tell apart the rows of different settings and draws."""
        return ["setting"] * bool(self.settings) + ["draw"] * bool(len(self.draws))

    @property
    def volatility(self) -> Array:
        """The annual volatility, by setting, draw and strategy."""
        return metrics.deviation(self.values) * np.sqrt(self.periods_per_year)

    @cached_property
    def risk(self) -> Array:
        """The annual volatility of the judged returns."""
        return metrics.deviation(self.judged) * np.sqrt(self.periods_per_year)

    @cached_property
    def sharpe(self) -> Array:
        return metrics.sharpe(self.values - self.risk_free) * np.sqrt(self.periods_per_year)

    @property
    def loss_name(self) -> str:
        """The study's loss. Tracking error gives way to volatility where there is no benchmark."""
        name = self.metadata.objective.loss
        return "volatility" if name in RISKS and not self.active else name

    @property
    def loss_label(self) -> str:
        """The loss as a noun in a sentence."""
        objective = self.metadata.objective
        return objective.loss_label if objective.loss == self.loss_name else "volatility"

    @property
    def loss_frequency(self) -> Frequency:
        """The frequency of the returns behind the loss. A recorded one is on the source's rows."""
        return (self if self.loss_name in FROM_RETURNS else self.books).frequency

    @cached_property
    def loss(self) -> Array:
        """Over the whole period: risk, minus the Sharpe ratio, or the mean recorded loss."""
        if self.loss_name in FROM_RETURNS:
            return self.risk if self.loss_name in RISKS else -self.sharpe
        return metrics.mean(self.recorded_losses[0])

    @cached_property
    def recorded_losses(self) -> tuple[Array, pd.DatetimeIndex]:
        """``Record.losses`` by setting, draw, strategy and block, and the blocks' last dates."""
        table = self.record.losses
        when, dates = pd.factorize(table["date"], sort=True)
        values = np.full((*self.values.shape[:3], len(dates)), np.nan)
        values[*self._places(table), when] = table["loss"]
        return values, pd.DatetimeIndex(dates)

    @cached_property
    def wealth(self) -> Array:
        """What 1 grows to, from the close before the first date. NaN if ruined before that."""
        lived = metrics.periods(self.values)[..., None] > 0
        return np.where(lived, metrics.wealth(self.values), np.nan)

    @cached_property
    def positions(self) -> pd.DataFrame:
        """The record's ``rebalances``, with the number and the sizes of each one's weights."""
        weights, keys = self.record.weights, [*self.keys, "strategy", "date"]
        w = weights["weight"].astype(float)
        parts = pd.DataFrame({"held": 1, "short": w < 0, "net": w, "gross": w.abs(), "w2": w**2})
        groups = parts.groupby([weights[key] for key in keys], observed=True, sort=False)
        sums = groups.sum().assign(largest=groups["net"].max(), least=groups["net"].min())
        known = [*keys, "assets", "target_volatility", "outside_benchmark"]
        table = self.record.rebalances.filter(items=known).join(sums, on=keys)
        table = table.fillna(dict.fromkeys(sums, 0))
        return table.assign(
            cash=(1 - table["net"]).round(6),
            effective=table["gross"] ** 2 / table["w2"],
            # The record leaves out weights of zero.
            least=table["least"].mask((table["held"] < table["assets"]) & (table["least"] > 0), 0),
        )

    @property
    def rebalance_count(self) -> Array:
        return self.total(np.ones(len(self.record.rebalances)))

    def total(self, values: ArrayLike) -> Array:
        """A value for each of the record's rebalances, summed by setting, draw and strategy."""
        totals = np.zeros(self.values.shape[:3])
        np.add.at(totals, self._rebalance_places, np.asarray(values, dtype=float))
        return totals

    def average(self, values: ArrayLike) -> Array:
        """Like `total`, but the mean of the finite values."""
        known = np.isfinite(values := np.asarray(values, dtype=float))
        return metrics.ratio(self.total(np.where(known, values, 0)), self.total(known))

    @cached_property
    def _rebalance_places(self) -> tuple[NDArray, ...]:
        return self._places(self.record.rebalances)

    def _places(self, table: pd.DataFrame) -> tuple[NDArray, ...]:
        """Each row's place on the axes of settings, draws and strategies."""
        strategies = pd.Index(self.strategies).get_indexer(table["strategy"])
        return *_setting_and_draw(table, self.settings, self.draws), strategies

    def table(self, columns: Mapping[Any, Array], labels: list[str] | None = None) -> pd.DataFrame:
        """Arrays of settings by strategies as columns. Only a sweep's index has ``setting``."""
        index = pd.Index(labels or self.strategies, name="strategy")
        if self.settings:
            index = pd.MultiIndex.from_product(
                [self.settings, index], names=["setting", "strategy"]
            )
        return pd.DataFrame({name: values.ravel() for name, values in columns.items()}, index)


def _coarse_benchmark(metadata: RunMetadata) -> Frequency | None:
    own = metadata.benchmark_frequency
    coarse = own and FINEST_FIRST.index(own) > FINEST_FIRST.index(metadata.books_frequency)
    return own if coarse else None


def _judged_frequency(metadata: RunMetadata) -> Frequency:
    tracked = _coarse_benchmark(metadata) if metadata.objective.loss == "tracking_error" else None
    return tracked or metadata.evaluation.frequency or metadata.books_frequency


def _as_array(
    table: pd.DataFrame, metadata: RunMetadata, draws: pd.Index
) -> tuple[Array, pd.DatetimeIndex]:
    keys, settings = table.index.to_frame(index=False), list(metadata.settings)
    when, dates = pd.factorize(keys.iloc[:, -1], sort=True)
    returns = table[list(metadata.strategies)].to_numpy(float)
    values = np.full((len(settings) or 1, len(draws) or 1, returns.shape[1], len(dates)), np.nan)
    values[*_setting_and_draw(keys, settings, draws), :, when] = returns
    return values, pd.DatetimeIndex(dates)


def _setting_and_draw(
    table: pd.DataFrame, settings: list[str], draws: pd.Index
) -> tuple[NDArray, NDArray]:
    """Each row's place on the axis of settings, and on that of draws."""
    setting = draw = np.zeros(len(table), dtype=int)
    if settings:
        codes, labels = pd.factorize(table["setting"])
        setting = pd.Index(settings).get_indexer(labels)[codes]
    return setting, draws.get_indexer(table["draw"]) if len(draws) else draw

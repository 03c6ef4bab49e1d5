"""How the strategies and the benchmark fared through time. With draws, their mean."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from backtester.analysis import metrics
from backtester.analysis.paths import Paths
from backtester.analysis.words import day
from backtester.data.market import FINEST_FIRST
from backtester.engine.record import Record
from backtester.linalg import Array

WORST_FALLS = 4


def benchmark_label(paths: Paths) -> str:
    return f"{paths.record.metadata.benchmark_name or 'Index'} (benchmark)"


def closes(paths: Paths) -> pd.DatetimeIndex:
    """The dates of wealth: the first rebalance, then those of the returns."""
    return paths.dates.insert(0, pd.Timestamp(paths.record.metadata.first_rebalance))


def wealth(paths: Paths, setting: int = 0) -> pd.DataFrame:
    """Wealth at both ends of the study, and at the closes of the returns that are judged."""
    table = _lines(paths.books, setting, metrics.wealth)
    return table.loc[paths.dates.union(table.index[[0, -1]])]


def drawdown(paths: Paths, setting: int = 0) -> pd.DataFrame:
    """The drawdown on every row of the source, as a negative number."""
    return -_lines(paths.books, setting, lambda returns: metrics.drawdown(metrics.wealth(returns)))


def horizons(record: Record) -> pd.DataFrame:
    """Annual volatility, or tracking error, from ``daily``, ``weekly`` and ``monthly`` returns."""
    paths = Paths.of(record)
    return paths.table({each.frequency: each.risk.mean(axis=1) for each in paths.horizons})


def rolling_window(paths: Paths) -> int:
    """A year of returns, or a third of a short study."""
    return max(min(round(paths.periods_per_year), len(paths.dates) // 3), 3)


def rolling_risk(paths: Paths, setting: int = 0) -> pd.DataFrame:
    """The annual volatility of the judged returns in the window that ends on each date."""

    def rolling(returns: Array) -> Array:
        columns = pd.DataFrame(returns.reshape(-1, returns.shape[-1]).T)
        deviation = columns.rolling(rolling_window(paths)).std().to_numpy().T
        return deviation.reshape(returns.shape) * np.sqrt(paths.periods_per_year)

    table = pd.DataFrame(
        rolling(paths.judged[setting]).mean(axis=0).T, paths.dates, paths.strategies
    )
    if paths.benchmark is not None and _has_own_risk(paths):
        table[benchmark_label(paths)] = rolling(paths.benchmark)
    return table


def risk_by_year(paths: Paths) -> pd.DataFrame:
    """The annual volatility of the judged returns, a column a year."""
    table = _by_stretch(paths, paths.judged, _years(paths), metrics.deviation, _has_own_risk(paths))
    return table * np.sqrt(paths.periods_per_year)


def return_by_year(paths: Paths) -> pd.DataFrame:
    return _by_stretch(paths.books, paths.books.values, _years(paths.books), _growth)


def in_worst_falls(paths: Paths) -> pd.DataFrame:
    """Returns from peak to trough in the benchmark's worst falls, or the average strategy's."""
    rows = paths.books if paths.books.relative is paths.books else paths.relative
    market, dates = known_benchmark(rows), closes(rows)
    market = metrics.mean(np.vstack(np.vstack(rows.values)).T) if market is None else market
    falls = {f"{day(dates[a])} to {day(dates[b])}": slice(a, b) for a, b in worst_falls(market)}
    return _by_stretch(rows, rows.values, falls, _growth)


def worst_falls(market: Array) -> list[tuple[int, int]]:
    """The deepest falls that do not overlap: the places in wealth of each peak and trough.

    A fall during the recovery from a deeper one counts as its own.
    """
    remaining, falls = market.copy(), []
    stretch = np.zeros(len(market) + 1, dtype=int)
    for _ in range(WORST_FALLS):
        wealth = pd.Series(metrics.wealth(remaining))
        depth = 1 - wealth / wealth.groupby(stretch).cummax()
        if not depth.max() > 0:
            break
        trough = int(depth.idxmax())
        peak = int(np.flatnonzero(depth[:trough] == 0)[-1])
        falls.append((peak, trough))
        remaining[peak:trough] = 0
        stretch[trough:] += 1
    return falls


def _lines(paths: Paths, setting: int, measure: Callable[[Array], Array]) -> pd.DataFrame:
    means = measure(paths.values[setting]).mean(axis=0)
    table = pd.DataFrame(means.T, closes(paths), paths.strategies)
    if paths.benchmark is not None:
        table[benchmark_label(paths)] = measure(paths.benchmark)
    return table


def _has_own_risk(paths: Paths) -> bool:
    """Whether the benchmark has a volatility to set beside the strategies' at this frequency."""
    metadata = paths.record.metadata
    own = metadata.benchmark_frequency or metadata.books_frequency
    return not paths.active and FINEST_FIRST.index(own) <= FINEST_FIRST.index(paths.frequency)


def known_benchmark(paths: Paths) -> Array | None:
    """The benchmark, if it is known on every date, so that its figures are comparable."""
    return None if paths.benchmark is None or np.isnan(paths.benchmark).any() else paths.benchmark


def _by_stretch(
    paths: Paths,
    returns: Array,
    stretches: Mapping[str, Any],
    measure: Callable[[Array], Array],
    with_benchmark: bool = True,
) -> pd.DataFrame:
    """A row for each strategy and the benchmark, and a column for each named choice of dates."""
    labels = paths.strategies
    if with_benchmark and (market := known_benchmark(paths)) is not None:
        returns = np.insert(returns, len(labels), market, axis=2)
        labels = [*labels, benchmark_label(paths)]
    by_draw = {name: measure(returns[..., at]).swapaxes(1, 2) for name, at in stretches.items()}
    return paths.table({name: metrics.mean(each) for name, each in by_draw.items()}, labels)


def _years(paths: Paths) -> dict[str, np.ndarray]:
    """Each year's dates. The name of a year that is not covered in full has a star."""
    years, full = paths.dates.year, 0.95 * paths.periods_per_year
    counts = years.value_counts().sort_index()
    return {f"{year}{'*' * (count < full)}": years == year for year, count in counts.items()}


def _growth(returns: Array) -> Array:
    return np.where(metrics.periods(returns) > 0, metrics.wealth(returns)[..., -1] - 1, np.nan)

"""How the strategies and the benchmark fared through time. With draws, their mean."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from backtester.analysis import metrics
from backtester.analysis.returns import ReturnPanel
from backtester.analysis.words import day
from backtester.data.market import FINEST_FIRST
from backtester.engine.record import Record
from backtester.linalg import Array

WORST_FALLS = 4


def benchmark_label(returns: ReturnPanel) -> str:
    return f"{returns.metadata.benchmark_name or 'Index'} (benchmark)"


def closes(returns: ReturnPanel) -> pd.DatetimeIndex:
    """The dates of wealth: the first rebalance, then those of the returns."""
    return returns.dates.insert(0, pd.Timestamp(returns.metadata.first_rebalance))


def wealth(returns: ReturnPanel, setting: int = 0) -> pd.DataFrame:
    """Wealth at both ends of the study, and at the closes of the returns that are judged."""
    table = _lines(returns.books, setting, metrics.wealth)
    return table.loc[returns.dates.union(table.index[[0, -1]])]


def drawdown(returns: ReturnPanel, setting: int = 0) -> pd.DataFrame:
    """The drawdown on every row of the source, as a negative number."""
    return -_lines(returns.books, setting, lambda each: metrics.drawdown(metrics.wealth(each)))


def horizons(record: Record) -> pd.DataFrame:
    """Annual volatility, or tracking error, from ``daily``, ``weekly`` and ``monthly`` returns.

    Examples
    --------
    >>> import backtester
    >>> config = {
    ...     "data": {"sample": "sp500"},
    ...     "universe": {"tickers": ["GE", "IBM", "KO"]},
    ...     "rebalance": "yearly",
    ...     "strategies": {"1/N": "equal_weight"},
    ... }
    >>> list(horizons(backtester.run(config).record))
    ['daily', 'weekly', 'monthly']
    """
    return risk_by_horizon(ReturnPanel.of(record))


def risk_by_horizon(returns: ReturnPanel) -> pd.DataFrame:
    return returns.table({each.frequency: each.risk.mean(axis=1) for each in returns.horizons})


def rolling_window(returns: ReturnPanel) -> int:
    """A year of returns, or a third of a short study."""
    return max(min(round(returns.periods_per_year), len(returns.dates) // 3), 3)


def rolling_risk(returns: ReturnPanel, setting: int = 0) -> pd.DataFrame:
    """The annual volatility of the judged returns in the window that ends on each date."""

    def rolling(values: Array) -> Array:
        columns = pd.DataFrame(values.reshape(-1, values.shape[-1]).T)
        return columns.rolling(rolling_window(returns)).std().to_numpy().T.reshape(values.shape)

    market = returns.benchmark if _has_own_risk(returns) else None
    values, labels = _beside(market, returns.judged[setting], returns)
    deviations = pd.DataFrame(rolling(values).mean(axis=0).T, returns.dates, labels)
    return deviations * np.sqrt(returns.periods_per_year)


def risk_by_year(returns: ReturnPanel) -> pd.DataFrame:
    """The annual volatility of the judged returns, a column a year."""
    market = known_benchmark(returns) if _has_own_risk(returns) else None
    table = _by_stretch(returns, returns.judged, market, _years(returns), metrics.deviation)
    return table * np.sqrt(returns.periods_per_year)


def return_by_year(returns: ReturnPanel) -> pd.DataFrame:
    rows = returns.books
    return _by_stretch(rows, rows.values, known_benchmark(rows), _years(rows), _growth)


def in_worst_falls(returns: ReturnPanel) -> pd.DataFrame:
    """Returns from peak to trough in the benchmark's worst falls, or the average strategy's."""
    rows = returns.books if returns.books.relative is returns.books else returns.relative
    market, dates = known_benchmark(rows), closes(rows)
    if market is None:
        market = metrics.mean(rows.values.reshape(np.prod(rows.values.shape[:3]), -1).T)
    falls = {f"{day(dates[a])} to {day(dates[b])}": slice(a, b) for a, b in worst_falls(market)}
    return _by_stretch(rows, rows.values, known_benchmark(rows), falls, _growth)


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


def _lines(returns: ReturnPanel, setting: int, measure: Callable[[Array], Array]) -> pd.DataFrame:
    values, labels = _beside(returns.benchmark, returns.values[setting], returns)
    return pd.DataFrame(measure(values).mean(axis=0).T, closes(returns), labels)


def _beside(market: Array | None, values: Array, returns: ReturnPanel) -> tuple[Array, list[str]]:
    """The values and their labels, with the market, if any, as one more strategy."""
    if market is None:
        return values, returns.strategies
    labels = [*returns.strategies, benchmark_label(returns)]
    return np.insert(values, len(labels) - 1, market, axis=-2), labels


def _has_own_risk(returns: ReturnPanel) -> bool:
    """Whether the benchmark has a volatility to set beside the strategies' at this frequency."""
    own = returns.metadata.benchmark_frequency or returns.metadata.books_frequency
    return not returns.active and FINEST_FIRST.index(own) <= FINEST_FIRST.index(returns.frequency)


def known_benchmark(returns: ReturnPanel) -> Array | None:
    """The benchmark, if it is known on every date, so that its figures are comparable."""
    market = returns.benchmark
    return None if market is None or np.isnan(market).any() else market


def _by_stretch(
    returns: ReturnPanel,
    values: Array,
    market: Array | None,
    stretches: Mapping[str, Any],
    measure: Callable[[Array], Array],
) -> pd.DataFrame:
    """A row for each strategy and the benchmark, and a column for each named choice of dates."""
    values, labels = _beside(market, values, returns)
    by_draw = {name: measure(values[..., at]).swapaxes(1, 2) for name, at in stretches.items()}
    return returns.table({name: metrics.mean(each) for name, each in by_draw.items()}, labels)


def _years(returns: ReturnPanel) -> dict[str, np.ndarray]:
    """Each year's dates. The name of a year that is not covered in full has a star."""
    years, full = returns.dates.year, 0.95 * returns.periods_per_year
    counts = years.value_counts().sort_index()
    return {f"{year}{'*' * (count < full)}": years == year for year, count in counts.items()}


def _growth(returns: Array) -> Array:
    return np.where(metrics.periods(returns) > 0, metrics.wealth(returns)[..., -1] - 1, np.nan)

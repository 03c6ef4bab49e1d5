"""How the strategies fared through time. With several paths, each figure is their mean."""

import numpy as np
import pandas as pd

from backtester.analysis import metrics
from backtester.analysis.metrics import Array
from backtester.analysis.paths import Paths

WORST_FALLS = 4


def rolling_window(paths: Paths) -> int:
    """A year of returns, or a third of a short study."""
    return max(min(round(paths.periods_per_year), len(paths.dates) // 3), 3)


def rolling_volatility(returns: Array, paths: Paths) -> Array:
    """Annual, over the window that ends on each date. NaN until the window is full."""
    columns = pd.DataFrame(returns.reshape(-1, returns.shape[-1]).T)
    deviation = columns.rolling(rolling_window(paths)).std().to_numpy().T
    return deviation.reshape(returns.shape) * np.sqrt(paths.periods_per_year)


def by_year(returns: Array, paths: Paths) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The returns and the annual volatilities of paths by series by dates, a column a year.

    A year that is not covered in full has a star.
    """
    growth, volatility = {}, {}
    for year in paths.dates.year.unique():
        part = returns[..., paths.dates.year == year]
        label = f"{year}{'*' if part.shape[-1] < 0.95 * paths.periods_per_year else ''}"
        growth[label] = _compound(part)
        volatility[label] = metrics.deviation(part).mean(axis=0) * np.sqrt(paths.periods_per_year)
    return pd.DataFrame(growth), pd.DataFrame(volatility)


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


def in_worst_falls(returns: Array, market: Array, closes: pd.DatetimeIndex) -> pd.DataFrame:
    """Each series' return from peak to trough, a column for each of the market's worst falls."""
    return pd.DataFrame(
        {
            f"{closes[peak]:%Y-%m-%d} to\n{closes[trough]:%Y-%m-%d}": _compound(
                returns[..., peak:trough]
            )
            for peak, trough in worst_falls(market)
        }
    )


def _compound(returns: Array) -> Array:
    growth = np.nanprod(1 + returns, axis=-1) - 1
    return metrics.mean(np.where(metrics.periods(returns) > 0, growth, np.nan).T)

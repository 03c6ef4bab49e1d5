"""Which rows of a source are used, one for each period."""

from datetime import date

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from backtester.data.calendar import Dated, as_days, dated_early, period_ends, period_starts
from backtester.data.market import Frequency, Kind

USUAL_ROWS = 20
FEW_MOVERS = 0.2
FEWEST_STILL = 6
"""So many assets do not stand still by chance."""
PADDING_ROWS = 10
ROUNDING = 1e-12
LARGEST_INTEREST = 0.003


def between(
    frame: pd.DataFrame, frequency: Frequency, start: date | None, end: date | None
) -> pd.DataFrame:
    """The rows whose periods have a weekday in the range, or that are dated in it."""
    days = as_days(frame.index)
    opens = np.minimum(days, np.busday_offset(period_starts(days, frequency), 0, roll="forward"))
    first = np.searchsorted(period_ends(days, frequency), np.datetime64(start)) if start else 0
    last = np.searchsorted(opens, np.datetime64(end), side="right") if end else len(days)
    return frame.iloc[first:last]


def without_dates(frame: pd.DataFrame, kind: Kind, dropped: NDArray[np.bool_]) -> pd.DataFrame:
    """The other rows. A dropped return is compounded into the next row, as a dropped price's is."""
    if kind == "prices" or not dropped.any():
        return frame[~dropped]
    returns = frame.to_numpy()
    kept = returns[~dropped]
    following = np.cumsum(~dropped)
    for row, column in np.argwhere(dropped[:, None] & (np.abs(returns) > 0)):
        if (later := following[row]) < len(kept):
            kept[later, column] = (1 + np.nan_to_num(kept[later, column])) * (
                1 + returns[row, column]
            ) - 1
    return pd.DataFrame(kept, frame.index[~dropped], frame.columns, copy=False)


def one_per_period(
    frame: pd.DataFrame, kind: Kind, frequency: Frequency, dated: Dated | None
) -> pd.DataFrame:
    """Each asset's last quote in each period, dated as the source dates its periods."""
    days = as_days(frame.index)
    ends = period_ends(days, frequency)
    is_last = np.append(ends[:-1] != ends[1:], True)
    if is_last.all():
        return frame
    merged = frame.groupby(ends).last() if kind == "prices" else _compound(frame, ends)
    by_first = dated != "day" and dated_early(days[is_last], frequency)
    return merged.set_axis(frame.index[np.roll(is_last, int(by_first))])


def without_padding(frame: pd.DataFrame, kind: Kind) -> pd.DataFrame:
    """Blanks for the zeros before an asset's first move, or for a long run of its first price."""
    values = frame.to_numpy()
    starts, columns = np.isnan(values).argmin(axis=0), np.arange(values.shape[1])
    shortest = PADDING_ROWS if kind == "prices" else 0
    still = values[starts, columns] if kind == "prices" else np.zeros(len(columns))
    suspects = columns[values[np.minimum(starts + shortest, len(values) - 1), columns] == still]
    moves = (np.abs(values[:, suspects] - still[suspects]) > 0).argmax(axis=0)
    if not (padded := moves > starts[suspects] + shortest).any():
        return frame
    values = values.copy(order="K")
    for column, move in zip(suspects[padded], moves[padded], strict=True):
        values[: move - (kind == "prices"), column] = np.nan
    return pd.DataFrame(values, frame.index, frame.columns, copy=False)


def closed_rows(frame: pd.DataFrame, kind: Kind, frequency: Frequency) -> NDArray[np.bool_]:
    """Rows in which nothing moves, or only cash, or only a few of the many that usually do."""
    values = frame.to_numpy()
    quoted = ~np.isnan(values)
    if kind == "prices":
        still = np.zeros_like(quoted)
        np.equal(values[1:], values[:-1], out=still[1:])
    else:
        still = np.abs(values) < ROUNDING
    quotes, resting = quoted.sum(axis=1, dtype=np.int32), still.sum(axis=1, dtype=np.int32)
    movers = quotes - resting
    usual = pd.Series(movers).rolling(USUAL_ROWS, min_periods=1).median().shift().to_numpy()
    # Blanks for a whole week or month are series that have ended, and no holiday.
    fewer = usual - movers if frequency == "daily" else np.minimum(usual - movers, resting)
    closed = (movers <= FEW_MOVERS * usual) & (fewer >= FEWEST_STILL)
    closed |= (movers == 0) & (quotes != 1)  # One asset that stands still is no market.
    for row in np.flatnonzero(~closed & (usual - movers >= 2) & (resting >= 2) & (movers <= 3)):
        past = values[max(row - USUAL_ROWS, 0) : row + 1, quoted[row] & ~still[row]]
        closed[row] = _is_interest(past[1:] / past[:-1] - 1 if kind == "prices" else past)
    return closed & (np.count_nonzero(~closed) > 1)


def _is_interest(returns: NDArray[np.float64]) -> bool:
    """Whether each column creeps one way, as cash does on holidays too."""
    one_way = ~((returns > 0).any(axis=0) & (returns < 0).any(axis=0))
    return bool((one_way & (np.abs(returns[-1]) < LARGEST_INTEREST)).all())


def with_last_prices_kept(prices: pd.DataFrame, dropped: NDArray[np.bool_]) -> pd.DataFrame:
    """A price that moved on a row about to be dropped stands in the next, if that has none."""
    values = prices.to_numpy().copy()
    for row in np.flatnonzero(dropped[1:-1]) + 1:
        moved = np.isnan(values[row + 1]) & (values[row] != values[row - 1])
        values[row + 1, moved] = values[row, moved]
    return pd.DataFrame(values, prices.index, prices.columns, copy=False)


def simple_returns(prices: pd.DataFrame) -> pd.DataFrame:
    """After a gap, the next quote carries the whole move."""
    values = prices.to_numpy()
    returns = values[1:] / values[:-1]
    for column in np.flatnonzero((np.isnan(returns) & ~np.isnan(values[1:])).any(axis=0)):
        returns[:, column] = values[1:, column] / prices.iloc[:-1, column].ffill()
    returns -= 1
    return pd.DataFrame(returns, prices.index[1:], prices.columns, copy=False)


def _compound(returns: pd.DataFrame, groups: np.ndarray) -> pd.DataFrame:
    compounded = (1 + returns).groupby(groups).prod(min_count=1) - 1
    alone = returns.groupby(groups).count() == 1
    return compounded.mask(alone, returns.groupby(groups).last())

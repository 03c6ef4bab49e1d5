"""Which rows of a source are used, one for each period."""

from datetime import date

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from backtester.data.calendar import Dated, as_days, dated_early, period_ends, period_starts
from backtester.data.market import Frequency, Kind

USUAL_ROWS = 20
FEW_MOVERS = 0.2
MANY_STILL = 6
"""A count of assets that do not all stand still by chance."""
FEWEST_STILL = {"daily": 2, "weekly": 3, "monthly": MANY_STILL}
"""Assets that must stand still where no other moves. Markets seldom close for a week."""
MOST_CASH = 3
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
            growth = 1 + np.nan_to_num(kept[later, column])
            kept[later, column] = growth * (1 + returns[row, column]) - 1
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
    merged = frame.groupby(ends).last()
    if kind == "returns":
        merged = merged.mask(frame.groupby(ends).count() > 1, (1 + frame).groupby(ends).prod() - 1)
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


def without_closed_rows(frame: pd.DataFrame, kind: Kind, frequency: Frequency) -> pd.DataFrame:
    """The rows on which the market was open. What little moved on another goes to the next."""
    if not (closed := _closed_rows(frame.to_numpy(), kind, frequency)).any():
        return frame
    if kind == "prices":
        values = frame.to_numpy().copy(order="K")
        for row in np.flatnonzero(closed[1:-1]) + 1:
            moved = np.isnan(values[row + 1]) & (values[row] != values[row - 1])
            values[row + 1, moved] = values[row, moved]
        frame = pd.DataFrame(values, frame.index, frame.columns, copy=False)
    return without_dates(frame, kind, closed)


def _closed_rows(values: np.ndarray, kind: Kind, frequency: Frequency) -> NDArray[np.bool_]:
    """Rows in which nothing moves, or only cash, or only a few of the many that usually do."""
    quoted = ~np.isnan(values)
    if kind == "prices":
        still = np.zeros_like(quoted)
        np.equal(values[1:], values[:-1], out=still[1:])
    else:
        still = np.abs(values) < ROUNDING
    quotes, resting = quoted.sum(axis=1, dtype=np.int32), still.sum(axis=1, dtype=np.int32)
    movers, closed = quotes - resting, quotes == 0
    usual = pd.Series(movers).rolling(USUAL_ROWS, min_periods=1).median().shift().to_numpy()
    are_few = (movers <= FEW_MOVERS * usual) & (usual - movers >= MANY_STILL)
    may_be_idle = (resting >= 2) & ((movers == 0) | ((movers <= MOST_CASH) & (usual - movers >= 2)))
    # Blanks for a whole week or month are series that have ended, and no holiday.
    blanks = np.fmax(usual - quotes, 0) * (frequency == "daily")
    for row in np.flatnonzero(are_few | may_be_idle):
        past = values[max(row - USUAL_ROWS, 0) : row + 1]
        past = past[1:] / past[:-1] - 1 if kind == "prices" else past
        # Copies of one series stand still together, so they count once.
        paths = (np.sqrt(np.arange(len(past)) + 1) @ np.nan_to_num(past[:, still[row]])).round(9)
        count = len(set(np.where(paths == 0, values[row, still[row]], paths).tolist()))
        is_idle = may_be_idle[row] and _is_interest(past[:, quoted[row] & ~still[row]])
        closed[row] |= is_idle and count >= FEWEST_STILL[frequency]
        closed[row] |= are_few[row] and count + blanks[row] >= MANY_STILL
    return closed & (np.count_nonzero(~closed) > 1)


def _is_interest(returns: NDArray[np.float64]) -> bool:
    """Whether each column creeps one way, as cash does on holidays too."""
    one_way = ~((returns > 0).any(axis=0) & (returns < 0).any(axis=0))
    return bool((one_way & (np.abs(returns[-1]) < LARGEST_INTEREST)).all())


def simple_returns(prices: pd.DataFrame) -> pd.DataFrame:
    """Returns from prices. After a gap, the next quote carries the whole move."""
    values = prices.to_numpy()
    returns = values[1:] / values[:-1]
    for column in np.flatnonzero((np.isnan(returns) & ~np.isnan(values[1:])).any(axis=0)):
        returns[:, column] = values[1:, column] / prices.iloc[:-1, column].ffill()
    returns -= 1
    return pd.DataFrame(returns, prices.index[1:], prices.columns, copy=False)

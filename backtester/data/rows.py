"""Which rows of a source are used, one for each period."""

from datetime import date

import numpy as np
import pandas as pd

from backtester.data.calendar import as_days, period_ends, period_starts
from backtester.data.market import Frequency
from backtester.data.reading.quotes import Kind


def between(
    frame: pd.DataFrame, frequency: Frequency, start: date | None, end: date | None
) -> pd.DataFrame:
    """The rows whose periods have a weekday in the range, or that are dated in it."""
    days = as_days(frame.index)
    opens = np.minimum(days, np.busday_offset(period_starts(days, frequency), 0, roll="forward"))
    first = np.searchsorted(period_ends(days, frequency), np.datetime64(start)) if start else 0
    last = np.searchsorted(opens, np.datetime64(end), side="right") if end else len(days)
    return frame.iloc[first:last]


def without_dates(frame: pd.DataFrame, kind: Kind, dropped: np.ndarray) -> pd.DataFrame:
    """The other rows. A dropped return is compounded into the next, as a dropped price's is."""
    if kind == "prices":
        return frame[~dropped]
    kept = np.flatnonzero(~dropped)
    following = np.searchsorted(kept, np.arange(len(frame)))
    return _compound(frame, following).iloc[: len(kept)].set_axis(frame.index[kept])


def one_per_period(frame: pd.DataFrame, kind: Kind, frequency: Frequency) -> pd.DataFrame:
    """Each asset's last quote in each period, labelled with the period's last date."""
    ends = period_ends(as_days(frame.index), frequency)
    is_last = np.append(ends[:-1] != ends[1:], True)
    if is_last.all():
        return frame
    merged = frame.groupby(ends).last() if kind == "prices" else _compound(frame, ends)
    return merged.set_axis(frame.index[is_last])


def without_blank_rows(frame: pd.DataFrame, frequency: Frequency) -> pd.DataFrame:
    """A day on which nothing is quoted is a holiday, but such a week or month is a gap."""
    rows = np.flatnonzero(frame.notna().any(axis=1))
    if frequency != "daily" or rows[-1] - rows[0] + 1 == len(rows):
        return frame.iloc[rows[0] : rows[-1] + 1]
    return frame.iloc[rows]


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

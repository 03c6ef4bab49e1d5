"""Which week, month, quarter or year a date belongs to."""

import re
from datetime import date, datetime
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Rows: TypeAlias = NDArray[np.intp]
Days: TypeAlias = NDArray[np.datetime64]
Frequency: TypeAlias = Literal["daily", "weekly", "monthly"]
Span: TypeAlias = Literal["daily", "weekly", "monthly", "quarterly", "yearly"]
Dated: TypeAlias = Literal["period", "day"]

FINEST_FIRST: tuple[Frequency, ...] = ("daily", "weekly", "monthly")
DAY = np.timedelta64(1, "D")
LONGEST_GAP = np.timedelta64(21, "D")
LONGEST_HOLIDAY = np.timedelta64(4, "D")
ROWS_A_YEAR = {"daily": 252, "weekly": 52, "monthly": 12}
MONTHS_IN = {"monthly": 1, "quarterly": 3, "yearly": 12}


def as_days(dates: pd.DatetimeIndex) -> Days:
    return dates.to_numpy().astype("datetime64[D]")


def period_ends(days: Days, span: Span) -> Days:
    """The last calendar day of each day's period. Weeks end on Friday."""
    if span == "daily":
        return days
    if span == "weekly":
        return np.busday_offset(days, 0, roll="forward", weekmask="Fri")
    months = days.astype("datetime64[M]").astype(np.int64)
    following = (months // MONTHS_IN[span] + 1) * MONTHS_IN[span]
    return following.astype("datetime64[M]").astype("datetime64[D]") - DAY


def period_starts(days: Days, frequency: Frequency) -> Days:
    """The first calendar day of each day's period."""
    if frequency == "monthly":
        return days.astype("datetime64[M]").astype("datetime64[D]")
    return period_ends(days, frequency) - (6 if frequency == "weekly" else 0) * DAY


def close_before(days: Days, frequency: Frequency) -> np.datetime64:
    """The end of the period before the first."""
    if frequency == "daily":
        return np.busday_offset(days[0] - DAY, 0, roll="backward")
    return period_starts(days[:1], frequency)[0] - DAY


def is_finished(
    last_row: np.datetime64, period: Span, rows: Frequency, end: date | str | None = None
) -> bool:
    """Whether the data's last row closes its period. ``rows`` is the data's own frequency.

    ``end`` is the last date that was asked for, which vouches for a period that ends on a holiday.
    """
    if period == rows:
        return True
    day = period_ends(np.array([last_row], "datetime64[D]"), rows)
    weekmask = "Fri" if rows == "weekly" else "Mon Tue Wed Thu Fri"
    last_open = np.busday_offset(period_ends(day, period), 0, roll="backward", weekmask=weekmask)[0]
    return bool(day[0] >= last_open or (end and np.datetime64(last_day(end)) >= last_open))


def dated_early(days: Days, frequency: Frequency) -> bool:
    """Whether most rows bear a day on which their week or month was still trading."""
    if frequency == "weekly":
        return bool(np.is_busday(days, weekmask="Mon Tue Wed Thu").mean() > 0.5)
    return bool((period_ends(days, frequency) - days > LONGEST_HOLIDAY).mean() > 0.5)


def closing_days(days: Days, frequency: Frequency, dated: Dated | None) -> Days:
    """The day by whose close each row was known."""
    return days if dated == "day" and dated_early(days, frequency) else period_ends(days, frequency)


def first_day(value: Any) -> date:
    """A date, or the first day of a month or a year."""
    return _day(value, "start")


def last_day(value: Any) -> date:
    """A date, or the last day of a month or a year."""
    return _day(value, "end")


def _day(value: Any, side: str) -> date:
    if isinstance(value, date):
        return value.date() if isinstance(value, datetime) else value
    if not re.fullmatch(r"\d{4}([-/]\d\d?){0,2}|\d{8}", text := str(value).strip()):
        raise ValueError(f"{text!r:.40} is not valid. Write 2012-08-31, 2012-08 or 2012.")
    try:
        day = pd.Period(text).asfreq("D", how=side)
    except ValueError:
        raise ValueError(f"the calendar has no {text}. Write year, month, day.") from None
    return date(day.year, day.month, day.day)

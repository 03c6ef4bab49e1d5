"""Which week, month, quarter or year a date belongs to."""

from typing import Literal, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from backtester.data.market import Frequency

Days: TypeAlias = NDArray[np.datetime64]
Span: TypeAlias = Literal["daily", "weekly", "monthly", "quarterly", "yearly"]

DAY = np.timedelta64(1, "D")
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

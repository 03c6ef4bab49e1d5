"""One series of returns, matched to a market's rows by period."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from backtester.data.calendar import DAY, Days, as_days, period_ends, period_starts
from backtester.data.market import FINEST_FIRST, Frequency
from backtester.data.rows import one_per_period

LONGEST_GAP = np.timedelta64(21, "D")
LONGEST_HOLIDAY = np.timedelta64(4, "D")


@dataclass(frozen=True, eq=False)
class Growth:
    """What one unit grew to, at the end of each of the series' own periods."""

    days: Days
    levels: NDArray[np.float64]
    frequency: Frequency
    accrues: Literal["never", "on weekdays", "every day"] = "never"
    """How it grows between those days: interest does, and a price does not."""

    @classmethod
    def of_prices(cls, prices: pd.Series, frequency: Frequency) -> "Growth":
        prices = one_per_period(prices.dropna().to_frame(), "prices", frequency).iloc[:, 0]
        return cls(period_ends(as_days(prices.index), frequency), prices.to_numpy(), frequency)

    @classmethod
    def of_returns(cls, returns: pd.Series, frequency: Frequency) -> "Growth":
        wealth = cls.of_prices((1 + returns).cumprod(), frequency)
        days = np.append(close_before(wealth.days, frequency), wealth.days)
        return cls(days, np.append(1.0, wealth.levels), frequency)

    def returns_on(self, days: Days, frequency: Frequency) -> NDArray[np.float64]:
        """The return over each of a market's rows, or NaN where the series does not cover it."""
        closes = period_ends(days, frequency)
        closes = np.append(close_before(closes, frequency), closes)
        if self.accrues == "never":
            levels = self._quoted(closes, frequency)
        else:
            levels = self._accrued(closes)
        return levels[1:] / levels[:-1] - 1

    def _quoted(self, closes: Days, frequency: Frequency) -> NDArray[np.float64]:
        if FINEST_FIRST.index(self.frequency) > FINEST_FIRST.index(frequency):
            # A coarser period's whole return falls on the last of the market's rows in it.
            ends = period_ends(closes, self.frequency)
            is_last = np.append(ends[:-1] != ends[1:], True)
            closes = np.where(is_last, ends, period_starts(ends, self.frequency) - DAY)
            frequency = self.frequency
        last = np.searchsorted(self.days, closes, side="right") - 1
        quoted = self.days[last]
        if frequency == "daily":
            fresh = (closes - quoted <= LONGEST_GAP) & (closes <= self.days[-1])
        else:
            unfinished = closes - self.days[-1] > (
                LONGEST_HOLIDAY if self.frequency == "daily" else np.timedelta64(6, "D")
            )
            fresh = (quoted >= period_starts(closes, frequency)) & ~unfinished
        # A series of returns may begin just after a holiday, which hides its base.
        at_base = (last < 0) & (self.days[0] - closes <= LONGEST_HOLIDAY) & (self.levels[0] == 1)
        return np.where(at_base, 1.0, np.where(fresh & (last >= 0), self.levels[last], np.nan))

    def _accrued(self, closes: Days) -> NDArray[np.float64]:
        weekmask = "1111100" if self.accrues == "on weekdays" else "1111111"
        known, wanted = (
            np.busday_count(self.days[0] + DAY, each + DAY, weekmask)
            for each in (self.days, closes)
        )
        levels = np.interp(wanted, known, self.levels)
        covered = (closes >= self.days[0] - LONGEST_HOLIDAY) & (
            closes <= self.days[-1] + LONGEST_HOLIDAY
        )
        return np.where(covered, levels, np.nan)


def close_before(days: Days, frequency: Frequency) -> np.datetime64:
    """The end of the period before the first."""
    if frequency == "daily":
        return np.busday_offset(days[0] - DAY, 0, roll="backward")
    return period_starts(days[:1], frequency)[0] - DAY

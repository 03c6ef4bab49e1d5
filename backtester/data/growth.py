"""One series of returns, matched to a market's rows by period."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from backtester.data.calendar import (
    DAY,
    LONGEST_GAP,
    LONGEST_HOLIDAY,
    Dated,
    Days,
    as_days,
    close_before,
    closing_days,
    dated_early,
    period_ends,
    period_starts,
)
from backtester.data.market import FINEST_FIRST, Frequency
from backtester.data.rows import one_per_period

WITHIN_A_WEEK = np.timedelta64(6, "D")


@dataclass(frozen=True, eq=False)
class Growth:
    """What one unit grew to, at the end of each of the series' own periods."""

    days: Days
    """The dates as the series gives them."""
    levels: NDArray[np.float64]
    frequency: Frequency
    accrues: Literal["never", "on weekdays", "every day"] = "never"
    """How it grows between those days: interest does, and a price does not."""
    dated: Dated | None = None
    """What its dates mean, if that is not as in the market."""

    @classmethod
    def of_prices(cls, prices: pd.Series, frequency: Frequency, dated: Dated | None) -> "Growth":
        frame = prices.dropna().to_frame()
        prices = one_per_period(frame, "prices", frequency, dated).iloc[:, 0]
        return cls(as_days(prices.index), prices.to_numpy(), frequency, dated=dated)

    @classmethod
    def of_returns(cls, returns: pd.Series, frequency: Frequency, dated: Dated | None) -> "Growth":
        wealth = cls.of_prices((1 + returns).cumprod(), frequency, dated)
        days = np.append(close_before(wealth.days, frequency), wealth.days)
        return replace(wealth, days=days, levels=np.append(1.0, wealth.levels))

    def returns_on(
        self, days: Days, frequency: Frequency, dated: Dated | None
    ) -> NDArray[np.float64]:
        """The return over each of a market's rows, or NaN where the series does not cover it."""
        closes = np.append(close_before(days, frequency), closing_days(days, frequency, dated))
        own = replace(self, days=closing_days(self.days, self.frequency, self.dated or dated))
        is_coarser = FINEST_FIRST.index(self.frequency) > FINEST_FIRST.index(frequency)
        if self.accrues != "never":
            levels = own._accrued(closes)
        elif is_coarser:
            levels = own._on_last_rows(closes)
        else:
            levels = own._quoted(closes, frequency)
        if dated_early(closes[1:], frequency):
            levels[0] = np.nan
        return levels[1:] / levels[:-1] - 1

    def _on_last_rows(self, closes: Days) -> NDArray[np.float64]:
        """Levels at which a coarser period's return falls on the first row that ends it."""
        if dated_early(self.days, self.frequency):
            return np.full(len(closes), np.nan)
        ends = period_ends(closes, self.frequency)
        is_over = closes >= np.busday_offset(ends, 0, roll="backward")
        is_over[:-1] |= ends[:-1] - closes[:-1] <= LONGEST_HOLIDAY
        is_over[:-1] &= ends[:-1] != ends[1:]
        before = period_starts(ends, self.frequency) - DAY
        levels = self._quoted(np.where(is_over, ends, before), self.frequency)
        levels[1:][(ends[1:] == ends[-1]) & ~is_over[-1]] = np.nan
        return levels

    def _quoted(self, closes: Days, frequency: Frequency) -> NDArray[np.float64]:
        last = np.searchsorted(self.days, closes, side="right") - 1
        quoted = self.days[last]
        if frequency == "daily":
            fresh = (closes - quoted <= LONGEST_GAP) & (closes <= self.days[-1])
        elif dated_early(closes, frequency) or dated_early(self.days, self.frequency):
            slack = LONGEST_HOLIDAY if self.frequency == frequency == "weekly" else WITHIN_A_WEEK
            fresh = closes - quoted <= slack
        else:
            slack = LONGEST_HOLIDAY if self.frequency == "daily" else WITHIN_A_WEEK
            fresh = (quoted >= period_starts(closes, frequency)) & (closes - self.days[-1] <= slack)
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

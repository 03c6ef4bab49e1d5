"""A market's quotes, cut into days, weeks or months."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from backtester.data.calendar import (
    DAY,
    ROWS_A_YEAR,
    Days,
    Rows,
    Span,
    close_before,
    is_finished,
    period_ends,
    period_starts,
)
from backtester.data.lifetimes import Lifetimes
from backtester.data.market import FINEST_FIRST, Frequency, Market
from backtester.errors import InputError

__all__ = ["History", "Periods", "Rows", "compound", "periods_before"]

LONGEST_HOLE_DAYS = 62
SPARE_PERIODS = 12
"""A period in which the market was closed throughout has no row, so a window reaches further."""


@dataclass(frozen=True, eq=False)
class Periods:
    """The finished periods at one frequency. Return k runs from close k − 1 to close k."""

    frequency: Frequency
    closes: Rows
    """Each period's last row of the source. The first only sets the base."""
    ends: Days
    """Each period's last calendar day."""
    notices: tuple[str, ...]

    def last_in_each(self, span: Span) -> Rows:
        """The periods after which a new week, month, quarter or year begins."""
        ends = period_ends(self.ends, span)
        return np.flatnonzero(ends[:-1] != ends[1:])


class History(Lifetimes):
    """What each asset was worth at each row of the source, and what was known of it by then.

    Row −1 is the base of a source of returns: the close before its first row.
    """

    def __init__(self, market: Market) -> None:
        super().__init__(market)
        _refuse_holes(self.days, market.dates)
        self.assets = np.array(market.assets)
        self.user_rank = market.user_rank
        self.dates = market.dates
        self.frequency = market.frequency
        self.from_prices = market.kind == "prices"
        self.members = market.members
        self.benchmark, self.benchmark_weights = market.benchmark, market.benchmark_weights
        self.factors, self.market_caps = market.factors, market.market_caps
        self.benchmark_frequency = market.benchmark_frequency
        self.factors_frequency = market.factors_frequency
        self.risk_free = market.risk_free
        self.panels, self.characteristics = market.panels, market.characteristics
        self.characteristic_names = tuple(market.characteristics)
        self._returns = (
            None if self.from_prices else np.where(np.isnan(market.values), 0, market.values)
        )
        usable = FINEST_FIRST[FINEST_FIRST.index(market.frequency) :]
        self.periods = {frequency: self._cut(frequency, market.end) for frequency in usable}

    @property
    def first_usable_row(self) -> int:
        """The row by which the membership and the benchmark's weights have both begun."""
        panels = (self.members, self.benchmark_weights)
        return max((int(p.any(axis=1).argmax()) for p in panels if p is not None), default=0)

    def characteristics_at(self, row: int) -> dict[str, pd.Series]:
        """The characteristics known at this close: every asset's, then other tickers'."""
        return {name: panel.at(row).rename(name) for name, panel in self.characteristics.items()}

    def returns(self, closes: Rows, assets: Rows) -> NDArray[np.float64]:
        """Simple returns from each of these rows to the next. No other row changes a digit."""
        if self._returns is None:
            levels = self.levels[closes].take(assets, axis=1)
            return levels[1:] / levels[:-1] - 1
        rows = self._returns[closes[0] + 1 : closes[-1] + 1].take(assets, axis=1)
        return compound(rows, closes - closes[0] - 1)

    def window(self, row: int, frequency: Frequency, length: int, counted_back: bool) -> Rows:
        """The rows that bound the last ``length`` periods at this row, or as many as there are.

        They are the calendar's finished periods, or else periods counted back from the row itself.
        """
        closes = self.periods[frequency].closes
        closes = closes[: np.searchsorted(closes, row, side="right")]
        if counted_back and row not in closes[-1:]:
            days = periods_before(self.days[row], frequency, length + SPARE_PERIODS)
            base = close_before(self.days, self.frequency)
            days = days[days >= (self.days[0] if self.from_prices else base)]
            closes = np.unique(np.searchsorted(self.days, days, side="right") - 1)
        return closes[-length - 1 :]

    def until_last_row(self, frequency: Frequency) -> Periods:
        """The finished periods, and then the unfinished one, if there is one."""
        periods, last = self.periods[frequency], len(self.days) - 1
        if last in periods.closes[-1:]:
            return periods
        ends = np.append(periods.ends, period_ends(self.days[-1:], frequency))
        return replace(periods, closes=np.append(periods.closes, last), ends=ends)

    def periods_per_year(self, frequency: Frequency, closes: Rows) -> float:
        """The periods in a year. Days are counted between the first and last of these rows."""
        if frequency != "daily":
            return float(ROWS_A_YEAR[frequency])
        first, last = max(closes[0], 0), closes[-1]
        return float(365.25 * (last - first) / (self.days[last] - self.days[first]).astype(int))

    def _cut(self, frequency: Frequency, end: pd.Timestamp | None) -> Periods:
        ends = period_ends(self.days, frequency)
        closes = np.flatnonzero(np.append(ends[:-1] != ends[1:], True))
        notices = []
        if frequency != "daily" and len(empty := _after_empty_periods(ends, frequency)):
            notices.append(
                f"The data have no row in the {frequency} period before "
                f"{self.dates[empty[0]]:%Y-%m-%d} ({len(empty)} such gaps in all). The next "
                "return carries its move."
            )
        whole_first = True
        if frequency != self.frequency:
            weekmask = "Fri" if self.frequency == "weekly" else "Mon Tue Wed Thu Fri"
            start = period_starts(self.days[:1], frequency)[0]
            new_year = [self.days[0].astype("datetime64[Y]")] if self.frequency == "daily" else []
            whole_first = not np.busday_count(start, self.days[0], weekmask, new_year)
        if not is_finished(self.days[-1], frequency, self.frequency, end):
            notices.append(
                f"The last {frequency} period is unfinished on {self.dates[-1]:%Y-%m-%d} "
                "and is left out."
            )
            closes = closes[:-1]
        ends = ends[closes]
        if not self.from_prices and whole_first:
            closes, ends = np.append(-1, closes), np.append(self.days[0] - DAY, ends)
        elif not self.from_prices:
            notices.append(f"The first {frequency} period is incomplete and is left out.")
        return Periods(frequency, closes, ends, tuple(notices))


def _refuse_holes(days: Days, dates: pd.DatetimeIndex) -> None:
    if (holes := np.diff(days).astype(int) > LONGEST_HOLE_DAYS).any():
        row = holes.argmax()
        raise InputError(
            f"The data have no row between {dates[row]:%Y-%m-%d} and {dates[row + 1]:%Y-%m-%d}, so "
            "months would count as one period. Add those rows, or leave the hole out with "
            "data.start or data.end."
        )


def _after_empty_periods(ends: Days, frequency: Frequency) -> Rows:
    return 1 + np.flatnonzero(ends[1:] > period_ends(ends[:-1] + DAY, frequency))


def compound(returns: NDArray[np.float64], closes: Rows, axis: int = 0) -> NDArray[np.float64]:
    """The returns of rows, compounded from each close to the next. −1 is the close before row 0."""
    rows = returns.swapaxes(0, axis)[closes[0] + 1 : closes[-1] + 1]
    if len(rows) != len(closes) - 1:
        rows = np.multiply.reduceat(1 + rows, closes[:-1] - closes[0]) - 1
    return rows.swapaxes(0, axis)


def periods_before(day: np.datetime64, frequency: Frequency, count: int) -> Days:
    """The day itself, and the same day of each earlier week or month, or that month's last."""
    back = np.arange(count + 1)
    if frequency == "weekly":
        return day - 7 * back * DAY
    month = day.astype("datetime64[M]")
    firsts = (month - back.astype("timedelta64[M]")).astype("datetime64[D]")
    return np.minimum(
        firsts + (day - month.astype("datetime64[D]")), period_ends(firsts, "monthly")
    )

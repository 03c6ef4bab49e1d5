"""A market's quotes, cut into days, weeks or months."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from backtester.data.calendar import DAY, Days, Span, as_days, period_ends, period_starts
from backtester.data.market import FINEST_FIRST, Frequency, Market
from backtester.errors import InputError

Rows = NDArray[np.intp]
Mask = NDArray[np.bool_]

FILL_DAYS = 21
FRESH_DAYS = 4
LONGEST_HOLE_DAYS = 62
MOVED_WITHIN_ROWS = {"daily": 10, "weekly": 4, "monthly": 2}
PERIODS_PER_YEAR = {"weekly": 52.0, "monthly": 12.0}


@dataclass(frozen=True, eq=False)
class Periods:
    """The finished periods at one frequency. Return k runs from close k − 1 to close k."""

    frequency: Frequency
    closes: Rows
    """Each period's last row of the source. The first only sets the base."""
    ends: Days
    """Each period's last calendar day."""
    notices: tuple[str, ...]

    def finished_by(self, row: int) -> int:
        """The last period that is finished at this row, and so the count of returns by then."""
        return int(np.searchsorted(self.closes, row, side="right")) - 1

    def window(self, row: int, length: int) -> Rows:
        """The closes that bound the last ``length`` returns finished at this row."""
        last = self.finished_by(row)
        return self.closes[last - length : last + 1]

    def last_in_each(self, span: Span) -> Rows:
        """The periods after which a new week, month, quarter or year begins."""
        ends = period_ends(self.ends, span)
        return np.flatnonzero(ends[:-1] != ends[1:])


class History:
    """What each asset was worth at each row of the source, and when that was really quoted."""

    def __init__(self, market: Market) -> None:
        self.assets = np.array(market.assets)
        self.dates = market.dates
        self.frequency = market.frequency
        self.from_prices = market.kind == "prices"
        self.delisted = market.delisted
        self.members = market.members
        # A row of a weekly or monthly source stands for its whole period, however it is dated.
        self.days = period_ends(as_days(market.dates), market.frequency)
        _refuse_holes(self.days, market.dates)
        self.quoted = ~np.isnan(market.values)
        self.final_rows = len(self.days) - 1 - self.quoted[::-1].argmax(axis=0)
        self.levels = _levels(market)
        usable = FINEST_FIRST[FINEST_FIRST.index(market.frequency) :]
        self.periods = {frequency: self._cut(frequency, market.end) for frequency in usable}

    def returns(self, closes: Rows, assets: Rows) -> NDArray[np.float64]:
        """Simple returns from each of these rows to the next."""
        levels = self.levels[np.ix_(closes, assets)]
        return levels[1:] / levels[:-1] - 1

    def until_last_row(self, frequency: Frequency) -> Periods:
        """The finished periods, and then the unfinished one, if there is one."""
        periods, last = self.periods[frequency], len(self.days) - 1
        if last in periods.closes[-1:]:
            return periods
        ends = np.append(periods.ends, period_ends(self.days[-1:], frequency))
        return replace(periods, closes=np.append(periods.closes, last), ends=ends)

    def returns_known(self, frequency: Frequency) -> tuple[Mask, Mask]:
        """By period after the base, and asset: whether it has a return, and a non-zero one."""
        closes = self.periods[frequency].closes
        rows = np.arange(len(self.days), dtype=np.int32)[:, None]
        last_quote = np.maximum.accumulate(np.where(self.quoted, rows, -1), axis=0)[closes]
        previous = np.append(-1, closes[:-1])[:, None]
        if self.from_prices:
            oldest = np.searchsorted(self.days, self.days[closes] - FILL_DAYS * DAY)[:, None]
            priced = (last_quote > previous) | (last_quote >= oldest)
            known = priced[1:] & priced[:-1]
        else:
            listed = self.quoted.argmax(axis=0) <= previous + 1
            known = ((last_quote > previous) & listed)[1:]
        levels = self.levels[closes]
        return known, levels[1:] != levels[:-1]

    def tradable(self, row: int) -> dict[str, Mask]:
        """Each test of the source's own rows that an asset must pass, under its failure's name."""
        fresh_from = row
        if self.frequency == "daily":
            fresh_from = int(np.searchsorted(self.days, self.days[row] - FRESH_DAYS * DAY))
        since = max(row - MOVED_WITHIN_ROWS[self.frequency], 0)
        everyone = np.ones(len(self.assets), dtype=bool)
        return {
            "not a member": everyone if self.members is None else self.members[row],
            "delisted": ~(self.delisted & (self.final_rows <= row)),
            "no recent quote": self.quoted[fresh_from : row + 1].any(axis=0),
            "a frozen price": (np.abs(self.levels[since:row] - self.levels[row]) > 0).any(axis=0),
        }

    def periods_per_year(self, frequency: Frequency, closes: Rows) -> float:
        """For daily data, as many as there were between the first and the last of these rows."""
        if frequency in PERIODS_PER_YEAR:
            return PERIODS_PER_YEAR[frequency]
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
        whole_first = whole_last = True
        if frequency != self.frequency:
            weekmask = "Fri" if self.frequency == "weekly" else "Mon Tue Wed Thu Fri"
            last_weekday = np.busday_offset(ends[-1], 0, roll="backward", weekmask=weekmask)
            vouched = end is not None and np.datetime64(end.date()) >= last_weekday
            whole_last = self.days[-1] >= last_weekday or vouched
            start = period_starts(self.days[:1], frequency)[0]
            new_year = [self.days[0].astype("datetime64[Y]")] if self.frequency == "daily" else []
            whole_first = not np.busday_count(start, self.days[0], weekmask, new_year)
        if not whole_last:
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


def _levels(market: Market) -> NDArray[np.float64]:
    """Prices carried over gaps, or compounded returns. An extra last row, −1, is their base."""
    levels = np.ones((len(market.dates) + 1, len(market.assets)))
    if market.kind == "prices":
        levels[:-1] = pd.DataFrame(market.values, copy=False).ffill()
    else:
        np.cumprod(1 + np.nan_to_num(market.values), axis=0, out=levels[:-1])
    levels.flags.writeable = False
    return levels


def compound(returns: NDArray[np.float64], closes: Rows) -> NDArray[np.float64]:
    """The returns of the source's rows, compounded from each close to the next."""
    return np.multiply.reduceat(1 + returns[: closes[-1] + 1], closes[:-1] + 1) - 1

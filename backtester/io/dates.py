"""Dates, however they are written."""

import re
from calendar import monthrange
from datetime import date, timedelta
from functools import lru_cache
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from backtester.data.calendar import Days, as_days, period_ends
from backtester.errors import InputError
from backtester.io.settings import Reading
from backtester.io.table import Table, distinct, text_of

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_SHAPES = {1: "n", 2: "n", 4: "Y"} | dict.fromkeys(_MONTHS, "M")
"""Y is a number of four digits, n a shorter one, and M the name of a month."""
_ORDERS: dict[str, tuple[tuple[int, ...], ...]] = {
    **dict.fromkeys(["Ynn", "YMn"], ((0, 1, 2),)),
    **dict.fromkeys(["nnY", "nnn"], ((2, 1, 0), (2, 0, 1))),
    **dict.fromkeys(["nMY", "nMn"], ((2, 1, 0),)),
    **dict.fromkeys(["MnY", "Mnn"], ((2, 0, 1),)),
    **dict.fromkeys(["Yn", "YM"], ((0, 1),)),
    **dict.fromkeys(["nY", "MY", "Mn"], ((1, 0),)),
}
"""By a date's shape: the places of year, month and day, in each order that it can be read."""
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\W+")
_TIME = re.compile(r"(?<=\d)(t|,? +)\d\d?:\d\d.*")
_UNITS = str.maketrans("年月日", "   ")
_EPOCH = date(1970, 1, 1)
_EXCEL_EPOCH = date(1899, 12, 30)
_EPOCH_DIGITS = (9, 10, 12, 13, 18, 19)
"""The lengths of a Unix time in seconds, milliseconds and nanoseconds."""
_NO_DATE = int(np.datetime64("NaT", "D").astype(np.int64))


def is_date(text: str) -> bool:
    return _readings(text) != (_NO_DATE, _NO_DATE)


def is_written_date(text: str) -> bool:
    """A date that cannot be taken for a price or a volume."""
    return bool(text) and not text.removeprefix("-").replace(".", "", 1).isdigit() and is_date(text)


def read_dates(table: Table, column: int, reading: Reading) -> Days:
    """Each row's local date, or NaT. A month stands for its last day."""
    if (iso := _iso_dates(table.columns[column])) is not None:
        return iso
    cells, codes = distinct(table.columns[column])
    both = np.fromiter(chain.from_iterable(map(_readings, cells)), np.int64).reshape(-1, 2)
    order = reading.date_order
    if order is None:
        as_day_first, as_month_first = (both != _NO_DATE).sum(axis=0)
        differing = np.flatnonzero(both[:, 0] != both[:, 1])
        order = "day_first" if as_day_first >= as_month_first else "month_first"
        if as_day_first == as_month_first and len(differing):
            # Whoever writes 01.02.2024 with points puts the day first.
            with_points = text_of(cells[differing[0]])[:10].count(".") == 2
            order = "day_first" if with_points else reading.settling("date_order")
        if order is None:
            raise table.fault(
                int(np.argmax(codes == differing[0])),
                f"'{cells[differing[0]]}' may have the day or the month first. "
                + reading.remedy("date_order", "day_first or month_first"),
            )
    days = both[:, int(order == "month_first")]
    for other in np.flatnonzero((days == _NO_DATE) & (both != _NO_DATE).any(axis=1)):
        raise table.fault(
            int(np.argmax(codes == other)),
            f"'{cells[other]}' is no date in the order {order}. Write all dates alike, "
            "or correct date_order.",
        )
    if any(_clock(cell) for cell in cells[:2]):
        days = days + _days_to_local(table, cells, days.view("datetime64[D]"), reading)
    return days.view("datetime64[D]")[codes]


@lru_cache(maxsize=1 << 16)
def _clock(cell: str | float | None) -> tuple[int, bool] | None:
    """Minutes after midnight, and whether they are said to be UTC's. None for another zone's."""
    text = text_of(cell)
    if clock := re.search(r"[T ](\d\d?):(\d\d)[:.\d]* ?(Z|UTC|\+00:?0?0?)?$", text):
        return 60 * int(clock[1]) + int(clock[2]), bool(clock[3])
    if text.isdecimal() and len(text) in _EPOCH_DIGITS:
        return int(text) // (60 * 1000 ** (len(text) // 3 - 3)) % (24 * 60), True
    return None


def _days_to_local(table: Table, cells: list[Any], days: Days, reading: Reading) -> NDArray:
    """What to add to each date in UTC to get the market's own. A midnight is a plain date."""
    times, is_marked = np.array([_clock(cell) or (0, False) for cell in cells]).T * ~np.isnat(days)
    if zone := reading.settling("timezone"):
        utc = pd.DatetimeIndex(days + times.astype("timedelta64[m]"), tz="UTC")
        local = as_days(utc.tz_convert(zone).tz_localize(None))
        return np.where(times > 0, (local - days).astype(np.int64), 0)
    is_early = _east_of_greenwich(times, days)
    for cell in np.flatnonzero(is_early & (is_marked == 0)):
        raise InputError(
            f"{table.name}: times such as '{cells[cell]}' look like the next day's midnight, saved "
            "in UTC. "
            + reading.remedy(
                "timezone", "the market's, such as Asia/Tokyo, or UTC to keep the dates"
            )
        )
    return is_early


def _east_of_greenwich(times: NDArray, days: Days) -> NDArray[np.bool_]:
    """Which cells are a local midnight that UTC puts on the day before.

    Such a time of day falls on Sundays and never on Fridays, or is later than any close, or is
    always on the eve of a month, even at weekends.
    """
    late = ((times > 12 * 60) | (times == 11 * 60)) & (times % 15 == 0)
    sundays, fridays = (times[late & np.is_busday(days, weekmask=day)] for day in ("Sun", "Fri"))
    within_months = times[days != period_ends(days, "monthly")]
    midnights = {*np.setdiff1d(sundays, fridays), *np.setdiff1d(sundays, within_months)}
    midnights |= {22 * 60, 23 * 60} if 23 * 60 in times else set()
    midnights |= {12 * 60} if 11 * 60 in midnights else set()  # New Zealand's winter.
    return np.isin(times, list(midnights))


def _iso_dates(column: pa.ChunkedArray) -> Days | None:
    """The dates of a column whose every cell is written as 2024-01-31, and otherwise None."""
    if column.type != pa.string() or column.null_count:
        return None
    try:
        column[-5:].cast(pa.date32())  # Fails sooner than the whole column would.
        days = column.cast(pa.date32()).to_numpy()
    except pa.ArrowInvalid:
        return None
    return (
        days if ((days >= np.datetime64("1700")) & (days < np.datetime64("2200"))).all() else None
    )


@lru_cache(maxsize=1 << 16)
def _readings(cell: str | float | None) -> tuple[int, int]:
    """A cell's date as days since 1970, read with the day first and with the month first."""
    text = _TIME.sub("", _WEEKDAY.sub("", text_of(cell)[:60].lower().translate(_UNITS))).strip()
    if number := re.fullmatch(r"([0-9]{5,19})(\.0*|(?<=^.{5})\.[0-9]+)?", text):
        return (_from_number(number[1]),) * 2
    if not re.fullmatch(r"[a-z0-9]+([-/., ]+[a-z0-9]+){0,2}\.?", text):
        return _NO_DATE, _NO_DATE
    words = re.findall(r"[0-9]+|[a-z]+", re.sub(r"(?<=\d)(m(?=\d)|st|nd|rd|th)", " ", text))
    shape = "".join(_SHAPES.get(len(x) if x.isdigit() else x[:3], "?") for x in words)
    if shape not in _ORDERS or (len(shape) == 2 and re.search(r"\d[.,]\d", text)):
        return _NO_DATE, _NO_DATE
    parts = [int(word) if word.isdigit() else _MONTHS.index(word[:3]) + 1 for word in words]
    days = [_days(*(parts[place] for place in order)) for order in _ORDERS[shape]]
    return days[0], days[-1]


def _from_number(digits: str) -> int:
    number = int(digits)
    match len(digits):
        case 5 if number < 73_000:
            return (_EXCEL_EPOCH + timedelta(number) - _EPOCH).days
        case 6 if number > 180_000:
            return _days(number // 100, number % 100)
        case 8 if number > 18_000_000:
            return _days(number // 10_000, number // 100 % 100, number % 100)
        case length if length in _EPOCH_DIGITS:
            return number // (86_400 * 1000 ** (len(digits) // 3 - 3))
    return _NO_DATE


def _days(year: int, month: int, day: int | None = None) -> int:
    if year < 100:
        year += 2000 if year + 2000 <= date.today().year + 1 else 1900
    try:
        found = date(year, month, monthrange(year, month)[1] if day is None else day)
    except (ValueError, OverflowError):
        return _NO_DATE
    return (found - _EPOCH).days if 1700 <= year < 2200 else _NO_DATE

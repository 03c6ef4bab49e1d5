"""Spells in an index, from a table or from the bundled S&P 500."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from backtester.data.benchmark import Spell
from backtester.data.calendar import DAY, as_days
from backtester.errors import InputError
from backtester.io.dates import is_date, read_dates
from backtester.io.lists import by_ticker, column_named
from backtester.io.settings import BUNDLED, Reading, TableLike, for_another_file
from backtester.io.unpack import frame_in
from backtester.io.vendors.labels import ENDS, MISSING, STARTS

EVER, FOREVER = np.datetime64("1700-01-01"), np.datetime64("2200-01-01")
SP500 = BUNDLED / "members.csv"
SURVIVORSHIP = (
    "No index membership was given, so every asset in the data may be bought throughout. If the "
    "assets were chosen with hindsight, survivorship bias raises the returns."
)


def is_bundled(membership: TableLike | None) -> bool:
    return isinstance(membership, str) and membership == "sp500"


def spells_of(membership: TableLike, reading: Reading | None = None) -> list[Spell]:
    """The spells in rows of ticker, start and end, both included. A blank leaves a side open."""
    if is_bundled(membership):
        return _sp500()
    if (frame := frame_in(membership)) is not None and isinstance(frame.index, pd.DatetimeIndex):
        return list(_runs_of_true(frame.sort_index()))
    table, tickers = by_ticker(membership, "ticker, start_date, end_date", reading)
    sides = []
    for side, names, if_open in (("start", STARTS, EVER), ("end", ENDS, FOREVER)):
        if (column := column_named(table, names)) is None:
            raise InputError(
                f"{table.name}: no column is called {side}_date. Add it; its cells may be blank."
            )
        days = read_dates(table, column, for_another_file(reading))
        for row, text in enumerate(table.texts(column)):
            is_open = text in ("", "NaT", "nan", "present", *MISSING) or "9999" in text
            if not is_open and not is_date(text):
                raise table.fault(row, f"{text!r:.40} is not a date. Write it as 2024-01-31.")
        sides.append(np.where(np.isnat(days), if_open, days))
    for row in np.flatnonzero(sides[0] > sides[1]).tolist():
        raise table.fault(row, f"{tickers[row]}'s spell ends before it starts. Swap the dates.")
    return [Spell((ticker,), *days) for ticker, *days in zip(tickers, *sides, strict=True)]


def _runs_of_true(frame: pd.DataFrame) -> Iterator[Spell]:
    """The spells in a frame of dates by tickers. A row holds until the day before the next."""
    if not (frame.isna() | frame.isin([0, 1])).all(axis=None):
        raise InputError("universe.membership has dates by tickers. Fill it with True and False.")
    days = np.append(as_days(frame.index.tz_localize(None)), FOREVER)
    for ticker, column in frame.items():
        edges = np.flatnonzero(np.diff(column.isin([1]).to_numpy(), prepend=False, append=False))
        for start, stop in edges.reshape(-1, 2):
            yield Spell((str(ticker),), days[start], days[stop] - DAY)


def _sp500() -> list[Spell]:
    table = pd.read_csv(SP500, dtype=str, na_filter=False)
    return [
        Spell((ticker, *formerly.split()), np.datetime64(start), np.datetime64(end or FOREVER))
        for ticker, start, end, formerly in table.itertuples(index=False)
    ]


def outdated(membership: TableLike | None, last: pd.Timestamp) -> list[str]:
    """A notice if data that end on this day run past what the bundled membership knows."""
    if not is_bundled(membership) or last <= (known := max(each.start for each in _sp500())):
        return []
    return [
        f"The bundled S&P 500 membership ends on {known}, and the data run to {last:%Y-%m-%d}. "
        "Its last members are held from then on. For later changes, give universe.membership a "
        "file."
    ]

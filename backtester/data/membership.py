"""Who was in the index on each date."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from backtester.data.calendar import as_days, period_ends
from backtester.data.market import Frequency
from backtester.data.reading.lists import read_spells
from backtester.data.settings import Reading
from backtester.data.tickers import spelling
from backtester.errors import InputError
from backtester.settings import some

EVER, FOREVER = np.datetime64("1700-01-01"), np.datetime64("2200-01-01")
SP500 = Path(__file__).with_name("sp500") / "members.csv"
SURVIVORSHIP = (
    "No index membership was given, so every asset in the data may be bought throughout. If the "
    "assets were chosen with hindsight, survivorship bias raises the returns."
)


@dataclass(frozen=True)
class Spell:
    """A company's time in the index, both ends included."""

    tickers: tuple[str, ...]
    """Every ticker that it has had, the latest first."""
    start: np.datetime64
    end: np.datetime64


def spells_of(membership: Path | str, reading: Reading | None = None) -> list[Spell]:
    if membership == "sp500":
        return _sp500()
    table = read_spells(Path(membership), reading)
    starts, ends = (
        as_days(table[side].fillna(open_)) for side, open_ in (("start", EVER), ("end", FOREVER))
    )
    return [
        Spell((ticker,), *dates)
        for ticker, *dates in zip(table["ticker"], starts, ends, strict=True)
    ]


def _sp500() -> list[Spell]:
    table = pd.read_csv(SP500, dtype=str, na_filter=False)
    return [
        Spell((ticker, *formerly.split()), np.datetime64(start), np.datetime64(end or FOREVER))
        for ticker, start, end, formerly in table.itertuples(index=False)
    ]


def outdated(membership: Path | str | None, last: pd.Timestamp) -> list[str]:
    """A notice if data that end on this day run past what the bundled membership knows."""
    if membership != "sp500":
        return []
    known = max(spell.start for spell in _sp500())
    if np.datetime64(last.date()) <= known:
        return []
    return [
        f"The bundled S&P 500 membership ends on {known}, and the data run to {last:%Y-%m-%d}. "
        "Its last members are held from then on. For later changes, give universe.membership a "
        "file."
    ]


def members_on(
    frame: pd.DataFrame, frequency: Frequency, spells: Iterable[Spell]
) -> tuple[NDArray[np.bool_], list[str]]:
    """Dates by assets, and sentences on how much of the index the data cover."""
    ends = period_ends(as_days(frame.index), frequency)
    closes = ends if frequency == "daily" else np.busday_offset(ends, 0, roll="backward")
    columns = {spelling(asset): j for j, asset in enumerate(frame)} | {
        asset: j for j, asset in enumerate(frame)
    }
    quoted, members = frame.notna().to_numpy(), np.zeros(frame.shape, bool)
    seats: dict[str, NDArray[np.bool_]] = {}
    found = set()
    for spell in spells:
        rows = (ends >= spell.start) & (closes <= spell.end)
        if not rows.any():
            continue
        seats[spell.tickers[0]] = seats.get(spell.tickers[0], False) | rows
        # If the data have a company under two tickers, the later takes over at its first quote.
        for ticker in spell.tickers:
            j = columns.get(ticker, columns.get(spelling(ticker)))
            if j is not None and (quoted[:, j] & rows).any():
                listed = np.logical_or.accumulate(quoted[:, j])
                members[:, j] |= rows & listed
                rows = rows & ~listed
                found.add(spell.tickers[0])
    if not found:
        raise InputError(
            f"universe.membership: no member has data between {frame.index[0]:%Y-%m-%d} and "
            f"{frame.index[-1]:%Y-%m-%d}. Check its dates, and that it spells tickers as the data "
            f"do ({some(frame, 3)})."
        )
    if not (absent := sorted(seats.keys() - found)):
        return members, []
    coverage = (members & quoted).sum() / sum(rows.sum() for rows in seats.values())
    return members, [
        f"The data cover {len(found)} of the index's {len(seats)} members and {coverage:.1%} of "
        f"their dates in it. Missing: {some(absent)}. Members that failed or were bought are the "
        "likeliest to be missing, so some survivorship bias remains."
    ]

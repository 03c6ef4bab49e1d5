"""Tables with a row for each asset: groups, bounds, spells of membership and matrices."""

import logging
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from backtester.data.reading import vendors
from backtester.data.reading.dates import is_date, read_dates
from backtester.data.reading.header import holds_text
from backtester.data.reading.numbers import Numbers, is_number
from backtester.data.reading.table import Table, names_in
from backtester.data.reading.unpack import files_at, tables_in
from backtester.data.reading.vendors import fold
from backtester.data.settings import Reading, for_another_file
from backtester.errors import InputError
from backtester.settings import some

SEARCHED_ROWS = 30
TOTAL = re.compile(r"(?i)\b((account|grand|portfolio|sub) ?)?(totals?|summe?|gesamt)\b")
GROUPS = (
    "sector",
    "gicssector",
    "group",
    "industry",
    "category",
    "assetclass",
    "country",
    "region",
)
LOWER = ("minweight", "minweightpct", "min", "minimum", "lower", "lowerbound")
UPPER = ("maxweight", "maxweightpct", "max", "maximum", "upper", "upperbound")
STARTS = ("startdate", "start", "from", "added", "dateadded", "mbrstartdt")
ENDS = ("enddate", "end", "to", "thru", "removed", "dateremoved", "ending", "mbrenddt")


def read_groups(path: Path, reading: Reading | None = None) -> dict[str, str]:
    """Each ticker's group, from a column named like 'sector' or from the only other one."""
    table, tickers = by_ticker(path, "ticker, sector", reading)
    named = [
        j
        for j, label in enumerate(table.head[-1])
        if label and j != column_named(table, vendors.TICKERS)
    ]
    column = column_named(table, GROUPS)
    if column is None and len(named) != 1:
        raise InputError(f"{table.name}: no column gives the group. Name one 'sector' or 'group'.")
    pairs = list(
        zip(tickers, names_in(table.columns[named[0] if column is None else column]), strict=True)
    )
    groups: dict[str, str] = {}
    for row, (ticker, group) in enumerate(pairs):
        if group and groups.setdefault(ticker, group) != group:
            raise table.fault(row, f"{ticker} is in two groups. Keep one.")
    return groups


def read_bounds(
    path: Path, reading: Reading | None = None
) -> dict[str, tuple[float | None, float | None]]:
    """Each ticker's least and greatest weight. A blank is None."""
    table, tickers = by_ticker(path, "ticker, min_weight, max_weight", reading)
    columns, numbers = (
        [column_named(table, LOWER), column_named(table, UPPER)],
        Numbers(table, for_another_file(reading)),
    )
    others = [label for j, label in enumerate(table.head[-1]) if label and j not in columns]
    if None in columns and (len(others) > 1 or columns == [None, None]):
        raise InputError(f"{table.name}: name the columns ticker, min_weight and max_weight.")
    lows, highs = (
        np.full(len(tickers), np.nan) if j is None else numbers.fractions(j) for j in columns
    )
    sums, last = np.nansum([lows[:-1], highs[:-1]], axis=1), np.array([lows[-1], highs[-1]])
    adds_up = np.isclose(last, sums, rtol=0.005) & (len(tickers) > 2)
    if TOTAL.match(tickers[-1]) and (adds_up | np.isnan(last)).all():
        notice = (
            f"{table.name}: left out '{tickers[-1]}' as a total. If it is an asset, move it up."
        )
        logging.getLogger("backtester").warning(notice)
        tickers, lows, highs = tickers[:-1], lows[:-1], highs[:-1]
    _refuse_repeats(table, tickers)
    for row in np.flatnonzero(lows > highs):
        raise table.fault(row, f"{tickers[row]}'s min_weight is above its max_weight. Swap them.")
    for row in np.flatnonzero(np.fmax(abs(lows), abs(highs)) >= 2):
        raise table.fault(row, f"{tickers[row]}'s bound is 200% or more. Write 5% as 0.05 or 5%.")
    return {
        ticker: (None if np.isnan(low) else float(low), None if np.isnan(high) else float(high))
        for ticker, low, high in zip(tickers, lows, highs, strict=True)
    }


def read_spells(path: Path, reading: Reading | None = None) -> pd.DataFrame:
    """Columns ticker, start and end, both inclusive. NaT leaves a spell open on that side."""
    table, tickers = by_ticker(path, "ticker, start_date, end_date", reading)
    spells = pd.DataFrame({"ticker": tickers})
    for side, names in (("start", STARTS), ("end", ENDS)):
        if (column := column_named(table, names)) is None:
            raise InputError(
                f"{table.name}: no column is called {side}_date. Add it; its cells may be blank."
            )
        spells[side] = read_dates(table, column, for_another_file(reading))
        for row, text in enumerate(table.texts(column)):
            is_open = text in ("", "NaT", "nan", "present", *vendors.MISSING) or "9999" in text
            if not is_open and not is_date(text):
                raise table.fault(row, f"{text!r:.40} is not a date. Write it as 2024-01-31.")
    for row in np.flatnonzero(spells["start"] > spells["end"]).tolist():
        raise table.fault(row, f"{tickers[row]}'s spell ends before it starts. Swap the dates.")
    return spells


def read_matrix(path: Path, reading: Reading | None = None) -> pd.DataFrame:
    """A square matrix with the same assets along its top and down its first column."""
    for body in headed_tables(path, reading):
        first = next((j for j in range(len(body.columns)) if any(body.texts(j))), 0)
        labels = {
            j: label
            for j, label in enumerate(body.head[-1])
            if label and j > first and not holds_text(body.columns[j])
        }
        if set(labels.values()) & set(body.texts(first)):
            return _square(body, first, labels, reading)
    raise InputError(
        f"{path}: found no labelled matrix. Name the same assets along the top and down the first "
        "column."
    )


def _square(
    table: Table, first: int, labels: dict[int, str], reading: Reading | None
) -> pd.DataFrame:
    table, assets = _labelled_rows(table, first)
    if TOTAL.match(assets[-1]) and assets[-1] not in labels.values():
        table, assets = table.take(np.arange(len(assets) - 1)), assets[:-1]
    _refuse_repeats(table, assets)
    if sorted(assets) != sorted(labels.values()):
        odd = sorted(set(assets) ^ set(labels.values())) or ["a repeated column"]
        raise InputError(
            f"{table.name}: rows and columns differ by {some(odd)}. Give each asset one of each."
        )
    values = Numbers(table, for_another_file(reading)).matrix(labels)
    for row, column in np.argwhere(~np.isfinite(values)):
        raise table.fault(
            row,
            f"the cell under '{list(labels.values())[column]}' has no finite number. Fill it in.",
        )
    return pd.DataFrame(values, assets, list(labels.values()))[assets]


def headed_tables(source: Path | pd.DataFrame, reading: Reading | None) -> Iterator[Table]:
    """Each table of the file, once for each row that may be its header."""
    if isinstance(source, pd.DataFrame):
        yield Table.of_frame(source, "the DataFrame", "")
        return
    files = files_at(Path(source))
    if len(files) > 1:
        raise InputError(f"{source} stands for several files. Name one.")
    for table in tables_in(files[0], for_another_file(reading)):
        for notice in table.notices:
            logging.getLogger("backtester").warning(notice)
        starts = [0] if table.head else range(1, min(len(table.lines), SEARCHED_ROWS) + 1)
        yield from map(table.starting_at, starts if table.columns else [])


def column_named(table: Table, names: Iterable[str]) -> int | None:
    labels = [fold(label) for label in table.head[-1]]
    return next((labels.index(name) for name in names if name in labels), None)


def by_ticker(path: Path, columns: str, reading: Reading | None = None) -> tuple[Table, list[str]]:
    """The rows under a header with a column of tickers, and those. ``columns`` is for a message."""
    for body in headed_tables(path, reading):
        column = column_named(body, vendors.TICKERS)
        if column is not None and sum(map(bool, body.head[-1])) > 1:
            return _labelled_rows(body, column)
    raise InputError(
        f"{path}: found no header with a column of tickers. Start the file with: {columns}"
    )


def _labelled_rows(table: Table, column: int) -> tuple[Table, list[str]]:
    """The rows that name an asset, without comments."""
    labels = list(names_in(table.columns[column]))
    refuse_extra_cells(table, (row for row, label in enumerate(labels) if label[:1] != "#"))
    for row, label in enumerate(labels):
        if not label and any(is_number(cell) or is_date(cell) for cell in table.row(row)):
            raise table.fault(row, "it names no asset. Fill in its ticker, or delete the row.")
    rows = [i for i, label in enumerate(labels) if label not in ("", "-") and label[0] not in "#`"]
    if not rows:
        raise InputError(f"{table.name} has a header but no rows. Add a row for each asset.")
    return table.take(np.array(rows)), [labels[row] for row in rows]


def refuse_extra_cells(table: Table, rows: Iterable[int]) -> None:
    for row in rows:
        if table.widths.get(table.lines[row], 0) > len(table.columns):
            raise table.fault(
                row, "it has more cells than the header. Quote any cell that holds a separator."
            )


def _refuse_repeats(table: Table, assets: list[str]) -> None:
    for row in np.flatnonzero(pd.Index(assets).duplicated()):
        raise table.fault(row, f"duplicate asset {assets[row]}. Keep one row for each.")

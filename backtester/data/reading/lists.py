"""Tables with a row for each asset: groups, bounds, spells of membership and matrices."""

from collections.abc import Iterable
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
from backtester.data.settings import Reading
from backtester.errors import InputError
from backtester.settings import some

SEARCHED_ROWS = 30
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
LOWER = ("minweight", "min", "minimum", "lower", "lowerbound")
UPPER = ("maxweight", "max", "maximum", "upper", "upperbound")
STARTS = ("startdate", "start", "from", "added", "dateadded", "mbrstartdt")
ENDS = ("enddate", "end", "to", "thru", "removed", "dateremoved", "ending", "mbrenddt")


def read_groups(path: Path) -> dict[str, str]:
    """Each ticker's group, from a column named like 'sector' or from the only other one."""
    table, tickers = _by_ticker(path, "ticker, sector")
    named = [
        j
        for j, label in enumerate(table.head[-1])
        if label and j != _column(table, vendors.TICKERS)
    ]
    column = _column(table, GROUPS)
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


def read_bounds(path: Path) -> dict[str, tuple[float | None, float | None]]:
    """Each ticker's least and greatest weight. A blank is None."""
    table, tickers = _by_ticker(path, "ticker, min_weight, max_weight")
    columns, numbers = [_column(table, LOWER), _column(table, UPPER)], Numbers(table, Reading())
    others = [label for j, label in enumerate(table.head[-1]) if label and j not in columns]
    if None in columns and (len(others) > 1 or columns == [None, None]):
        raise InputError(f"{table.name}: name the columns ticker, min_weight and max_weight.")
    lows, highs = (
        np.full(len(tickers), np.nan) if j is None else numbers.column(j, table.head[-1][j])
        for j in columns
    )
    _refuse_repeats(table, tickers)
    for row in np.flatnonzero(lows > highs):
        raise table.fault(row, f"{tickers[row]}'s min_weight is above its max_weight. Swap them.")
    for row in np.flatnonzero(np.fmax(abs(lows), abs(highs)) >= 2):
        raise table.fault(row, f"{tickers[row]}'s bound is 200% or more. Write 5% as 0.05 or 5%.")
    return {
        ticker: (None if np.isnan(low) else float(low), None if np.isnan(high) else float(high))
        for ticker, low, high in zip(tickers, lows, highs, strict=True)
    }


def read_spells(path: Path) -> pd.DataFrame:
    """Columns ticker, start and end, both inclusive. NaT leaves a spell open on that side."""
    table, tickers = _by_ticker(path, "ticker, start_date, end_date")
    spells = pd.DataFrame({"ticker": tickers})
    for side, names in (("start", STARTS), ("end", ENDS)):
        if (column := _column(table, names)) is None:
            raise InputError(
                f"{table.name}: no column is called {side}_date. Add it; its cells may be blank."
            )
        spells[side] = read_dates(table, column, Reading())
        for row, text in enumerate(table.texts(column)):
            is_open = text in ("", "NaT", "nan", "present", *vendors.MISSING) or "9999" in text
            if not is_open and not is_date(text):
                raise table.fault(row, f"{text!r:.40} is not a date. Write it as 2024-01-31.")
    for row in np.flatnonzero(spells["start"] > spells["end"]).tolist():
        raise table.fault(row, f"{tickers[row]}'s spell ends before it starts. Swap the dates.")
    return spells


def read_matrix(path: Path) -> pd.DataFrame:
    """A square matrix with the same assets along its top and down its first column."""
    for table in _tables(path):
        for start in _header_ends(table):
            body = table.starting_at(start)
            first = next((j for j in range(len(body.columns)) if any(body.texts(j))), 0)
            labels = {
                j: label
                for j, label in enumerate(body.head[-1])
                if label and j > first and not holds_text(body.columns[j])
            }
            if set(labels.values()) & set(body.texts(first)):
                return _square(body, first, labels)
    raise InputError(
        f"{path}: found no labelled matrix. Name the same assets along the top and down the first "
        "column."
    )


def _square(table: Table, first: int, labels: dict[int, str]) -> pd.DataFrame:
    table, assets = _labelled_rows(table, first)
    _refuse_repeats(table, assets)
    if sorted(assets) != sorted(labels.values()):
        odd = sorted(set(assets) ^ set(labels.values())) or ["a repeated column"]
        raise InputError(
            f"{table.name}: rows and columns differ by {some(odd)}. Give each asset one of each."
        )
    values = Numbers(table, Reading()).matrix(labels)
    for row, column in np.argwhere(~np.isfinite(values)):
        raise table.fault(
            row,
            f"the cell under '{list(labels.values())[column]}' has no finite number. Fill it in.",
        )
    return pd.DataFrame(values, assets, list(labels.values()))[assets]


def _tables(path: Path) -> Iterable[Table]:
    files = files_at(Path(path))
    if len(files) > 1:
        raise InputError(f"{path} stands for several files. Name one.")
    return (table for table in tables_in(files[0]) if table.columns)


def _header_ends(table: Table) -> Iterable[int]:
    return [0] if table.head else range(1, min(len(table.lines), SEARCHED_ROWS) + 1)


def _column(table: Table, names: Iterable[str]) -> int | None:
    labels = [fold(label) for label in table.head[-1]]
    return next((labels.index(name) for name in names if name in labels), None)


def _by_ticker(path: Path, columns: str) -> tuple[Table, list[str]]:
    for table in _tables(path):
        for start in _header_ends(table):
            body = table.starting_at(start)
            column = _column(body, vendors.TICKERS)
            if column is not None and sum(map(bool, body.head[-1])) > 1:
                return _labelled_rows(body, column)
    raise InputError(
        f"{path}: found no header with a column of tickers. Start the file with: {columns}"
    )


def _labelled_rows(table: Table, column: int) -> tuple[Table, list[str]]:
    """The rows that name an asset, without comments and totals."""
    labels = list(names_in(table.columns[column]))
    for row, label in enumerate(labels):
        if table.widths.get(table.lines[row], 0) > len(table.columns) and not label.startswith("#"):
            raise table.fault(
                row, "it has more cells than the others. Quote any cell that holds a separator."
            )
        if not label and any(is_number(cell) or is_date(cell) for cell in table.row(row)):
            raise table.fault(row, "it names no asset. Fill in its ticker, or delete the row.")
    rows = [
        i
        for i, label in enumerate(labels)
        if label not in ("", "-", "Total") and label[0] not in "#`"
    ]
    if not rows:
        raise InputError(f"{table.name} has a header but no rows. Add a row for each asset.")
    return table.take(np.array(rows)), [labels[row] for row in rows]


def _refuse_repeats(table: Table, assets: list[str]) -> None:
    for row in np.flatnonzero(pd.Index(assets).duplicated()):
        raise table.fault(row, f"duplicate asset {assets[row]}. Keep one row for each.")

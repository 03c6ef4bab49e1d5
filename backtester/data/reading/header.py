"""What each column of a table holds, and of which asset."""

import re
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
import pandas as pd
import pyarrow as pa

from backtester.data.reading import vendors
from backtester.data.reading.body import Body
from backtester.data.reading.dates import is_written_date
from backtester.data.reading.table import Table, text_of
from backtester.data.reading.vendors import fold
from backtester.errors import InputError
from backtester.settings import some

_VALUES = vendors.FIELDS - set(vendors.OTHER_FIELDS)


@dataclass(frozen=True)
class Column:
    number: int
    asset: str
    field: str
    """As the file spells it. It is blank in a wide table, whose header names only assets."""


@dataclass(frozen=True)
class Header:
    columns: list[Column]
    ticker_column: int | None = None
    """In a long table, the column that gives each row's asset."""
    skipped: tuple[str, ...] = ()
    """Columns that are named like assets but hold no quotes."""


def header_of(body: Body, wanted: str | None) -> Header:
    """``wanted`` is a field that the user named."""
    table = body.table
    numbers = [j for j in range(len(table.columns)) if j != body.date_column]
    rows = [row for row in table.head if any(row[j] for j in numbers)]
    names = _names_row(rows, numbers, body.date_column) or [""] * len(table.columns)
    if (ticker := _ticker_column(body, names, numbers)) is not None:
        return Header([Column(j, "", names[j]) for j in numbers if j != ticker], ticker)
    field_rows = [row for row in rows if _names_fields([row[j] for j in numbers if row[j]], wanted)]
    if field_rows:
        fields, others = field_rows[-1], [row for row in rows if row not in field_rows]
        if rows[-1] in others:
            fields = list(accumulate(fields, _spanning))
        numbers = [j for j in numbers if fields[j] and (field_rows[-1][j] or rows[-1][j])]
        assets = _assets_row(table, others, fields, numbers) or [table.asset] * len(fields)
        return Header([Column(j, assets[j], fields[j]) for j in numbers])
    pairs = {j: _asset_and_field(names[j]) for j in numbers if names[j]}
    columns = [Column(j, *pair) for j, pair in pairs.items() if pair]
    if 2 * len(columns) > len(pairs) and any(fold(each.field) in _VALUES for each in columns):
        return Header(columns, None, tuple(names[j] for j, pair in pairs.items() if not pair))
    return _wide(body, names, numbers)


def is_empty(column: pa.ChunkedArray) -> bool:
    cells = column.drop_null()
    return len(cells) == 0 or not (
        text_of(cells[0].as_py()) or any(map(text_of, cells.unique().to_pylist()))
    )


def holds_text(column: pa.ChunkedArray) -> bool:
    """Whether most of its first cells are words or dates."""
    if column.type != pa.string():
        return False
    if len(column) and (column[-1].as_py() or "").lstrip("-").replace(".", "", 1).isdigit():
        return False
    cells = [text_of(cell) for cell in column.drop_null()[:50].to_pylist()]
    marks = {"", "nan", "NaN", *vendors.MISSING}
    cells = [cell for cell in cells if cell not in marks and not cell.startswith("#")]
    words = sum(
        is_written_date(cell) or not re.search(r"\d", cell) or bool(re.match(r"[A-Z]\w*$", cell))
        for cell in cells
    )
    return 2 * words > len(cells)


def _names_row(rows: list[list[str]], numbers: list[int], date_column: int) -> list[str] | None:
    """The row that names the dates, unless it cannot tell the other columns apart."""

    def merit(row: list[str]) -> tuple[bool, bool, int]:
        labels, corner = len({row[j] for j in numbers} - {"", "-"}), fold(row[date_column])
        enough = labels >= min(2, len(numbers))
        return enough and corner in vendors.DATES, enough and corner in vendors.TICKERS, labels

    return max(reversed(rows), key=merit, default=None)


def _ticker_column(body: Body, names: list[str], numbers: list[int]) -> int | None:
    columns = body.table.columns
    days = body.days[:100_000].view(np.int64)
    repeats = len(pd.unique(days)) < 0.75 * len(days)
    named = sorted(
        (vendors.TICKERS[fold(names[j])], j) for j in numbers if fold(names[j]) in vendors.TICKERS
    )
    for _, j in named:
        # ID, RIC and CODE have been tickers too, and then they head prices.
        is_key = repeats or holds_text(columns[j]) or len(columns[j].unique()) == 1
        if is_key and not is_empty(columns[j]):
            return j
    return next((j for j in numbers if holds_text(columns[j])), None) if repeats else None


def _could_be_ticker(label: str) -> bool:
    """OPEN, LOW and RET are tickers as well as fields."""
    return len(label) < 5 and label.isupper()


def _names_fields(labels: list[str], wanted: str | None) -> bool:
    known = {label for label in labels if fold(label) in vendors.FIELDS}
    values = [label for label in known if fold(label) in _VALUES]
    if (wanted and fold(wanted) in map(fold, labels)) or not all(map(_could_be_ticker, values)):
        return True
    return 2 * len(known) > len(set(labels)) and (bool(values) or len(known) > 2)


def _assets_row(
    table: Table, rows: list[list[str]], fields: list[str], numbers: list[int]
) -> list[str] | None:
    """The row that tells apart the columns of one field. A name may span several columns."""
    repeated = len({fields[j] for j in numbers}) < len(numbers)
    for row in sorted(rows, key=lambda row: fold(row[0]) in vendors.TICKERS)[::-1]:
        spans = list(accumulate(row, _spanning))
        if repeated and len({(spans[j], fields[j]) for j in numbers}) == len(numbers):
            return spans
        # One name over every field is an asset's, but below them it is a unit.
        is_name = fold(row[0]) in vendors.TICKERS or row is not table.head[-1]
        if not repeated and is_name and len({row[j] for j in numbers}) == 1 and row[numbers[0]]:
            return spans
    return None


def _spanning(left: str, cell: str) -> str:
    return cell or left


def _asset_and_field(label: str) -> tuple[str, str] | None:
    """The parts of a label such as AAPL.Adjusted, Close_AAPL or ('Close', 'AAPL')."""
    bare = label.strip("()' ")
    cuts = [
        (bare[: cut.start()], bare[cut.end() :]) for cut in re.finditer(r"[ ._:|,'-]+", bare[:80])
    ]
    pairs = [
        each for each in (*cuts, *(cut[::-1] for cut in cuts)) if fold(each[1]) in vendors.FIELDS
    ]
    return max(pairs, key=lambda pair: (not _could_be_ticker(pair[1]), len(pair[1])), default=None)


def _wide(body: Body, names: list[str], numbers: list[int]) -> Header:
    table, columns, skipped = body.table, [], []
    for j in numbers:
        if (j < body.date_column and _counts_rows(table.texts(j))) or (
            not names[j] and is_empty(table.columns[j])
        ):
            continue
        calendar = fold(names[j]) in vendors.CALENDAR_PARTS and not names[j].isupper()
        if calendar or holds_text(table.columns[j]):
            skipped.append(names[j] or f"column {j + 1}")
        else:
            columns.append(Column(j, names[j], ""))
    unnamed = [column.number + 1 for column in columns if not column.asset]
    if unnamed and len(columns) > 1:
        raise InputError(
            f"{table.name}: column {some(unnamed)} has no name. Put each asset's name above its "
            "column."
        )
    return Header(
        [Column(unnamed[0] - 1, table.asset, "")] if unnamed else columns, None, tuple(skipped)
    )


def _counts_rows(cells: list[str]) -> bool:
    return cells[:1] in (["0"], ["1"]) and cells == [
        str(int(cells[0]) + i) for i in range(len(cells))
    ]

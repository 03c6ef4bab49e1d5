"""What each column of a table holds, and of which asset."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np
import pandas as pd
import pyarrow as pa

from backtester.errors import InputError
from backtester.io.body import Body
from backtester.io.dates import is_written_date
from backtester.io.table import Table, text_of
from backtester.io.vendors import labels as vendors
from backtester.io.vendors.labels import fold
from backtester.settings import some

_QUOTES = {*vendors.PRICES, *vendors.UNADJUSTED_PRICES, *vendors.RETURNS}
_DATASTREAM_CODE = re.compile(rf"(.*\S)\(({'|'.join(vendors.DATASTREAM)})(?:#\w)?\)(?:~\S+)?")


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

    def named(self, names: Collection[str]) -> Column | None:
        return next((each for each in self.columns if fold(each.field) in names), None)


def header_of(body: Body, wanted: Collection[str]) -> Header:
    """``wanted`` are the folded fields that are sought, other than prices and returns."""
    table = body.table
    failed = {
        j for row in table.head if "#ERROR" in row for j, x in enumerate(row) if x == "#ERROR"
    }
    numbers = [j for j in range(len(table.columns)) if j != body.date_column and j not in failed]
    header = _header(body, numbers, wanted)
    return replace(
        header, skipped=(*header.skipped, *(f"#ERROR in column {j + 1}" for j in failed))
    )


def _header(body: Body, numbers: list[int], wanted: Collection[str]) -> Header:
    table = body.table
    rows = [row for row in table.head if any(row[j] for j in numbers)]
    names = _names_row(rows, numbers, body.date_column) or [""] * len(table.columns)
    if (ticker := _ticker_column(body, names, numbers, wanted)) is not None:
        return Header([Column(j, "", names[j]) for j in numbers if j != ticker], ticker)
    if coded := _datastream_codes(rows, numbers):
        words = [each for each in coded if holds_text(table.columns[each.number])]
        return Header(
            [each for each in coded if each not in words], None, tuple(each.asset for each in words)
        )
    rows = [
        [vendors.DATASTREAM.get(cell, cell) for cell in row] if row[0] == "Field" else row
        for row in rows
    ]
    field_rows = [row for row in rows if _names_fields(table, row, numbers, wanted)]
    if field_rows:
        fields, others = field_rows[-1], [row for row in rows if row not in field_rows]
        if rows[-1] in others:
            fields = list(accumulate(fields, _spanning))
        numbers = [j for j in numbers if fields[j] and (field_rows[-1][j] or rows[-1][j])]
        assets = _assets_row(table, others, fields, numbers) or [table.asset] * len(fields)
        return Header([Column(j, assets[j], fields[j]) for j in numbers])
    return _joined_names(table, names, numbers, wanted) or _wide(body, names, numbers)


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
    cells = [cell for cell in cells if cell not in marks and not cell.startswith(("#", "$$ER"))]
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


def _ticker_column(
    body: Body, names: list[str], numbers: list[int], wanted: Collection[str]
) -> int | None:
    columns = body.table.columns
    days = body.days[:100_000].view(np.int64)
    repeats = len(pd.unique(days)) < 0.75 * len(days)
    named = sorted(
        (vendors.TICKERS[fold(names[j])], j) for j in numbers if fold(names[j]) in vendors.TICKERS
    )
    for _, j in named:
        # ID, RIC and CODE have been tickers too, and then they head prices.
        is_key = repeats or holds_text(columns[j]) or len(columns[j].unique()) == 1
        is_key |= not _could_be_ticker(names[j]) and any(fold(name) in wanted for name in names)
        if is_key and not is_empty(columns[j]):
            return j
    return next((j for j in numbers if holds_text(columns[j])), None) if repeats else None


def _could_be_ticker(label: str) -> bool:
    """OPEN, LOW and RET are tickers as well as fields."""
    return len(label) < 5 and label.isupper()


def _names_fields(
    table: Table, row: list[str], numbers: list[int], wanted: Collection[str]
) -> bool:
    """Whether the row names fields. One name such as Price among unknown ones is an asset's."""
    labels = {row[j] for j in numbers} - {""}
    known = {label for label in labels if fold(label) in vendors.FIELDS or fold(label) in wanted}
    if not known:
        return False
    values = {label for label in known if fold(label) in _QUOTES or fold(label) in wanted}
    words = {label for label in known if not _could_be_ticker(label)}
    if any(fold(label) in wanted for label in words) or any(
        fold(label) not in vendors.ALSO_NAMES for label in values & words
    ):
        return True
    unknown = {row[j] for j in numbers if row[j] not in known and not holds_text(table.columns[j])}
    unknown -= {""}
    # In Date, Price, LOW the capitals are a ticker's; in DATE, PRICE, LOW they need not be.
    has_tickers = words != known and not all(map(str.isupper, words))
    if words and words <= values and (has_tickers or (wanted and words == known)):
        return False
    if len(known) == len(values):
        # Two plain prices, such as nav and Price, are two assets.
        plain = {label for label in known if fold(label) in vendors.ALSO_NAMES}
        prices = [label for label in plain if fold(label) in vendors.PRICES]
        return not unknown and not 1 < len(prices) == len(numbers)
    if values & words and len(words - values) > 1:
        return True
    return len(known) > len(unknown) and (bool(values) or len(known) > 2)


def _datastream_codes(rows: list[list[str]], numbers: list[int]) -> list[Column]:
    """The columns under codes such as U:IBM(RI). The market's prefix stays only if it must."""
    for row in rows:
        codes = {j: _DATASTREAM_CODE.fullmatch(row[j]) for j in numbers if row[j]}
        if 2 * sum(map(bool, codes.values())) >= len(codes):
            found = {j: code.groups() if code else (row[j], "P") for j, code in codes.items()}
            short = {name: re.sub(r"^[A-Z]:|^@", "", name) for name, _ in found.values()}
            clash = len(set(short.values())) < len(short)
            return [
                Column(j, name if clash else short[name], vendors.DATASTREAM[field])
                for j, (name, field) in found.items()
            ]
    return []


def _joined_names(
    table: Table, names: list[str], numbers: list[int], wanted: Collection[str]
) -> Header | None:
    """Columns named like AAPL.Close. An asset's bare name beside them is its plain price."""
    pairs = {j: _asset_and_field(names[j]) for j in numbers if names[j]}
    assets = {
        pair[0] for pair in pairs.values() if pair and fold(pair[1]) in vendors.ADJUSTED_PRICES
    }
    pairs |= {j: (names[j], "Price") for j in pairs if names[j] in assets}
    columns = [Column(j, *pair) for j, pair in pairs.items() if pair]
    others = [j for j, pair in pairs.items() if not pair]
    values = {fold(each.field) for each in columns} & {*_QUOTES, *wanted}
    if len(columns) <= len(others) or not values:
        return None
    may_be_names = {fold(each.field) for each in columns} <= set(vendors.ALSO_NAMES)
    if may_be_names and not all(holds_text(table.columns[j]) for j in others):
        return None
    return Header(columns, None, tuple(names[j] for j in others))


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
    if label.isalnum():
        return None
    bare = re.sub(r"(?<=[ ._(])[Aa]dj$", "adjusted", label.strip("()' "))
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
        if (calendar and all(map(str.isdigit, table.texts(j, 50)))) or holds_text(table.columns[j]):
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

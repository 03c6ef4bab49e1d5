"""What each column of a table of dated rows holds, and of which asset."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
import pandas as pd
import pyarrow as pa

from backtester.errors import InputError
from backtester.io.body import Body
from backtester.io.settings import Reading
from backtester.io.table import Table
from backtester.io.vendors import layouts_of
from backtester.io.vendors.labels import (
    ALSO_NAMES,
    CALENDAR_PARTS,
    DATES,
    QUOTES,
    ROLES,
    TICKERS,
    fold,
)
from backtester.io.vendors.terminals import DATASTREAM, DATASTREAM_CODE
from backtester.settings import some

STATED = "stated"
"""The role of the column that the user named, if its label has no other."""


@dataclass(frozen=True)
class Column:
    number: int
    asset: str
    """Blank in a long table."""
    label: str = ""
    """The field, as the file spells it. Blank in a wide table, whose header names only assets."""
    role: str = ""
    unit: str = ""
    """If a vendor's layout declares one."""


@dataclass(frozen=True)
class Header:
    columns: list[Column]
    ticker_column: int | None = None
    """In a long table, the column that gives each row's asset."""
    skipped: tuple[str, ...] = ()
    """Columns that are named like assets but hold no quotes."""


class Labels:
    """The roles of one row's labels: as a vendor's layout declares, or else as commonly used."""

    def __init__(self, row: list[str], stated: str | None) -> None:
        self.row, self.is_declared = row, False
        self.roles = [ROLES.get(fold(label), "") for label in row]
        self.units = [""] * len(row)
        for layout, roles in layouts_of(row, "quotes"):
            for number, role in roles.items():
                self.roles[number] = role
                self.units[number] = layout.units.get(role, self.units[number])
                self.is_declared |= len(layout.header) > 1
        self.stated = [j for j, label in enumerate(row) if stated and fold(label) == fold(stated)]
        for number in self.stated:
            self.roles[number] = self.roles[number] or STATED

    def column(self, number: int, asset: str) -> Column:
        return Column(number, asset, self.row[number], self.roles[number], self.units[number])


def header_of(body: Body, sought: Collection[str], reading: Reading) -> Header:
    """``sought`` are the roles that are wanted, other than prices and returns."""
    table, stated = body.table, reading.column
    failed = [
        j for row in table.head if "#ERROR" in row for j, x in enumerate(row) if x == "#ERROR"
    ]
    numbers = [j for j in range(len(table.columns)) if j != body.date_column and j not in failed]
    skipped = tuple(f"#ERROR in column {j + 1}" for j in dict.fromkeys(failed))
    rows = [row for row in table.head if any(row[j] for j in numbers)]
    names = Labels(_names_row(rows, numbers, body.date_column) or [""] * len(table.columns), stated)
    if (ticker := _ticker_column(body, names, numbers, sought)) is not None:
        return Header([names.column(j, "") for j in numbers if j != ticker], ticker, skipped)
    pairs = _datastream_codes(table, rows, numbers)
    pairs = pairs or _row_of_fields(table, rows, numbers, sought, reading)
    if pairs := pairs or _joined_names(names.row, numbers, sought, stated):
        fields = Labels([pairs.get(j, ("", ""))[1] for j in range(len(names.row))], stated)
        skipped += tuple(names.row[j] for j in numbers if j not in pairs and names.row[j])
        return Header([fields.column(j, asset) for j, (asset, _) in pairs.items()], None, skipped)
    return _wide(body, names.row, numbers, skipped)


def _names_row(rows: list[list[str]], numbers: list[int], date_column: int) -> list[str] | None:
    """The row that names the dates, unless it cannot tell the other columns apart."""

    def merit(row: list[str]) -> tuple[bool, bool, int]:
        labels, corner = len({row[j] for j in numbers} - {"", "-"}), fold(row[date_column])
        enough = labels >= min(2, len(numbers))
        return enough and corner in DATES, enough and corner in TICKERS, labels

    return max(reversed(rows), key=merit, default=None)


def _ticker_column(
    body: Body, names: Labels, numbers: list[int], sought: Collection[str]
) -> int | None:
    """A label alone does not make one, since ID, RIC and Stock can also head prices."""
    table, days = body.table, body.days[:100_000].view(np.int64)
    repeats = len(pd.unique(days)) < 0.75 * len(days)
    has_values = bool(names.stated) or any(role in sought for role in names.roles)
    named = [j for j in numbers if fold(names.row[j]) in TICKERS or names.roles[j] == "ticker"]
    if table.is_frame and not repeats:
        named = [j for j in named if not pa.types.is_floating(table.columns[j].type)]
    for j in sorted(named, key=lambda j: TICKERS.get(fold(names.row[j]), -1)):
        is_key = repeats or table.holds_text(j) or len(table.columns[j].unique()) == 1
        if (is_key or (has_values and not _could_be_ticker(names.row[j]))) and not table.is_empty(
            j
        ):
            return j
    return next(filter(table.holds_text, numbers), None) if repeats else None


def _could_be_ticker(label: str) -> bool:
    """OPEN, LOW and RET are tickers as well as fields."""
    return len(label) < 5 and label.isupper()


def _are_fields(
    table: Table, labels: Labels, numbers: list[int], sought: Collection[str], reading: Reading
) -> bool:
    """Whether a row's labels are fields, and not assets. A file that could be either is refused."""
    row, roles = labels.row, labels.roles
    known = {row[j]: roles[j] for j in numbers if roles[j] not in ("", "currency")}
    values = {label: role for label, role in known.items() if role in (*QUOTES, *sought)}
    values |= {row[j]: roles[j] for j in labels.stated}
    words = {label for label in known if not _could_be_ticker(label)}
    if not (values or labels.is_declared) or (table.is_frame and not words):
        return False
    if any(fold(x) not in ALSO_NAMES or x == reading.column for x in words.intersection(values)):
        return True
    unknown = {
        row[j] for j in numbers if row[j] and row[j] not in known and not table.holds_text(j)
    }
    if table.is_frame and (unknown or len(numbers) == len(table.head) == 1):
        return False
    # Beside CLOSE, VOL is a field. Beside Close, it is a ticker.
    others = (known.keys() if words and all(map(str.isupper, words)) else words) - values.keys()
    if labels.is_declared or (others and not unknown):
        return True
    if others:
        raise InputError(
            f"{table.name}: {some(sorted({*values, *others}))} may be fields of one asset, or "
            f"assets like {some(sorted(unknown), 3)}. If they are assets, rename "
            f"{some(sorted(others))}. Otherwise: "
            + reading.remedy("column", f"one of {some(values)}")
        )
    is_one_of_each = len(set(values.values())) == len(known) and (
        len(known) == 1 or words == {*known}
    )
    return is_one_of_each and not unknown


def _row_of_fields(
    table: Table,
    rows: list[list[str]],
    numbers: list[int],
    sought: Collection[str],
    reading: Reading,
) -> dict[int, tuple[str, str]]:
    """Each column's asset and field, if a row names fields. A name may span several columns."""
    rows = [[DATASTREAM.get(x, x) for x in row] if row[0] == "Field" else row for row in rows]
    found = [
        x for x in rows if _are_fields(table, Labels(x, reading.column), numbers, sought, reading)
    ]
    if not found:
        return {}
    fields, others = found[-1], [row for row in rows if row not in found]
    fields = _spanning(fields) if rows[-1] in others else fields
    numbers = [j for j in numbers if fields[j] and (found[-1][j] or rows[-1][j])]
    repeated = len({fields[j] for j in numbers}) < len(numbers)
    for row in sorted(others, key=lambda row: fold(row[0]) in TICKERS)[::-1]:
        assets = _spanning(row)
        tells_apart = len({(assets[j], fields[j]) for j in numbers}) == len(numbers)
        # One name over every field is an asset's, but below them it is a unit.
        is_name = fold(row[0]) in TICKERS or row is not table.head[-1] or table.is_frame
        is_one = len({row[j] for j in numbers}) == 1 and row[numbers[0]]
        if tells_apart if repeated else is_name and is_one:
            return {j: (assets[j], fields[j]) for j in numbers}
    return {j: (table.asset, fields[j]) for j in numbers}


def _spanning(row: list[str]) -> list[str]:
    names: Iterable[str] = accumulate(row, lambda left, cell: cell or left)
    return list(names)


def _datastream_codes(
    table: Table, rows: list[list[str]], numbers: list[int]
) -> dict[int, tuple[str, str]]:
    """The columns under codes such as U:IBM(RI). The market's prefix stays only if it must."""
    for row in rows:
        codes = {j: DATASTREAM_CODE.fullmatch(row[j]) for j in numbers if row[j]}
        if 2 * sum(map(bool, codes.values())) >= len(codes):
            found = {j: code.groups() if code else (row[j], "P") for j, code in codes.items()}
            short = {name: re.sub(r"^[A-Z]:|^@", "", name) for name, _ in found.values()}
            clash = len(set(short.values())) < len(short)
            return {
                j: (name if clash else short[name], DATASTREAM[field])
                for j, (name, field) in found.items()
                if not table.holds_text(j)
            }
    return {}


def _joined_names(
    names: list[str], numbers: list[int], sought: Collection[str], stated: str | None
) -> dict[int, tuple[str, str]]:
    """Columns named like AAPL.Close, if all are, or if most are and cannot be names of assets."""
    named = [j for j in numbers if names[j]]
    pairs = {j: pair for j in named if (pair := _asset_and_field(names[j]))}
    roles = {j: ROLES[fold(field)] for j, (_, field) in pairs.items()}
    # An asset's bare name beside its adjusted price is its plain price.
    adjusted = {pairs[j][0] for j in pairs if roles[j] in ("adjusted_price", "total_return_index")}
    pairs |= {j: (names[j], "Price") for j in named if names[j] in adjusted}
    has_values = not {*QUOTES, *sought}.isdisjoint(roles.values()) or any(
        field == stated for _, field in pairs.values()
    )
    has_twins = len({asset for asset, _ in pairs.values()}) < len(pairs)
    is_joined = len(pairs) == len(named) or (
        (has_twins or adjusted) and 2 * len(pairs) > len(named)
    )
    return dict(sorted(pairs.items())) if has_values and is_joined else {}


def _asset_and_field(label: str) -> tuple[str, str] | None:
    """The parts of a label such as AAPL.Adjusted, Close_AAPL or ('Close', 'AAPL')."""
    if label.isalnum():
        return None
    bare = re.sub(r"(?<=[ ._(])[Aa]dj$", "adjusted", label.strip("()' "))
    cuts = [(bare[: x.start()], bare[x.end() :]) for x in re.finditer(r"[ ._:|,'-]+", bare[:80])]
    pairs = [each for each in (*cuts, *(cut[::-1] for cut in cuts)) if fold(each[1]) in ROLES]
    return max(pairs, key=lambda pair: (not _could_be_ticker(pair[1]), len(pair[1])), default=None)


def _wide(body: Body, names: list[str], numbers: list[int], skipped: tuple[str, ...]) -> Header:
    table, columns = body.table, []
    for j in numbers:
        if (j < body.date_column and _counts_rows(table.texts(j))) or (
            not names[j] and table.is_empty(j)
        ):
            continue
        is_calendar = fold(names[j]) in CALENDAR_PARTS and not names[j].isupper()
        if (is_calendar and all(map(str.isdigit, table.texts(j, 50)))) or table.holds_text(j):
            skipped += (names[j] or f"column {j + 1}",)
        else:
            columns.append(Column(j, names[j] or table.asset))
    if (unnamed := [x.number + 1 for x in columns if not names[x.number]]) and len(columns) > 1:
        raise InputError(
            f"{table.name}: column {some(unnamed)} has no name. Put each asset's name above its "
            "column."
        )
    return Header(columns, None, skipped)


def _counts_rows(cells: list[str]) -> bool:
    return any(cells == [str(first + i) for i in range(len(cells))] for first in (0, 1))

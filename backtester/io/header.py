"""What each column of a table of dated rows holds, and of which asset."""

import re
from collections.abc import Collection
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from backtester.errors import InputError
from backtester.io.settings import Reading
from backtester.io.table import Table
from backtester.io.vendors import labels, layouts_of
from backtester.io.vendors.labels import ALSO_NAMES, DATES, QUOTES, ROLES, TICKERS, fold
from backtester.io.vendors.terminals import DATASTREAM, DATASTREAM_CODE
from backtester.settings import some

Pairs = dict[int, tuple[str, str]]
"""By column: its asset and its field."""


class Column(NamedTuple):
    number: int
    asset: str
    """The asset's name, which is blank in a long table."""
    label: str = ""
    """The field, as the file spells it. Blank in a wide table, whose header names only assets."""
    role: str = ""
    unit: str = ""
    """The unit, if a vendor's layout declares one."""


class Header:
    """The columns of a dated table. ``sought`` are roles that are wanted other than quotes."""

    def __init__(self, table: Table, sought: Collection[str], reading: Reading) -> None:
        self.table, self.reading = table, reading
        self.sought, self.wanted = {*sought, "stated"}, {*sought, "stated", *QUOTES}
        failed = {j for row in table.head for j, cell in enumerate(row) if cell == "#ERROR"}
        self.skipped = [f"#ERROR in column {j + 1}" for j in sorted(failed)]
        """Columns that are named like assets but hold no quotes."""
        self.numbers = sorted({*range(len(table.columns))} - {table.date_column, *failed})
        self.rows = [row for row in table.head if any(row[j] for j in self.numbers)]
        self.names = max(reversed(self.rows), key=self._merit, default=[""] * len(table.columns))
        self.ticker_column = self._ticker_column()
        """In a long table, the column that gives each row's asset."""

    def columns(self) -> list[Column]:
        if self.ticker_column is not None:
            pairs = {j: ("", self.names[j]) for j in self.numbers}
            return [each for each in self._with_roles(pairs) if each.number != self.ticker_column]
        if pairs := self._datastream_codes() or self._row_of_fields() or self._joined_names():
            self.skipped += [
                self.names[j] for j in self.numbers if j not in pairs and self.names[j]
            ]
            return self._with_roles(pairs)
        return self._wide()

    def _with_roles(self, pairs: Pairs) -> list[Column]:
        """Roles as a vendor's layout declares them, or else as the labels are commonly used."""
        declared: dict[int, tuple[str, str]] = {}
        header = [*(label for _, label in pairs.values()), self.names[self.table.date_column]]
        for layout, roles in layouts_of(header, "quotes"):
            for place, role in roles.items():
                declared[place] = role, layout.units.get(role) or declared.get(place, ("", ""))[1]
        columns = []
        for place, (number, (asset, label)) in enumerate(pairs.items()):
            common = ROLES.get(fold(label), "stated" if self._is_stated(label) else "")
            columns.append(Column(number, asset, label, *declared.get(place, (common, ""))))
        return columns

    def _is_stated(self, label: str) -> bool:
        return bool(self.reading.column and fold(label) == fold(self.reading.column))

    def _merit(self, row: list[str]) -> tuple[bool, bool, int]:
        """A row's rank as the header: it should name the dates and tell the columns apart."""
        count = len({row[j] for j in self.numbers} - {"", "-"})
        corner = fold(row[self.table.date_column]) if count >= min(2, len(self.numbers)) else ""
        return corner in DATES, corner in TICKERS, count

    def _ticker_column(self) -> int | None:
        """The column of tickers. Its label is not enough, since ID and Stock can head prices."""
        table, days = self.table, self.table.days[:100_000].view(np.int64)
        repeats = len(pd.unique(days)) < 0.75 * len(days)
        columns = self._with_roles({j: ("", self.names[j]) for j in self.numbers})
        has_values = any(x.role in self.sought or self._is_stated(x.label) for x in columns)
        named = [x for x in columns if fold(x.label) in TICKERS or x.role == "ticker"]
        for j, _, label, *_ in sorted(named, key=lambda x: TICKERS.get(fold(x.label), -1)):
            if table.is_frame and not repeats and pa.types.is_floating(table.columns[j].type):
                continue
            is_key = repeats or table.holds_text(j) or len(table.columns[j].unique()) == 1
            if (is_key or (has_values and not _could_be_ticker(label))) and not table.is_empty(j):
                return j
        return next(filter(table.holds_text, self.numbers), None) if repeats else None

    def _are_fields(self, row: list[str]) -> bool:
        """Whether a row's labels are fields, not assets. A row that could be either is refused."""
        table, columns = self.table, self._with_roles({j: ("", row[j]) for j in self.numbers})
        known = {x.label: x.role for x in columns if x.role not in ("", "currency")}
        values = {x: role for x, role in known.items() if role in self.wanted or self._is_stated(x)}
        words = {label for label in known if not _could_be_ticker(label)}
        is_declared = any(len(layout.header) > 1 for layout, _ in layouts_of(row, "quotes"))
        if not (values or is_declared) or (table.is_frame and not words):
            return False
        if any(fold(x) not in ALSO_NAMES or x == self.reading.column for x in words & {*values}):
            return True
        unknown = {x.label for x in columns if not (x.label in known or table.holds_text(x.number))}
        unknown.discard("")
        if table.is_frame and (unknown or len(self.numbers) == len(table.head) == 1):
            return False
        # Beside CLOSE, VOL is a field. Beside Close, it is a ticker.
        others = (known.keys() if words and all(map(str.isupper, words)) else words) - values.keys()
        if others and unknown and not is_declared:
            raise InputError(
                f"{table.name}: {some(sorted({*values, *others}))} may be fields of one asset, or "
                f"assets like {some(sorted(unknown), 3)}. If they are assets, rename "
                f"{some(sorted(others))}. Otherwise: "
                + self.reading.remedy("column", f"one of {some(values)}")
            )
        one_of_each = len({*values.values()}) == len(known) and len(known) in (1, len(words))
        return is_declared or bool(others) or (one_of_each and not unknown)

    def _row_of_fields(self) -> Pairs:
        """The pairs from a header row of fields. A name may span several columns."""
        table = self.table
        rows = [[DATASTREAM.get(x, x) for x in y] if y[0] == "Field" else y for y in self.rows]
        if not (found := list(filter(self._are_fields, rows))):
            return {}
        others = [row for row in rows if row not in found]
        fields = _spanning(found[-1]) if rows[-1] in others else found[-1]
        numbers = [j for j in self.numbers if fields[j] and (found[-1][j] or rows[-1][j])]
        repeated = len({fields[j] for j in numbers}) < len(numbers)
        for row in sorted(others, key=lambda row: fold(row[0]) in TICKERS)[::-1]:
            assets = _spanning(row)
            pairs = {j: (assets[j], fields[j]) for j in numbers}
            # One name over every field is an asset's, but below them it is a unit.
            is_name = fold(row[0]) in TICKERS or row is not table.head[-1] or table.is_frame
            is_one = len({row[j] for j in numbers}) == 1 and row[numbers[0]]
            if len({*pairs.values()}) == len(pairs) if repeated else is_name and is_one:
                return pairs
        return {j: (table.asset, fields[j]) for j in numbers}

    def _datastream_codes(self) -> Pairs:
        """The pairs from codes such as U:IBM(RI). The prefix U: stays only to tell assets apart."""
        for row in self.rows:
            codes = {j: DATASTREAM_CODE.fullmatch(row[j]) for j in self.numbers if row[j]}
            if 2 * sum(map(bool, codes.values())) >= len(codes):
                found = {j: code.groups() if code else (row[j], "P") for j, code in codes.items()}
                short = {name: re.sub(r"^[A-Z]:|^@", "", name) for name, _ in found.values()}
                clash = len(set(short.values())) < len(short)
                return {
                    j: (name if clash else short[name], DATASTREAM[field])
                    for j, (name, field) in found.items()
                    if not self.table.holds_text(j)
                }
        return {}

    def _joined_names(self) -> Pairs:
        """The pairs from names like AAPL.Close, if all are so, or most are and share assets."""
        named = {j: self.names[j] for j in self.numbers if self.names[j]}
        pairs = {j: pair for j, name in named.items() if (pair := _asset_and_field(name))}
        columns = self._with_roles(pairs)
        # An asset's bare name beside its adjusted price is its plain price.
        adjusted = {each.asset for each in columns if each.role in labels.ADJUSTED}
        pairs |= {j: (name, "Price") for j, name in named.items() if name in adjusted}
        has_values = any(x.role in self.wanted or self._is_stated(x.label) for x in columns)
        has_twins = adjusted or len({asset for asset, _ in pairs.values()}) < len(pairs)
        is_joined = len(pairs) == len(named) or (has_twins and 2 * len(pairs) > len(named))
        return dict(sorted(pairs.items())) if has_values and is_joined else {}

    def _wide(self) -> list[Column]:
        table, names, columns = self.table, self.names, []
        for j in self.numbers:
            counts_rows = j < table.date_column and _counts_up(table.texts(j))
            if counts_rows or (not names[j] and table.is_empty(j)):
                continue
            is_calendar = fold(names[j]) in labels.CALENDAR_PARTS and not names[j].isupper()
            if (is_calendar and all(map(str.isdigit, table.texts(j, 50)))) or table.holds_text(j):
                self.skipped.append(names[j] or f"column {j + 1}")
            else:
                columns.append(Column(j, names[j] or table.asset))
        if (unnamed := [x.number + 1 for x in columns if not names[x.number]]) and len(columns) > 1:
            raise InputError(
                f"{table.name}: column {some(unnamed)} has no name. Put each asset's name above "
                "its column."
            )
        return columns


def _could_be_ticker(label: str) -> bool:
    """Whether a label is written like a ticker, as the fields OPEN, LOW and RET can be."""
    return len(label) < 5 and label.isupper()


def _spanning(row: list[str]) -> list[str]:
    return list(accumulate(row, lambda left, cell: cell or left, initial=""))[1:]


def _asset_and_field(label: str) -> tuple[str, str] | None:
    """The parts of a label such as AAPL.Adjusted, Close_AAPL or ('Close', 'AAPL')."""
    if label.isalnum():
        return None
    bare = re.sub(r"(?<=[ ._(])[Aa]dj$", "adjusted", label.strip("()' "))
    cuts = [(bare[: x.start()], bare[x.end() :]) for x in re.finditer(r"[ ._:|,'-]+", bare[:80])]
    pairs = [each for each in (*cuts, *(cut[::-1] for cut in cuts)) if fold(each[1]) in ROLES]
    return max(pairs, key=lambda pair: (not _could_be_ticker(pair[1]), len(pair[1])), default=None)


def _counts_up(cells: list[str]) -> bool:
    return any(cells == [str(first + i) for i in range(len(cells))] for first in (0, 1))

"""Numbers, however they are written."""

import re
from collections.abc import Mapping
from functools import cache, cached_property
from typing import SupportsInt

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from backtester.errors import InputError
from backtester.io.settings import Reading
from backtester.io.table import Table
from backtester.io.vendors.labels import MISSING, SPREADSHEET_ERROR

Values = NDArray[np.float64]

_DECORATION = r"""^[A-Z]{3} | [A-Z]{2}[A-Zp]$|p$|(US|[ACR]|HK)?\p{Sc}|[\s'’"\x00]"""
_MARKS = {"point": (".", ","), "comma": (",", ".")}
_ENOUGH_VOTES = 200


def is_number(text: str) -> bool:
    return bool(re.fullmatch(r"\W{0,3}\d[\d.,' ]*([eE][-+]?\d+)?\W{0,3}", text))


def says_percent(label: str) -> bool:
    return bool(re.search(r"(?i)%|per ?cent|pct", label))


def typical_size(values: Values) -> float:
    """The median size of the non-zero values, from a sample if there are many."""
    sizes = np.abs(values[:: len(values) // 500 + 1])
    sizes = sizes[sizes > 0]
    return float(np.median(sizes)) if len(sizes) else 0.0


def _pattern(decimal: str, thousands: str) -> str:
    whole = rf"\d*|[1-9]\d{{0,2}}([{thousands}]\d{{2,3}})*[{thousands}]\d{{3}}"
    return rf"^[-+]?({whole})([{decimal}]\d*)?([eE][-+]?\d+)?%?$"


def _bare(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Texts without currencies and spaces, and with a minus sign in front."""
    if not pc.all(pc.string_is_ascii(column)).as_py():
        column = pc.replace_substring_regex(pc.utf8_normalize(column, "NFKC"), "[−–]", "-")
    column = pc.replace_substring_regex(column, _DECORATION, "")
    return pc.replace_substring_regex(column, r"^\((.+)\)$|^(\d.*)-$", r"-\1\2")


class Numbers:
    """Reads the columns of one table, which share a decimal mark."""

    def __init__(self, table: Table, reading: Reading, lenient: bool = False) -> None:
        self.table, self.reading, self.lenient = table, reading, lenient
        self.percent_signs: dict[int, NDArray[np.bool_]] = {}
        """By column: the cells that had a percent sign, and are now decimals."""
        self.unread: dict[int, NDArray[np.intp]] = {}
        """By column, if lenient: the rows that hold no number, and are now NaN."""
        self.all_bare = True
        """Whether every cell so far has been a plain number or blank."""

    def fault(self, row: SupportsInt, number: int, label: str) -> InputError:
        cell = str(self.table.columns[number][int(row)].as_py())
        return self.table.fault(
            row,
            f"{cell!r:.40} under '{label}' is not a number with a decimal {self._mark}. "
            "Correct the cell, or leave it blank.",
        )

    def matrix(self, labels: Mapping[int, str], missing: tuple[str, ...] = ()) -> Values:
        """Rows by the given columns, NaN where a cell is blank or marked as missing."""
        values = np.empty((len(labels), len(self.table.lines)))
        for place, (column, label) in enumerate(labels.items()):
            values[place] = self.column(column, label, missing)
        return values.T

    def column(self, number: int, label: str, missing: tuple[str, ...] = ()) -> Values:
        column = self.table.columns[number]
        if column.type != pa.string():
            return column.to_numpy().astype(float, copy=False)
        # A cast is slow to fail, so a table's first failure ends this shortcut.
        values = _plain(column) if self.all_bare else None
        if values is None:
            self.all_bare = False
            column = _blanked(column, pc.is_in(column, _blanks(missing)))
            values = _plain(column)
        usual = self.table.separator in (",", "") and self.reading.decimal_mark is None
        if values is not None and (usual or self._mark == "point"):
            return values
        column = pc.ascii_trim_whitespace(column)
        column = _blanked(column, pc.is_in(column, _blanks(missing)))
        decimal, thousands = _MARKS[self._mark]
        if not pc.any(pc.match_substring(column, thousands)).as_py():
            values = _plain(pc.replace_substring(column, decimal, "."))
            if values is not None:
                return values
        errors = pc.match_substring_regex(column, SPREADSHEET_ERROR + "|^(?i:nan)$")
        return self._decorated(number, _bare(_blanked(column, errors)), label)

    def _decorated(self, number: int, column: pa.ChunkedArray, label: str) -> Values:
        decimal, thousands = _MARKS[self._mark]
        column = _blanked(column, pc.is_in(column, pa.array(["", "-"])))
        valid = pc.and_(
            pc.match_substring_regex(column, _pattern(decimal, thousands)),
            pc.match_substring_regex(column, r"^[^eE]*\d"),
        )
        if len(rows := np.flatnonzero(~valid.fill_null(True).to_numpy())):
            if not self.lenient:
                raise self.fault(rows[0], number, label)
            self.unread[number], column = rows, _blanked(column, pc.invert(valid))
        percent = pc.ends_with(column, "%").fill_null(False).to_numpy()
        if percent.any():
            self.percent_signs[number] = percent
        column = pc.replace_substring(pc.replace_substring(column, thousands, ""), decimal, ".")
        values = pc.ascii_trim(column, "+%").cast(pa.float64()).to_numpy()
        return np.where(percent, values / 100, values)

    @cached_property
    def _mark(self) -> str:
        """The decimal mark under which more cells are numbers."""
        if self.reading.decimal_mark:
            return self.reading.decimal_mark
        lead, doubt = 0, None
        for column in self.table.columns:
            if column.type != pa.string() or abs(lead) >= _ENOUGH_VOTES:
                continue
            bare = _bare(column)
            point, comma = (
                pc.match_substring_regex(bare, _pattern(*marks)).fill_null(False).to_numpy()
                for marks in _MARKS.values()
            )
            lead += int(point.sum()) - int(comma.sum())
            grouping = "[.,]" if self.table.separator == ";" else ","
            marked = pc.match_substring_regex(bare, rf"\d{grouping}\d").fill_null(False).to_numpy()
            for row in np.flatnonzero(point & comma & marked)[:1]:
                doubt = doubt or (row, column[int(row)].as_py())
        if lead == 0 and doubt:
            if mark := self.reading.settling("decimal_mark"):
                return str(mark)
            raise self.table.fault(
                doubt[0],
                f"the mark in '{doubt[1]}' may set off decimals or thousands. "
                + self.reading.remedy("decimal_mark", "point or comma"),
            )
        return "comma" if lead < 0 else "point"


@cache
def _blanks(missing: tuple[str, ...]) -> pa.Array:
    return pa.array(["", *missing, *MISSING])


def _blanked(column: pa.ChunkedArray, where: pa.ChunkedArray) -> pa.ChunkedArray:
    if not pc.any(where).as_py():
        return column
    # Not if_else: up to pyarrow 23 at least, it cuts the last text of a sliced column short.
    return column.take(pa.array(np.arange(len(column)), mask=where.fill_null(False).to_numpy()))


def _plain(column: pa.ChunkedArray) -> Values | None:
    try:
        float(column[-1].as_py() or 0)  # Fails sooner than the whole column would.
        return column.cast(pa.float64()).to_numpy()
    except (ValueError, IndexError):
        return None

"""Cells in rows and columns, whatever kind of file they came from."""

import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Self, SupportsInt

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from backtester.data.calendar import Days
from backtester.errors import InputError
from backtester.io.vendors.labels import MISSING

MAX_COLUMNS = 100_000
MAX_CELLS = 400_000_000
LONGEST_CELL = 200
_WORD_OR_DATE = re.compile(
    r"\D*$|[A-Z]\w*$"
    r"|\d+([-/.])\d\d?\1\d+( |T|$)|\d{4}-\d\d$"
    r"|\d+([-/ ]?)[A-Za-z]{3,}\2\d+$|.*[A-Za-z]{3} \d+,? \d{4}$"
)


def check_size(name: str, rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise InputError(
            f"{name}: {rows:,} rows by {columns:,} columns is past the limit of {MAX_COLUMNS:,} "
            f"columns or {MAX_CELLS:,} cells. Keep fewer assets or dates."
        )


def text_of(cell: Any) -> str:
    """A cell as a user would type it, without invisible characters."""
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    text = "" if cell is None else str(cell)
    if not (text.isascii() and text.isprintable()):
        visible = re.sub("[\x00-\x08\x0e-\x1f\u200b\ufeff]", "", text)
        text = " ".join(unicodedata.normalize("NFKC", visible).split())
    return text.strip()


def is_missing(text: str) -> bool:
    return text in ("", "nan", "NaN", *MISSING) or text.startswith(("#", "$$ER"))


def distinct(column: pa.ChunkedArray) -> tuple[list[Any], NDArray[np.int32]]:
    """A column's distinct cells, and each row's place among them."""
    encoded = pc.dictionary_encode(column, null_encoding="encode").combine_chunks()
    return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()


def name_key(name: str) -> str:
    """What the spellings abc, ABC and ABC. share."""
    return name.casefold().rstrip(".")


def names_in(column: pa.ChunkedArray, as_written: bool = False) -> pd.Categorical:
    """Each row's name. Unless ``as_written``, abc, ABC and ABC. take the commonest spelling."""
    cells, codes = distinct(column)
    # A spreadsheet may have formatted an identifier as 10001.0 or 10,001.
    texts = [
        re.sub(r"\.0$|,", "", text) if re.fullmatch(r"[\d,]+(\.0)?", text) else text
        for text in map(text_of, cells)
    ]
    keys = texts if as_written else [name_key(text) for text in texts]
    commonest = {keys[i]: texts[i] for i in np.argsort(np.bincount(codes), kind="stable")}
    places, names = pd.factorize(np.array([commonest[key] for key in keys], object))
    return pd.Categorical.from_codes(places[codes], names)


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    """The file, and the sheet if there are several, as a message calls it."""
    asset: str
    """The name of its one asset, if the cells give none."""
    columns: list[pa.ChunkedArray]
    lines: NDArray[np.int64]
    """Each row's number in the file."""
    head: list[list[str]] = field(default_factory=list)
    """The rows above the data, once they are known."""
    widths: dict[int, int] = field(default_factory=dict)
    """By line: how many cells it had, if that was more or fewer than the others."""
    spill: dict[int, list[str]] = field(default_factory=dict)
    """By line: its cells beyond the last column."""
    is_frame: bool = False
    """Whether its header is a DataFrame's columns, so that none need be looked for."""
    separator: str = ""
    sheet: str | None = None
    notices: list[str] = field(default_factory=list)
    """What to tell the user about this table, without its name."""
    date_column: int = 0
    days: Days = field(default_factory=lambda: np.empty(0, "datetime64[D]"))
    """Each row's date, once the dated rows are known."""

    @classmethod
    def of_frame(cls, frame: pd.DataFrame, name: str, asset: str) -> Self:
        check_size(name, *frame.shape)
        levels = range(frame.columns.nlevels)
        head = [[text_of(each) for each in frame.columns.get_level_values(i)] for i in levels]
        if (frame.dtypes == np.float64).all():
            numbers = np.ascontiguousarray(frame.to_numpy().T)
            columns = [pa.chunked_array([pa.array(each, from_pandas=True)]) for each in numbers]
        else:
            columns = [_arrow(column) for _, column in frame.items()]
        for level in reversed(range(frame.index.nlevels)):
            index = frame.index.get_level_values(level)
            # Row numbers are no data, but 202401 is a month.
            if index.name is not None or index.dtype.kind not in "iu" or (index > 10**5).all():
                columns.insert(0, _arrow(index.to_series()))
                for row in head:
                    row.insert(0, text_of(index.name) if row is head[-1] else "")
        return cls(name, asset, columns, np.arange(1, len(frame) + 1), head, is_frame=True)

    def cell(self, row: SupportsInt, column: int) -> str:
        return text_of(self.columns[column][int(row)].as_py())

    def row(self, number: SupportsInt) -> list[str]:
        return [self.cell(number, column) for column in range(len(self.columns))]

    def rows(self, limit: int | None = None) -> list[list[str]]:
        """The text of each line, with any cells beyond the last column."""
        columns = [self.texts(column, limit) for column in range(len(self.columns))]
        return [
            [*cells, *map(text_of, self.spill.get(line, ()))]
            for line, *cells in zip(self.lines[:limit].tolist(), *columns, strict=True)
        ]

    def with_rows(
        self, head: list[list[str]], rows: list[list[str]], lines: NDArray[np.int64]
    ) -> Self:
        """Other cells of the same file, as wide as the last row of ``head``."""
        width = len(head[-1])
        head, cells = ([[*row, *[""] * width][:width] for row in each] for each in (head, rows))
        columns = [
            pa.chunked_array([[row[j] or None for row in cells]], pa.string()) for j in range(width)
        ]
        widths = {
            int(line): len(row) for line, row in zip(lines, rows, strict=True) if any(row[width:])
        }
        return replace(self, columns=columns, lines=lines, head=head, widths=widths, spill={})

    def under(self, header: int, stop: int | None = None) -> Self:
        """The rows below this one, in its columns, however wide the file's other lines are."""
        rows = self.rows(stop)
        return self.with_rows(rows[: header + 1], rows[header + 1 :], self.lines[header + 1 : stop])

    def is_empty(self, column: int) -> bool:
        cells = self.columns[column]
        return not (len(cells) and self.cell(-1, column)) and not any(
            map(text_of, cells.unique().to_pylist())
        )

    def holds_text(self, column: int) -> bool:
        """Whether most of a column's first cells are words or dates."""
        cells = self.columns[column]
        if cells.type != pa.string() or not len(cells):
            return False
        if (cells[-1].as_py() or "").lstrip("-").replace(".", "", 1).isdigit():
            return False
        first = cells.drop_null()[:50]
        with suppress(pa.ArrowInvalid):
            first.cast(pa.float64())
            return False
        texts = [text for text in map(text_of, first.to_pylist()) if not is_missing(text)]
        return 2 * sum(bool(_WORD_OR_DATE.match(text)) for text in texts) > len(texts)

    def texts(self, column: int, limit: int | None = None) -> list[str]:
        return [text_of(cell) for cell in self.columns[column][:limit].to_pylist()]

    def starting_at(self, start: int) -> Self:
        """The same table, with the rows before ``start`` as its head."""
        if not start:
            return self
        if any(self.spill.get(self.lines[start - 1], ())):
            return self.under(start - 1)
        head = [*self.head]
        for number in range(start):
            row = self.row(number)
            # R leaves out the header of its row names.
            if self.widths.get(self.lines[number]) == len(row) - 1 and any(self.texts(-1)[start:]):
                row = ["", *row[:-1]] if number == start - 1 else row
            head.append(row)
        columns = [column[start:] for column in self.columns]
        return replace(self, head=head, columns=columns, lines=self.lines[start:])

    def take(self, rows: NDArray[np.intp]) -> Self:
        """Some of the rows, which ascend."""
        if len(rows) == len(self.lines):
            return self
        leading = len(rows) == 0 or rows[-1] == len(rows) - 1
        columns = [each[: len(rows)] if leading else each.take(rows) for each in self.columns]
        return replace(self, columns=columns, lines=self.lines[rows])

    def fault(self, row: SupportsInt, cause: str) -> InputError:
        return InputError(
            f"{self.name}, {'line' if self.separator else 'row'} {self.lines[int(row)]}: {cause}"
        )


def _arrow(column: pd.Series) -> pa.ChunkedArray:
    """Numbers stay numbers, and everything else becomes text."""
    if column.dtype.kind in "iuf":
        return pa.chunked_array([pa.array(column, from_pandas=True)])
    if isinstance(column.dtype, pd.PeriodDtype):
        # pandas' weeks end on Sunday, which here would begin the next.
        last = column.dt.end_time.dt.normalize()
        column = last - pd.Timedelta(days=2 if column.dtype == "period[W-SUN]" else 0)
    if pd.api.types.is_datetime64_dtype(column) and column.dt.normalize().equals(column):
        return pa.chunked_array([pa.array(column).cast(pa.date32()).cast(pa.string())])
    if column.dtype.kind != "M" and column.dtype != "category":
        column = column.astype(str).where(column.notna())
    codes, cells = pd.factorize(column)
    texts = pa.array([cell[:LONGEST_CELL] or None for cell in cells.astype(str)], pa.string())
    return pa.chunked_array([texts.take(pa.array(codes, mask=codes < 0))])

"""Tables as CSV that a spreadsheet opens harmlessly and that reads back exactly."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import csv

# A spreadsheet runs a cell that starts with one of these, unless an apostrophe comes first.
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")


def to_csv(frame: pd.DataFrame) -> bytes:
    """A named index becomes the leading columns."""
    if any(frame.index.names):
        frame = frame.reset_index()
    return _with_text(frame, _defused).to_csv(index=False, lineterminator="\n").encode()


def from_csv(path: Path, text: Collection[str], dates: Collection[str]) -> pd.DataFrame:
    """The columns named in ``text`` stay text, even a ticker such as NA or 0700."""
    types = dict.fromkeys(text, pa.string()) | dict.fromkeys(dates, pa.timestamp("s"))
    table = csv.read_csv(
        path,
        parse_options=csv.ParseOptions(newlines_in_values=True),
        convert_options=csv.ConvertOptions(column_types=types, null_values=[""]),
    )
    blank = (field.name for field in table.schema if pa.types.is_null(field.type))
    frame = table.to_pandas().astype(dict.fromkeys(blank, float))
    return _with_text(frame, lambda cell: cell.removeprefix("'"))


def _defused(cell: str) -> str:
    return f"'{cell}" if cell.startswith(FORMULA_STARTS) else cell


def _with_text(frame: pd.DataFrame, change: Any) -> pd.DataFrame:
    """Apply ``change`` to the headers and to every cell of text."""
    frame = frame.copy()
    for name, column in frame.select_dtypes(exclude=["number", "bool", "datetime"]).items():
        texts = (cell for cell in column.unique() if isinstance(cell, str))
        if changed := {cell: change(cell) for cell in texts if change(cell) != cell}:
            frame[name] = column.replace(changed)
    return frame.rename(columns=lambda name: change(str(name)))

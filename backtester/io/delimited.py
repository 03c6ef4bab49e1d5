"""Delimited text becomes a table."""

import csv
import io
import re
from collections import Counter
from contextlib import suppress
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.csv

from backtester.errors import InputError
from backtester.io.table import Table, check_size, text_of

SAMPLE_BYTES = 1 << 22
SAMPLE_LINES = 200
BLOCK_BYTES = 1 << 26
MAX_RAGGED_LINES = 20_000
# In a long table, a number such as 0700 may be a ticker.
MOST_COLUMNS_IF_LONG = 200


def read_delimited(content: bytes, name: str, asset: str) -> Table:
    """Every line of UTF-8 ``content`` as a row of texts. Ragged lines are padded or cut."""
    sample = content[:SAMPLE_BYTES]
    if sample.count(b"\0") > len(sample) / 500 + 1:
        raise InputError(f"{name} is not text. Save it as CSV, Excel or Parquet.")
    if not sample.strip():
        raise InputError(f"{name} is empty. Export it again.")
    separator, width = _dialect(
        list(islice(io.TextIOWrapper(io.BytesIO(sample), "utf-8", "ignore"), SAMPLE_LINES))
    )
    if separator == " ":
        content = re.sub(rb"(?m)^ +| +(?=[ \r\n]|\Z)", b"", content)
    elif b'"' in sample and f'{separator} "'.encode() in sample:
        content = content.replace(f'{separator} "'.encode(), f'{separator}"'.encode())
    check_size(name, content.count(b"\n" if b"\n" in sample else b"\r"), width)
    if len(content) > BLOCK_BYTES and separator == "," and width > MOST_COLUMNS_IF_LONG:
        with suppress(pa.ArrowInvalid):
            return _wide_numbers(content, name, asset)
    ragged: dict[int, list[str]] = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        ragged[row.number] = _cells(row.text, separator)
        return "skip" if len(ragged) <= MAX_RAGGED_LINES else "error"

    names = [str(number) for number in range(width)]
    cells = pyarrow.csv.read_csv(
        pa.BufferReader(content),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=BLOCK_BYTES),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=b'"' in sample,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(
            check_utf8=False,
            column_types=dict.fromkeys(names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
        ),
    )
    lines = np.arange(1, len(cells) + len(ragged) + 1)
    if ragged:
        cells = _put_back(cells, ragged)
    widths = {k: len(row) for k, row in ragged.items() if len(row) < width or any(row[width:])}
    spill = {line: row[width:] for line, row in ragged.items() if len(row) > width}
    return Table(name, asset, cells.columns, lines, [], widths, spill, separator=separator)


def _wide_numbers(content: bytes, name: str, asset: str) -> Table:
    """One header over nothing but dates and numbers, read without a detour through text."""
    header = _cells(io.TextIOWrapper(io.BytesIO(content), "utf-8").readline(), ",")
    if not header or header[0][:1].isdigit():
        raise pa.ArrowInvalid
    names = [str(number) for number in range(len(header))]
    cells = pyarrow.csv.read_csv(
        pa.BufferReader(content),
        pyarrow.csv.ReadOptions(column_names=names, skip_rows=1, block_size=BLOCK_BYTES // 2),
        pyarrow.csv.ParseOptions(ignore_empty_lines=False),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.float64()) | {"0": pa.string()},
            null_values=[""],
            strings_can_be_null=True,
        ),
    )
    lines = np.arange(2, len(cells) + 2)
    return Table(name, asset, cells.columns, lines, [list(map(text_of, header))], separator=",")


def _cells(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return [line]


def _widths(lines: list[str], separator: str) -> list[int]:
    return [
        line.count(separator) + 1
        if separator != " " and '"' not in line
        else len(_cells(line, separator))
        for line in lines
        if separator in line
    ]


def _dialect(lines: list[str]) -> tuple[str, int]:
    """The separator that splits most lines alike, and the number of cells that it gives."""
    lines = [line.strip(" \n") for line in lines if line.strip()]
    text, votes = "".join(lines), {}
    for separator in "\t;|, ":
        widths = Counter(_widths(lines, separator) if separator in text else [])
        del widths[1]
        votes[separator] = max(((count, width) for width, count in widths.items()), default=(0, 1))
    # Commas and spaces also occur inside cells, so they must win by a margin.
    most = max(count for count, _ in votes.values())
    return next((each, width) for each, (count, width) in votes.items() if 2 * count >= most)


def _put_back(cells: pa.Table, ragged: dict[int, list[str]]) -> pa.Table:
    """The table with its ragged rows in their places."""
    rows = [
        [row[j] or None if j < len(row) else None for row in ragged.values()]
        for j in range(cells.num_columns)
    ]
    whole = pa.concat_tables([cells, pa.table(rows, schema=cells.schema)])
    places = np.array(list(ragged)) - 1
    regular = np.delete(np.arange(len(whole)), places)
    return whole.take(np.argsort(np.concatenate([regular, places])))

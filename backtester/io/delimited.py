"""Delimited text becomes a table."""

import csv
import io
import re
from collections import Counter
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from backtester.errors import InputError
from backtester.io.table import Table, check_size, text_of

SAMPLE_BYTES = 1 << 22
SAMPLE_LINES = 200
BLOCK_BYTES = 1 << 25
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
    lines = list(islice(io.TextIOWrapper(io.BytesIO(sample), "utf-8", "ignore"), SAMPLE_LINES))
    separator, width = _dialect(lines)
    if separator == " ":
        content = re.sub(rb"(?m)^ +| +(?=[ \r\n]|\Z)", b"", content)
    elif b'"' in sample and f'{separator} "'.encode() in sample:
        content = content.replace(f'{separator} "'.encode(), f'{separator}"'.encode())
    check_size(name, content.count(b"\n" if b"\n" in sample else b"\r"), width)
    if separator == "," and width > MOST_COLUMNS_IF_LONG and _is_plain(lines, content, width):
        # Numbers that are read without a detour through text take less time and memory.
        with suppress(pa.ArrowInvalid):
            cells = _parsed(content, [pa.string()] + [pa.float64()] * (width - 1), skip_rows=1)
            head = [list(map(text_of, _cells(lines[0], ",")))]
            return Table(name, asset, cells.columns, np.arange(len(cells)) + 2, head, separator=",")
    ragged: dict[int, list[str]] = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        ragged[row.number] = _cells(row.text, separator)
        return "skip" if len(ragged) <= MAX_RAGGED_LINES else "error"

    options: dict[str, Any] = {"delimiter": separator, "newlines_in_values": b'"' in sample}
    cells = _parsed(content, [pa.string()] * width, **options, invalid_row_handler=set_aside)
    cells = _put_back(cells, ragged) if ragged else cells
    widths = {k: len(row) for k, row in ragged.items() if len(row) < width or any(row[width:])}
    spill = {line: row[width:] for line, row in ragged.items() if len(row) > width}
    numbers = np.arange(len(cells)) + 1
    return Table(name, asset, cells.columns, numbers, [], widths, spill, separator=separator)


def _is_plain(lines: list[str], content: bytes, width: int) -> bool:
    """Whether one header seems to stand over bare numbers. A large file is always worth a try."""
    last = content[content.rfind(b"\n", 0, -2) + 1 :].decode(errors="ignore")
    are_bare = all(re.fullmatch(r"\d[-\d.,eE+/: ]*\s*", each) for each in (*lines[1:3], last))
    has_header = not lines[0][0].isdigit() and _widths(lines[:1], ",") == [width]
    return has_header and (are_bare or len(content) > BLOCK_BYTES)


def _parsed(
    content: bytes, types: list[pa.DataType], skip_rows: int = 0, **options: Any
) -> pa.Table:
    # Threads lose the numbers of ragged lines, and pay only over several blocks.
    use_threads = "invalid_row_handler" not in options and len(content) > BLOCK_BYTES
    columns = {str(number): each for number, each in enumerate(types)}
    return pyarrow.csv.read_csv(
        pa.BufferReader(content),
        pyarrow.csv.ReadOptions(
            use_threads=use_threads,
            block_size=BLOCK_BYTES,
            skip_rows=skip_rows,
            column_names=[*columns],
        ),
        pyarrow.csv.ParseOptions(ignore_empty_lines=False, **options),
        pyarrow.csv.ConvertOptions(
            check_utf8=False, column_types=columns, null_values=[""], strings_can_be_null=True
        ),
    )


def _cells(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return [line]


def _widths(lines: list[str], separator: str) -> list[int]:
    """The count of cells in each line that has the separator. Only quotes need the parser."""
    return [
        len(_cells(line, separator))
        if '"' in line or separator == " "
        else line.count(separator) + 1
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

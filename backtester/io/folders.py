"""A file, a folder or a DataFrame becomes quotes."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from backtester.data.calendar import as_days
from backtester.errors import InputError
from backtester.io.body import bodies_of
from backtester.io.fields import Content
from backtester.io.numbers import is_number
from backtester.io.quotes import Fault, Quotes, frame_of, quotes_of
from backtester.io.settings import Reading, TableLike
from backtester.io.table import Table, by_cause, check_size
from backtester.io.unpack import files_at, frame_in, tables_in, within_memory
from backtester.io.vendors.labels import ticker_in
from backtester.settings import some, suggest

MOST_LINES_IF_EMPTY = 4


def read_quotes(source: TableLike, kind: Content, reading: Reading) -> Quotes:
    """What is wrong with single assets is left in ``faults``, to be raised if they are used."""
    if (frame := frame_in(source)) is None:
        path = Path(str(source))
        with within_memory(str(path)):
            quotes = _files(files_at(path), str(path), kind, reading)
        quotes.source = path.name or str(path)
        pa.default_memory_pool().release_unused()
    else:
        table = Table.of_frame(frame, "the DataFrame", "asset")
        quotes = combine(_table(table, kind, reading), table.name)
        quotes.source = "A DataFrame"
    if quotes.fields:
        quotes.source += f", column {some(sorted(quotes.fields))}"
    return quotes


def _table(table: Table, kind: Content, reading: Reading) -> list[Quotes]:
    return [quotes_of(body, kind, reading) for body in bodies_of(table, reading)]


def _files(files: list[Path], name: str, kind: Content, reading: Reading) -> Quotes:
    """Every file is tried, so that one pass finds all that is wrong with a folder."""
    if len(files) == 1:
        return combine(list(_file(files[0], kind, reading, one_of_many=False)), name)
    parts, failed = [], []
    for file in files:
        try:
            parts += list(_file(file, kind, reading, one_of_many=True))
        except InputError as error:
            failed.append(_nothing(file, kind))
            failed[-1].faults.append(Fault(failed[-1].frame.columns[0], None, str(error)))
    owners = {part.frame.columns[0]: part.source for part in parts if part.frame.shape[1] == 1}
    one_each = 2 * len(owners) > len(parts)
    # Otherwise a file may hold any asset, and no choice of assets makes it harmless.
    if failed and not one_each:
        messages = [part.faults[0].message for part in failed]
        raise InputError("\n".join(messages if parts else messages[:10]))
    quotes = combine([*parts, *failed], name)
    quotes.files = owners if one_each else {}
    return quotes


def _file(path: Path, kind: Content, reading: Reading, one_of_many: bool) -> Iterator[Quotes]:
    if one_of_many and path.stat().st_size < 5:
        yield _nothing(path, kind)
        return
    sheets = []
    for table in tables_in(path, reading):
        if table.sheet is not None:
            sheets.append(table)
        elif (parts := _table(table, kind, reading)) or not (one_of_many and _is_empty(table)):
            yield combine(parts, table.name)
        else:
            yield _nothing(path, kind)
    if sheets:
        yield _workbook(str(path), sheets, kind, reading)


def _is_empty(table: Table) -> bool:
    """Whether it is only a header, or a vendor's word that there are no data."""
    rows = range(len(table.lines))
    return len(rows) <= MOST_LINES_IF_EMPTY and not any(
        is_number(cell) for row in rows for cell in table.row(row)
    )


def _nothing(path: Path, kind: Content) -> Quotes:
    frame = frame_of(np.empty((0, 1)), np.empty(0, "datetime64[D]"), [ticker_in(path.name)])
    return Quotes(frame, str(path), kind if kind in ("prices", "returns") else None, True)


def _workbook(name: str, sheets: list[Table], kind: Content, reading: Reading) -> Quotes:
    """The sheet that has dates, or all of them if each holds one asset."""
    if reading.sheet is not None:
        titles = [str(each.sheet) for each in sheets]
        if reading.sheet not in titles:
            raise InputError(
                f"{name} has no sheet '{reading.sheet}'. {suggest(reading.sheet, titles)}"
            )
        sheets = [sheets[titles.index(reading.sheet)]]
    sheets = [
        each for each in sheets if any(len(body.days) > 1 for body in bodies_of(each, reading))
    ]
    if len(sheets) < 2:
        return combine([part for each in sheets for part in _table(each, kind, reading)], name)
    titles = [str(each.sheet) for each in sheets]
    parts = []
    for sheet, title in zip(sheets, titles, strict=True):
        parts += _table(replace(sheet, asset=title), kind, reading)
        if list(parts[-1].frame.columns) != [title]:
            raise InputError(
                f"{name} has several sheets of data. "
                + reading.remedy("sheet", f"one of {some(titles)}")
            )
    return combine(parts, name)


def combine(parts: list[Quotes], name: str) -> Quotes:
    """The union of dates and assets. Parts may overlap only where they agree."""
    if not parts:
        raise InputError(
            f"{name}: found no rows of dates and numbers, and a value without a date may not have "
            "been known in time. Give a header, and the dates down a column or a DataFrame's index."
        )
    if len(parts) == 1:
        return parts[0]
    days = np.unique(np.concatenate([as_days(part.frame.index) for part in parts]))
    assets = pd.Index(dict.fromkeys(asset for part in parts for asset in part.frame.columns).keys())
    check_size(name, len(days), len(assets))
    values = np.full((len(days), len(assets)), np.nan)
    for part in parts:
        rows, columns = (
            np.searchsorted(days, as_days(part.frame.index)),
            assets.get_indexer(part.frame.columns),
        )
        old, new = values[np.ix_(rows, columns)], part.frame.to_numpy()
        for row, column in np.argwhere((old < new) | (old > new)):
            raise InputError(
                f"{part.source}: {part.frame.columns[column]} on {days[rows[row]]} has another "
                f"value elsewhere in {name}. Keep one, choose the files with a glob, or set "
                "data.column if that is a field."
            )
        values[np.ix_(rows, columns)] = np.fmax(old, new)
    return Quotes(
        frame_of(values, days, list(assets)),
        name,
        parts[0].kind,
        all(part.in_decimals for part in parts),
        {field for part in parts for field in part.fields},
        {asset: date for part in parts for asset, date in part.delistings.items()},
        by_cause(notice for part in parts for notice in part.notices),
        list(dict.fromkeys(limit for part in parts for limit in part.limits)),
        share_prices={key: each for part in parts for key, each in part.share_prices.items()},
        faults=[fault for part in parts for fault in part.faults],
        signed={asset for part in parts for asset in part.signed},
        currencies={asset: each for part in parts for asset, each in part.currencies.items()},
    )

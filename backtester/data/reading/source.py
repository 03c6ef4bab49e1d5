"""A file, a folder or a DataFrame becomes quotes."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from backtester.data.calendar import as_days
from backtester.data.reading import vendors
from backtester.data.reading.body import bodies_of
from backtester.data.reading.quotes import Kind, Quotes, frame_of, quotes_of
from backtester.data.reading.table import Table, check_size
from backtester.data.reading.unpack import files_at, tables_in, within_memory
from backtester.data.settings import Reading
from backtester.errors import InputError
from backtester.settings import some, suggest


def read_quotes(source: Path | pd.DataFrame, kind: Kind | None, reading: Reading) -> Quotes:
    if isinstance(source, Path):
        files = files_at(source)
        with within_memory(str(source)):
            parts = [part for file in files for part in _file(file, kind, reading, len(files) > 1)]
            quotes = combine(parts, str(source))
        quotes.source = source.name or str(source)
        pa.default_memory_pool().release_unused()
    elif isinstance(source, pd.DataFrame | pd.Series):
        table = Table.of_frame(pd.DataFrame(source), "the DataFrame", "asset")
        quotes = combine(_table(table, kind, reading), table.name)
        quotes.source = "A DataFrame"
    else:
        raise InputError(
            f"{kind} must be a DataFrame of dates by assets, not {type(source).__name__}."
        )
    if quotes.fields:
        quotes.source += f", column {some(sorted(quotes.fields))}"
    if kind == "prices":
        quotes.limits += _adjustment(quotes.fields)
    return quotes


def _adjustment(fields: set[str]) -> list[str]:
    """What is known about dividends, where a column's name does not say 'adjusted'."""
    plain = sorted(each for each in fields if vendors.fold(each) not in vendors.ADJUSTED_PRICES)
    if not plain:
        return []
    if any(vendors.fold(each) in vendors.UNADJUSTED_PRICES for each in plain):
        return [f"{some(plain)} is not adjusted for splits or dividends, so its returns are wrong."]
    if all(vendors.fold(each) in vendors.WITHOUT_DIVIDENDS for each in plain):
        return [f"{some(plain)} usually leaves out dividends, which understates returns."]
    return [f"The data do not say whether {some(plain)} is adjusted for splits and dividends."]


def _table(table: Table, kind: Kind | None, reading: Reading) -> list[Quotes]:
    return [quotes_of(body, kind, reading) for body in bodies_of(table, reading)]


def _file(path: Path, kind: Kind | None, reading: Reading, one_of_many: bool) -> Iterator[Quotes]:
    if one_of_many and not path.stat().st_size:
        nothing = frame_of(
            np.empty((0, 1)), np.empty(0, "datetime64[D]"), [vendors.ticker_in(path.name)]
        )
        yield Quotes(nothing, str(path), kind, in_decimals=True)
        return
    sheets = []
    for table in tables_in(path):
        if table.sheet is not None:
            sheets.append(table)
        else:
            yield combine(_table(table, kind, reading), table.name)
    if sheets:
        yield _workbook(str(path), sheets, kind, reading)


def _workbook(name: str, sheets: list[Table], kind: Kind | None, reading: Reading) -> Quotes:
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
            f"{name}: found no rows of dates and numbers. Give a header, then one row for each "
            "date, with the dates down a column (or in a DataFrame's index)."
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
                f"value elsewhere in {name}. Keep one, or choose the files with a glob."
            )
        values[np.ix_(rows, columns)] = np.fmax(old, new)
    return Quotes(
        frame_of(values, days, list(assets)),
        name,
        parts[0].kind,
        all(part.in_decimals for part in parts),
        {field for part in parts for field in part.fields},
        {asset: date for part in parts for asset, date in part.delistings.items()},
        [notice for part in parts for notice in part.notices],
    )

"""Inputs with a value for each asset: market caps, characteristics and groups."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from backtester.data.tickers import as_spelled_in
from backtester.errors import InputError
from backtester.io.body import bodies_of
from backtester.io.checks import refuse_cells
from backtester.io.dates import is_date, is_written_date
from backtester.io.frames import Cells, Quotes, by_date
from backtester.io.funds import funds_at
from backtester.io.header import Header
from backtester.io.lists import by_ticker, column_named, value_column
from backtester.io.membership import EVER
from backtester.io.numbers import Numbers, is_number
from backtester.io.quotes import read_quotes
from backtester.io.settings import (
    DataSettings,
    Reading,
    Series,
    TableLike,
    for_another_file,
    is_table,
)
from backtester.io.table import Table, distinct, is_missing, names_in, text_of
from backtester.io.unpack import name_of, tables_at
from backtester.io.vendors.labels import DATES, GROUPS, TICKERS, fold

DATING = (*DATES, "asof", "effective", "updated")
"""Beside tickers, the columns that say when a value became known."""
JOINED_INDEX = ("dateadded", "datefirstadded")


def read_caps(series: Series, settings: DataSettings, assets: Sequence[str]) -> Quotes:
    """Market caps, of which only those of these assets are checked. A cap of 0 is unknown."""
    source, reading = _table_or_field(series, settings)
    try:
        quotes = read_quotes(source, "market_cap", reading)
    except InputError:
        if not funds_at(source, reading):
            raise
        cause = f"{name_of(source)} has a fund's holdings, which give weights and not market caps"
        raise InputError(f"{cause}. Name it under data.benchmark_weights.") from None
    caps = quotes.frame.to_numpy()
    is_wrong = (caps < 0) | np.isinf(caps)
    if quotes.faults or is_wrong.any():
        is_used = pd.Index(as_spelled_in(assets, quotes.frame.columns)).isin(assets)
        used = replace(quotes, frame=quotes.frame.loc[:, is_used])
        refuse_cells(used, is_wrong[:, is_used], "a market cap must be positive and finite")
    is_wrong |= caps == 0
    return replace(quotes, frame=quotes.frame.mask(is_wrong)) if is_wrong.any() else quotes


def read_characteristic(series: Series, settings: DataSettings, name: str) -> Quotes:
    """Numbers or text. Values without a date have been known since before any data."""
    source, reading = _table_or_field(series, settings)
    quotes = Quotes(pd.DataFrame(), name_of(source))
    parts = list(_dated_parts(source, [name], reading)) or [_undated(source, name, reading)]
    if reading.column and any(isinstance(part.assets, list) for part in parts):
        quotes = read_quotes(source, "characteristic", reading)  # A field among a header's rows.
    else:
        quotes.frame = by_date(parts, quotes)
    quotes.refuse_faults()
    return quotes


def dated_groups(source: TableLike, data: Reading | None) -> pd.DataFrame | None:
    """Dates by tickers, if the source gives groups for several dates."""
    reading, quotes = for_another_file(data), Quotes(pd.DataFrame(), name_of(source))
    funds = funds_at(source, reading)
    if len(funds) == 1 and "date" not in funds[0].columns:
        return None
    with suppress(InputError):
        if not funds and column_named(by_ticker(source, "", data)[0], DATING) is None:
            return None
    parts = list(_dated_parts(source, list(GROUPS), reading))
    if len({day for part in parts for day in np.unique(part.table.days)}) < 2:
        return None
    quotes.frame = by_date(parts, quotes)
    quotes.refuse_faults()
    return quotes.frame


def read_groups(path: TableLike, reading: Reading | None = None) -> dict[str, str]:
    """Each ticker's group in one list, from a column like 'sector' or from the only other one."""
    groups: dict[str, str] = {}
    if funds := [each.without_cash() for each in funds_at(path, for_another_file(reading))]:
        for fund in funds:
            sectors = fund.table.texts(value_column(fund.table, None, ["Sector"], []))
            pairs = zip(fund.texts("ticker"), sectors, strict=True)
            groups |= {ticker: sector for ticker, sector in pairs if not is_missing(sector)}
        if not groups:
            raise InputError(f"{name_of(path)} gives no sectors. Use a file of ticker, sector.")
        return groups
    table, tickers = by_ticker(path, "ticker, sector", reading)
    column = value_column(table, None, list(GROUPS), [column_named(table, TICKERS)])
    for row, (ticker, group) in enumerate(
        zip(tickers, names_in(table.columns[column]), strict=True)
    ):
        if group and groups.setdefault(ticker, group) != group:
            raise table.fault(
                row,
                f"{ticker} is in two groups. If it moved, date the rows in a column called date. "
                "Groups that overlap go in the config, as group: [tickers].",
            )
    return groups


def _table_or_field(series: Series, settings: DataSettings) -> tuple[TableLike, Reading]:
    """Where an input is, and how to read it: its own table, or a field of the source."""
    if is_table(series.source):
        return series.source, series
    if not (source := settings.prices or settings.returns):
        raise InputError(f"'{series.source}' is no file's name. Give a CSV, Excel or Parquet file.")
    return source, settings.model_copy(update={"column": series.source})


def _dated_parts(source: TableLike, usual: list[str], reading: Reading) -> Iterator[Cells]:
    for fund in (funds := [each.without_cash() for each in funds_at(source, reading)]):
        column = value_column(fund.table, reading.column, [*usual, "Sector"], [])
        yield _long(replace(fund.table, days=fund.days()), fund.texts("ticker"), column, reading)
    tables = [] if funds else tables_at(source, reading)
    for body in (each for table in tables for each in bodies_of(table, reading) if _is_dated(each)):
        dates, tickers = body.date_column, None
        if column_named(body, TICKERS) not in (None, dates) or pd.Index(body.days).has_duplicates:
            tickers = Header(body, [], reading).ticker_column
        named = [number for number, row in enumerate(body.head) if fold(row[dates]) in DATES]
        body = replace(body, head=body.head[: named[-1] + 1]) if named else body
        if tickers is not None:
            column = value_column(body, reading.column, usual, [tickers, dates])
            yield _long(body, names_in(body.columns[tickers]), column, reading)
        else:
            yield Cells(body, np.empty(0), []) if reading.column else _wide(body, reading)


def _is_dated(body: Table) -> bool:
    """Whether the dates are the values' own. Beside tickers, 'Date added' is not."""
    if not body.head or len(body.columns) < 2:
        return False
    label = fold(body.head[-1][body.date_column])
    return not label or label in DATING or column_named(body, TICKERS) is None


def _undated(source: TableLike, name: str, reading: Reading) -> Cells:
    table, tickers = by_ticker(source, f"ticker, {name}", reading)
    column = value_column(table, reading.column, [name], [column_named(table, TICKERS)])
    for j, label in enumerate(table.head[-1]):
        texts = [text for text in table.texts(j, 100) if not is_missing(text)]
        dates = sum(is_written_date(x) or (len(x) == 8 and is_date(x)) for x in texts)
        if j != column and 2 * dates > len(texts) and fold(label) not in JOINED_INDEX:
            raise InputError(
                f"{table.name} has dates under '{label}'. If the values became known on them, "
                "call that column date. If they were known from the start, delete it."
            )
    cells = _long(replace(table, days=np.full(len(tickers), EVER)), tickers, column, reading)
    rows = pd.DataFrame({"ticker": tickers, "value": cells.values[:, 0]}).dropna().drop_duplicates()
    for row in rows.index[rows["ticker"].duplicated()]:
        raise table.fault(row, f"{tickers[row]} has two values. Date them in a column called date.")
    return cells


def _wide(table: Table, reading: Reading) -> Cells:
    labels = table.head[-1]
    columns = [j for j, label in enumerate(labels) if label and j != table.date_column]
    numeric = [j for j in columns if not table.holds_text(j) and not table.is_empty(j)]
    # A few columns of text beside columns of numbers are remarks.
    columns = numeric if 2 * len(numeric) > len(columns) else columns
    return Cells(table, _values(table, columns, reading), [labels[j] for j in columns])


def _long(table: Table, tickers: Sequence[str], column: int, reading: Reading) -> Cells:
    if pd.isna(values := _values(table, [column], reading)).all():
        raise InputError(f"{table.name} has nothing under '{table.head[-1][column]}'. Fill it in.")
    return Cells(table, values, pd.Categorical(tickers))


def _values(table: Table, columns: list[int], reading: Reading) -> np.ndarray:
    """Rows by these columns. They are text if words outnumber numbers; a few words are faults."""
    cells = [text_of(cell) for j in columns[:50] for cell in distinct(table.columns[j])[0][:500]]
    cells = [cell for cell in cells if not is_missing(cell)]
    if not columns or 2 * sum(map(is_number, cells)) >= max(len(cells), 1):
        values = Numbers(table, reading).matrix({j: table.head[-1][j] for j in columns})
        for row, _ in np.argwhere(np.isinf(values)):
            raise table.fault(row, "it has an infinite value. Correct the cell, or leave it blank.")
        return values
    names = (names_in(table.columns[j], as_written=True) for j in columns)
    # NA is also North America.
    kept = (
        x.set_categories([y for y in x.categories if y == "NA" or not is_missing(y)]) for x in names
    )
    return np.column_stack([np.asarray(each, object) for each in kept])

"""Numbers or text for each asset, with or without dates."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from backtester.data.calendar import Days
from backtester.errors import InputError
from backtester.io.body import Body, bodies_of
from backtester.io.folders import read_quotes
from backtester.io.funds import funds_at
from backtester.io.header import header_of
from backtester.io.lists import by_ticker, column_named, value_column
from backtester.io.membership import EVER
from backtester.io.numbers import Numbers, is_number
from backtester.io.quotes import frame_of
from backtester.io.settings import Reading, TableLike
from backtester.io.table import Table, distinct, is_missing, names_in, text_of
from backtester.io.unpack import name_of, tables_at
from backtester.io.vendors.labels import DATES, TICKERS, fold


def read_characteristic(source: TableLike, name: str, reading: Reading) -> pd.DataFrame:
    """Ascending dates by tickers. Values without a date have been known since before any data."""
    parts = list(_of_funds(source, name, reading))
    tables = [] if parts else tables_at(source, reading)
    for body in (body for table in tables for body in bodies_of(table, reading) if _is_dated(body)):
        head, dates = body.table.head, body.date_column
        named = [number for number, row in enumerate(head) if fold(row[dates]) in DATES]
        table = replace(body.table, head=head[: named[-1] + 1] if named else head)
        tickers = None
        if column_named(table, TICKERS) not in (None, dates) or pd.Index(body.days).has_duplicates:
            tickers = header_of(body, [], reading).ticker_column
        if tickers is not None:
            column = value_column(table, reading.column, [name], [tickers, dates])
            parts.append(
                _pivot(table, body.days, names_in(table.columns[tickers]), column, reading)
            )
        elif reading.column:
            return read_quotes(source, "characteristic", reading).checked_frame()
        else:
            parts.append(_wide(table, body, reading))
    if not parts:
        table, names = by_ticker(source, f"ticker, {name}", reading)
        column = value_column(table, reading.column, [name], [column_named(table, TICKERS)])
        return _pivot(table, np.full(len(names), EVER), names, column, reading)
    if any(part.columns.has_duplicates for part in parts):
        raise InputError(f"{name_of(source)} has two columns for one asset. Keep one.")
    if not (frame := pd.concat(parts)).index.has_duplicates:
        return frame.sort_index()
    if (clashes := frame.groupby(level=0).nunique().max(axis=1) > 1).any():
        raise InputError(
            f"{name_of(source)} has two values on {clashes.idxmax():%Y-%m-%d}. Keep one."
        )
    return frame.groupby(level=0).first()


def _of_funds(source: TableLike, name: str, reading: Reading) -> Iterator[pd.DataFrame]:
    for fund in (each.positions() for each in funds_at(source, reading)):
        column = value_column(fund.table, reading.column, [name, "Sector"], [])
        yield _pivot(fund.table, fund.days(), fund.texts("ticker"), column, reading)


def _is_dated(body: Body) -> bool:
    """Beside tickers, a column such as 'Date added' is a fact about each, and dates no value."""
    if not body.table.head or len(body.table.columns) < 2:
        return False
    label = fold(body.table.head[-1][body.date_column])
    return not label or label in DATES or column_named(body.table, TICKERS) is None


def _wide(table: Table, body: Body, reading: Reading) -> pd.DataFrame:
    labels = table.head[-1]
    columns = [j for j, label in enumerate(labels) if label and j != body.date_column]
    numeric = [j for j in columns if not table.holds_text(j) and not table.is_empty(j)]
    # A few columns of text beside columns of numbers are remarks.
    columns = numeric if 2 * len(numeric) > len(columns) else columns
    return frame_of(_values(table, columns, reading), body.days, [labels[j] for j in columns])


def _pivot(
    table: Table, days: Days, tickers: Sequence[str] | pd.Categorical, column: int, reading: Reading
) -> pd.DataFrame:
    values = _values(table, [column], reading)[:, 0]
    names = np.asarray(tickers, object)
    rows = pd.DataFrame({"date": days.astype("datetime64[s]"), "ticker": names, "value": values})
    rows = rows.dropna().drop_duplicates()
    for row in rows.index[rows.duplicated(["date", "ticker"])]:
        raise table.fault(row, f"{names[row]} has two values. Keep one.")
    if rows.empty:
        raise InputError(f"{table.name} has nothing under '{table.head[-1][column]}'. Fill it in.")
    return rows.pivot(index="date", columns="ticker", values="value")


def _values(table: Table, columns: list[int], reading: Reading) -> np.ndarray:
    """Rows by these columns. They are text if words outnumber numbers; a few words are faults."""
    cells = [text_of(cell) for j in columns[:50] for cell in distinct(table.columns[j])[0][:500]]
    cells = [cell for cell in cells if not is_missing(cell)]
    if not columns or 2 * sum(map(is_number, cells)) >= max(len(cells), 1):
        values = Numbers(table, reading).matrix({j: table.head[-1][j] for j in columns})
        for row, _ in np.argwhere(np.isinf(values)):
            raise table.fault(row, "it has an infinite value. Correct the cell, or leave it blank.")
        return values
    names = (names_in(table.columns[j]) for j in columns)
    # NA is also North America.
    kept = (
        x.set_categories([y for y in x.categories if y == "NA" or not is_missing(y)]) for x in names
    )
    return np.column_stack([np.asarray(each, object) for each in kept])

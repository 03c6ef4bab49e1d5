"""Numbers or text for each asset, with or without dates."""

import re

import numpy as np
import pandas as pd

from backtester.errors import InputError
from backtester.io.body import bodies_of
from backtester.io.folders import read_quotes
from backtester.io.lists import by_ticker, column_named, value_column
from backtester.io.membership import EVER
from backtester.io.numbers import Numbers, is_number
from backtester.io.quotes import frame_of
from backtester.io.settings import Reading, TableLike
from backtester.io.table import Table, distinct, names_in, text_of
from backtester.io.unpack import name_of, tables_at
from backtester.io.vendors.labels import DATES, MISSING, SPREADSHEET_ERROR, TICKERS, fold


def read_characteristic(source: TableLike, name: str, reading: Reading) -> pd.DataFrame:
    """Ascending dates by tickers. Values without a date have been known since before any data."""
    parts = []
    for body in (
        each for table in tables_at(source, reading) for each in bodies_of(table, reading)
    ):
        table, labels = body.table, body.table.head[-1] if body.table.head else []
        tickers = column_named(table, TICKERS) if labels else None
        if tickers is not None and not _holds_text(table, [tickers]) and len(labels) > 3:
            tickers = tickers if len(set(body.days)) < len(body.days) else None
        if tickers is None and reading.column:
            return read_quotes(source, "characteristic", reading).checked_frame()
        if tickers is None or tickers == body.date_column:
            columns = [j for j, label in enumerate(labels) if label and j != body.date_column]
            values = _values(table, columns, reading)
            parts.append(frame_of(values, body.days, [labels[j] for j in columns]))
        elif fold(labels[body.date_column]) in DATES or not labels[body.date_column]:
            column = value_column(table, reading.column, [name], [tickers, body.date_column])
            parts.append(
                _pivot(table, body.days, list(names_in(table.columns[tickers])), column, reading)
            )
    if not parts:
        table, names = by_ticker(source, f"ticker, {name}", reading)
        column = value_column(table, reading.column, [name], [column_named(table, TICKERS)])
        return _pivot(table, np.full(len(names), EVER), names, column, reading)
    frame = pd.concat(parts)
    if frame.columns.has_duplicates:
        raise InputError(f"{name_of(source)} has two columns for one asset. Keep one.")
    if not frame.index.has_duplicates:
        return frame.sort_index()
    if (clashes := frame.groupby(level=0).nunique().max(axis=1) > 1).any():
        raise InputError(f"{name_of(source)} has two values on {clashes.idxmax():%F}. Keep one.")
    return frame.groupby(level=0).first()


def _pivot(
    table: Table, days: np.ndarray, tickers: list[str], column: int, reading: Reading
) -> pd.DataFrame:
    values = _values(table, [column], reading)[:, 0]
    rows = pd.DataFrame({"date": days.astype("datetime64[s]"), "ticker": tickers, "value": values})
    rows = rows.dropna().drop_duplicates()
    for row in rows.index[rows.duplicated(["date", "ticker"])]:
        raise table.fault(row, f"{tickers[row]} has two values. Keep one.")
    return rows.pivot(index="date", columns="ticker", values="value")


def _values(table: Table, columns: list[int], reading: Reading) -> np.ndarray:
    """Rows by these columns, which are all text or all numbers."""
    if not _holds_text(table, columns):
        return Numbers(table, reading).matrix({j: table.head[-1][j] for j in columns})
    texts = np.column_stack([np.asarray(names_in(table.columns[j]), object) for j in columns])
    return np.where(pd.DataFrame(texts).map(_is_blank), np.nan, texts)


def _holds_text(table: Table, columns: list[int]) -> bool:
    """Whether words outnumber the numbers. A few among many numbers are faults."""
    cells = [text_of(cell) for j in columns[:50] for cell in distinct(table.columns[j][:500])[0]]
    cells = [cell for cell in cells if not _is_blank(cell)]
    return 2 * sum(map(is_number, cells)) < len(cells)


def _is_blank(text: str) -> bool:
    return text in ("", "nan", "NaN", *MISSING) or bool(re.match(SPREADSHEET_ERROR, text))

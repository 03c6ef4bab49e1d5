"""Tables with a row for each asset: finding their header, and bounds and matrices."""

import logging
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from backtester.errors import InputError
from backtester.io.dates import is_date
from backtester.io.numbers import Numbers, is_number, says_percent
from backtester.io.settings import Reading, Series, TableLike, for_another_file
from backtester.io.table import Table, names_in
from backtester.io.unpack import files_at, frame_in, name_of, tables_at
from backtester.io.vendors.labels import LOWER, TICKERS, UPPER, fold
from backtester.settings import some

SEARCHED_ROWS = 30
TOTAL = re.compile(r"(?i)\b((account|grand|portfolio|sub) ?)?(totals?|summe?|gesamt)\b")


def read_bounds(
    path: TableLike, reading: Reading | None = None
) -> dict[str, tuple[float | None, float | None]]:
    """Each ticker's least and greatest weight. A blank is None."""
    table, tickers = by_ticker(path, "ticker, min_weight, max_weight", reading)
    columns = [column_named(table, LOWER), column_named(table, UPPER)]
    others = [label for j, label in enumerate(table.head[-1]) if label and j not in columns]
    if None in columns and (len(others) > 1 or columns == [None, None]):
        raise InputError(f"{table.name}: name the columns ticker, min_weight and max_weight.")
    lows, highs = (_fractions(table, j, for_another_file(reading)) for j in columns)
    sums, last = np.nansum([lows[:-1], highs[:-1]], axis=1), np.array([lows[-1], highs[-1]])
    adds_up = np.isclose(last, sums, rtol=0.005) & (len(tickers) > 2)
    if TOTAL.match(tickers[-1]) and (adds_up | np.isnan(last)).all():
        _warn(table, f"left out '{tickers[-1]}' as a total. If it is an asset, move it up.")
        tickers, lows, highs = tickers[:-1], lows[:-1], highs[:-1]
    _refuse_repeats(table, tickers)
    for row in np.flatnonzero(lows > highs):
        raise table.fault(row, f"{tickers[row]}'s min_weight is above its max_weight. Swap them.")
    for row in np.flatnonzero(np.fmax(abs(lows), abs(highs)) >= 2):
        raise table.fault(row, f"{tickers[row]}'s bound is 200% or more. Write 5% as 0.05 or 5%.")
    return {
        ticker: (None if np.isnan(low) else float(low), None if np.isnan(high) else float(high))
        for ticker, low, high in zip(tickers, lows, highs, strict=True)
    }


def _fractions(table: Table, column: int | None, reading: Reading) -> np.ndarray:
    """A column in decimals, whether its cells or its name have the percent sign."""
    if column is None:
        return np.full(len(table.lines), np.nan)
    label, numbers = table.head[-1][column], Numbers(table, reading)
    values = numbers.column(column, label)
    scale = 100 if says_percent(label) else 10_000 if re.search(r"(?i)\bbps?\b", label) else 1
    return np.where(numbers.percent_signs.get(column, False), values, values / scale)


def read_matrix(path: TableLike, reading: Reading | None = None) -> pd.DataFrame:
    """A square matrix with the same assets along its top and down its first column."""
    for table in headed_tables(path, reading):
        first = next((j for j in range(len(table.columns)) if any(table.texts(j))), 0)
        named = enumerate(table.head[-1])
        labels = {j: label for j, label in named if label and j > first and not table.holds_text(j)}
        if set(labels.values()) & set(table.texts(first)):
            break
    else:
        raise InputError(
            f"{name_of(path)}: found no labelled matrix. Name the same assets along the top and "
            "down the first column."
        )
    table, assets = _labelled_rows(table, first)
    if TOTAL.match(assets[-1]) and assets[-1] not in labels.values():
        table, assets = table.take(np.arange(len(assets) - 1)), assets[:-1]
    _refuse_repeats(table, assets)
    if sorted(assets) != sorted(labels.values()):
        odd = sorted(set(assets) ^ set(labels.values())) or ["a repeated column"]
        raise InputError(
            f"{table.name}: rows and columns differ by {some(odd)}. Give each asset one of each."
        )
    values = Numbers(table, for_another_file(reading)).matrix(labels)
    for row, column in np.argwhere(~np.isfinite(values)):
        label = list(labels.values())[column]
        raise table.fault(row, f"the cell under '{label}' has no finite number. Fill it in.")
    return pd.DataFrame(values, assets, list(labels.values()))[assets]


def headed_tables(source: TableLike, reading: Reading | None) -> Iterator[Table]:
    """Each table of one file, once for each row that may be its header."""
    if frame_in(source) is None and len(files_at(Path(str(source)))) > 1:
        raise InputError(f"{source} stands for several files. Name one.")
    own = reading if isinstance(reading, Series) else for_another_file(reading)
    for table in tables_at(source, own):
        for notice in table.notices:
            _warn(table, notice)
        starts = [0] if table.head else range(1, min(len(table.lines), SEARCHED_ROWS) + 1)
        yield from map(table.starting_at, starts if table.columns else [])


def column_named(table: Table, names: Iterable[str]) -> int | None:
    labels = [fold(label) for label in table.head[-1]]
    return next((labels.index(name) for name in names if name in labels), None)


def value_column(
    table: Table, stated: str | None, usual: Sequence[str], keys: Collection[int | None]
) -> int:
    """The column that was stated, or one with a usual name, or the only one beside the keys."""
    others = {j: label for j, label in enumerate(table.head[-1]) if label and j not in keys}
    column = column_named(table, map(fold, [stated] if stated else usual))
    if column is None and (stated or len(others) != 1):
        raise InputError(
            f"{table.name} has no column '{stated or usual[0]}'. Give that name to the one that is "
            f"meant: {some(others.values(), 20)}."
        )
    return next(iter(others)) if column is None else column


def by_ticker(source: TableLike, columns: str, reading: Reading | None) -> tuple[Table, list[str]]:
    """The rows under the fullest header with tickers, and those. ``columns`` is for a message."""
    found: list[tuple[float, Table, int]] = []
    for table in headed_tables(source, reading):
        labels = table.head[-1]
        if (column := column_named(table, TICKERS)) is not None and sum(map(bool, labels)) > 1:
            found.append((sum(map(bool, labels)), table, column))
        # pandas leaves the header of an unnamed index blank.
        elif len(table.head) == 1 < len(labels) and not labels[0] and all(labels[1:]):
            found.append((len(labels) - 0.5, replace(table, head=[["ticker", *labels[1:]]]), 0))
    if not found:
        raise InputError(
            f"{name_of(source)}: found no header with a column of tickers. Start it with: {columns}"
        )
    return _labelled_rows(*max(found, key=lambda each: each[0])[1:])


def _labelled_rows(table: Table, column: int) -> tuple[Table, list[str]]:
    """The rows that name an asset, without comments."""
    labels = list(names_in(table.columns[column]))
    for row, label in enumerate(labels):
        if label[:1] != "#" and table.widths.get(table.lines[row], 0) > len(table.columns):
            raise table.fault(row, "it has more cells than the header. Quote any that need it.")
        if not label and any(is_number(cell) or is_date(cell) for cell in table.row(row)):
            raise table.fault(row, "it names no asset. Fill in its ticker, or delete the row.")
    rows = [i for i, label in enumerate(labels) if label not in ("", "-") and label[0] not in "#`"]
    if not rows:
        raise InputError(f"{table.name} has a header but no rows. Add a row for each asset.")
    return table.take(np.array(rows)), [labels[row] for row in rows]


def _refuse_repeats(table: Table, assets: list[str]) -> None:
    for row in np.flatnonzero(pd.Index(assets).duplicated()):
        raise table.fault(row, f"duplicate asset {assets[row]}. Keep one row for each.")


def _warn(table: Table, notice: str) -> None:
    logging.getLogger("backtester").warning(f"{table.name}: {notice}")

"""Cells of dated tables, wide or long, become one frame of dates by assets."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from backtester.data.calendar import Days
from backtester.data.market import Kind
from backtester.errors import InputError
from backtester.io.table import Table, check_size
from backtester.settings import some

MOST_LINES = 10


class Fault(NamedTuple):
    """What is wrong with an asset, or with one of its dates. It counts only if that is used."""

    asset: str
    day: np.datetime64 | None
    message: str


class Cells(NamedTuple):
    """Values on a dated table's rows. Their assets are by column, or in a long table by row."""

    table: Table
    values: np.ndarray
    assets: list[str] | pd.Categorical

    @property
    def names(self) -> list[str]:
        return self.assets if isinstance(self.assets, list) else list(self.assets.categories)

    @property
    def owners(self) -> np.ndarray:
        """The place in ``names`` of each value's asset, to be broadcast over the values."""
        assets = self.assets
        return np.arange(len(assets))[None] if isinstance(assets, list) else assets.codes[:, None]


@dataclass(eq=False)
class Quotes:
    """What a source holds, before any of it is chosen or checked."""

    frame: pd.DataFrame
    """Ascending dates by assets."""
    source: str
    kind: Kind | None = None
    """Prices or returns, or None where neither the user nor a column's name says."""
    in_decimals: bool = False
    """Whether the unit is known, and the numbers have been made decimals."""
    fields: set[str] = field(default_factory=set)
    delistings: dict[str, pd.Timestamp] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    limits: list[str] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    with_percent_signs: set[str] = field(default_factory=set)
    """The assets whose numbers had percent signs, and are now decimals."""
    currencies: dict[str, str] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    """In a folder, the file of each asset that has one of its own."""

    def add_fault(self, asset: str, cause: str) -> None:
        message = f"{self.files.get(asset, self.source)}: {asset} {cause}"
        self.faults.append(Fault(asset, None, message))

    def refuse_faults(self, may_exclude: bool = False) -> None:
        """Raise all at once what is wrong in the frame's rows and columns."""
        frame = self.frame
        faults = [x for x in self.faults if x.asset in frame]
        faults = [x for x in faults if x.day is None or x.day in frame.index]
        assets = sorted({each.asset for each in faults})
        lines = [each.message for each in sorted(faults, key=lambda each: each.asset)]
        if may_exclude and 0 < len(assets) < frame.shape[1]:
            lines.append(
                "Or leave out the dates with data.exclude_dates, or the assets with "
                f"data.exclude_tickers: [{', '.join(assets)}]"
            )
        elif len(lines) > MOST_LINES:
            lines[MOST_LINES:] = [f"There are {len(lines) - MOST_LINES} more."]
        if lines:
            raise InputError("\n".join(lines))


def frame_of(values: np.ndarray, days: Days, assets: list[str]) -> pd.DataFrame:
    dates = pd.DatetimeIndex(days.astype("datetime64[s]"), name="date")
    return pd.DataFrame(values, dates, assets, copy=False)


def by_date(parts: list[Cells], quotes: Quotes) -> pd.DataFrame:
    """Rows and tables may overlap only where they agree. Faults and notices go to ``quotes``."""
    tables_by_notice = defaultdict(list)
    for table, _, _ in parts:
        for notice in table.notices:
            tables_by_notice[notice].append(table.name)
    quotes.notices += [f"{some(dict.fromkeys(x), 3)}: {y}" for y, x in tables_by_notice.items()]
    if len(parts) == 1 and isinstance(names := parts[0].assets, list):
        frame = frame_of(parts[0].values, table.days, names)
        if frame.index.is_unique and frame.columns.is_unique:
            return frame if frame.index.is_monotonic_increasing else frame.sort_index()
    days = np.concatenate([part.table.days for part in parts])
    rows, days = pd.factorize(days.view(np.int64), sort=True)
    assets = list(dict.fromkeys(name for part in parts for name in part.names))
    check_size(table.name, len(days), len(assets))
    columns, places, count = {asset: j for j, asset in enumerate(assets)}, [], 0
    for part in parts:
        own, rows = np.split(rows, [len(part.values)])
        own_columns = np.array([columns[name] for name in part.names], int)[part.owners]
        places.append(own[:, None] * len(assets) + own_columns)
    matrix = np.full(
        len(days) * len(assets), np.nan, np.result_type(*{x.values.dtype for x in parts})
    )
    for part, cells in zip(parts[::-1], places[::-1], strict=True):  # The first value stays.
        count += int(np.count_nonzero(given := pd.notna(part.values)))
        matrix[cells[::-1][given[::-1]]] = part.values[::-1][given[::-1]]
    if (repeats := count - np.count_nonzero(pd.notna(matrix))) or "" in columns:
        for part, cells in zip(parts, places, strict=True):
            quotes.faults += _clashes(part, matrix[cells])
    if repeats:
        quotes.notices.append(f"{quotes.source}: values that repeat another were read once.")
    frame = frame_of(matrix.reshape(len(days), len(assets)), days.view("datetime64[D]"), assets)
    return frame.drop(columns="") if "" in columns else frame


def _clashes(part: Cells, kept: np.ndarray) -> Iterator[Fault]:
    """The part's values that have no asset, or that differ from those kept for their dates."""
    table, names, given = part.table, part.names, pd.notna(part.values)
    owners, clashes = np.broadcast_to(part.owners, given.shape), given & (kept != part.values)
    if isinstance(part.assets, list):
        for name in dict.fromkeys(pd.Index(names)[pd.Index(names).duplicated()]):
            yield Fault(name, None, f"{table.name}: duplicate asset {name}. Keep one column.")
        # A date may have two rows only for different assets, as of markets in two time zones.
        clashes |= given & (pd.DataFrame(given).groupby(table.days).cumsum() > 1).to_numpy()
    for row, _ in np.argwhere(given & (owners == names.index(""))) if "" in names else ():
        raise table.fault(row, "it names no asset. Fill in its ticker, or delete the row.")
    rows, columns = np.nonzero(clashes)
    found = np.unique(owners[rows, columns], return_index=True, return_counts=True)
    for owner, first, count in zip(*found, strict=True):
        day, asset = table.days[rows[first]], names[owner]
        cause = f"duplicate date {day} for {asset}, which has another value elsewhere. Keep one, "
        error = table.fault(rows[first], cause + "add a column of tickers, or set data.column.")
        if names.count(asset) == 1:
            if given.shape[1] > 1:
                raise error
            yield Fault(asset, day if count == 1 else None, str(error))

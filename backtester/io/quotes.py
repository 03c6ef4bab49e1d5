"""A file, a folder or a DataFrame becomes values by date and asset."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from backtester.data.calendar import DAY, Days, period_starts
from backtester.errors import InputError
from backtester.io.body import bodies_of
from backtester.io.fields import Content, Fields
from backtester.io.frames import MOST_LINES, Cells, Fault, Quotes, by_date
from backtester.io.numbers import is_number
from backtester.io.settings import Reading, TableLike
from backtester.io.table import Table, names_in
from backtester.io.units import make_prices, make_returns
from backtester.io.unpack import files_at, frame_in, name_of, tables_in, within_memory
from backtester.io.vendors.labels import PORTFOLIOS, fold, ticker_in
from backtester.io.vendors.websites import INVESTING
from backtester.io.vendors.wrds import CRSP_LETTERS
from backtester.settings import some

MOST_FAULTS_DATED = 20
MOST_LINES_IF_EMPTY = 4


def read_quotes(
    source: TableLike, content: Content, reading: Reading, share_prices: bool = False
) -> Quotes:
    """A source's values. Single assets' faults are left in ``faults``, to be raised if used.

    With ``share_prices``, the values are those of ``Fields.share_prices``.
    """
    name, frame = name_of(source), frame_in(source)
    title = Path(name).name or name if frame is None else "A DataFrame"
    quotes = Quotes(pd.DataFrame(), title, in_decimals=True)

    def cells_in(tables: Iterable[Table], may_be_empty: bool = False) -> list[Cells]:
        found = _fields_in(tables, content, reading, may_be_empty)
        return [_cells(quotes, fields, share_prices) for fields in found]

    with within_memory(name):
        if frame is not None:
            parts = cells_in([Table.of_frame(frame, name, "asset")])
        elif len(files := files_at(Path(name))) == 1:
            parts = cells_in(tables_in(files[0], reading))
        else:
            parts = _folder(quotes, files, lambda file: cells_in(tables_in(file, reading), True))
        if not parts:
            raise _undated(name)
        quotes.frame = by_date(parts, quotes)
    quotes.source += f", column {some(sorted(quotes.fields))}" if quotes.fields else ""
    quotes.limits = list(dict.fromkeys(quotes.limits))
    pa.default_memory_pool().release_unused()
    return quotes


def _folder(quotes: Quotes, files: list[Path], read: Callable[[Path], list[Cells]]) -> list[Cells]:
    """The cells of a folder. Every file is tried, so that one pass finds all its faults."""
    parts, failed = [], []
    for file in files:
        found, asset = [], ticker_in(file.name)
        try:
            found = read(file) if file.stat().st_size > 4 else []
        except InputError as error:
            failed.append(Fault(asset, None, str(error)))
        if len(assets := {name for part in found for name in part.names}) == 1:
            quotes.files[assets.pop()] = str(file)
        parts += found or [Cells(Table("", asset, [], np.arange(0)), np.empty((0, 1)), [asset])]
    # Unless files have one asset each, no choice of assets makes a faulty one harmless.
    if 2 * len(quotes.files) <= sum(len(part.values) > 0 for part in parts):
        quotes.files.clear()
        if failed:
            raise InputError("\n".join(each.message for each in failed[:MOST_LINES]))
    quotes.faults += failed
    return parts


def _fields_in(
    tables: Iterable[Table], content: Content, reading: Reading, may_be_empty: bool
) -> Iterator[Fields]:
    """Each dated table. Of a workbook, the sheet that has dates, or all if each has one asset."""
    sheets: dict[str, list[Table]] = {}
    for table in tables:
        bodies = bodies_of(table, reading)
        if table.sheet is not None:
            sheets[table.sheet] = bodies
        elif bodies or (may_be_empty and _says_no_data(table)):
            yield from (Fields(each, content, reading) for each in bodies)
        else:
            raise _undated(table.name)
    titles = [title for title in sheets if any(len(each.days) > 1 for each in sheets[title])]
    if sheets and not titles:
        raise _undated(table.name)
    for title, body in ((each, body) for each in titles for body in sheets[each]):
        fields = Fields(replace(body, asset=title) if len(titles) > 1 else body, content, reading)
        if len(titles) > 1 and (len(sheets[title]) > 1 or set(fields.assets) != {title}):
            remedy = reading.remedy("sheet", f"one of {some(titles)}")
            raise InputError(f"{body.name} is one of several sheets of data. {remedy}")
        yield fields


def _says_no_data(table: Table) -> bool:
    """Whether it is only a header, or a vendor's word that there are no data."""
    is_short = len(table.lines) <= MOST_LINES_IF_EMPTY
    return is_short and not any(is_number(cell) for row in table.rows() for cell in row)


def _undated(name: str) -> InputError:
    return InputError(
        f"{name}: found no rows of dates and numbers, and a value without a date may not have "
        "been known in time. Give a header, and the dates down a column or a DataFrame's index."
    )


def _cells(quotes: Quotes, fields: Fields, share_prices: bool) -> Cells:
    """One table's values. What else it tells is added to ``quotes``."""
    table, chosen, tickers = fields.table, fields.chosen, fields.tickers
    letters = CRSP_LETTERS if fields.content == "returns" else ()
    values = fields.numbers.matrix({x.number: x.label or x.asset for x in chosen}, letters)
    quotes.fields |= {x.label for x in chosen if x.label and not table.is_empty(x.number)}
    if share_prices:
        for column, each in zip(values.T, chosen, strict=True):
            np.copyto(column, fields.share_prices(each), where=~np.isnan(column))
    elif fields.is_quotes:
        (make_prices if fields.content == "prices" else make_returns)(quotes, values, fields)
        quotes.currencies.update(fields.currencies())
    elif fields.content == "weight" and tickers is not None:
        _refuse_several_portfolios(table)
    if (fields.is_quotes or fields.reading.week_dated) and _weeks_end_on_weekends(fields):
        table = replace(table, days=period_starts(table.days, "weekly") - DAY)
    for each in chosen:
        if (rows := fields.numbers.percent_signs.get(each.number)) is not None:
            quotes.with_percent_signs.update([each.asset] if tickers is None else tickers[rows])
    quotes.faults += _unread_cells(fields, table.days)
    return Cells(table, values, fields.assets)


def _refuse_several_portfolios(table: Table) -> None:
    for column, label in zip(table.columns, table.head[-1], strict=True):
        if fold(label) in PORTFOLIOS and len(names := {*names_in(column).categories} - {""}) > 1:
            cause = f"{table.name} has rows for more than one {label} ({some(sorted(names), 3)})"
            raise InputError(f"{cause}. Keep the rows of one.")


def _unread_cells(fields: Fields, days: Days) -> Iterator[Fault]:
    """A fault for each cell that holds no number, or one for an asset that has many."""
    for number, asset, label, *_ in fields.columns if fields.numbers.unread else ():
        counts: Counter[str] = Counter()
        for row in fields.numbers.unread.get(number, ()):
            counts[owner := asset if fields.tickers is None else fields.tickers[row]] += 1
            if counts[owner] <= MOST_FAULTS_DATED:
                day = days[row] if counts[owner] < MOST_FAULTS_DATED else None
                yield Fault(owner, day, str(fields.numbers.fault(row, number, label or asset)))


def _weeks_end_on_weekends(fields: Fields) -> bool:
    """Whether rows dated on weekends close their week, as in pandas, rather than open it."""
    days, reading = fields.table.days, fields.reading
    if np.is_busday(days[:9]).any() or np.is_busday(days).any() or len(np.unique(days)) < 3:
        return False
    if reading.settling("dated") == "day":
        return True
    if not (reading.week_dated or any(each.label == INVESTING for each in fields.columns)):
        raise InputError(
            f"{fields.table.name}: the row of {days.min()} may open a week or close one. "
            + reading.remedy("week_dated", "at_start or at_end (as pandas' resample does)")
        )
    return reading.week_dated == "at_end"

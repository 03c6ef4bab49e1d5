"""The dated rows of one table become numbers by date and asset."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from backtester.data.calendar import Days, as_days
from backtester.data.market import Kind
from backtester.errors import InputError
from backtester.io import units
from backtester.io.body import Body
from backtester.io.fields import NOT_QUOTES, Content, choose
from backtester.io.header import Column, Header, header_of, is_empty
from backtester.io.numbers import Numbers
from backtester.io.settings import Reading
from backtester.io.table import check_size, names_in, refuse_several
from backtester.io.vendors import labels as vendors
from backtester.io.vendors.labels import fold
from backtester.settings import some

MOST_FAULTS_DATED = 20


@dataclass(frozen=True)
class Fault:
    """What is wrong with an asset, or with one of its dates. It counts only if that is used."""

    asset: str
    day: np.datetime64 | None
    message: str


@dataclass(eq=False)
class Quotes:
    """What a source holds, before any of it is chosen or checked."""

    frame: pd.DataFrame
    """Ascending dates by assets."""
    source: str
    kind: Kind | None = None
    """None where neither the user nor a column's name says."""
    in_decimals: bool = False
    """Whether the unit is known, and the numbers have been made decimals."""
    fields: set[str] = field(default_factory=set)
    delistings: dict[str, pd.Timestamp] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    limits: list[str] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    signed: set[str] = field(default_factory=set)
    """The assets whose numbers had percent signs, and are now decimals."""
    currencies: dict[str, str] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    """In a folder, the file of each asset that has one of its own."""

    def checked_frame(self) -> pd.DataFrame:
        """The frame, for an input of which every cell counts."""
        if self.faults:
            raise InputError(self.faults[0].message)
        return self.frame


def frame_of(values: NDArray[np.float64], days: Days, assets: list[str]) -> pd.DataFrame:
    dates = pd.DatetimeIndex(days.astype("datetime64[s]"), name="date")
    return pd.DataFrame(values, dates, assets, copy=False)


def quotes_of(body: Body, content: Content, reading: Reading) -> Quotes:
    wanted = [fold(reading.column)] if reading.column else NOT_QUOTES.get(content, ())
    table, header = body.table, header_of(body, wanted)
    chosen, content = choose(table, header, content, reading)
    tickers = (
        None if header.ticker_column is None else names_in(table.columns[header.ticker_column])
    )
    numbers = Numbers(table, reading, lenient=True)
    letters = vendors.CRSP_LETTERS if content == "returns" else ()
    values = numbers.matrix({each.number: each.field or each.asset for each in chosen}, letters)
    quotes = Quotes(pd.DataFrame(), table.name, notices=[*body.notices])
    quotes.fields = {
        each.field for each in chosen if each.field and not is_empty(table.columns[each.number])
    }
    if header.skipped:
        quotes.notices.append(
            f"{table.name}: left out {some(header.skipped)}, for holding no quotes."
        )
    if content == "weights" and tickers is not None:
        refuse_several(table, vendors.PORTFOLIOS)
    if content == "prices" or content == "returns" or content is None:
        quotes.kind = content
        _make_quotes(quotes, values, chosen, body, header, numbers, tickers)
    quotes.faults += _unread_cells(body, header, numbers, tickers)
    for each in chosen:
        if (signed := numbers.signed.get(each.number)) is not None:
            quotes.signed |= {each.asset} if tickers is None else set(tickers[signed].unique())
    if tickers is None:
        quotes.frame = _by_date(quotes, body, values, [each.asset for each in chosen])
    else:
        quotes.frame = _pivot(quotes, body, values[:, 0], tickers)
    is_periodic = content not in NOT_QUOTES or reading.week_dated
    if is_periodic and _weeks_end_on_weekends(quotes, header, reading):
        quotes.frame.index -= pd.to_timedelta(quotes.frame.index.day_of_week - 4, "D").as_unit("s")
        quotes.faults = [replace(each, day=None) for each in quotes.faults]
    return quotes


def _make_quotes(
    quotes: Quotes,
    values: NDArray[np.float64],
    chosen: list[Column],
    body: Body,
    header: Header,
    numbers: Numbers,
    tickers: pd.Categorical | None,
) -> None:
    """Make adjusted prices or simple returns of the values, in place."""
    if quotes.kind == "prices" and numbers.reading.unit == "log":
        raise InputError(f"{quotes.source} holds prices, and unit: log is for returns. Remove it.")
    if quotes.kind == "prices" and units.all_say_log(chosen):
        raise InputError(f"{quotes.source} is named as logarithms. Give the prices themselves.")
    if quotes.kind == "prices":
        for place, each in enumerate(chosen):
            if each.field:
                quotes.fields.update(
                    units.adjust(values[:, place], each, header, body, numbers, tickers)
                )
    else:
        quotes.in_decimals = units.settle_unit(values, chosen, body, numbers) is not None
        if quotes.in_decimals and not numbers.reading.unit:
            quotes.kind = "returns"
    if quotes.kind == "returns" and tickers is not None:
        _add_delistings(quotes, values[:, 0], body, header, numbers, tickers)
    quotes.currencies = _currencies(body, header, chosen, tickers)


def _unread_cells(
    body: Body, header: Header, numbers: Numbers, tickers: pd.Categorical | None
) -> Iterator[Fault]:
    for column in header.columns:
        counts: Counter[str] = Counter()
        rows = numbers.unread.get(column.number, np.empty(0, np.intp))
        assets = [column.asset] * len(rows) if tickers is None else tickers[rows]
        for row, asset in zip(rows, assets, strict=True):
            counts[asset] += 1
            if counts[asset] <= MOST_FAULTS_DATED:
                day = body.days[row] if counts[asset] < MOST_FAULTS_DATED else None
                error = numbers.fault(row, column.number, column.field or column.asset)
                yield Fault(asset, day, str(error))


def _currencies(
    body: Body, header: Header, chosen: list[Column], tickers: pd.Categorical | None
) -> dict[str, str]:
    """Each asset's currency, from a column or a row of them, or else its name or its last cell."""
    table = body.table
    if column := header.named(vendors.CURRENCIES):
        last = pd.Series(names_in(table.columns[column.number])).astype(object).replace({"": None})
        assets = np.full(len(last), column.asset) if tickers is None else np.asarray(tickers)
        return dict(last.groupby(assets).last().dropna().astype(str))
    for row in table.head:
        if fold(row[body.date_column]) in vendors.CURRENCIES:
            return {each.asset: row[each.number] for each in chosen if row[each.number]}
    last = {} if tickers is not None else {x.asset: table.columns[x.number][-1:] for x in chosen}
    marks = {x: vendors.CURRENCY_MARK.search(f"{x} {last[x].to_pylist()}") for x in last}
    return {asset: mark[0] for asset, mark in marks.items() if mark}


def _weeks_end_on_weekends(quotes: Quotes, header: Header, reading: Reading) -> bool:
    """pandas dates a week by the Sunday after it, and some vendors by the Sunday before."""
    days = as_days(quotes.frame.index)
    if len(days) < 3 or np.is_busday(days).any():
        return False
    if reading.settling("dated") == "day":
        return True
    if not (reading.week_dated or any(each.field == vendors.INVESTING for each in header.columns)):
        raise InputError(
            f"{quotes.source}: the row of {days[0]} may open a week or close one. "
            + reading.remedy("week_dated", "at_start or at_end (as pandas' resample does)")
        )
    return reading.week_dated == "at_end"


def _by_date(
    quotes: Quotes, body: Body, values: NDArray[np.float64], assets: list[str]
) -> pd.DataFrame:
    frame = frame_of(values, body.days, assets)
    if len(set(assets)) < len(assets):
        for asset in frame.columns[frame.columns.duplicated()].unique():
            message = f"{body.table.name}: duplicate asset {asset}. Keep one column for each."
            quotes.faults.append(Fault(asset, None, message))
        frame = frame.loc[:, ~frame.columns.duplicated()]
    if (body.days[1:] > body.days[:-1]).all():
        return frame
    if not frame.index.has_duplicates:
        return frame.sort_index()
    # Markets in different time zones may each have a row of their own.
    for row in np.flatnonzero((frame.notna().groupby(level=0).cumsum() > 1).any(axis=1)):
        raise body.table.fault(
            row, f"duplicate date {body.days[row]}. Keep one row a day, or add a column of tickers."
        )
    return frame.groupby(level=0).first()


def _pivot(
    quotes: Quotes, body: Body, values: NDArray[np.float64], tickers: pd.Categorical
) -> pd.DataFrame:
    table, quoted = body.table, np.flatnonzero(~np.isnan(values))
    for row in quoted[(tickers == "")[quoted]]:
        raise table.fault(row, "it names no asset. Fill in its ticker, or delete the row.")
    rows, days = pd.factorize(body.days.view(np.int64), sort=True)
    check_size(table.name, len(days), len(tickers.categories))
    matrix = np.full((len(days), len(tickers.categories)), np.nan)
    cells = rows[quoted], tickers.codes[quoted]
    matrix[cells] = values[quoted]
    clashes = quoted[matrix[cells] != values[quoted]]
    for row in clashes[~pd.Index(tickers.codes[clashes]).duplicated()]:
        cause = f"duplicate date {body.days[row]} for {tickers[row]}, with two values. Keep one."
        alone = np.count_nonzero(tickers.codes[clashes] == tickers.codes[row]) == 1
        day = body.days[row] if alone else None
        quotes.faults.append(Fault(tickers[row], day, str(table.fault(row, cause))))
    if repeats := len(quoted) - np.count_nonzero(~np.isnan(matrix)):
        quotes.notices.append(f"{table.name}: rows that repeat another were read once ({repeats}).")
    frame = frame_of(matrix, days.view("datetime64[D]"), list(tickers.categories))
    return frame.drop(columns="", errors="ignore")


def _add_delistings(
    quotes: Quotes,
    values: NDArray[np.float64],
    body: Body,
    header: Header,
    numbers: Numbers,
    tickers: pd.Categorical,
) -> None:
    """Note CRSP's delistings, and compound their returns into the last ones, in place."""
    if flag := header.named(vendors.DELISTING_FLAGS):
        flags = names_in(body.table.columns[flag.number])
        left = ~flags.isin(["N", ""])
        known = flags.isin(vendors.WITH_DELISTING_RETURN) & ~np.isnan(values)
    elif column := header.named([vendors.DELISTING_RETURN]):
        final = numbers.column(column.number, column.field, vendors.CRSP_LETTERS)
        left = np.isin(final, vendors.CRSP_CODES)
        known = ~left & ~np.isnan(final)
        if code := header.named([vendors.DELISTING_CODE]):
            left = numbers.column(code.number, code.field) >= vendors.FIRST_DELISTING_CODE
        final = units.as_decimals(final[known], numbers.reading.unit)
        values[known] = (1 + np.nan_to_num(values[known])) * (1 + final) - 1
    else:
        return
    quotes.delistings = dict(zip(tickers[known], pd.DatetimeIndex(body.days[known]), strict=True))
    if (left & ~known).any():
        quotes.notices.append(
            f"No delisting return is given for {some(tickers[left & ~known].unique())}, "
            "so data.delisting_return stands in."
        )

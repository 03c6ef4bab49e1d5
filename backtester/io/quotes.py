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
from backtester.io import prices, units
from backtester.io.body import Body
from backtester.io.fields import Content, Fields
from backtester.io.settings import Reading
from backtester.io.table import check_size, refuse_several
from backtester.io.vendors.labels import PORTFOLIOS
from backtester.io.vendors.websites import INVESTING
from backtester.io.vendors.wrds import CRSP_LETTERS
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
    share_prices: dict[tuple[np.datetime64, str], float] = field(default_factory=dict)
    """By last date and asset: what one share cost, or NaN, where the quotes are not that."""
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
    fields = Fields(body, content, reading)
    table, chosen, tickers = fields.table, fields.chosen, fields.tickers
    letters = CRSP_LETTERS if fields.content == "returns" else ()
    values = fields.numbers.matrix({x.number: x.label or x.asset for x in chosen}, letters)
    quotes = Quotes(pd.DataFrame(), table.name, notices=[*body.notices])
    quotes.fields = {x.label for x in chosen if x.label and not table.is_empty(x.number)}
    if skipped := fields.header.skipped:
        quotes.notices.append(f"{table.name}: left out {some(skipped)}, for holding no quotes.")
    if content == "weight" and tickers is not None:
        refuse_several(table, PORTFOLIOS)
    if fields.is_quotes:
        (_as_prices if fields.content == "prices" else _as_returns)(quotes, values, fields)
        for asset, day, price, currency in prices.last_trades(values, fields):
            quotes.share_prices.update({(day, asset): price} if price else {})
            quotes.currencies.update({asset: currency} if currency else {})
    quotes.faults += _unread_cells(fields)
    for each in chosen:
        if (signed := fields.numbers.signed.get(each.number)) is not None:
            quotes.signed |= {each.asset} if tickers is None else set(tickers[signed].unique())
    if tickers is None:
        quotes.frame = _by_date(quotes, body, values, [each.asset for each in chosen])
    else:
        quotes.frame = _pivot(quotes, body, values[:, 0], tickers)
    if (fields.is_quotes or reading.week_dated) and _weeks_end_on_weekends(quotes, fields):
        quotes.frame.index -= pd.to_timedelta(quotes.frame.index.day_of_week - 4, "D").as_unit("s")
        quotes.faults = [replace(each, day=None) for each in quotes.faults]
    return quotes


def _as_prices(quotes: Quotes, values: NDArray[np.float64], fields: Fields) -> None:
    """Make adjusted prices of the values, in place."""
    if fields.reading.unit == "log":
        raise InputError(f"{quotes.source} holds prices, and unit: log is for returns. Remove it.")
    if units.all_say_log(fields):
        raise InputError(f"{quotes.source} is named as logarithms. Give the prices themselves.")
    used = []
    for column, each in zip(values.T, fields.chosen, strict=True):
        if each.label in quotes.fields:
            used += [each, *prices.adjust(column, each, fields)]
    quotes.kind, quotes.fields = "prices", {each.label for each in used}
    quotes.limits += prices.dividend_doubts(used)


def _as_returns(quotes: Quotes, values: NDArray[np.float64], fields: Fields) -> None:
    """Make simple returns of the values, in place, as far as their unit is known."""
    quotes.in_decimals = units.settle_unit(values, fields) is not None
    if fields.content == "returns" or (quotes.in_decimals and not fields.reading.unit):
        quotes.kind = "returns"
    if quotes.kind and (tickers := fields.tickers) is not None:
        known, unknown = units.add_delistings(values[:, 0], fields)
        days = pd.DatetimeIndex(fields.days[known])
        quotes.delistings = dict(zip(tickers[known], days, strict=True))
        if unknown.any():
            quotes.notices.append(
                f"No delisting return is given for {some(tickers[unknown].unique())}, "
                "so data.delisting_return stands in."
            )


def _unread_cells(fields: Fields) -> Iterator[Fault]:
    for column in fields.header.columns:
        counts: Counter[str] = Counter()
        rows = fields.numbers.unread.get(column.number, np.empty(0, np.intp))
        assets = [column.asset] * len(rows) if fields.tickers is None else fields.tickers[rows]
        for row, asset in zip(rows, assets, strict=True):
            counts[asset] += 1
            if counts[asset] <= MOST_FAULTS_DATED:
                day = fields.days[row] if counts[asset] < MOST_FAULTS_DATED else None
                error = fields.numbers.fault(row, column.number, column.label or column.asset)
                yield Fault(asset, day, str(error))


def _weeks_end_on_weekends(quotes: Quotes, fields: Fields) -> bool:
    """pandas dates a week by the Sunday after it, and some vendors by the Sunday before."""
    days, reading = as_days(quotes.frame.index), fields.reading
    if len(days) < 3 or np.is_busday(days).any():
        return False
    if reading.settling("dated") == "day":
        return True
    if not (reading.week_dated or any(each.label == INVESTING for each in fields.header.columns)):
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

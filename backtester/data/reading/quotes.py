"""The dated rows of one table become numbers by date and asset."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from backtester.data.calendar import Days, as_days
from backtester.data.reading import vendors
from backtester.data.reading.body import Body
from backtester.data.reading.header import Column, Header, header_of, holds_text, is_empty
from backtester.data.reading.numbers import Numbers
from backtester.data.reading.table import check_size, names_in
from backtester.data.reading.vendors import fold
from backtester.data.settings import Reading
from backtester.errors import InputError
from backtester.settings import some, suggest

Kind: TypeAlias = Literal["prices", "returns"]


@dataclass(eq=False)
class Quotes:
    """What a source holds, before any of it is chosen or checked."""

    frame: pd.DataFrame
    """Ascending dates by assets."""
    source: str
    kind: Kind | None = None
    """None where neither the user nor a column's name says."""
    in_decimals: bool = False
    """Whether the unit is settled, and a percentage has been divided by 100."""
    fields: set[str] = field(default_factory=set)
    delistings: dict[str, pd.Timestamp] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    limits: list[str] = field(default_factory=list)


def frame_of(values: NDArray[np.float64], days: Days, assets: list[str]) -> pd.DataFrame:
    dates = pd.DatetimeIndex(days.astype("datetime64[s]"), name="date")
    return pd.DataFrame(values, dates, assets, copy=False)


def quotes_of(body: Body, kind: Kind | None, reading: Reading) -> Quotes:
    table, header = body.table, header_of(body, reading.column)
    chosen, kind = _choose(body, header, kind, reading)
    numbers = Numbers(table, reading)
    letters = vendors.CRSP_LETTERS if kind == "returns" else ()
    values = numbers.matrix({each.number: each.field or each.asset for each in chosen}, letters)
    quotes = Quotes(pd.DataFrame(), table.name, kind, notices=[*body.notices])
    quotes.fields = {
        each.field for each in chosen if each.field and not is_empty(table.columns[each.number])
    }
    if header.skipped:
        quotes.notices.append(f"{table.name}: not read as quotes: {some(header.skipped)}.")
    if kind != "prices":
        _settle_unit(quotes, values, body, numbers)
    elif numbers.saw_percent:
        raise InputError(f"{table.name} holds percentages, not prices. Name it under returns.")
    if header.ticker_column is None:
        quotes.frame = _by_date(body, values, [each.asset for each in chosen])
    else:
        tickers = names_in(table.columns[header.ticker_column])
        if kind == "returns":
            _add_delistings(quotes, values[:, 0], body, header, numbers, tickers)
        quotes.frame = _pivot(quotes, body, values[:, 0], tickers)
    if _weeks_end_on_weekends(quotes, header, reading):
        quotes.frame.index -= pd.to_timedelta(quotes.frame.index.day_of_week - 4, "D").as_unit("s")
    return quotes


def _weeks_end_on_weekends(quotes: Quotes, header: Header, reading: Reading) -> bool:
    """pandas dates a week by the Sunday after it, and some vendors by the Sunday before."""
    days = as_days(quotes.frame.index)
    if len(days) < 3 or np.is_busday(days).any():
        return False
    if not (reading.week_dated or any(each.field == vendors.INVESTING for each in header.columns)):
        raise InputError(
            f"{quotes.source}: the row of {days[0]} may open a week or close one. "
            + reading.remedy("week_dated", "at_start or at_end (as pandas' resample does)")
        )
    return reading.week_dated == "at_end"


def _choose(
    body: Body, header: Header, kind: Kind | None, reading: Reading
) -> tuple[list[Column], Kind | None]:
    """Each asset's best field that has values, and what that field holds."""
    name, columns = body.table.name, header.columns
    labels = list(dict.fromkeys(each.field or each.asset for each in columns))
    if not columns:
        raise InputError(
            f"{name} has dates but no numbers. Put each asset in a column beside them."
        )
    if (
        header.ticker_column is None
        and not any(each.field for each in columns)
        and not reading.column
    ):
        return _not_logarithms(name, columns), kind
    present = {fold(each.field) for each in columns}
    has_prices, has_returns = (
        bool(present & set(names)) for names in (vendors.PRICES, vendors.RETURNS)
    )
    if reading.column:
        ranks = {fold(reading.column): 0}
        if not present & set(ranks):
            raise InputError(
                f"{name} has no column '{reading.column}'. {suggest(reading.column, labels)}"
            )
    elif has_prices or has_returns:
        found: Kind = (
            "prices" if has_prices and not (has_returns and kind == "returns") else "returns"
        )
        if kind not in (None, found):
            raise InputError(
                f"{name} has {found}, but no usable {kind}. Name it under data.{found}, not "
                f"data.{kind}."
            )
        kind, ranks = found, vendors.PRICES if found == "prices" else vendors.RETURNS
    else:
        others = [
            each
            for each in columns
            if each.field and not holds_text(body.table.columns[each.number])
        ]
        if len(others) != 1 or fold(others[0].field) in vendors.FIELDS:
            raise InputError(
                f"{name}: no column is known to hold adjusted prices or returns. "
                + reading.remedy("column", f"one of {some(labels, 20)}")
            )
        ranks = {fold(others[0].field): 0}
    # A failed yfinance download adds an empty Adj Close, so emptiness reverses the order.
    merits = {
        each: (1, -rank) if is_empty(body.table.columns[each.number]) else (0, rank)
        for each in columns
        if (rank := ranks.get(fold(each.field))) is not None
    }
    best = {
        each.asset: merits[each] for each in sorted(merits, key=merits.__getitem__, reverse=True)
    }
    chosen = [each for each, merit in merits.items() if merit == best[each.asset]]
    if header.ticker_column is not None and len(chosen) > 1:
        raise InputError(f"{name}: two columns are called '{chosen[0].field}'. Keep one.")
    return _not_logarithms(name, chosen), kind


def _not_logarithms(name: str, columns: list[Column]) -> list[Column]:
    for each in columns:
        if re.search(r"(?i)(\b|_)(log|ln).?ret", each.field or each.asset):
            raise InputError(
                f"{name}: '{each.field or each.asset}' holds log returns. Give simple returns or "
                "prices."
            )
    return columns


def typical_size(values: NDArray[np.float64]) -> float:
    """The median size of the non-zero values, from a sample if there are many."""
    sizes = np.abs(values[:: len(values) // 500 + 1])
    sizes = sizes[sizes > 0]
    return float(np.median(sizes)) if len(sizes) else 0.0


def _settle_unit(quotes: Quotes, values: NDArray[np.float64], body: Body, numbers: Numbers) -> None:
    """Blank vendors' codes and turn percentages into decimals, in place."""
    values[_coded(values, vendors.FRENCH_CODES)] = np.nan
    head, unit = body.table.head, numbers.reading.unit
    # The French library writes prose, no name above compact dates, and two decimals of a percent.
    if unit is None and len(head) > 1 and any(head[-1]) and not head[-1][body.date_column]:
        compact = body.table.row(0)[body.date_column].isdigit()
        if compact and (
            typical_size(values) > 0.2
            or np.allclose(values, values.round(2), atol=1e-9, equal_nan=True)
        ):
            unit, quotes.kind = "percent", "returns"
    if unit == "percent" and not numbers.saw_percent:
        values /= 100
    elif (coded := _coded(values, vendors.CRSP_CODES)).any() and typical_size(values[~coded]) < 0.2:
        values[coded] = np.nan
    quotes.in_decimals = unit is not None or numbers.saw_percent


def _coded(values: NDArray[np.float64], codes: tuple[float, ...]) -> NDArray[np.bool_]:
    low = values <= max(codes)
    return np.isin(values, codes) if low.any() else low


def _by_date(body: Body, values: NDArray[np.float64], assets: list[str]) -> pd.DataFrame:
    if twice := [asset for asset, count in Counter(assets).items() if count > 1]:
        raise InputError(
            f"{body.table.name}: duplicate asset {some(twice)}. Keep one column for each."
        )
    frame = frame_of(values, body.days, assets)
    if (body.days[1:] > body.days[:-1]).all():
        return frame
    for row in np.flatnonzero(frame.index.duplicated()):
        raise body.table.fault(
            row, f"duplicate date {body.days[row]}. Keep one row a day, or add a column of tickers."
        )
    return frame.sort_index()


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
    for row in quoted[matrix[cells] != values[quoted]]:
        raise table.fault(
            row, f"duplicate date {body.days[row]} for {tickers[row]}, with two values. Keep one."
        )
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
    """Compound CRSP's delisting returns into the last ones, in place."""
    columns = {fold(each.field): (each.number, each.field) for each in header.columns}
    if vendors.DELISTING_RETURN not in columns:
        return
    final = numbers.column(*columns[vendors.DELISTING_RETURN], vendors.CRSP_LETTERS)
    left = np.isin(final, vendors.CRSP_CODES)
    known = ~left & ~np.isnan(final)
    if vendors.DELISTING_CODE in columns:
        left = numbers.column(*columns[vendors.DELISTING_CODE]) >= vendors.FIRST_DELISTING_CODE
    scale = 100 if numbers.reading.unit == "percent" else 1
    values[known] = (1 + np.nan_to_num(values[known])) * (1 + final[known] / scale) - 1
    quotes.delistings = dict(zip(tickers[known], pd.DatetimeIndex(body.days[known]), strict=True))
    if (left & ~known).any():
        quotes.notices.append(
            f"No delisting return is given for {some(tickers[left & ~known].unique())}, "
            "so data.delisting_return stands in."
        )

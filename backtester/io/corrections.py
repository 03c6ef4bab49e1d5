"""Corrections of faulty quotes, kept in a file of their own and applied as the data are read."""

from dataclasses import replace
from pathlib import PurePath
from typing import NamedTuple

import numpy as np
import pandas as pd

from backtester.data.audit.findings import COLUMNS, KEEP
from backtester.data.rows import without_dates
from backtester.data.tickers import as_spelled_in
from backtester.errors import InputError
from backtester.io.dates import read_dates
from backtester.io.frames import Quotes
from backtester.io.lists import column_named, headed_tables
from backtester.io.numbers import Numbers, Values
from backtester.io.settings import DataSettings, Reading, TableLike, for_another_file
from backtester.io.table import Table, names_in
from backtester.io.unpack import name_of
from backtester.settings import some, suggest

TICKER, DATE, FACTOR = "a ticker", "a date such as 2024-01-31", "a factor above 0"
NEEDS = {"scale_before": [TICKER, DATE, FACTOR], "drop_ticker": [TICKER], "drop_date": [DATE]}
NEEDS |= {action: [TICKER, DATE] for action in ("carry_previous", "start_at", "end_at")}


class Correction(NamedTuple):
    action: str
    ticker: str
    date: pd.Timestamp
    factor: float


def corrected(quotes: Quotes, path: TableLike, settings: DataSettings) -> Quotes:
    """The prices, or simple returns as decimals, after the file's rows from top to bottom."""
    table, corrections = _read(path, settings)
    name, assets = PurePath(table.name).name, list(quotes.frame.columns)
    columns = pd.Index(assets).get_indexer(as_spelled_in(assets, (x.ticker for x in corrections)))
    values, dates, kind = quotes.frame.to_numpy(copy=True), quotes.frame.index, quotes.kind
    kept, delistings, absent = np.ones(len(assets), bool), dict(quotes.delistings), []
    for row, (each, j) in enumerate(zip(corrections, columns, strict=True)):
        if each.action == "drop_date" and each.date in dates:
            frame = without_dates(pd.DataFrame(values, dates), kind or "prices", dates == each.date)
            values, dates = frame.to_numpy(copy=True), frame.index
        elif each.action == "drop_ticker" and j >= 0:
            kept[j] = False
        elif each.action.startswith("drop"):
            absent.append(each.ticker or f"{each.date:%Y-%m-%d}")
        elif j < 0:
            if (
                as_spelled_in(excluded := settings.exclude_tickers, [each.ticker])[0]
                not in excluded
            ):
                advice = suggest(each.ticker, assets)
                raise table.fault(row, f"the data have no '{each.ticker}'. {advice}")
        elif obstacle := _apply(each, values[:, j], dates, kind != "returns"):
            raise table.fault(row, f"{each.ticker} {obstacle} {each.date.date()}. Check the date.")
        elif each.action == "end_at" and delistings.get(assets[j], each.date) > each.date:
            del delistings[assets[j]]
    notices = [f"{name} drops what the data do not have: {some(absent)}."] if absent else []
    return replace(
        quotes,
        frame=pd.DataFrame(values, dates, assets, copy=False).loc[:, kept],
        delistings=delistings,
        notices=[*quotes.notices, *notices],
        limits=[*quotes.limits, f"Corrections applied from {name}: {len(corrections)}."],
    )


def _apply(correction: Correction, series: Values, dates: pd.Index, are_prices: bool) -> str | None:
    """Change one asset's quotes in place, or say what stands in the way."""
    action, _, date, factor = correction
    quoted = np.flatnonzero(~np.isnan(series))
    before, onward = quoted[dates[quoted] < date], quoted[dates[quoted] >= date]
    if action == "end_at":
        series[dates > date] = np.nan
    elif action == "start_at":
        # The first return of a series that starts here leads up to its first price.
        series[before if are_prices else quoted[: len(before) + 1]] = np.nan
    elif not len(onward) or (action == "carry_previous" and dates[onward[0]] != date):
        return "has no quote on" if len(onward) else "has no quote on or after"
    elif are_prices and not len(before):
        return "has no quote before"
    elif action == "scale_before" and are_prices:
        series[before] *= factor
    elif action == "scale_before":
        series[onward[0]] = (1 + series[onward[0]]) / factor - 1
    elif are_prices:
        series[onward[0]] = series[before[-1]]
    else:
        series[onward[1:2]] = (1 + series[onward[1:2]]) * (1 + series[onward[0]]) - 1
        series[onward[0]] = 0
    return None


def _read(path: TableLike, reading: Reading) -> tuple[Table, list[Correction]]:
    """The table's rows that change something, and their corrections."""
    for table in headed_tables(path, reading):
        action, ticker, date, factor = (column_named(table, [name]) for name in COLUMNS[:4])
        if action is not None and ticker is not None and date is not None:
            break
    else:
        raise InputError(f"{name_of(path)}: found no header. Start it with: {','.join(COLUMNS)}")
    actions = np.array(["_".join(text.lower().split()) for text in table.texts(action)], str)
    is_blank = (actions == "") & (np.array(table.texts(ticker), str) == "")
    rows = np.flatnonzero(~is_blank & (actions != KEEP) & ~np.strings.startswith(actions, "#"))
    if not len((table := table.take(rows)).lines):
        return table, []
    tickers = [name.removeprefix("'") for name in names_in(table.columns[ticker])]
    dates = pd.DatetimeIndex(read_dates(table, date, for_another_file(reading)))
    # How the data write their numbers says nothing of this file, which we may have written.
    factors = np.nan if factor is None else Numbers(table, Reading()).column(factor, "factor")
    factors = np.broadcast_to(factors, len(rows))
    corrections = list(map(Correction, actions[rows].tolist(), tickers, dates, factors))
    for row, fault in enumerate(map(_fault_of, corrections)):
        if fault:
            raise table.fault(row, fault)
    return table, corrections


def _fault_of(correction: Correction) -> str | None:
    action, ticker, date, factor = correction
    if action not in NEEDS:
        return f"{action!r:.40} is no action. {suggest(action, [*NEEDS, KEEP])}"
    given = {TICKER: ticker, DATE: pd.notna(date), FACTOR: 0 < factor < np.inf}
    if lacking := [each for each in NEEDS[action] if not given[each]]:
        return f"{action} needs {' and '.join(lacking)}."
    if action == "drop_date" and ticker:
        return "drop_date drops the row of every asset. Delete the ticker, or use carry_previous."
    if action == "drop_ticker" and given[DATE]:
        return "drop_ticker drops every date. Delete the date, or use start_at or end_at."
    return None

"""Mendings of faulty quotes, kept in a file of their own and applied as the data are read."""

import math
from dataclasses import replace
from pathlib import PurePath
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from backtester.data.audit.findings import COLUMNS, KEEP
from backtester.data.rows import without_dates
from backtester.data.tickers import as_spelled_in
from backtester.errors import InputError
from backtester.io.dates import read_dates
from backtester.io.frames import Quotes
from backtester.io.lists import column_named, headed_tables
from backtester.io.numbers import Numbers
from backtester.io.settings import Reading, TableLike, for_another_file
from backtester.io.table import Table, names_in
from backtester.io.unpack import name_of
from backtester.settings import some, suggest

NEEDS = {
    "scale_before": ("ticker", "date", "factor"),
    "carry_previous": ("ticker", "date"),
    "start_at": ("ticker", "date"),
    "end_at": ("ticker", "date"),
    "drop_ticker": ("ticker",),
    "drop_date": ("date",),
}


class Correction(NamedTuple):
    action: str
    ticker: str
    date: pd.Timestamp
    factor: float


def corrected(quotes: Quotes, path: TableLike, reading: Reading) -> Quotes:
    """The prices, or simple returns as decimals, after the file's rows from top to bottom."""
    table, corrections = _read(path, reading)
    name = PurePath(table.name).name
    frame, assets = quotes.frame, list(quotes.frame.columns)
    columns = {asset: j for j, asset in enumerate(assets)}
    spelled = as_spelled_in(assets, (each.ticker for each in corrections.values()))
    excluded = getattr(reading, "exclude_tickers", ())
    values, dates, kind = frame.to_numpy(copy=True), frame.index, quotes.kind or "prices"
    kept, delistings, absent = np.ones(len(assets), bool), dict(quotes.delistings), []
    for row, each in corrections.items():
        j = columns.get(spelled[row])
        if each.action == "drop_date" and each.date in dates:
            frame = without_dates(pd.DataFrame(values, dates), kind, dates == each.date)
            values, dates = frame.to_numpy(copy=True), frame.index
        elif each.action == "drop_ticker" and j is not None:
            kept[j] = False
        elif each.action.startswith("drop"):
            absent.append(each.ticker or f"{each.date:%Y-%m-%d}")
        elif j is None:
            if as_spelled_in(excluded, [each.ticker])[0] not in excluded:
                advice = suggest(each.ticker, assets)
                raise table.fault(row, f"the data have no '{each.ticker}'. {advice}")
        elif obstacle := _mend(values[:, j], dates, each, kind == "prices"):
            raise table.fault(
                row, f"{each.ticker} {obstacle} {each.date:%Y-%m-%d}. Check the date."
            )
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


def _mend(
    series: NDArray[np.float64], dates: pd.Index, correction: Correction, are_prices: bool
) -> str | None:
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


def _read(path: TableLike, reading: Reading) -> tuple[Table, dict[int, Correction]]:
    """The rows that change something, by their place in the table."""
    table, (action, ticker, date) = _headed(path, reading)
    factor = column_named(table, ["factor"])
    actions = ["_".join(text.lower().split()) for text in table.texts(action)]
    rows = [
        row
        for row, name in enumerate(actions)
        if name != KEEP and not name.startswith("#") and (name or table.row(row)[ticker])
    ]
    if not rows:
        return table, {}
    table = table.take(np.array(rows))
    # How the data write their numbers says nothing of this file, which we may have written.
    factors = np.nan if factor is None else Numbers(table, Reading()).column(factor, "factor")
    cells = zip(
        (actions[row] for row in rows),
        (name.removeprefix("'") for name in names_in(table.columns[ticker])),
        pd.DatetimeIndex(read_dates(table, date, for_another_file(reading))),
        np.broadcast_to(factors, len(rows)),
        strict=True,
    )
    corrections = dict(enumerate(map(Correction._make, cells)))
    for row, each in corrections.items():
        if fault := _fault_of(each):
            raise table.fault(row, fault)
    return table, corrections


def _headed(path: TableLike, reading: Reading) -> tuple[Table, list[int]]:
    for table in headed_tables(path, reading):
        columns = [j for name in COLUMNS[:3] if (j := column_named(table, [name])) is not None]
        if len(columns) == 3:
            return table, columns
    raise InputError(f"{name_of(path)}: found no header. Start the file with: {','.join(COLUMNS)}")


def _fault_of(correction: Correction) -> str | None:
    action, ticker, date, factor = correction
    if action not in NEEDS:
        return f"{action!r:.40} is no action. {suggest(action, [*NEEDS, KEEP])}"
    given = {"ticker": ticker, "date": pd.notna(date), "factor": 0 < factor < math.inf}
    wanted = {
        "ticker": "a ticker",
        "date": "a date such as 2024-01-31",
        "factor": "a factor above 0",
    }
    if lacking := [wanted[name] for name in NEEDS[action] if not given[name]]:
        return f"{action} needs {' and '.join(lacking)}."
    if action == "drop_date" and ticker:
        return "drop_date drops the row of every asset. Delete the ticker, or use carry_previous."
    if action == "drop_ticker" and given["date"]:
        return "drop_ticker drops every date. Delete the date, or use start_at or end_at."
    return None

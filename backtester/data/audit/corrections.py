"""Mendings of faulty quotes, kept in a file of their own and applied as the data are read."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from backtester.data.audit.findings import FROZEN_ROWS
from backtester.data.audit.jumps import NEARLY_HALVING, Jump, jumps
from backtester.data.audit.moves import moves_of
from backtester.data.market import Market
from backtester.data.reading.dates import read_dates
from backtester.data.reading.lists import column_named, headed_tables
from backtester.data.reading.numbers import Numbers
from backtester.data.reading.quotes import Quotes
from backtester.data.reading.table import Table, names_in
from backtester.data.rows import without_dates
from backtester.data.settings import Reading, for_another_file
from backtester.data.tickers import spelling
from backtester.errors import InputError
from backtester.settings import some, suggest

COLUMNS = ("action", "ticker", "date", "factor", "reason")
NEEDS = {
    "scale_before": ("ticker", "date", "factor"),
    "carry_previous": ("ticker", "date"),
    "start_at": ("ticker", "date"),
    "end_at": ("ticker", "date"),
    "drop_ticker": ("ticker",),
    "drop_date": ("date",),
}
KEEP = "keep"
BEYOND_BELIEF = 60
"""Times the asset's usual move. The sample's true halvings reach 41."""


class Correction(NamedTuple):
    action: str
    ticker: str
    date: pd.Timestamp
    factor: float


def corrected(quotes: Quotes, path: Path, reading: Reading) -> Quotes:
    """The prices, or simple returns as decimals, after the file's rows from top to bottom."""
    table, corrections = _read(path, reading)
    frame, assets = quotes.frame, list(quotes.frame.columns)
    columns = {spelling(asset): j for j, asset in enumerate(assets)}
    columns |= {asset: j for j, asset in enumerate(assets)}
    excluded = set(map(spelling, getattr(reading, "exclude_tickers", ())))
    values, dates, kind = frame.to_numpy(copy=True), frame.index, quotes.kind or "prices"
    kept, delistings, absent = np.ones(len(assets), bool), dict(quotes.delistings), []
    for row, each in corrections.items():
        j = columns.get(each.ticker, columns.get(spelling(each.ticker)))
        if each.action == "drop_date" and each.date in dates:
            frame = without_dates(pd.DataFrame(values, dates), kind, dates == each.date)
            values, dates = frame.to_numpy(copy=True), frame.index
        elif each.action == "drop_ticker" and j is not None:
            kept[j] = False
        elif each.action.startswith("drop"):
            absent.append(each.ticker or f"{each.date:%Y-%m-%d}")
        elif j is None:
            if spelling(each.ticker) not in excluded:
                advice = suggest(each.ticker, assets)
                raise table.fault(row, f"the data have no '{each.ticker}'. {advice}")
        elif obstacle := _mend(values[:, j], dates, each, kind == "prices"):
            raise table.fault(
                row, f"{each.ticker} {obstacle} {each.date:%Y-%m-%d}. Check the date."
            )
        elif each.action == "end_at" and delistings.get(assets[j], each.date) > each.date:
            del delistings[assets[j]]
    notices = [f"{path.name} drops what the data do not have: {some(absent)}."] if absent else []
    return replace(
        quotes,
        frame=pd.DataFrame(values, dates, assets, copy=False).loc[:, kept],
        delistings=delistings,
        notices=[*quotes.notices, *notices],
        limits=[*quotes.limits, f"Corrections applied from {path.name}: {len(corrections)}."],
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


def _read(path: Path, reading: Reading) -> tuple[Table, dict[int, Correction]]:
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


def _headed(path: Path, reading: Reading) -> tuple[Table, list[int]]:
    for table in headed_tables(path, reading):
        columns = [j for name in COLUMNS[:3] if (j := column_named(table, [name])) is not None]
        if len(columns) == 3:
            return table, columns
    raise InputError(f"{path}: found no header. Start the file with: {','.join(COLUMNS)}")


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


def proposed(market: Market) -> pd.DataFrame:
    """Corrections for the audit's findings, to be reviewed: the columns of a corrections file.

    A move that may well be real has the action ``keep``, beside the factor that would remove it.
    """
    found = (jump for moves in moves_of(market) for jump in jumps(moves, market))
    rows = [*(_for_jump(jump, market) for jump in found), *_for_frozen_ends(market)]
    table = pd.DataFrame(rows, columns=list(COLUMNS))
    return table.sort_values(
        "action", key=lambda each: each == KEEP, kind="stable", ignore_index=True
    )


def _for_jump(jump: Jump, market: Market) -> tuple:
    action, factor = "scale_before", math.exp(jump.size)
    believable = max(BEYOND_BELIEF * jump.usual, NEARLY_HALVING[market.frequency])
    if jump.kind == "spike":
        action, factor = "carry_previous", math.nan
    elif jump.kind == "unit":
        factor = 100 if jump.size > 0 else 0.01
    elif jump.kind == "split" and (split := jump.split):
        factor = split[1] / split[0]
    elif jump.is_offer or abs(jump.size) < believable:
        action = KEEP
    ticker, date = market.assets[jump.asset], market.dates[jump.row]
    return action, ticker, date, float(f"{factor:.6g}"), jump.detail


def _for_frozen_ends(market: Market) -> Iterator[tuple]:
    """A vendor that repeats the last price after a merger or a failure."""
    for asset, series in zip(market.assets, market.values.T, strict=True):
        rows = np.flatnonzero(~np.isnan(series))
        changes = np.diff(series[rows], prepend=np.nan) if market.kind == "prices" else series[rows]
        moved = np.flatnonzero(changes != 0)
        if len(moved) > 1 and (count := len(rows) - 1 - moved[-1]) >= FROZEN_ROWS[market.frequency]:
            reason = f"is unchanged for its last {count} rows"
            yield "end_at", asset, market.dates[rows[moved[-1]]], math.nan, reason

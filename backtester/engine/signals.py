"""Annual expected returns, from what is known at one row."""

from bisect import bisect_left

import numpy as np

from backtester.config.window import Window
from backtester.data.calendar import ROWS_A_YEAR
from backtester.data.periods import History
from backtester.engine.view import View
from backtester.errors import InputError
from backtester.linalg import Array

ROWS_A_MONTH = {"daily": 21, "weekly": 4, "monthly": 1}


def signal_of(name: str, view: View, window: Window, length: int) -> Array:
    """Expected returns as known after the window's first rows, or at the decision if after all."""
    history = view.history
    row = view.row if length == window.length else int(view.closes(window)[length])
    if name == "mean":
        return view.returns(window)[:length].mean(axis=0) * view.periods_per_year(window)
    if name == "momentum":
        return momentum(history, row)[view.assets]
    return history.characteristics_at(row)[name].reindex(view.tickers).to_numpy(dtype=float)


def momentum(history: History, row: int) -> Array:
    """The geometric mean return of the last 12 months without the last, times the rows a year."""
    year = ROWS_A_YEAR[history.frequency]
    first, last = max(row - year, _base(history)), row - ROWS_A_MONTH[history.frequency]
    if last <= first:
        return np.full(len(history.assets), np.nan)
    with np.errstate(invalid="ignore", divide="ignore"):
        growth = np.where(
            history.alive[first], history.levels[last] / history.levels[first], np.nan
        )
    return year * (growth ** (1 / (last - first)) - 1)


def annual_risk_free(history: History, row: int) -> float:
    """The rate of the last month, or 0 if the data have none."""
    rates = () if history.risk_free is None else history.risk_free[: row + 1]
    known = [rate for rate in rates[-ROWS_A_MONTH[history.frequency] :] if not np.isnan(rate)]
    return float(np.mean(known)) * ROWS_A_YEAR[history.frequency] if known else 0.0


def first_row_with(name: str, history: History) -> int:
    """The first row on which the signal exists."""
    rows = range(len(history.days))
    if name == "mean":
        return 0
    if name == "momentum":
        first = _base(history) + ROWS_A_YEAR[history.frequency]
    else:
        last = history.characteristics_at(rows[-1])[name]
        if last.dtype.kind not in "fiu":
            raise InputError(
                f"signal: {name} holds text. Give annual expected returns as decimals."
            )
        first = bisect_left(
            rows, True, key=lambda row: history.characteristics_at(row)[name].notna().any()
        )
    if first not in rows:
        raise InputError(
            f"signal: {name} is not known on any date up to {history.dates[-1]:%Y-%m-%d}. Use "
            "longer data, or another signal."
        )
    return first


def _base(history: History) -> int:
    return 0 if history.from_prices else -1

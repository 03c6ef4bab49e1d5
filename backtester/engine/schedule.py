"""When portfolios are rebalanced."""

from collections.abc import Collection
from typing import TypeAlias

import numpy as np

from backtester.config.window import Window
from backtester.data.calendar import Span
from backtester.data.periods import History, Periods, Rows
from backtester.errors import InputError

Rule: TypeAlias = Span | int


def first_full(history: History, closes: Rows, windows: Collection[Window]) -> int:
    """The first top-level period that closes with every window full, and with index members."""
    rows = [0 if history.members is None else history.members.any(axis=1).argmax()]
    for window in windows:
        own = history.periods[window.frequency].closes
        if len(own) <= window.length:
            raise InputError(
                f"A window needs {window.length} {window.frequency} returns, and the data from "
                f"{history.dates[0]:%Y-%m-%d} to {history.dates[-1]:%Y-%m-%d} hold "
                f"{max(len(own) - 1, 0)}. Lower window.length, or use more data."
            )
        rows.append(own[window.length])
    return int(np.searchsorted(closes, max(rows)))


def rebalance_periods(periods: Periods, rules: Collection[Rule], earliest: int) -> dict[Rule, Rows]:
    """Each rule's rebalances. All start together, and each has a period after it."""
    possible = np.arange(earliest, len(periods.closes) - 1)
    on_calendar = {rule: periods.last_in_each(rule) for rule in rules if not isinstance(rule, int)}
    starts = possible
    for chosen in on_calendar.values():
        starts = np.intersect1d(starts, chosen)
    possible = possible[possible >= starts[0]] if len(starts) else starts
    return {
        rule: possible[::rule]
        if isinstance(rule, int)
        else np.intersect1d(possible, on_calendar[rule])
        for rule in rules
    }

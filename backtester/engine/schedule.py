"""When portfolios are decided."""

from bisect import bisect_left
from collections.abc import Collection, Mapping, Sequence
from functools import reduce

import numpy as np

from backtester.config.study import Months, Schedule, StudySettings
from backtester.config.window import Window
from backtester.data.calendar import MONTHS_IN, ROWS_A_YEAR, is_finished
from backtester.data.market import Frequency
from backtester.data.periods import History, Periods, Rows
from backtester.errors import InputError
from backtester.settings import SettingError


def first_full(history: History, windows: Collection[Window]) -> int:
    """The first row at which every window is full."""
    rows = range(len(history.days))
    first = 0
    for frequency, length, _, _, counted_back in windows:

        def count(row: int) -> int:
            return len(history.window(row, frequency, length, counted_back)) - 1  # noqa: B023

        if count(rows[-1]) < length:
            raise InputError(
                f"A window needs {length} {frequency} returns, and the data from "
                f"{history.dates[0]:%Y-%m-%d} to {history.dates[-1]:%Y-%m-%d} hold "
                f"{max(count(rows[-1]), 0)}. Lower window.length, as with --set window.length="
                f"{max(count(rows[-1]) // 2, 2)}, or use more data."
            )
        first = max(first, bisect_left(rows, length, key=count))
    return first


def periods_counted(rule: Schedule, frequency: Frequency) -> Frequency:
    """The periods on whose closes the rule falls: the study's own, unless those are too coarse."""
    return "weekly" if rule == "weekly" and frequency == "monthly" else frequency


def _decision_rows(
    rules: Mapping[Schedule, Periods], earliest: int, end: int
) -> dict[Schedule, Rows]:
    """Each rule's rows, from ``earliest`` and before ``end``. All start together."""
    allowed = {rule: _allowed(rule, periods) for rule, periods in rules.items()}
    allowed = {rule: rows[(earliest <= rows) & (rows < end)] for rule, rows in allowed.items()}
    if (start := _first_common(allowed.values())) is None:
        return allowed
    return {
        rule: np.append(start, rows[rows > start])[:: rule if isinstance(rule, int) else 1]
        for rule, rows in allowed.items()
    }


def _first_common(schedules: Collection[Rows]) -> int | None:
    """The first row of them all or, if they share none, of any."""
    common = reduce(np.intersect1d, schedules)
    rows = common if len(common) else reduce(np.union1d, schedules)
    return int(rows[0]) if len(rows) else None


def _allowed(rule: Schedule, periods: Periods) -> Rows:
    if isinstance(rule, int):
        return periods.closes
    if not isinstance(rule, Months):
        return periods.closes[periods.last_in_each(rule)]
    last = periods.last_in_each("monthly")
    return periods.closes[last[np.isin(_month(periods.ends[last]), rule.months)]]


def is_due(rule: Schedule, frequency: Frequency, history: History, rows: Sequence[int]) -> bool:
    """Whether the rule falls on the data's last row. ``rows`` are the rebalances up to that one."""
    counted = periods_counted(rule, frequency)
    periods = history.periods[counted]
    closes_a_period = periods.closes[-1] == rows[-1]
    if isinstance(rule, int):
        since = (periods.closes > rows[-2]).sum() if len(rows) > 1 else rule
        return bool(closes_a_period and since == rule)
    span = "monthly" if isinstance(rule, Months) else rule
    day = periods.ends[-1] if closes_a_period else history.days[-1]
    is_last = is_finished(day, span, counted if closes_a_period else history.frequency)
    return is_last and (not isinstance(rule, Months) or int(_month(day)) in rule.months)


def horizon(rule: Schedule, frequency: Frequency, day: np.datetime64) -> float:
    """The years for which the rule holds a portfolio. Later rows of the data play no part."""
    if isinstance(rule, int):
        return rule / ROWS_A_YEAR[frequency]
    if isinstance(rule, Months):
        return min((month - int(_month(day)) - 1) % 12 + 1 for month in rule.months) / 12
    return 1 / 52 if rule == "weekly" else MONTHS_IN[rule] / 12


def _month(days: np.ndarray | np.datetime64) -> np.ndarray:
    return np.asarray(days).astype("datetime64[M]").astype(int) % 12 + 1


def schedules(
    settings: Mapping[str, StudySettings],
    history: History,
    frequency: Frequency,
    earliest: int,
    live: bool,
) -> tuple[Periods, dict[Schedule, Rows]]:
    """The study's periods, and each rule's rows, on which no ``evaluation.start`` has a say."""
    cut = history.until_last_row if live else history.periods.__getitem__
    rules = {each.rebalance for each in settings.values()}
    grids = {rule: cut(periods_counted(rule, frequency)) for rule in rules}
    earliest = max(earliest, history.first_usable_row)
    periods, lag = cut(frequency), max(each.execution_lag for each in settings.values())
    last = int(periods.closes[-1])
    rows = _decision_rows(grids, earliest, last if live else last - lag)
    if live:
        return periods, {rule: np.append(each, last) for rule, each in rows.items()}
    if not all(map(len, rows.values())):
        raise InputError(
            f"The data end on {history.dates[-1]:%Y-%m-%d}, before any {frequency} return follows "
            "a rebalance with a full window. Lower window.length"
            f"{' or execution_lag' if lag else ''}, or use more data."
        )
    return periods, rows


def first_kept(config: StudySettings, history: History, rows: dict[Schedule, Rows]) -> int:
    """The first row from ``evaluation.start`` on at which all rules rebalance."""
    if (start := config.evaluation.start) is None:
        return 0
    earliest = np.searchsorted(history.days, np.datetime64(start))
    first = _first_common([each[each >= earliest] for each in rows.values()])
    if first is None:
        last = history.dates[max(each[-1] for each in rows.values())]
        cause = f"the last rebalance is on {last:%Y-%m-%d}. Start by then."
        raise SettingError(cause, ("evaluation", "start"))
    return first

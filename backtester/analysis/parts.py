"""A part of a study as a record of its own: a stretch of time, or one setting of a sweep."""

from dataclasses import fields, replace
from datetime import date
from typing import Any, Literal

import pandas as pd

from backtester.analysis.inference.pairwise import Contest, standings
from backtester.analysis.paths import Paths
from backtester.analysis.words import counted, day, listed
from backtester.data.calendar import first_day, last_day
from backtester.engine.record import Record
from backtester.errors import InputError

BY_DATE = ("returns", "books", "reference", "books_reference")
BY_REBALANCE = ("weights", "rebalances", "validation", "exposures")


def between(record: Record, start: Any = None, end: Any = None) -> Record:
    """The stretch from the first day of ``start`` to the last of ``end``, with no refit.

    Each is a date, a month or a year, and None leaves that end as it is. Wealth is 1 at the close
    before the stretch. The portfolio held then is kept, without the cost of an earlier trade.
    """
    facts, dates = record.facts, record.books.index.unique(level=-1).sort_values()
    first, last = _span(start, end)
    inside = dates[(dates.date >= first) & (dates.date <= last)]
    if len(inside) < 2:
        raise InputError(
            f"The stretch from {start or 'the start'} to {end or 'the end'} holds "
            f"{counted(len(inside), 'return')}, and needs two. Choose dates between "
            f"{day(dates[0])} and {day(dates[-1])}."
        )
    base = dates[dates < inside[0]].insert(0, pd.Timestamp(facts.first_rebalance))[-1]

    def cut(table: pd.DataFrame, when: Any) -> pd.DataFrame:
        when = pd.DatetimeIndex(when)
        return table[(when > base) & (when <= inside[-1])]

    def decided(table: pd.DataFrame, since: Any) -> pd.DataFrame:
        when = pd.DatetimeIndex(table["date"])
        return table[(when >= since) & (when < inside[-1])]

    tables = {name: getattr(record, name) for name in (*BY_DATE, *BY_REBALANCE)}
    wide = {name: cut(tables[name], tables[name].index.get_level_values(-1)) for name in BY_DATE}
    long = {
        name: decided(tables[name], _last_rebalance(record, tables[name], base))
        for name in BY_REBALANCE
    }
    trades = long["rebalances"] = long["rebalances"].copy()
    trades.loc[trades["date"] < base, ["turnover", "cost"]] = 0.0
    pinned = record.flagged["kind"] == "pinned"
    held = [cut(record.flagged[~pinned], record.flagged["date"][~pinned])]
    held.append(decided(record.flagged[pinned], base))
    long |= {
        "flagged": record.flagged.loc[held[0].index.union(held[1].index)],
        "scores": decided(record.scores, base),
        "events": cut(record.events, record.events["date"]),
        "row_weights": cut(record.row_weights, record.row_weights["period"]),
        "audit": cut(record.audit, record.audit["date"]),
    }
    changes = {
        "name": f"{facts.name}, {day(inside[0])} to {day(inside[-1])}",
        "first_rebalance": base.date(),
        "evaluation": facts.evaluation.model_copy(update={"periods": {}}),
        "unrecorded": [
            *facts.unrecorded,
            f"This is the stretch from {day(inside[0])} to {day(inside[-1])} of a longer study. "
            "The config runs all of it.",
        ],
    }
    long = {name: table.reset_index(drop=True) for name, table in long.items()}
    return Record(facts.model_copy(update=changes), **wide, **long)


def one_setting(record: Record, label: str) -> Record:
    """One setting of a sweep, as a study without a sweep."""
    if label not in record.facts.settings:
        known = listed(map(repr, record.facts.settings), joined_by="or")
        remedy = f"Use {known}." if known else "This study has no sweep."
        raise InputError(f"There is no setting {label!r}. {remedy}")
    tables = {}
    for name in (field.name for field in fields(Record) if field.name != "facts"):
        table = getattr(record, name)
        if "setting" in table.index.names:
            tables[name] = table.xs(label, level="setting")
        elif name not in BY_DATE and "setting" in table:
            own = table[table["setting"] == label]
            tables[name] = own.drop(columns="setting").reset_index(drop=True)
    return replace(record, facts=record.facts.model_copy(update={"settings": {}}), **tables)


def panels(record: Record, by: Literal["setting", "period"]) -> dict[str, Record]:
    """Each setting of the sweep, or each of ``evaluation.periods``, by its label."""
    if by == "setting":
        return {label: one_setting(record, label) for label in record.facts.settings}
    periods = record.facts.evaluation.periods
    return {label: between(record, *span) for label, span in periods.items()}


def panel_standings(parts: dict[str, Record]) -> pd.DataFrame:
    """``standings`` by panel and strategy."""
    tables = {label: standings(Contest.of(Paths.of(part))) for label, part in parts.items()}
    return pd.concat(tables, names=["panel"])


def _span(start: Any, end: Any) -> tuple[date, date]:
    try:
        first = date.min if start is None else first_day(start)
        last = date.max if end is None else last_day(end)
    except ValueError as error:
        raise InputError(f"A date of the stretch is wrong: {error}") from None
    if pd.isna(first) or pd.isna(last):
        raise InputError(
            "A date of the stretch is missing. Write 2012-08-31, or None for no limit."
        )
    if first > last:
        raise InputError(f"The stretch starts on {first}, after its end on {last}. Swap them.")
    return first, last


def _last_rebalance(record: Record, table: pd.DataFrame, base: pd.Timestamp) -> Any:
    """By row of the table: the last rebalance up to ``base``. A sweep may vary the schedule."""
    earlier = record.rebalances[record.rebalances["date"] <= base]
    if not record.facts.settings:
        return earlier["date"].max() if len(earlier) else base
    latest = earlier.groupby("setting", observed=True)["date"].max()
    return pd.DatetimeIndex(latest.reindex(table["setting"])).fillna(base)

"""A part of a study as a record of its own: a stretch of time, a setting, some strategies."""

from collections.abc import Collection
from dataclasses import replace
from datetime import date, timedelta
from typing import Any

import numpy as np
import pandas as pd

from backtester.analysis.labels import find_setting
from backtester.analysis.words import counted, day, listed
from backtester.data.calendar import first_day, last_day
from backtester.engine.record import Record, RunMetadata
from backtester.errors import InputError

BY_DATE = ("returns", "books", "reference", "books_reference")
BY_REBALANCE = ("weights", "rebalances", "validation", "exposures")


def between(record: Record, start: Any = None, end: Any = None) -> Record:
    """The stretch from the first day of ``start`` to the last of ``end``, with no refit.

    Each is a date, a month or a year, and None leaves that end as it is. Wealth is 1 at the close
    before the stretch. The portfolio held then is kept, without the cost of an earlier trade.
    """
    metadata, dates = record.metadata, record.books.index.unique(level=-1).sort_values()
    first, last = _span(start, end)
    inside = dates[(dates.date >= first) & (dates.date <= last)]
    if len(inside) < 2:
        raise InputError(
            f"The stretch from {start or 'the start'} to {end or 'the end'} holds "
            f"{counted(len(inside), 'return')}, and needs two. Choose dates between "
            f"{day(dates[0])} and {day(dates[-1])}."
        )
    earlier = dates[dates < inside[0]]
    base = earlier[-1] if len(earlier) else pd.Timestamp(metadata.first_rebalance)
    # With an execution lag, the study's first decision comes before its first close.
    opening = base if len(earlier) else record.rebalances["date"].min()

    def earned(when: Any) -> np.ndarray:
        when = pd.DatetimeIndex(when)
        return (when > base) & (when <= inside[-1])

    def decided(table: pd.DataFrame, since: Any) -> np.ndarray:
        when = pd.DatetimeIndex(table["date"])
        return (when >= since) & (when < inside[-1])

    flagged = record.flagged
    kept = {
        "flagged": np.where(
            flagged["kind"] == "pinned", decided(flagged, opening), earned(flagged["date"])
        ),
        "scores": decided(record.scores, opening),
        "losses": earned(record.losses["date"]),
        "events": earned(record.events["date"]),
        "row_weights": earned(record.row_weights["period"]),
        "audit": earned(record.audit["date"]),
    }
    for name in BY_DATE:
        kept[name] = earned(getattr(record, name).index.get_level_values(-1))
    for name in BY_REBALANCE:
        table = getattr(record, name)
        kept[name] = decided(table, _last_rebalance(record, table, opening))
    tables = {name: getattr(record, name)[rows] for name, rows in kept.items()}
    tables |= {name: tables[name].reset_index(drop=True) for name in kept if name not in BY_DATE}
    trades = tables["rebalances"]
    trades.loc[trades["date"] < opening, ["turnover", "cost"]] = 0.0
    changes = {
        "name": f"{metadata.name}, {day(inside[0])} to {day(inside[-1])}",
        "first_rebalance": base.date(),
        "evaluation": metadata.evaluation.model_copy(update={"periods": {}}),
        "unrecorded": [
            *metadata.unrecorded,
            f"This is the stretch from {day(inside[0])} to {day(inside[-1])} of a longer study. "
            "The config runs all of it.",
        ],
    }
    if len(later := dates[dates > inside[-1]]):
        changes["stretch_end"] = later[0].date() - timedelta(days=1)
    return Record(_changed(record, **changes), **tables)


def one_setting(record: Record, label: str) -> Record:
    """One setting of a sweep, as a study without a sweep."""
    label = find_setting(record.metadata, label)
    tables = {}
    for name, table in vars(record).items():
        if name in ("returns", "books"):
            tables[name] = table[table.index.get_level_values(0) == label].droplevel(0)
        elif name not in ("metadata", *BY_DATE) and "setting" in table:
            own = table[table["setting"] == label]
            tables[name] = own.drop(columns="setting").reset_index(drop=True)
    return replace(record, metadata=_changed(record, settings={}), **tables)


def some_strategies(record: Record, labels: Collection[str]) -> Record:
    """The study as if it had only these strategies."""
    known = record.metadata.strategies
    kept = {label: known[label] for label in check_strategies(labels, known)}
    tables = {
        name: table[table["strategy"].isin(kept)]
        for name, table in vars(record).items()
        if name not in ("metadata", "audit", *BY_DATE)
    }
    return replace(record, metadata=_changed(record, strategies=kept), **tables)


def check_strategies(labels: Collection[str], known: Collection[str]) -> list[str]:
    """The chosen labels, in the order of the known ones."""
    chosen = set(labels) if pd.api.types.is_list_like(labels) else {labels}
    if not chosen or not chosen <= set(known):
        raise InputError(f"strategies is {labels!r}. Choose some of {listed(map(repr, known))}.")
    return [label for label in known if label in chosen]


def benchmark_alone(record: Record, label: str) -> Record:
    """The benchmark's returns, as those of the only strategy."""
    returns, books = (
        table.reindex(columns=["benchmark"]).set_axis([label], axis=1)
        for table in (record.reference, record.books_reference)
    )
    metadata = _changed(record, strategies={label: None}, settings={})
    return replace(record, metadata=metadata, returns=returns, books=books)


def _changed(record: Record, **changes: Any) -> RunMetadata:
    return record.metadata.model_copy(update=changes)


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
    if not record.metadata.settings:
        return earlier["date"].max() if len(earlier) else base
    latest = earlier.groupby("setting", observed=True)["date"].max()
    return pd.DatetimeIndex(latest.reindex(table["setting"])).fillna(base)

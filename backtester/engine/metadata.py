"""What a record says about its own making."""

import os
import re
from collections.abc import Iterator, Mapping
from datetime import date
from pathlib import Path
from typing import Any

from backtester.config.loader import Document
from backtester.config.study import StudySettings
from backtester.config.window import WindowSettings
from backtester.data.calendar import ROWS_A_YEAR
from backtester.engine.backtest import Strategy
from backtester.engine.hashing import source_hashes, versions
from backtester.engine.plan import Plan
from backtester.engine.record import (
    TRACKING_ERROR,
    ObjectiveMetadata,
    RunMetadata,
    StrategyMetadata,
)
from backtester.estimators import entries
from backtester.estimators.registry import build, describe, unrecorded
from backtester.io import IN_MEMORY, SOURCES
from backtester.settings import some
from backtester.user_code import is_found_from


def gather_metadata(plan: Plan, document: Document, ran: list[dict[str, str]]) -> RunMetadata:
    """``ran`` has the versions of every process that did part of the work."""
    base, market, history, closes = plan.config, plan.market, plan.history, plan.closes
    outside = frozenset().union(*(strategy.outside for strategy in plan.strategies))
    config = _resolved(base, plan, document) | {"name": name_of(base, document)}
    judged = base.evaluation.frequency or history.frequency
    ran = [versions(outside), *ran]
    return RunMetadata(
        name=config["name"],
        config=_relative(config, document.folder),
        strategies={
            label: _described([each for each in plan.strategies if each.label == label])
            for label in base.strategies
        },
        settings=_plain(base.swept_values()),
        frequency=plan.periods.frequency,
        periods_per_year=history.periods_per_year(plan.periods.frequency, closes),
        books_frequency=history.frequency,
        books_per_year=history.periods_per_year(history.frequency, closes),
        evaluation=base.evaluation.model_copy(update={"frequency": judged}),
        objective=TRACKING_ERROR
        if base.portfolio.objective == "tracking_error"
        else ObjectiveMetadata(),
        first_rebalance=history.dates[plan.start].date(),
        benchmark_name=market.benchmark_name,
        benchmark_frequency=market.benchmark_frequency,
        data_source=market.source,
        data_hash=market.fingerprint(),
        data_limits=list(market.limits),
        notices=notices(plan, document),
        versions={
            name: ", ".join(sorted({each[name] for each in ran if name in each}))
            for name in dict.fromkeys(name for each in ran for name in each)
        },
        outside_code=source_hashes(outside),
        unrecorded=list(dict.fromkeys(_unrecorded(plan, config, document.folder))),
    )


def name_of(config: StudySettings, document: Document) -> str:
    return config.name or (document.path.stem if document.path else "Minimum-variance study")


def notices(plan: Plan, document: Document) -> list[str]:
    found = [*plan.market.notices, *plan.periods.notices]
    for strategy in plan.strategies:
        if free := strategy.mandate.ungrouped(plan.market.assets):
            found.append(f"No group limit applies to {some(free)}: they are in no group.")
    return _relative(list(dict.fromkeys(found)), document.folder)


def _described(swept: list[Strategy]) -> StrategyMetadata:
    entry = swept[0].entry
    window = max((each.window for each in swept), key=lambda w: w.length / ROWS_A_YEAR[w.frequency])
    if entry.estimator:
        description, source = entry.estimator.description, entry.estimator.source
    elif entry.weights:
        description, source = f"Weights decided elsewhere, from {entry.weights.name}.", ""
    else:
        description, source = f"The weights of {getattr(entry.optimizer, 'reference', '')}.", ""
    return StrategyMetadata(
        description=description,
        source=source,
        window_frequency=window.frequency,
        window_length=window.length,
    )


def _resolved(base: StudySettings, plan: Plan, document: Document) -> dict[str, Any]:
    """The config with its defaults written out, except those that a sweep would vary."""
    config = base.model_dump(mode="json", fallback=repr, exclude={"folder"})
    for block in ("data", "universe", "evaluation"):
        config[block] = {key: value for key, value in config[block].items() if value is not None}
    keys = WindowSettings.model_fields
    if not base.sweep:
        window = base.window.resolve(plan.market.frequency)._asdict()
        config["window"] = {key: window[key] for key in window if key in keys}
    for strategy in plan.strategies[: len(base.strategies)]:
        entry, given = config["strategies"][strategy.label], base.strategies[strategy.label]
        own = given.portfolio.model_fields_set
        entry["portfolio"] = {key: value for key, value in entry["portfolio"].items() if key in own}
        entry["window"] = given.window.model_dump(exclude_none=True)
        if entry["window"] and not base.sweep:
            entry["window"] = {k: v for k, v in strategy.window._asdict().items() if k in keys}
        entry["tune"] = _plain(given.tune)
        if not given.tune:
            del entry["tuning"]
        for key in ("tune", "window", "portfolio", "cache"):
            if not entry[key]:
                del entry[key]
    for label, given in document.values["strategies"].items():
        # One estimator's defaults would not suit another that is swept in.
        if any(f"{key}.".startswith(f"strategies.{label}.") for key in base.sweep):
            config["strategies"][str(label).strip()] = _plain(given)
    return config | {"sweep": _plain(base.sweep)}


def _plain(value: Any) -> Any:
    """A value from Python as a config states it, or else a placeholder such as <DataFrame>."""
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, Path | date):
        return str(value)
    return describe(build(value)) if hasattr(value, "fit") else entries.plain(value)


def _unrecorded(plan: Plan, config: dict[str, Any], folder: Path) -> Iterator[str]:
    if not any(key in config["data"] for key in SOURCES):
        kind = plan.market.kind
        yield f"The {kind} came from a DataFrame. Pass it again as {kind}=, or set data.{kind}."
    for key, value in config["data"].items():
        if IN_MEMORY in (value, value.get("source") if isinstance(value, dict) else None):
            yield f"data.{key} came from a DataFrame. Pass it again, or name a file."
    for kind in re.findall(r"'<(\w+)>'", repr([config["strategies"], config["sweep"]])):
        yield f"A value of the type {kind} stands as <{kind}>. Pass it again."
    for strategy in plan.strategies:
        if strategy.mandate.constraints:
            yield "portfolio.constraints are Python functions. Pass them again."
        else:
            for module in sorted(strategy.outside - {"__main__"}):
                if not is_found_from(folder, module):
                    yield f"The module {module} is not installed. Put it beside the config."
        for _, estimator in strategy.candidates if strategy.outside else ():
            yield from (f"{strategy.label}: {sentence}" for sentence in unrecorded(estimator))


def _relative(value: Any, folder: Path) -> Any:
    """A report that is passed on should not show its author's folders."""
    if isinstance(value, dict):
        return {key: _relative(item, folder) for key, item in value.items()}
    if isinstance(value, list):
        return [_relative(item, folder) for item in value]
    inside = isinstance(value, str) and folder != folder.parent
    return value.replace(f"{folder}{os.sep}", "") if inside else value

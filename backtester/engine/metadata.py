"""What a record says about its own making."""

import os
from collections.abc import Iterator, Mapping
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from backtester import user_code
from backtester.config.functions import function_name
from backtester.config.loader import Document
from backtester.config.mandate import Mandate
from backtester.config.study import StudySettings
from backtester.config.window import WindowSettings
from backtester.data.calendar import ROWS_A_YEAR
from backtester.engine.backtest import Strategy
from backtester.engine.dispatch import Provenance
from backtester.engine.hashing import digest, source_hashes, versions
from backtester.engine.plan import Plan
from backtester.engine.preflight import ungrouped
from backtester.engine.record import (
    FROM_RETURNS,
    ObjectiveMetadata,
    RunMetadata,
    StrategyMetadata,
)
from backtester.estimators import entries
from backtester.estimators.registry import build, describe, unrecorded
from backtester.io import IN_MEMORY, SOURCES
from backtester.settings import some


def gather_metadata(
    plan: Plan, document: Document, provenance: list[Provenance], cvxpy_check: str
) -> RunMetadata:
    base, market, history, closes = plan.config, plan.market, plan.history, plan.closes
    outside = frozenset().union(*(strategy.outside for strategy in plan.strategies))
    config = _resolved(base, plan, document) | {"name": name_of(base, document)}
    judged = base.evaluation.frequency or history.frequency
    ran = [versions(outside), *(each.versions for each in provenance)]
    return RunMetadata(
        name=config["name"],
        config=_relative(config, document.folder),
        strategies={
            label: _described(
                [each for each in plan.strategies if each.label == label], base.portfolio
            )
            for label in base.strategies
        },
        settings=_plain(base.swept_values()),
        frequency=plan.periods.frequency,
        periods_per_year=history.periods_per_year(plan.periods.frequency, closes),
        books_frequency=history.frequency,
        books_per_year=history.periods_per_year(history.frequency, closes),
        evaluation=base.evaluation.model_copy(update={"frequency": judged}),
        objective=_objective(base.portfolio),
        first_rebalance=history.dates[plan.start].date(),
        benchmark_name=market.benchmark_name,
        benchmark_frequency=market.benchmark_frequency,
        data_source=market.source,
        data_hash=_data_hash(plan),
        data_limits=list(market.limits),
        notices=[*notices(plan, document), *plan.left_out],
        cvxpy_check=cvxpy_check,
        versions={
            name: ", ".join(sorted({each[name] for each in ran if name in each}))
            for name in dict.fromkeys(name for each in ran for name in each)
        },
        outside_code=source_hashes(outside),
        modules=user_code.copies(outside)
        | {k: v for each in provenance for k, v in each.modules.items()},
        unrecorded=list(dict.fromkeys(_unrecorded(plan, config, document))),
    )


def name_of(config: StudySettings, document: Document) -> str:
    return config.name or (document.path.stem if document.path else config.portfolio.goal.title)


def _grouped_late(plan: Plan) -> dict[str, set[str]]:
    """By source of groups: the assets that can be bought before it gives them one."""
    late: dict[str, set[str]] = {}
    for name in sorted(filter(None, {each.mandate.grouped_by for each in plan.strategies})):
        panel = plan.history.characteristics[name]
        is_known = pd.notna(panel.lists)
        is_late = ~is_known & is_known[panel.latest[-1]]
        backtests = (each for each in plan.backtests if each.strategy.mandate.grouped_by == name)
        for each in (rebalance for backtest in backtests for rebalance in backtest.rebalances):
            for asset in each.assets[is_late[panel.latest[each.row], each.assets]]:
                late.setdefault(name, set()).add(panel.tickers[asset])
    return late


def notices(plan: Plan, document: Document) -> list[str]:
    found = [*plan.market.notices, *plan.periods.notices]
    for strategy in plan.strategies:
        if free := ungrouped(strategy, plan.history):
            found.append(f"No group limit applies to {some(free)}: they are in no group.")
    for name, late in _grouped_late(plan).items():
        found.append(
            f"{name} has no group yet for {some(sorted(late))} on the first dates that "
            "they can be bought. No group limit applies to them until it has."
        )
    test, loss = plan.config.evaluation.test, plan.config.portfolio.goal.loss
    if test != "typical_month" and loss.name not in FROM_RETURNS:
        found.append(f"The {test} test is not for {loss.label}, so the typical month's is used.")
    levels, assets = plan.history.levels[:-1], plan.history.assets
    resting = np.flatnonzero(levels[-1] == levels[-2])
    if still := [assets[j] for j in resting if np.nanmin(levels[:, j]) == np.nanmax(levels[:, j])]:
        found.append(f"The price of {some(still)} never moves, so no estimator may buy it.")
    return _relative(list(dict.fromkeys(found)), document.folder)


def _data_hash(plan: Plan) -> str:
    """A SHA-256 of the market and of any weights that were decided elsewhere."""
    external = (each for each in plan.backtests if not each.strategy.entry.model)
    weights = [
        part for each in external for r in each.rebalances for part in (r.row, r.external_weights)
    ]
    return digest(plan.market.fingerprint(), *weights).hex()


def _objective(mandate: Mandate) -> ObjectiveMetadata:
    name = mandate.objective
    return ObjectiveMetadata.of(mandate.goal, function_name(name) if callable(name) else name)


def _described(swept: list[Strategy], common: Mandate) -> StrategyMetadata:
    entry = swept[0].entry
    window = max((each.window for each in swept), key=lambda w: w.length / ROWS_A_YEAR[w.frequency])
    if entry.estimator:
        description, source = entry.estimator.description, entry.estimator.source
    elif isinstance(entry.weights, dict):
        held = some(f"{ticker} {100 * weight:g}%" for ticker, weight in entry.weights.items())
        description, source = f"Fixed weights, restored at each rebalance: {held}.", ""
    elif not entry.optimizer:
        origin = entry.weights.name if isinstance(entry.weights, Path) else "a DataFrame"
        description, source = f"Weights decided elsewhere, from {origin}.", ""
    else:
        description, source = f"The weights of {getattr(entry.optimizer, 'reference', '')}.", ""
    own = _objective(swept[0].mandate)
    return StrategyMetadata(
        description=description,
        source=source,
        window_frequency=window.frequency,
        window_length=window.length,
        objective=own if swept[0].forecasts and own != _objective(common) else None,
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
        entry, settings = config["strategies"][strategy.label], base.strategies[strategy.label]
        own = settings.portfolio.model_fields_set
        entry["portfolio"] = {key: value for key, value in entry["portfolio"].items() if key in own}
        entry["window"] = settings.window.model_dump(exclude_none=True)
        if entry["window"] and not base.sweep:
            entry["window"] = {k: v for k, v in strategy.window._asdict().items() if k in keys}
        entry["tune"] = _plain(settings.tune)
        if not settings.tune:
            del entry["tuning"]
        for key in ("tune", "window", "portfolio", "cache"):
            if not entry[key]:
                del entry[key]
    for label, written in document.values.get("strategies", {}).items():
        # One estimator's defaults would not suit another that is swept in.
        if any(f"{key}.".startswith(f"strategies.{label}.") for key in base.sweep):
            config["strategies"][str(label).strip()] = _plain(written)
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


def _unrecorded(plan: Plan, config: dict[str, Any], document: Document) -> Iterator[str]:
    if not any(key in config["data"] for key in SOURCES):
        kind = plan.market.kind
        yield f"The {kind} came from a DataFrame. Pass it again as {kind}=, or set data.{kind}."
    blocks = ("data", "universe", "strategies")
    for key, value in ((f"{b}.{k}", v) for b in blocks for k, v in config[b].items()):
        if repr(IN_MEMORY) in repr(value):
            yield f"{key} came from a DataFrame. Pass it again, or name a file."
    base = plan.config
    written = [base.sweep, *(each.tune for each in base.strategies.values())]
    if any(key.startswith("strategies") for key in base.sweep):
        written += [document.values.get("strategies")]
    for placeholder in entries.placeholders(written):
        yield f"A value stands as {placeholder}. Pass it again."
    for strategy in plan.strategies:
        for name in map(function_name, strategy.mandate.functions):
            if "<" in name or name.startswith("__main__:"):
                yield f"A config cannot find {name}. Move it to the top level of a module."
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

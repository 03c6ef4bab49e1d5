"""What a record says about its own making."""

import os
import platform
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from backtester.config.study import StudySettings, SweptSetting
from backtester.data.market import Market
from backtester.engine.plan import Plan
from backtester.engine.record import Facts, StrategyFacts
from backtester.engine.study import Strategy
from backtester.settings import some

PACKAGES = (
    "backtester",
    "numpy",
    "scipy",
    "pandas",
    "cvxpy",
    "daqp",
    "clarabel",
    "numba",
    "matplotlib",
)


def gather_facts(
    base: StudySettings, swept: list[SweptSetting], market: Market, plan: Plan, file: Path | None
) -> Facts:
    study, start = plan.study, plan.timelines[0].rebalances[0].period
    strategies = study.settings[0].strategies
    config = _resolved(base, strategies, market)
    folder = file.parent.absolute() if file else Path.cwd()
    return Facts(
        name=base.name or (file.stem if file else "Minimum-variance study"),
        config=_relative(config, folder),
        strategies={
            each.label: StrategyFacts(
                description=each.estimator.description,
                source=each.estimator.source,
                window_frequency=each.window.frequency,
                window_length=each.window.length,
            )
            for each in strategies
        },
        settings={
            each.label: to_jsonable_python(each.values, fallback=repr)
            for each in swept
            if each.label
        },
        frequency=study.frequency,
        periods_per_year=study.history.periods_per_year(study.frequency, study.closes),
        books_frequency=study.frequency,
        books_per_year=study.history.periods_per_year(study.frequency, study.closes),
        evaluation=base.evaluation.model_copy(update={"frequency": study.frequency}),
        first_rebalance=study.date(start).date(),
        benchmark_name=market.benchmark_name,
        data_source=market.source,
        data_hash=market.fingerprint(),
        data_limits=list(market.limits),
        notices=_relative(notices(market, plan), folder),
        versions=versions(),
    )


def notices(market: Market, plan: Plan) -> list[str]:
    strategies = [each for setting in plan.study.settings for each in setting.strategies]
    found = [*market.notices, *plan.study.history.periods[plan.study.frequency].notices]
    for strategy in strategies:
        if free := strategy.mandate.ungrouped(market.assets):
            found.append(f"No group limit applies to {some(free)}: they are in no group.")
    return list(dict.fromkeys(found))


@cache
def versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in PACKAGES}


def _resolved(base: StudySettings, strategies: list[Strategy], market: Market) -> dict[str, Any]:
    """The config with its defaults written out, except those that a sweep would vary."""
    config = base.model_dump(mode="json", fallback=repr)
    if not base.sweep:
        config["window"] = base.window.resolve(market.frequency)._asdict()
    for strategy in strategies:
        entry, given = config["strategies"][strategy.label], base.strategies[strategy.label]
        own = given.portfolio.model_fields_set
        entry["portfolio"] = {key: value for key, value in entry["portfolio"].items() if key in own}
        entry["window"] = given.window.model_dump(exclude_none=True)
        if entry["window"] and not base.sweep:
            entry["window"] = strategy.window._asdict()
        if not strategy.tuning:
            del entry["tuning"]
        for key in ("tune", "window", "portfolio"):
            if not entry[key]:
                del entry[key]
    return config


def _relative(value: Any, folder: Path) -> Any:
    """A report that is passed on should not show its author's folders."""
    if isinstance(value, dict):
        return {key: _relative(item, folder) for key, item in value.items()}
    if isinstance(value, list):
        return [_relative(item, folder) for item in value]
    inside = isinstance(value, str) and folder != folder.parent
    return value.replace(f"{folder}{os.sep}", "") if inside else value

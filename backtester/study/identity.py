"""A hash of everything that a checkpoint's numbers depend on: data, config and code."""

import hashlib
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from backtester.engine.study import Strategy
from backtester.estimators.base import Estimator
from backtester.estimators.external import External
from backtester.estimators.registry import describe
from backtester.study.prepared import Prepared


def identity(prepared: Prepared) -> str:
    settings = prepared.plan.study.settings
    strategies = [strategy for setting in settings for strategy in setting.strategies]
    estimators = [each.estimator for strategy in strategies for each in strategy.candidates]
    digest = hashlib.sha256(prepared.facts.model_dump_json().encode())
    # A sweep can name files, whose contents the config does not hold.
    digest.update(json.dumps(list(map(_settings_of, strategies)), default=repr).encode())
    for module in sorted({"backtester", *_modules(tuple(estimators))}):
        for source in _sources(module):
            digest.update(source.read_bytes())
    return digest.hexdigest()


def _settings_of(strategy: Strategy) -> list[Any]:
    return [describe(strategy.estimator), strategy.mandate.model_dump(mode="json")]


def _modules(value: Any) -> Iterator[str]:
    """The top-level modules that define these estimators, and those within them."""
    if isinstance(value, External):
        yield value.reference.partition(":")[0].partition(".")[0]
    elif isinstance(value, Estimator):
        yield type(value).__module__.partition(".")[0]
        yield from _modules(tuple(parameter for _, parameter in value))
    elif isinstance(value, tuple):
        for item in value:
            yield from _modules(item)


def _sources(name: str) -> list[Path]:
    """A package's files; for a lone module also its neighbours, which it may import."""
    module = sys.modules[name]
    if hasattr(module, "__path__"):
        return sorted(path for folder in module.__path__ for path in Path(folder).rglob("*.py"))
    folder = Path(module.__file__ or "").parent
    packages = (marker.parent for marker in folder.glob("*/__init__.py"))
    nearby = [] if folder.name == "site-packages" else packages
    return sorted([*folder.glob("*.py"), *(path for each in nearby for path in each.rglob("*.py"))])

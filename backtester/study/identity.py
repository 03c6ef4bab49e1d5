"""A hash of everything that a checkpoint's numbers depend on: data, config and code."""

import hashlib
import json
import site
import sys
import sysconfig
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
    modules = {"backtester", *_modules(tuple(estimators))}
    sources = {source for module in modules for source in _sources(module)}
    if len(modules) > 1:
        sources.update(path for path in _loaded_sources() if path.suffix == ".py")
    for source in sorted(sources):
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


def _sources(name: str) -> Iterator[Path]:
    """The module's package, and for a user's own also whatever it could import from beside it."""
    module = sys.modules[name]
    homes = [Path(each) for each in getattr(module, "__path__", None) or [module.__file__ or ""]]
    for home in homes:
        yield from home.rglob("*.py") if home.is_dir() else [home]
    if name != "backtester" and not _installed(homes[0]):
        for folder in {homes[0].parent, Path.cwd()}:
            nearby = (
                path for depth in ("*.py", "*/*.py", "*/*/*.py") for path in folder.glob(depth)
            )
            yield from (path for path in nearby if path.is_file())


def _loaded_sources() -> Iterator[Path]:
    """The user's files that are imported by now, wherever they lie."""
    files = (
        getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values())
    )
    paths = (Path(file) for file in files if isinstance(file, str))
    return (path for path in paths if path.is_file() and not _installed(path))


def _installed(path: Path) -> bool:
    libraries = (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())
    return any(map(path.is_relative_to, libraries))

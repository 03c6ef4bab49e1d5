"""Tables with a row per strategy, or per setting and strategy. With draws, the means over them."""

from collections.abc import Iterable

import pandas as pd

from backtester.analysis.measures import MEASURES
from backtester.analysis.paths import Paths
from backtester.engine.record import Record
from backtester.linalg import Array


def measured(paths: Paths, names: Iterable[str] = MEASURES) -> pd.DataFrame:
    """A column for each of the named measures that the study has."""
    return _table({name: MEASURES[name].compute(paths) for name in names}, paths)


def horizons(record: Record) -> pd.DataFrame:
    """Annual volatility, or tracking error, from ``daily``, ``weekly`` and ``monthly`` returns."""
    paths = Paths.of(record)
    return _table({each.frequency: each.risk for each in paths.horizons}, paths)


def _table(by_draw: dict[str, Array | None], paths: Paths) -> pd.DataFrame:
    index = pd.Index(paths.strategies, name="strategy")
    if paths.settings:
        index = pd.MultiIndex.from_product([paths.settings, index], names=["setting", "strategy"])
    means = {name: each.mean(axis=1).ravel() for name, each in by_draw.items() if each is not None}
    return pd.DataFrame(means, index)

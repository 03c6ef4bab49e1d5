"""A simulation's figures: a plot for each distribution, and a line for each estimator."""

from functools import partial

import pandas as pd

from backtester.analysis.labels import capitalized
from backtester.report.canvas import Drawing
from backtester.report.charts.plots import Tables, across
from backtester.simulation.measures import NAMES
from backtester.simulation.outcome import Simulation
from backtester.simulation.trials import SHRINKAGES


def errors(simulation: Simulation) -> Drawing | None:
    summary, title = simulation.summary, capitalized(NAMES[simulation.settings.error])
    if not (summary["error"] > 0).any():
        return None
    bars = _by_size(2 * summary["standard_error"].fillna(0))[1]
    return partial(across, title, *_by_size(summary["error"]), "log", bars=bars)


def regularization(simulation: Simulation) -> Drawing | None:
    weights = simulation.summary.reindex(columns=SHRINKAGES).bfill(axis=1).iloc[:, 0]
    used = weights[weights.groupby("estimator").transform("max") > 0]
    title = "How strongly each estimator shrinks"
    return partial(across, title, *_by_size(used), "plain") if len(used) else None


def _by_size(values: pd.Series) -> tuple[str, Tables]:
    """The x axis's label, and for each distribution the values by size and estimator."""
    sizes = values.index.droplevel(["distribution", "estimator"]).unique()
    curves = len(sizes.unique("assets")) == 1 and len(sizes) > 2
    sizes = sizes.sort_values() if curves else sizes
    names = sizes.get_level_values("rows") if curves else [f"{n}×{p}" for n, p in sizes]
    drawn = values.dropna().index.unique("estimator")
    return "Rows" if curves else "Rows × assets", {
        name: values.xs(name).unstack("estimator").reindex(sizes, columns=drawn).set_axis(names)
        for name in values.index.unique("distribution")
    }

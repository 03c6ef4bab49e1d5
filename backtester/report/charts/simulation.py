"""A simulation's figures: a plot for each distribution, and a line for each estimator."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from backtester.analysis.labels import capitalized
from backtester.report.canvas import Canvas, Drawing, stroke
from backtester.report.scales import category_axis, log_axis
from backtester.simulation.measures import NAMES
from backtester.simulation.outcome import Simulation
from backtester.simulation.trials import SHRINKAGES


def errors(simulation: Simulation) -> Drawing | None:
    values, margins = simulation.summary["error"], 2 * simulation.summary["standard_error"]
    title = capitalized(NAMES[simulation.settings.error])
    return partial(_by_size, title, values, margins) if (values > 0).any() else None


def regularization(simulation: Simulation) -> Drawing | None:
    chosen = simulation.summary.reindex(columns=SHRINKAGES)
    weights = chosen.bfill(axis=1).iloc[:, 0]
    used = weights.groupby("estimator").transform("max") > 0
    title = "How strongly each estimator shrinks"
    return partial(_by_size, title, weights.where(used), None) if used.any() else None


def _by_size(title: str, values: pd.Series, margins: pd.Series | None, canvas: Canvas) -> Figure:
    """Values with margins are errors, which need a logarithmic scale."""
    index, pen = values.index, canvas.pens(values.dropna().index.unique("estimator"))
    sizes = index.droplevel(["distribution", "estimator"]).unique()
    curves = len(index.unique("assets")) == 1 and len(sizes) > 2
    names = list(index.unique("distribution"))
    xlabel = "Rows" if curves else "Rows × assets"
    columns = 1 if len(names) <= 3 and margins is not None else 2
    figure, plots = canvas.plots(
        title, names, pen, tall=13.5, xlabel=xlabel, columns=columns, share=True
    )
    for axes, name in zip(plots, names, strict=True):
        for place, label in enumerate(pen):
            here = index.isin([name], "distribution") & index.isin([label], "estimator")
            y, style = values[here].to_numpy(), stroke(pen[label])
            if curves:
                x = sizes.get_level_values("rows").to_numpy()
            else:
                x = np.arange(len(sizes)) + 0.6 * ((place + 0.5) / len(pen) - 0.5)
                style["linestyle"] = ""
            order = x.argsort()
            bars = None if margins is None else margins[here].to_numpy()[order]
            axes.errorbar(x[order], y[order], bars, elinewidth=0.7, markersize=3.5, **style)
        if curves:
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
        else:
            category_axis(axes, [f"{n}×{p}" for n, p in sizes])
    if margins is not None:
        log_axis(plots[0])
    return figure

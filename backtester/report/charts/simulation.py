"""A simulation's figures: a plot for each distribution, and a line for each estimator."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from backtester.report.canvas import Canvas, stroke
from backtester.report.scales import category_axis, log_axis
from backtester.report.theme import pens
from backtester.simulation.measures import NAMES
from backtester.simulation.outcome import Simulation
from backtester.simulation.trials import SHRINKAGES


def errors(simulation: Simulation) -> Figure | None:
    summary, name = simulation.summary, NAMES[simulation.settings.error]
    title = name[0].upper() + name[1:]
    return _by_size(title, summary["error"], 2 * summary["standard_error"])


def regularization(simulation: Simulation) -> Figure | None:
    chosen = simulation.summary.reindex(columns=SHRINKAGES)
    weights = chosen.bfill(axis=1).iloc[:, 0]
    used = weights.groupby("estimator").transform("max") > 0
    return _by_size("How strongly each estimator shrinks", weights.where(used))


def _by_size(title: str, values: pd.Series, margins: pd.Series | None = None) -> Figure | None:
    """Values with margins are errors, which need a logarithmic scale."""
    if not (values > 0).any():
        return None
    index, drawn = values.index, values.dropna().index.unique("estimator")
    pen = {label: each for label, each in pens(index.unique("estimator")).items() if label in drawn}
    sizes = index.droplevel(["distribution", "estimator"]).unique()
    curves = len(index.unique("assets")) == 1 and len(sizes) > 2
    names = list(index.unique("distribution"))
    xlabel = "Rows" if curves else "Rows × assets"
    figure, plots = Canvas().plots(
        title,
        names,
        pen,
        tall=13.5,
        xlabel=xlabel,
        columns=1 if len(names) <= 3 and margins is not None else 2,
    )
    for axes, name in zip(plots, names, strict=True):
        if axes is not plots[0]:
            axes.sharey(plots[0])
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

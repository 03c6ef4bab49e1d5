"""Wealth, risk and concentration through time: a line for each strategy, in each panel."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from backtester.analysis import history
from backtester.analysis.evidence import Evidence
from backtester.report.canvas import Canvas, line
from backtester.report.scales import date_axis, log_axis, percent_axis
from backtester.report.theme import BENCHMARK


def cumulative(evidence: Evidence, canvas: Canvas) -> Figure:
    title = "Growth of 1" + ", net of costs" * evidence.has_costs
    chart, plots = _lines(evidence, canvas, title, lambda each: history.wealth(each.paths), tall=21)
    for axes in plots:
        for drawn in axes.lines:
            wealth = np.asarray(drawn.get_ydata())
            if wealth[-1] == 0:
                # Zero has no place on this scale, so a cross ends the line at the close before it.
                drawn.set(ydata=np.where(wealth > 0, wealth, np.nan), marker="x", ms=8, mew=2)
                drawn.set(markevery=[int(np.count_nonzero(wealth)) - 1], mec=drawn.get_color())
        axes.relim()
    log_axis(plots[0])
    return chart


def drawdown(evidence: Evidence, canvas: Canvas) -> Figure | None:
    if not evidence.summary["max_drawdown"].any():
        return None
    title = "Drawdown from the last peak"
    chart, plots = _lines(evidence, canvas, title, lambda each: history.drawdown(each.paths))
    percent_axis(plots[0].yaxis)
    return chart


def rolling_volatility(evidence: Evidence, canvas: Canvas) -> Figure | None:
    window = history.rolling_window(evidence.paths)
    if len(evidence.paths.dates) <= window:
        return None
    title = f"Annual {evidence.risk_name} of the last {window} {evidence.paths.frequency} returns"
    chart, plots = _lines(evidence, canvas, title, lambda each: history.rolling_risk(each.paths))
    plots[0].set_ylim(bottom=0)
    percent_axis(plots[0].yaxis)
    return chart


def concentration(evidence: Evidence, canvas: Canvas) -> Figure | None:
    if evidence.record.rebalances["date"].nunique() < 2:
        return None

    def effective(panel: Evidence) -> pd.DataFrame:
        return panel.concentration["effective"].unstack("strategy")

    chart, plots = _lines(evidence, canvas, "Effective number of holdings", effective, tall=15)
    log_axis(plots[0])
    return chart


def _lines(
    evidence: Evidence,
    canvas: Canvas,
    title: str,
    measure: Callable[[Evidence], pd.DataFrame],
    tall: float = 17,
) -> tuple[Figure, list[Axes]]:
    """``measure`` gives a panel's dates by labels. The plots share their y axis."""
    tables = {name: measure(panel) for name, panel in evidence.charted_panels.items()}
    legend = canvas.pens(evidence.paths.strategies)
    if any(evidence.benchmark_label in table for table in tables.values()):
        legend[evidence.benchmark_label] = BENCHMARK
    columns = 1 + (len(tables) > 3)
    tall = tall if len(tables) == 1 else 10
    chart, plots = canvas.plots(title, list(tables), legend, tall=tall, columns=columns)
    for axes, table in zip(plots, tables.values(), strict=True):
        if axes is not plots[0]:
            axes.sharey(plots[0])
        for label in legend:
            if label in table:
                line(axes, table[label].dropna(), legend)
    date_axis(plots, evidence.closes)
    return chart, plots

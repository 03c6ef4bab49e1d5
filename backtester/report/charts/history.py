"""Wealth, risk and concentration through time: a line for each strategy, in each panel."""

from collections.abc import Callable

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from backtester.analysis import history
from backtester.analysis.evidence import Evidence
from backtester.analysis.paths import Paths
from backtester.report.canvas import Canvas
from backtester.report.lines import line
from backtester.report.scales import date_axis, log_axis, percent_axis
from backtester.report.theme import BENCHMARK


def cumulative(evidence: Evidence, canvas: Canvas) -> Figure:
    title = "Growth of 1" + ", net of costs" * evidence.has_costs
    wealth = _by_panel(evidence, history.wealth)
    # Zero has no place on this scale, so a cross ends the line at the close before it.
    alive = {name: table.where(table > 0) for name, table in wealth.items()}
    chart, plots = _lines(evidence, canvas, title, alive, tall=21)
    pens = canvas.pens(evidence.paths.strategies)
    for axes, table in zip(plots, alive.values(), strict=True):
        for label, pen in pens.items():
            if (end := table[label].last_valid_index()) != table.index[-1]:
                axes.plot(end, table.loc[end, label], "x", color=pen.color, markersize=8, mew=2)
    log_axis(plots[0])
    return chart


def drawdown(evidence: Evidence, canvas: Canvas) -> Figure | None:
    if not evidence.summary["max_drawdown"].any():
        return None
    title = "Drawdown from the last peak"
    chart, plots = _lines(evidence, canvas, title, _by_panel(evidence, history.drawdown))
    percent_axis(plots[0].yaxis)
    return chart


def rolling_volatility(evidence: Evidence, canvas: Canvas) -> Figure | None:
    window = history.rolling_window(evidence.paths)
    if len(evidence.paths.dates) <= window:
        return None
    title = f"Annual {evidence.risk_name} of the last {window} {evidence.paths.frequency} returns"
    chart, plots = _lines(evidence, canvas, title, _by_panel(evidence, history.rolling_risk))
    plots[0].set_ylim(bottom=0)
    percent_axis(plots[0].yaxis)
    return chart


def concentration(evidence: Evidence, canvas: Canvas) -> Figure | None:
    if evidence.record.rebalances["date"].nunique() < 2:
        return None
    effective = {
        name: panel.concentration["effective"].unstack("strategy")
        for name, panel in evidence.charted_panels.items()
    }
    chart, plots = _lines(evidence, canvas, "Effective number of holdings", effective, tall=15)
    log_axis(plots[0])
    return chart


def _by_panel(
    evidence: Evidence, measure: Callable[[Paths], pd.DataFrame]
) -> dict[str, pd.DataFrame]:
    return {name: measure(panel.paths) for name, panel in evidence.charted_panels.items()}


def _lines(
    evidence: Evidence,
    canvas: Canvas,
    title: str,
    tables: dict[str, pd.DataFrame],
    tall: float = 17,
) -> tuple[Figure, list[Axes]]:
    """A plot for each table of dates by labels. They share their y axis."""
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
                line(axes, table[label], legend)
    date_axis(plots, evidence.closes)
    return chart, plots

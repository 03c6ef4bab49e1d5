"""Wealth, risk and concentration through time: a line for each strategy, in each panel."""

from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from backtester.analysis import history
from backtester.analysis.report_data import ReportData
from backtester.report.canvas import Canvas, Drawing
from backtester.report.lines import line
from backtester.report.scales import date_axis, log_axis, percent_axis


def cumulative(data: ReportData) -> Drawing:
    tables = {name: history.wealth(panel.paths) for name, panel in data.panels.items()}
    return partial(_lines, "Growth of 1" + ", net of costs" * data.has_costs, tables, log=True)


def drawdown(data: ReportData) -> Drawing | None:
    tables = {name: history.drawdown(panel.paths) for name, panel in data.panels.items()}
    fell = data.summary["max_drawdown"].any()
    return partial(_lines, "Drawdown from the last peak", tables) if fell else None


def rolling_volatility(data: ReportData) -> Drawing | None:
    """The windows of a stretch of time reach back before it."""
    window = history.rolling_window(data.whole_paths)
    if len(data.whole_paths.dates) <= window:
        return None
    tables = {
        name: history.rolling_risk(panel.whole_paths).loc[data.closes[1] : data.closes[-1]]
        for name, panel in data.panels.items()
    }
    title = f"Annual {data.risk_name} of the last {window} {data.paths.frequency} returns"
    return partial(_lines, title, tables)


def concentration(data: ReportData) -> Drawing | None:
    if data.record.rebalances["date"].nunique() < 2:
        return None
    tables = {
        name: panel.paths.positions.pivot_table("effective", "date", "strategy", observed=True)
        for name, panel in data.panels.items()
    }
    return partial(_lines, "Effective number of holdings", tables, log=True)


def _lines(
    title: str, tables: dict[str, pd.DataFrame], canvas: Canvas, log: bool = False
) -> Figure:
    """A plot for each table of dates by labels. They share their y axis."""
    legend = canvas.pens({label for table in tables.values() for label in table})
    tall, columns = 18 if len(tables) == 1 else 10, 1 + (len(tables) > 3)
    chart, plots = canvas.plots(title, list(tables), legend, tall=tall, columns=columns, share=True)
    for axes, table in zip(plots, tables.values(), strict=True):
        for label in table.filter(items=legend):
            series = table[label]
            # Zero has no place on a logarithmic scale, so a cross ends the line before it.
            if log and (series <= 0).any():
                series = series[series > 0]
                axes.plot(series[-1:], "x", color=legend[label].color, markersize=8, mew=2)
            line(axes, series, legend)
    if log:
        log_axis(plots[0])
    else:
        plots[0].set_ylim(bottom=min(plots[0].get_ylim()[0], 0))
        percent_axis(plots[0].yaxis)
    date_axis(plots, canvas.span)
    return chart

"""Wealth, risk and concentration through time: a line for each strategy, in each panel."""

from functools import partial

from backtester.analysis import history
from backtester.analysis.report_data import ReportData
from backtester.report.canvas import Drawing
from backtester.report.charts.plots import through_time


def cumulative(data: ReportData) -> Drawing:
    tables = {name: history.wealth(panel.paths) for name, panel in data.charted.items()}
    return partial(through_time, "Growth of 1" + ", net of costs" * data.has_costs, tables, "log")


def drawdown(data: ReportData) -> Drawing | None:
    tables = {name: history.drawdown(panel.paths) for name, panel in data.charted.items()}
    fell = data.summary["max_drawdown"].any()
    return partial(through_time, "Drawdown from the last peak", tables, "percent") if fell else None


def rolling_volatility(data: ReportData) -> Drawing | None:
    """The windows of a stretch of time reach back before it."""
    window = history.rolling_window(data.whole_paths)
    if len(data.whole_paths.dates) <= window or data.whole_paths.dates[window] > data.closes[-1]:
        return None
    tables = {
        name: history.rolling_risk(panel.whole_paths).loc[data.closes[1] : data.closes[-1]]
        for name, panel in data.charted.items()
    }
    title = f"Annual {data.risk_name} of the last {window} {data.paths.frequency} returns"
    return partial(through_time, title, tables, "percent")


def concentration(data: ReportData) -> Drawing | None:
    if data.record.rebalances["date"].nunique() < 2:
        return None
    tables = {
        name: panel.paths.positions.pivot_table("effective", "date", "strategy", observed=True)
        for name, panel in data.charted.items()
    }
    return partial(through_time, "Effective number of holdings", tables, "log")

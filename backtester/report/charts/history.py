"""Wealth, risk and concentration through time: a line for each strategy, in each panel."""

from functools import partial

from backtester.analysis import history
from backtester.analysis.report_data import ReportData
from backtester.report.canvas import Drawing
from backtester.report.charts.plots import through_time


def cumulative(data: ReportData) -> Drawing:
    tables = {name: history.wealth(data.returns, i) for i, name in enumerate(data.charted)}
    return partial(through_time, "Growth of 1" + ", net of costs" * data.has_costs, tables, "log")


def drawdown(data: ReportData) -> Drawing | None:
    tables = {name: history.drawdown(data.returns, i) for i, name in enumerate(data.charted)}
    fell = (data.returns.books.values < 0).any()
    return partial(through_time, "Drawdown from the last peak", tables, "percent") if fell else None


def rolling_volatility(data: ReportData) -> Drawing | None:
    """The windows of a stretch of time reach back before it."""
    returns, window = data.whole_returns, history.rolling_window(data.whole_returns)
    if len(returns.dates) <= window or returns.dates[window] > data.closes[-1]:
        return None
    tables = {
        name: history.rolling_risk(returns, i).loc[data.closes[1] : data.closes[-1]]
        for i, name in enumerate(data.charted)
    }
    title = f"Annual {data.risk_name} of the last {window} {data.returns.frequency} returns"
    return partial(through_time, title, tables, "percent")


def concentration(data: ReportData) -> Drawing | None:
    returns, table = data.returns, data.returns.positions
    if table["date"].nunique() < 2:
        return None
    by_setting = (
        (table[table["setting"] == s] for s in returns.settings) if returns.settings else [table]
    )
    tables = {
        name: rows.groupby(["date", "strategy"], observed=True)["effective"].mean().unstack()
        for name, rows in zip(data.charted, by_setting, strict=False)
    }
    return partial(through_time, "Effective number of holdings", tables, "log")

"""Draws what the analysis found. Matplotlib is imported only when a chart is drawn."""

from backtester.report.backtest import notebook_html, render
from backtester.report.figures import Period, figure
from backtester.report.paper import By, latex, table
from backtester.report.theme import Style

__all__ = ["By", "Period", "Style", "figure", "latex", "notebook_html", "render", "table"]

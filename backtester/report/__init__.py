"""Draws what the analysis found. Matplotlib is imported only when a chart is drawn."""

from backtester.report.backtest import notebook_html, render
from backtester.report.paper import PaperTable, check_table

__all__ = ["PaperTable", "check_table", "notebook_html", "render"]

"""Draws what the analysis found. Matplotlib is imported only when a chart is drawn."""

from backtester.report.backtest import figure, notebook_html, render

__all__ = ["figure", "notebook_html", "render"]

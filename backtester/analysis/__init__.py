"""Figures of merit, tests of their differences, and the verdict that follows from them."""

from backtester.analysis.summary import summarize

__all__ = ["summarize"]

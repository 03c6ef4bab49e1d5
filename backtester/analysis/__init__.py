"""Figures of merit, tests of their differences, and the verdict that follows from them."""

from backtester.analysis.conclusions import verdict
from backtester.analysis.pairwise import comparisons
from backtester.analysis.summary import summarize
from backtester.analysis.two_series import sharpe_test, variance_test

__all__ = ["comparisons", "sharpe_test", "summarize", "variance_test", "verdict"]

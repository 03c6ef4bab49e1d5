"""Figures of merit, tests of their differences, and the verdict that follows from them."""

from backtester.analysis.conclusions import verdict
from backtester.analysis.history import horizons
from backtester.analysis.inference.scores import forecast_scores
from backtester.analysis.inference.two_series import sharpe_test, variance_test
from backtester.analysis.report_data import comparisons, summarize
from backtester.analysis.slicing import between

__all__ = [
    "between",
    "comparisons",
    "forecast_scores",
    "horizons",
    "sharpe_test",
    "summarize",
    "variance_test",
    "verdict",
]

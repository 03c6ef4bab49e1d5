"""A backtest's charts, by file name.

Each function takes what its chart shows from the report's data, and returns a call that draws
it, or None if there is nothing to show. That call is small enough to send to another process.
"""

from collections.abc import Callable

from backtester.analysis.report_data import ReportData
from backtester.report.canvas import Drawing
from backtester.report.charts import comparison, fits, history, portfolios

CHARTS: dict[str, Callable[[ReportData], Drawing | None]] = {
    "weights": portfolios.weights,
    "exposures": portfolios.exposures,
    "cumulative": history.cumulative,
    "rolling_volatility": history.rolling_volatility,
    "drawdown": history.drawdown,
    "concentration": history.concentration,
    "validation": fits.validation,
    "tuning": fits.tuning,
    "regularization": fits.regularization,
    "set_aside": fits.set_aside,
    "sweep": comparison.sweep,
    "draws": comparison.draws,
    "volatility_ratios": comparison.volatility_ratios,
    "predicted_risk": portfolios.predicted_risk,
    "turnover": portfolios.turnover,
}
"""The slowest charts come first, so that workers finish together."""

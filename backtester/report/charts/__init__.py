"""A backtest's charts, by file name. Each gives None where it would have nothing to show."""

from collections.abc import Callable

from matplotlib.figure import Figure

from backtester.analysis.evidence import Evidence
from backtester.report.canvas import Canvas
from backtester.report.charts import comparison, fits, history, portfolios

CHARTS: dict[str, Callable[[Evidence, Canvas], Figure | None]] = {
    "cumulative": history.cumulative,
    "volatility_ratios": comparison.volatility_ratios,
    "draws": comparison.draws,
    "sweep": comparison.sweep,
    "rolling_volatility": history.rolling_volatility,
    "drawdown": history.drawdown,
    "predicted_risk": portfolios.predicted_risk,
    "turnover": portfolios.turnover,
    "concentration": history.concentration,
    "weights": portfolios.weights,
    "exposures": portfolios.exposures,
    "validation": fits.validation,
    "tuning": fits.tuning,
    "regularization": fits.regularization,
    "set_aside": fits.set_aside,
}

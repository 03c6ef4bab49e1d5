"""The header and form of each column of the page's tables, in the order in which they stand."""

from backtester.analysis.words import share
from backtester.report.tables import Form, yes_no


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"


COLUMNS: dict[str, tuple[str, Form]] = {
    "date": ("Date", ""),
    "asset": ("Asset", ""),
    "kind": ("What", ""),
    "detail": ("Detail", ""),
    "strategies": ("Strategies", ""),
    "move": ("Move", "{:+.0%}".format),
    "strategy": ("Strategy", ""),
    "period": ("Period", ""),
    "weight": ("Weight", ".1%"),
    "relative_weight": ("Weight", ".2f"),
    "contribution": ("Its part of the return", "{:+.2%}".format),
    # Tests
    "versus": ("Versus", ""),
    "volatility_ratio": ("Whole period", ".3f"),
    "typical_ratio": ("Typical", ".3f"),
    "interval": ("95% interval", str),
    "share_won": ("Won", share),
    "corrected_p_value": ("p", p_value),
    "sharpe_difference": ("Sharpe gap", ".2f"),
    "sharpe_corrected_p_value": ("p", p_value),
    "daily": ("Daily", ".2%"),
    "weekly": ("Weekly", ".2%"),
    "monthly": ("Monthly", ".2%"),
    # The benchmark
    "tracking_error": ("Tracking error", ".2%"),
    "information_ratio": ("Information ratio", ".2f"),
    "beta": ("Beta", ".2f"),
    "up_capture": ("Up capture", ".0%"),
    "down_capture": ("Down capture", ".0%"),
    # Portfolios
    "turnover": ("Turnover", ".2f"),
    "annual_cost": ("Cost", ".2%"),
    "gross_leverage": ("Gross leverage", ".2f"),
    "held": ("Assets held", ",.0f"),
    "effective": ("Effective number", ",.1f"),
    "limit": ("Limit", ""),
    "low": ("At least", str),
    "high": ("At most", str),
    "value": ("Latest", str),
    "least_room": ("Least room", str),
    "binding": ("Binding", share),
    "broken": ("Broken", share),
    # Forecasts
    "forecast_volatility": ("Forecast", ".2%"),
    "realized_volatility": ("Realized", ".2%"),
    "realized_over_forecast": ("Realized over forecast", ".2f"),
    "predicted_volatility": ("Estimator's own figure", ".2%"),
    "at_window": ("Realized at its frequency", ".2%"),
    "bias": ("Bias", ".2f"),
    "bias_in_best_set": ("Best set", yes_no),
    "qlike": ("QLIKE", ".3f"),
    "qlike_in_best_set": ("Best set", yes_no),
    "scale_free": ("Scale-free", ".3f"),
    "scale_free_in_best_set": ("Best set", yes_no),
    # Tuning
    "parameter": ("Tuned", ""),
    "usual": ("Usual choice", ""),
    "at_lowest": ("At the lowest value", share),
    "at_highest": ("At the highest value", share),
}

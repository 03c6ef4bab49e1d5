"""The header and form of each column of the page's tables."""

from collections.abc import Iterable, Mapping

from backtester.analysis.labels import capitalized
from backtester.analysis.measures import MEASURES
from backtester.analysis.words import listed, share
from backtester.report.tables import Form, in_order, yes_no


def measure_columns(names: Iterable[str], loss: str = "loss") -> dict[str, tuple[str, Form]]:
    """Each measure's header and form. ``loss`` is the label of an objective's own loss."""
    measures = MEASURES | {"loss": MEASURES["loss"]._replace(label=capitalized(loss))}
    return {name: (measures[name].label, measures[name].form) for name in names}


def shared_notes(notes: Mapping[str, list[str]]) -> list[str]:
    """Each of the named runs' notes once. One that does not hold for all ends with their names."""
    runs = {
        note: [name for name in notes if note in notes[name]] for note in in_order(notes.values())
    }
    return [
        note if len(own) == len(notes) else f"{note[:-1]} ({listed(own)})."
        for note, own in runs.items()
    ]


def definitions(names: Iterable[str]) -> list[str]:
    """The docstrings of the named measures, as notes for a table."""
    return [" ".join(note.split()) for name in names if (note := MEASURES[name].compute.__doc__)]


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
    "leader": ("Leader", ""),
    "settings": ("In these settings", ""),
    "rivals": ("Also in the best set", ""),
    "loss_ratio": ("Whole period", ".3f"),
    "typical_ratio": ("Typical", ".3f"),
    "tested": ("Sharpe gap", ".3f"),
    "interval": ("95% interval", str),
    "share_won": ("Won", share),
    "corrected_p_value": ("p", p_value),
    "sharpe_difference": ("Sharpe gap", ".2f"),
    "sharpe_corrected_p_value": ("p", p_value),
    "daily": ("Daily", ".2%"),
    "weekly": ("Weekly", ".2%"),
    "monthly": ("Monthly", ".2%"),
    # Limits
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
"""The columns stand in a table in this order. A measure's header and form are in MEASURES."""

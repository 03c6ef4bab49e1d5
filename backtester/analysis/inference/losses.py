"""The study's loss over the whole period, by which strategies are ranked."""

import numpy as np
import pandas as pd

from backtester.analysis import metrics
from backtester.analysis.paths import Paths
from backtester.linalg import Array

RISKS = ("volatility", "tracking_error")
FROM_RETURNS = (*RISKS, "sharpe")
"""The losses that follow from a strategy's returns. The record holds any other."""


def loss_name(paths: Paths) -> str:
    """Tracking error gives way to volatility in a stretch that has no benchmark."""
    name = paths.record.metadata.objective.loss
    return "volatility" if name in RISKS and not paths.active else name


def loss_label(paths: Paths) -> str:
    """The loss as a noun in a sentence."""
    known = {"volatility": "volatility", "sharpe": "Sharpe ratio"}
    return known.get(loss_name(paths), paths.record.metadata.objective.loss_label)


def whole_period_loss(paths: Paths) -> Array:
    """By setting, draw and strategy: annual risk, minus the Sharpe ratio, or the recorded loss."""
    name = loss_name(paths)
    if name in RISKS:
        return paths.risk
    return -sharpe_ratios(paths) if name == "sharpe" else metrics.mean(recorded_losses(paths)[0])


def sharpe_ratios(paths: Paths) -> Array:
    """Annual, by setting, draw and strategy."""
    return metrics.sharpe(paths.values - paths.risk_free) * np.sqrt(paths.periods_per_year)


def recorded_losses(paths: Paths) -> tuple[Array, pd.DatetimeIndex]:
    """``Record.losses`` by setting, draw, strategy and block, and the blocks' last dates."""
    table = paths.record.losses
    dates = pd.DatetimeIndex(table["date"].unique()).sort_values()
    axes = {"setting": paths.settings, "draw": paths.draws}
    axes |= {"strategy": paths.strategies, "date": dates}
    places = (
        pd.Index(labels).get_indexer(table[key]) if len(labels) else 0
        for key, labels in axes.items()
    )
    values = np.full((*paths.values.shape[:3], len(dates)), np.nan)
    if len(dates):
        values[*places] = table["loss"]
    return values, dates

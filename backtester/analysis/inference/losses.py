"""The study's loss over the whole period, by which strategies are ranked."""

from typing import Any

import numpy as np
import pandas as pd

from backtester.analysis import metrics
from backtester.analysis.paths import Paths
from backtester.engine.record import RISKS
from backtester.linalg import Array


def loss_name(paths: Paths) -> str:
    """Tracking error gives way to volatility in a stretch that has no benchmark."""
    name = paths.record.metadata.objective.loss
    return "volatility" if name in RISKS and not paths.active else name


def loss_label(paths: Paths) -> str:
    """The loss as a noun in a sentence."""
    objective = paths.record.metadata.objective
    return objective.loss_label if objective.loss == loss_name(paths) else "volatility"


def whole_period_loss(paths: Paths, part: Any = ...) -> Array:
    """Annual risk, minus the annual Sharpe ratio, or the mean of the recorded losses.

    By setting, draw and strategy, or for the ``part`` of those axes that this index picks.
    """
    if loss_name(paths) in RISKS:
        return metrics.deviation(paths.judged[part]) * np.sqrt(paths.periods_per_year)
    if loss_name(paths) == "sharpe":
        excess = paths.values[part] - paths.risk_free
        return -metrics.sharpe(excess) * np.sqrt(paths.periods_per_year)
    return metrics.mean(recorded_losses(paths)[0][part])


def recorded_losses(paths: Paths) -> tuple[Array, pd.DatetimeIndex]:
    """``Record.losses`` by setting, draw, strategy and block, and the blocks' last dates."""
    table = paths.record.losses.set_index([*paths.keys, "strategy", "date"])["loss"].unstack()
    axes = [each for each in (paths.settings, paths.draws, paths.strategies) if len(each)]
    values = table.reindex(pd.MultiIndex.from_product(axes) if paths.keys else paths.strategies)
    shape = (*paths.values.shape[:3], table.shape[1])
    return values.to_numpy(float).reshape(shape), pd.DatetimeIndex(table.columns)

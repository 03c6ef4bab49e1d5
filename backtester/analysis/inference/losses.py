"""The study's loss over the whole period, by which strategies are ranked."""

from typing import Any

import numpy as np
import pandas as pd

from backtester.analysis import metrics
from backtester.analysis.returns import ReturnPanel
from backtester.data.market import Frequency
from backtester.engine.record import FROM_RETURNS, RISKS
from backtester.linalg import Array


def loss_name(returns: ReturnPanel) -> str:
    """Tracking error gives way to volatility in a stretch that has no benchmark."""
    name = returns.record.metadata.objective.loss
    return "volatility" if name in RISKS and not returns.active else name


def loss_label(returns: ReturnPanel) -> str:
    """The loss as a noun in a sentence."""
    objective = returns.record.metadata.objective
    return objective.loss_label if objective.loss == loss_name(returns) else "volatility"


def loss_frequency(returns: ReturnPanel) -> Frequency:
    """That of the returns behind the loss. The engine records a loss on the source's own rows."""
    return (returns if loss_name(returns) in FROM_RETURNS else returns.books).frequency


def whole_period_loss(returns: ReturnPanel, part: Any = ...) -> Array:
    """Annual risk, minus the annual Sharpe ratio, or the mean of the recorded losses.

    By setting, draw and strategy, or for the ``part`` of those axes that this index picks.
    """
    if loss_name(returns) in RISKS:
        return metrics.deviation(returns.judged[part]) * np.sqrt(returns.periods_per_year)
    if loss_name(returns) == "sharpe":
        excess = returns.values[part] - returns.risk_free
        return -metrics.sharpe(excess) * np.sqrt(returns.periods_per_year)
    return metrics.mean(recorded_losses(returns)[0][part])


def recorded_losses(returns: ReturnPanel) -> tuple[Array, pd.DatetimeIndex]:
    """``Record.losses`` by setting, draw, strategy and block, and the blocks' last dates."""
    table = returns.record.losses.set_index([*returns.keys, "strategy", "date"])["loss"].unstack()
    axes = [each for each in (returns.settings, returns.draws, returns.strategies) if len(each)]
    values = table.reindex(pd.MultiIndex.from_product(axes) if returns.keys else returns.strategies)
    shape = (*returns.values.shape[:3], table.shape[1])
    return values.to_numpy(float).reshape(shape), pd.DatetimeIndex(table.columns)

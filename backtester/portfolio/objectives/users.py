"""The user's own function of a labelled covariance."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from backtester.errors import NumericalError
from backtester.estimators.context import Context
from backtester.linalg import Array
from backtester.portfolio.limits import Limits
from backtester.portfolio.objectives.base import Rule
from backtester.portfolio.risk import Risk
from backtester.settings import some


@dataclass(frozen=True, eq=False)
class UsersRule(Rule):
    """Each portfolio has the weights that the study's own function gives for its estimate."""

    name = "users"
    title = "The study's own rule"

    function: Callable[[pd.DataFrame, Context], Any]
    context: Context | None = None
    """Its ``assets`` are in the user's order."""

    def weights(self, risk: Risk, limits: Limits) -> Array:
        assert self.context is not None
        tickers = pd.Index(self.context.assets)
        order = pd.Index(limits.assets).get_indexer(tickers)
        covariance = pd.DataFrame(risk.annual_unit * risk.matrix.block(order), tickers, tickers)
        who = f"The objective {getattr(self.function, '__name__', 'function')} must return"
        weights = by_position(self.function(covariance, self.context.copy()), tickers.tolist(), who)
        if not weights.sum() > 1e-9 * np.abs(weights).sum():
            raise NumericalError(f"{who} weights with a positive sum, to scale to the budget.")
        return weights[np.argsort(order)]


def by_position(answer: Any, tickers: list[str], who: str) -> Array:
    """Outside code's weights, whether it gave them in order, by ticker or by position."""
    in_order = answer
    if isinstance(answer, Mapping | pd.Series):
        keys = set(answer.keys())
        labels = range(len(tickers)) if keys <= set(range(len(tickers))) else tickers
        if strangers := keys - set(labels):
            raise NumericalError(
                f"{who} weights of the assets that can be bought, which are in context.assets. "
                f"It named {some(strangers)}."
            )
        in_order = [answer.get(label, 0.0) for label in labels]
    try:
        weights = np.array(in_order, dtype=float)
    except (TypeError, ValueError):
        weights = np.empty(0)
    if weights.shape != (len(tickers),) or not np.isfinite(weights).all():
        raise NumericalError(
            f"{who} a number for each of the {len(tickers)} assets, and it gave {answer!r:.60}."
        )
    return weights

"""One strategy's portfolio at one rebalance."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from backtester.config.strategy import Candidate
from backtester.engine.study import Strategy
from backtester.engine.view import View
from backtester.estimators.equal_weight import EqualWeight
from backtester.linalg import Array
from backtester.portfolio import Distance, Limits, Risk, held_weights, least_distance

OWN_COLUMNS = frozenset(
    {"setting", "draw", "date", "strategy", "assets", "turnover", "cost", "predicted_volatility"}
    | {"singular", "variance", "chosen", "skipped"}
)


class Decision(TypedDict):
    """Assets are given as positions among those that could be bought."""

    held: ArrayLike
    weights: ArrayLike
    info: dict[str, Any]
    """The fit's columns of ``rebalances``."""
    row_weights: ArrayLike | None
    zero_scale: list[int]
    cap_raised: bool


class Holdings(NamedTuple):
    """What is held, drifted, as the rebalance begins."""

    kept: Array
    """The weights of the assets that can still be bought."""
    forced: float
    """Σ|weight| of the others, which must be sold."""
    trade_cost: float


def decide(
    strategy: Strategy, candidate: Candidate, view: View, holdings: Holdings | None = None
) -> Decision:
    data = view.observations(strategy.window, strategy.window.length)
    estimate = candidate.estimator.for_assets(view.tickers).estimate(data)
    risk = Risk.of(estimate.matrix)
    to_annual = estimate.covariance_scale * view.periods_per_year(strategy.window)
    limits, cap_raised = strategy.mandate.limits(view.tickers, view.date), False
    if holdings is not None:
        limits, cap_raised = _with_turnover(limits, strategy, holdings, to_annual)
    weights = held_weights(risk, limits)

    predicted = np.sqrt(to_annual * risk.variance(weights))
    found = {key: value for key, value in estimate.info.items() if np.isscalar(value)}
    info = {
        "predicted_volatility": np.nan
        if isinstance(candidate.estimator, EqualWeight)
        else float(predicted),
        "singular": risk.singular,
    }
    held = np.flatnonzero(weights)
    return Decision(
        held=held,
        weights=weights[held],
        info=info | as_cells(found | candidate.parameters),
        row_weights=estimate.row_weights,
        zero_scale=[int(column) for column in estimate.info.get("zero_scale", ())],
        cap_raised=cap_raised,
    )


def _with_turnover(
    limits: Limits, strategy: Strategy, holdings: Holdings, to_annual: float
) -> tuple[Limits, bool]:
    """Where forced sales leave no way to meet the cap, it rises to the least possible turnover."""
    most = strategy.mandate.max_turnover
    cap = np.inf if most is None else most - holdings.forced
    least = least_distance(limits, holdings.kept) if holdings.forced and cap < np.inf else -np.inf
    price = strategy.mandate.cost_aversion * holdings.trade_cost / to_annual
    turnover = Distance(f"max_turnover {most}", holdings.kept, max(cap, least + 1e-9), price)
    return replace(limits, distances=(*limits.distances, turnover)), least > cap + 1e-9


def as_cells(values: Mapping[str, Any]) -> dict[str, Any]:
    """An estimator's named values as cells of a table, clear of the table's own columns."""
    return {f"estimator.{k}" if k in OWN_COLUMNS else k: _cell(v) for k, v in values.items()}


def _cell(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    return value if value is None or isinstance(value, str | int | float) else str(value)

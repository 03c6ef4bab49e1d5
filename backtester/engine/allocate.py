"""Allocate: a fit, or weights from elsewhere, and the limits become a decision."""

from collections.abc import Mapping
from typing import Any, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from backtester.data.periods import Rows
from backtester.engine.backtest import Rebalance
from backtester.engine.forecast import Proposal
from backtester.engine.scores import forecast_variances
from backtester.errors import InputError
from backtester.estimators.estimate import Estimate
from backtester.linalg import Array
from backtester.portfolio import Limits, Risk, Solution, ask_cvxpy, nearest_allowed, solve

ROUNDING = 1e-4
"""By how much weights from a file or from another solver may miss a limit."""
OWN_COLUMNS = frozenset(
    {"setting", "draw", "date", "strategy", "assets", "turnover", "cost", "singular", "solver"}
    | {"forecast_volatility", "realized_volatility", "predicted_volatility", "gap"}
    | {"nearest", "scale", "target_volatility", "outside_benchmark", "without_signal"}
    | {"variance", "chosen", "skipped"}
)


class Decision(TypedDict, total=False):
    """One portfolio, in values that can be cached. Assets are places among those to buy from."""

    held: ArrayLike
    weights: ArrayLike
    info: dict[str, Any]
    """The decision's columns of the table ``rebalances``."""
    exposures: list[tuple[str, float, float, float]]
    cap_raised: bool
    row_weights: ArrayLike | None
    zero_scale: list[int]
    test_variances: ArrayLike
    fallback: str
    cvxpy: tuple[str, bool]
    """If cvxpy was asked too: what it found, and whether that overrules the fast route."""
    losses: list[float]
    """If it was tuned, each candidate's loss, or NaN."""
    skipped: list[str]
    """Why a candidate was passed over, or empty."""
    chosen: int


def target_of(rebalance: Rebalance, decision: Decision) -> tuple[Rows, Array]:
    """The data's columns of the assets to hold, and their weights."""
    held = np.asarray(decision["held"], dtype=np.intp)
    return rebalance.assets[held], np.asarray(decision["weights"], dtype=float)


def risk_of(estimate: Estimate, periods_per_year: float) -> Risk:
    return Risk.of(estimate.matrix, lambda: estimate.covariance_scale * periods_per_year)


def optimized(
    estimate: Estimate, periods_per_year: float, limits: Limits, *, ask: bool
) -> Decision:
    """The best portfolio under this estimate. With ``ask``, cvxpy solves it too."""
    risk = risk_of(estimate, periods_per_year)
    solution = solve(risk, limits)
    decision = _decided(solution, limits, risk)
    decision["info"] |= as_cells({k: v for k, v in estimate.info.items() if np.isscalar(v)})
    decision["row_weights"] = estimate.row_weights
    decision["zero_scale"] = [int(column) for column in estimate.info.get("zero_scale", ())]
    decision["test_variances"] = forecast_variances(risk)
    if ask:
        decision["cvxpy"] = ask_cvxpy(risk, limits)
    return decision


def equal_weights(returns: Array, periods_per_year: float, limits: Limits) -> Decision:
    """1/N or, where the limits rule that out or trades are priced, the portfolio nearest to it."""
    count = returns.shape[1]
    alike = Risk.uniform(count, returns.var(axis=0, ddof=1).mean() or 1.0, lambda: periods_per_year)
    return _decided(nearest_allowed(np.ones(count), alike, limits), limits)


def external_weights(proposal: Proposal, limits: Limits) -> Decision:
    """Weights that were decided elsewhere are checked, and not moved to fit."""
    total, rounding = proposal.weights.sum(), ROUNDING * np.sqrt(len(proposal.weights))
    if limits.sums_to_budget and abs(total - 1) <= rounding:
        proposal = proposal._replace(weights=limits.budget * proposal.weights)
    elif not limits.sums_to_budget and limits.leverage is None and total > 1 + rounding:
        raise InputError(
            f"Its weights sum to {total:.7g}. Write them as decimals that sum to at most 1, or "
            "allow borrowing with max_leverage under this strategy's own portfolio key."
        )
    if broken := limits.broken(proposal.weights, tolerance=ROUNDING):
        raise InputError(
            f"Its weights break {'; '.join(broken)}. Change them where they are decided, or "
            "loosen that limit under this strategy's own portfolio key; null removes it."
        )
    decision = _decided(Solution(proposal.weights, "none"), limits)
    decision["info"] |= as_cells({k: v for k, v in proposal.info.items() if np.isscalar(v)})
    return decision


def _decided(solution: Solution, limits: Limits, risk: Risk | None = None) -> Decision:
    weights, held = solution.weights, np.flatnonzero(solution.weights)
    info = {
        "predicted_volatility": risk.annual_volatility(weights) if risk else np.nan,
        "singular": bool(risk and risk.singular),
        "solver": solution.route,
        "nearest": bool(solution.nearest),
    }
    return Decision(
        held=held,
        weights=weights[held],
        info=info | ({} if np.isnan(solution.gap) else {"gap": float(solution.gap)}),
        exposures=limits.exposures(weights, risk),
        cap_raised=bool(solution.cap_raised),
        fallback=solution.fallback,
    )


def as_cells(values: Mapping[str, Any]) -> dict[str, Any]:
    """An estimator's named values as cells of a table, clear of the table's own columns."""
    return {f"estimator.{k}" if k in OWN_COLUMNS else str(k): _cell(v) for k, v in values.items()}


def _cell(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    return value if value is None or isinstance(value, str | int | float) else str(value)

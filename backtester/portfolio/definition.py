"""The limits, stated in cvxpy. With an objective's statement they define the portfolio."""

import warnings
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from backtester.errors import InfeasibleError, NumericalError
from backtester.linalg import Array, Dense, Matrix
from backtester.portfolio.custom import custom_constraints
from backtester.portfolio.limits import Limits
from backtester.portfolio.modelling import cvxpy
from backtester.portfolio.risk import Risk

# Clarabel can pass its best point on the way to a tolerance that rounding denies it, and then
# fails. So each of these is tried in turn.
CLARABEL_TOLERANCES = (1e-13, 1e-12, 1e-11, 1e-10, 1e-9, 1e-8)


def named_constraints(
    w: Any, limits: Limits, risk: Risk | None = None, scale: Any = 1.0
) -> dict[str, list[Any]]:
    """Every convex limit on w / scale, under the name that the user knows it by."""
    cp = cvxpy()
    invested = "fully" if limits.budget == 1 else f"{100 * limits.budget:g}%"
    total = [cp.sum(w) == limits.budget * scale] if limits.sums_to_budget else []
    named: dict[str, list[Any]] = {f"{invested} invested": total}
    for bound in limits.bounds:
        lower, upper = (np.broadcast_to(side, w.shape) for side in (bound.lower, bound.upper))
        if (floored := np.isfinite(lower)).any():
            named.setdefault(bound.name, []).append(w[floored] >= scale * lower[floored])
        if (capped := np.isfinite(upper)).any():
            named.setdefault(bound.name, []).append(w[capped] <= scale * upper[capped])
    for name, members, low, high, notes in limits.linear:
        if np.isfinite(low):
            named.setdefault(f"{name} ≥ {low:g}{notes[0]}", []).append(members @ w >= scale * low)
        if np.isfinite(high):
            named.setdefault(f"{name} ≤ {high:g}{notes[1]}", []).append(members @ w <= scale * high)
    for name, anchor, cap, _, spent in limits.distances:
        if np.isfinite(cap):
            named[f"{name} {cap:g}"] = [cp.norm1(w - scale * anchor) <= scale * (cap - spent)]
    if risk and np.isfinite(cap := limits.max_tracking_error):
        named[f"max_tracking_error {cap:g}"] = [tracking_constraint(w, limits, risk, scale)]
    return named | custom_constraints(limits.custom, w, scale)


def tracking_constraint(w: Any, limits: Limits, risk: Risk, scale: Any = 1.0) -> Any:
    active = _exposures_to_risk(w - scale * limits.benchmark, risk.matrix)
    return cvxpy().norm(active) <= scale * limits.max_tracking_error / risk.annual_unit**0.5


def priced_trades(w: Any, risk: Risk, limits: Limits) -> Any:
    """What ``cost_aversion`` adds to the objective, in the units of ``risk.matrix``."""
    priced = zip(limits.distances, limits.prices(risk), strict=True)
    return sum(price * cvxpy().norm1(w - distance.anchor) for distance, price in priced if price)


def variance(x: Any, matrix: Matrix) -> Any:
    cp = cvxpy()
    if isinstance(matrix, Dense):
        return cp.quad_form(x, matrix.values, assume_PSD=True)
    return matrix.specific @ cp.square(x) + cp.sum_squares(matrix.factor.T @ x)


def _exposures_to_risk(x: Any, matrix: Matrix) -> Any:
    """A vector whose length is the volatility of x."""
    if isinstance(matrix, Dense):
        return matrix.root.T @ x
    return cvxpy().hstack([cvxpy().multiply(np.sqrt(matrix.specific), x), matrix.factor.T @ x])


def nearest_feasible(limits: Limits, anchor: Array, risk: Risk | None = None) -> Array:
    """The weights with the least Σ|w − anchor| under the convex limits."""
    w = cvxpy().Variable(len(anchor))
    named = named_constraints(w, limits, risk)
    if (weights := minimize(cvxpy().norm1(w - anchor), w, named)) is None:
        raise conflict(w, named)
    return weights


def conflict(w: Any, named: dict[str, list[Any]]) -> InfeasibleError:
    """Drop each limit that the rest are infeasible without: what remains is the conflict."""
    budget, *names = named
    for name in names:
        others = {key: value for key, value in named.items() if key != name}
        with suppress(NumericalError):
            if minimize(None, w, others) is None:
                named = others
    return InfeasibleError(
        f"No {budget} portfolio of these {w.size} assets meets all of: "
        f"{'; '.join([*named][1:])}. Loosen one of them."
    )


def minimize(objective: Any, w: Any, named: dict[str, list[Any]]) -> Array | None:
    """The weights that minimize the objective, or None if none meet the constraints."""
    constraints = [each for group in named.values() for each in group]
    weights = _solved(objective, w, constraints)
    # Clarabel's gap is absolute below 1, which is too coarse for a nearly riskless optimum.
    curved = weights is not None and objective is not None and not objective.is_pwl()
    if curved and abs(objective.value) < 1e-4:
        with suppress(NumericalError):
            finer = _solved(objective * (1e-2 / max(abs(objective.value), 1e-10)), w, constraints)
            weights = weights if finer is None else finer
    return weights


def _solved(objective: Any, w: Any, constraints: list[Any]) -> Array | None:
    cp = cvxpy()
    problem = cp.Problem(cp.Minimize(0 if objective is None else objective), constraints)
    for options in _attempts(problem):
        # cvxpy multiplies zero by infinity when it infers bounds for HiGHS.
        with warnings.catch_warnings(), np.errstate(invalid="ignore"), suppress(cp.SolverError):
            warnings.filterwarnings("ignore", "Solution may be inaccurate")
            problem.solve(**options)
        if problem.status in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE):
            return np.array(w.value)
        if problem.status == cp.USER_LIMIT and problem.is_mixed_integer():
            best_so_far_fits = all(each.value(1e-7) for each in constraints)
            if best_so_far_fits:
                return np.array(w.value)
        if problem.status in cp.settings.INF_OR_UNB:
            return None
    raise NumericalError(
        f"No installed solver could solve the problem (status: {problem.status}). "
        "Loosen the limits, or simplify them."
    )


def _attempts(problem: Any) -> Iterator[dict[str, Any]]:
    if problem.is_mixed_integer():
        # Nodes are limited rather than seconds, so that every machine gives the same answer.
        highs = {"solver": "HIGHS", "mip_feasibility_tolerance": 1e-9, "mip_max_nodes": 500}
        yield highs if problem.is_lp() else {}
    elif problem.is_lp():
        yield {"solver": "HIGHS", "primal_feasibility_tolerance": 1e-10}
    else:
        names = ("tol_gap_abs", "tol_gap_rel", "tol_feas")
        # An answer is "inaccurate" if it meets only the reduced tolerances.
        fixed = {"solver": "CLARABEL", "max_threads": 1} | {f"reduced_{n}": 1e-8 for n in names}
        yield from (fixed | dict.fromkeys(names, each) for each in CLARABEL_TOLERANCES)

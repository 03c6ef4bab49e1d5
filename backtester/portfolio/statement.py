"""The whole problem, stated in cvxpy."""

import warnings
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from backtester.errors import InfeasibleError, NumericalError
from backtester.linalg import Array, Dense, Matrix
from backtester.portfolio.custom import custom_constraints
from backtester.portfolio.limits import Limits, require_met

# Clarabel can pass its best point on the way to a tolerance that rounding denies it, and then
# fails. So each of these is tried in turn.
CLARABEL_TOLERANCES = (1e-13, 1e-12, 1e-11, 1e-10, 1e-9, 1e-8)


def named_constraints(w: Any, limits: Limits) -> dict[str, list[Any]]:
    """Every limit but the budget, under the name that the user knows it by."""
    import cvxpy as cp

    named: dict[str, list[Any]] = {}
    if (floored := np.isfinite(limits.lower)).any():
        named["min_weight"] = [w[floored] >= limits.lower[floored]]
    if (capped := np.isfinite(limits.upper)).any():
        named["max_weight"] = [w[capped] <= limits.upper[capped]]
    for name, members, low, high in limits.groups:
        if np.isfinite(low):
            named.setdefault(f"{name} ≥ {low:g}", []).append(members @ w >= low)
        if np.isfinite(high):
            named.setdefault(f"{name} ≤ {high:g}", []).append(members @ w <= high)
    for distance in limits.distances:
        if np.isfinite(distance.cap):
            named[distance.name] = [cp.norm1(w - distance.anchor) <= distance.cap]
    return named | custom_constraints(w, limits)


def solve_whole(matrix: Matrix, limits: Limits) -> Array:
    import cvxpy as cp

    w = cp.Variable(len(limits.lower))
    named = named_constraints(w, limits)
    objective = _objective(w, matrix, limits)
    if not _solve(objective, w, named):
        raise _conflict(w, named)
    # Clarabel's gap is absolute below 1, which is too coarse for a nearly riskless optimum.
    if objective.value < 1e-4:
        with suppress(NumericalError):
            _solve(objective * (1e-2 / objective.value), w, named)
    for name, constraints in named.items():
        for constraint in constraints:
            require_met(name, np.max(constraint.violation()))
    return np.asarray(w.value)


def _objective(w: Any, matrix: Matrix, limits: Limits) -> Any:
    import cvxpy as cp

    if isinstance(matrix, Dense):
        variance = cp.quad_form(w, matrix.values, assume_PSD=True)
    else:
        variance = matrix.specific @ cp.square(w) + cp.sum_squares(matrix.factor.T @ w)
    tolls = (d.price * cp.norm1(w - d.anchor) for d in limits.distances if d.price)
    return sum(tolls, variance)


def nearest_feasible(limits: Limits, anchor: Array) -> Array:
    """A permitted portfolio with the least Σ|w − anchor|."""
    import cvxpy as cp

    w = cp.Variable(len(anchor))
    named = named_constraints(w, limits)
    if not _solve(cp.norm1(w - anchor), w, named):
        raise _conflict(w, named)
    return np.asarray(w.value)


def least_distance(limits: Limits, anchor: Array) -> float:
    return float(np.abs(nearest_feasible(limits, anchor) - anchor).sum())


def check_feasible(limits: Limits) -> None:
    limits.check_arithmetic()
    if limits.groups or limits.distances or limits.custom:
        nearest_feasible(limits, np.zeros(len(limits.lower)))


def _solve(objective: Any, w: Any, named: dict[str, list[Any]]) -> bool:
    """Whether the problem is feasible. If it is, ``w`` holds its solution."""
    import cvxpy as cp

    constraints = [cp.sum(w) == 1, *(each for group in named.values() for each in group)]
    problem = cp.Problem(cp.Minimize(objective), constraints)
    for options in _attempts(problem):
        with warnings.catch_warnings(), suppress(cp.SolverError):
            warnings.filterwarnings("ignore", "Solution may be inaccurate")
            problem.solve(**options)
        if problem.status in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE):
            return True
        if problem.status in cp.settings.INF_OR_UNB:
            return False
    raise NumericalError(
        f"No installed solver could solve the problem (status: {problem.status}). "
        "Loosen the limits, or simplify them."
    )


def _attempts(problem: Any) -> Iterator[dict[str, Any]]:
    if problem.is_mixed_integer():
        yield {}
    elif problem.is_lp():
        yield {"solver": "HIGHS", "primal_feasibility_tolerance": 1e-10}
    else:
        names = ("tol_gap_abs", "tol_gap_rel", "tol_feas")
        # An answer is "inaccurate" if it meets only the reduced tolerances.
        fixed = {"solver": "CLARABEL", "max_threads": 1} | {f"reduced_{n}": 1e-8 for n in names}
        yield from (fixed | dict.fromkeys(names, each) for each in CLARABEL_TOLERANCES)


def _conflict(w: Any, named: dict[str, list[Any]]) -> InfeasibleError:
    """Drop each limit that the rest are infeasible without: what remains is the conflict."""
    for name in list(named):
        others = {key: value for key, value in named.items() if key != name}
        if not _solve(0, w, others):
            named = others
    return InfeasibleError(
        f"No fully invested portfolio of these {w.size} assets meets all of: "
        f"{'; '.join(named)}. Loosen one of them."
    )

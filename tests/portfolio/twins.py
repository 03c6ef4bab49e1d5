"""Slow and obvious ways to the portfolio of least risk."""

import cvxpy as cp
import numpy as np

TIGHT = {"tol_gap_abs": 1e-12, "tol_gap_rel": 1e-12, "tol_feas": 1e-12}


def plain_statement(covariance, keys, tickers, benchmark=None, holdings=None, forced=0, rate=0):
    """The variable, objective and constraints of a `portfolio` block, read as the manual says."""
    w = cp.Variable(len(tickers))
    b = None
    if benchmark is not None:
        b = np.array([benchmark.get(ticker, 0) for ticker in tickers])
        tracked = b / b.sum()
    root = np.linalg.cholesky(covariance).T
    objective = cp.sum_squares(
        root @ (w - tracked if keys.get("objective") == "tracking_error" else w)
    )
    if holdings is not None and "cost_aversion" in keys:
        objective += keys["cost_aversion"] * rate * (forced + cp.norm1(w - holdings))
    rules = {
        "min_weight": lambda x: w >= x,
        "max_weight": lambda x: w <= x,
        "max_active_weight": lambda x: cp.abs(w - b) <= x,
        "max_benchmark_multiple": lambda x: w <= x * b,
        "max_tracking_error": lambda x: cp.norm(root @ (w - tracked)) <= x,
        "max_leverage": lambda x: cp.norm1(w) <= x,
        "max_turnover": lambda x: forced + cp.norm1(w - holdings) <= x,
    }
    given = {"min_weight": 0} | keys
    constraints = [cp.sum(w) == 1]
    constraints += [rule(given[key]) for key, rule in rules.items() if given.get(key) is not None]
    groups = keys.get("groups", {"members": {}})
    for name in sorted(set(groups["members"].values())):
        inside = np.array([groups["members"].get(ticker) == name for ticker in tickers], float)
        if "max_weight" in groups:
            constraints.append(inside @ w <= groups["max_weight"])
        if "max_active_weight" in groups:
            centre = sum(benchmark.get(t, 0) for t, g in groups["members"].items() if g == name)
            band = groups["max_active_weight"]
            constraints += [inside @ w >= centre - band, inside @ w <= centre + band]
    return w, objective, constraints


def solved(objective, constraints):
    """The least value, which is infinite if nothing is feasible."""
    problem = cp.Problem(cp.Minimize(100 * objective), constraints)
    try:
        return problem.solve(cp.CLARABEL, **TIGHT) / 100
    except cp.SolverError:
        return problem.solve(cp.CLARABEL) / 100


def dense_cvxpy(covariance, limits):
    """The least variance under bounds and groups, written out on the full matrix."""
    w = cp.Variable(len(covariance))
    objective = cp.quad_form(w, covariance / covariance.diagonal().mean(), assume_PSD=True)
    ceilings = [(-w, -limits.lower), (w, limits.upper)]
    for group in limits.groups:
        ceilings += [(-group.members @ w, -group.low), (group.members @ w, group.high)]
    finite = [value <= top for value, top in ceilings if np.isfinite(top).all()]
    solved(objective, [cp.sum(w) == 1, *finite])
    return w.value


def active_set(covariance, lower, upper, start):
    """The textbook primal active-set method for bounds, one exact linear solve a step."""
    w = np.clip(start, lower, upper)
    pinned = (w <= lower) | (w >= upper)
    if pinned.all():
        pinned[np.argmax(w)] = False
    for _ in range(5000):
        free = np.flatnonzero(~pinned)
        ones = np.ones((1, len(free)))
        system = np.block([[covariance[np.ix_(free, free)], ones.T], [ones, np.zeros((1, 1))]])
        solution = np.linalg.solve(system, np.append(-covariance[free] @ w, 1 - w.sum()))
        step = solution[:-1]
        with np.errstate(divide="ignore", invalid="ignore"):
            reach = (np.where(step > 0, upper[free], lower[free]) - w[free]) / step
        reach[np.abs(step) < 1e-14] = np.inf
        w[free] += min(1, reach.min()) * step
        if reach.min() < 1:
            pinned[free[reach.argmin()]] = True
            continue
        slope = (covariance @ w + solution[-1]) * np.where(w >= upper - 1e-13, -1, 1)
        slope[~pinned] = np.inf
        if slope.min() > -1e-9 * (w @ covariance @ w):
            return w
        pinned[slope.argmin()] = False
    raise AssertionError("the twin did not converge")

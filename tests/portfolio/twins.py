"""Slow and obvious ways to the minimum-variance portfolio."""

import cvxpy as cp
import numpy as np


def dense_cvxpy(covariance, limits):
    """Every limit written out on the full matrix."""
    scale = len(covariance) / np.trace(covariance)
    w = cp.Variable(len(covariance))
    objective = cp.quad_form(w, covariance * scale, assume_PSD=True)
    ceilings = [(-w, -limits.lower), (w, limits.upper)]
    for _, members, low, high in limits.groups:
        ceilings += [(-members @ w, -low), (members @ w, high)]
    for _, anchor, cap, price in limits.distances:
        objective += scale * price * cp.sum(cp.abs(w - anchor))
        ceilings.append((cp.sum(cp.abs(w - anchor)), cap))
    constraints = [
        cp.sum(w) == 1,
        *(value <= top for value, top in ceilings if np.isfinite(top).all()),
    ]
    problem = cp.Problem(cp.Minimize(10 * objective), constraints)
    problem.solve(cp.CLARABEL, tol_gap_abs=1e-13, tol_gap_rel=1e-13, tol_feas=1e-13)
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

"""The definitions in docs/dynamic-estimators.md, with loops and p × p matrices."""

import numpy as np
from arch import arch_model
from scipy.optimize import minimize

from tests.estimators.shrinkage_twins import qis


def ewma(rows, half_life):
    total, weight = 0, 0
    for row in rows - rows.mean(axis=0):
        total = 2 ** (-1 / half_life) * total + np.outer(row, row)
        weight = 2 ** (-1 / half_life) * weight + 1
    return total / weight


def factor_model(rows, factors, residual):
    design = np.column_stack([np.ones(len(rows)), factors])
    slopes = np.linalg.solve(design.T @ design, design.T @ rows)
    explained = slopes[1:].T @ np.atleast_2d(np.cov(factors.T)) @ slopes[1:]
    return explained + residual(rows - design @ slopes)


def garch(column):
    model = arch_model(column, mean="Zero", rescale=False)
    return model.fit(disp="off", show_warning=False, tol=1e-10)


def correlations(e, target, a, b):
    """R₁ to Rₙ₊₁."""
    q = [target]
    for row in e:
        q.append((1 - a - b) * target + a * np.outer(row, row) + b * q[-1])
    scales = np.sqrt(np.einsum("tii->ti", q))
    return q / (scales[:, :, None] * scales[:, None, :])


def pair_loss(e, target, a, b):
    if min(a, b) < 0 or a + b >= 1:
        return np.inf
    r, loss = correlations(e, target, a, b)[:-1], 0
    for i in range(e.shape[1] - 1):
        block, pair = r[:, i : i + 2, i : i + 2], e[:, i : i + 2]
        loss += np.linalg.slogdet(block)[1].sum()
        loss += np.einsum("ti,tij,tj", pair, np.linalg.inv(block), pair)
    return loss


def dcc_nl(rows, horizon):
    scales = rows.std(axis=0)
    fits = [garch(column) for column in ((rows - rows.mean(axis=0)) / scales).T]
    e = np.column_stack([fit.std_resid for fit in fits])
    target = qis(e - e.mean(axis=0))
    target /= np.sqrt(np.outer(target.diagonal(), target.diagonal()))
    a, b = minimize(lambda ab: pair_loss(e, target, *ab), [0.03, 0.9], method="Nelder-Mead").x
    ahead = [fit.forecast(horizon=horizon).variance.iloc[-1] for fit in fits]
    r, total = correlations(e, target, a, b)[-1], 0
    for sigma in scales * np.sqrt(ahead).T:
        total += r * np.outer(sigma, sigma)
        r = (1 - a - b) * target + (a + b) * r
    return total / horizon


def dcc_rows(n, target, a, b, alpha, beta, seed):
    random, q, h, rows = np.random.default_rng(seed), target, np.ones(len(target)), []
    for _ in range(n):
        e = np.linalg.cholesky(q) @ random.standard_normal(len(q)) / np.sqrt(q.diagonal())
        rows.append(np.sqrt(h) * e)
        q = (1 - a - b) * target + a * np.outer(e, e) + b * q
        h = 1 - alpha - beta + alpha * rows[-1] ** 2 + beta * h
    return 0.01 * np.array(rows)

"""One long-only rebalance with DCC-NL, beside a plain version. Run: python -m benchmarks.dcc

The plain version fits each GARCH with arch, filters all pairs at once with SciPy, and states the
portfolio in cvxpy. Both shrink the target with QIS.
"""

import cvxpy as cp
import numpy as np
from arch import arch_model
from scipy.optimize import minimize
from scipy.signal import lfilter

import backtester
from backtester.estimators import QIS
from benchmarks.timing import shown, timed

ROWS, ASSETS, HORIZON, CAP = 1260, 500, 21, 0.05


def filtered(products, targets, a, b):
    """Entries of Q₁ to Qₙ."""
    return targets + lfilter([0, a], [1, -b], products - targets, axis=0)


def pair_loss(parameters, e, targets):
    a, b = parameters
    x, y, q = e[:, :-1], e[:, 1:], filtered(e * e, 1, a, b)
    r = filtered(x * y, targets, a, b) / np.sqrt(q[:, :-1] * q[:, 1:])
    return np.mean(np.log(1 - r * r) + (x * x + y * y - 2 * r * x * y) / (1 - r * r))


def correlation(matrix):
    return matrix / np.sqrt(np.outer(matrix.diagonal(), matrix.diagonal()))


def plain_covariance(rows):
    scales = rows.std(axis=0)
    z = (rows - rows.mean(axis=0)) / scales
    fits = [arch_model(x, mean="Zero").fit(disp="off", show_warning=False) for x in z.T]
    e = np.column_stack([fit.std_resid for fit in fits])
    target = correlation(QIS().fit(e).covariance)
    with np.errstate(invalid="ignore"):
        a, b = minimize(
            pair_loss,
            [0.01, 0.95],
            (e, target.diagonal(1)),
            method="SLSQP",
            bounds=[(0, 0.3), (0, 0.999)],
            constraints={"type": "ineq", "fun": lambda ab: 0.9999 - ab.sum()},
            tol=1e-9,
        ).x
    weights = a * b ** np.arange(len(e))[::-1]
    r, total = correlation((1 - weights.sum()) * target + e.T * weights @ e), 0
    ahead = [fit.forecast(horizon=HORIZON).variance.iloc[-1] for fit in fits]
    for sigma in scales * np.sqrt(ahead).T:
        total += r * np.outer(sigma, sigma)
        r = (1 - a - b) * target + (a + b) * r
    return total / HORIZON


def plain_rebalance(rows):
    covariance, w = plain_covariance(rows), cp.Variable(rows.shape[1])
    risk = cp.quad_form(w, cp.psd_wrap(covariance / covariance.diagonal().mean()))
    cp.Problem(cp.Minimize(risk), [cp.sum(w) == 1, w >= 0, w <= CAP]).solve(cp.CLARABEL)
    return w.value, covariance


def our_rebalance(returns):
    """A whole study of one rebalance, with its checks and its books."""
    config = {
        "window": {"frequency": "daily", "length": ROWS},
        "rebalance": HORIZON,
        "portfolio": {"max_weight": CAP},
        "strategies": {"DCC-NL": "dcc_nl"},
    }
    weights = backtester.run(config, returns=returns, jobs=1).weights.set_index("asset")["weight"]
    return weights.reindex(returns.columns, fill_value=0).to_numpy()


def measure():
    """The plain version's seconds, ours, and how far the portfolios agree."""
    returns = backtester.read_returns(sample="sp500", end="2010-12")[-ROWS - HORIZON :]
    returns = returns.dropna(axis=1).iloc[:, :ASSETS]
    rows = returns.to_numpy()[:ROWS]
    assert rows.shape == (ROWS, ASSETS)
    our_rebalance(returns.iloc[:, :40])  # Compiling is paid once for an installation.
    peer_seconds, (theirs, covariance) = timed(lambda: plain_rebalance(rows))
    our_seconds, ours = timed(lambda: our_rebalance(returns))
    gap = np.sqrt((ours @ covariance @ ours) / (theirs @ covariance @ theirs)) - 1
    agreement = f"weights within {np.abs(ours - theirs).max():.1e}, volatility within {gap:.1e}"
    return peer_seconds, our_seconds, agreement


if __name__ == "__main__":
    peer, ours, agreement = measure()
    print(f"plain {shown(peer)}, ours {shown(ours)}: {peer / ours:.0f}x; {agreement}")

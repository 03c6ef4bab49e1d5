"""DCC-NL: GARCH volatilities, and correlations that revert to a nonlinearly shrunk target."""

from typing import ClassVar

import numpy as np

from backtester.errors import NoEstimateError
from backtester.estimators.base import Estimate, Estimator, Observations
from backtester.estimators.dynamic.garch import fit_garch
from backtester.estimators.scales.robust import z_scores
from backtester.estimators.shrinkage.qis import QIS
from backtester.linalg import Array, Dense

MIN_ROWS = 10
# Between two copies of one asset the likelihood has no maximum, so such a pair is left out.
SAME_ASSET = 0.999
# Bounds on a and on the share (1 − a − b)/(1 − a), whose floor keeps the target in the forecast.
BOUNDS = np.array([[1e-6, 0.5], [1e-4, 1.0]])
STARTS = np.array([[0.004, 0.01], [0.01, 0.05], [0.02, 0.4]])


def unit_diagonal(matrix: Array) -> Array:
    return Dense(matrix).rescaled(matrix.diagonal() ** -0.5).dense()


def fit_dcc(e: Array, target: Array) -> tuple[float, float]:
    """The a and b that maximize the summed likelihoods of adjacent columns."""
    from scipy.optimize import minimize

    from backtester.estimators.dynamic.likelihoods import dcc_loss

    targets, lengths = target.diagonal(1).copy(), np.linalg.norm(e, axis=0)
    cosines = np.einsum("ti,ti->i", e[:, :-1], e[:, 1:]) / (lengths[:-1] * lengths[1:])
    pairs = np.flatnonzero(np.maximum(np.abs(cosines), np.abs(targets)) < SAME_ASSET)
    if not pairs.size:
        return 0.0, 0.0
    terms = len(pairs) * len(e)

    def loss(logs: Array) -> tuple[float, Array]:
        a, share = np.exp(logs)
        value, by_a, by_b = dcc_loss(e, pairs, targets, a, (1 - a) * (1 - share))
        gradient = np.array([a * (by_a - (1 - share) * by_b), -share * (1 - a) * by_b])
        return terms * value, terms * gradient

    start = min(np.log(STARTS), key=lambda logs: loss(logs)[0])
    options = {"ftol": 1e-13, "gtol": 1e-3}
    found = minimize(loss, start, jac=True, bounds=np.log(BOUNDS), options=options)
    a, share = np.exp(found.x).tolist()
    return a, (1 - a) * (1 - share)


def next_correlation(e: Array, target: Array, a: float, b: float) -> Array:
    """Qₙ₊₁ at a unit diagonal, where Q₁ is the target C and Qₜ₊₁ = (1 − a − b)C + a eₜeₜᵀ + bQₜ."""
    weights = a * b ** np.arange(len(e))[::-1]
    weighted = e * np.sqrt(weights)[:, None]
    return unit_diagonal((1 - weights.sum()) * target + weighted.T @ weighted)


class DCCNL(Estimator):
    """GARCH volatilities and dynamic correlations around a nonlinearly shrunk target.

    It has no parameters. The rows must be in order of time, the oldest first. The estimate is the
    mean of the forecasts for the next ``context.horizon`` rows, in the units of one row.

    Examples
    --------
    >>> import numpy as np
    >>> from backtester.estimators import Context
    >>> X = np.random.default_rng(0).normal(0, 0.01, (500, 20))
    >>> fit = DCCNL().fit(X, Context(horizon=21))
    >>> fit.covariance.shape, fit.info["dcc_a"] < 0.02
    ((20, 20), True)
    """

    name = "dcc_nl"
    source = "Engle, Ledoit and Wolf (2019), Journal of Business & Economic Statistics 37(2)"
    uses_context: ClassVar[bool] = True
    needs_scales: ClassVar[bool] = True

    def check_shape(self, rows: int, assets: int) -> None:
        if rows < MIN_ROWS:
            raise NoEstimateError(
                f"dcc_nl needs at least {MIN_ROWS} rows, and has {rows}. Lengthen the window."
            )

    def estimate(self, data: Observations) -> Estimate:
        self.check_shape(data.n, data.p)
        z, scales = z_scores(data)
        garch = fit_garch(z)
        e = z / np.sqrt(garch.variances[:-1])
        target = unit_diagonal(QIS().estimate(Observations(e)).covariance)
        a, b = fit_dcc(e, target)

        horizon = data.context.horizon
        sigma = scales * np.sqrt(garch.forecasts(horizon))
        lasting = (a + b) ** np.arange(horizon)
        covariance = next_correlation(e, target, a, b) * (sigma.T * lasting @ sigma)
        covariance += target * (sigma.T * (1 - lasting) @ sigma)
        info = {
            "dcc_a": a,
            "dcc_b": b,
            "garch_alpha": float(np.median(garch.alpha)),
            "garch_beta": float(np.median(garch.beta)),
        }
        matrix = Dense((covariance + covariance.T) / (2 * horizon))
        return Estimate(data.values.mean(axis=0), matrix, info)

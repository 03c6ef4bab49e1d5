"""Ledoit and Wolf's linear shrinkage, δ F + (1 − δ) S, with divisor n.

Every sum over pairs of assets is rewritten as a sum over rows, so on wide data S is never built.
"""

from typing import Literal, NamedTuple

import numpy as np

from backtester.errors import NoEstimateError
from backtester.estimators.base import Estimate, Estimator, Observations
from backtester.linalg import Array, Dense, diagonal_plus_low_rank


class Prior(NamedTuple):
    """F = diag(specific) + weight · loading loadingᵀ, and ρ = Σᵢⱼ cov(√n Fᵢⱼ, √n Sᵢⱼ)."""

    specific: Array
    weight: float
    loading: Array
    rho: float


def identity_target(x: Array, variances: Array) -> Prior:
    p = len(variances)
    return Prior(np.full(p, variances.sum() / p), 0.0, np.zeros(p), 0.0)


def constant_correlation_target(x: Array, variances: Array) -> Prior:
    p = len(variances)
    s = np.sqrt(variances)
    r = (np.mean((x @ (1 / s)) ** 2) - p) / max(p * (p - 1), 1)
    all_pairs = np.mean(((x * x - variances) * x) @ (1 / s) * (x @ s))
    diagonal = _diagonal_pi(x, variances)
    return Prior((1 - r) * variances, r, s, diagonal + r * (all_pairs - diagonal))


def single_index_target(x: Array, variances: Array) -> Prior:
    market = x.mean(axis=1)
    v = np.mean(market**2)
    if v <= 1e-24 * variances.mean():
        raise NoEstimateError("The mean of the columns is constant. Use target: identity.")
    b = market @ x / len(x)
    squares, xb = x * x, x @ b
    first = np.mean(market * (squares.sum(axis=1) * xb - squares * x @ b))
    first -= np.mean(xb**2) - b**2 @ variances
    second = np.mean((market**2 - v) * (xb**2 - squares @ b**2))
    rho = _diagonal_pi(x, variances) + 2 * first / v - second / v**2
    return Prior(np.maximum(variances - b**2 / v, 0), 1 / v, b, rho)


def _diagonal_pi(x: Array, variances: Array) -> float:
    return float(np.sum((x * x - variances) ** 2) / len(x))


def shrinkage_intensity(x: Array, gram: Array, variances: Array, target: Prior) -> float:
    """δ = (π − ρ) / (n ‖S − F‖²), clipped to [0, 1], for centred rows x and xᵀx or x xᵀ."""
    n, squares = len(x), np.vecdot(x, x)
    sample_norm = np.vdot(gram, gram) / n**2
    pi = squares @ squares / n - sample_norm
    d, w, b, rho = target
    gap = sample_norm + d @ (d - 2 * variances)
    if w:
        gap += w * (2 * d @ b**2 + w * (b @ b) ** 2 - 2 * np.mean((x @ b) ** 2))
    if gap <= 1e-13 * sample_norm:
        return 0.0
    return float(min(max((pi - rho) / (n * gap), 0), 1))


TARGETS = {
    "identity": identity_target,
    "constant_correlation": constant_correlation_target,
    "single_index": single_index_target,
}


class LedoitWolf(Estimator):
    """The sample covariance, shrunk towards a target by the intensity of least expected error.

    The divisor is the number of rows. ``info["shrinkage"]`` is the weight on the target.

    Parameters
    ----------
    target : {"identity", "constant_correlation", "single_index"}, default "identity"
        What the sample covariance is shrunk towards.

    Examples
    --------
    >>> fit = LedoitWolf().fit([[1, 2], [2, 5], [4, 6], [5, 11]])
    >>> round(fit.info["shrinkage"], 2)
    0.49
    """

    name = "ledoit_wolf"
    source = (
        "Ledoit and Wolf (2003), Journal of Empirical Finance 10(5); (2004), Journal of "
        "Multivariate Analysis 88(2); (2004), Journal of Portfolio Management 30(4)"
    )

    target: Literal["identity", "constant_correlation", "single_index"] = "identity"

    @property
    def needs_scales(self) -> bool:
        return self.target == "constant_correlation"

    def estimate(self, data: Observations) -> Estimate:
        self.check_rows(data)
        n, p = data.n, data.p
        mean = data.values.sum(axis=0) / n
        x = data.values - mean
        gram = x @ x.T if n < p else x.T @ x
        variances = (np.einsum("ij,ij->j", x, x) if n < p else gram.diagonal()) / n
        target = TARGETS[self.target](x, variances)
        delta = shrinkage_intensity(x, gram, variances, target)
        specific, common = delta * target.specific, delta * target.weight
        if n < p and common >= 0:
            factor = np.sqrt((1 - delta) / n) * x.T
            if common:
                factor = np.column_stack([factor, np.sqrt(common) * target.loading])
            return Estimate(mean, diagonal_plus_low_rank(specific, factor), {"shrinkage": delta})
        values = (1 - delta) / n * (x.T @ x if n < p else gram)
        values.ravel()[:: p + 1] += specific
        if common:
            values += common * np.outer(target.loading, target.loading)
        return Estimate(mean, Dense(values), {"shrinkage": delta})

"""How far an estimate is from the truth. A report prints each docstring."""

import numpy as np

from backtester.errors import NoEstimateError
from backtester.estimators.estimate import Estimate
from backtester.linalg import Matrix
from backtester.simulation.distributions import Truth


def kl(fit: Estimate, truth: Truth) -> float:
    """The mean of the two Kullback-Leibler divergences between the Gaussians with the estimated
    and the true mean and scatter, each scatter scaled to trace 1."""
    fitted, true = (m.rescaled(m.diagonal().sum() ** -0.5) for m in (_regular(fit), truth.scatter))
    gap = fit.location - truth.mean
    both = sum(
        np.trace(first.solve(second.dense())) + gap @ first.solve(gap) - len(gap)
        for first, second in ((fitted, true), (true, fitted))
    )
    return float(both / 4)


def mse(fit: Estimate, truth: Truth) -> float:
    """The mean squared difference between the entries of the estimated and the true covariance."""
    return float(np.mean((fit.covariance - truth.covariance) ** 2))


def variance(fit: Estimate, truth: Truth) -> float:
    """How much the true variance of the estimate's minimum-variance portfolio exceeds the least
    possible, as a share of the least. The weights need only sum to 1."""
    ones = np.ones(len(truth.mean))
    weights = _regular(fit).solve(ones)
    weights /= weights.sum()
    return float(weights @ truth.scatter.times(weights) * truth.scatter.solve(ones).sum() - 1)


def _regular(fit: Estimate) -> Matrix:
    if fit.matrix.is_singular():
        raise NoEstimateError("The estimate is singular, and this error needs its inverse.")
    return fit.matrix


MEASURES = {"kl": kl, "mse": mse, "variance": variance}
NAMES = {
    "kl": "symmetric KL error",
    "mse": "mean squared error",
    "variance": "excess portfolio variance",
}

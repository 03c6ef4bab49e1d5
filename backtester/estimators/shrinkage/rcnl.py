"""R-C-NL: nonlinear shrinkage of rows that Tyler's weights have brought to one size."""

from typing import ClassVar

import numpy as np

from backtester.estimators.base import Estimate, Estimator, Observations
from backtester.estimators.scales.robust import z_scores
from backtester.estimators.scales.ties import NOISE
from backtester.estimators.shrinkage.qis import floored, spectrum
from backtester.linalg import Array

# The method is defined by at most this many steps, so reaching it is no failure.
STEPS = 10
TOLERANCE = 1e-7


def tyler_distances(z: Array, n: int) -> tuple[Array, int]:
    """zᵀ V Λ⁻¹ Vᵀ z, with Λ held at QIS's eigenvalues while Tyler's step turns V; and the steps."""
    sample = spectrum(z)
    values, _, rest = floored(sample, n)
    fixed = np.sort(np.append(values, np.full(z.shape[1] - len(values), rest)))
    inverse = 1 / fixed[-len(sample.values) :]
    scores = z @ sample.axes
    distances, steps, change = scores**2 @ inverse, 0, np.inf
    while steps < STEPS and change > TOLERANCE:
        weighted = scores / np.sqrt(distances)[:, None]
        turned = (scores @ np.linalg.eigh(weighted.T @ weighted)[1]) ** 2 @ inverse
        distances, steps, change = turned, steps + 1, np.abs(turned / distances - 1).max()
    return distances, steps


class RCNL(Estimator):
    """Robust nonlinear shrinkage of the correlations, with the sample's own volatilities.

    It has no parameters. ``info["iterations"]`` counts Tyler's steps, at most 10.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(104, 40))
    >>> X[7] *= 10
    >>> int(RCNL().fit(X).row_weights.argmin())
    7
    """

    name = "rcnl"
    source = "Hediger, Näf and Wolf (2023), IEEE Transactions on Signal Processing 71"
    needs_scales: ClassVar[bool] = True

    def estimate(self, data: Observations) -> Estimate:
        x, deviations = z_scores(data)
        lengths = np.linalg.norm(x, axis=1)
        # A row at the mean has no direction.
        kept = lengths > NOISE
        z, n = x[kept] / lengths[kept, None], int(kept.sum()) - 1
        distances, steps = tyler_distances(z, n)
        shape = floored(spectrum(z / np.sqrt(distances)[:, None]), n).matrix().rescaled(deviations)
        matrix = shape.rescaled(np.sqrt(deviations @ deviations / shape.diagonal().sum()))
        weights = np.zeros(data.n)
        weights[kept] = 1 / (distances * lengths[kept] ** 2)
        return Estimate(
            data.values.mean(axis=0), matrix, {"iterations": steps}, row_weights=weights
        )

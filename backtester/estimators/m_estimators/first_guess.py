"""A first guess at Tyler's and Cauchy's weights, which depends on nothing but the rows and α."""

import math

import numpy as np
from scipy.linalg.lapack import dsyevd

from backtester.linalg import Array

LOG_WEIGHTS = np.arange(-20.0, 21)


class FirstGuess:
    """A guess at the weights w of rows of about unit length, in S = I + Σ wᵢ xᵢ xᵢᵀ.

    While all the weights are equal, one eigendecomposition gives the leverages at any weight. On
    wide data that would cost more than the steps that it saves.
    """

    def __init__(self, rows: Array) -> None:
        self.n, self.p = rows.shape
        if self.n > self.p:
            values, axes, _ = dsyevd(rows.T @ rows, lower=True)
            self.eigenvalues, self.squared_scores = np.maximum(values, 0), (rows @ axes) ** 2
            weights = np.exp(LOG_WEIGHTS)
            on_ridge = 1 / (1 + weights[:, None] * self.eigenvalues)
            self.log_odds = np.log(weights * (on_ridge @ self.eigenvalues) / on_ridge.sum(axis=1))

    def weights(self, alpha: float, strength: float) -> Array:
        """The equal weight that gives the right mean leverage; then each row's, given the rest."""
        kappa = self.p / (self.n + 2 * alpha)
        if self.n <= self.p:
            return np.full(self.n, kappa / (strength or 1))
        log_odds = math.log(self.n / (2 * alpha or 1e-9))
        equal = math.exp(np.interp(log_odds, self.log_odds, LOG_WEIGHTS))
        distances = self.squared_scores @ (1 / (1 + equal * self.eigenvalues))
        # The guards are for a row at the centre, and for one that is alone in its direction.
        precisions = 1 / (distances + 1e-4 * kappa / equal) - equal
        return kappa / (1 - kappa) * np.maximum(precisions, 1e-3 * equal)

"""Rows whose volatilities follow GARCH(1,1) and whose correlations follow Engle's DCC."""

from typing import Self

import numpy as np
from numpy.random import Generator
from pydantic import Field, model_validator

from backtester.estimators.dynamic.dcc import next_correlation, unit_diagonal
from backtester.linalg import Array, Dense
from backtester.settings import Settings

NEGLIGIBLE = 1e-12


class DCCProcess(Settings):
    """A process that starts at the distribution's variances and correlations, and reverts."""

    a: float = Field(0.05, ge=0)
    """The weight of the last row in the correlations."""
    b: float = Field(0.93, ge=0)
    """The weight of the last correlations."""
    alpha: float = Field(0.05, ge=0)
    """The weight of the last squared return in each variance."""
    beta: float = Field(0.90, ge=0)
    """The weight of the last variance."""

    @model_validator(mode="after")
    def _reverts(self) -> Self:
        for names, total in (("a + b", self.a + self.b), ("alpha + beta", self.alpha + self.beta)):
            if total >= 1:
                raise ValueError(f"{names} is {total:g}, so risk never reverts. Keep it under 1.")
        return self

    def driven_by(
        self, gaussian: Array, tails: Array, usual: Dense, random: Generator
    ) -> tuple[Array, Dense]:
        """The rows, and the covariance of the next one given them.

        ``gaussian`` holds independent rows of the usual covariance, and ``tails`` a factor of mean
        square 1 for each. Q is a weighted sum of the usual correlations and of past eeᵀ, so a like
        sum of a Gaussian row and of past rows times noise has covariance Q, with no factorization.
        """
        (n, p), scales = gaussian.shape, np.sqrt(usual.diagonal())
        weights = self.a * self.b ** np.arange(n)
        roots = np.sqrt(weights[weights > NEGLIGIBLE])
        e, rows = gaussian / scales, np.empty((n, p))
        q, variances = np.ones(p), np.ones(p)
        for t in range(n):
            lags = roots[:t][::-1]
            past = (lags * random.standard_normal(len(lags))) @ e[t - len(lags) : t]
            e[t] = tails[t] * (np.sqrt(1 - lags @ lags) * e[t] + past) / np.sqrt(q)
            rows[t] = np.sqrt(variances) * e[t]
            q = 1 + self.a * (e[t] ** 2 - 1) + self.b * (q - 1)
            variances = 1 + self.alpha * (rows[t] ** 2 - 1) + self.beta * (variances - 1)
        correlation = next_correlation(e, unit_diagonal(usual.values), self.a, self.b)
        return rows * scales, Dense(correlation).rescaled(scales * np.sqrt(variances))

"""A market factor, clusters and nonlinear shrinkage of the rest, at forecast volatilities.

The constants were chosen on data up to 2002 and then frozen, so that later years can test them.
Changing one spends that test: see docs/choosing-an-estimator.md.
"""

from typing import ClassVar

import numpy as np

from backtester.estimators.base import Estimate, Estimator, Observations
from backtester.estimators.dynamic.clusters import Clusters, find_clusters
from backtester.estimators.dynamic.time_varying import HALF_LIVES_IN_A_WINDOW, expected_sizes
from backtester.estimators.sample import Sample
from backtester.estimators.scales.robust import unit_length, z_scores
from backtester.estimators.scales.ties import NOISE
from backtester.estimators.shrinkage.qis import Spectrum, shrunk, spectrum
from backtester.linalg import Array, LowRank, diagonal_plus_low_rank

CLIP = 2.0
VOLATILITY_DECAY = 1.0
CORRELATION_DECAY = 0.25
BETA_SHRINKAGE = 0.25
# A hedge built on estimated betas removes less market risk than it promises.
MARKET_DISCOUNT = 0.75
ASSETS_PER_CLUSTER = 4


def recency(n: int, decay: float) -> Array:
    """Weights on n rows that fall as a power of their age, which suits any frequency."""
    weights = (np.arange(n)[::-1] + 8.0) ** -decay
    return weights / weights.sum()


def row_sizes(rows: Array) -> Array:
    """Root mean squares, as a column. The floor keeps a holiday from counting as a full day."""
    sizes = np.sqrt(np.einsum("ij,ij->i", rows, rows) / rows.shape[1])
    return np.maximum(sizes, sizes.mean() / 2)[:, None]


def market_model(z: Array) -> tuple[Array, Array]:
    """The market's return in each row and each asset's beta, from rows brought to one size."""
    sizes = row_sizes(z)
    tamed = np.clip(z / sizes, -CLIP, CLIP)
    market = tamed.mean(axis=1)
    weighted = recency(len(z), CORRELATION_DECAY) * market
    return market * sizes[:, 0], weighted @ tamed / (weighted @ market + NOISE**2)


def residual_correlation(residuals: Array) -> tuple[LowRank, Clusters]:
    """A mean of nonlinear shrinkage and a cluster model, which counts for more with more rows."""
    n, p = residuals.shape
    y = unit_length(
        np.clip(residuals, -CLIP, CLIP) * np.sqrt(recency(n, CORRELATION_DECAY))[:, None]
    )
    # The mean and the market have used up two of the rows and one of the assets.
    values, axes, _ = spectrum(y)
    values, axes = values[1 - p :], axes[:, 1 - p :]
    count = min(int(np.sqrt(n)), p // ASSETS_PER_CLUSTER)
    clusters = find_clusters(y, (axes * np.sqrt(values))[:, ::-1][:, :count])
    values, axes, rest = shrunk(Spectrum(values, axes), n - 2)
    rest = max(rest, float(np.median(np.append(values, np.full(p - len(values), rest)))))
    above = values > rest
    spikes = LowRank(np.full(p, rest), axes[:, above] * np.sqrt(values[above] - rest))
    share = 0.6 * n / (n + 100)
    spikes = spikes.rescaled(np.sqrt((1 - share) / spikes.diagonal()))
    factor = np.hstack([spikes.factor, np.sqrt(share) * clusters.loadings])
    return LowRank(1 - np.einsum("ij,ij->i", factor, factor), factor), clusters


class Composite(Estimator):
    """A market factor, clusters and nonlinear shrinkage of the rest, at forecast volatilities.

    It has no parameters. The rows must be in order of time, the oldest first.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(0, 0.02, (104, 300))
    >>> Composite().fit(X).covariance.shape
    (300, 300)
    """

    name = "composite"
    source = "after De Nard, Ledoit and Wolf (2021), Journal of Financial Econometrics 19(2)"
    needs_scales: ClassVar[bool] = True

    def estimate(self, data: Observations) -> Estimate:
        if data.p == 1 or data.n == 2:
            return Sample().estimate(data)
        x, deviations = z_scores(data)
        scales = np.abs(x).mean(axis=0)
        x /= scales
        drift = expected_sizes(np.abs(x), data.n / HALF_LIVES_IN_A_WINDOW)
        drift /= drift.mean(axis=1, keepdims=True)
        past, today = drift[:-1], drift[-1]

        market, betas = market_model(x / past)
        residuals = x - np.outer(market, betas) * past
        typical = np.abs(residuals).mean(axis=0)
        if typical.min() < NOISE:
            return Sample().estimate(data)
        residuals /= typical
        recent = recency(data.n, VOLATILITY_DECAY)
        level = recent @ np.abs(residuals).mean(axis=1)
        residuals /= row_sizes(residuals)
        relative = recent @ np.abs(residuals)

        correlation, clusters = residual_correlation(residuals / past)
        risk = correlation.rescaled(typical * level * relative / relative.mean())
        betas += BETA_SHRINKAGE * (clusters.peer_means(betas) - betas)
        # The residuals already give the mean of the assets some variance: it is not counted twice.
        counted = risk.times(np.ones(data.p)).sum() / data.p**2
        variance = max(MARKET_DISCOUNT * (recent @ np.abs(market)) ** 2 - counted, 0)
        factor = np.column_stack([risk.factor, np.sqrt(variance) * betas * today])
        # Mean absolute deviations become standard deviations at the window's own ratio.
        units = deviations * scales * np.sqrt(np.mean(scales**-2))
        matrix = diagonal_plus_low_rank(risk.specific, factor).rescaled(units)
        return Estimate(data.values.mean(axis=0), matrix)

"""Returns with heavy tails and persistent volatility: GARCH(0.05, 0.90) with t6 shocks."""

import numpy as np

BURN_IN = 300


def shocks(rng, *shape):
    return rng.standard_t(6, shape) / np.sqrt(1.5)


def volatility(z):
    """The conditional standard deviation that the shocks z drive. Its mean square is 1."""
    variance = np.ones_like(z)
    for t in range(1, z.shape[-1]):
        variance[..., t] = 0.05 + variance[..., t - 1] * (0.90 + 0.05 * z[..., t - 1] ** 2)
    return np.sqrt(variance)


def separate(rng, studies, series, length):
    """Independent series, each with a volatility process of its own."""
    z = shocks(rng, studies, series, BURN_IN + length)
    return (volatility(z) * z)[..., BURN_IN:]


def shared(rng, studies, series, length, correlation):
    """Series that share one volatility process, as portfolios in one market do."""
    market = shocks(rng, studies, 1, BURN_IN + length)
    own = shocks(rng, studies, series, BURN_IN + length)
    z = np.sqrt(correlation) * market + np.sqrt(1 - correlation) * own
    return (volatility(market) * z)[..., BURN_IN:]

"""How well a covariance forecast the risk of portfolios that it had no part in choosing."""

from functools import lru_cache

import numpy as np

from backtester.data.periods import History, Rows
from backtester.linalg import Array
from backtester.portfolio import Risk

LONG_ONLY = LONG_SHORT = 8
LOSSES = ("bias", "qlike", "scale_free")


@lru_cache(maxsize=8)
def trial_portfolios(assets: int) -> Array:
    """Assets by portfolios: 1/N, uneven long-only ones, and ones whose weights sum to zero."""
    draws = np.random.default_rng(0).standard_normal((assets, LONG_ONLY + LONG_SHORT))
    # Even weights on many assets would all be the market, and test one number only.
    weights = np.hstack([draws[:, :LONG_ONLY] ** 6, draws[:, LONG_ONLY:] ** 3])
    weights[:, 0] = 1
    if assets > 1:
        weights[:, LONG_ONLY:] -= weights[:, LONG_ONLY:].mean(axis=0)
    return weights / np.abs(weights).sum(axis=0)


def forecast_variances(risk: Risk) -> Array:
    """Annual, by test portfolio."""
    weights = trial_portfolios(len(risk.matrix.diagonal()))
    return risk.annual_unit * np.einsum("ij,ij->j", weights, risk.matrix.times(weights))


def realized_squares(history: History, assets: Rows, first: int, last: int) -> Array:
    """By test portfolio, the mean squared return of the source's rows between these two."""
    returns = history.returns(np.arange(first, last + 1), assets) @ trial_portfolios(len(assets))
    return np.einsum("ij,ij->j", returns, returns) / len(returns)


def losses(forecast: Array, realized: Array) -> dict[str, Array]:
    """The losses of forecasts. Both arrays hold annual variances, dates by test portfolios.

    ``bias`` is the root mean square of return over forecast, and ``qlike`` the mean of
    ln σ̂² + r²/σ̂². ``scale_free`` is QLIKE after the rescaling that is best in hindsight.
    """
    ratio, log_forecast = (realized / forecast).mean(axis=1), np.log(forecast).mean(axis=1)
    best = log_forecast + np.log(np.where(ratio > 0, ratio, np.nan)) + 1
    return dict(zip(LOSSES, (np.sqrt(ratio), log_forecast + ratio, best), strict=True))

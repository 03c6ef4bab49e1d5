"""Observed factors, around any estimator of what they leave."""

from typing import ClassVar

import numpy as np
import pandas as pd
from scipy.linalg import orth

from backtester.errors import InputError, NoEstimateError
from backtester.estimators.base import Estimate, Estimator, Observations
from backtester.estimators.blend import matrix_sum
from backtester.estimators.registry import AnyEstimator
from backtester.estimators.sample import Sample
from backtester.estimators.scales.ties import NOISE
from backtester.estimators.shrinkage.ledoit_wolf import LedoitWolf
from backtester.linalg import Array, LowRank


def factor_returns(data: Observations) -> Array:
    """The context's factors or, without them, the market: the mean of the assets."""
    if data.context.factors is None:
        return data.values.mean(axis=1, keepdims=True)
    factors = pd.DataFrame(data.context.factors)
    if len(factors) != data.n:
        raise InputError(
            f"The factors have {len(factors)} rows and the returns {data.n}. Give the same rows."
        )
    values = factors.to_numpy(dtype=float, na_value=np.nan)
    if (missing := np.argwhere(~np.isfinite(values))).size:
        row, column = missing[0]
        raise NoEstimateError(
            f"The factor {factors.columns[column]} has no value in {data.row_name(row)}. "
            "Complete the factors, or keep the study to their dates with data.start and data.end."
        )
    return values


def regress_on_factors(data: Observations) -> tuple[Array, Observations | None]:
    """L, where L Lᵀ = B cov(f) Bᵀ, and the residuals, unless the factors explain every asset."""
    factors = factor_returns(data)
    if data.n < factors.shape[1] + 2:
        raise NoEstimateError(
            f"{data.n} rows leave no residuals after a mean and {factors.shape[1]} factors. "
            "Lengthen the window, or give fewer factors."
        )
    x = data.values - data.values.mean(axis=0)
    basis = orth(factors - factors.mean(axis=0), rcond=NOISE)
    exposures = basis.T @ x
    residuals = x - basis @ exposures
    loadings = exposures.T / np.sqrt(data.n - 1)
    nothing_left = np.ptp(residuals, axis=0) <= NOISE * np.abs(data.values).max(axis=0)
    if nothing_left.all():
        return loadings, None
    if (copies := np.flatnonzero(nothing_left & (np.ptp(x, axis=0) > NOISE * np.ptp(x)))).size:
        raise NoEstimateError(
            f"The factors explain {data.names(copies)} exactly, which leaves no residual. "
            "Leave that out of the universe, or out of the factors."
        )
    residuals[:, nothing_left] = 0
    return loadings, Observations(residuals, data.context)


class FactorModel(Estimator):
    """The covariance that observed factors explain, plus an estimate of that of the residuals.

    The factors are ``context.factors``, which a study fills from ``data.factors``. Without them
    the one factor is the market, taken as the mean of the assets.

    Parameters
    ----------
    residual : Estimator, name or mapping, default ``ledoit_wolf``
        The estimator that sees the residuals. ``dcc_nl`` gives AFM-DCC-NL.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(0, 0.01, (60, 5))
    >>> FactorModel(residual="qis").fit(X).info["factors"]
    1
    """

    name = "factor_model"
    source = "De Nard, Ledoit and Wolf (2021), Journal of Financial Econometrics 19(2)"
    uses_context: ClassVar[bool] = True
    uses_factors: ClassVar[bool] = True

    residual: AnyEstimator = LedoitWolf()

    def check_shape(self, rows: int, assets: int) -> None:
        if rows < 3:
            raise NoEstimateError("A factor model needs at least 3 rows. Lengthen the window.")
        self.residual.check_shape(rows, assets)

    def check_rows(self, data: Observations) -> None:
        if residuals := regress_on_factors(data)[1]:
            self.residual.check_rows(residuals)

    def estimate(self, data: Observations) -> Estimate:
        loadings, residuals = regress_on_factors(data)
        if residuals is None:
            return Sample().estimate(data)
        fit = self.residual.estimate(residuals)
        common = LowRank(np.zeros(data.p), loadings)
        return Estimate(
            data.values.mean(axis=0),
            matrix_sum([common, fit.matrix.rescaled(np.sqrt(fit.covariance_scale))]),
            fit.info_under("residual", {"factors": loadings.shape[1]}),
            row_weights=fit.row_weights,
            state=fit.state,
        )

"""The matrices that robust estimators shrink towards."""

from typing import Literal, TypeAlias

import numpy as np
from scipy.linalg import solve_triangular

from backtester.estimators.observations import Observations
from backtester.estimators.scales.robust import robust_scales, standardized, unit_columns
from backtester.estimators.user_matrix import TargetMatrix, UserMatrix
from backtester.linalg import Array, Dense, LowRank, Matrix, diagonal_plus_low_rank

Target: TypeAlias = Literal["identity", "diagonal", "single_index"] | TargetMatrix

WINSOR_LIMIT = 2.5
LARGEST_LOADING = 0.99


def single_index_correlation(data: Observations) -> LowRank:
    """Correlations bᵢbⱼ, where bᵢ is asset i's correlation with the mean of all the assets.

    Each asset is first standardized robustly and winsorized, so no row has much influence.
    """
    z = unit_columns(data.shared(standardized).clip(-WINSOR_LIMIT, WINSOR_LIMIT))
    market = z.mean(axis=1)
    # Assets that cancel leave a market of rounding noise, which must not be scaled up.
    loadings = market @ z / max(float(np.linalg.norm(market)), 1e-6)
    loadings = loadings.clip(-LARGEST_LOADING, LARGEST_LOADING)
    return LowRank(1 - loadings**2, loadings[:, None])


def target_matrix(data: Observations, target: Target) -> Matrix:
    if isinstance(target, UserMatrix):
        return Dense(target.sized(data.p))
    identity = LowRank(np.ones(data.p), np.empty((data.p, 0)))
    if target == "identity":
        return identity
    correlation = identity if target == "diagonal" else data.shared(single_index_correlation)
    return correlation.rescaled(data.shared(robust_scales)[0])


def whiten(rows: Array, target: Matrix) -> Array:
    """The rows in coordinates where the target is the identity."""
    if isinstance(target, Dense):
        return solve_triangular(target.root, rows.T, lower=True, check_finite=False).T
    scales = np.sqrt(target.specific)
    rows = rows / scales
    if target.factor.size:
        axes, lengths, _ = np.linalg.svd(target.factor / scales[:, None], full_matrices=False)
        rows -= rows @ axes * (1 - 1 / np.hypot(1, lengths)) @ axes.T
    return rows


def target_plus_rows(weight: float, target: Matrix, rows: Array, weights: Array) -> Matrix:
    """weight · T + Σ wᵢ xᵢ xᵢᵀ."""
    factor = (rows * np.sqrt(weights)[:, None]).T
    if isinstance(target, Dense):
        return Dense(weight * target.values + factor @ factor.T)
    if target.factor.size:
        factor = np.hstack([factor, np.sqrt(weight) * target.factor])
    return diagonal_plus_low_rank(weight * target.specific, factor)

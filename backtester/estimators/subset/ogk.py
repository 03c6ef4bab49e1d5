"""The orthogonalized Gnanadesikan-Kettenring estimator."""

from dataclasses import replace
from typing import ClassVar

import numpy as np
from scipy.special import chdtri

from backtester.estimators.base import Estimate, Estimator, Observations
from backtester.estimators.sample import Sample
from backtester.estimators.scales.robust import (
    pairwise_correlation,
    robust_scales,
    tau,
    tau_location_and_scale,
    with_stand_ins,
)
from backtester.estimators.subset.concentration import consistency_factor
from backtester.estimators.subset.starts import PROJECTION_NOISE
from backtester.linalg import diagonal_plus_low_rank

ROTATIONS = 2
KEPT_SHARE = 0.9


class OGK(Estimator):
    """Robust variances along the principal axes of robust pairwise correlations.

    Parameters
    ----------
    reweight : bool, default False
        Whether to refit on the rows within the 90% distance. Singular on wide data.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(200, 3))
    >>> X[:4] += 10
    >>> OGK().fit(X).covariance.diagonal().round().tolist()
    [1.0, 1.0, 1.0]
    """

    name = "ogk"
    source = "Maronna and Zamar (2002), Technometrics 44(4)"
    needs_scales: ClassVar[bool] = True

    reweight: bool = False

    def estimate(self, data: Observations) -> Estimate:
        scales, stand_ins = data.shared(robust_scales, tau)
        info = {"zero_scale": stand_ins.tolist()}
        # Throughout, the data are location + z rootᵀ.
        location, root, z = np.zeros(data.p), np.diag(scales), data.values / scales
        for _ in range(ROTATIONS):
            axes = np.linalg.eigh(pairwise_correlation(z, tau))[1]
            z, root = z @ axes, root @ axes
            centres, scales = tau_location_and_scale(z)
            scales, _ = with_stand_ins(z, scales, PROJECTION_NOISE)
            location += root @ centres
            spread = scales > PROJECTION_NOISE
            z, root = (z - centres)[:, spread] / scales[spread], (root * scales)[:, spread]
        if not self.reweight:
            return Estimate(location, diagonal_plus_low_rank(0.0, root), info)
        distances = np.einsum("ij,ij->i", z, z)
        reach = chdtri(data.p, 1 - KEPT_SHARE) / chdtri(data.p, 0.5)
        kept = distances <= reach * np.median(distances)
        return replace(
            Sample().fit(data.values[kept]),
            info=info,
            scale=consistency_factor(KEPT_SHARE, data.p),
            row_weights=kept.astype(float),
        )

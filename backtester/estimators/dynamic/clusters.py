"""Soft clusters of assets that move together: industries, found from returns alone."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import qr

from backtester.estimators.scales.robust import unit_length
from backtester.estimators.scales.ties import NOISE
from backtester.linalg import Array

STEPS = 5


class Clusters(NamedTuple):
    membership: Array
    """Assets by clusters. A row sums to 1, or to 0 for an asset that moves with no cluster."""
    loadings: Array
    """L, where L Lᵀ is the part of the correlation matrix that the clusters explain."""

    def peer_means(self, values: Array) -> Array:
        """For each asset, the mean of the values in its clusters, or else the mean of all."""
        deviations = (values - values.mean()) @ self.membership
        return values.mean() + self.membership @ (
            deviations / (self.membership.sum(axis=0) + NOISE)
        )


def find_clusters(y: Array, components: Array) -> Clusters:
    """As many clusters of y's unit columns as there are principal components, assets by count.

    The seeds are the assets that best span the components, so nothing is random. Each step shares
    an asset among the clusters by its squared positive correlations with their centres.
    """
    centres = y[:, qr(components.T, pivoting=True, mode="r")[1][: components.shape[1]]]
    for _ in range(STEPS):
        squares = np.maximum(y.T @ centres, 0) ** 2
        membership = squares / (squares.sum(axis=1, keepdims=True) + NOISE)
        centres = unit_length(y @ (membership * np.sqrt(squares)))
    exposures = membership * np.maximum(y.T @ centres, 0)
    return Clusters(membership, exposures @ np.transpose(np.linalg.qr(centres, mode="r")))

"""Hierarchical risk parity."""

import numpy as np

from backtester.linalg import Array, Indices
from backtester.portfolio.limits import Limits
from backtester.portfolio.objectives.base import Rule
from backtester.portfolio.risk import Risk


class HierarchicalRiskParity(Rule):
    """Assets are ordered by single-linkage clustering of their correlations. That list is halved
    again and again, and two halves share their weight in inverse proportion to their variances
    (López de Prado 2016).
    """

    name = "hrp"
    title = "Hierarchical risk parity"

    def weights(self, risk: Risk, limits: Limits) -> Array:
        variances = risk.matrix.diagonal()
        correlation = risk.matrix.rescaled(variances**-0.5).dense()
        order = leaf_order(correlation)
        weights = np.empty(len(order))
        weights[order] = bisected(correlation[np.ix_(order, order)], variances[order] ** -0.5)
        return weights


def leaf_order(correlation: Array) -> Indices:
    from scipy.cluster.hierarchy import leaves_list, linkage
    from scipy.spatial.distance import squareform

    if len(correlation) < 2:
        return np.arange(len(correlation))
    # Single linkage depends only on the order of the distances √((1 − ρ)/2), so this serves.
    distances = 1 - squareform(correlation, checks=False)
    return leaves_list(linkage(np.maximum(distances, 0, out=distances), "single"))


def bisected(correlation: Array, precisions: Array) -> Array:
    """``precisions`` are 1/σ. A cluster's variance is that of its inverse-variance portfolio."""

    def variance(first: int, end: int) -> float:
        part = precisions[first:end]
        if end - first == 1:
            return part[0] ** -2
        return float(part @ correlation[first:end, first:end] @ part / (part @ part) ** 2)

    weights, clusters = np.empty(len(precisions)), [(0, len(precisions), 1.0)]
    while clusters:
        first, end, weight = clusters.pop()
        if end - first == 1:
            weights[first] = weight
            continue
        middle = (first + end) // 2
        left, right = variance(first, middle), variance(middle, end)
        share = weight / (left + right)
        clusters += [(first, middle, share * right), (middle, end, share * left)]
    return weights

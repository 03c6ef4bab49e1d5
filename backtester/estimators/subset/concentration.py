"""The search for the rows whose regularized covariance has the least determinant."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri
from scipy.special import chdtr, chdtri

from backtester.estimators.scales.ties import NOISE, first_minimum, smallest
from backtester.linalg import UNEXPLAINED_SHARE, Array, Indices


def consistency_factor(share: float, dimensions: int) -> float:
    """What restores a Gaussian's covariance when only its central ``share`` is kept."""
    return share / chdtr(dimensions + 2, chdtri(dimensions, 1 - share))


def membership(subset: Indices, rows: int) -> Array:
    """One for a row in the subset, and zero for the others."""
    return np.bincount(subset, minlength=rows).astype(float)


class SingularSubsetError(Exception):
    """The rows of ``subset`` lie on a hyperplane, and ρ does not make up for it."""

    def __init__(self, subset: Indices) -> None:
        self.subset = subset


class SubsetFit(NamedTuple):
    subset: Indices
    log_determinant: float
    sphered: Array
    """All rows less the subset's mean, in coordinates where K is the identity."""
    distances: Array


@dataclass(frozen=True)
class Search:
    """Minimizes det K, where K = ρ I + weight · Σ (x − m)(x − m)ᵀ over a subset of the rows."""

    rows: Array
    rho: float
    weight: float

    def best(self, starts: Sequence[Indices], *, exchange: bool) -> SubsetFit:
        """The best end of the C-steps from each start, then improved by exchanges if asked."""
        ends = self._descend(starts, self._c_step)
        best = ends[first_minimum(np.array([end.log_determinant for end in ends]))]
        return self._descend([best.subset], self._exchange)[0] if exchange else best

    def _descend(
        self, starts: Sequence[Indices], step: Callable[[SubsetFit], Indices]
    ) -> list[SubsetFit]:
        """Where the steps end, from each start whose path does not join an earlier one."""
        ends, path_through = [], dict[bytes, int]()
        for path, subset in enumerate(starts):
            while subset.tobytes() not in path_through:
                path_through[subset.tobytes()] = path
                fit = self._evaluate(subset)
                subset = step(fit)
            if path_through[subset.tobytes()] == path:
                ends.append(fit)
        return ends

    def _evaluate(self, subset: Indices) -> SubsetFit:
        inside = self.rows[subset]
        mean = inside.sum(axis=0) / len(subset)
        inside -= mean
        scatter = self.weight * (inside.T @ inside)
        scatter.flat[:: len(scatter) + 1] += self.rho
        root, failed = dpotrf(scatter.T, lower=True)
        pivots = root.diagonal()
        if failed or (pivots**2 <= UNEXPLAINED_SHARE * scatter.diagonal() + NOISE**2).any():
            raise SingularSubsetError(subset)
        sphered = (self.rows - mean) @ dtrtri(root, lower=True)[0].T
        distances = np.einsum("ij,ij->i", sphered, sphered)
        return SubsetFit(subset, 2 * np.log(pivots).sum(), sphered, distances)

    def _c_step(self, fit: SubsetFit) -> Indices:
        return smallest(fit.distances, len(fit.subset))

    def _exchange(self, fit: SubsetFit) -> Indices:
        """The subset after the best swap of a row x inside for a row y outside, if any gains.

        With the inner product xy = weight · xᵀ K⁻¹ y, a swap multiplies det K by
        (1 − 1/h − xx)(1 + 1/h + yy) + (xy + 1/h)².
        """
        subset, h = fit.subset, len(fit.subset)
        others = (membership(subset, len(self.rows)) == 0).nonzero()[0]
        if not others.size:
            return subset
        xx, yy = (self.weight * fit.distances[rows] for rows in (subset, others))

        def bound(xx: Array, yy: Array) -> Array:
            return (1 - 1 / h - xx) * (1 + 1 / h + yy)

        # The last term is never negative, so only rows near the subset's edge can gain.
        leaving, entering = bound(xx, yy.min()) < 1, bound(xx.max(), yy) < 1
        if not leaving.any():
            return subset
        x, y = subset[leaving], others[entering]
        xy = self.weight * (fit.sphered[x] @ fit.sphered[y].T)
        ratios = bound(xx[leaving, None], yy[entering]) + (xy + 1 / h) ** 2
        out, into = divmod(first_minimum(ratios), len(y))
        if ratios[out, into] > 1 - NOISE:
            return subset
        return np.sort(np.where(subset == x[out], y[into], subset))

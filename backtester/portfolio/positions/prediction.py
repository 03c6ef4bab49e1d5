"""What exchanging one asset for another would do to the objective, to second order."""

import numpy as np

from backtester.linalg import Array, Indices
from backtester.portfolio.lagrangian import Lagrangian
from backtester.portfolio.limits import Limits
from backtester.portfolio.risk import Risk

STIFFNESS = 1e2
"""Binding rows are kept by this penalty, which works even with too few free assets to keep them."""


def predicted_changes(
    risk: Risk, limits: Limits, weights: Array, leaving: Indices, entering: Indices, signs: Array
) -> Array:
    """A row per leaving asset and a column per entering one, with a last of each for none.

    One asset is sold out, the other is bought on its side in the best amount that is allowed, and
    the free assets adjust.
    """
    near = Lagrangian.at(weights, risk, limits)
    of_leaving, cross, of_entering = _curvatures(risk, near, leaving, entering)
    sold = weights[leaving]
    dropping = of_leaving * sold**2 - near.slope[leaving] * sold

    pull = signs * (near.slope[entering] - 2 * cross * np.append(sold, 0)[:, None])
    room = np.where(signs > 0, limits.upper[entering], -limits.lower[entering])
    size = np.clip(-(pull + near.l1_prices.sum()) / (2 * of_entering), limits.min_position, room)
    adding = np.where(size > 0, (pull + of_entering * size) * size, np.inf)

    for l1_price, distance in zip(near.l1_prices, limits.distances, strict=True):
        old, new = distance.anchor[leaving], distance.anchor[entering]
        dropping += l1_price * (np.abs(old) - np.abs(sold - old))
        adding += l1_price * (np.abs(signs * size - new) - np.abs(new))
    return np.append(dropping, 0)[:, None] + np.column_stack([adding, np.zeros(len(adding))])


def _curvatures(
    risk: Risk, near: Lagrangian, leaving: Indices, entering: Indices
) -> tuple[Array, Array, Array]:
    """(a, b, c), such that moving a leaving asset by x and an entering one by y, with the free ones
    adjusting, costs a x² + 2 b x y + c y². The last row of b and c is for no leaving asset.
    """
    free, scale = near.free, 1 + near.on_tracking
    moving = np.union1d(free, leaving)
    units = np.equal.outer(np.arange(len(near.slope)), moving).astype(float)
    hessian = scale * risk.matrix.times(units).T + STIFFNESS * near.rows[:, moving].T @ near.rows
    diagonal = scale * risk.matrix.diagonal() + STIFFNESS * (near.rows**2).sum(axis=0)
    of_free, of_leaving = (hessian[np.searchsorted(moving, each)] for each in (free, leaving))

    # The Schur complement of the free assets' block serves the assets that are not free.
    inverse = np.linalg.inv(of_free[:, free])
    response = inverse @ of_free
    unexplained = np.maximum(diagonal - (response * of_free).sum(axis=0), 1e-12)
    response = response[:, entering]
    a = unexplained[leaving]
    b = np.vstack([of_leaving[:, entering] - of_leaving[:, free] @ response, 0 * entering])
    c = np.tile(unexplained[entering], (len(b), 1))

    # A free asset that leaves can no longer adjust.
    _, rows, places = np.intersect1d(leaving, free, return_indices=True)
    a[rows] = 1 / inverse.diagonal()[places]
    b[rows] = a[rows, None] * response[places]
    c[rows] += b[rows] * response[places]
    return a, b, c

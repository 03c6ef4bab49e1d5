"""What the limits that bind at an optimum are worth, read off its weights."""

from typing import NamedTuple

import numpy as np

from backtester.linalg import Array, Indices
from backtester.portfolio.limits import Limits
from backtester.portfolio.risk import Risk

BINDS = 1e-7


class Lagrangian(NamedTuple):
    """The objective plus each binding limit times its multiplier, near one portfolio."""

    free: Indices
    """The assets that are not on a bound, at zero or at their holding."""
    slope: Array
    """The Lagrangian's gradient, without its L1 terms."""
    l1_prices: Array
    """For leverage and turnover: the L1 term's price plus its multiplier."""
    on_tracking: float
    """The multiplier of the cap on the variance of the active weights."""
    rows: Array
    """The coefficients of the budget and of each linear limit that binds."""

    @classmethod
    def at(cls, weights: Array, risk: Risk, limits: Limits) -> "Lagrangian":
        """The multipliers are those that leave the free assets no slope."""
        anchors = np.reshape([d.anchor for d in limits.distances], (-1, len(weights)))
        kinks = np.vstack([limits.lower, limits.upper, anchors])
        free = np.flatnonzero(
            (np.abs(weights - kinks) > BINDS).all(axis=0)
            & (np.abs(weights) > limits.min_position + BINDS)
        )
        rows, low, high = limits.rows
        rows = rows[np.minimum(rows @ weights - low, high - rows @ weights) < BINDS]
        outward = np.sign(weights - anchors)
        capped = np.array([d.of(weights) > d.cap - BINDS for d in limits.distances], dtype=bool)
        tracking = np.zeros(len(weights))
        if (cap := limits.max_tracking_error) < np.inf:
            active = limits.active(weights)
            tracking = (
                2 * risk.matrix.times(active) * (risk.annual_volatility(active) > cap - BINDS)
            )

        origin = limits.objective.origin(limits)
        slope, prices = 2 * risk.matrix.times(weights - origin), limits.prices(risk)
        normals = np.vstack([tracking, outward * capped[:, None], rows])
        fitted = np.linalg.lstsq(normals[:, free].T, -(slope + prices @ outward)[free])[0]
        (on_tracking,), on_distances = np.split(np.maximum(fitted[: 1 + len(prices)], 0), [1])
        slope += on_tracking * tracking + fitted[1 + len(prices) :] @ rows
        return cls(free, slope, prices + on_distances, on_tracking, rows)

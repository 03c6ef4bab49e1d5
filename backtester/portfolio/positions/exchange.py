"""Improving a portfolio by exchanging a held asset for another, or by adding or dropping one."""

from collections.abc import Iterator

import numpy as np

from backtester.linalg import Array
from backtester.portfolio.limits import Limits
from backtester.portfolio.positions.sides import best_on_sides
from backtester.portfolio.risk import Risk

WORTHWHILE = 2e-4
"""The share of the objective that an exchange must promise to save."""
PATIENCE = 12
"""The search ends when this many of the most promising exchanges all fail."""
STIFFNESS = 1e2
BINDS = 1e-7


def improved(risk: Risk, limits: Limits, weights: Array, enough: float = 0.0) -> Array:
    """Stops early once the objective is down to ``enough``."""
    value = limits.value(weights, risk)
    while value > enough:
        for sides in _exchanges(risk, limits, weights, WORTHWHILE * value):
            found = best_on_sides(risk, limits, sides, weights)
            if found is not None and (new := limits.value(found, risk)) < value * (1 - 1e-7):
                weights, value = found, new
                break
        else:
            break
    return weights


def _exchanges(risk: Risk, limits: Limits, weights: Array, least_gain: float) -> Iterator[Array]:
    """The sides after each exchange, the most promising first."""
    least, sides = max(limits.min_position, 1e-9), np.sign(weights)
    longs, shorts = (
        np.flatnonzero((sides == 0) & (room >= least)) for room in (limits.upper, -limits.lower)
    )
    entering, signs = np.r_[longs, shorts], np.r_[np.ones(len(longs)), -np.ones(len(shorts))]
    leaving = np.flatnonzero((sides != 0) & (limits.lower <= 0) & (limits.upper >= 0))
    changes = _predicted_changes(risk, limits, weights, leaving, entering, signs)
    if np.count_nonzero(sides) == limits.max_assets:
        changes[-1] = np.inf
    promising = np.flatnonzero(changes < -least_gain)
    for place in promising[np.argsort(changes.flat[promising], kind="stable")[:PATIENCE]]:
        row, column = divmod(place, changes.shape[1])
        after = sides.copy()
        after[leaving[row : row + 1]] = 0
        after[entering[column : column + 1]] = signs[column : column + 1]
        yield after


def _predicted_changes(risk, limits, weights, leaving, entering, signs):
    """In the objective: a row per leaving asset and a column per entering one, then one for none."""
    n = len(weights)
    points = [limits.lower, limits.upper, 0.0, np.sign(weights) * limits.min_position]
    points += [d.anchor for d in limits.distances]
    is_free = np.all([np.abs(weights - point) > BINDS for point in points], axis=0)
    free, held = np.flatnonzero(is_free), np.flatnonzero(weights)
    slope, tolls, scale, normals = _lagrangian(risk, limits, weights, free)

    units = np.zeros((n, len(held)))
    units[held, np.arange(len(held))] = 1
    hessian = scale * risk.matrix.times(units).T + STIFFNESS * normals[:, held].T @ normals
    diagonal = scale * risk.matrix.diagonal() + STIFFNESS * (normals**2).sum(axis=0)
    of_free, of_leaving = (
        hessian[np.searchsorted(held, free)],
        hessian[np.searchsorted(held, leaving)],
    )
    inverse = np.linalg.inv(of_free[:, free])
    response = inverse @ of_free
    own = diagonal - (response * of_free).sum(axis=0)
    leave = own[leaving]
    cross = of_leaving[:, entering] - of_leaving[:, free] @ response[:, entering]
    enter = np.tile(own[entering], (len(leaving) + 1, 1))
    was_free = np.flatnonzero(is_free[leaving])
    at = np.searchsorted(free, leaving[was_free])
    leave[was_free] = 1 / inverse.diagonal()[at]
    cross[was_free] = response[at][:, entering] * leave[was_free, None]
    enter[was_free] += cross[was_free] * response[at][:, entering]

    sold = weights[leaving]
    dropping = leave * sold**2 - slope[leaving] * sold
    pull = slope[entering] - 2 * np.vstack([cross * sold[:, None], np.zeros(len(entering))])
    room = np.where(signs > 0, limits.upper[entering], -limits.lower[entering])
    size = np.clip(-(signs * pull + tolls.sum()) / (2 * enter), limits.min_position, room)
    adding = (signs * pull + enter * size) * size
    for toll, distance in zip(tolls, limits.distances, strict=True):
        old, new = distance.anchor[leaving], distance.anchor[entering]
        dropping += toll * (np.abs(old) - np.abs(sold - old))
        adding += toll * (np.abs(signs * size - new) - np.abs(new))
    adding[size == 0] = np.inf
    return np.append(dropping, 0)[:, None] + np.column_stack([adding, np.zeros(len(adding))])


def _lagrangian(risk, limits, weights, free):
    rows, low, high = limits.rows
    totals = rows @ weights
    rows = rows[np.minimum(totals - low, high - totals) < BINDS]
    slope = 2 * risk.matrix.times(weights - limits.origin)
    tolls = np.array([d.price and d.price / risk.annual_unit for d in limits.distances])
    directions = np.array([np.sign(weights - d.anchor) for d in limits.distances]).reshape(
        -1, len(weights)
    )
    capped = np.array([d.of(weights) > d.cap - BINDS for d in limits.distances], dtype=bool)
    tracking = np.zeros(len(weights))
    if (
        limits.max_tracking_error < np.inf
        and risk.annual_volatility(limits.active(weights)) > limits.max_tracking_error - BINDS
    ):
        tracking = 2 * risk.matrix.times(limits.active(weights))
    normals = np.vstack([tracking, directions * capped[:, None], rows])
    multipliers = np.linalg.lstsq(normals[:, free].T, -(slope + tolls @ directions)[free])[0]
    on_tracking, on_distances, on_rows = np.split(multipliers, [1, 1 + len(tolls)])
    on_tracking = max(on_tracking[0], 0)
    return (
        slope + on_tracking * tracking + on_rows @ rows,
        tolls + np.maximum(on_distances, 0),
        1 + on_tracking,
        rows,
    )

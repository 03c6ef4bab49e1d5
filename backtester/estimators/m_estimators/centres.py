"""Where an estimator puts the centre of the data when it does not estimate it jointly."""

import math
from collections.abc import Iterator
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from backtester.errors import InputError, NoEstimateError
from backtester.estimators.m_estimators.iteration import converge
from backtester.estimators.m_estimators.targets import Target, target_matrix, whiten
from backtester.estimators.observations import Observations
from backtester.estimators.scales.robust import constant_columns, is_constant, medians, upper_median
from backtester.linalg import Array, Matrix

Centre: TypeAlias = Literal["spatial_median", "median", "mean"] | float | tuple[float, ...]


class Centred(NamedTuple):
    centre: Array
    target: Matrix
    rows: Array
    """The rows less the centre. One that differs from it only by rounding is exactly zero."""
    whitened: Array
    """The centred rows in coordinates where the target is the identity."""
    squares: Array
    """The squared length of each whitened row."""


def centred(data: Observations, centre: Centre, target: Target) -> Centred:
    if (data.values == data.values[0]).all():
        raise NoEstimateError("The rows are all the same, so they have no scatter. Give others.")
    matrix = target_matrix(data, target)
    point = _locate(data, centre, matrix)
    rows = data.values - point
    # A fixed rate's column is made exactly constant, or its rounding would count as a dimension.
    if (constant := data.shared(constant_columns)).any():
        off_centre = ~is_constant(np.array([data.values[0], point]))
        rows[:, constant] = (rows[0] * off_centre)[constant]
    whitened = whiten(rows, matrix)
    squares = np.vecdot(whitened, whitened)
    at_centre = squares <= 1e-20 * upper_median(squares)
    rows[at_centre] = whitened[at_centre] = squares[at_centre] = 0
    return Centred(point, matrix, rows, whitened, squares)


def _locate(data: Observations, centre: Centre, target: Matrix) -> Array:
    x = data.values
    if centre == "median" or (centre == "spatial_median" and data.p == 1):
        return medians(x)
    if centre in ("mean", "spatial_median"):
        weights = (
            np.full(data.n, 1 / data.n)
            if centre == "mean"
            else spatial_median_weights(whiten(x, target))
        )
        # The mean is measured from a row, so that a constant column is centred to exactly zero.
        origin = x[weights.argmax()]
        return origin + weights @ (x - origin)
    if isinstance(centre, tuple) and len(centre) != data.p:
        raise InputError(
            f"The centre has {len(centre)} numbers and there are {data.p} assets. "
            "Give one for each asset, or a single number for all."
        )
    return np.full(data.p, centre, dtype=float)


def spatial_median_weights(rows: Array) -> Array:
    """Weights under which the mean of the rows has the least sum of distances to them."""
    remedy = "The spatial median is not well defined on these rows. Use the median."
    return converge(_weiszfeld(rows), 2_000, remedy)[0]


def _weiszfeld(rows: Array) -> Iterator[tuple[Array, float]]:
    """Weiszfeld's steps, for as long as they are quick and no row is in the way."""
    # Distances from inner products are accurate only about an origin within the bulk of the rows.
    rows = rows - rows[np.vecdot(rows, rows).argsort()[len(rows) // 2]]
    squares = np.vecdot(rows, rows)
    too_near = 1e-4 * upper_median(squares)
    point = rows.mean(axis=0)
    for _ in range(60):
        squared_distances = squares + point @ point - rows @ (2 * point)
        if squared_distances.min() <= too_near:
            break
        weights = 1 / np.sqrt(squared_distances)
        total = weights.sum()
        weights /= total
        move = weights @ rows - point
        point += move
        yield weights, math.sqrt(move @ move) * total / len(rows)
    yield from _weiszfeld_beside_a_row(rows, point)


def _weiszfeld_beside_a_row(rows: Array, point: Array) -> Iterator[tuple[Array, float]]:
    """The distance to the nearest row is kept exact, not majorized, so the median can be a row."""
    while True:
        distances = np.linalg.norm(rows - point, axis=1)
        # With the origin there, rows that differ from the nearest only by rounding stay apart.
        nearest = rows[distances.argmin()]
        rows, point = rows - nearest, point - nearest
        copies = ~rows.any(axis=1)
        weights = ~copies / np.where(copies, 1, distances)
        total = weights.sum()
        held = copies.sum() / max(np.linalg.norm(weights @ rows), copies.sum())
        weights = (1 - held) * weights / total + held * copies / copies.sum()
        previous, point = point, weights @ rows
        yield weights, float(np.linalg.norm(point - previous) * total / len(rows))
        point = _newton_step(rows, point)


def _newton_step(rows: Array, point: Array) -> Array:
    """A better point, if there is one along Newton's step.

    Rows that nearly lie on a line, as a stock and cash do, leave a valley too flat for Weiszfeld.
    """
    gaps = rows - point
    distances = np.linalg.norm(gaps, axis=1)
    if not distances.all():
        return point
    units = gaps / distances[:, None]
    # The Hessian is Σ (I − u uᵀ) / d, and the step lies in the span of the u.
    _, lengths, axes = np.linalg.svd(units / np.sqrt(distances)[:, None], full_matrices=False)
    total = np.sum(1 / distances)
    step = axes @ units.sum(axis=0) / np.maximum(total - lengths**2, 1e-15 * total) @ axes
    step /= max(1, np.linalg.norm(step) / distances.max())
    for _ in range(40):
        # Each distance's change, in a form that does not lose a small one to rounding.
        reached = np.linalg.norm(gaps - step, axis=1)
        if np.sum((step - 2 * gaps) @ step / (reached + distances)) < 0:
            return point + step
        step /= 2
    return point

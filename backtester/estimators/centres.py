"""Where an estimator puts the centre of the data when it does not estimate it jointly."""

from collections.abc import Iterator
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from backtester.errors import InputError
from backtester.estimators.iteration import converge
from backtester.estimators.matrix import Array, Matrix
from backtester.estimators.observations import Observations
from backtester.estimators.targets import Target, target_matrix, whiten

Centre: TypeAlias = Literal["spatial_median", "median", "mean"] | float | tuple[float, ...]


class Centred(NamedTuple):
    centre: Array
    target: Matrix
    rows: Array
    """The rows less the centre. One that differs from it only by rounding is exactly zero."""
    whitened: Array
    """The same, in coordinates where the target is the identity."""
    squares: Array
    """The squared length of each whitened row."""


def centred(data: Observations, centre: Centre, target: Target) -> Centred:
    matrix = target_matrix(data, target)
    point = _locate(data, centre, matrix)
    rows = data.values - point
    whitened = whiten(rows, matrix)
    squares = np.vecdot(whitened, whitened)
    at_centre = squares <= 1e-20 * middle(squares)
    rows[at_centre] = whitened[at_centre] = squares[at_centre] = 0
    return Centred(point, matrix, rows, whitened, squares)


def middle(values: Array) -> float:
    """The upper median."""
    return np.sort(values)[len(values) // 2]


def _locate(data: Observations, centre: Centre, target: Matrix) -> Array:
    x = data.values
    if centre == "mean":
        return x.mean(axis=0)
    if centre == "median" or (centre == "spatial_median" and data.p == 1):
        return np.median(x, axis=0)
    if centre == "spatial_median":
        return spatial_median_weights(whiten(x, target)) @ x
    if isinstance(centre, tuple) and len(centre) != data.p:
        raise InputError(
            f"The centre has {len(centre)} numbers and there are {data.p} assets. "
            "Give one for each asset, or a single number for all."
        )
    return np.full(data.p, centre, dtype=float)


def spatial_median_weights(rows: Array) -> Array:
    """Weights under which the mean of the rows has the least sum of distances to them."""
    remedy = "The spatial median is not well defined on these rows. Use the median."
    return converge(_weiszfeld(rows), 20_000, remedy)[0]


def _weiszfeld(rows: Array) -> Iterator[tuple[Array, float]]:
    """Weiszfeld's steps. The distance to the nearest row is not majorized but kept exact.

    That finds a median which is a row, and does not slow down beside one.
    """
    weights = np.full(len(rows), 1 / len(rows))
    point = weights @ rows
    while True:
        distances = np.linalg.norm(rows - point, axis=1)
        nearest = rows[distances.argmin()]
        copies = (rows == nearest).all(axis=1)
        if copies.all():
            yield copies / copies.sum(), 0.0
        weights = ~copies / np.where(copies, 1, distances)
        total = weights.sum()
        pull = np.linalg.norm(weights @ rows - total * nearest)
        held = copies.sum() / max(pull, copies.sum())
        weights = (1 - held) * weights / total + held * copies / copies.sum()
        previous, point = point, weights @ rows
        yield weights, float(np.linalg.norm(point - previous) * total / len(rows))

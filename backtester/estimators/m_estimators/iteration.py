"""The loop that runs an M-estimator's iteration, and the test of whether it has converged."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple, TypeVar

import numpy as np

from backtester.errors import NumericalError
from backtester.linalg import Array

State = TypeVar("State")

TOLERANCE = 1e-9
# A method that rounding error stops short of the tolerance must at least get this far.
ROUNDING_TOLERANCE = 1e-6
# A rise of the objective, a mean log-likelihood, that may be only rounding error.
OBJECTIVE_NOISE = 1e-10
SINGULAR = "The scatter became singular while iterating."


class Convergence(NamedTuple):
    iterations: int
    residual: float
    """The largest relative error left in the equations that define the estimate."""

    def verified(self, limit: int, remedy: str, tolerance: float = TOLERANCE) -> "Convergence":
        """Refuse too large a residual. A method that stops before its limit is stuck."""
        stuck = self.iterations < limit
        if self.residual <= tolerance or (stuck and self.residual <= ROUNDING_TOLERANCE):
            return self
        raise NumericalError(
            f"The iteration did not converge: its residual is {self.residual:.1e} after "
            f"{self.iterations} steps. {remedy}"
        )


def converge(
    steps: Iterator[tuple[State, float]], limit: int, remedy: str, tolerance: float = TOLERANCE
) -> tuple[State, Convergence]:
    """Follow (state, residual) pairs to the tolerance. A method ends them if it is stuck."""
    try:
        for iterations, (state, residual) in enumerate(islice(steps, limit + 1)):  # noqa: B007
            if residual <= tolerance:
                break
    except np.linalg.LinAlgError:
        raise NumericalError(f"{SINGULAR} {remedy}") from None
    return state, Convergence(iterations, residual).verified(limit, remedy, tolerance)


def extrapolated(
    update: Callable[[Array], tuple[Array, float, State]], point: Array, memory: int = 8
) -> Iterator[tuple[State, float]]:
    """A descent method's fixed-point iteration, sped up by Anderson's extrapolation.

    ``update`` maps a point to the next one, and gives the objective and the state at the first.
    A leap that raises the objective is shortened, and at last given up for the plain update.
    """
    images: list[Array] = []
    moves: list[Array] = []
    image, objective, state = update(point)
    while True:
        images, moves = [*images[-memory:], image], [*moves[-memory:], image - point]
        yield state, float(np.abs(moves[-1]).max())
        mixture = np.linalg.lstsq(np.diff(moves, axis=0).T, moves[-1], rcond=1e-10)[0]
        leap = -mixture @ np.diff(images, axis=0)
        # Near a saddle the leap goes back past the start, and the way down is the opposite one.
        # A leap only part of the way back is sound: it damps an update that overshoots.
        leap *= np.copysign(1 / max(1, np.abs(leap).max()), (leap + moves[-1]) @ moves[-1])
        for length in (1, 0.25, 0):
            point = images[-1] + length * leap
            image, reached, state = update(point)
            if reached <= objective + OBJECTIVE_NOISE:
                break
        objective = reached

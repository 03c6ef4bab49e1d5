"""An estimate made ready for a solver."""

from dataclasses import dataclass

import numpy as np

from backtester.errors import NoEstimateError, NumericalError
from backtester.linalg import Array, Matrix

RIDGE = 1e-6


@dataclass(frozen=True, eq=False)
class Risk:
    """A positive definite matrix of unit mean variance, since solvers' tolerances are absolute."""

    matrix: Matrix
    unit: float
    """The mean variance that was divided out."""
    singular: bool
    """Whether it needed the ridge."""

    @classmethod
    def of(cls, matrix: Matrix) -> "Risk":
        unit = float(matrix.diagonal().mean())
        if not 0 < unit < np.inf:
            raise NoEstimateError(
                f"The estimate's mean variance is {unit:g}. Use a window in which returns vary."
            )
        scaled = matrix.rescaled(unit**-0.5)
        if not scaled.is_singular():
            return cls(scaled, unit, singular=False)
        ridged = scaled.ridged(RIDGE)
        if ridged.is_singular():
            raise NumericalError(
                "The estimate has a negative eigenvalue, so some portfolio has negative variance. "
                "Use an estimator that is positive semidefinite, and that computes in float64."
            )
        return cls(ridged, unit, singular=True)

    def variance(self, weights: Array) -> float:
        """In the estimate's own units."""
        return self.unit * float(weights @ self.matrix.times(weights))

"""An estimate made ready for a solver."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from backtester.errors import NoEstimateError, NumericalError
from backtester.linalg import Array, LowRank, Matrix

RIDGE = 1e-6


@dataclass(frozen=True, eq=False)
class Risk:
    """A positive definite matrix of unit mean variance, since solvers' tolerances are absolute."""

    matrix: Matrix
    unit: float
    """The mean variance that was divided out."""
    singular: bool
    """Whether it needed the ridge."""
    to_annual: Callable[[], float]
    """Annual variance per unit of the estimate. It can be costly, so it is called only at need."""

    @classmethod
    def of(cls, matrix: Matrix, to_annual: Callable[[], float] = lambda: 1.0) -> "Risk":
        unit = float(matrix.diagonal().mean())
        if not 0 < unit < np.inf:
            raise NoEstimateError(
                f"The estimate's mean variance is {unit:g}. Use a window in which returns vary."
            )
        scaled = matrix.rescaled(unit**-0.5)
        if not scaled.is_singular():
            return cls(scaled, unit, singular=False, to_annual=to_annual)
        ridged = scaled.ridged(RIDGE)
        if ridged.is_singular():
            raise NumericalError(
                "The estimate has a negative eigenvalue, so some portfolio has negative variance. "
                "Use an estimator that is positive semidefinite, and that computes in float64."
            )
        return cls(ridged, unit, singular=True, to_annual=to_annual)

    @classmethod
    def uniform(
        cls, assets: int, variance: float = 1.0, to_annual: Callable[[], float] = lambda: 1.0
    ) -> "Risk":
        """Uncorrelated assets of one variance, so that risk is squared distance."""
        return cls.of(LowRank(np.full(assets, variance), np.zeros((assets, 1))), to_annual)

    @cached_property
    def annual_unit(self) -> float:
        """Annual variance per unit of ``matrix``."""
        return self.unit * self.to_annual()

    def variance(self, weights: Array) -> float:
        """A portfolio's variance, in the estimate's own units."""
        return self.unit * float(weights @ self.matrix.times(weights))

    def annual_volatility(self, weights: Array) -> float:
        return float(np.sqrt(self.annual_unit * weights @ self.matrix.times(weights)))

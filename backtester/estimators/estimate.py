"""What a fit returns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from backtester.errors import InputError
from backtester.linalg import Array, Matrix
from backtester.settings import some


@dataclass(frozen=True, eq=False)
class Estimate:
    """A location and a scatter matrix, with the evidence of how they were reached.

    Parameters
    ----------
    location : array of p
        The centre of the rows, in their units.
    matrix : Dense or LowRank
        The p × p scatter, in compact form.
    info : mapping, optional
        What the fit chose and how it converged. Single values become columns of ``rebalances``.
    scale : float or function, default 1
        Covariance over scatter. A function defers the work, which tuning never needs.
    row_weights : array of n, optional
        A robust estimator's weight on each row, on any scale: zero for a row that it left out.
    state : object, optional
        What a recursive estimator gets as ``context.previous`` at the next rebalance.
    labels : Index of p, optional
        The columns of the DataFrame that ``fit`` was given.

    Examples
    --------
    >>> from backtester.estimators import Sample
    >>> fit = Sample().fit([[1.0], [3.0]])
    >>> fit.location.tolist(), fit.covariance.round(6).tolist()
    ([2.0], [[2.0]])
    """

    location: Array
    matrix: Matrix = field(repr=False)
    info: Mapping[str, Any] = field(default_factory=dict)
    scale: float | Callable[[], float] = field(default=1.0, repr=False)
    row_weights: Array | None = field(default=None, repr=False)
    state: Any = field(default=None, repr=False)
    labels: pd.Index | None = field(default=None, repr=False)

    @cached_property
    def scatter(self) -> Array:
        """The p × p scatter matrix, as the method defines it."""
        return self.matrix.dense()

    @cached_property
    def covariance_scale(self) -> float:
        return self.scale() if callable(self.scale) else self.scale

    @cached_property
    def covariance(self) -> Array:
        """The scatter on the scale of a covariance."""
        return self.covariance_scale * self.scatter

    @property
    def correlation(self) -> Array | pd.DataFrame:
        """The p × p correlations, labelled if the fit was given a DataFrame."""
        deviations = np.sqrt(self.matrix.diagonal())
        deviations[deviations == 0] = np.nan
        values = self.scatter / np.outer(deviations, deviations)
        return values if self.labels is None else pd.DataFrame(values, self.labels, self.labels)

    def to_frame(self) -> pd.DataFrame:
        """The covariance, labelled by the fitted DataFrame's columns, or else by position."""
        return pd.DataFrame(self.covariance, self.labels, self.labels, copy=True)

    def info_under(self, role: str, outer: Mapping[str, Any]) -> dict[str, Any]:
        """A wrapper's info, with this part's. A name that both use is led by the part's role."""
        inner = {f"{role}.{k}" if k in outer else k: value for k, value in self.info.items()}
        return inner | dict(outer)

    def distances(self, rows: ArrayLike) -> Array:
        """Squared Mahalanobis distances of the rows from the location, under the scatter.

        If the fit was given a DataFrame, a DataFrame or a Series is aligned to it by name.
        """
        if self.labels is not None and isinstance(rows, pd.DataFrame | pd.Series):
            rows = _aligned(rows.to_frame().T if isinstance(rows, pd.Series) else rows, self.labels)
        values = np.atleast_2d(np.asarray(rows, dtype=float))
        if values.shape[1] != len(self.location):
            raise InputError(
                f"The rows have {values.shape[1]} columns and the fit has {len(self.location)}. "
                "Pass the same columns, in the same order."
            )
        if self.matrix.is_singular():
            raise InputError(
                "The scatter is singular, so distances are not defined. "
                "Fit more rows, or use a regularized estimator."
            )
        centred = (values - self.location).T
        return np.einsum("ij,ij->j", centred, self.matrix.solve(centred))


def _aligned(rows: pd.DataFrame, labels: pd.Index) -> pd.DataFrame:
    if absent := [str(label) for label in labels if label not in rows.columns]:
        raise InputError(
            f"The rows have no column for {some(absent)}. "
            "Use the fit's names, or pass an array in its order."
        )
    return rows if rows.columns.equals(labels) else rows[labels]

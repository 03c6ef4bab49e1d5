"""The deterministic minimum covariance determinant estimator."""

from math import floor
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field
from scipy.special import chdtri

from backtester.errors import NoEstimateError
from backtester.estimators.base import Estimate, Estimator, Observations
from backtester.estimators.m_estimators.subspaces import (
    Subspace,
    crowded_flats,
    dependence_note,
    dependent_columns,
)
from backtester.estimators.scales.robust import robust_scales, standardized
from backtester.estimators.subset.concentration import (
    Search,
    SingularSubsetError,
    consistency_factor,
    membership,
)
from backtester.estimators.subset.mrcd import DEFAULT_SUBSET, MRCD
from backtester.estimators.subset.starts import starting_subsets
from backtester.linalg import diagonal_plus_low_rank

KEPT_SHARE = 0.975


class MCD(Estimator):
    """The covariance of the rows that have the least determinant, and of those near them.

    It needs at least two more rows than assets.

    Parameters
    ----------
    subset : float, default 0.75
        The subset's size, from (rows + assets + 1) / 2 at 0.5 to all the rows at 1.
    reweight : bool, default True
        Whether to refit on all rows within the 97.5% χ² distance of the subset's estimate.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(100, 3))
    >>> X[:4] += 10
    >>> MCD().fit(X).row_weights[:4].tolist()
    [0.0, 0.0, 0.0, 0.0]
    """

    name = "mcd"
    source = (
        "Hubert, Rousseeuw and Verdonck (2012), "
        "Journal of Computational and Graphical Statistics 21(3)"
    )
    grids: ClassVar = MRCD.grids

    subset: Annotated[float, Field(ge=0.5, le=1)] = DEFAULT_SUBSET
    reweight: bool = True

    def check_shape(self, rows: int, assets: int) -> None:
        if rows < assets + 2:
            raise NoEstimateError(
                f"MCD needs at least {assets + 2} rows for {assets} assets, and has {rows}. "
                "Lengthen the window, or use mrcd."
            )

    def check_rows(self, data: Observations) -> None:
        """Ties and crowded subspaces can lead to a singular subset. Only the search can tell."""
        tied = data.shared(robust_scales).stand_ins.size or dependent_columns(data.values).size
        if tied or crowded_flats(data.values) != [Subspace(data.n, data.p)]:
            self.estimate(data)

    def estimate(self, data: Observations) -> Estimate:
        n, p = data.n, data.p
        self.check_shape(n, p)
        half = (n + p + 1) // 2
        h = floor(2 * half - n + 2 * (n - half) * self.subset + 1e-9)
        c = consistency_factor(h / n, p)
        search = Search(data.shared(standardized), rho=0, weight=c / (h - 1))
        try:
            best = search.best(starting_subsets(data, h), exchange=False)
        except SingularSubsetError as error:
            raise NoEstimateError(
                f"At least {h} of the {n} rows lie on a hyperplane, so their covariance is "
                f"singular. Use mrcd.{dependence_note(data, data.values[error.subset])}"
            ) from None
        kept = best.subset
        if self.reweight:
            kept = np.flatnonzero(best.distances < chdtri(p, 1 - KEPT_SHARE))
            c = consistency_factor(KEPT_SHARE, p) if len(kept) < n else 1
        rows = data.values[kept]
        mean, stand_ins = rows.mean(axis=0), data.shared(robust_scales).stand_ins
        return Estimate(
            mean,
            diagonal_plus_low_rank(0.0, (rows - mean).T * np.sqrt(c / (len(kept) - 1))),
            {"subset": best.subset.tolist(), "zero_scale": stand_ins.tolist()},
            row_weights=membership(kept, n),
        )

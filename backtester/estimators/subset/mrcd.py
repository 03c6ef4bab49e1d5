"""The minimum regularized covariance determinant estimator."""

from math import ceil
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeInt, model_validator

from backtester.errors import InputError, NoEstimateError
from backtester.estimators.base import Estimate, Estimator, Observations
from backtester.estimators.m_estimators.targets import (
    single_index_correlation,
    target_matrix,
    target_plus_rows,
    whiten,
)
from backtester.estimators.scales.robust import robust_scales, standardized, unit_columns
from backtester.estimators.scales.ties import NOISE, ranks
from backtester.estimators.subset.concentration import (
    Search,
    SingularSubsetError,
    consistency_factor,
    membership,
)
from backtester.estimators.subset.starts import starting_subsets
from backtester.estimators.user_matrix import TargetMatrix
from backtester.linalg import Array, Dense, Indices, LowRank, Matrix

DEFAULT_SUBSET = 0.75
MODEST_RHO = 0.1
# The authors' bound. Outliers and slopes show in strong correlations, which 50 would shrink away.
LOOSE_CONDITION = 1000


def equicorrelation(data: Observations) -> Matrix:
    """One correlation for all pairs: the mean of 2 sin(π/6 · Spearman's), kept definite."""
    p, scores = data.p, unit_columns(ranks(data.shared(standardized)))
    pairs = max(p * (p - 1), 1)
    mean = (2 * np.sin(np.pi / 6 * (scores.T @ scores)).sum() - p) / pairs
    r = np.clip(mean, -0.99 * p / pairs, 0.99)
    if r < 0:
        return Dense((1 - r) * np.eye(p) + r)
    return LowRank(np.full(p, 1 - r), np.full((p, 1), np.sqrt(r)))


def least_rho(rows: Array, consistency: float, max_condition: float) -> float:
    """The least ρ at which ρ I + (1 − ρ) c S has a condition number within the bound."""
    x = rows - rows.mean(axis=0)
    gram = x.T @ x if len(x) > x.shape[1] else x @ x.T
    eigenvalues = consistency / (len(x) - 1) * np.linalg.eigvalsh(gram)
    if eigenvalues[-1] <= NOISE**2:  # Identical rows: any ρ but zero would do.
        return MODEST_RHO
    excess = max(eigenvalues[-1] - max_condition * max(eigenvalues[0], 0), 0)
    return float(excess / (excess + max_condition - 1))


class MRCD(Estimator):
    """The covariance of the most concentrated rows, shrunk just enough to be well conditioned.

    ``info`` holds ``rho`` and the kept rows, as ``subset``.

    Parameters
    ----------
    subset : float, default 0.75
        The share of the rows to keep, from 0.5 to 1, rounded up.
    subset_rows : int, optional
        In place of ``subset``: the number of rows to keep.
    max_condition : float, default 50
        The condition number, relative to the target, that sets ``rho``.
    target : {"identity", "equicorrelation", "single_index"} or p × p matrix, default "identity"
        The correlations to shrink towards. The variances that go with them are robust ones.
    rho : float, optional
        A fixed weight on the target, in place of the one that ``max_condition`` gives.
    starts : lists of row numbers, optional
        Subsets to start from, in place of the six deterministic ones.
    exchange : bool, default True
        Whether single rows are swapped after the C-steps, which stall on wide data.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(36, 100))
    >>> X[:4] += 10
    >>> MRCD().fit(X).row_weights[:4].tolist()
    [0.0, 0.0, 0.0, 0.0]
    """

    name = "mrcd"
    source = "Boudt, Rousseeuw, Vanduffel and Verdonck (2020), Statistics and Computing 30"
    needs_scales: ClassVar[bool] = True
    grids: ClassVar = {"subset": ("subset", (0.5, 0.6, 0.7, 0.75, 0.8, 0.9, 1.0))}

    subset: Annotated[float, Field(ge=0.5, le=1)] | None = None
    subset_rows: Annotated[int, Field(ge=2)] | None = None
    max_condition: Annotated[float, Field(gt=1, le=1e9)] = 50
    target: Literal["identity", "equicorrelation", "single_index"] | TargetMatrix = "identity"
    rho: Annotated[float, Field(ge=0, le=1)] | None = None
    starts: tuple[tuple[NonNegativeInt, ...], ...] | None = None
    exchange: bool = True

    @model_validator(mode="after")
    def _one_size(self) -> Self:
        if self.subset is not None and self.subset_rows is not None:
            raise ValueError("subset and subset_rows both set the subset's size. Remove one.")
        return self

    def subset_size(self, rows: int) -> int:
        # 0.55 × 100 is a little over 55 in floating point.
        return self.subset_rows or max(ceil((self.subset or DEFAULT_SUBSET) * rows - 1e-9), 2)

    def check_shape(self, rows: int, assets: int) -> None:
        h = self.subset_size(rows)
        if h > rows:
            raise NoEstimateError(f"MRCD cannot keep {h} of {rows} rows. Lower subset_rows.")
        if self.rho == 0 and h <= assets:
            raise NoEstimateError(
                f"With rho: 0, {h} rows of {assets} assets have a singular covariance. "
                "Raise rho, or leave it out."
            )

    def estimate(self, data: Observations) -> Estimate:
        self.check_shape(data.n, data.p)
        scales, stand_ins = data.shared(robust_scales)
        h, target = self.subset_size(data.n), self._correlation_target(data)
        c = consistency_factor(h / data.n, data.p)
        rows = whiten(data.shared(standardized), target)
        if data.p > data.n:  # The search needs only inner products, which n coordinates preserve.
            rows = np.transpose(np.linalg.qr(rows.T, mode="r")).copy()
        rho, subset = self._search(rows, self._starts(data, h), c)
        kept = data.values[subset]
        mean, weights = kept.mean(axis=0), np.full(h, (1 - rho) * c / (h - 1))
        return Estimate(
            mean,
            target_plus_rows(rho, target.rescaled(scales), kept - mean, weights),
            {"rho": rho, "subset": subset.tolist(), "zero_scale": stand_ins.tolist()},
            row_weights=membership(subset, data.n),
        )

    def _correlation_target(self, data: Observations) -> Matrix:
        if self.target == "equicorrelation":
            return data.shared(equicorrelation)
        if self.target == "single_index":
            return data.shared(single_index_correlation)
        target = target_matrix(data, self.target)
        return target.rescaled(1 / np.sqrt(target.diagonal()))

    def _starts(self, data: Observations, h: int) -> list[Indices]:
        if self.starts is None:
            return starting_subsets(data, h)
        starts = [np.unique(start) for start in self.starts]
        if not starts or any(len(start) != h or start[-1] >= data.n for start in starts):
            raise InputError(
                f"starts must hold lists of {h} different row numbers, from 0 to {data.n - 1}. "
                "Mend them, or set subset_rows to their length."
            )
        return starts

    def _search(self, rows: Array, starts: list[Indices], c: float) -> tuple[float, Indices]:
        rho = self.rho
        if rho is None:
            needs = [least_rho(rows[start], c, self.max_condition) for start in starts]
            rho = min(max(needs), max(MODEST_RHO, float(np.median(needs))))
            starts = [s for s, need in zip(starts, needs, strict=True) if need <= rho + NOISE]
        while True:
            search = Search(rows, rho, (1 - rho) * c / len(starts[0]))
            try:
                return rho, search.best(starts, exchange=self.exchange).subset
            except SingularSubsetError as error:
                # The starts needed no ρ, but they led to a subset that does.
                need = least_rho(rows[error.subset], c, self.max_condition)
                if self.rho is not None or need <= rho:
                    raise NoEstimateError(
                        f"With rho: {rho:g}, a subset's covariance is singular. "
                        "Raise rho, or leave it out."
                    ) from None
                rho = need

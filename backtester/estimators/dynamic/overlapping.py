"""Risk over several rows, around any estimator."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import Field, PositiveInt

from backtester.errors import NoEstimateError
from backtester.estimators.base import Estimate, Estimator, Observations
from backtester.estimators.blend import weighted_mean
from backtester.estimators.context import DATED
from backtester.estimators.registry import AnyEstimator
from backtester.estimators.shrinkage.ledoit_wolf import LedoitWolf


class Sums(NamedTuple):
    """Sums of k consecutive rows. One starts at every ``step``-th row, from the row ``first``."""

    k: int
    first: int = 0
    step: int = 1

    def of(self, returns: Any) -> Any:
        """The sums over √k. In a table, a sum has the date of its last row."""
        if hasattr(returns, "rolling"):
            return self.last_rows(returns.rolling(self.k).sum()) / np.sqrt(self.k)
        windows = sliding_window_view(returns, self.k, axis=0)[self.first :: self.step]
        return windows.sum(axis=-1) / np.sqrt(self.k)

    def last_rows(self, table: Any) -> Any:
        return table[self.first + self.k - 1 :: self.step]


def _summed_rows(data: Observations, sums: Sums) -> Observations:
    return Observations(sums.of(data.values))


def summed(data: Observations, sums: Sums) -> Observations:
    """The window in these sums, with its context on the same rows."""
    if sums.k == 1:
        return data
    changes: dict[str, Any] = {"horizon": math.ceil(data.context.horizon / sums.step)}
    for key in ("dates", *DATED):
        if (table := getattr(data.context, key)) is not None:
            is_returns = key in ("benchmark", "factors")
            changes[key] = sums.of(table) if is_returns else sums.last_rows(table)
    return data.shared(_summed_rows, sums).within(replace(data.context, **changes))


class Overlapping(Estimator):
    """The mean of another estimator's fits to returns over one row and over several.

    Sums of rows show the moves that reach an asset late, which single rows take for its own.

    Parameters
    ----------
    base : Estimator, name or mapping, default ``ledoit_wolf``
        The estimator that sees the sums.
    rows : sequence of int, default (1, 5)
        For each k, ``base`` is fitted to the sums of every k consecutive rows, over √k.
    staggered : bool, default False
        Whether to deal those sums into k series that do not overlap, and fit each on its own.

    Examples
    --------
    >>> leader = np.random.default_rng(0).normal(size=1001)
    >>> X = np.column_stack([leader[1:], leader[:-1]])  # The second asset follows a row later.
    >>> Overlapping(base="sample", rows=[5]).fit(X).correlation.round(1).tolist()
    [[1.0, 0.8], [0.8, 1.0]]
    """

    name = "overlapping"
    source = "after Lo and MacKinlay (1988), Review of Financial Studies 1(1)"

    base: AnyEstimator = LedoitWolf()
    rows: tuple[PositiveInt, ...] = Field((1, 5), min_length=1)
    staggered: bool = False

    def _series(self) -> list[Sums]:
        if self.staggered:
            return [Sums(k, first, k) for k in self.rows for first in range(k)]
        return [Sums(k) for k in self.rows]

    def check_shape(self, rows: int, assets: int) -> None:
        k = max(self.rows)
        fewest = (rows - k + 1) // (k if self.staggered else 1)
        if fewest < 2:
            raise NoEstimateError(
                f"A window of {rows} rows is too short for sums of {k}. "
                "Lengthen the window, or sum fewer rows."
            )
        self.base.check_shape(fewest, assets)

    @property
    def checks_rows(self) -> bool:
        return self.base.checks_rows

    def check_rows(self, data: Observations) -> None:
        for sums in self._series():
            self.base.check_rows(summed(data, sums))

    def estimate(self, data: Observations) -> Estimate:
        self.check_shape(data.n, data.p)
        series, fits = self._series(), []
        for sums, state in zip(series, data.context.previous or [None] * len(series), strict=True):
            own = data.within(replace(data.context, previous=state))
            fit = self.base.estimate(summed(own, sums))
            # The mean of a scaled sum is √k times a row's, and its weight belongs to no one row.
            location = fit.location / np.sqrt(sums.k)
            row_weights = fit.row_weights if sums.k == 1 else None
            fits.append(replace(fit, location=location, row_weights=row_weights))
        names = [f"rows_{sums.k}" for sums in series]
        return weighted_mean(fits, names, [1 / sums.step for sums in series])

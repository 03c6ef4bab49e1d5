"""The distributions that rows are drawn from."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.random import Generator
from pydantic import Field, ValidationInfo, field_validator, model_validator
from scipy.linalg import toeplitz

from backtester import io
from backtester.estimators.m_estimators.iteration import converge
from backtester.estimators.user_matrix import TargetMatrix
from backtester.linalg import Array, Dense
from backtester.settings import SettingError, Settings, beside_config
from backtester.simulation.dcc_process import DCCProcess

CONDITION = 100
Coordinate = Annotated[float, Field(ge=-1e9, le=1e9)]


@dataclass(frozen=True, eq=False)
class Truth:
    """What an estimator should find: the distribution of the rows that are not outliers."""

    mean: Array
    scatter: Dense
    nu: float | None
    assets: list[str] | None = None

    @cached_property
    def covariance(self) -> Array:
        return self.scatter.values * covariance_over_scatter(self.nu)


class Contamination(Settings):
    """Rows that are replaced. Give ``mean`` or ``distance``."""

    share: float = Field(ge=0, lt=1)
    """The share of the rows, as a decimal."""
    mean: Coordinate | None = None
    """Each row is, with chance ``share``, standard normal about this value in every asset."""
    distance: Coordinate | None = None
    """Exactly that share, rounded down, is moved this far along the axis of least variance."""

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if (self.mean is None) == (self.distance is None):
            raise ValueError("say where the outliers lie. Give one of mean and distance.")
        return self

    def contaminate(self, rows: Array, truth: Truth, random: Generator) -> Array:
        n, p = rows.shape
        if self.mean is not None:
            replaced = random.random((n, 1)) < self.share
            return np.where(replaced, self.mean + random.standard_normal((n, p)), rows)
        axis = np.linalg.eigh(truth.scatter.values)[1][:, 0]
        # An eigenvector's sign is the linear algebra library's choice, and must not matter.
        axis = axis * np.sign(axis @ random.standard_normal(p))
        moved = random.permutation(n) < math.floor(self.share * n + 1e-9)
        return rows + np.outer(moved, self.distance * axis)


class Distribution(Settings):
    """Gaussian or Student-t rows, perhaps with dynamic risk and with outliers."""

    correlation: Annotated[float, Field(ge=-0.999, le=0.999)] | Literal["random"] | None = None
    """r, for a scatter of r^|i − j|, or a new random matrix in each replication. Default: 0."""
    covariance: TargetMatrix | None = None
    """A file or a matrix, in place of correlation. A smaller size takes its first assets."""
    mean: Coordinate = 0.0
    """The same for every asset."""
    nu: Annotated[float, Field(ge=1)] | None = None
    """The degrees of freedom of a Student-t. Default: Gaussian."""
    dcc: DCCProcess | None = None
    """Lets volatilities and correlations move. The truth is then the next row's covariance."""
    outliers: Contamination | None = None

    @field_validator("covariance", mode="before")
    @classmethod
    def _read(cls, value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, str | Path):
            return io.read_matrix(beside_config(Path(value), info))
        return value

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.covariance and self.correlation is not None:
            raise SettingError("covariance sets the correlations too. Keep one.", ("correlation",))
        if (self.covariance or self.dcc) and self.nu and self.nu <= 2:
            raise SettingError("there is no covariance unless nu is over 2. Raise it.", ("nu",))
        return self

    def draw(self, n: int, p: int, random: Generator) -> tuple[Array, Truth]:
        scatter = self._scatter(p, random)
        rows = random.standard_normal((n, p)) @ scatter.root.T
        tails = np.sqrt(random.chisquare(self.nu, (n, 1)) / self.nu) if self.nu else np.ones((n, 1))
        if self.dcc:
            inflation = math.sqrt(covariance_over_scatter(self.nu))
            rows, scatter = self.dcc.driven_by(rows, 1 / (inflation * tails), scatter, random)
            rows *= inflation
        else:
            rows /= tails
        labels = self.covariance and self.covariance.labels
        truth = Truth(np.full(p, self.mean), scatter, self.nu, list(labels[:p]) if labels else None)
        rows += truth.mean
        return self.outliers.contaminate(rows, truth, random) if self.outliers else rows, truth

    def _scatter(self, p: int, random: Generator) -> Dense:
        if self.covariance:
            return Dense(self.covariance.values[:p, :p] / covariance_over_scatter(self.nu))
        if self.correlation == "random":
            return Dense(random_correlation(p, random))
        return Dense(toeplitz((self.correlation or 0.0) ** np.arange(p)))


def covariance_over_scatter(nu: float | None) -> float:
    return nu / (nu - 2) if nu else 1


def random_correlation(p: int, random: Generator) -> Array:
    """Agostinelli, Leung, Yohai and Zamar's random correlation matrix, of condition number 100."""
    if p == 1:
        return np.ones((1, 1))
    values = np.sort(np.append([1, CONDITION], random.uniform(1, CONDITION, p - 2)))
    y = random.standard_normal((p, p))
    steps = _towards_condition(values, np.linalg.eigh(y.T @ y)[1])
    return converge(steps, 10_000, "Change the seed.", tolerance=1e-4)[0]


def _towards_condition(values: Array, vectors: Array) -> Iterator[tuple[Array, float]]:
    while True:
        root = vectors * np.sqrt(values)
        root /= np.linalg.norm(root, axis=1, keepdims=True)
        correlation = root @ root.T
        values, vectors = np.linalg.eigh(correlation)
        yield correlation, abs(values[-1] / values[0] - CONDITION)
        values[-1] = CONDITION * values[0]

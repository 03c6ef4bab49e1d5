"""A target matrix that the user supplies."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import PlainSerializer, PlainValidator, WithJsonSchema

from backtester.errors import InputError
from backtester.linalg import Array, Dense
from backtester.settings import some


@dataclass(frozen=True, eq=False)
class UserMatrix:
    """Symmetric and positive definite, with or without asset labels."""

    values: Array
    labels: tuple[str, ...] | None = None

    def cut_to(self, assets: Sequence[str]) -> "UserMatrix":
        if self.labels is None:
            return self
        position = {label: index for index, label in enumerate(self.labels)}
        if absent := [asset for asset in assets if asset not in position]:
            raise InputError(f"The target has no row for {some(absent)}. Add them to it.")
        return UserMatrix(Dense(self.values).block(np.array([position[a] for a in assets])))

    def sized(self, assets: int) -> Array:
        """The values, which must be assets × assets."""
        if len(self.values) != assets:
            raise InputError(
                f"The target is {len(self.values)} × {len(self.values)} and there are {assets} "
                "assets. Label its rows and columns with tickers, so that it can be cut to fit."
            )
        return self.values


def _parse(given: Any) -> UserMatrix:
    if isinstance(given, UserMatrix):
        return given
    labels = None
    try:
        if isinstance(given, Mapping) or hasattr(given, "columns"):
            labels = tuple(map(str, given))
            given = [[given[column][row] for column in given] for row in given]
        values = np.array(given, dtype=float)
    except (KeyError, TypeError, ValueError, IndexError):
        raise ValueError("a square matrix with the same labels on rows and columns") from None
    square = values.ndim == 2 and len(values) == values.shape[1] > 0 and np.isfinite(values).all()
    if not square or np.abs(values - values.T).max() > 1e-8 * np.abs(values).max():
        raise ValueError("a square, symmetric matrix of numbers")
    if Dense(values).is_singular():
        raise ValueError("a positive definite matrix")
    return UserMatrix((values + values.T) / 2, labels)


def _plain(matrix: Any) -> Any:
    if not isinstance(matrix, UserMatrix):
        return matrix
    rows = matrix.values.tolist()
    if matrix.labels is None:
        return rows
    labelled = [dict(zip(matrix.labels, row, strict=True)) for row in rows]
    return dict(zip(matrix.labels, labelled, strict=True))


TargetMatrix = Annotated[
    UserMatrix,
    PlainValidator(_parse),
    PlainSerializer(_plain),
    WithJsonSchema({"type": ["array", "object", "string"]}),
]
"""The type of a parameter that takes an array, a DataFrame, a list of rows or a nested mapping."""

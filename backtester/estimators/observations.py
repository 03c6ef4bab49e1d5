"""The read-only rows that an estimator sees."""

from collections.abc import Callable, Hashable, Iterable
from copy import copy
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from backtester.errors import InputError
from backtester.estimators.context import Context
from backtester.settings import some

Shared = TypeVar("Shared")


class Observations:
    """n rows by p assets, finite and locked, with a memory of what was derived from them."""

    def __init__(self, rows: ArrayLike, context: Context | None = None) -> None:
        self.context = context or Context()
        try:
            self.values = np.array(rows, dtype=float, order="C")
        except (TypeError, ValueError) as error:
            raise InputError(f"The data are not all numbers ({error}). Drop the text.") from None
        if self.values.ndim != 2 or len(self.values) < 2 or not self.values.size:
            raise InputError(
                f"The data have shape {self.values.shape}. "
                "Give a table of observations by assets, with at least 2 rows."
            )
        if not np.isfinite(self.values).all():
            row, column = np.argwhere(~np.isfinite(self.values))[0]
            raise InputError(
                f"The value of {self.name(column)} in {self.row_name(row)} is missing or "
                "infinite. Drop that row or column."
            )
        self.values.flags.writeable = False
        self.n, self.p = self.values.shape
        self._derived: dict[Hashable, Any] = {}

    def within(self, context: Context) -> "Observations":
        """These rows and what was derived from them, with a copy of this context."""
        other = copy(self)
        other.context = context.copy()
        return other

    def name(self, column: int) -> str:
        """For a message: the column's ticker or, if it has none, its position."""
        return self.context.assets[column] if self.context.assets else f"column {column}"

    def names(self, columns: Iterable[int]) -> str:
        return some(map(self.name, columns))

    def row_name(self, row: int) -> str:
        dates = self.context.dates
        return f"row {row}" if dates is None else f"the row of {dates[row]:%Y-%m-%d}"

    def shared(self, derive: Callable[..., Shared], *arguments: Hashable) -> Shared:
        """``derive(self, *arguments)``, computed once for every fit on these rows.

        The candidates of a tuning grid, and strategies with the same window, share the memory.
        Their contexts may differ, so ``derive`` reads that only to word a message.
        """
        key = (derive, *arguments)
        if key not in self._derived:
            self._derived[key] = derive(self, *arguments)
        return self._derived[key]

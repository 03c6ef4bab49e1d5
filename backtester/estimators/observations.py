"""The read-only rows that an estimator sees."""

from collections.abc import Callable, Hashable
from copy import copy
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from backtester.errors import InputError
from backtester.estimators.context import Context

Shared = TypeVar("Shared")


class Observations:
    """n rows by p assets, finite and locked, with a memory of what was derived from them."""

    def __init__(self, rows: ArrayLike) -> None:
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
                f"Row {row}, column {column} is missing or infinite. Drop that row or column."
            )
        self.values.flags.writeable = False
        self.n, self.p = self.values.shape
        self.context = Context()
        self._derived: dict[Hashable, Any] = {}

    def within(self, context: Context) -> "Observations":
        """The same rows, with the same memory, in this context."""
        other = copy(self)
        other.context = context
        return other

    def shared(self, derive: Callable[..., Shared], *arguments: Hashable) -> Shared:
        """``derive(self, *arguments)``, computed once for every fit on these rows.

        The candidates of a tuning grid, and strategies with the same window, share one instance.
        """
        key = (derive, *arguments)
        if key not in self._derived:
            self._derived[key] = derive(self, *arguments)
        return self._derived[key]

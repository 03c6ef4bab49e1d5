"""What an estimator may know besides its rows."""

from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

DATED = ("benchmark", "factors", "market_caps")


@dataclass(frozen=True, eq=False)
class Context:
    """What is known at a rebalance besides X, the window of n rows by p assets.

    Everything here lies on the rows of X, and so ends where they do. None means not given.

    Parameters
    ----------
    dates : DatetimeIndex of length n
        The last day of each row.
    assets : list of p str
        The ticker of each column.
    benchmark : Series of length n
        Its returns as decimals, simple or log as X's are. NaN where unknown.
    factors : DataFrame, n rows by factors
        Factor returns, like the benchmark's.
    market_caps : DataFrame, n by p
        The last value known on each date, drifted with the price since.
    horizon : int
        For how many rows the portfolio will be held.
    previous : object
        For a recursive estimator: itself as fitted at the last rebalance, or None at the first.
        A subclass of `Estimator` gets the ``state`` of its last `Estimate`.
    characteristics : dict of Series of length p
        Each of ``data.characteristics`` by ticker, as known at the decision. NaN where unknown.

    Examples
    --------
    >>> from backtester.estimators import Context
    >>> Context(assets=["KO", "PG"], horizon=21).horizon
    21
    """

    dates: pd.DatetimeIndex | None = None
    assets: list[str] | None = None
    benchmark: pd.Series | None = None
    factors: pd.DataFrame | None = None
    market_caps: pd.DataFrame | None = None
    horizon: int = 1
    previous: Any = None
    characteristics: dict[str, pd.Series] = field(default_factory=dict)

    def copy(self) -> "Context":
        """One that a fit may spoil. ``previous`` belongs to one fit only, and is not copied."""
        tables = {key: deepcopy(getattr(self, key)) for key in ("dates", "characteristics", *DATED)}
        return replace(self, assets=self.assets and list(self.assets), **tables)

    def labelled_by(self, X: pd.DataFrame) -> "Context":
        """With X's labels, and with every dated table put on X's dates."""
        changes: dict[str, Any] = {"assets": self.assets or [str(name) for name in X.columns]}
        if isinstance(X.index, pd.DatetimeIndex):
            changes["dates"] = X.index
            for key in DATED:
                table: Any = getattr(self, key)
                if isinstance(getattr(table, "index", None), pd.DatetimeIndex):
                    changes[key] = table.reindex(X.index)
        return replace(self, **changes)

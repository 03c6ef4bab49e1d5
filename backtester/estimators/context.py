"""What an estimator may know besides its rows."""

from dataclasses import dataclass
from typing import Any

import pandas as pd


@dataclass(frozen=True, eq=False)
class Context:
    """Everything here lies on the rows of X, and so ends where they do. None means not given."""

    dates: pd.DatetimeIndex | None = None
    """The last day of each row."""
    assets: list[str] | None = None
    """The ticker of each column."""
    benchmark: pd.Series | None = None
    """Its returns, simple or log as X's are. NaN where unknown."""
    factors: pd.DataFrame | None = None
    """Rows by factors, like the benchmark."""
    market_caps: pd.DataFrame | None = None
    """Rows by assets: the last value known on each date."""
    horizon: int = 1
    """For how many rows the schedule will hold the portfolio."""
    previous: Any = None
    """For a recursive estimator: itself as fitted at the last rebalance, or None at the first."""

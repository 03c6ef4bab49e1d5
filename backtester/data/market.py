"""The one validated panel that every source of data becomes."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Frequency: TypeAlias = Literal["daily", "weekly", "monthly"]
FINEST_FIRST: tuple[Frequency, ...] = ("daily", "weekly", "monthly")


@dataclass(frozen=True, eq=False)
class Market:
    """Quotes by date and asset, with everything else matched to the same rows and columns."""

    dates: pd.DatetimeIndex
    """Ascending, without time or zone. A weekly or monthly source has one row for a period."""
    assets: tuple[str, ...]
    """Sorted, so that no result depends on the order of a file's columns."""
    values: NDArray[np.float64]
    """Dates by assets: positive prices, or simple returns of at least −1. NaN is no quote."""
    kind: Literal["prices", "returns"]
    frequency: Frequency
    delisted: NDArray[np.bool_]
    """By asset: its last value is a vendor's delisting return or −100%, which ends it."""
    user_rank: NDArray[np.intp]
    """By asset: its place in ``universe.tickers``, or else among the source's columns."""
    members: NDArray[np.bool_] | None = None
    """Dates by assets: in the index at that close."""
    benchmark: NDArray[np.float64] | None = None
    """By date: the simple return since the row before, or NaN where that is unknown."""
    benchmark_name: str | None = None
    risk_free: NDArray[np.float64] | None = None
    """By date, like the benchmark."""
    benchmark_frequency: Frequency | None = None
    """Its own. If that is coarser than the rows, a period's return stands on its last row."""
    factors: pd.DataFrame | None = None
    """Dates by factors, each like the benchmark."""
    factors_frequency: Frequency | None = None
    market_caps: NDArray[np.float64] | None = None
    """Dates by assets: the last value known at that close, or NaN."""
    benchmark_weights: NDArray[np.float64] | None = None
    """Dates by assets, as known at that close. A row sums to less than 1 if the data lack members,
    and to 0 before the first weights."""
    inputs: tuple[Path, ...] = ()
    """The files that were read."""
    end: pd.Timestamp | None = None
    """``data.end``, which can vouch that the last period is finished."""
    source: str = ""
    """Where the data came from and which column was read, with any credit that is due."""
    limits: tuple[str, ...] = ()
    """Standing limits of the data, such as survivorship, as sentences for the report."""
    notices: tuple[str, ...] = field(default=())
    """What the user should be told about this reading of the data."""

    def fingerprint(self) -> str:
        """A SHA-256 of everything here that can change a result."""
        labels = (self.kind, self.frequency, self.assets, str(self.end), self.benchmark_frequency)
        factors = None if self.factors is None else self.factors.to_numpy()
        names = None if self.factors is None else (list(self.factors), self.factors_frequency)
        digest = hashlib.sha256(repr((labels, names)).encode())
        days = self.dates.to_numpy().astype("datetime64[D]").astype(np.int64)
        parts = (
            days,
            self.values,
            self.delisted,
            self.members,
            self.benchmark,
            self.risk_free,
        )
        for part in (*parts, factors, self.market_caps, self.benchmark_weights):
            digest.update(b"none" if part is None else np.ascontiguousarray(part).data)
        return digest.hexdigest()

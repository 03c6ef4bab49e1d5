"""The one validated panel that every source of data becomes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from backtester.data.calendar import FINEST_FIRST, Frequency
from backtester.data.panels import Panel, content_hash

__all__ = ["FINEST_FIRST", "Frequency", "Kind", "Market"]

Kind: TypeAlias = Literal["prices", "returns"]


@dataclass(frozen=True, eq=False)
class Market:
    """Quotes by date and asset, with everything else matched to the same rows and columns.

    A field with ``compare=False`` changes no backtest, and is left out of the fingerprint.
    """

    dates: pd.DatetimeIndex
    """Ascending dates, without time or zone: one for each day, week or month."""
    assets: tuple[str, ...]
    """The tickers, sorted so that no result depends on the order of a file's columns."""
    values: NDArray[np.float64]
    """Dates by assets: positive prices, or simple returns of at least −1. NaN is no quote."""
    kind: Kind
    frequency: Frequency
    delisted: NDArray[np.bool_]
    """By asset: its last value is a vendor's delisting return or −100%, which ends it."""
    user_rank: NDArray[np.intp] = field(compare=False)
    """By asset: its place in ``universe.tickers``, or else among the source's columns."""
    end: pd.Timestamp | None = None
    """``data.end``, which can vouch that the last period is finished."""
    benchmark: NDArray[np.float64] | None = None
    """By date: the simple return since the row before, or NaN where that is unknown."""
    benchmark_name: str | None = field(default=None, compare=False)
    benchmark_frequency: Frequency | None = None
    """A benchmark coarser than the rows has each period's return on the period's last row."""
    risk_free: NDArray[np.float64] | None = None
    """The risk-free return by date, laid out like the benchmark."""
    factors: pd.DataFrame | None = None
    """Dates by factors, each like the benchmark."""
    factors_frequency: Frequency | None = None
    panels: Mapping[str, Panel] = field(default_factory=dict)
    """Those of ``members``, ``market_caps`` and ``benchmark_weights`` that were given."""
    characteristics: Mapping[str, Panel] = field(default_factory=dict)
    share_prices: pd.Series = field(default_factory=lambda: pd.Series(dtype=float), compare=False)
    """By asset: what one share cost at its last quote, or NaN. It is read only for orders."""
    currencies: Mapping[str, str] = field(default_factory=dict, compare=False)
    """Each asset's currency, where the source says. Pence are ``GBp``."""
    inputs: tuple[Path, ...] = field(default=(), compare=False)
    """The files that were read."""
    source: str = field(default="", compare=False)
    """Where the data came from and which column was read, with any credit that is due."""
    limits: tuple[str, ...] = field(default=(), compare=False)
    """Standing limits of the data, such as survivorship, as sentences for the report."""
    notices: tuple[str, ...] = field(default=(), compare=False)
    """What the user should be told about this reading of the data."""

    @classmethod
    def of(
        cls,
        frame: pd.DataFrame,
        kind: Kind,
        frequency: Frequency,
        delistings: Mapping[str, pd.Timestamp],
    ) -> Self:
        """The market of checked quotes, dates by assets. A delisting or −100% ends an asset."""
        dates, given = pd.DatetimeIndex(frame.index), frame.to_numpy()
        assets = tuple(sorted(frame.columns[~np.isnan(given).all(axis=0)].tolist()))
        rank = frame.columns.get_indexer(assets)
        values = np.array(frame.iloc[:, rank].to_numpy(), order="C")
        is_final = values == -1 if kind == "returns" else np.zeros((1, len(assets)), bool)
        for asset, day in delistings.items():
            if asset in assets and day <= dates[-1]:
                is_final[dates.searchsorted(day), assets.index(asset)] = True
        delisted, notices = np.asarray(is_final.any(axis=0)), []
        for column in np.flatnonzero(delisted):
            later = values[is_final[:, column].argmax() + 1 :, column]
            if not np.isnan(later).all():
                notices.append(f"{assets[column]} has returns after its end, which were left out.")
            later[:] = np.nan
        return cls(dates, assets, values, kind, frequency, delisted, rank, notices=tuple(notices))

    @property
    def members(self) -> NDArray[np.bool_] | None:
        """Dates by assets: in the index at that close."""
        return self._of_assets("members")

    @property
    def market_caps(self) -> NDArray[np.float64] | None:
        """Dates by assets: the last cap known at that close, drifted with the price, or NaN."""
        return self._of_assets("market_caps")

    @property
    def benchmark_weights(self) -> NDArray[np.float64] | None:
        """Dates by assets: shares of the whole benchmark, and 0 before its first weights."""
        return self._of_assets("benchmark_weights")

    def _of_assets(self, name: str) -> NDArray[Any] | None:
        return self.panels[name].values[:, : len(self.assets)] if name in self.panels else None

    def fingerprint(self) -> str:
        """A SHA-256 of everything here that can change a result."""
        return content_hash(self).hex()

"""Inputs with a value for each asset: matched by ticker, kept from the future, cut and hashed."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from backtester.data.calendar import Days, Rows, as_days
from backtester.data.tickers import as_spelled_in
from backtester.errors import InputError
from backtester.settings import some


@dataclass(frozen=True, eq=False)
class Panel:
    """Numbers or text by ticker, as they were known at each close of a market."""

    tickers: pd.Index
    """The market's assets, and then any tickers that the market lacks."""
    lists: NDArray[Any]
    """Each state that the input has had, by tickers. NaN is unknown."""
    latest: Rows
    """By row of the market: the last of the lists that was known at its close."""

    @classmethod
    def by_row(cls, tickers: Sequence[str] | pd.Index, values: NDArray[Any]) -> Self:
        """The panel of values that already lie on the market's rows."""
        return cls(pd.Index(tickers), values, np.arange(len(values)))

    @classmethod
    def as_known(cls, frame: pd.DataFrame, closes: Days) -> Self:
        """Each ticker's last value that is dated on or before each close."""
        lists = np.vstack([np.full(frame.shape[1], np.nan), frame.to_numpy()])
        is_blank = pd.isna(lists)
        for row in np.flatnonzero(is_blank[1:].any(axis=1)) + 1:
            np.copyto(lists[row], lists[row - 1], where=is_blank[row])
        return cls(frame.columns, lists, np.searchsorted(as_days(frame.index), closes, "right"))

    def at(self, row: int) -> pd.Series:
        """What was known of every ticker at this row's close."""
        return pd.Series(self.lists[self.latest[row]], self.tickers, copy=True)

    def cut(self, rows: Rows, assets: Rows) -> "Panel":
        """The panel of only these assets, as known on these rows."""
        used, latest = np.unique(self.latest[rows], return_inverse=True)
        return Panel(self.tickers[assets], self.lists[used].take(assets, axis=1), latest)

    @property
    def first_row(self) -> int:
        """The first row on which anything is known."""
        return int(pd.notna(self.lists).any(axis=1)[self.latest].argmax())

    @property
    def values(self) -> NDArray[Any]:
        """Rows by tickers."""
        is_by_row = np.array_equal(self.latest, np.arange(len(self.lists)))
        return self.lists if is_by_row else self.lists[self.latest]


def on_assets(frame: pd.DataFrame, assets: Sequence[str], source: str) -> pd.DataFrame:
    """The frame with a column for each asset, and then those of its other tickers."""
    spelled = np.array(as_spelled_in(assets, frame.columns), object)
    # BRKB and BRK.B are two assets only if one date has both.
    others = np.flatnonzero(~pd.Index(spelled).isin(assets))
    for j, name in zip(others, as_spelled_in(assets, spelled[others]), strict=True):
        if name != spelled[j]:
            is_taken = frame.loc[:, spelled == name].notna().any(axis=1)
            spelled[j] = spelled[j] if (is_taken & frame.iloc[:, j].notna()).any() else name
    names = pd.Index(spelled.tolist())
    if not names.isin(assets).any():
        raise InputError(
            f"{source} has none of the data's assets. It has {some(frame, 3)}; spell them as the "
            f"data do ({some(assets, 3)})."
        )
    frame = frame.set_axis(names, axis=1)
    if names.has_duplicates:
        spellings = frame.T.groupby(level=0)
        for ticker in spellings.nunique().max(axis=1).loc[lambda count: count > 1].index:
            raise InputError(f"{source} has {ticker} in two spellings that disagree. Keep one.")
        frame = spellings.first().T
    return frame.reindex(columns=[*assets, *sorted(set(names) - set(assets))])


def content_hash(value: Any) -> bytes:
    """A SHA-256 of arrays, tables, and dataclasses of them, less fields with ``compare=False``."""
    if is_dataclass(value):
        value = {each.name: getattr(value, each.name) for each in fields(value) if each.compare}
    if isinstance(value, pd.Series | pd.DataFrame):
        value = dict(enumerate([*value.axes, value.to_numpy()]))
    if isinstance(value, pd.Index):
        value = as_days(value) if isinstance(value, pd.DatetimeIndex) else value.tolist()
    hashed = hashlib.sha256()
    if isinstance(value, Mapping):
        for key, part in value.items():
            hashed.update(repr(key).encode() + content_hash(part))
    elif isinstance(value, np.ndarray) and value.dtype != object:
        hashed.update(f"{value.dtype}{value.shape}".encode())
        hashed.update(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
    else:
        hashed.update(repr(value.tolist() if isinstance(value, np.ndarray) else value).encode())
    return hashed.digest()

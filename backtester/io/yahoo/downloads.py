"""Downloaded prices on disk: a Parquet file for each ticker, with its whole history."""

import json
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from backtester.data.calendar import Days
from backtester.errors import InputError
from backtester.files import write_atomically

FORMAT_VERSION = 1
REVISED_AT_MOST, TYPICALLY_WITHIN = 0.05, 0.001
"""How far a day's return may differ between two downloads of one history."""


@dataclass(frozen=True, eq=False)
class Download:
    """Adjusted closes before the day of the download. An unknown ticker has none."""

    ticker: str
    day: date
    currency: str
    days: Days
    closes: NDArray[np.float64]


def refreshed(stored: Download, new: Download) -> Download:
    """The new download if it bears out the whole stored history.

    Otherwise that history, continued by the new returns if the two are the same series.
    """
    common, old_rows, new_rows = np.intersect1d(stored.days, new.days, return_indices=True)
    old, now = stored.closes[old_rows], new.closes[new_rows]
    # A rate can be zero or negative, and so can a faulty price.
    positive, sound = old > 0, np.isfinite(now) & (now > 0)
    scales = now[positive & sound] / old[positive & sound]
    revisions = np.abs(np.diff(np.log(scales)))
    if len(revisions) and np.median(revisions) > TYPICALLY_WITHIN:
        return stored
    whole = len(common) == len(stored.days) and sound[positive].all()
    if whole and revisions.max(initial=0) < REVISED_AT_MOST:
        return new
    if not len(revisions) or stored.days[-1] not in common[positive & sound]:
        return stored
    later = new.days > stored.days[-1]
    return replace(
        new,
        days=np.append(stored.days, new.days[later]),
        closes=np.append(stored.closes, new.closes[later] / scales[-1]),
    )


def path_of(folder: Path, ticker: str) -> Path:
    # The prefix keeps tickers such as CON and PRN from naming a device on Windows.
    return folder / f"prices-{quote(ticker, safe='')}.parquet"


def save(folder: Path, download: Download) -> None:
    from pyarrow.parquet import write_table

    about = {
        "format": FORMAT_VERSION,
        "ticker": download.ticker,
        "day": str(download.day),
        "currency": download.currency,
    }
    table = pa.table(
        {"date": download.days, "close": download.closes},
        metadata={"backtester": json.dumps(about)},
    )
    content = pa.BufferOutputStream()
    write_table(table, content, compression="zstd", write_page_checksum=True)
    try:
        write_atomically(path_of(folder, download.ticker), content.getvalue().to_pybytes())
    except OSError as error:
        raise InputError(
            f"Cannot store downloads in {folder}: {error.strerror}. Free some space, or set "
            "data.downloads to another folder."
        ) from None


def load(folder: Path, ticker: str) -> Download | None:
    """The stored download, or None if it is absent or damaged."""
    from pyarrow.parquet import ParquetFile

    path = path_of(folder, ticker)
    try:
        table = ParquetFile(
            pa.BufferReader(path.read_bytes()), page_checksum_verification=True
        ).read()
        about = json.loads(table.schema.metadata[b"backtester"])
        if about["format"] > FORMAT_VERSION:
            raise InputError(
                f"{path} was written by a later backtester. Upgrade, or set data.downloads to "
                "another folder."
            )
        days, closes = table["date"].to_numpy(), table["close"].to_numpy()
        stored = Download(
            about["ticker"], date.fromisoformat(about["day"]), about["currency"], days, closes
        )
    except (OSError, ValueError, KeyError, TypeError, pa.ArrowException):
        return None
    return stored if stored.ticker == ticker else None

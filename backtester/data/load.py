"""From settings to a market."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from backtester.data.calendar import as_days, period_ends
from backtester.data.market import Frequency, Market
from backtester.data.settings import DataSettings
from backtester.errors import InputError
from backtester.settings import suggest

SAMPLE = Path(__file__).with_name("sp500")


def load_market(
    settings: DataSettings,
    *,
    prices: pd.DataFrame | None = None,
    returns: pd.DataFrame | None = None,
    tickers: Sequence[str] | None = None,
    membership: Path | str | None = None,
    refresh: bool = False,
) -> Market:
    frame = prices if prices is not None else returns
    is_returns = returns is not None or (frame is None and settings.returns is not None)
    sample = frame is None and settings.sample is not None
    if sample:
        frame = pd.read_parquet(SAMPLE / "prices.parquet")
    elif frame is None:
        if not (path := settings.prices or settings.returns):
            raise InputError("data: no source. Give one of sample, prices, returns and yahoo.")
        frame = pd.read_csv(path, index_col=0, parse_dates=True)
    frame = frame.rename(columns=str).sort_index().sort_index(axis=1)
    frame = frame.loc[settings.start and str(settings.start) : settings.end and str(settings.end)]
    for ticker in tickers or ():
        if ticker not in frame:
            raise InputError(f"universe.tickers: no '{ticker}'. {suggest(ticker, frame.columns)}")
    frame = frame[sorted(tickers)] if tickers else frame
    days = as_days(frame.index)
    step = np.median(np.diff(days).astype(int))
    frequency: Frequency = "daily" if step < 5 else "weekly" if step < 11 else "monthly"
    members = benchmark = risk_free = None
    if membership:
        members, closes = np.zeros(frame.shape, bool), period_ends(days, frequency)
        for name, first, last in pd.read_csv(membership).fillna("2200-01-01").to_numpy():
            inside = (closes >= np.datetime64(first)) & (closes <= np.datetime64(last))
            members[np.ix_(inside, frame.columns == name)] = True
    if sample:
        spy = pd.read_parquet(SAMPLE / "SPY.parquet")["SPY"]
        benchmark = spy.reindex(frame.index).pct_change().to_numpy()
        bill = pd.read_parquet(SAMPLE / "T-bill.parquet")["T-bill"]
        risk_free = bill.reindex(frame.index, method="bfill").to_numpy() / 21
    values = frame.to_numpy(dtype=float, copy=True)
    return Market(
        dates=frame.index,
        assets=tuple(frame.columns),
        values=values,
        kind="returns" if is_returns else "prices",
        frequency=frequency,
        delisted=(values == -1).any(axis=0),
        members=members,
        benchmark=benchmark,
        benchmark_name="SPY" if sample else None,
        risk_free=risk_free,
        end=pd.Timestamp(settings.end) if settings.end else None,
    )

"""Daily adjusted closes from Yahoo Finance, fetched once and then read from disk."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path
from time import sleep
from typing import Any

import numpy as np
import pandas as pd

from backtester.data.calendar import as_days
from backtester.errors import InputError
from backtester.io.frames import Quotes, frame_of
from backtester.io.yahoo import downloads
from backtester.io.yahoo.downloads import Download
from backtester.progress import progress
from backtester.settings import some

WAITS = (0, 1, 4, 15)
"""Seconds before each round over the tickers that are still missing."""
MAX_FAILURES_IN_A_ROW = 5
CHART = "https://query2.finance.yahoo.com/v8/finance/chart/"
SYMBOL = re.compile(r"[A-Z0-9^][A-Z0-9.=&_-]{0,23}")

UNKNOWN = "unknown ticker"
RATE_LIMIT = "rate limit; wait some minutes"
NO_CONNECTION = "no connection; check the network and any proxy"
NO_ANSWER = "Yahoo is down or gave an unreadable answer; try later"
NOT_TRIED = "not tried, after those failures"


@dataclass(frozen=True)
class Yahoo:
    folder: Path
    refresh: bool = False
    session: Any = None
    """The HTTP session for ``yfinance.Ticker``. With None, yfinance uses its own."""
    fetched: set[str] = field(default_factory=set)
    kept: set[str] = field(default_factory=set)
    """The tickers whose stored history a refresh did not replace."""

    def quotes(
        self, tickers: Sequence[str], optional: Collection[str] = (), end: date | None = None
    ) -> Quotes:
        """Prices of all the tickers, of which only ``optional`` ones may be unknown to Yahoo."""
        if odd := [ticker for ticker in tickers if not SYMBOL.fullmatch(ticker)]:
            raise InputError(
                f"{some(map(repr, odd))} cannot be a Yahoo ticker. Write one such as AAPL, BRK-B "
                "or VOD.L."
            )
        served = [each for each in self._downloads(tickers, optional) if len(each.days)]
        if not served:
            raise InputError(f"Yahoo serves none of {some(tickers)}. Choose other tickers.")
        oldest, newest = min(each.day for each in served), max(each.day for each in served)
        days = np.unique(np.concatenate([each.days for each in served]))
        closes = np.full((len(days), len(served)), np.nan, order="F")
        for column, each in zip(closes.T, served, strict=True):
            column[days.searchsorted(each.days)] = each.closes
        frame = frame_of(closes, days, [each.ticker for each in served])
        # Beyond the oldest download, its ticker would look delisted.
        frame = frame[frame.index < pd.Timestamp(oldest)]
        when = f"on {oldest}" if oldest == newest else f"from {oldest} to {newest}"
        quotes = Quotes(frame, f"Yahoo Finance, adjusted closes downloaded {when}", "prices")
        quotes.limits.append("Yahoo gives no delisting returns.")
        if (end or newest) > oldest:
            quotes.notices.append(
                f"The prices stop before {oldest}, the day of the oldest download. Use --refresh "
                "for later ones."
            )
        if kept := sorted(self.kept.intersection(tickers)):
            quotes.notices.append(
                f"Yahoo now gives a shorter or different history for {some(kept)}, so the stored "
                f"one is kept. To take Yahoo's, delete the ticker's file in {self.folder.name}."
            )
        quotes.currencies = {each.ticker: each.currency for each in served if each.currency}
        return quotes

    def _downloads(self, tickers: Sequence[str], optional: Collection[str]) -> list[Download]:
        have = {}
        for ticker in tickers:
            is_stale = self.refresh and ticker not in self.fetched
            stored = None if is_stale else downloads.load(self.folder, ticker)
            if stored and (len(stored.days) or ticker in optional):
                have[ticker] = stored
        failures = {ticker: NOT_TRIED for ticker in tickers if ticker not in have}
        for wait in WAITS:
            waiting = [ticker for ticker, cause in failures.items() if cause != UNKNOWN]
            if waiting:
                sleep(wait)
                self._round(waiting, optional, have, failures)
        if failures:
            raise InputError(_explain(failures))
        return [have[ticker] for ticker in tickers]

    def _round(
        self,
        waiting: list[str],
        optional: Collection[str],
        have: dict[str, Download],
        failures: dict[str, str],
    ) -> None:
        """Move tickers from ``failures`` to ``have``. One that fails again goes to the back."""
        in_a_row = 0
        for ticker in progress(waiting, len(waiting), "Downloading"):
            del failures[ticker]
            result = _fetch(ticker, self.session)
            in_a_row = in_a_row + 1 if isinstance(result, str) else 0
            if isinstance(result, str):
                failures[ticker] = result
            elif len(result.days) or ticker in optional:
                have[ticker] = self._store(result, ticker in optional)
            else:
                failures[ticker] = UNKNOWN
            if in_a_row == MAX_FAILURES_IN_A_ROW:
                break

    def _store(self, new: Download, may_end: bool) -> Download:
        """Once Yahoo drops or spoils a history, the stored one is the only copy."""
        stored = downloads.load(self.folder, new.ticker)
        result = downloads.refreshed(stored, new) if stored and len(stored.days) else new
        if result is not new and len(new.days):
            self.kept.add(new.ticker)
        if may_end:
            result = replace(result, day=new.day)
        downloads.save(self.folder, result)
        self.fetched.add(new.ticker)
        return result


def _fetch(ticker: str, session: Any) -> Download | str:
    """A ticker's download, or why it could not be had."""
    import yfinance
    from yfinance.data import YfData
    from yfinance.exceptions import YFRateLimitError

    # By default yfinance logs a failure and returns an empty frame.
    hidden, yfinance.config.debug.hide_exceptions = yfinance.config.debug.hide_exceptions, False
    try:
        return _history(ticker, session)
    except Exception as error:  # The HTTP client is yfinance's choice, and so are its errors.
        # yfinance remembers a failed reply too, and would hand it to the retry.
        YfData.cache_get.cache_clear()
        if isinstance(error, YFRateLimitError):
            return RATE_LIMIT
        unreached = isinstance(error, OSError) and not isinstance(error, ValueError)
        return NO_CONNECTION if unreached else NO_ANSWER
    finally:
        yfinance.config.debug.hide_exceptions = hidden


def _history(ticker: str, session: Any) -> Download:
    """A ticker's whole history, so that closes adjusted on different days are never joined."""
    import yfinance
    from yfinance.exceptions import YFTickerMissingError

    handle = yfinance.Ticker(ticker, session=session)
    try:
        bars = handle.history(period="max", interval="1d", auto_adjust=True, actions=False)
    except YFTickerMissingError:
        if not _has_no_prices(ticker):
            raise
        return Download(ticker, date.today(), "", np.empty(0, "datetime64[D]"), np.empty(0))
    closes, currency = bars["Close"].dropna(), handle.history_metadata.get("currency") or ""
    today = pd.Timestamp.now(getattr(closes.index, "tz", None)).date()
    days = as_days(pd.DatetimeIndex(closes.index).tz_localize(None))
    finished = days < np.datetime64(today)
    return Download(ticker, today, currency, days[finished], closes.to_numpy(float)[finished])


def _has_no_prices(ticker: str) -> bool:
    """Whether Yahoo itself says so. yfinance raises the same error for a failing server."""
    from yfinance.data import YfData

    reply = YfData().get(CHART + ticker, params={"range": "max", "interval": "1mo"})
    chart = reply.json()["chart"]
    if chart["error"]:
        return chart["error"]["code"] == "Not Found"
    return not any(chart["result"][0]["indicators"]["quote"][0].get("close", ()))


def _explain(failures: dict[str, str]) -> str:
    by_cause = defaultdict(list)
    for ticker, cause in sorted(failures.items(), key=lambda each: (each[1] == NOT_TRIED, each[0])):
        by_cause[cause].append(ticker)
    message = (
        "Yahoo failed for "
        + "; ".join(f"{some(names, 20)} ({cause})" for cause, names in by_cause.items())
        + "."
    )
    if unknown := by_cause.get(UNKNOWN):
        classes = [
            each.replace(".", "-") for each in unknown if re.fullmatch(r"[A-Z]+\.[ABC]", each)
        ]
        message += f" Yahoo writes a share class with a dash: {some(classes)}." if classes else ""
        message += " Correct an unknown ticker, or put it in data.exclude_tickers."
    return message + " What was fetched is stored, so a rerun asks only for the rest."

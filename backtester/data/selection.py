"""The assets and dates of a source that the settings ask for."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from backtester.data import rows
from backtester.data.calendar import as_days, period_ends
from backtester.data.checks import check_prices, check_returns, frequency_of
from backtester.data.market import Frequency
from backtester.data.membership import spelling
from backtester.data.reading.quotes import Quotes
from backtester.data.settings import DataSettings
from backtester.errors import InputError
from backtester.settings import SettingError, some, suggest


def select(
    quotes: Quotes, settings: DataSettings, tickers: Sequence[str] | None
) -> tuple[Quotes, Frequency]:
    """The chosen quotes, checked, and their frequency."""
    kind, notices = quotes.kind or "prices", [*quotes.notices]
    frame = quotes.frame[_assets(quotes, settings, tickers, notices)]
    empty = frame.columns[frame.isna().all()]
    if len(empty) == frame.shape[1] or (tickers and len(empty)):
        raise InputError(
            f"{quotes.source} has no numbers for {some(empty) or 'any chosen asset'}. Export it "
            "again, or choose other assets."
        )
    if len(empty):
        notices.append(
            f"{quotes.source} has no numbers for {some(empty, 20)}, as after a failed download."
        )
    frequency = frequency_of(frame, quotes.source)
    span = f"{frame.index[0]:%Y-%m-%d} to {frame.index[-1]:%Y-%m-%d}"
    if settings.exclude_dates:
        periods = period_ends(as_days(frame.index), frequency)
        excluded = period_ends(np.array(settings.exclude_dates, "datetime64[D]"), frequency)
        if len(absent := np.setdiff1d(excluded, periods)):
            notices.append(f"data.exclude_dates: the data have no row for {some(absent)}.")
        frame = rows.without_dates(frame, kind, np.isin(periods, excluded))
    frame = rows.between(frame, frequency, settings.start, settings.end)
    if frame.notna().any(axis=1).sum() < 2:
        raise InputError(
            f"data.start and data.end leave fewer than two dates of {quotes.source}, which runs "
            f"from {span}. Widen them."
        )
    weekdays = set(frame.index.day_of_week)
    if frequency == "daily" and 6 in weekdays and 4 not in weekdays:
        notices.append(
            "The data have Sundays but no Fridays. If they were converted to UTC, each date is a "
            "day early."
        )
    quotes = replace(quotes, frame=frame, notices=notices)
    if kind == "prices":
        check_prices(quotes)
    else:
        check_returns(quotes, frequency, settings)
    return quotes, frequency


def _assets(
    quotes: Quotes, settings: DataSettings, tickers: Sequence[str] | None, notices: list[str]
) -> list[str]:
    known = list(quotes.frame.columns)
    dropped = (
        set()
        if settings.yahoo
        else _look_up(settings.exclude_tickers, known, ("data", "exclude_tickers"))
    )
    if tickers:
        kept = _look_up(tickers, known, ("universe", "tickers"))
        return [asset for asset in known if asset in kept - dropped]
    for key in ("benchmark", "risk_free"):
        name = getattr(getattr(settings, key), "source", getattr(settings, key))
        if name in known and not settings.yahoo:
            dropped.add(name)
            notices.append(f"The column {name} is data.{key}, so it is not among the assets.")
    return [asset for asset in known if asset not in dropped]


def _look_up(tickers: Iterable[str], known: list[str], place: tuple[str, str]) -> set[str]:
    assets = {spelling(asset): asset for asset in known} | {asset: asset for asset in known}
    found = set()
    for ticker in map(str.strip, map(str, tickers)):
        if ticker not in assets and spelling(ticker) not in assets:
            raise SettingError(f"the data have no '{ticker}'. {suggest(ticker, known)}", place)
        found.add(assets.get(ticker) or assets[spelling(ticker)])
    return found

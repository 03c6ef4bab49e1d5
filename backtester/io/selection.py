"""The assets and dates of a source that the settings ask for."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from backtester.data import rows
from backtester.data.calendar import as_days, period_ends
from backtester.data.market import Frequency, Market
from backtester.data.tickers import as_spelled_in
from backtester.errors import InputError
from backtester.io.checks import (
    check_prices,
    check_returns,
    check_spacing,
    frequency_of,
    impossible,
    refuse_faults,
)
from backtester.io.quotes import Quotes
from backtester.io.settings import DataSettings
from backtester.settings import SettingError, some, suggest

BASES = (1, 10, 100, 1000, 10_000)


def select(
    quotes: Quotes, settings: DataSettings, tickers: Sequence[str] | None
) -> tuple[Quotes, Frequency]:
    """The chosen quotes, checked, with one row for each period."""
    kind, notices = quotes.kind or "prices", [*quotes.notices]
    assets = _assets(quotes, settings, tickers, notices)
    frame = quotes.frame if len(assets) == quotes.frame.shape[1] else quotes.frame[assets]
    quotes = replace(quotes, frame=frame, notices=notices, limits=[*quotes.limits])
    _name_empty_assets(quotes, bool(tickers))
    frequency = _frequency(quotes, settings)
    quotes.frame = _chosen_dates(quotes, settings, frequency)
    if kind == "prices":
        check_prices(quotes)
    else:
        check_returns(quotes, frequency, settings)
    is_quoted = _quoted(quotes.frame).any(axis=1)
    frame = quotes.frame if is_quoted.all() else quotes.frame[is_quoted]
    check_spacing(as_days(frame.index), frequency, quotes.source)
    frame = rows.one_per_period(frame, kind, frequency, settings.dated)
    quotes.frame = rows.without_padding(frame, kind)
    notices += _early_by_a_day(frame.index, frequency)
    currencies = {each for asset, each in quotes.currencies.items() if asset in frame}
    if len(set(map(str.upper, currencies))) > 1:
        quotes.limits.append(
            f"The assets are quoted in {some(sorted(currencies))}. Returns are in each one's "
            "local currency, and are not converted."
        )
    return quotes, frequency


def share_prices(market: Market, whole: Quotes) -> pd.Series:
    """By asset: what one share cost at its last quote, or NaN if the source does not say."""
    prices = pd.Series(np.nan, list(market.assets), name="price")
    if market.kind == "returns":
        return prices
    # Series that were rebased begin at one value, as real prices do not.
    firsts = whole.frame.iloc[0].dropna()
    if not (len(firsts) > 1 and any(2 * (firsts == base).sum() > len(firsts) for base in BASES)):
        last = market.values[-1].copy()
        for asset in np.flatnonzero(np.isnan(last)):
            last[asset] = market.values[~np.isnan(market.values[:, asset]), asset][-1]
        prices[:] = last
    stated = pd.Series(
        {asset: each for (_, asset), each in sorted(whole.share_prices.items())}, dtype=float
    )
    return prices.mask(prices.index.isin(stated.index), stated)


def _quoted(frame: pd.DataFrame) -> NDArray[np.bool_]:
    return ~np.isnan(frame.to_numpy())


def _name_empty_assets(quotes: Quotes, were_chosen: bool) -> None:
    quoted = _quoted(quotes.frame)
    if quoted.any(axis=1).sum() < 2:
        refuse_faults(quotes, {})
    faulty = {fault.asset for fault in quotes.faults}
    empty = [asset for asset in quotes.frame.columns[~quoted.any(axis=0)] if asset not in faulty]
    if len(empty) == quoted.shape[1] or (were_chosen and empty):
        raise InputError(
            f"{quotes.source} has no numbers for {some(empty) or 'any chosen asset'}. Export it "
            "again, or choose other assets."
        )
    if empty:
        quotes.notices.append(
            f"{quotes.source} has no numbers for {some(empty, 20)}, as after a failed download."
        )


def _frequency(quotes: Quotes, settings: DataSettings) -> Frequency:
    """Of the rows between start and end, if they are enough to tell."""
    within = rows.between(quotes.frame, "daily", settings.start, settings.end)
    return frequency_of(within if len(within) > 10 else quotes.frame, quotes.source)


def _chosen_dates(quotes: Quotes, settings: DataSettings, frequency: Frequency) -> pd.DataFrame:
    frame, kind = quotes.frame, quotes.kind or "prices"
    span = f"{frame.index[0]:%Y-%m-%d} to {frame.index[-1]:%Y-%m-%d}"
    if settings.exclude_dates:
        periods = period_ends(as_days(frame.index), frequency)
        excluded = period_ends(np.array(settings.exclude_dates, "datetime64[D]"), frequency)
        if len(absent := np.setdiff1d(excluded, periods)):
            quotes.notices.append(f"data.exclude_dates: the data have no row for {some(absent)}.")
        dropped = np.isin(periods, excluded)
        frame = frame.mask(dropped[:, None] & impossible(frame.to_numpy(), kind))
        frame = rows.without_dates(frame, kind, dropped)
    frame = rows.between(frame, frequency, settings.start, settings.end)
    if _quoted(frame).any(axis=1).sum() < 2:
        raise InputError(
            f"data.start and data.end leave fewer than two dates of {quotes.source}, which runs "
            f"from {span}. Widen them."
        )
    return frame


def _early_by_a_day(dates: pd.Index, frequency: Frequency) -> list[str]:
    weekdays = set(pd.DatetimeIndex(dates).day_of_week)
    if frequency != "daily" or 6 not in weekdays or 4 in weekdays:
        return []
    return [
        "The data have Sundays but no Fridays. If they were converted to UTC, each date is "
        "a day early."
    ]


def without_closed_rows(quotes: Quotes, frequency: Frequency) -> pd.DataFrame:
    """The rows on which the market was open. What little moved on another goes to the next."""
    frame, kind = quotes.frame, quotes.kind or "prices"
    closed = rows.closed_rows(frame, kind, frequency)
    if not closed.any():
        return frame
    quotes.notices.append(
        f"Left out as a closed market, since nothing or next to nothing moves on them: "
        f"{some(as_days(frame.index)[closed], 3)}."
    )
    if kind == "prices":
        frame = rows.with_last_prices_kept(frame, closed)
    return rows.without_dates(frame, kind, closed)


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
    found = as_spelled_in(known, (str(ticker).strip() for ticker in tickers))
    for ticker in sorted(set(found) - set(known)):
        raise SettingError(f"the data have no '{ticker}'. {suggest(ticker, known)}", place)
    return set(found)

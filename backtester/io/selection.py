"""The assets and dates of a source that the settings ask for."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from backtester.data import rows
from backtester.data.calendar import Frequency, as_days, period_ends
from backtester.data.tickers import as_spelled_in
from backtester.errors import InputError
from backtester.io import checks
from backtester.io.frames import Quotes
from backtester.io.settings import DataSettings
from backtester.settings import SettingError, some, suggest


def select(
    quotes: Quotes, settings: DataSettings, tickers: Sequence[str] | None
) -> tuple[Quotes, Frequency, pd.Index]:
    """The chosen quotes, checked, with one row for each period in which the market was open.

    The dates that come with them include those of a closed market.
    """
    quotes = replace(quotes, notices=[*quotes.notices], limits=[*quotes.limits])
    _choose_assets(quotes, settings, tickers)
    _name_empty_assets(quotes, bool(tickers))
    # The rows between start and end tell the frequency, if they are enough.
    within = rows.between(quotes.frame, "daily", settings.start, settings.end)
    frequency = checks.frequency_of(within if len(within) > 10 else quotes.frame, quotes.source)
    is_quoted = _choose_dates(quotes, settings, frequency)
    if (kind := quotes.kind or "prices") == "prices":
        checks.check_prices(quotes, settings)
    else:
        checks.check_returns(quotes, frequency, settings)
    frame = quotes.frame if is_quoted.all() else quotes.frame[is_quoted]
    checks.check_spacing(as_days(frame.index), frequency, quotes.source)
    frame = rows.without_padding(rows.one_per_period(frame, kind, frequency, settings.dated), kind)
    sundays, fridays = (np.is_busday(as_days(frame.index), day).any() for day in ("Sun", "Fri"))
    if frequency == "daily" and sundays and not fridays:
        quotes.notices.append(
            "The data have Sundays but no Fridays. If they were converted to UTC, each date is "
            "a day early."
        )
    quotes.frame = rows.without_closed_rows(frame, kind, frequency)
    if len(quotes.frame) < len(frame):
        quotes.notices.append(
            "Left out as a closed market, since nothing or next to nothing moves on them: "
            f"{some(as_days(frame.index.difference(quotes.frame.index)), 3)}."
        )
    quotes.currencies = {asset: each for asset, each in quotes.currencies.items() if asset in frame}
    if len({each.upper() for each in quotes.currencies.values()}) > 1:
        quotes.limits.append(
            f"The assets are quoted in {some(sorted({*quotes.currencies.values()}))}. Returns are "
            "in each one's local currency, and are not converted."
        )
    return quotes, frequency, frame.index


def _choose_assets(quotes: Quotes, settings: DataSettings, tickers: Sequence[str] | None) -> None:
    """Keep the listed tickers, in their order, or else all but the benchmark and the rate."""
    known = quotes.frame.columns.tolist()
    excluded = () if settings.yahoo else settings.exclude_tickers
    dropped = set(_look_up(excluded, known, ("data", "exclude_tickers")))
    for key in () if tickers or settings.yahoo else ("benchmark", "risk_free"):
        if (name := getattr(getattr(settings, key), "source", getattr(settings, key))) in known:
            dropped.add(name)
            quotes.notices.append(
                f"The column {name} is data.{key}, so it is not among the assets."
            )
    listed = _look_up(tickers, known, ("universe", "tickers")) if tickers else known
    if (kept := [asset for asset in listed if asset not in dropped]) != known:
        quotes.frame = quotes.frame[kept]


def _look_up(tickers: Iterable[str], known: list[str], place: tuple[str, str]) -> list[str]:
    found = as_spelled_in(known, (str(ticker).strip() for ticker in tickers))
    for ticker in sorted(set(found) - set(known)):
        raise SettingError(f"the data have no '{ticker}'. {suggest(ticker, known)}", place)
    return list(dict.fromkeys(found))


def _name_empty_assets(quotes: Quotes, were_chosen: bool) -> None:
    is_blank = np.isnan(quotes.frame.to_numpy())
    if quotes.faults and (~is_blank.all(axis=1)).sum() < 2:
        quotes.refuse_faults(may_exclude=True)
    faulty = {fault.asset for fault in quotes.faults}
    empty = [asset for asset in quotes.frame.columns[is_blank.all(axis=0)] if asset not in faulty]
    cause = f"{quotes.source} has no numbers for {some(empty, 20) or 'any chosen asset'}"
    if len(empty) == is_blank.shape[1] or (were_chosen and empty):
        raise InputError(f"{cause}. Export it again, or choose other assets.")
    if empty:
        quotes.notices.append(f"{cause}, as after a failed download.")


def _choose_dates(quotes: Quotes, settings: DataSettings, frequency: Frequency) -> np.ndarray:
    """Keep the rows from start to end that are not excluded. Gives which of them have a quote."""
    frame, kind = quotes.frame, quotes.kind or "prices"
    span = f"{frame.index[0]:%Y-%m-%d} to {frame.index[-1]:%Y-%m-%d}"
    if settings.exclude_dates:
        periods = period_ends(as_days(frame.index), frequency)
        excluded = period_ends(np.array(settings.exclude_dates, "datetime64[D]"), frequency)
        if len(absent := np.setdiff1d(excluded, periods)):
            quotes.notices.append(f"data.exclude_dates: the data have no row for {some(absent)}.")
        dropped = np.isin(periods, excluded)
        frame = frame.mask(dropped[:, None] & checks.impossible(frame.to_numpy(), kind))
        frame = rows.without_dates(frame, kind, dropped)
    quotes.frame = rows.between(frame, frequency, settings.start, settings.end)
    if (is_quoted := ~np.isnan(quotes.frame.to_numpy()).all(axis=1)).sum() < 2:
        raise InputError(
            f"data.start and data.end leave fewer than two dates of {quotes.source}, which runs "
            f"from {span}. Widen them."
        )
    return np.asarray(is_quoted)

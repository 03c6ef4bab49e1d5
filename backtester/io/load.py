"""From settings to a market."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from platformdirs import user_cache_path

from backtester.data import rows
from backtester.data.alignment import Alignment
from backtester.data.calendar import period_ends
from backtester.data.market import Frequency, Market
from backtester.data.tickers import as_spelled_in
from backtester.errors import InputError
from backtester.io.characteristics import read_characteristic
from backtester.io.folders import read_quotes
from backtester.io.membership import SURVIVORSHIP, outdated, spells_of
from backtester.io.quotes import Quotes, frame_of
from backtester.io.rates import constant_rate, risk_free_growth
from backtester.io.reference import benchmark_growth, factor_growths
from backtester.io.selection import select, share_prices, without_closed_rows
from backtester.io.settings import SOURCES, DataSettings, Series, TableLike, names_a_file
from backtester.io.sources import (
    SAMPLE_BENCHMARK,
    SAMPLE_RISK_FREE,
    asset_quotes,
    cap_quotes,
    series_quotes,
    table_or_field,
)
from backtester.io.unpack import files_at, name_of
from backtester.io.weights import dated_weights
from backtester.io.yahoo.client import Yahoo
from backtester.settings import SettingError


def load_market(
    settings: DataSettings,
    *,
    prices: pd.DataFrame | None = None,
    returns: pd.DataFrame | None = None,
    tickers: Sequence[str] | None = None,
    membership: TableLike | None = None,
    refresh: bool = False,
    session: Any = None,
    reported_at: Frequency | None = None,
) -> Market:
    """Read and check the data. A DataFrame replaces the settings' source.

    ``session`` goes to yfinance. A benchmark coarser than ``reported_at`` is refused.
    """
    settings = settings.with_frames(prices=prices, returns=returns)
    if membership is None and settings.yahoo == "sp500":
        membership = "sp500"
    spells = [] if membership is None else spells_of(membership, settings)
    yahoo = _yahoo(settings, refresh, session)
    whole = asset_quotes(settings, tickers, spells, yahoo)
    aligned = Alignment(_market(whole, settings, tickers), settings.dated)
    inputs = (settings.prices, settings.returns, settings.corrections, membership)
    files = [file for each in inputs if isinstance(each, Path) for file in files_at(each)]
    if membership is not None:
        aligned.note(*outdated(membership, aligned.market.dates[-1]))
        aligned.add_members(spells)
    _add_panels(aligned, settings, files)
    _add_series(
        aligned, settings, files, partial(series_quotes, whole, settings, yahoo), reported_at
    )
    limits = (*aligned.market.limits, *([] if spells or settings.sample else [SURVIVORSHIP]))
    return replace(aligned.market, inputs=tuple(dict.fromkeys(files)), limits=limits)


def _add_panels(aligned: Alignment, settings: DataSettings, files: list[Path]) -> None:
    """The inputs that have a value for each asset."""
    if settings.market_caps:
        with _about(settings, settings.market_caps, files, "market_caps") as series:
            caps = cap_quotes(series, settings, aligned.market.assets)
            aligned.note(*caps.notices)
            aligned.add_market_caps(caps.frame, caps.source)
    for name, given in (settings.characteristics or {}).items():
        with _about(settings, given, files, "characteristics", name) as series:
            source, reading = table_or_field(series, settings)
            frame = read_characteristic(source, name, reading)
            aligned.add_characteristic(name, frame, name_of(source))
    if settings.benchmark_weights == "market_caps":
        aligned.add_cap_weights()
    elif settings.benchmark_weights:
        with _about(settings, settings.benchmark_weights, files, "benchmark_weights") as series:
            weights = dated_weights(series.source, series, aligned.market.assets)
            aligned.note(*weights.notices)
            aligned.add_listed_weights(weights.frame, weights.source)


def _add_series(
    aligned: Alignment,
    settings: DataSettings,
    files: list[Path],
    quotes_of: Callable[[Series], Quotes],
    reported_at: Frequency | None,
) -> None:
    """The benchmark's returns, the risk-free rate and the factors."""
    if settings.benchmark_weights and not settings.benchmark:
        name = "Cap-weighted" if settings.benchmark_weights == "market_caps" else "Benchmark"
        aligned.add_weighted_benchmark(name, settings.delisting_return)
    elif settings.benchmark or settings.sample:
        with _about(settings, settings.benchmark or SAMPLE_BENCHMARK, files, "benchmark") as series:
            name, growth = benchmark_growth(quotes_of(series), series)
            aligned.add_benchmark(name, growth, reported_at or "monthly")
    if settings.risk_free or settings.sample:
        with _about(settings, settings.risk_free or SAMPLE_RISK_FREE, files, "risk_free") as series:
            aligned.add_risk_free(
                constant_rate(series.source) or risk_free_growth(quotes_of(series), series)
            )
    if settings.factors:
        with _about(settings, settings.factors, files, "factors") as series:
            aligned.add_factors(factor_growths(read_quotes(series.source, None, series), series))


def read_returns(**keys: Any) -> pd.DataFrame:
    """Read a source of data as a study would, and give its simple returns.

    Parameters
    ----------
    **keys
        The keys of a config's ``data`` block. ``prices`` and ``returns`` may be DataFrames.

    Returns
    -------
    DataFrame
        Dates by assets, in decimals, at the source's own frequency. A missing quote is NaN, and
        the next price carries the whole move. With ``risk_free`` alone, what that rate earned.

    Examples
    --------
    >>> import pandas as pd
    >>> prices = pd.DataFrame({"date": ["2024-03-14", "2024-03-15"], "A": [50, 51], "B": [8, 6]})
    >>> read_returns(prices=prices)  # doctest: +NORMALIZE_WHITESPACE
                   A     B
    date
    2024-03-15  0.02 -0.25
    """
    settings = DataSettings(**keys)
    yahoo = _yahoo(settings)
    if settings.risk_free and not any(getattr(settings, key) for key in SOURCES):
        return _earned(settings, settings.risk_free, yahoo)
    spells = spells_of("sp500") if settings.yahoo == "sp500" else []
    whole = asset_quotes(settings, None, spells, yahoo)
    quotes, frequency = select(whole, settings, None)
    frame = without_closed_rows(quotes, frequency)
    for notice in quotes.notices + ([] if settings.sample else quotes.limits):
        logging.getLogger("backtester").warning(notice)
    if quotes.kind == "prices":
        return rows.simple_returns(frame)
    # A first row of zeros is no holiday. It gives the day from which the returns count.
    first = whole.frame.reindex(quotes.frame.index[:1], columns=frame.columns)
    is_base = (first == 0).all(axis=None) and first.index[0] < frame.index[0]
    return pd.concat([first, frame]) if is_base else frame


def _market(whole: Quotes, settings: DataSettings, tickers: Sequence[str] | None) -> Market:
    """The assets' own quotes."""
    quotes, frequency = select(whole, settings, tickers)
    frame = without_closed_rows(quotes, frequency)
    if tickers:
        listed = pd.Index(as_spelled_in(frame.columns, (str(each).strip() for each in tickers)))
        frame = frame[listed.intersection(frame.columns, sort=False)]
    first, last = quotes.frame.index[[0, -1]]
    delistings = {asset: day for asset, day in quotes.delistings.items() if day >= first}
    market = Market.of(frame, quotes.kind or "prices", frequency, delistings)
    # A holiday at the end shows that its period is over.
    end = settings.end or (last if last > frame.index[-1] else None)
    return replace(
        market,
        end=pd.Timestamp(end) if end else None,
        share_prices=share_prices(market, whole),
        currencies={
            each: quotes.currencies[each] for each in market.assets if each in quotes.currencies
        },
        source=quotes.source,
        limits=tuple(quotes.limits),
        notices=(*quotes.notices, *market.notices),
    )


def _yahoo(settings: DataSettings, refresh: bool = False, session: Any = None) -> Yahoo:
    return Yahoo(settings.downloads or user_cache_path("backtester") / "yahoo", refresh, session)


@contextmanager
def _about(
    settings: DataSettings, given: str | Series, files: list[Path], *keys: str
) -> Iterator[Series]:
    """An input beside the source. Its files join ``files``, and a fault is laid at its key."""
    series = (given if isinstance(given, Series) else Series(source=given)).within(settings)
    try:
        files += files_at(Path(series.source)) if names_a_file(series.source) else []
        yield series
    except InputError as error:
        raise SettingError(str(error), ("data", *keys)) from None


def _earned(settings: DataSettings, rate: str | Series, yahoo: Yahoo) -> pd.DataFrame:
    with _about(settings, rate, [], "risk_free") as series:
        quotes = series_quotes(None, settings, yahoo, series)
        growth = risk_free_growth(quotes, series)
    name = "RF" if "RF" in quotes.frame else quotes.frame.columns[0]
    days = period_ends(growth.days, growth.frequency)
    earned = rows.simple_returns(frame_of(growth.levels[:, None], days, [name]))
    if growth.frequency == "daily":
        earned = earned.loc[: quotes.frame.index[-1]]
    return rows.between(earned, growth.frequency, settings.start, settings.end)

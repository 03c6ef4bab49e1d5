"""From settings to a market."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from backtester.data import rows
from backtester.data.alignment import Alignment
from backtester.data.market import Frequency, Market
from backtester.errors import InputError
from backtester.io import series as beside
from backtester.io.frames import Quotes
from backtester.io.membership import SURVIVORSHIP, outdated, spells_of
from backtester.io.panels import dated_groups, read_caps, read_characteristic
from backtester.io.quotes import read_quotes
from backtester.io.selection import select
from backtester.io.settings import SOURCES, DataSettings, Series, TableLike, names_a_file
from backtester.io.sources import SAMPLE_BENCHMARK, SAMPLE_RISK_FREE, Sources
from backtester.io.unpack import files_at
from backtester.io.weights import dated_weights
from backtester.settings import SettingError

INDEX_BASES = (1, 10, 100, 1000, 10_000)


def load_market(
    settings: DataSettings,
    *,
    prices: pd.DataFrame | None = None,
    returns: pd.DataFrame | None = None,
    tickers: Sequence[str] | None = None,
    membership: TableLike | None = None,
    groups: Mapping[str, Path] | None = None,
    refresh: bool = False,
    session: Any = None,
    reported_at: Frequency | None = None,
    for_orders: bool = False,
) -> Market:
    """Read and check the data. A DataFrame replaces the settings' source.

    ``session`` goes to yfinance. A benchmark coarser than ``reported_at`` is refused. The prices
    of single shares are read only ``for_orders``. Dated ``groups`` become characteristics.
    """
    settings = settings.with_frames(prices=prices, returns=returns)
    if membership is None and settings.yahoo == "sp500":
        membership = "sp500"
    spells = [] if membership is None else spells_of(membership, settings)
    sources = Sources(settings, refresh, session)
    whole = sources.assets(None if settings.benchmark_weights else tickers, spells)
    aligned = Alignment(_market(whole, settings, tickers), settings.dated)
    if for_orders:
        aligned.update(share_prices=_share_prices(aligned.market, whole, settings))
    if membership is not None:
        aligned.note(*outdated(membership, aligned.market.dates[-1]))
        aligned.add_members(spells)
    _add_caps(aligned, settings)
    _add_characteristics(aligned, settings, groups or {})
    if settings.benchmark_weights and tickers:
        wider = Alignment(replace(_market(whole, settings, None), notices=()), settings.dated)
        if membership is not None:
            wider.add_members(spells)
        if settings.benchmark_weights == "market_caps":
            _add_caps(wider, settings)
        _add_index(wider, settings)
        aligned.add_index_of(wider)
    elif settings.benchmark_weights:
        _add_index(aligned, settings)
    _add_series(aligned, sources, whole, reported_at or "monthly")
    limits = (*aligned.market.limits, *([] if spells or settings.sample else [SURVIVORSHIP]))
    return replace(
        aligned.market, inputs=_files(settings, membership, *(groups or {}).values()), limits=limits
    )


def _add_caps(aligned: Alignment, settings: DataSettings) -> None:
    if settings.market_caps:
        with _input(settings, settings.market_caps, "market_caps") as series:
            caps = read_caps(series, settings, aligned.market.assets)
            aligned.note(*caps.notices)
            aligned.add_market_caps(caps.frame, caps.source)


def _add_characteristics(
    aligned: Alignment, settings: DataSettings, groups: Mapping[str, Path]
) -> None:
    for name, given in (settings.characteristics or {}).items():
        with _input(settings, given, "characteristics", name) as series:
            values, key = (
                read_characteristic(series, settings, name),
                f"data.characteristics.{name}",
            )
            aligned.add_characteristic(name, values.frame, values.source, key)
    for name, path in groups.items():
        aligned.add_characteristic(name, dated_groups(path, settings), name, "groups.members")


def _add_index(aligned: Alignment, settings: DataSettings) -> None:
    """The benchmark's weights, and their return unless the benchmark has its own."""
    if from_caps := settings.benchmark_weights == "market_caps":
        aligned.add_cap_weights()
    elif settings.benchmark_weights:
        with _input(settings, settings.benchmark_weights, "benchmark_weights") as series:
            weights = dated_weights(series.source, series, aligned.market.assets)
            aligned.note(*weights.notices)
            aligned.add_listed_weights(weights.frame, weights.source)
    if not settings.benchmark:
        name = "Cap-weighted" if from_caps else "Benchmark"
        aligned.add_weighted_benchmark(name, settings.delisting_return)


def _add_series(aligned: Alignment, sources: Sources, assets: Quotes, coarsest: Frequency) -> None:
    """The benchmark's returns, the risk-free rate and the factors."""
    settings = sources.settings
    if settings.benchmark or (settings.sample and not settings.benchmark_weights):
        with _input(settings, settings.benchmark or SAMPLE_BENCHMARK, "benchmark") as series:
            name, growth = beside.benchmark_growth(sources.series(series, assets), series)
            aligned.add_benchmark(name, growth, coarsest)
    if settings.risk_free or settings.sample:
        with _input(settings, settings.risk_free or SAMPLE_RISK_FREE, "risk_free") as series:
            rate = beside.constant_rate(series.source)
            rate = rate or beside.risk_free_growth(sources.series(series, assets), series)
            aligned.add_risk_free(rate)
    if settings.factors:
        with _input(settings, settings.factors, "factors") as series:
            aligned.add_factors(beside.factor_growths(sources.series(series, None), series))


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
    sources = Sources(settings := DataSettings(**keys))
    if settings.risk_free and not any(getattr(settings, key) for key in SOURCES):
        with _input(settings, settings.risk_free, "risk_free") as series:
            return beside.earned(sources.series(series, None), series, settings)
    whole = sources.assets(None, spells_of("sp500") if settings.yahoo == "sp500" else [])
    quotes, _, dates = select(whole, settings, None)
    for notice in quotes.notices + ([] if settings.sample else quotes.limits):
        logging.getLogger("backtester").warning(notice)
    if quotes.kind == "prices":
        return rows.simple_returns(quotes.frame)
    # A first row of zeros is no holiday. It gives the day from which the returns count.
    first = whole.frame.reindex(dates[:1], columns=quotes.frame.columns)
    is_base = (first == 0).all(axis=None) and dates[0] < quotes.frame.index[0]
    return pd.concat([first, quotes.frame]) if is_base else quotes.frame


def _market(whole: Quotes, settings: DataSettings, tickers: Sequence[str] | None) -> Market:
    """The assets' own quotes."""
    quotes, frequency, dates = select(whole, settings, tickers)
    delistings = {asset: day for asset, day in quotes.delistings.items() if day >= dates[0]}
    market = Market.of(quotes.frame, quotes.kind or "prices", frequency, delistings)
    # A holiday at the end shows that its period is over.
    end = settings.end or (dates[-1] if dates[-1] > market.dates[-1] else None)
    return replace(
        market,
        end=pd.Timestamp(end) if end else None,
        currencies={x: quotes.currencies[x] for x in market.assets if x in quotes.currencies},
        source=quotes.source,
        limits=tuple(quotes.limits),
        notices=(*quotes.notices, *market.notices),
    )


def _share_prices(market: Market, whole: Quotes, settings: DataSettings) -> pd.Series:
    """By asset: what one share cost at its last quote, or NaN if the source does not say."""
    prices = pd.DataFrame(market.values, columns=market.assets).ffill().iloc[-1].rename("price")
    # Series that were rebased begin at one value, as real prices do not.
    firsts = whole.frame.iloc[0].dropna()
    are_rebased = any(2 * (firsts == base).sum() > len(firsts) > 1 for base in INDEX_BASES)
    prices = prices * (np.nan if are_rebased or market.kind == "returns" else 1)
    if settings.prices and whole.fields:
        traded = read_quotes(settings.prices, "prices", settings, share_prices=True).frame
        traded = rows.between(traded, market.frequency, None, settings.end)
        prices.update(traded.ffill().iloc[-1])
    return prices.where(prices > 0)


@contextmanager
def _input(settings: DataSettings, given: str | Series, *keys: str) -> Iterator[Series]:
    """An input beside the source, in its long form. An error is laid at its key."""
    try:
        yield (given if isinstance(given, Series) else Series(source=given)).within(settings)
    except InputError as error:
        raise SettingError(str(error), ("data", *keys)) from None


def _files(settings: DataSettings, *others: TableLike | None) -> tuple[Path, ...]:
    """Every file that the inputs name."""
    given = [settings.market_caps, *(settings.characteristics or {}).values()]
    given += [settings.benchmark_weights, settings.benchmark, settings.risk_free, settings.factors]
    names = (each.source if isinstance(each, Series) else each for each in given)
    own = [settings.prices, settings.returns, settings.corrections, *others]
    paths = [each for each in own if isinstance(each, Path)]
    paths += [Path(name) for name in names if name and names_a_file(name)]
    return tuple(dict.fromkeys(file for path in paths for file in files_at(path)))

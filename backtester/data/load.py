"""From settings to a market."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from platformdirs import user_cache_path

from backtester.data import joins, rows
from backtester.data.audit.corrections import corrected
from backtester.data.calendar import period_ends
from backtester.data.market import Frequency, Market
from backtester.data.membership import SURVIVORSHIP, outdated, spells_of
from backtester.data.rates import constant_rate, risk_free_growth
from backtester.data.reading.fields import Kind
from backtester.data.reading.quotes import Quotes, frame_of
from backtester.data.reading.source import read_quotes
from backtester.data.reading.unpack import files_at
from backtester.data.reading.weights import dated_weights
from backtester.data.reference import benchmark_growth, factor_growths
from backtester.data.selection import select, without_closed_rows
from backtester.data.settings import SOURCES, DataSettings, Series, names_a_file
from backtester.data.sources import (
    SAMPLE_BENCHMARK,
    SAMPLE_RISK_FREE,
    asset_quotes,
    cap_quotes,
    series_quotes,
)
from backtester.data.tickers import as_spelled_in
from backtester.data.yahoo import Yahoo
from backtester.errors import InputError
from backtester.settings import SettingError

BESIDE_THE_SOURCE = ("benchmark", "risk_free", "factors", "market_caps", "benchmark_weights")


def load_market(
    settings: DataSettings,
    *,
    prices: pd.DataFrame | None = None,
    returns: pd.DataFrame | None = None,
    tickers: Sequence[str] | None = None,
    membership: Path | str | None = None,
    refresh: bool = False,
    session: Any = None,
    reported_at: Frequency | None = None,
) -> Market:
    """Read and check the data. A DataFrame replaces the settings' source.

    ``session`` goes to yfinance. A benchmark coarser than ``reported_at`` is refused.
    """
    frames = _frames(prices, returns)
    if frames:
        settings = settings.without_source()
    membership = membership or ("sp500" if settings.yahoo == "sp500" else None)
    spells = spells_of(membership, settings) if membership else []
    yahoo = _yahoo(settings, refresh, session)
    whole = _corrected(asset_quotes(settings, frames, tickers, spells, yahoo), settings)
    market = _market(whole, settings, tickers, membership)
    dated = settings.dated
    if spells:
        market = joins.with_members(market, spells, dated)
    if settings.market_caps:
        with _about(settings, "market_caps") as series:
            market = joins.with_market_caps(market, cap_quotes(series, settings, frames), dated)
    if settings.benchmark_weights == "market_caps":
        market = joins.with_cap_weights(market, dated)
    elif settings.benchmark_weights:
        with _about(settings, "benchmark_weights") as series:
            market = joins.with_listed_weights(market, dated_weights(series.source, series), dated)
    if settings.benchmark_weights and not settings.benchmark:
        name = "Cap-weighted" if settings.benchmark_weights == "market_caps" else "Benchmark"
        market = joins.with_weighted_benchmark(market, name, dated, settings.delisting_return)
    elif settings.benchmark or settings.sample:
        with _about(settings, "benchmark", SAMPLE_BENCHMARK) as series:
            name, growth = benchmark_growth(series_quotes(series, whole, settings, yahoo), series)
            market = joins.with_benchmark(market, name, growth, dated, reported_at or "monthly")
    if settings.risk_free or settings.sample:
        with _about(settings, "risk_free", SAMPLE_RISK_FREE) as series:
            growth = constant_rate(series.source) or risk_free_growth(
                series_quotes(series, whole, settings, yahoo), series
            )
            market = joins.with_risk_free(market, growth, dated)
    if settings.factors:
        with _about(settings, "factors") as series:
            growths = factor_growths(read_quotes(series.source, None, series), series)
            market = joins.with_factors(market, growths, dated)
    return market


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
    in_memory = [
        key for key in ("prices", "returns") if isinstance(keys.get(key), pd.DataFrame | pd.Series)
    ]
    frames = _frames(**{key: keys.pop(key) for key in in_memory})
    settings = DataSettings(**keys)
    yahoo = _yahoo(settings)
    if settings.risk_free and not frames and not any(getattr(settings, key) for key in SOURCES):
        return _earned(settings, yahoo)
    spells = spells_of("sp500") if settings.yahoo == "sp500" else []
    whole = _corrected(asset_quotes(settings, frames, None, spells, yahoo), settings)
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


def _market(
    whole: Quotes,
    settings: DataSettings,
    tickers: Sequence[str] | None,
    membership: Path | str | None,
) -> Market:
    """The assets' own quotes."""
    quotes, frequency = select(whole, settings, tickers)
    frame = without_closed_rows(quotes, frequency)
    listed = as_spelled_in(frame.columns, map(str, tickers or frame.columns))
    frame = frame[sorted(frame.columns[~np.isnan(frame.to_numpy()).all(axis=0)])]
    values, delisted = _ended(frame, quotes)
    # A holiday at the end shows that its period is over.
    end = settings.end or (last if (last := quotes.frame.index[-1]) > frame.index[-1] else None)
    return Market(
        dates=pd.DatetimeIndex(frame.index),
        assets=tuple(frame.columns),
        values=values,
        kind=quotes.kind or "prices",
        frequency=frequency,
        delisted=delisted,
        user_rank=pd.Index(listed).unique().get_indexer(frame.columns),
        inputs=_inputs(settings, membership),
        end=pd.Timestamp(end) if end else None,
        source=quotes.source,
        limits=(*quotes.limits, *([] if membership or settings.sample else [SURVIVORSHIP])),
        notices=(*quotes.notices, *outdated(membership, frame.index[-1])),
    )


def _inputs(settings: DataSettings, membership: Path | str | None) -> tuple[Path, ...]:
    paths = [settings.prices, settings.returns, settings.corrections]
    paths += [Path(membership)] if membership and membership != "sp500" else []
    for key in BESIDE_THE_SOURCE:
        source = getattr(getattr(settings, key), "source", getattr(settings, key))
        if source and names_a_file(source):
            with _about(settings, key):
                paths += files_at(Path(source))
    return tuple(dict.fromkeys(file for path in paths if path for file in files_at(path)))


def _corrected(quotes: Quotes, settings: DataSettings) -> Quotes:
    return corrected(quotes, settings.corrections, settings) if settings.corrections else quotes


def _frames(prices: Any = None, returns: Any = None) -> dict[Kind, pd.DataFrame]:
    given: dict[Kind, Any] = {"prices": prices, "returns": returns}
    return {kind: frame for kind, frame in given.items() if frame is not None}


def _yahoo(settings: DataSettings, refresh: bool = False, session: Any = None) -> Yahoo:
    return Yahoo(settings.downloads or user_cache_path("backtester") / "yahoo", refresh, session)


@contextmanager
def _about(settings: DataSettings, key: str, default: str = "") -> Iterator[Series]:
    """One of the inputs beside the source. A fault in it is laid at its key."""
    given = getattr(settings, key) or default
    try:
        yield (given if isinstance(given, Series) else Series(source=given)).within(settings)
    except InputError as error:
        raise SettingError(str(error), ("data", key)) from None


def _earned(settings: DataSettings, yahoo: Yahoo) -> pd.DataFrame:
    with _about(settings, "risk_free") as series:
        quotes = series_quotes(series, None, settings, yahoo)
        growth = risk_free_growth(quotes, series)
    name = "RF" if "RF" in quotes.frame else quotes.frame.columns[0]
    days = period_ends(growth.days, growth.frequency)
    earned = rows.simple_returns(frame_of(growth.levels[:, None], days, [name]))
    if growth.frequency == "daily":
        earned = earned.loc[: quotes.frame.index[-1]]
    return rows.between(earned, growth.frequency, settings.start, settings.end)


def _ended(frame: pd.DataFrame, quotes: Quotes) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """The values, with none after −100% or a delisting return, and which assets have one."""
    values = np.array(frame.to_numpy(), order="C")
    final = values == -1
    for asset, day in quotes.delistings.items():
        if asset in frame and quotes.frame.index[0] <= day <= frame.index[-1]:
            final[frame.index.searchsorted(day), frame.columns.get_loc(asset)] = True
    delisted = final.any(axis=0)
    for column in np.flatnonzero(delisted):
        later = values[final[:, column].argmax() + 1 :, column]
        if not np.isnan(later).all():
            quotes.notices.append(
                f"{frame.columns[column]} has returns after its end, which were left out."
            )
        later[:] = np.nan
    return values, delisted

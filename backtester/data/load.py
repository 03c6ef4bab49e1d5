"""From settings to a market."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from platformdirs import user_cache_path

from backtester.data import rows
from backtester.data.calendar import as_days
from backtester.data.market import FINEST_FIRST, Frequency, Market
from backtester.data.membership import SURVIVORSHIP, Spell, members_on, spells_of
from backtester.data.reading.quotes import Kind, Quotes, frame_of
from backtester.data.reference import benchmark_growth, constant_rate, risk_free_growth
from backtester.data.selection import select
from backtester.data.series import Growth
from backtester.data.settings import SOURCES, DataSettings, Series
from backtester.data.sources import SAMPLE_BENCHMARK, SAMPLE_RISK_FREE, asset_quotes, series_quotes
from backtester.data.yahoo import Yahoo
from backtester.errors import InputError
from backtester.settings import SettingError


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
        settings = settings.model_copy(update=dict.fromkeys(SOURCES))
    membership = membership or ("sp500" if settings.yahoo == "sp500" else None)
    spells = spells_of(membership) if membership else []
    yahoo = _yahoo(settings, refresh, session)
    whole = asset_quotes(settings, frames, tickers, spells, yahoo)
    quotes, frequency = select(whole, settings, tickers)
    kind: Kind = quotes.kind or "prices"
    frame = quotes.frame.loc[:, quotes.frame.notna().any()].sort_index(axis=1)
    frame = rows.one_per_period(rows.without_blank_rows(frame, frequency), kind, frequency)
    values, delisted = _ended(frame, quotes)
    market = Market(
        dates=frame.index,
        assets=tuple(frame.columns),
        values=values,
        kind=kind,
        frequency=frequency,
        delisted=delisted,
        end=pd.Timestamp(settings.end) if settings.end else None,
        source=quotes.source,
        limits=(*quotes.limits, *([] if spells or settings.sample else [SURVIVORSHIP])),
        notices=tuple(quotes.notices),
    )
    if spells:
        market = _with_members(market, frame, spells)
    if benchmark := settings.benchmark or (settings.sample and SAMPLE_BENCHMARK):
        with _about("benchmark", benchmark) as series:
            name, growth = benchmark_growth(series_quotes(series, whole, yahoo), series)
            coarsest = max(reported_at or "monthly", frequency, key=FINEST_FIRST.index)
            if FINEST_FIRST.index(growth.frequency) > FINEST_FIRST.index(coarsest):
                raise InputError(
                    f"{name} is {growth.frequency}, coarser than the {coarsest} window. Give a "
                    "finer series."
                )
            market = _with_series(replace(market, benchmark_name=name), "benchmark", growth)
    if risk_free := settings.risk_free or (settings.sample and SAMPLE_RISK_FREE):
        with _about("risk_free", risk_free) as series:
            growth = constant_rate(series.source) or risk_free_growth(
                series_quotes(series, whole, yahoo), series
            )
            market = _with_series(market, "risk_free", growth)
    return market


def read_returns(**keys: Any) -> pd.DataFrame:
    """Simple returns, dates by assets, from the keys of a config's ``data`` block.

    ``prices`` and ``returns`` may be DataFrames. A missing quote is NaN, and the next price
    carries the whole move. With ``risk_free`` alone, the result is what that rate earned.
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
    quotes, _ = select(asset_quotes(settings, frames, None, spells, yahoo), settings, None)
    for notice in quotes.notices:
        logging.getLogger("backtester").warning(notice)
    return rows.simple_returns(quotes.frame) if quotes.kind == "prices" else quotes.frame


def _frames(prices: Any = None, returns: Any = None) -> dict[Kind, pd.DataFrame]:
    given: dict[Kind, Any] = {"prices": prices, "returns": returns}
    return {kind: frame for kind, frame in given.items() if frame is not None}


def _yahoo(settings: DataSettings, refresh: bool = False, session: Any = None) -> Yahoo:
    return Yahoo(settings.downloads or user_cache_path("backtester") / "yahoo", refresh, session)


@contextmanager
def _about(key: str, given: str | Series) -> Iterator[Series]:
    try:
        yield given if isinstance(given, Series) else Series(source=given)
    except InputError as error:
        raise SettingError(str(error), ("data", key)) from None


def _earned(settings: DataSettings, yahoo: Yahoo) -> pd.DataFrame:
    with _about("risk_free", settings.risk_free or "") as series:
        quotes = series_quotes(series, None, yahoo)
        growth = risk_free_growth(quotes, series)
    name = "RF" if "RF" in quotes.frame else quotes.frame.columns[0]
    earned = rows.simple_returns(frame_of(growth.levels[:, None], growth.days, [name]))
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


def _with_members(market: Market, frame: pd.DataFrame, spells: list[Spell]) -> Market:
    members, limits = members_on(frame, market.frequency, spells)
    first = members.any(axis=1).argmax()
    notices = (
        [
            f"The membership begins on {market.dates[first]:%Y-%m-%d}, and nothing can be bought "
            "before."
        ]
        if first
        else []
    )
    return replace(
        market,
        members=members,
        limits=(*market.limits, *limits),
        notices=(*market.notices, *notices),
    )


def _with_series(market: Market, key: str, growth: Growth) -> Market:
    returns = growth.returns_on(as_days(market.dates), market.frequency)
    if market.kind == "prices":
        returns[0] = np.nan
    unknown = market.dates[1:][np.isnan(returns[1:])]
    if np.isnan(returns).all():
        raise InputError(
            f"it runs from {growth.days[0]} to {growth.days[-1]}, outside the data's dates. Give "
            "one that overlaps them."
        )
    notices = (
        [
            f"data.{key} is unknown on {len(unknown)} dates from {unknown[0]:%Y-%m-%d} to "
            f"{unknown[-1]:%Y-%m-%d}."
        ]
        if len(unknown)
        else []
    )
    changes: dict[str, Any] = {key: returns, "notices": (*market.notices, *notices)}
    return replace(market, **changes)

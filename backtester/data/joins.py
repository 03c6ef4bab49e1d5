"""The inputs beside the assets' quotes, matched to a market's rows."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from backtester.data import index_weights
from backtester.data.calendar import Dated, as_days, closing_days, dated_early
from backtester.data.checks import refuse_faults, wrong_cells
from backtester.data.market import FINEST_FIRST, Frequency, Market
from backtester.data.membership import Spell, members_on
from backtester.data.reading.quotes import Quotes
from backtester.data.series import Growth
from backtester.errors import InputError
from backtester.settings import some

Joined = TypeVar("Joined", bound=NDArray[Any])


def with_members(market: Market, spells: list[Spell], dated: Dated | None) -> Market:
    frame = pd.DataFrame(market.values, market.dates, list(market.assets), copy=False)
    limits: dict[Dated, list[str]] = {}

    def join(meaning: Dated) -> NDArray[np.bool_]:
        by_day = meaning == "day" and _is_early(market)
        members, limits[meaning] = members_on(
            frame, "daily" if by_day else market.frequency, spells
        )
        return members

    members = _however_dated(join, dated, _is_early(market), "the membership")
    market = replace(market, members=members, limits=(*market.limits, *limits[dated or "period"]))
    if first := members.any(axis=1).argmax():
        began = f"{market.dates[first]:%Y-%m-%d}"
        return _noting(
            market, f"The membership begins on {began}, and nothing can be bought before."
        )
    return market


def with_benchmark(
    market: Market, name: str, growth: Growth, dated: Dated | None, coarsest: Frequency
) -> Market:
    if FINEST_FIRST.index(growth.frequency) > max(
        map(FINEST_FIRST.index, (coarsest, market.frequency))
    ):
        raise InputError(
            f"{name} is {growth.frequency}, coarser than the {coarsest} window. Give a finer one."
        )
    returns = _returns(market, growth, dated, "the benchmark")
    return _with_benchmark(market, name, returns, growth.frequency)


def with_risk_free(market: Market, growth: Growth, dated: Dated | None) -> Market:
    # A rate is much the same a period later, so that is no reason to ask.
    returns = _returns(market, growth, dated or "period", "the rate")
    return _noting_unknown(replace(market, risk_free=returns), "risk_free", returns)


def with_factors(market: Market, growths: dict[str, Growth], dated: Dated | None) -> Market:
    returns = {name: _returns(market, each, dated, "the factors") for name, each in growths.items()}
    factors = pd.DataFrame(returns, market.dates)
    frequency = max([each.frequency for each in growths.values()], key=FINEST_FIRST.index)
    market = replace(market, factors=factors, factors_frequency=frequency)
    return _noting_unknown(market, "factors", factors.to_numpy().sum(axis=1))


def with_market_caps(market: Market, quotes: Quotes, dated: Dated | None) -> Market:
    frame = index_weights.respelled(quotes.frame, market.assets, quotes.source)
    quotes = replace(quotes, frame=frame.loc[:, frame.columns.isin(market.assets)])
    values = quotes.frame.to_numpy()
    wrong = (values < 0) | np.isinf(values)
    refuse_faults(quotes, wrong_cells(quotes, wrong, "a market cap must be positive and finite"))
    known = quotes.frame.mask(values == 0)
    caps = _however_dated(
        lambda meaning: index_weights.last_known(known, market.assets, _closes(market, meaning)),
        dated,
        _is_early(market),
        "the market caps",
    )
    lacking = np.array(market.assets)[np.isnan(caps[-1])]
    if len(lacking) == len(market.assets):
        raise InputError(
            f"{quotes.source} has no market cap up to {market.dates[-1]:%Y-%m-%d}. "
            "Give earlier ones."
        )
    market = replace(
        market, market_caps=caps, notices=tuple(dict.fromkeys([*market.notices, *quotes.notices]))
    )
    return (
        _noting(market, f"data.market_caps has none for {some(lacking)}.")
        if len(lacking)
        else market
    )


def with_cap_weights(market: Market, dated: Dated | None) -> Market:
    assert market.market_caps is not None
    weights = index_weights.cap_weights(market, market.market_caps, _closes(market, dated))
    return replace(market, benchmark_weights=weights)


def with_listed_weights(market: Market, quotes: Quotes, dated: Dated | None) -> Market:
    frame = index_weights.respelled(quotes.frame, market.assets, quotes.source)
    lists = index_weights.whole_lists(frame, quotes.source)
    weights = _however_dated(
        lambda meaning: index_weights.drifted(market, lists, _closes(market, meaning)),
        dated,
        _is_early(market),
        "the benchmark's weights",
    )
    if not weights.any():
        raise InputError(
            f"{quotes.source} begins on {lists.index[0]:%Y-%m-%d}, after the data. "
            "Give earlier weights."
        )
    market = replace(market, benchmark_weights=weights, notices=(*market.notices, *quotes.notices))
    absent = lists.loc[:, ~lists.columns.isin(market.assets) & lists.any()]
    if absent.empty:
        return market
    return _noting(
        market,
        f"The data lack members that make up to {absent.sum(axis=1).max():.1%} of the benchmark: "
        f"{some(absent.max().sort_values(ascending=False).index)}.",
    )


def with_weighted_benchmark(
    market: Market, name: str, dated: Dated | None, delisting_return: float
) -> Market:
    returns = index_weights.benchmark_returns(market, _closes(market, dated), delisting_return)
    return _with_benchmark(market, name, returns, market.frequency)


def _with_benchmark(
    market: Market, name: str, returns: NDArray[np.float64], frequency: Frequency
) -> Market:
    market = replace(market, benchmark=returns, benchmark_name=name, benchmark_frequency=frequency)
    return _noting_unknown(market, "benchmark", returns)


def _returns(market: Market, growth: Growth, dated: Dated | None, what: str) -> NDArray[np.float64]:
    if (market.frequency, growth.frequency, growth.accrues) == ("weekly", "monthly", "never"):
        raise InputError(
            "it is monthly, and the data's weeks do not add up to months. "
            "Give a weekly or daily series."
        )
    days = as_days(market.dates)
    is_early = _is_early(market) or dated_early(growth.days, growth.frequency)

    def join(meaning: Dated) -> NDArray[np.float64]:
        returns = growth.returns_on(days, market.frequency, meaning)
        if market.kind == "prices":
            returns[0] = np.nan
        return returns

    returns = _however_dated(join, dated, is_early, what)
    if np.isnan(returns).all():
        raise InputError(
            f"it runs from {growth.days[0]} to {growth.days[-1]}, and none of its periods matches "
            "one of the data's. Give one that overlaps them, best of all a daily one."
        )
    return returns


def _however_dated(
    join: Callable[[Dated], Joined], dated: Dated | None, is_early: bool, what: str
) -> Joined:
    """The join, unless it depends on what a date means and the user has not said."""
    joined = join(dated or "period")
    if is_early and not dated and not np.allclose(joined[1:], join("day")[1:], equal_nan=True):
        raise InputError(
            f"weekly or monthly rows are dated before their period ends, so matching {what} could "
            "put it a period out of step. Set data.dated to day if a row is the close of its "
            "date, or to period if it stands for the whole week or month, as in Yahoo's files."
        )
    return joined


def _is_early(market: Market) -> bool:
    return dated_early(as_days(market.dates), market.frequency)


def _closes(market: Market, dated: Dated | None) -> NDArray[np.datetime64]:
    return closing_days(as_days(market.dates), market.frequency, dated)


def _noting(market: Market, notice: str) -> Market:
    return replace(market, notices=(*market.notices, notice))


def _noting_unknown(market: Market, key: str, returns: NDArray[np.float64]) -> Market:
    if not len(unknown := market.dates[1:][np.isnan(returns[1:])]):
        return market
    return _noting(
        market,
        f"data.{key} is unknown on {len(unknown)} dates from {unknown[0]:%Y-%m-%d} to "
        f"{unknown[-1]:%Y-%m-%d}.",
    )

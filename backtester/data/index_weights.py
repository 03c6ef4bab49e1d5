"""Market caps and a benchmark's weights on a market's rows, as known at each close."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from backtester.data.calendar import LONGEST_HOLIDAY, Days, as_days
from backtester.data.market import Market
from backtester.data.series import LONGEST_GAP
from backtester.data.tickers import as_spelled_in
from backtester.errors import InputError
from backtester.settings import some

Panel = NDArray[np.float64]

ROUNDING = 0.02
"""A list of weights that adds up to within this of 1 is the whole benchmark."""


def respelled(frame: pd.DataFrame, assets: tuple[str, ...], source: str) -> pd.DataFrame:
    """The frame with its tickers as the data spell them."""
    names = pd.Index(as_spelled_in(assets, frame.columns))
    if not names.isin(assets).any():
        raise InputError(
            f"{source} has none of the data's assets. It has {some(frame, 3)}; spell them as the "
            f"data do ({some(assets, 3)})."
        )
    frame = frame.set_axis(names, axis=1)
    return frame.T.groupby(level=0).first().T if names.has_duplicates else frame


def last_known(frame: pd.DataFrame, assets: tuple[str, ...], closes: Days) -> Panel:
    rows = np.searchsorted(as_days(frame.index), closes, side="right") - 1
    values = frame.reindex(columns=list(assets)).ffill().to_numpy()[rows]
    values[rows < 0] = np.nan
    return values


def cap_weights(market: Market, caps: Panel, closes: Days) -> Panel:
    held = _alive(market, closes) & (True if market.members is None else market.members)
    return _scaled(np.where(held, np.nan_to_num(caps), 0), 1)


def whole_lists(weights: pd.DataFrame, source: str) -> pd.DataFrame:
    """A benchmark's lists, with 0 for a member that is not on one, and without rounding errors."""
    # A fund's list often has a little negative cash.
    weights = weights.mask((weights < 0) & (weights > -ROUNDING / 2)).fillna(0)
    sums = weights.sum(axis=1)
    for day in sums.index[(sums > 1 + ROUNDING) | (weights < 0).any(axis=1)]:
        least = weights.loc[day]
        cause = f"add up to {sums[day]:.1%}" if least.min() >= 0 else f"short {least.idxmin()}"
        raise InputError(
            f"{source}: the weights of {day:%Y-%m-%d} {cause}. Give weights from 0 to 100% in all."
        )
    return weights.div(sums.where(sums >= 1 - ROUNDING, 1), axis=0)


def drifted(market: Market, lists: pd.DataFrame, closes: Days) -> Panel:
    """Each list from its date on, moving with prices. Members outside the data keep their share."""
    days = as_days(lists.index)
    latest = np.searchsorted(days, closes, side="right") - 1
    first = np.searchsorted(closes, days).clip(max=len(closes) - 1)
    # A list dated on a weekend or a holiday was drawn up at the close before.
    before = np.searchsorted(closes, days, side="right") - 1
    base = np.where((before >= 0) & (days - closes[before] <= LONGEST_HOLIDAY), before, first)
    listed = lists.reindex(columns=list(market.assets), fill_value=0.0).to_numpy()
    levels = _levels(market)
    units = np.divide(listed, levels[base], out=np.zeros(listed.shape), where=levels[base] > 0)
    alive = _alive(market, closes)
    unlisted = ~np.logical_or.accumulate(alive, axis=0)
    total = (listed[latest] * ~unlisted).sum(axis=1, keepdims=True) * (latest >= 0)[:, None]
    return _scaled(units[latest] * levels * alive, total)


def benchmark_returns(market: Market, closes: Days, delisting_return: float) -> Panel:
    """By row: the return of the weights of the row before, or NaN if there were none."""
    weights, levels = market.benchmark_weights, _levels(market)
    assert weights is not None
    growth = np.divide(
        levels[1:], levels[:-1], out=np.ones(weights[1:].shape), where=weights[:-1] > 0
    )
    if delisting_return:
        # An asset that ends on a quote has the vendor's delisting return in that quote.
        growth[(~_alive(market, closes) & np.isnan(market.values))[1:]] *= 1 + delisting_return
    total = weights[:-1].sum(axis=1)
    earned = np.einsum("ij,ij->i", weights[:-1], growth) / np.where(total > 0, total, np.nan)
    return np.asarray(np.append(np.nan, earned - 1), float)


def _levels(market: Market) -> Panel:
    """What each asset was worth. It stands still before its first quote and in a gap."""
    if market.kind == "prices":
        return pd.DataFrame(market.values).ffill().bfill().to_numpy()
    return np.asarray(np.cumprod(1 + np.nan_to_num(market.values), axis=0), float)


def _alive(market: Market, closes: Days) -> NDArray[np.bool_]:
    """Quoted lately, and not ended by a delisting return."""
    rows = np.arange(len(closes), dtype=np.int32)[:, None]
    last_quote = np.maximum.accumulate(np.where(np.isnan(market.values), -1, rows), axis=0)
    recent = last_quote >= np.searchsorted(closes, closes - LONGEST_GAP)[:, None]
    return np.asarray(recent & ~(market.delisted & (rows >= last_quote[-1])))


def _scaled(amounts: Panel, total: Panel | float) -> Panel:
    sums = amounts.sum(axis=1, keepdims=True)
    return amounts * (total / np.where(sums > 0, sums, np.inf))

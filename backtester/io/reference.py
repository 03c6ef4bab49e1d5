"""The benchmark and the factors: what their numbers are, and what they earned."""

from dataclasses import replace

import pandas as pd

from backtester.data.growth import Growth
from backtester.data.market import Frequency
from backtester.errors import InputError
from backtester.io.checks import (
    check_prices,
    check_returns,
    frequency_of,
    looks_like_returns,
    refuse_faults,
)
from backtester.io.quotes import Quotes
from backtester.io.settings import Series
from backtester.io.units import typical_size
from backtester.io.vendors.labels import fold
from backtester.settings import some


def benchmark_growth(quotes: Quotes, series: Series) -> tuple[str, Growth]:
    if {"Mkt-RF", "RF"} <= set(quotes.frame):
        quotes = replace(
            quotes, frame=(quotes.frame["Mkt-RF"] + quotes.frame["RF"]).to_frame("Market")
        )
    values, frequency = only_column(quotes, series)
    return str(values.name), _growths(replace(quotes, frame=values.to_frame()), frequency, series)[
        0
    ]


def factor_growths(quotes: Quotes, series: Series) -> dict[str, Growth]:
    frame = quotes.frame[[name for name in quotes.frame if fold(name) != "rf"]]
    quotes = replace(quotes, frame=frame)
    refuse_faults(quotes, {})
    if (frame := frame.dropna(how="all", axis=1)).empty:
        raise InputError(f"{quotes.source} has no factor. Give a column of returns for each.")
    growths = _growths(replace(quotes, frame=frame), frequency_of(frame, quotes.source), series)
    return dict(zip(frame, growths, strict=True))


def _growths(quotes: Quotes, frequency: Frequency, series: Series) -> list[Growth]:
    """Of each column of prices or returns."""
    numbers, holds = quotes.frame.to_numpy(), series.holds or quotes.kind
    if holds not in ("prices", "returns", None):
        raise InputError("it must hold prices or returns. Name a rate under risk_free.")
    if not holds and (series.unit or looks_like_returns(numbers) or typical_size(numbers) < 0.1):
        holds = "returns"
    if holds == "returns":
        check_returns(quotes, frequency, series)
    else:
        check_prices(quotes)
    of = Growth.of_returns if holds == "returns" else Growth.of_prices
    return [of(column, frequency, series.settling("dated")) for _, column in quotes.frame.items()]


def only_column(
    quotes: Quotes, series: Series, usual: str | None = None
) -> tuple[pd.Series, Frequency]:
    frame = quotes.frame[[usual]] if usual in quotes.frame else quotes.frame
    if frame.shape[1] != 1:
        raise InputError(
            f"{quotes.source} has several series. "
            + series.remedy("column", f"one of {some(frame)}")
        )
    refuse_faults(replace(quotes, frame=frame), {})
    frame = frame.dropna()
    return frame.iloc[:, 0], frequency_of(frame, quotes.source)

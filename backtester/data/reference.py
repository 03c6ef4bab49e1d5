"""The benchmark and the risk-free rate: what their numbers are, and what they earned."""

import re
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from backtester.data.calendar import DAY, as_days, period_ends
from backtester.data.checks import (
    ROWS_A_YEAR,
    check_prices,
    check_returns,
    frequency_of,
    looks_like_returns,
)
from backtester.data.market import Frequency
from backtester.data.reading import vendors
from backtester.data.reading.quotes import Quotes, typical_size
from backtester.data.series import Growth
from backtester.data.settings import Series
from backtester.errors import InputError
from backtester.settings import some

DAYS_A_YEAR = 365
LEAST_PEAK_RATE, HIGHEST_MEAN_RATE, HIGHEST_RATE = 0.0003, 0.15, 0.3
"""Bounds on a believable annual rate. They only rule out readings of a file without a unit."""


def benchmark_growth(quotes: Quotes, series: Series) -> tuple[str, Growth]:
    if {"Mkt-RF", "RF"} <= set(quotes.frame):
        quotes = replace(
            quotes, frame=(quotes.frame["Mkt-RF"] + quotes.frame["RF"]).to_frame("Market")
        )
    values, frequency = _only_column(quotes, series)
    quotes = replace(quotes, frame=values.to_frame())
    numbers = values.to_numpy()
    holds = series.holds or quotes.kind
    if holds == "annual_rate":
        raise InputError("a benchmark holds prices or returns. Name a rate under risk_free.")
    if holds == "returns" or (
        not holds and (looks_like_returns(numbers) or typical_size(numbers) < 0.1)
    ):
        check_returns(quotes, frequency, series)
        return str(values.name), Growth.of_returns(values, frequency)
    check_prices(quotes)
    return str(values.name), Growth.of_prices(values, frequency)


def constant_rate(text: str) -> Growth | None:
    """The growth at an annual rate written as 0.02 or 2%, if the text is one."""
    if not (match := re.fullmatch(r"(-?\d*\.?\d+) ?(%?)", text)):
        return None
    rate = float(match[1]) / (100 if match[2] else 1)
    if abs(rate) > HIGHEST_RATE:
        raise InputError(f"{text} would be {rate:.0%} a year. Write 2% as 0.02 or 2%.")
    days = np.arange("1700", "2200", dtype="datetime64[M]").astype("datetime64[D]") - DAY
    return Growth(days, np.cumprod(np.full(len(days), 1 + rate / 12)), "monthly", "on weekdays")


def risk_free_growth(quotes: Quotes, series: Series) -> Growth:
    values, frequency = _only_column(quotes, series, "RF")
    if not np.isfinite(values).all():
        raise InputError(
            f"{quotes.source} has an infinite value on {values.abs().idxmax():%Y-%m-%d}. Correct "
            "it."
        )
    holds, unit = _meaning(quotes, values, frequency, series)
    if holds == "prices":
        check_prices(replace(quotes, frame=values.to_frame()))
        return Growth.of_prices(values, frequency)
    values = values / unit
    if (mean := _annual(values, holds, frequency).abs().mean()) > 1:
        raise InputError(
            f"{quotes.source} would pay {mean:.0%} a year. "
            + series.remedy("unit", "percent, and check holds")
        )
    if holds == "returns":
        return replace(Growth.of_returns(values, frequency), accrues="on weekdays")
    return _interest(values, frequency)


def _interest(rates: pd.Series, frequency: Frequency) -> Growth:
    """Each period earns the rate quoted in the one before, so the last quote reaches ahead."""
    quoted = Growth.of_prices(rates, frequency)
    days = np.append(quoted.days, period_ends(quoted.days[-1:] + DAY, frequency))
    months = np.diff(days.astype("datetime64[M]")).astype(int)
    years = months / 12 if frequency == "monthly" else np.diff(days).astype(int) / DAYS_A_YEAR
    levels = np.cumprod(np.append(1.0, 1 + quoted.levels * years))
    return Growth(days, levels, frequency, "on weekdays" if frequency == "monthly" else "every day")


def _only_column(
    quotes: Quotes, series: Series, usual: str | None = None
) -> tuple[pd.Series, Frequency]:
    frame = quotes.frame[[usual]] if usual in quotes.frame else quotes.frame
    if frame.shape[1] != 1:
        raise InputError(
            f"{quotes.source} has several series. "
            + series.remedy("column", f"one of {some(frame)}")
        )
    frame = frame.dropna()
    return frame.iloc[:, 0], frequency_of(frame, quotes.source)


def _annual(values: pd.Series, holds: str, frequency: Frequency) -> pd.Series:
    if holds == "prices":
        years = (as_days(values.index)[-1] - as_days(values.index)[0]).astype(int) / DAYS_A_YEAR
        smooth = (values > 0).all() and values.pct_change().std() * ROWS_A_YEAR[
            frequency
        ] ** 0.5 < 0.03
        return pd.Series([np.log(values.iloc[-1] / values.iloc[0]) / years if smooth else np.inf])
    return values * (ROWS_A_YEAR[frequency] if holds == "returns" else 1)


def _meaning(
    quotes: Quotes, values: pd.Series, frequency: Frequency, series: Series
) -> tuple[str, int]:
    """What the numbers are, and what to divide them by: the one reading that is believable."""
    names = [str(values.name), *quotes.fields]
    if not series.holds and any(vendors.YIELDS.fullmatch(name) for name in names):
        return "annual_rate", 1 if quotes.in_decimals else 100
    kinds = [series.holds] if series.holds else ["annual_rate", "returns", "prices"]
    readings = [
        each
        for each in product(kinds, [1] if quotes.in_decimals else [1, 100])
        if each != ("prices", 100)
    ]
    if len(readings) == 1 or not values.any():
        return readings[0]

    def believable(holds: str, unit: int) -> bool:
        rates = _annual(values / unit, holds, frequency)
        return (
            LEAST_PEAK_RATE <= rates.abs().max() <= HIGHEST_RATE
            and rates.mean() <= HIGHEST_MEAN_RATE
        )

    possible = [each for each in readings if believable(*each)]
    if quotes.kind == "returns" and quotes.in_decimals and values.name == "RF":
        return "returns", 1
    if ("returns", 1) in possible and (quotes.kind == "returns" or vendors.fold(names[0]) == "rf"):
        return "returns", 1
    if ("prices", 1) in possible and quotes.fields:
        return "prices", 1
    if len(possible) == 1:
        return possible[0]
    if len({holds for holds, _ in possible or readings}) == 1:
        raise InputError(
            f"{quotes.source} may be in percent or in decimals. "
            + series.remedy("unit", "percent or decimal")
        )
    raise InputError(
        f"{quotes.source} may hold an annual rate or each period's return. "
        + series.remedy("holds", "annual_rate, returns or prices")
    )

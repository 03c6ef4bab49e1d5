"""The risk-free rate: what its numbers are, and what it earned."""

import re
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from backtester.data.calendar import DAY, ROWS_A_YEAR, as_days, period_ends
from backtester.data.growth import Growth
from backtester.data.market import Frequency
from backtester.errors import InputError
from backtester.io.checks import check_prices
from backtester.io.numbers import says_percent
from backtester.io.quotes import Quotes
from backtester.io.reference import only_column
from backtester.io.settings import Series
from backtester.io.vendors import labels as vendors

DAYS_A_YEAR = 365
BILL_DAYS, DISCOUNT_YEAR = 91, 360
LEAST_PEAK_RATE, HIGHEST_MEAN_RATE, HIGHEST_RATE = 0.0003, 0.15, 0.3
"""Bounds on a believable annual rate. They only rule out readings of a file without a unit."""
HIGHEST_USUAL_RATE, USUAL_STEP = 0.07, 0.009


def constant_rate(text: str) -> Growth | None:
    """The growth at an annual rate written as 0.02 or 2%, if the text is one."""
    if not (match := re.fullmatch(r"(-?\d*\.?\d+) ?(%?)", text)):
        return None
    rate = float(match[1]) / (100 if match[2] else 1)
    if rate <= -1 or rate > (2 if match[2] else HIGHEST_RATE):
        raise InputError(f"{text} would be {rate:.0%} a year. Write the rate with its sign, as 2%.")
    days = np.arange("1700", "2200", dtype="datetime64[M]").astype("datetime64[D]") - DAY
    return Growth(days, np.cumprod(np.full(len(days), 1 + rate / 12)), "monthly", "on weekdays")


def risk_free_growth(quotes: Quotes, series: Series) -> Growth:
    values, frequency = only_column(quotes, series, "RF")
    if not np.isfinite(values).all():
        raise InputError(
            f"{quotes.source} has an infinite value on {values.abs().idxmax():%Y-%m-%d}. Correct "
            "it."
        )
    if values.name in quotes.signed:
        quotes = replace(quotes, in_decimals=True)
    holds, unit = _meaning(quotes, values, frequency, series)
    if holds == "prices":
        check_prices(replace(quotes, frame=values.to_frame()))
        return Growth.of_prices(values, frequency, series.settling("dated"))
    values = values / unit
    if (mean := _annual(values, holds, frequency).abs().mean()) > 1:
        raise InputError(
            f"{quotes.source} would pay {mean:.0%} a year. "
            + series.remedy("unit", "percent, and check holds")
        )
    if holds == "returns":
        return replace(
            Growth.of_returns(values, frequency, series.settling("dated")), accrues="on weekdays"
        )
    return _interest(values, frequency, holds == "discount_rate")


def _interest(rates: pd.Series, frequency: Frequency, is_discount: bool) -> Growth:
    """Each period earns the rate quoted in the one before, so the last quote reaches ahead."""
    quoted = Growth.of_prices(rates, frequency, None)
    days = period_ends(quoted.days, frequency)
    days = np.append(days, period_ends(days[-1:] + DAY, frequency))
    months = np.diff(days.astype("datetime64[M]")).astype(int)
    years = months / 12 if frequency == "monthly" else np.diff(days).astype(int) / DAYS_A_YEAR
    growth = 1 + quoted.levels * years
    if is_discount:
        price = 1 - quoted.levels * BILL_DAYS / DISCOUNT_YEAR
        growth = price ** (-years * DAYS_A_YEAR / BILL_DAYS)
    levels = np.cumprod(np.append(1.0, growth))
    return Growth(days, levels, frequency, "on weekdays" if frequency == "monthly" else "every day")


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
    named = _named(quotes, str(values.name))
    rate = named if named == "discount_rate" else "annual_rate"
    kinds = [series.holds] if series.holds else [rate, "returns", "prices"]
    in_percent = any(map(says_percent, [str(values.name), *quotes.fields]))
    units = [1] if quotes.in_decimals else [100] if in_percent else [1, 100]
    readings = [each for each in product(kinds, units) if each != ("prices", 100)]
    if len(readings) < 2 or not values.any():
        return readings[0] if readings else ("prices", 1)
    possible = [each for each in readings if _believable(values / each[1], each[0], frequency)]
    if named in kinds:
        possible = _as_named(named, values, frequency, possible, units) or possible
    if len(possible) == 1:
        return possible[0]
    if len({holds for holds, _ in possible or readings}) == 1:
        raise InputError(
            f"{quotes.source} may be in percent or in decimals. "
            + series.remedy("unit", "percent or decimal")
        )
    raise InputError(
        f"{quotes.source} may hold an annual rate or each period's return. "
        + series.remedy("holds", "annual_rate, discount_rate, returns or prices")
    )


def _named(quotes: Quotes, name: str) -> str:
    """What a series' name, or the place where it stands, suggests that it holds."""
    if any(map(vendors.DISCOUNT_RATES.fullmatch, [name, *quotes.fields])):
        return "discount_rate"
    if any(map(vendors.YIELDS.fullmatch, [name, *quotes.fields])):
        return "annual_rate"
    if quotes.kind == "returns" or vendors.fold(name) == "rf":
        return "returns"
    return "prices" if quotes.fields else ""


def _believable(values: pd.Series, holds: str, frequency: Frequency) -> bool:
    rates = _annual(values, holds, frequency)
    return (
        LEAST_PEAK_RATE <= rates.abs().max() <= HIGHEST_RATE and rates.mean() <= HIGHEST_MEAN_RATE
    )


def _as_named(
    holds: str,
    values: pd.Series,
    frequency: Frequency,
    possible: list[tuple[str, int]],
    units: list[int],
) -> list[tuple[str, int]]:
    """The readings that agree with both the name and the numbers."""
    agreeing = [each for each in possible if each[0] == holds]
    if holds == "prices":
        return agreeing
    if units == [1]:
        is_contradicted = possible and not agreeing and values.name != "RF"
        return [] if is_contradicted else [(holds, 1)]
    # Vendors round a percentage to two or three places, which a decimal could not bear.
    places = 3 if holds == "returns" and frequency != "monthly" else 2
    is_rounded = np.allclose(values, values.round(places), rtol=0, atol=1e-7)
    if holds != "returns":
        is_percent = values.max() > HIGHEST_RATE or (is_rounded and values.nunique() > 2)
        if is_percent:
            return [(holds, 100)]
        # The name promises percent, so without that it says nothing.
        return agreeing if (holds, 100) in agreeing else []
    if (holds, 1) not in agreeing:
        return []
    # Percentages near zero, taken for decimals, are a rate that leaps about.
    rates = _annual(values, holds, frequency)
    is_usual = rates.mean() <= HIGHEST_USUAL_RATE and rates.diff().abs().median() <= USUAL_STEP
    return [(holds, 1)] if is_usual and not is_rounded else [(holds, 1), (holds, 100)]

"""The benchmark, the factors and the risk-free rate: what their numbers are, and their growth."""

import re
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from backtester.data import rows
from backtester.data.calendar import DAY, ROWS_A_YEAR, Frequency, as_days, period_ends
from backtester.data.growth import Growth
from backtester.errors import InputError
from backtester.io.checks import check_prices, check_returns, frequency_of, looks_like_returns
from backtester.io.frames import Quotes, frame_of
from backtester.io.numbers import says_percent, typical_size
from backtester.io.settings import DataSettings, Series
from backtester.io.vendors.labels import PRICES, ROLES, fold
from backtester.io.vendors.websites import published_rate
from backtester.settings import some

DAYS_A_YEAR, BILL_DAYS, DISCOUNT_YEAR = 365, 91, 360
LEAST_PEAK_RATE, HIGHEST_MEAN_RATE, HIGHEST_RATE = 0.0003, 0.15, 0.3
"""Bounds on a believable annual rate. They only rule out readings that the user left open."""
HIGHEST_USUAL_RATE, USUAL_STEP = 0.07, 0.009


def benchmark_growth(quotes: Quotes, series: Series) -> tuple[str, Growth]:
    if {"Mkt-RF", "RF"} <= set(frame := quotes.frame):
        quotes = replace(quotes, frame=(frame["Mkt-RF"] + frame["RF"]).to_frame("Market"))
    return _growths(_one_series(quotes, series), series).popitem()


def factor_growths(quotes: Quotes, series: Series) -> dict[str, Growth]:
    quotes = replace(quotes, frame=quotes.frame[[x for x in quotes.frame if fold(x) != "rf"]])
    quotes.refuse_faults()
    if (frame := quotes.frame.dropna(how="all", axis=1)).empty:
        raise InputError(f"{quotes.source} has no factor. Give a column of returns for each.")
    return _growths(replace(quotes, frame=frame), series)


def _growths(quotes: Quotes, series: Series) -> dict[str, Growth]:
    """The growth of each column, whether it holds prices or returns."""
    numbers, holds = quotes.frame.to_numpy(), series.holds or quotes.kind
    frequency = frequency_of(quotes.frame, quotes.source)
    if holds not in ("prices", "returns", None):
        raise InputError("it must hold prices or returns. Name a rate under risk_free.")
    if not holds and (series.unit or looks_like_returns(numbers) or typical_size(numbers) < 0.1):
        holds = "returns"
    if holds == "returns":
        check_returns(quotes, frequency, series)
    else:
        check_prices(quotes, series)
    of = Growth.of_returns if holds == "returns" else Growth.of_prices
    return {x: of(quotes.frame[x], frequency, series.settling("dated")) for x in quotes.frame}


def _one_series(quotes: Quotes, series: Series, usual: str | None = None) -> Quotes:
    """The only column, or the one with the usual name, without its blanks."""
    quotes = replace(quotes, frame=quotes.frame[[usual]]) if usual in quotes.frame else quotes
    if quotes.frame.shape[1] != 1:
        remedy = series.remedy("column", f"one of {some(quotes.frame)}")
        raise InputError(f"{quotes.source} has several series. {remedy}")
    quotes.refuse_faults()
    return replace(quotes, frame=quotes.frame.dropna())


def earned(quotes: Quotes, series: Series, settings: DataSettings) -> pd.DataFrame:
    """What a risk-free rate earned in each of its own periods from start to end."""
    growth = risk_free_growth(quotes, series)
    name = "RF" if "RF" in quotes.frame else quotes.frame.columns[0]
    days = period_ends(growth.days, growth.frequency)
    returns = rows.simple_returns(frame_of(growth.levels[:, None], days, [name]))
    returns = returns.loc[: quotes.frame.index[-1]] if growth.frequency == "daily" else returns
    return rows.between(returns, growth.frequency, settings.start, settings.end)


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
    quotes = _one_series(quotes, series, "RF")
    values, frequency = quotes.frame.iloc[:, 0], frequency_of(quotes.frame, quotes.source)
    for day in values.index[np.isinf(values)]:
        raise InputError(f"{quotes.source} has an infinite value on {day:%Y-%m-%d}. Correct it.")
    holds, divisor = _meaning(quotes, values, frequency, series)
    if holds == "prices":
        check_prices(quotes, series)
        return Growth.of_prices(values, frequency, series.settling("dated"))
    values = values / divisor
    if (mean := _annual(values, holds, frequency).abs().mean()) > 1:
        raise InputError(
            f"{quotes.source} would pay {mean:.0%} a year. "
            + series.remedy("unit", "percent, and check holds")
        )
    if holds == "returns":
        growth = Growth.of_returns(values, frequency, series.settling("dated"))
        return replace(growth, accrues="on weekdays")
    published = published_rate(str(values.name), *quotes.fields)
    year = published.days_a_year if published and published.holds == holds else DAYS_A_YEAR
    return _interest(values, frequency, holds, year)


def _interest(rates: pd.Series, frequency: Frequency, holds: str, days_a_year: int) -> Growth:
    """The growth at quoted rates. Each period earns the rate quoted in the one before."""
    quoted = Growth.of_prices(rates, frequency, None)
    days = period_ends(quoted.days, frequency)
    days = np.append(days, period_ends(days[-1:] + DAY, frequency))
    elapsed = np.diff(days).astype(float)
    if frequency == "monthly" and (holds == "discount_rate" or days_a_year == DAYS_A_YEAR):
        elapsed = np.diff(days.astype("datetime64[M]")).astype(float) * DAYS_A_YEAR / 12
    growth = 1 + quoted.levels * elapsed / days_a_year
    if holds == "discount_rate":
        growth = (1 - quoted.levels * BILL_DAYS / DISCOUNT_YEAR) ** (-elapsed / BILL_DAYS)
    levels = np.cumprod(np.append(1.0, growth))
    return Growth(days, levels, frequency, "on weekdays" if frequency == "monthly" else "every day")


def _meaning(
    quotes: Quotes, values: pd.Series, frequency: Frequency, series: Series
) -> tuple[str, int]:
    """What the numbers are, and what to divide them by.

    That is what the user or the series' publisher declares, or else the one believable reading.
    """
    name = str(values.name)
    divisors = [100] if any(map(says_percent, [name, *quotes.fields])) else [1, 100]
    divisors = [1] if quotes.in_decimals or name in quotes.with_percent_signs else divisors
    kinds: list[str] = [series.holds] if series.holds else ["annual_rate", "returns", "prices"]
    published = published_rate(name, *quotes.fields)
    if published and series.holds in (None, published.holds):
        if _as_published(values * 100 / divisors[-1]):
            return published.holds, divisors[-1]
        if len(divisors) > 1:
            raise _unit_in_doubt(quotes, series)
        kinds = [published.holds]
    readings = [each for each in product(kinds, divisors) if each != ("prices", 100)]
    if (series.holds and len(readings) < 2) or not values.any():
        return readings[0] if readings else ("prices", 1)
    possible = [each for each in readings if _believable(values / each[1], each[0], frequency)]
    says_returns = "returns" in kinds and (quotes.kind == "returns" or fold(name) == "rf")
    if divisors == [1]:
        fits = fold(name) == "rf" or ("returns", 1) in possible or not possible
    else:
        fits = ("returns", 1) in possible and _are_usual_returns(values, frequency)
    if says_returns and fits:
        return "returns", 1
    if ("prices", 1) in possible and (quotes.fields or ROLES.get(fold(name)) in PRICES):
        return "prices", 1
    if len(possible) == 1:
        return possible[0]
    if len(divisors) > 1 and (says_returns or len({x for x, _ in possible or readings}) == 1):
        raise _unit_in_doubt(quotes, series)
    raise InputError(
        f"{quotes.source} may hold an annual rate or each period's return. "
        + series.remedy("holds", "annual_rate, discount_rate, returns or prices")
    )


def _unit_in_doubt(quotes: Quotes, series: Series) -> InputError:
    cause = f"{quotes.source} may be in percent or in decimals. "
    return InputError(cause + series.remedy("unit", "percent or decimal"))


def _as_published(percentages: pd.Series) -> bool:
    """Whether they are too large to be decimals, or vary in steps of 0.01 as FRED's do."""
    is_rounded = np.allclose(percentages, percentages.round(2), rtol=0, atol=1e-7)
    return bool(percentages.max() > HIGHEST_RATE or (is_rounded and percentages.nunique() > 2))


def _are_usual_returns(values: pd.Series, frequency: Frequency) -> bool:
    """Whether they earn a low, steady rate as decimals. Small percentages would not."""
    rates = _annual(values, "returns", frequency)
    is_rounded = np.allclose(values, values.round(2 if frequency == "monthly" else 3), 0, 1e-7)
    is_steady = rates.diff().abs().median() <= USUAL_STEP
    return bool(rates.mean() <= HIGHEST_USUAL_RATE and is_steady and not is_rounded)


def _believable(values: pd.Series, holds: str, frequency: Frequency) -> bool:
    rates = _annual(values, holds, frequency)
    return (
        LEAST_PEAK_RATE <= rates.abs().max() <= HIGHEST_RATE and rates.mean() <= HIGHEST_MEAN_RATE
    )


def _annual(values: pd.Series, holds: str, frequency: Frequency) -> pd.Series:
    if holds != "prices":
        return values * (ROWS_A_YEAR[frequency] if holds == "returns" else 1)
    if (values <= 0).any() or not values.pct_change().std() * ROWS_A_YEAR[frequency] ** 0.5 < 0.03:
        return pd.Series([np.inf])
    years = np.ptp(as_days(values.index)).astype(int) / DAYS_A_YEAR
    return pd.Series([np.log(values.iloc[-1] / values.iloc[0]) / years])

"""What the numbers themselves say: their frequency, and whether they are what they claim to be."""

from itertools import permutations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from backtester.data.calendar import as_days
from backtester.data.market import Frequency
from backtester.data.reading.quotes import Quotes, typical_size
from backtester.data.settings import Reading
from backtester.errors import InputError
from backtester.settings import some

ROWS_A_YEAR = {"daily": 252, "weekly": 52, "monthly": 12}
LARGEST_TYPICAL_YEAR = 0.5
ENOUGH_VALUES = 30
MOST_FIELDS = 10


def frequency_of(frame: pd.DataFrame, source: str) -> Frequency:
    """From the best-quoted asset, since assets may date the same week differently."""
    days = as_days(frame.index)
    quoted = frame.iloc[:, frame.count().argmax()].notna().to_numpy()
    if len(days) < 2:
        raise InputError(
            f"{source} has fewer than two dates. Give a row for each day, week or month."
        )
    step = np.quantile(
        np.diff(days[quoted] if quoted.sum() > 2 else days).astype(int), 0.5, method="lower"
    )
    if 10 < step < 25 or step > 40:
        raise InputError(
            f"{source} has rows about {step} days apart. Give daily, weekly or monthly data."
        )
    return "daily" if step < 5 else "weekly" if step < 25 else "monthly"


def looks_like_returns(values: NDArray[np.float64]) -> bool:
    negative = np.count_nonzero(values < 0)
    return bool(negative > max(1, 0.15 * np.count_nonzero(np.isfinite(values))))


def check_prices(quotes: Quotes) -> None:
    values = quotes.frame.to_numpy()
    if looks_like_returns(values):
        raise InputError(
            f"{quotes.source} looks like returns, not prices: many values are negative. "
            "Name it under data.returns, not data.prices."
        )
    _refuse_cells(quotes, (values <= 0) | np.isinf(values), "a price must be positive and finite")
    if _are_bars(values):
        raise InputError(
            f"{quotes.source} looks like the open, high, low and close of one asset. Set "
            f"data.column to one of {some(quotes.frame)}."
        )
    if _hovers_about_one(values[:, :20]):
        raise InputError(
            f"{quotes.source} looks like 1 + returns, not prices. Subtract 1 and name it under "
            "data.returns."
        )


def check_returns(quotes: Quotes, frequency: Frequency, reading: Reading) -> None:
    values = quotes.frame.to_numpy()
    counts = np.count_nonzero(~np.isnan(values), axis=0)
    large = np.count_nonzero(values > 0.3, axis=0)
    levels = (large > 0.95 * counts) & (counts >= min(ENOUGH_VALUES, max(len(values) - 1, 2)))
    if levels.any():
        raise InputError(
            f"{quotes.source} looks like prices, not returns: "
            f"{some(quotes.frame.columns[levels], 3)} is large and hardly ever negative. Name it "
            "under data.prices, not data.returns."
        )
    size, largest = typical_size(values), 0.3
    if counts.sum() >= ENOUGH_VALUES:
        # Over a year, risk adds up as the root of time, and interest as time itself.
        is_interest = np.count_nonzero(values < 0) < 0.05 * np.count_nonzero(values > 0)
        largest = LARGEST_TYPICAL_YEAR / ROWS_A_YEAR[frequency] ** (1 if is_interest else 0.5)
    if not quotes.in_decimals and size > largest:
        raise InputError(
            f"{quotes.source} may be in percent: its typical {frequency} return is {size:.3g}. "
            + reading.remedy("unit", "percent or decimal")
        )
    rule = "a return must be finite and not below -100% (for percentages, set unit to percent)"
    _refuse_cells(quotes, (values < -1) | np.isinf(values), rule)


def _are_bars(values: NDArray[np.float64]) -> bool:
    """Whether two columns stay between a high and a low that are only a few steps apart."""
    if values.shape[1] > MOST_FIELDS or len(values := values[~np.isnan(values).any(axis=1)]) < 10:
        return False
    for high, low in permutations(values.T, 2):
        inside = ((values <= high[:, None]) & (values >= low[:, None])).all(axis=0)
        if inside.sum() >= 4 and 0 < np.median(high - low) < 3.5 * np.median(np.abs(np.diff(high))):
            return True
    return False


def _hovers_about_one(values: NDArray[np.float64]) -> bool:
    """A price wanders, so its steps are far smaller than its distance from 1."""
    steps = np.diff(values, axis=0)
    if np.count_nonzero(~np.isnan(steps)) < 2 * ENOUGH_VALUES or len(steps) < ENOUGH_VALUES:
        return False
    return typical_size(values - 1) < min(0.2, typical_size(steps))


def _refuse_cells(quotes: Quotes, wrong: NDArray[np.bool_], rule: str) -> None:
    if wrong.any():
        frame = quotes.frame
        cells = [
            f"{frame.columns[j]} on {frame.index[i]:%Y-%m-%d} is {frame.iat[i, j]:g}"
            for i, j in np.argwhere(wrong)[:3]
        ]
        more = f" and {wrong.sum() - 3} more" if wrong.sum() > 3 else ""
        raise InputError(
            f"{quotes.source}: {', '.join(cells)}{more}, but {rule}. Correct or blank the cell, "
            "or use data.exclude_tickers or data.exclude_dates."
        )

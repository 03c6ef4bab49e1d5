"""What the numbers themselves say: their frequency, and whether they are what they claim to be."""

from collections.abc import Mapping
from itertools import permutations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from backtester.data.calendar import ROWS_A_YEAR, Days, as_days
from backtester.data.market import Frequency, Kind
from backtester.errors import InputError
from backtester.io.quotes import Quotes
from backtester.io.settings import Reading
from backtester.io.units import as_written, typical_size
from backtester.settings import some

LARGEST_TYPICAL_YEAR = 0.5
FAR_LARGER = 4
ENOUGH_VALUES = 30
MOST_FIELDS = 10
LARGEST_FLAG, FEWEST_FLAGS = 3, 12
COARSE_STEPS = 3
MOST_LINES = 10


def frequency_of(frame: pd.DataFrame, source: str) -> Frequency:
    """From the best-quoted asset, since assets may date the same week differently."""
    days = as_days(frame.index)
    known = ~np.isnan(frame.to_numpy())
    quoted = known[:, np.count_nonzero(known, axis=0).argmax()]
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


def check_spacing(days: Days, frequency: Frequency, source: str) -> None:
    """Refuse a stretch of coarser rows, each of which would count as a day or a week."""
    coarse = np.diff(days).astype(int) >= {"daily": 5, "weekly": 25, "monthly": 80}[frequency]
    in_a_row = np.convolve(coarse, np.ones(COARSE_STEPS))[: len(coarse)] == COARSE_STEPS
    if len(ends := np.flatnonzero(in_a_row) + 1):
        raise InputError(
            f"{source} is {frequency}, but its rows are further apart from "
            f"{days[ends[0] - COARSE_STEPS]} to {days[ends[-1]]}. Choose a stretch of one "
            "frequency with data.start or data.end, or keep only one row a week or a month."
        )


def looks_like_returns(values: NDArray[np.float64]) -> bool:
    negative = np.count_nonzero(values < 0)
    return bool(negative > max(1, 0.15 * np.count_nonzero(np.isfinite(values))))


def check_prices(quotes: Quotes) -> None:
    frame, values = quotes.frame, quotes.frame.to_numpy()
    if looks_like_returns(values) or set(frame) <= quotes.signed:
        raise InputError(
            f"{quotes.source} looks like returns, not prices: many values are negative or in "
            "percent. Name it under data.returns, not data.prices."
        )
    faults = wrong_cells(
        quotes, impossible(values, "prices"), "a price must be positive and finite"
    )
    faults |= {
        asset: f"{asset} holds percentages, not prices. Delete its column."
        for asset in frame.columns.intersection(list(quotes.signed))
    }
    refuse_faults(quotes, faults | _flags(frame, values))
    if _are_bars(values):
        raise InputError(
            f"{quotes.source} looks like the open, high, low and close of one asset. Set "
            f"data.column to one of {some(frame)}."
        )
    if _hovers_about_one(values[:, :20]):
        raise InputError(
            f"{quotes.source} looks like 1 + returns, not prices. Subtract 1 and name it under "
            "data.returns."
        )


def check_returns(quotes: Quotes, frequency: Frequency, reading: Reading) -> None:
    frame, values = quotes.frame, quotes.frame.to_numpy()
    flags = _flags(frame, as_written(values, "percent") if reading.unit == "percent" else values)
    counts = np.count_nonzero(~np.isnan(values), axis=0)
    large = np.count_nonzero(values > 0.3, axis=0)
    levels = (large > 0.95 * counts) & (counts >= min(ENOUGH_VALUES, max(len(values) - 1, 2)))
    if levels.mean() > 0.5:
        raise InputError(
            f"{quotes.source} looks like prices, not returns: {some(frame.columns[levels], 3)} is "
            "large and hardly ever negative. Name it under data.prices, not data.returns."
        )
    if not quotes.in_decimals or reading.unit == "log":
        unsigned = ~frame.columns.isin([*quotes.signed, *flags]) & ~levels
        _check_size(quotes, unsigned, frequency, reading)
    rule = "a return must be finite and not below -100% (for percentages, set unit to percent)"
    faults = wrong_cells(quotes, impossible(values, "returns"), rule) | {
        asset: f"{asset} is large and hardly ever negative, like a price. Give its returns."
        for asset in frame.columns[levels]
    }
    refuse_faults(quotes, faults | flags)


def _check_size(
    quotes: Quotes, checked: NDArray[np.bool_], frequency: Frequency, reading: Reading
) -> None:
    """Ask about a table, or a few of its columns, whose returns are too large for decimals."""
    sample = quotes.frame.to_numpy()[:: len(quotes.frame) // 500 + 1, checked]
    size, largest = typical_size(sample), _largest_typical(sample.reshape(-1, 1), frequency)[0]
    if reading.unit == "log":
        if size > 2 * largest:
            raise InputError(
                f"{quotes.source} seems to hold log returns in percent. Divide them by 100."
            )
        return
    remedy = reading.remedy("unit", "percent or decimal")
    if size > largest:
        raise InputError(
            f"{quotes.source} may be in percent: its typical {frequency} return is {size:.3g}. "
            + remedy
        )
    sizes, limits = np.abs(sample), _largest_typical(sample, frequency)
    half = np.maximum(np.count_nonzero(sizes > 0, axis=0), ENOUGH_VALUES) / 2
    is_large = np.count_nonzero(sizes > limits, axis=0) > half
    # The columns of one field share a unit, and a wild stock is not far wilder than the others.
    if is_large.any() and not quotes.fields:
        far = np.where(limits < largest, 0, FAR_LARGER * typical_size(sample[:, ~is_large]))
        if len(odd := quotes.frame.columns[checked][is_large & ((sizes > far).sum(axis=0) > half)]):
            raise InputError(
                f"{quotes.source}: {some(odd)} may be in percent, among columns in decimals. "
                "If so, divide it by 100. Otherwise: " + reading.remedy("unit", "decimal")
            )


def _largest_typical(returns: NDArray[np.float64], frequency: Frequency) -> NDArray[np.float64]:
    """By column. Over a year, risk adds up as the root of time, and interest as time itself."""
    is_interest = (returns < 0).sum(axis=0) < 0.05 * (returns > 0).sum(axis=0)
    largest = LARGEST_TYPICAL_YEAR / ROWS_A_YEAR[frequency] ** np.where(is_interest, 1, 0.5)
    return np.where((~np.isnan(returns)).sum(axis=0) >= ENOUGH_VALUES, largest, 0.3)


def impossible(values: NDArray[np.float64], kind: Kind) -> NDArray[np.bool_]:
    return (values <= 0 if kind == "prices" else values < -1) | np.isinf(values)


def _flags(frame: pd.DataFrame, values: NDArray[np.float64]) -> dict[str, str]:
    """The columns that only switch between a few small whole numbers."""

    def fits(cells: NDArray[np.float64]) -> NDArray[np.bool_]:
        is_flag = np.isin(cells.round(9), np.arange(-LARGEST_FLAG, LARGEST_FLAG + 1))
        return np.asarray((is_flag | np.isnan(cells)).all(axis=0))

    faults = {}
    for column in np.flatnonzero(fits(values[:: len(values) // 30 + 1])):
        cells = values[:, column][~np.isnan(values[:, column])]
        if len(cells) >= FEWEST_FLAGS and fits(cells) and np.ptp(cells):
            states = some(f"{each:g}" for each in np.unique(cells))
            asset = frame.columns[column]
            faults[asset] = f"{asset} holds only {states}, like a flag. Delete its column."
    return faults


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


def wrong_cells(quotes: Quotes, wrong: NDArray[np.bool_], rule: str) -> dict[str, str]:
    """For each asset that has any, its first few."""
    frame, faults = quotes.frame, {}
    for column in np.flatnonzero(wrong.any(axis=0)):
        asset, rows = frame.columns[column], np.flatnonzero(wrong[:, column])
        cells = [f"on {frame.index[i]:%Y-%m-%d} is {frame.iat[i, column]:g}" for i in rows[:3]]
        more = f" and {len(rows) - 3} more" if len(rows) > 3 else ""
        faults[asset] = f"{asset} {', '.join(cells)}{more}, but {rule}. Correct or blank the cell."
    return faults


def refuse_faults(quotes: Quotes, found: Mapping[str, str]) -> None:
    """Raise all at once what reading found wrong in these rows and columns, and what else was."""
    frame = quotes.frame
    faults = [
        (each.asset, each.message)
        for each in quotes.faults
        if each.asset in frame and (each.day is None or each.day in frame.index)
    ]
    faults += [
        (asset, f"{quotes.files.get(asset, quotes.source)}: {found[asset]}") for asset in found
    ]
    if not faults:
        return
    faults.sort(key=lambda fault: fault[0])
    assets = list(dict.fromkeys(asset for asset, _ in faults))
    lines = [message for _, message in faults]
    if len(assets) == frame.shape[1]:
        more = [f"There are {len(lines) - MOST_LINES} more."] * (len(lines) > MOST_LINES)
        raise InputError("\n".join(lines[:MOST_LINES] + more))
    raise InputError(
        "\n".join(lines) + f"\nOr leave out the dates with data.exclude_dates, or the assets with "
        f"data.exclude_tickers: [{', '.join(assets)}]"
    )

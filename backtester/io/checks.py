"""What the numbers themselves say: their frequency, and whether they are what they claim to be."""

from itertools import compress, permutations

import numpy as np
import pandas as pd

from backtester.data.calendar import ROWS_A_YEAR, Days, as_days
from backtester.data.market import Frequency, Kind
from backtester.errors import InputError
from backtester.io.frames import Quotes
from backtester.io.numbers import Values, typical_size
from backtester.io.settings import Reading
from backtester.settings import some

LARGEST_TYPICAL_YEAR = 0.5
FAR_LARGER = 4
ENOUGH_VALUES = 30
MOST_FIELDS = 10
LARGEST_FLAG, FEWEST_FLAGS = 3, 12
COARSE_STEPS = 3


def frequency_of(frame: pd.DataFrame, source: str) -> Frequency:
    """The best-quoted asset's frequency, since assets may date the same week differently."""
    days, known = as_days(frame.index), ~np.isnan(frame.to_numpy())
    if len(days) < 2:
        raise InputError(f"{source} has fewer than two dates. Give daily, weekly or monthly rows.")
    quoted = known[:, np.count_nonzero(known, axis=0).argmax()]
    steps = np.diff(days[quoted] if quoted.sum() > 2 else days).astype(int)
    if 10 < (step := np.quantile(steps, 0.5, method="lower")) < 25 or step > 40:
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


def looks_like_returns(values: Values) -> bool:
    negative = np.count_nonzero(values < 0)
    return bool(negative > 1 and negative > 0.15 * np.count_nonzero(np.isfinite(values)))


def check_prices(quotes: Quotes, reading: Reading) -> None:
    frame, values = quotes.frame, quotes.frame.to_numpy()
    in_percent = np.array([x in quotes.with_percent_signs for x in frame.columns.tolist()], bool)
    if looks_like_returns(values) or in_percent.all():
        raise InputError(
            f"{quotes.source} looks like returns, not prices: many values are negative or in "
            f"percent. {reading.give_as('returns')}"
        )
    for asset in compress(frame.columns.tolist(), in_percent):
        quotes.add_fault(asset, "holds percentages, not prices. Delete its column.")
    wrong = impossible(values, "prices")
    wrong[:, in_percent | _flag_columns(quotes, 1)] = False
    refuse_cells(quotes, wrong, "a price must be positive and finite")
    if _are_bars(values):
        cause = f"{quotes.source} looks like the open, high, low and close of one asset. "
        raise InputError(cause + reading.remedy("column", f"one of {some(frame)}"))
    if _hovers_about_one(values[:, :20]):
        raise InputError(
            f"{quotes.source} looks like 1 + returns, not prices. Subtract 1 and name it under "
            "data.returns."
        )


def check_returns(quotes: Quotes, frequency: Frequency, reading: Reading) -> None:
    frame, values = quotes.frame, quotes.frame.to_numpy()
    counts = np.count_nonzero(~np.isnan(values), axis=0)
    large = np.count_nonzero(values > 0.3, axis=0)
    levels = (large > 0.95 * counts) & (counts >= min(ENOUGH_VALUES, max(len(values) - 1, 2)))
    if levels.mean() > 0.5:
        raise InputError(
            f"{quotes.source} looks like prices, not returns: {some(frame.columns[levels], 3)} is "
            f"large and hardly ever negative. {reading.give_as('prices')}"
        )
    flags = _flag_columns(quotes, 100 if reading.unit == "percent" else 1)
    for asset in frame.columns[levels & ~flags]:
        quotes.add_fault(
            asset, "is large and hardly ever negative, like a price. Give its returns."
        )
    if not quotes.in_decimals or reading.unit == "log":
        unsigned = ~(frame.columns.isin(quotes.with_percent_signs) | flags | levels)
        _check_size(quotes, unsigned, frequency, reading)
    wrong = impossible(values, "returns")
    wrong[:, flags | levels] = False
    rule = "a return must be finite and not below -100% (for percentages, set unit to percent)"
    refuse_cells(quotes, wrong, rule)


def _check_size(
    quotes: Quotes, checked: np.ndarray, frequency: Frequency, reading: Reading
) -> None:
    """Ask about a table, or a few of its columns, whose returns are too large for decimals."""
    sample = quotes.frame.to_numpy()[:: len(quotes.frame) // 500 + 1, checked]
    size, largest = typical_size(sample), _largest_typical(sample.reshape(-1, 1), frequency)[0]
    if reading.unit == "log":
        if size > 2 * largest:
            raise InputError(f"{quotes.source} may hold log returns in percent. Divide by 100.")
        return
    if size > largest:
        cause = f"{quotes.source} may be in percent: its typical {frequency} return is {size:.3g}. "
        raise InputError(cause + reading.remedy("unit", "percent or decimal"))
    sizes, limits = np.abs(sample), _largest_typical(sample, frequency)
    # A penny stock leaps or stands still, so zeros count, unless they are padding or interest.
    counted = np.where(limits < largest, sizes > 0, np.maximum.accumulate(sizes > 0) & (sizes >= 0))
    is_large = 2 * (sizes > limits).sum(axis=0) > np.maximum(counted.sum(axis=0), ENOUGH_VALUES)
    # The columns of one field share a unit, and a wild stock is not far wilder than other stocks.
    if is_large.any() and not quotes.fields:
        medians = pd.DataFrame(np.where(sizes > 0, sizes, np.nan)).median()
        is_far = ~(medians <= FAR_LARGER * medians[~is_large].quantile(0.9)) | (limits < largest)
        if odd := some(quotes.frame.columns[checked][is_large & is_far]):
            raise InputError(
                f"{quotes.source}: {odd} may be in percent, among columns in decimals. "
                "If so, divide it by 100. Otherwise: " + reading.remedy("unit", "decimal")
            )


def _largest_typical(returns: Values, frequency: Frequency) -> Values:
    """By column, the largest median return that is believed as a decimal.

    Over a year, risk adds up as the root of time, and interest as time itself.
    """
    is_interest = (returns < 0).sum(axis=0) < 0.05 * (returns > 0).sum(axis=0)
    largest = LARGEST_TYPICAL_YEAR / ROWS_A_YEAR[frequency] ** np.where(is_interest, 1, 0.5)
    return np.where((~np.isnan(returns)).sum(axis=0) >= ENOUGH_VALUES, largest, 0.3)


def impossible(values: Values, kind: Kind) -> np.ndarray:
    return (values <= 0 if kind == "prices" else values < -1) | (values == np.inf)


def _flag_columns(quotes: Quotes, scale: int) -> np.ndarray:
    """By column: whether it only switches between a few small whole numbers, which is a fault."""

    def are_flags(cells: Values) -> np.ndarray:
        is_flag = np.isin((scale * cells).round(9), np.arange(-LARGEST_FLAG, LARGEST_FLAG + 1))
        return np.asarray((is_flag | np.isnan(cells)).all(axis=0))

    values = quotes.frame.to_numpy()
    found = are_flags(values[:: len(values) // 30 + 1])
    for column in np.flatnonzero(found):
        cells = values[:, column][~np.isnan(values[:, column])]
        found[column] = len(cells) >= FEWEST_FLAGS and are_flags(cells) and np.ptp(cells) > 0
        if found[column]:
            states = some(f"{scale * each:g}" for each in np.unique(cells))
            cause = f"holds only {states}, like a flag. Delete its column."
            quotes.add_fault(quotes.frame.columns[column], cause)
    return found


def _are_bars(values: Values) -> bool:
    """Whether two columns stay between a high and a low that are only a few steps apart."""
    if values.shape[1] > MOST_FIELDS or len(values := values[~np.isnan(values).any(axis=1)]) < 10:
        return False
    for high, low in permutations(values.T, 2):
        inside = ((values <= high[:, None]) & (values >= low[:, None])).all(axis=0)
        if inside.sum() >= 4 and 0 < np.median(high - low) < 3.5 * np.median(np.abs(np.diff(high))):
            return True
    return False


def _hovers_about_one(values: Values) -> bool:
    """Whether they are 1 + returns. A price's steps are far smaller than its distance from 1."""
    steps = np.diff(values, axis=0)
    if np.count_nonzero(~np.isnan(steps)) < 2 * ENOUGH_VALUES or len(steps) < ENOUGH_VALUES:
        return False
    return typical_size(values - 1) < min(0.2, typical_size(steps))


def refuse_cells(quotes: Quotes, wrong: np.ndarray, rule: str) -> None:
    """Raise each asset's first few wrong cells, with whatever else is wrong with the quotes."""
    frame = quotes.frame
    for column in np.flatnonzero(wrong.any(axis=0)):
        rows = np.flatnonzero(wrong[:, column])
        cells = some((f"on {frame.index[i]:%Y-%m-%d} is {frame.iat[i, column]:g}" for i in rows), 3)
        quotes.add_fault(frame.columns[column], f"{cells}, but {rule}. Correct or blank the cell.")
    quotes.refuse_faults(may_exclude=True)

"""The inner loops of Qn and of the τ scale. Each takes a table whose rows are sorted samples."""

import numpy as np

from backtester.estimators.scales.compiled import WINDOW, count_beyond, kernel
from backtester.linalg import Array, Indices

INTERPOLATIONS = 12


@kernel
def smallest_gaps(samples: Array, rank: int, out: Array) -> None:
    """The rank-th smallest of each sample's gaps y[j] − y[i], i < j, exactly.

    A few O(n) counts find a bound that just over ``rank`` gaps respect, and the answer is picked
    from the widest of those.
    """
    n = samples.shape[1]
    slack = min(2 + n // 16, 32)
    y, first = np.empty(n + WINDOW), np.empty(n, np.intp)
    widest = np.empty(3 * slack * n + n + WINDOW)
    for j in range(n, n + WINDOW):
        y[j] = np.inf
    for row in range(len(samples)):
        for j in range(n):
            y[j] = samples[row, j]
        bound, count = _find_bound(y, rank, slack, first)
        if rank <= count < rank + 3 * slack:
            bound = _step_down(y, first, bound, count, count - rank, widest)
        out[row] = bound


@kernel
def _count_gaps(y: Array, bound: float, first: Indices) -> int:
    """How many gaps are at most ``bound``. Those that end at j start from ``first[j]`` on."""
    start = count = 0
    for j in range(len(first)):
        beyond = count_beyond(y, start, y[j], bound)
        while beyond == WINDOW:
            start += WINDOW
            beyond = count_beyond(y, start, y[j], bound)
        first[j] = start + beyond
        count += j - start - beyond
    return count


@kernel
def _guess(y: Array, n: int) -> float:
    """The harmonic mean of the gaps that span a third of y, times its usual ratio to Qn's gap."""
    lag, density = (n + 2) // 3, 0.0
    for j in range(n - lag):
        density += 1 / (y[np.uintp(j + lag)] - y[j])
    return (0.44 + 2.6 / n) * (n - lag) / density


@kernel
def _find_bound(y: Array, rank: int, slack: int, first: Indices) -> tuple[float, int]:
    """A bound with a count in [rank, rank + 3 slack), or the answer itself if ties allow none.

    The count is nearly proportional to the bound. Where it is not, bisection on the bound's bits,
    which are ordered as the numbers are, ends within 64 steps.
    """
    aim = rank + 1.25 * slack
    bound = _guess(y, len(first)) * aim / rank
    low, high, step = np.int64(-1), np.float64(np.inf).view(np.int64), 0
    while high - low > 1:
        bits = np.float64(bound).view(np.int64)
        if step >= INTERPOLATIONS or not low < bits < high:
            bits = low + (high - low) // 2
            bound = np.int64(bits).view(np.float64)
        count = _count_gaps(y, bound, first)
        if count < rank:
            low = bits
        elif count < rank + 3 * slack:
            return bound, count
        else:
            high = bits
        bound *= aim / (count + 0.5)
        step += 1
    return np.int64(high).view(np.float64), 0


@kernel
def _step_down(
    y: Array, first: Indices, bound: float, count: int, skip: int, widest: Array
) -> float:
    """The widest gap within ``bound``, after ``skip`` wider ones."""
    found, reach = 0, (1.3 * skip + 5) / count
    while found <= skip:
        floor, found = bound * (1 - reach), 0
        for j in range(1, len(first)):
            i = np.uintp(first[j])
            # Written first and kept by the count, as a branch here would be unpredictable.
            widest[np.uintp(found)] = y[j] - y[i]
            found += y[j] - y[i] >= floor
            if y[j] - y[i + np.uintp(1)] >= floor:
                for deeper in range(first[j] + 1, min(j, first[j] + skip + 1)):
                    if y[j] - y[deeper] < floor:
                        break
                    widest[found] = y[j] - y[deeper]
                    found += 1
        reach *= 2
    return _select(widest, found, found - skip - 1)


@kernel
def _select(values: Array, size: int, index: int) -> float:
    """``sorted(values[:size])[index]``. The window that follows them is overwritten."""
    for i in range(size, size + WINDOW):
        values[i] = np.inf
    best = -np.inf
    for i in range(size):
        # Ranking every value beats an unpredictable branch, unless ties have made them many.
        if size < 256 or values[i] > best:
            smaller = 0
            for start in range(0, size, WINDOW):
                smaller += count_beyond(values, start, values[i], 0.0)
            best = max(best, values[i] if smaller <= index else best)
    return best


@kernel
def tau_moments(samples: Array, locations: Array, variances: Array) -> None:
    """Each sample's bisquare-weighted mean, and its mean squared deviation, capped at 3 MADs."""
    n = samples.shape[1]
    for row in range(len(samples)):
        y = samples[row]
        median = (y[(n - 1) // 2] + y[n // 2]) / 2
        mad = (_radius(y, median, (n - 1) // 2) + _radius(y, median, n // 2)) / 2
        shift = total = squares = 0.0
        steepness = 1 / (4.5 * mad)
        for i in range(n):
            weight = max(1 - ((y[i] - median) * steepness) ** 2, 0.0) ** 2
            shift += weight * (y[i] - median)
            total += weight
        location = median + shift / total if mad > 0 else median
        for i in range(n):
            squares += min((y[i] - location) ** 2, 9 * mad**2)
        locations[row], variances[row] = location, squares / n


@kernel
def _radius(y: Array, centre: float, index: int) -> float:
    """``sorted(abs(y - centre))[index]``: the nearest values are neighbours in y."""
    radius = np.inf
    for i in range(len(y) - index):
        radius = min(radius, max(centre - y[i], y[np.uintp(i + index)] - centre))
    return radius

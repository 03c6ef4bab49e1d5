"""Orderings of standardized values in which rounding noise breaks no tie."""

import numpy as np

from backtester.linalg import Array, Indices

# Standardized values that differ by less than this are equal.
NOISE = 1e-9


def ranks(z: Array) -> Array:
    """The ranks, from 1, within each column. Ties share the mean of theirs."""
    columns = z.T.copy()
    order = columns.argsort()
    gaps = np.diff(np.take_along_axis(columns, order, axis=1), prepend=-np.inf)
    firsts = np.flatnonzero(gaps > NOISE)
    counts = np.diff(firsts, append=z.size)
    means = np.repeat(firsts % len(z) + (counts + 1) / 2, counts)
    np.put_along_axis(columns, order, means.reshape(columns.shape), axis=1)
    return columns.T


def smallest(values: Array, count: int) -> Indices:
    """The positions, ascending, of the ``count`` smallest values. Ties go to the earlier ones."""
    last = np.partition(values, count - 1)[count - 1]
    margin = NOISE * (abs(last) + NOISE)
    chosen = (values <= last + margin).nonzero()[0]
    if surplus := len(chosen) - count:
        tied = (values[chosen] >= last - margin).nonzero()[0]
        return np.delete(chosen, tied[-surplus:])
    return chosen


def first_minimum(values: Array) -> int:
    """The flat position of the first value that ties with the least."""
    return int((values <= values.min() + NOISE).argmax())

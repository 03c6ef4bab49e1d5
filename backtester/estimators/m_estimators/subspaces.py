"""Which subspaces hold more than their share of the rows: that decides if an M-estimate exists."""

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dgesv, dpstrf

from backtester.estimators.observations import Observations
from backtester.estimators.scales.robust import is_constant, upper_median
from backtester.linalg import Array, Indices

# A unit vector lies in a subspace when its squared distance from it is less than this.
SQUARED_GAP = 1e-12


class Subspace(NamedTuple):
    """A linear subspace or a flat, which is an affine one, and how many rows lie in it."""

    rows: int
    dimension: int


def crowded_flats(rows: Array) -> list[Subspace]:
    """The affine counterpart of ``crowded_subspaces``."""
    shifted = rows - upper_median(rows)
    shifted[:, is_constant(rows)] = 0
    lengths = np.sqrt(np.vecdot(shifted, shifted))
    typical = upper_median(lengths) or lengths.max() or 1.0
    lifted = np.column_stack([shifted, np.full(len(rows), typical)])
    return [Subspace(m, d - 1) for m, d in crowded_subspaces(lifted)]


def crowded_subspaces(rows: Array, gram: Array | None = None) -> list[Subspace]:
    """Nested linear subspaces, from the most crowded up to the span of all the non-zero rows.

    Rows in general position give only that span. ``gram`` is rows @ rows.T, if that is at hand.
    """
    n, p = rows.shape
    if n <= p:
        gram = rows @ rows.T if gram is None else gram
        root, _, rank = _pivoted_cholesky(gram)
        if rank == n:
            return [Subspace(n, n)]
        coordinates = np.tril(root)[:, :rank]
    else:
        coordinates = _unit(_unit(_unit(rows).T).T)
        _, columns, rank = _pivoted_cholesky(coordinates.T @ coordinates)
        coordinates = coordinates[:, columns[:rank]]
    if _evenly_spread(coordinates):
        return [Subspace(n, rank)]
    return _spans_of_leading_rows(coordinates[np.argsort(_log_leverage_growth(coordinates))])


def dependence_note(data: Observations, rows: Array) -> str:
    """For the end of a message: which assets put these rows on a hyperplane, if any do."""
    remedy = "(data.exclude_tickers leaves an asset out)."
    if (constant := np.flatnonzero(is_constant(rows))).size:
        return f" Here {data.names(constant)} is constant {remedy}"
    if len(rows) > data.p and (involved := dependent_columns(rows)).size:
        return f" Here {data.names(involved)} follow from each other {remedy}"
    return ""


def dependent_columns(rows: Array) -> Indices:
    """Those of which some combination is nearly constant, as two share classes' difference is."""
    z = _unit((rows - rows.mean(axis=0)).T)
    values, vectors = np.linalg.eigh(z @ z.T)
    return np.flatnonzero((np.abs(vectors[:, 0]) > 0.01) & (values[0] < 1e-8))


def _unit(rows: Array) -> Array:
    lengths = np.sqrt(np.vecdot(rows, rows))
    return rows / np.maximum(lengths, 1e-150)[:, None]


def _pivoted_cholesky(gram: Array) -> tuple[Array, Indices, int]:
    lengths = np.maximum(np.sqrt(gram.diagonal()), 1e-150)
    cosines = gram / lengths / lengths[:, None]
    root, pivots, rank, _ = dpstrf(cosines.T, tol=SQUARED_GAP, lower=True, overwrite_a=True)
    return root, pivots - 1, rank


def _evenly_spread(rows: Array) -> bool:
    """True only if no subspace holds more rows per dimension than the whole space does.

    That is so if the rows are a basis plus an evenly spread rest. It is also so if it holds for
    the dual matroid, the rest's transposed coordinates. The two alternate as in Euclid's algorithm.
    """
    while rows.size:
        rank = rows.shape[1]
        if rank == 1:
            return bool(np.abs(rows).min() ** 2 > SQUARED_GAP)
        whole = len(rows) - len(rows) % rank
        rest = rows[whole:]
        for basis in rows[:whole].reshape(-1, rank, rank):
            factors, _, rows, _ = dgesv(basis.T, rest.T if rest.size else basis[:1].T)
            if np.abs(factors.diagonal()).min() ** 2 <= SQUARED_GAP:
                return False
        rows = rows[:, : len(rest)]
    return True


def _log_leverage_growth(rows: Array) -> Array:
    """Leverages under Tyler's iteration, which tend to a row's subspace's dimension per row."""
    growth = np.zeros(len(rows))
    for _ in range(60):
        rows = np.linalg.qr(_unit(rows))[0]
        leverages = np.vecdot(rows, rows)
        growth += np.log(leverages)
        # More steps would stretch rounding error into a dimension of its own.
        if np.ptp(growth) > 30:
            break
    return growth


def _spans_of_leading_rows(rows: Array) -> list[Subspace]:
    """Gram-Schmidt: add the first row outside the span, and count the rows then within it."""
    spans: list[Subspace] = []
    outside = rows
    for dimension in range(1, rows.shape[1] + 1):
        axis = outside[0] / np.linalg.norm(outside[0])
        outside = outside - np.outer(outside @ axis, axis)
        outside = outside[np.vecdot(outside, outside) > SQUARED_GAP]
        spans.append(Subspace(len(rows) - len(outside), dimension))
        if not len(outside):
            break
    return spans

"""Each asset's log returns from quote to quote, laid out for searches over a whole market."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from backtester.data.market import Market

Places: TypeAlias = NDArray[np.intp]

BLOCK_CELLS = 1 << 18
LARGEST_COUNTED = {"daily": 0.075, "weekly": 0.17, "monthly": 0.35}
"""A cap on a move's size within a level of risk, so that one crash or bad print does not set it."""


@dataclass(frozen=True, eq=False)
class Moves:
    """The moves of some adjacent assets, one asset after another. A place is an index into them."""

    sizes: NDArray[np.float32]
    """Each move's log return. It is never zero: an unchanged quote is no move."""
    cells: NDArray[np.int32]
    """Where each move is, in a table of these assets by dates."""
    unchanged: Places
    """The cells of the unchanged quotes."""
    gaps: tuple[Places, Places, Places]
    """Each gap's asset, counted from the first, and the rows of the quotes on its two sides."""
    first_asset: int
    bounds: Places
    """Each asset's first place, and then the count of all."""
    row_sizes: NDArray[np.float32]
    """By row: the sum of the moves' capped sizes."""
    row_counts: NDArray[np.int32]

    def assets(self, places: Places) -> Places:
        return self.first_asset + self.cells[places].astype(np.intp) // len(self.row_counts)

    def rows(self, places: Places) -> Places:
        return self.cells[places].astype(np.intp) % len(self.row_counts)

    def own(self, places: Places) -> tuple[Places, Places]:
        """The first place of the same asset, and the first of the next."""
        number = self.cells[places] // len(self.row_counts)
        return self.bounds[number], self.bounds[number + 1]


def moves_of(market: Market) -> list[Moves]:
    """A market's moves, in blocks small enough for the processor's cache."""
    step = max(1, BLOCK_CELLS // len(market.dates))
    return [_block(market, first, step) for first in range(0, len(market.assets), step)]


def _block(market: Market, first: int, count: int) -> Moves:
    values = market.values[:, first : first + count].astype(np.float32).T.copy()
    assets, before, after = gaps = _gaps(np.isnan(values))
    if market.kind == "prices":
        growth = np.ones_like(values)
        np.divide(values.ravel()[1:], values.ravel()[:-1], out=growth.ravel()[1:])
        growth[:, 0] = np.nan
        growth[assets, after] = values[assets, after] / values[assets, before]
    else:
        growth = 1 + values
    unchanged = growth == 1
    # A loss of 100% is a delisting, and has no logarithm.
    moved = (growth > 0) ^ unchanged
    growth[~moved] = 1
    sizes = np.log(growth, out=growth)
    cells = np.flatnonzero(moved)
    capped = np.abs(sizes, out=values).clip(0, LARGEST_COUNTED[market.frequency], out=values)
    return Moves(
        sizes=sizes.take(cells),
        cells=cells.astype(np.int32),
        unchanged=np.flatnonzero(unchanged),
        gaps=gaps,
        first_asset=first,
        bounds=np.searchsorted(cells, np.arange(len(values) + 1) * values.shape[1]),
        row_sizes=capped.sum(axis=0),
        row_counts=moved.sum(axis=0, dtype=np.int32),
    )


def _gaps(blank: NDArray[np.bool_]) -> tuple[Places, Places, Places]:
    changes = blank[:, 1:] != blank[:, :-1]
    assets, rows = np.unravel_index(np.flatnonzero(changes), changes.shape)
    opens = np.flatnonzero(~blank[assets, rows][:-1] & (assets[:-1] == assets[1:]))
    return assets[opens], rows[opens], rows[opens + 1] + 1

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
    """Never zero: an unchanged quote is no move."""
    cells: NDArray[np.int32]
    """Where each move is, in a table of these assets by dates."""
    unchanged: Places
    """The cells of the unchanged quotes."""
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
    """In blocks small enough for the processor's cache."""
    step = max(1, BLOCK_CELLS // len(market.dates))
    return [_block(market, first, step) for first in range(0, len(market.assets), step)]


def gaps(quoted: NDArray[np.bool_]) -> tuple[Places, Places, Places]:
    """From dates by assets: each gap's asset, the row before it and the row after."""
    changes = np.ascontiguousarray((quoted[1:] != quoted[:-1]).T)
    assets, rows = np.unravel_index(np.flatnonzero(changes), changes.shape)
    opens = np.flatnonzero(quoted[rows, assets][:-1] & (assets[:-1] == assets[1:]))
    return assets[opens], rows[opens], rows[opens + 1] + 1


def _block(market: Market, first: int, count: int) -> Moves:
    values = market.values[:, first : first + count].T.astype(np.float32, order="C")
    growth = _price_ratios(values) if market.kind == "prices" else 1 + values
    # A loss of 100% is a delisting, and has no logarithm.
    moved = (growth > 0) & (growth != 1)
    sizes = np.log(np.where(moved, growth, np.float32(1)))
    cells = np.flatnonzero(moved)
    return Moves(
        sizes=sizes.take(cells),
        cells=cells.astype(np.int32),
        unchanged=np.flatnonzero(growth == 1),
        first_asset=first,
        bounds=np.searchsorted(cells, np.arange(len(values) + 1) * values.shape[1]),
        row_sizes=np.minimum(np.abs(sizes), LARGEST_COUNTED[market.frequency]).sum(axis=0),
        row_counts=moved.sum(axis=0, dtype=np.int32),
    )


def _price_ratios(prices: NDArray[np.float32]) -> NDArray[np.float32]:
    """Assets by dates: each quote over the asset's last one."""
    ratios = np.empty_like(prices)
    ratios[:, 0] = np.nan
    np.divide(prices[:, 1:], prices[:, :-1], out=ratios[:, 1:])
    assets, before, after = gaps(~np.isnan(prices).T)
    ratios[assets, after] = prices[assets, after] / prices[assets, before]
    return ratios

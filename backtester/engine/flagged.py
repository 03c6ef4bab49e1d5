"""Which of the audit's findings a strategy held, and what they did to its returns."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from backtester.data.audit import MOVE_KINDS
from backtester.data.audit.pinned import pins_of
from backtester.data.market import Market

Positions = NDArray[np.intp]
Weights = NDArray[np.float64]


class Flagged:
    """A market's flagged moves and pinned prices, prepared once for all draws and strategies."""

    def __init__(self, market: Market, findings: pd.DataFrame) -> None:
        self.pins, self.width = pins_of(market), len(market.assets)
        findings = findings[findings["kind"].isin(MOVE_KINDS)]
        assets = pd.Index(market.assets).get_indexer(findings["ticker"])
        found = zip(
            market.dates.get_indexer(findings["date"]), assets, findings["kind"], strict=True
        )
        moves = {}
        for row, asset, kind in found:
            for each, size in _moves_from(market, row, asset, 2 if kind == "spike" else 1):
                moves[each, asset] = kind, size
        ordered = sorted(moves)
        self.rows, self.assets = np.array(ordered, np.intp).reshape(-1, 2).T
        self.kinds = np.array([moves[each][0] for each in ordered], object)
        self.returns = np.array([moves[each][1] for each in ordered], float)

    def held(
        self,
        weight_before: Callable[[Positions, Positions], Weights],
        rebalance_rows: Sequence[int] | Positions,
        targets: Sequence[tuple[Positions, Weights]],
    ) -> dict[str, NDArray]:
        """The columns of ``Record.flagged``, with dates as rows and assets as positions.

        ``weight_before(rows, assets)`` gives the drifted weights just before those rows' moves,
        and 0 or NaN where nothing is held. ``targets`` has each rebalance's assets and weights.
        """
        weights = np.nan_to_num(weight_before(self.rows, self.assets))
        held = np.flatnonzero(weights)
        rows, assets, pinned = self._pinned_targets(np.asarray(rebalance_rows, np.intp), targets)
        columns = {
            "date": np.append(self.rows[held], rows),
            "asset": np.append(self.assets[held], assets),
            "kind": np.append(self.kinds[held], np.full(len(rows), "pinned", object)),
            "weight": np.append(weights[held], pinned),
            "contribution": np.append((weights * self.returns)[held], np.full(len(rows), np.nan)),
        }
        order = np.argsort(columns["date"], kind="stable")
        return {name: column[order] for name, column in columns.items()}

    def _pinned_targets(
        self, rows: Positions, targets: Sequence[tuple[Positions, Weights]]
    ) -> tuple[Positions, Positions, Weights]:
        during = (self.pins.starts <= rows[:, None]) & (rows[:, None] < self.pins.stops)
        found = [(np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0))]
        for k in np.flatnonzero(during.any(axis=1)).tolist():
            is_pinned = np.zeros(self.width, bool)
            is_pinned[self.pins.assets[during[k]]] = True
            assets, weights = targets[k]
            chosen = is_pinned[assets] & (weights != 0)
            found.append((np.full(chosen.sum(), rows[k]), assets[chosen], weights[chosen]))
        rows, assets, weights = map(np.concatenate, zip(*found, strict=True))
        return rows, assets, weights


def _moves_from(market: Market, row: int, asset: int, count: int) -> list[tuple[int, float]]:
    """The rows and simple returns of the asset's next moves, starting with the one on this row."""
    series = market.values[:, asset]
    rows = np.flatnonzero(~np.isnan(series))
    returns = series[rows]
    if market.kind == "prices":
        rows, returns = rows[1:], returns[1:] / returns[:-1] - 1
    chosen = np.flatnonzero((rows >= row) & (returns != 0))[:count]
    return list(zip(rows[chosen], returns[chosen], strict=True))

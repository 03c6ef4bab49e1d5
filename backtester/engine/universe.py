"""Who may be bought at a rebalance, decided from the past alone."""

import zlib
from collections.abc import Collection, Sequence

import numpy as np

from backtester.config.study import Draws, Universe
from backtester.config.window import Window
from backtester.data.audit.pinned import pinned
from backtester.data.calendar import DAY
from backtester.data.market import Market
from backtester.data.periods import History, Rows
from backtester.linalg import Mask

FRESH_DAYS = 4
MOVED_WITHIN_ROWS = {"daily": 10, "weekly": 4, "monthly": 2}


class Eligibility:
    """The same for all strategies, so it asks for the windows of all."""

    def __init__(self, market: Market, history: History, windows: Collection[Window]) -> None:
        self.market, self.history = market, history
        self.windows = sorted({(w.frequency, w.length, w.counted_back) for w in windows})
        self._common: dict[int, dict[str, Mask]] = {}

    def tests(self, row: int, universe: Universe) -> dict[str, Mask]:
        """Who passes each test, under the name of its failure."""
        if row not in self._common:
            self._common[row] = self._trading(row) | self._filling_windows(row)
        tests = dict(self._common[row])
        if universe.skip_pinned:
            tests["pinned to an offer"] = ~pinned(self.market, row)
        if universe.largest and self.history.market_caps is not None:
            caps = self.history.market_caps[row]
            tests["no market cap"] = caps > 0
            ranked = np.argsort(np.where(_all(tests), -caps, np.inf), kind="stable")
            tests["not among the largest"] = np.argsort(ranked) < universe.largest
        return tests

    def at(self, row: int, universe: Universe) -> Rows:
        return np.flatnonzero(_all(self.tests(row, universe)))

    def failures(self, row: int, universe: Universe) -> str:
        tests = self.tests(row, universe).items()
        return "; ".join(f"{name}: {(~ok).sum()}" for name, ok in tests if not ok.all())

    def _trading(self, row: int) -> dict[str, Mask]:
        history = self.history
        fresh_from = row
        if history.frequency == "daily":
            fresh_from = int(np.searchsorted(history.days, history.days[row] - FRESH_DAYS * DAY))
        earlier = history.levels[max(row - MOVED_WITHIN_ROWS[history.frequency], 0) : row]
        return ({} if history.members is None else {"not a member": history.members[row]}) | {
            "delisted": history.delisted_at > row,
            "no recent quote": np.logical_or.reduce(history.quoted[fresh_from : row + 1]),
            "a frozen price": (np.abs(earlier - history.levels[row]) > 0).any(axis=0),
        }

    def _filling_windows(self, row: int) -> dict[str, Mask]:
        tests: dict[str, Mask] = {}
        for frequency, length, counted_back in self.windows:
            closes = self.history.window(row, frequency, length, counted_back)
            levels = self.history.levels[closes]
            moves = (levels[1:] != levels[:-1]).sum(axis=0)
            alive = self.history.alive
            whole = alive[closes[0]] & alive[closes[0] + 1 : closes[-1] + 1].all(axis=0)
            passed = {
                f"gaps in its last {length} {frequency} returns": whole,
                f"mostly zero {frequency} returns": 2 * moves >= length,
            }
            tests |= {name: tests.get(name, True) & mask for name, mask in passed.items()}
        return tests


def _all(tests: dict[str, Mask]) -> Mask:
    return np.logical_and.reduce(list(tests.values()))


def drawn(draws: Draws, tickers: Sequence[str], eligible: Sequence[Rows]) -> list[list[Rows]]:
    """By draw and rebalance, a random subset. An asset stays until it cannot be bought.

    A ticker's lot depends on its name and the seed, so assets that list later change nothing.
    """
    seeds = ([draws.seed, zlib.crc32(ticker.encode())] for ticker in tickers)
    lots = np.array([np.random.default_rng(seed).random(draws.count) for seed in seeds]).T
    subsets: list[list[Rows]] = [[] for _ in lots]
    held = np.zeros(lots.shape, dtype=bool)
    for assets in eligible:
        order = np.argsort(lots[:, assets] - held[:, assets], axis=1, kind="stable")
        chosen = np.sort(assets[order[:, : draws.size]], axis=1)
        held[:] = False
        np.put_along_axis(held, chosen, True, axis=1)
        for subset, members in zip(subsets, chosen, strict=True):
            subset.append(members)
    return subsets

"""Who may be bought at a rebalance, decided from the past alone."""

import zlib
from collections.abc import Collection, Sequence

import numpy as np

from backtester.config.study import Draws
from backtester.config.window import Window
from backtester.data.periods import History, Mask, Rows
from backtester.errors import InputError


class Eligibility:
    def __init__(self, history: History, windows: Collection[Window]) -> None:
        self.history = history
        self.windows = sorted({(window.frequency, window.length) for window in windows})
        frequencies = {window.frequency for window in windows}
        self.known = {frequency: history.returns_known(frequency) for frequency in frequencies}

    def tests(self, row: int) -> dict[str, Mask]:
        """Who passes each test, under the name of its failure."""
        tests = self.history.tradable(row)
        for frequency, length in self.windows:
            last = self.history.periods[frequency].finished_by(row)
            known, moved = (mask[last - length : last] for mask in self.known[frequency])
            tests[f"gaps in its last {length} {frequency} returns"] = np.logical_and.reduce(known)
            tests[f"mostly zero {frequency} returns"] = 2 * moved.sum(axis=0) >= length
        return tests

    def at(self, row: int) -> Rows:
        tests = self.tests(row)
        assets = np.flatnonzero(np.logical_and.reduce(list(tests.values())))
        if not len(assets):
            failures = [f"{name}: {(~ok).sum()}" for name, ok in tests.items() if not ok.all()]
            raise InputError(
                f"On {self.history.dates[row]:%Y-%m-%d} none of the {len(self.history.assets)} "
                f"assets can be bought ({'; '.join(failures)}). Set data.start or data.end to "
                "dates that the data cover well, or shorten the window."
            )
        return assets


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

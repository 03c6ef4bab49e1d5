"""Hsu's comparisons with the best: a candidate is out once a better one beats it beyond chance.

The true best has k − 1 rivals, so k − 1 one-sided tests bound the chance of putting it out.
"""

from collections.abc import Callable
from itertools import combinations
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from backtester.analysis.inference.difference import LEVEL, NEGLIGIBLE, Difference
from backtester.linalg import Array

Test: TypeAlias = Callable[[int, int, float], Difference]
"""From two candidates and a level to the first's loss less the second's."""


class PairTests:
    """Every pair of the ranked candidates, tested. The arrays have a value for each pair.

    ``loss`` is each candidate's over the whole period. A gap that is tested counts only if it has
    the same direction. ``series`` has a row for each candidate, and tells which are copies.
    """

    def __init__(self, ranking: list[int], loss: Array, series: Array, test: Test) -> None:
        self.ranking, self.candidates = ranking, len(series)
        self.pairs = list(combinations(ranking, 2))
        self.first, self.second = np.array(self.pairs, dtype=int).reshape(-1, 2).T
        gaps = np.array([np.abs(series[a] - series[b]).max() for a, b in self.pairs])
        self.identical = gaps <= NEGLIGIBLE
        rivals = max(len(ranking) - len(set(self.second[self.identical])) - 1, 1)
        # Šidák's correction, which may not ease the two-sided test. Intervals match it.
        level = min(LEVEL, 2 * (1 - (1 - LEVEL) ** (1 / rivals)))
        found = np.array([test(a, b, level) for a, b in self.pairs]).reshape(-1, 4)
        self.estimate, self.low, self.high, p_value = found.T
        agreed = self.estimate * (loss[self.first] - loss[self.second]).round(9) > 0
        self.p_value = np.where((agreed & ~self.identical) | np.isnan(p_value), p_value, 1)
        self.corrected_p_value = np.maximum(self.p_value, 1 - (1 - self.p_value / 2) ** rivals)

    @property
    def in_best_set(self) -> np.ndarray:
        """By candidate. The first of the ranking is never the second of a pair, so never out."""
        left = np.setdiff1d(self.ranking, self.second[self.corrected_p_value < LEVEL])
        return np.isin(range(self.candidates), left)

    @property
    def is_tested(self) -> np.ndarray:
        """By candidate: whether any of its pairs had enough returns for a test."""
        known = ~np.isnan(self.p_value)
        return np.isin(range(self.candidates), [self.first[known], self.second[known]])

    def beaten_by(self, candidate: int) -> list[int]:
        """The rivals that put this candidate out of the best set, the best first."""
        return self.first[(self.second == candidate) & (self.corrected_p_value < LEVEL)].tolist()

    def against(self, base: int | None, values: Array, swapped_sign: int = 1) -> Array:
        """By candidate, the value of its pair with the base. NaN for that and for the unranked."""
        found = np.full(self.candidates, np.nan)
        found[self.first[self.second == base]] = values[self.second == base]
        found[self.second[self.first == base]] = swapped_sign * values[self.first == base]
        return found


def ranked(loss: Array, candidates: ArrayLike) -> list[int]:
    """These candidates from the least loss to the most, without any whose loss is unknown."""
    places = np.sort(np.asarray(candidates, dtype=int))
    # Rounded, so that the first of two identical candidates leads whatever the noise.
    order = places[np.argsort(loss[places].round(9), kind="stable")]
    return order[np.isfinite(loss[order])].tolist()


def hochberg(p_values: Array) -> Array:
    """Corrected for a claim about any one of them. NaN is no test."""
    order = np.argsort(-p_values)[: np.sum(~np.isnan(p_values))]
    corrected = np.full(len(p_values), np.nan)
    corrected[order] = np.minimum.accumulate(p_values[order] * np.arange(1, len(order) + 1))
    return corrected

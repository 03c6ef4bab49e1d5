"""Hsu's comparisons with the best: a candidate is out once any other beats it beyond chance.

The true best has k − 1 rivals, so k − 1 one-sided tests bound the chance of putting it out.
"""

from collections.abc import Callable
from itertools import combinations

import numpy as np

from backtester.analysis.inference.difference import LEVEL, NEGLIGIBLE, Difference
from backtester.linalg import Array


class PairTests:
    """Every pair of the ranked candidates, tested. The arrays have a value for each pair.

    ``series`` has the candidates on its first axis, and tells which are copies of another.
    ``test`` takes two candidates and a level to the first's loss less the second's.
    """

    def __init__(
        self, ranking: list[int], series: Array, test: Callable[[int, int, float], Difference]
    ) -> None:
        self.ranking, self.candidates = ranking, len(series)
        self.pairs = list(combinations(ranking, 2))
        self.first, self.second = np.array(self.pairs, dtype=int).reshape(-1, 2).T
        gaps = np.array([np.abs(series[a] - series[b]).max() for a, b in self.pairs])
        self.identical = gaps <= NEGLIGIBLE
        rivals = max(len(ranking) - len(set(self.second[self.identical])) - 1, 1)
        # Šidák's correction, which may not ease the two-sided test. Intervals match it.
        level = min(LEVEL, 2 * (1 - (1 - LEVEL) ** (1 / rivals)))
        found = np.array([test(a, b, level) for a, b in self.pairs]).reshape(-1, 4)
        self.estimate, self.low, self.high, self.p_value = found.T
        self.corrected_p_value = np.maximum(self.p_value, 1 - (1 - self.p_value / 2) ** rivals)

    @property
    def loser(self) -> np.ndarray:
        return np.asarray(np.where(self.estimate > 0, self.first, self.second))

    @property
    def in_best_set(self) -> np.ndarray:
        """By candidate."""
        left = np.setdiff1d(self.ranking, self.loser[self.corrected_p_value < LEVEL])
        return np.isin(range(self.candidates), left)

    def p_values_against(self, base: int) -> Array:
        """By candidate, uncorrected. NaN for the base itself and for the unranked."""
        p_values = np.full(self.candidates, np.nan)
        for own, other in ((self.first, self.second), (self.second, self.first)):
            p_values[own[other == base]] = self.p_value[other == base]
        return p_values


def hochberg(p_values: Array) -> Array:
    """Corrected for a claim about any one of them. NaN is no test."""
    order = np.argsort(-p_values)[: np.sum(~np.isnan(p_values))]
    corrected = np.full(len(p_values), np.nan)
    corrected[order] = np.minimum.accumulate(p_values[order] * np.arange(1, len(order) + 1))
    return corrected

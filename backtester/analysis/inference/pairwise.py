"""Every pair of strategies tested, and the set that may hold the best."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from backtester.analysis import metrics
from backtester.analysis.inference import ledoit_wolf, typical
from backtester.analysis.inference.best_set import PairTests, hochberg
from backtester.analysis.inference.cosine import cosine_test
from backtester.analysis.inference.difference import LEVEL, Difference, untested
from backtester.analysis.paths import Paths
from backtester.engine.record import Record
from backtester.linalg import Array

ALL_SETTINGS = "all settings"


@dataclass(frozen=True, eq=False)
class Contest:
    """Candidates on one history, tested when first asked. Paths share it, so are only averaged."""

    paths: Paths
    labels: Sequence[str]
    where: tuple[int | slice, slice, int | slice]
    """The candidates' place among settings, draws and strategies."""

    @classmethod
    def of(cls, paths: Paths, setting: int | None = None) -> Self:
        """The strategies in one setting, or on average over all."""
        every = slice(None)
        return cls(paths, paths.strategies, (every if setting is None else setting, every, every))

    @classmethod
    def of_settings(cls, paths: Paths, strategy: int) -> Self:
        return cls(paths, paths.settings, (slice(None), slice(None), strategy))

    def select(self, values: Array) -> Array:
        """From the layout of ``Paths.values`` to paths by candidates by dates."""
        part = values[self.where]
        if isinstance(self.where[2], int):
            return part.swapaxes(0, 1)
        return part.reshape(np.prod(part.shape[:-2]), *part.shape[-2:])

    @cached_property
    def ruins(self) -> np.ndarray:
        """By candidate: on how many paths it was ruined."""
        return metrics.ruined(self.select(self.paths.books.values)).sum(axis=0)

    def volatility_in(self, paths: Paths) -> Array:
        """By candidate: annual, of the judged returns at the frequency of these paths."""
        deviation = metrics.deviation(self.select(paths.judged)).mean(axis=0)
        return deviation * np.sqrt(paths.periods_per_year)

    @cached_property
    def volatility(self) -> Array:
        return self.volatility_in(self.paths)

    @cached_property
    def losses(self) -> Array:
        """Candidates by blocks."""
        finest = self.paths.finest
        starts = typical.block_starts(finest)
        return typical.block_losses(self.select(finest.judged), starts).mean(axis=0)

    def ranked(self, risk: Array) -> list[int]:
        """The candidates that were ruined on no path, from the least risk to the most."""
        # Rounded, so that the first of two identical candidates leads whatever the noise.
        order = np.argsort(risk.round(9), kind="stable")
        return order[self.ruins[order] == 0].tolist()

    @cached_property
    def ranking(self) -> list[int]:
        return self.ranked(metrics.floored_log(self.volatility))

    @cached_property
    def tests(self) -> PairTests:
        """Of the log of the ratio of volatilities, by ``evaluation.test``."""
        books = self.select(self.paths.books.values).swapaxes(0, 1)
        return PairTests(self.ranking, books, self.risk_test)

    @cached_property
    def table(self) -> pd.DataFrame:
        """The rows of ``comparisons``."""
        tests = self.tests
        first, second = tests.first, tests.second
        names, whole = np.array(self.labels, dtype=object), metrics.floored_log(self.volatility)
        gaps = self.losses[first] - self.losses[second]
        sharpe = np.array([self.sharpe_test(*pair) for pair in tests.pairs]).reshape(-1, 4)
        corrected = hochberg(np.where(tests.identical, np.nan, sharpe[:, 3]))
        sharpe_p_value = np.where(tests.identical, 1, sharpe[:, 3])
        columns = {
            "strategy": names[first],
            "versus": names[second],
            "volatility_ratio": np.exp(whole[first] - whole[second]),
            "typical_ratio": np.exp(metrics.mean(gaps)),
            "ratio_low": np.exp(tests.low),
            # A riskless rival can give a margin that overflows.
            "ratio_high": np.exp(np.minimum(tests.high, 700)),
            "share_won": metrics.mean((1 - np.sign(gaps.round(6))) / 2),
            "p_value": tests.p_value,
            "corrected_p_value": tests.corrected_p_value,
            "sharpe_difference": sharpe[:, 0] * np.sqrt(self.paths.periods_per_year),
            "sharpe_p_value": sharpe_p_value,
            "sharpe_corrected_p_value": np.where(tests.identical, 1, corrected),
            "identical": tests.identical,
        }
        return pd.DataFrame(columns)

    @property
    def method(self) -> str:
        return self.paths.record.metadata.evaluation.test

    @cached_property
    def windows(self) -> Array:
        """By candidate: how many of its windows fit into the study."""
        return self.select(typical.windows_spanned(self.paths)[..., None]).min(axis=(0, 2))

    @cached_property
    def _excess(self) -> Array:
        return self.select(self.paths.values) - self.paths.risk_free

    @cached_property
    def _sharpe_terms(self) -> Array:
        return typical.sharpe_terms(self._excess).mean(axis=0)

    def risk_test(self, a: int, b: int, level: float = LEVEL) -> Difference:
        if self.method == "typical_month":
            return cosine_test(self.losses[a] - self.losses[b], self.windows[[a, b]].min(), level)
        pair = self.select(self.paths.judged)[:, [a, b]]
        return self._ledoit_wolf(ledoit_wolf.log_volatility_ratio, pair, level)

    def sharpe_test(self, a: int, b: int) -> Difference:
        gaps = self._sharpe_terms[a] - self._sharpe_terms[b]
        found = cosine_test(gaps, self.windows[[a, b]].min())
        if self.method == "typical_month":
            return found
        other = self._ledoit_wolf(ledoit_wolf.sharpe_difference, self._excess[:, [a, b]], LEVEL)
        return other._replace(estimate=found.estimate)

    def _ledoit_wolf(self, contrast: ledoit_wolf.Contrast, pair: Array, level: float) -> Difference:
        pair = pair[..., ~np.isnan(pair).any(axis=(0, 1))]
        if pair.shape[-1] < ledoit_wolf.FEWEST_RETURNS or not metrics.deviation(pair).all():
            return untested()
        test = ledoit_wolf.hac if self.method == "hac" else ledoit_wolf.bootstrap
        return test(contrast, pair, level=level)


def contests(paths: Paths) -> dict[str, Contest]:
    """One for each setting of a sweep, or the study's only one under an empty label."""
    return {label: Contest.of(paths, i) for i, label in enumerate(paths.settings or [""])}


def comparisons(record: Record) -> pd.DataFrame:
    """A row for each pair of strategies that survived, the less volatile one named first.

    With a sweep, each setting has its rows. Those for the mean over settings come first, unless
    the settings hold different universes.
    """
    paths = Paths.of(record)
    if not paths.settings:
        return Contest.of(paths).table
    pooled = {} if paths.universes_differ else {ALL_SETTINGS: Contest.of(paths)}
    tables = {label: each.table for label, each in (pooled | contests(paths)).items()}
    return pd.concat(tables, names=["setting"]).reset_index(level="setting").reset_index(drop=True)


def standings(contest: Contest) -> pd.DataFrame:
    """By strategy: in_best_set, and its volatility_ratio and uncorrected p_value against versus.

    That is ``evaluation.versus``, or else the least volatile. Its own p-value is NaN.
    """
    labels = list(contest.labels)
    versus = contest.paths.record.metadata.evaluation.versus
    base = labels.index(versus) if versus in labels else (contest.ranking or [0])[0]
    columns = {
        "versus": labels[base],
        "volatility_ratio": metrics.ratio(contest.volatility, contest.volatility[base]),
        "p_value": contest.tests.p_values_against(base),
        "in_best_set": contest.tests.in_best_set,
    }
    return pd.DataFrame(columns, pd.Index(labels, name="strategy"))

"""Every pair of strategies tested, and the set that may hold the best."""

from collections.abc import Mapping, Sequence
from functools import cached_property, partial

import numpy as np
import pandas as pd

from backtester.analysis import metrics
from backtester.analysis.inference import two_series
from backtester.analysis.inference.best_set import PairTests, Test, hochberg, ranked
from backtester.analysis.inference.cosine import cosine_test
from backtester.analysis.inference.difference import LEVEL, Difference
from backtester.analysis.inference.typical import BLOCK_NAME, TrackRecords, aligned, month_numbers
from backtester.data.market import FINEST_FIRST
from backtester.engine.record import FROM_RETURNS, MONTHS_IN_BLOCK
from backtester.linalg import Array


class Contest:
    """The same candidates in one named run or in several, tested when first asked.

    Runs share their crises, so they are averaged within each month and tested as one series.
    """

    def __init__(self, labels: Sequence[str], runs: Mapping[str, TrackRecords]) -> None:
        self.labels, self.runs = list(labels), runs
        self._each = each = list(runs.values())
        self.returns = each[0].returns
        self.is_sharpe = self.returns.loss_name == "sharpe"
        can_choose = len(each) == 1 and self.returns.loss_name in FROM_RETURNS
        self.method = self.returns.metadata.evaluation.test if can_choose else "typical_month"
        coarsest = max((run.returns.loss_frequency for run in each), key=FINEST_FIRST.index)
        self.block = "month" if self.is_sharpe else BLOCK_NAME[coarsest]
        self._log_losses = aligned([run.log_losses for run in each], MONTHS_IN_BLOCK[coarsest])
        self.ruins = np.sum([metrics.ruined(run.books).sum(axis=1) for run in each], axis=0)
        self.sharpe = np.mean([run.sharpe for run in each], axis=0)
        self.loss = -self.sharpe if self.is_sharpe else _geometric_mean([run.loss for run in each])
        self._additive_loss = self.loss if self.is_sharpe else metrics.floored_log(self.loss)
        self.ranking = ranked(self._additive_loss, np.flatnonzero(self.ruins == 0))
        months = [set(month_numbers(run.returns.books.dates)) for run in each]
        shares = np.array([len(own) for own in months]) / len(set().union(*months))
        self.windows = np.min([run.windows for run in each] / shares[:, None], axis=0)
        """By candidate: how many of its longest window fit into the months that any run covers."""

    @cached_property
    def tests(self) -> PairTests:
        """Each pair's test of the log ratio of losses, or of the gap in minus the Sharpe ratio."""
        return self.sharpe_tests if self.is_sharpe else self._tested(self._additive_loss, self.test)

    @cached_property
    def sharpe_tests(self) -> PairTests:
        """Each pair's test of the gap in minus the Sharpe ratio, so that less is better."""
        return self._tested(-self.sharpe, lambda a, b, level: self.sharpe_test(b, a, level))

    @property
    def in_best_set(self) -> np.ndarray:
        return self.tests.in_best_set

    @property
    def versus(self) -> int | None:
        """The candidate that ``evaluation.versus`` names, if any."""
        label = self.returns.metadata.evaluation.versus
        return self.labels.index(label) if label in self.labels else None

    def as_shown(self, gaps: Array) -> Array:
        """Gaps of ``tests`` as ratios of losses, or as differences in Sharpe ratio."""
        # A riskless rival can give a margin that overflows.
        return -gaps if self.is_sharpe else np.exp(np.minimum(gaps, 700))

    @cached_property
    def table(self) -> pd.DataFrame:
        """The rows of ``comparisons``."""
        tests, sharpe = self.tests, self.sharpe_tests
        first, second, names = tests.first, tests.second, np.array(self.labels, dtype=object)
        risk = metrics.floored_log(_geometric_mean([run.risk for run in self._each]))
        gaps = _gaps(-self._sharpe_parts if self.is_sharpe else self._log_losses, first, second)
        ratios = {
            "loss_ratio": self._additive_loss[first] - self._additive_loss[second],
            "typical_ratio": metrics.mean(gaps),
            "ratio_low": tests.low,
            "ratio_high": tests.high,
        }
        corrected = hochberg(np.where(tests.identical, np.nan, sharpe.p_value))
        columns = {
            "strategy": names[first],
            "versus": names[second],
            "volatility_ratio": np.exp(risk[first] - risk[second]),
            **{key: np.nan if self.is_sharpe else self.as_shown(ratios[key]) for key in ratios},
            "tested": self.as_shown(tests.estimate),
            "share_won": metrics.mean((1 - np.sign(gaps.round(6))) / 2),
            "p_value": tests.p_value,
            "corrected_p_value": tests.corrected_p_value,
            "sharpe_difference": self.sharpe[first] - self.sharpe[second],
            "sharpe_low": -sharpe.high,
            "sharpe_high": -sharpe.low,
            "sharpe_p_value": sharpe.p_value,
            "sharpe_corrected_p_value": np.where(tests.identical, 1, corrected),
            "identical": tests.identical,
        }
        return pd.DataFrame(columns)

    def against_versus(self) -> pd.DataFrame:
        """By candidate, its uncorrected tests against ``evaluation.versus``.

        ``tested`` is the ratio of losses, or the gap in Sharpe ratio, that ``p_value`` belongs to.
        """
        tests, base = self.tests, self.versus
        columns = {
            "tested": self.as_shown(tests.against(base, tests.estimate, swapped_sign=-1)),
            "p_value": tests.against(base, tests.p_value),
            "sharpe_p_value": self.sharpe_tests.against(base, self.sharpe_tests.p_value),
        }
        table = pd.DataFrame(columns, self.labels)
        if base is not None and not self.is_sharpe and self.loss[base] <= metrics.NO_VOLATILITY:
            table[["tested", "p_value"]] = np.nan  # There is no ratio to a loss of zero.
        return table

    def test(self, a: int, b: int, level: float = LEVEL) -> Difference:
        """The log of the first's loss over the second's."""
        if self.method != "typical_month":
            pair = self._each[0].judged[[a, b]]
            return two_series.compare(two_series.log_volatility_ratio, pair, self.method, level)
        most_luck = float(np.mean([run.most_luck(a, b) for run in self._each]))
        gaps = _gaps(self._log_losses, a, b)
        return cosine_test(gaps, self.windows[[a, b]].min(), level, most_luck)

    def sharpe_test(self, a: int, b: int, level: float = LEVEL) -> Difference:
        """The first's annual Sharpe ratio less the second's."""
        if self.method == "typical_month":
            return cosine_test(_gaps(self._sharpe_parts, a, b), self.windows[[a, b]].min(), level)
        contrast = partial(two_series.sharpe_difference, per_year=self.returns.periods_per_year)
        return two_series.compare(contrast, self._each[0].excess[[a, b]], self.method, level)

    @cached_property
    def _sharpe_parts(self) -> Array:
        return aligned([run.sharpe_parts() for run in self._each], 1)

    def _tested(self, loss: Array, test: Test) -> PairTests:
        series = np.hstack([run.books.reshape(len(loss), -1) for run in self._each])
        return PairTests(self.ranking, loss, series, test)


def _geometric_mean(by_run: list[Array]) -> Array:
    return np.prod(np.power(by_run, 1 / len(by_run)), axis=0)


def _gaps(by_run: Array, first: int | np.ndarray, second: int | np.ndarray) -> Array:
    """By block: the first's value less the second's, on average over the runs that have it."""
    return metrics.mean(by_run[first] - by_run[second])


def stacked(labelled: Mapping[str, Contest], column: str) -> pd.DataFrame:
    """The contests' tables below one another, with their labels in a leading column."""
    tables = pd.concat({label: each.table for label, each in labelled.items()}, names=[column])
    return tables.reset_index(level=column).reset_index(drop=True)

"""What a report's tables and charts share, each part worked out when first asked for."""

from collections.abc import Callable
from functools import cached_property
from itertools import islice

import numpy as np
import pandas as pd

from backtester.analysis import fits, history, portfolios, slicing
from backtester.analysis.inference.pairwise import Contest
from backtester.analysis.labels import short_labels
from backtester.analysis.paths import Paths
from backtester.analysis.summary import benchmark_figures, summarize
from backtester.analysis.words import counted, share
from backtester.engine.record import Record

MOST_PANELS = 12
"""In a chart."""


class Evidence:
    def __init__(self, record: Record) -> None:
        self.record, self.metadata = record, record.metadata
        self.paths = Paths.of(record)
        self.contest = Contest.of(self.paths)
        self.closes = history.closes(self.paths.books)
        self.benchmark_label = history.benchmark_label(self.paths)
        self.risk_name = "tracking error" if self.paths.active else "volatility"
        self.has_costs = bool(record.rebalances["cost"].any())

    @cached_property
    def panels(self) -> dict[str, "Evidence"]:
        """Each setting by its short label if their universes differ. Else itself, unlabelled."""
        if not self.paths.universes_differ:
            return {"": self}
        settings = slicing.panels(self.record, "setting").values()
        return dict(zip(short_labels(self.metadata), map(Evidence, settings), strict=True))

    @property
    def charted_panels(self) -> dict[str, "Evidence"]:
        return dict(islice(self.panels.items(), MOST_PANELS))

    def stacked(
        self, measure: Callable[["Evidence"], pd.DataFrame], *, charted: bool = False
    ) -> pd.DataFrame:
        """The panels' tables under a leading index level, ``setting``."""
        panels = self.charted_panels if charted else self.panels
        return pd.concat({name: measure(each) for name, each in panels.items()}, names=["setting"])

    @cached_property
    def periods(self) -> dict[str, "Evidence"]:
        return {
            name: Evidence(part) for name, part in slicing.panels(self.record, "period").items()
        }

    @cached_property
    def summary(self) -> pd.DataFrame:
        return summarize(self.record)

    @cached_property
    def overall(self) -> pd.DataFrame:
        """The summary with a row per strategy: with a sweep, the mean over settings."""
        if not self.paths.settings:
            return self.summary
        shape = len(self.paths.settings), -1, self.summary.shape[1]
        means = self.summary.to_numpy(float).reshape(shape).mean(axis=0)
        table = pd.DataFrame(
            means, pd.Index(self.paths.strategies, name="strategy"), self.summary.columns
        )
        return table.assign(in_best_set=self.contest.tests.in_best_set)

    @cached_property
    def overall_and_market(self) -> pd.DataFrame:
        if (figures := benchmark_figures(self.paths)) is None:
            return self.overall
        row = pd.DataFrame(figures, pd.Index([self.benchmark_label], name="strategy"))
        return pd.concat([self.overall, row])

    @cached_property
    def forecasts(self) -> pd.DataFrame:
        return portfolios.forecasts(self.paths)

    @cached_property
    def concentration(self) -> pd.DataFrame:
        return portfolios.concentration(self.paths)

    @cached_property
    def tuned(self) -> list[fits.Tuned]:
        return fits.tuned_parameters(self.paths)

    @cached_property
    def period_weights(self) -> dict[str, pd.DataFrame]:
        return fits.period_weights(self.paths)

    def cautions(self) -> list[str]:
        """What a reader should know before trusting the figures."""
        return [*self._degenerate_fits(), *self._grid_edges(), *self._unknown_references()]

    def _degenerate_fits(self) -> list[str]:
        table = self.record.rebalances
        intensities = table.filter(items=["shrinkage", "rho"]).select_dtypes("number")
        faults = {
            "had a singular covariance at {} of its rebalances, so a small ridge was added "
            "to make its portfolio unique.": table["singular"],
            "shrank all the way to its target at {} of its rebalances. Outliers or a short "
            "window can cause that.": (intensities >= 0.999).any(axis=1),
        }
        return [
            f"{strategy} {text.format(share(rate))}"
            for text, found in faults.items()
            for strategy, rate in found.groupby(table["strategy"], sort=False, observed=True)
            .mean()
            .items()
            if rate
        ]

    def _grid_edges(self) -> list[str]:
        return [
            f"{tuned.strategy} did best at the {end} {tuned.parameter} on its grid, whose "
            f"validation {self.risk_name} was {gain:.1%} below the next value's. That is more than "
            "chance would explain, so the best value may lie beyond the grid."
            for tuned in self.tuned
            for end, gain in tuned.still_falling.items()
        ]

    def _unknown_references(self) -> list[str]:
        gaps = {
            "The benchmark is unknown in {}. The charts hold it flat there, and the tables leave "
            "those periods or its own row out.": self.paths.relative.benchmark,
            "The risk-free rate is unknown in {}, which Sharpe ratios leave out.": (
                self.paths.risk_free
            ),
        }
        return [
            text.format(counted(np.isnan(values).sum(), "period"))
            for text, values in gaps.items()
            if values is not None and np.isnan(values).any()
        ]

"""Everything that a report shows of one record, each part worked out when first asked for."""

from functools import cached_property

import numpy as np
import pandas as pd

from backtester.analysis import fits, history, metrics, portfolios
from backtester.analysis.metrics import Array
from backtester.analysis.pairwise import compare
from backtester.analysis.paths import Paths, reference
from backtester.analysis.summary import performance, summarize
from backtester.analysis.words import counted, share
from backtester.engine.record import Record

OFTEN = 0.25
"""A grid's edge is worth a caution when it is chosen at least this often."""


class Evidence:
    def __init__(self, record: Record) -> None:
        self.record = record
        self.paths = Paths.of(record)
        self.closes = self.paths.dates.insert(0, pd.Timestamp(record.facts.first_rebalance))
        """The dates of wealth: the first rebalance, then those of the returns."""
        self.benchmark_label = f"{record.facts.benchmark_name or 'Index'} (benchmark)"

    @cached_property
    def benchmark(self) -> Array | None:
        returns = reference(self.record, "benchmark")
        return None if returns is None else returns.reindex(self.paths.dates).to_numpy(float)

    @cached_property
    def market(self) -> Array | None:
        """The benchmark, if it is known on every date, so that its figures are comparable."""
        return None if self.benchmark is None or np.isnan(self.benchmark).any() else self.benchmark

    @cached_property
    def summary(self) -> pd.DataFrame:
        return summarize(self.record)

    @cached_property
    def overall(self) -> pd.DataFrame:
        """The summary with a row per strategy: with a sweep, the mean over settings."""
        by_setting = self.summary.to_numpy().reshape(
            len(self.paths.values), -1, self.summary.shape[1]
        )
        index = pd.Index(self.paths.strategies, name="strategy")
        return pd.DataFrame(by_setting.mean(axis=0), index, self.summary.columns)

    @cached_property
    def overall_and_market(self) -> pd.DataFrame:
        if self.market is None:
            return self.overall
        row = pd.DataFrame(performance(self.market[None], self.paths), [self.benchmark_label])
        return pd.concat([self.overall, row]).rename_axis("strategy")

    @cached_property
    def pairs(self) -> pd.DataFrame:
        return compare(self.paths.pooled, self.paths.strategies, self.paths)

    @cached_property
    def periods(self) -> dict[str, pd.DataFrame]:
        """Strategies and the market by period: ``returns`` and ``volatility``, and ``falls``."""
        returns, labels = self.paths.pooled, self.overall_and_market.index
        if self.market is None:
            market = metrics.mean(returns.reshape(-1, returns.shape[-1]).T)
        else:
            market = self.market
            returns = np.insert(returns, len(self.paths.strategies), market, axis=1)
        growth, volatility = history.by_year(returns, self.paths)
        falls = history.in_worst_falls(returns, market, self.closes).reindex(range(len(labels)))
        tables = {"returns": growth, "volatility": volatility, "falls": falls}
        return {name: table.set_axis(labels) for name, table in tables.items()}

    @cached_property
    def predicted_risk(self) -> pd.DataFrame:
        return portfolios.predicted_risk(self.record, self.paths)

    @cached_property
    def concentration(self) -> pd.DataFrame:
        return portfolios.concentration(self.record, self.paths)

    @cached_property
    def top_holdings(self) -> dict[str, pd.DataFrame]:
        return portfolios.top_holdings(self.record, self.paths)

    @cached_property
    def tuned(self) -> list[fits.Tuned]:
        return fits.tuned_parameters(self.record, self.paths)

    @cached_property
    def period_weights(self) -> dict[str, pd.DataFrame]:
        return fits.period_weights(self.record, self.paths)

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
            f"{tuned.strategy} chose the {end} {tuned.parameter} on its grid at {share(rate)} of "
            "its rebalances, so the best value may lie beyond it."
            for tuned in self.tuned
            for end, rate in (("lowest", tuned.at_lowest), ("highest", tuned.at_highest))
            if rate >= OFTEN
        ]

    def _unknown_references(self) -> list[str]:
        gaps = {
            "The benchmark is unknown in {}. The charts hold it flat there, and the tables leave "
            "it out.": self.benchmark,
            "The risk-free rate is unknown in {}, which Sharpe ratios leave out.": (
                self.paths.risk_free
            ),
        }
        return [
            text.format(counted(np.isnan(values).sum(), "period"))
            for text, values in gaps.items()
            if values is not None and np.isnan(values).any()
        ]

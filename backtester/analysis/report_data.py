"""What a report's tables and charts share, each part worked out when first asked for."""

from collections.abc import Collection
from functools import cached_property

import numpy as np
import pandas as pd

from backtester.analysis import fits, history, portfolios, slicing
from backtester.analysis.inference.pairwise import Contest, stacked
from backtester.analysis.inference.typical import TrackRecords
from backtester.analysis.labels import short_labels, swept_keys
from backtester.analysis.measures import MEASURES, loss_column, measured
from backtester.analysis.returns import ReturnPanel
from backtester.analysis.words import counted, listed, share
from backtester.engine.record import Record

MOST_PANELS = 12
"""How many of a sweep's settings have a panel in the detailed tables."""


class ReportData:
    def __init__(self, record: Record, whole: Record | None = None) -> None:
        """If the record is a stretch of time, ``whole`` is the study that it was cut from."""
        self.record, self.metadata = record, record.metadata
        self.returns = ReturnPanel.of(record)
        self.whole_returns = ReturnPanel.of(whole) if whole else self.returns
        self.closes = history.closes(self.returns.books)
        self.benchmark_label = history.benchmark_label(self.returns)
        self.risk_name = "tracking error" if self.returns.active else "volatility"
        self.loss, self.loss_name = loss_column(self.returns), self.returns.loss_label
        self.has_costs = bool(record.rebalances["cost"].any())
        self.setting_names = short_labels(self.metadata) or [""]
        self.panels = self.setting_names[:MOST_PANELS]
        # Most charts show the first setting alone, unless the settings hold different universes.
        universes = any(key.startswith("universe") for key in swept_keys(self.metadata))
        self.charted = self.panels if universes else self.panels[:1]

    @cached_property
    def contests(self) -> dict[str, Contest]:
        """One for each setting of a sweep, or the study's only one under an empty label."""
        labels = self.returns.strategies
        return {
            name: Contest(labels, {"": TrackRecords(self.returns, setting, range(len(labels)))})
            for setting, name in enumerate(self.returns.settings or [""])
        }

    @property
    def contest(self) -> Contest:
        """The first setting's contest, whose loss and test are those of all."""
        return next(iter(self.contests.values()))

    def showing(self, labels: Collection[str]) -> "ReportData":
        """The rows of these strategies, for a chart. Tests and wins are still among them all."""
        records = self.record, self.whole_returns.record
        part = ReportData(*(slicing.some_strategies(each, labels) for each in records))
        part.contests = self.contests
        part.summary = self.summary[self.summary.index.isin(part.returns.strategies, "strategy")]
        return part

    def named(self, table: pd.DataFrame, names: list[str]) -> pd.DataFrame:
        """The rows of these settings, under their readable names. A plain study's name is empty."""
        if not self.returns.settings:
            return pd.concat({"": table}, names=["setting"])
        by_label = dict(zip(self.returns.settings, self.setting_names, strict=True))
        index = table.index.set_levels(table.index.levels[0].map(by_label), level=0)
        return table.set_axis(index)[index.isin(names, level=0)]

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        return stacked(self.contests, "setting") if self.returns.settings else self.contest.table

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """The tests of every pair in each panel, whose name is in the column ``setting``."""
        return stacked(dict(zip(self.panels, self.contests.values(), strict=False)), "setting")

    @cached_property
    def periods(self) -> dict[str, "ReportData"]:
        spans = self.metadata.evaluation.periods
        return {name: ReportData(slicing.between(self.record, *spans[name])) for name in spans}

    @cached_property
    def summary(self) -> pd.DataFrame:
        best = np.concatenate([each.in_best_set for each in self.contests.values()])
        return measured(self.returns, MEASURES).assign(in_best_set=best)

    @cached_property
    def named_summary(self) -> pd.DataFrame:
        """The summary with readable names of the settings, and "" as the name without a sweep."""
        return self.named(self.summary, self.setting_names)

    def losses(self) -> pd.DataFrame:
        """Settings by strategies: the measure on which the leader is chosen. NaN if ruined."""
        losses = self.summary[self.loss].where(self.summary["ruined"] == 0).to_numpy()
        names = self.setting_names
        return pd.DataFrame(losses.reshape(len(names), -1), names, self.returns.strategies)

    @cached_property
    def benchmark_row(self) -> pd.DataFrame:
        """The benchmark's own measures. Empty unless it is known on every date."""
        if history.known_benchmark(self.returns.books) is None:
            return pd.DataFrame()
        returns = ReturnPanel.of(slicing.benchmark_alone(self.record, self.benchmark_label))
        names = ["annual_return", "annual_volatility", "sharpe", "max_drawdown", "final_wealth"]
        names += [name for name, measure in MEASURES.items() if measure.section == "returns"]
        return measured(returns.at(self.returns.relative.frequency), names)

    @cached_property
    def forecasts(self) -> pd.DataFrame:
        return portfolios.forecasts(self.returns)

    @cached_property
    def tuned(self) -> list[fits.Tuned]:
        return fits.tuned_parameters(self.returns)

    @cached_property
    def period_weights(self) -> dict[str, pd.DataFrame]:
        return fits.period_weights(self.returns)

    def strategy_notes(self) -> list[str]:
        """What a table must say of strategies that did not hold the study's own portfolio."""
        own = {label: each.objective for label, each in self.metadata.strategies.items()}
        notes = [f"{label}: {objective.title}." for label, objective in own.items() if objective]
        rates = self._rates(self.record.rebalances.get("nearest", False))
        moved = listed((f"{label} at {rate}" for label, rate in rates.items()), most=6)
        nearest = f"Held the nearest portfolio that the limits allow: {moved} of the rebalances."
        return notes + [nearest] * bool(moved)

    def cautions(self) -> list[str]:
        """What a reader should know before trusting the figures."""
        table = self.record.rebalances
        intensities = table.filter(items=["shrinkage", "rho"]).select_dtypes("number")
        fit_faults = {
            "had a singular covariance at {} of its rebalances, so a small ridge was added "
            "to make its portfolio unique.": table["singular"],
            "shrank all the way to its target at {} of its rebalances. Outliers or a short "
            "window can cause that.": (intensities >= 0.999).any(axis=1),
        }
        gaps = {
            "The benchmark is unknown in {}. The charts hold it flat there, and the tables leave "
            "those periods or its own row out.": self.returns.relative.benchmark,
            "The risk-free rate is unknown in {}, which Sharpe ratios leave out.": (
                self.returns.risk_free
            ),
        }
        cautions = [
            f"{label} {text.format(rate)}"
            for text, found in fit_faults.items()
            for label, rate in self._rates(found).items()
        ]
        cautions += [
            f"{tuned.strategy} did best at the {end} {tuned.parameter} on its grid, by more than "
            "chance would explain, so the best value may lie beyond the grid."
            for tuned in self.tuned
            for end in tuned.still_falling
        ]
        return cautions + [
            text.format(counted(np.isnan(values).sum(), "period"))
            for text, values in gaps.items()
            if values is not None and np.isnan(values).any()
        ]

    def _rates(self, found: pd.Series | bool) -> dict[str, str]:
        """For each strategy with any: the share of its rebalances at which ``found`` is true."""
        table = self.record.rebalances[["strategy"]].assign(found=found)
        rates = table["found"].eq(True).groupby(table["strategy"], sort=False, observed=True).mean()
        return {label: share(rate) for label, rate in rates.items() if rate}


def summarize(record: Record) -> pd.DataFrame:
    """A row per strategy, or per setting and strategy: its measures and ``in_best_set``."""
    return ReportData(record).summary


def comparisons(record: Record) -> pd.DataFrame:
    """A row for each pair of strategies that survived, in each setting, the better named first."""
    return ReportData(record).comparisons

"""A finished study."""

from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from backtester import analysis, report
from backtester.engine.record import Record
from backtester.files import amend, publish
from backtester.study.storage import read_record, record_files
from backtester.study.tables import to_csv

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """The tables that most users want. ``record`` holds these and the rest."""

    record: Record

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row per strategy, as decimals."""
        return analysis.summarize(self.record)

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        """The tests of every pair of strategies."""
        return analysis.comparisons(self.record)

    @cached_property
    def verdict(self) -> str:
        return " ".join(analysis.verdict(self.record))

    @property
    def returns(self) -> pd.DataFrame:
        """By date, a column per strategy: simple returns net of costs."""
        return self.record.returns

    @property
    def weights(self) -> pd.DataFrame:
        return self.record.weights

    @property
    def rebalances(self) -> pd.DataFrame:
        return self.record.rebalances

    def figure(self, name: str) -> "Figure":
        """One of the report's charts, by its file's name in ``figures/``, to restyle or save."""
        return report.figure(self.record, name)

    def save(self, folder: str | PathLike[str]) -> None:
        """Write the report and the tables. The folder appears whole or not at all."""
        publish(Path(folder).expanduser(), record_files(self.record) | _derived_files(self))

    def __repr__(self) -> str:
        return f"{self.record.facts.name}\n\n{self.summary}"

    def _repr_html_(self) -> str:
        return report.notebook_html(self.record)


def load(folder: str | PathLike[str]) -> Result:
    """Reopen a saved run."""
    return Result(read_record(Path(folder).expanduser()))


def redraw(folder: Path) -> None:
    """Make the report, the figures and the summaries of a saved run again from its tables."""
    amend(folder, _derived_files(load(folder)))


def _derived_files(result: Result) -> dict[str, bytes]:
    tables = {"summary.csv": result.summary, "comparisons.csv": result.comparisons}
    return {name: to_csv(table) for name, table in tables.items()} | report.render(result.record)

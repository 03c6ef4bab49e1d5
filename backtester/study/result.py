"""A finished study."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from backtester import analysis, report
from backtester.analysis.conclusions import leaders, verdict_of
from backtester.analysis.report_data import ReportData
from backtester.config.loader import Document
from backtester.engine.record import Record
from backtester.files import amend, publish
from backtester.report import listings
from backtester.report.backtest import jobs
from backtester.report.columns import COLUMNS
from backtester.report.figures import Period, figure, part_of
from backtester.report.page import Job, assembled
from backtester.report.paper import By
from backtester.report.tables import Cells, tabulate
from backtester.report.theme import Style
from backtester.study.storage import read_record, record_files, way_to
from backtester.study.tables import to_csv

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """A finished study, as `run` and `load` return it.

    Returns, volatilities and weights are decimals. With a sweep every table has a leading
    ``setting``, and with draws a ``draw``.

    Attributes
    ----------
    record
        Every table that is saved, also those with no attribute here: ``validation``, ``events``,
        ``exposures``, ``flagged``, ``audit`` and more.

    Examples
    --------
    >>> import backtester
    >>> result = backtester.run({
    ...     "data": {"sample": "sp500", "start": 2007, "end": "2010-12-31"},
    ...     "universe": {"tickers": ["GE", "JNJ", "KO", "XOM"]},
    ...     "strategies": {"1/N": "equal_weight", "Ledoit-Wolf": "ledoit_wolf"},
    ... })
    >>> result.between(2010, 2010).daily_returns.shape
    (252, 2)
    """

    record: Record
    _source: Document = field(default_factory=lambda: Document({}))
    _home: Path | None = None
    """The folder of the files and modules that the config names, if it names any."""
    _whole: Record | None = None
    """If this is a stretch of time, the study that it was cut from."""

    @cached_property
    def _data(self) -> ReportData:
        return ReportData(self.record)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row per strategy, of annual figures."""
        return self._data.summary.copy()

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        """A row per pair of strategies: the ratio of their losses, and its test."""
        return self._data.comparisons.copy()

    @cached_property
    def verdict(self) -> str:
        """What the numbers allow one to say, in a few sentences."""
        return " ".join(verdict_of(self._data))

    @property
    def returns(self) -> pd.DataFrame:
        """Dates by strategies: simple returns net of costs, at ``window.frequency``."""
        return self.record.returns

    @property
    def daily_returns(self) -> pd.DataFrame | None:
        """The same on every row of a daily source, or None for a coarser one."""
        return self.record.books if self.record.metadata.books_frequency == "daily" else None

    @property
    def weights(self) -> pd.DataFrame:
        """``date``, ``strategy``, ``asset`` and ``weight``: every non-zero target."""
        return self.record.weights

    @property
    def rebalances(self) -> pd.DataFrame:
        """A row per date and strategy: turnover, forecast and realized risk, what the fit chose."""
        return self.record.rebalances

    @property
    def scores(self) -> pd.DataFrame:
        """A row per covariance forecast: ``bias``, ``qlike`` and ``scale_free``."""
        return self.record.scores

    def between(
        self, start: str | int | date | None = None, end: str | int | date | None = None
    ) -> "Result":
        """The result of one stretch of time, with no refit.

        Parameters
        ----------
        start, end
            Both included: a date, a month such as "2008-09", or a year. None leaves that end open.
        """
        record = analysis.between(self.record, start, end)
        return replace(self, record=record, _whole=self._whole or self.record)

    def table(
        self, by: By = None, *, columns: Sequence[str] | None = None, across: str | None = None
    ) -> pd.DataFrame:
        """The journal table: annual figures as decimals, with stars against ``evaluation.versus``.

        Parameters
        ----------
        by
            "setting" or "period" for those panels alone. Default: every panel.
        columns
            Measures, named as in `summary`. "loss" is the objective's own, and least is best.
        across
            "setting" or "period", to set those side by side. Like ``columns``, it defaults to
            ``evaluation.table``.
        """
        return report.PaperTable([("", self._data)], by, columns=columns, across=across).frame()

    def latex(
        self,
        by: By = None,
        *,
        columns: Sequence[str] | None = None,
        across: str | None = None,
        bold: bool | None = None,
        best_set: bool | None = None,
    ) -> str:
        """The same table as LaTeX, as in ``table.tex``. By default it fits a page.

        Parameters
        ----------
        bold
            True sets the best figure of each panel and column in bold.
        best_set
            False drops the daggers that mark the best set.
        """
        options = {"columns": columns, "across": across, "bold": bold, "best_set": best_set}
        return report.PaperTable([("", self._data)], by, **options).latex()

    def figure(
        self,
        name: str,
        *,
        setting: Any = None,
        period: Period | None = None,
        strategies: Collection[str] | None = None,
        size: float | tuple[float, float] | None = None,
        style: Style = "report",
    ) -> "Figure":
        """One of the report's charts, to restyle or save.

        Parameters
        ----------
        name
            That of its file in ``figures/``, such as "cumulative".
        setting
            Of a sweep: its label or, if one key is swept, that key's value.
        period
            A name in ``evaluation.periods``, or a first and a last date.
        strategies
            The labels of those to show. Colours, tests and the leader stay as they are.
        size
            The width, or the width and the height, in inches.
        style
            "report", "current" for your own matplotlib settings, or any matplotlib style.
        """
        data = part_of(self.record, self._whole, setting, period)
        return figure(data, name, strategies, size, style)

    def save(self, folder: str | PathLike[str]) -> None:
        """Write the report and the tables. The folder appears whole or not at all.

        Parameters
        ----------
        folder
            A new one, or one that holds an earlier run of the same study.
        """
        self._save(folder)

    def _save(self, folder: str | PathLike[str], map: Callable[..., Iterable[Any]] = map) -> None:
        """``map`` does the jobs that make the files, and may hand them to other processes."""
        source, target = self._source, Path(folder).expanduser()
        home = way_to(self._home, target) if self._home else "."
        page, *charts = jobs(self._data)
        parts = map(_encoded_files, [page, partial(record_files, self.record, home), *charts])
        publish(target, assembled(parts), source.path, source.inputs)

    def _tables(self) -> list[Cells]:
        """What the command prints: the summary and, under a sweep, which strategy leads where."""
        tables = [listings.summary({"": self._data}), tabulate(leaders(self._data), COLUMNS)]
        return [table for table in tables if table.rows]

    def __repr__(self) -> str:
        return f"{self.record.metadata.name}\n\n{self.summary}"

    def _repr_html_(self) -> str:
        return report.notebook_html(
            self.record.metadata.name, verdict_of(self._data), self._tables()
        )


def load(folder: str | PathLike[str]) -> Result:
    """Reopen a saved run, of this release or an earlier one.

    Parameters
    ----------
    folder
        One that ``backtester run`` or `Result.save` wrote.

    Examples
    --------
    >>> import backtester
    >>> backtester.run({
    ...     "data": {"sample": "sp500", "start": 2010},
    ...     "universe": {"tickers": ["GE", "JNJ", "KO", "XOM"]},
    ...     "strategies": {"1/N": "equal_weight"},
    ... }).save("four-stocks")
    >>> backtester.load("four-stocks").summary.index.tolist()
    ['1/N']
    """
    record, home = read_record(Path(folder).expanduser())
    return Result(record, _home=home)


def redraw(folder: Path) -> None:
    """Make the report, the figures and the summaries of a saved run again from its tables."""
    amend(folder, encoded(report.render(load(folder).record)))


def _encoded_files(job: Job) -> dict[str, bytes]:
    return encoded(job())


def encoded(files: Mapping[str, bytes | pd.DataFrame]) -> dict[str, bytes]:
    return {name: each if isinstance(each, bytes) else to_csv(each) for name, each in files.items()}

"""Runs on different markets or objectives, in one table, chart and verdict."""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import pandas as pd

from backtester.analysis.conclusions import pooled_verdict
from backtester.analysis.inference.pooled import pooled_comparisons
from backtester.analysis.report_data import ReportData
from backtester.analysis.slicing import check_strategies
from backtester.analysis.words import listed
from backtester.errors import InputError
from backtester.files import publish
from backtester.report import listings, notebook_html, page
from backtester.report.paper import By, PaperTable
from backtester.report.tables import Cells
from backtester.report.theme import Style, pens
from backtester.study.result import Result, encoded, load

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from backtester.report.canvas import Canvas, Drawing

Run: TypeAlias = Result | str | PathLike[str]


class Combined:
    """Several runs, as `combine` returns them.

    Examples
    --------
    >>> import backtester
    >>> oil = {"data": {"sample": "sp500", "start": 2010}, "universe": {"tickers": ["CVX", "XOM"]}}
    >>> result = backtester.run(oil | {"strategies": {"LW": "ledoit_wolf"}})
    >>> backtester.combine({"Oil": result}).table(across="market").columns.tolist()
    [('Oil', 'annual_volatility')]
    """

    def __init__(self, runs: Sequence[tuple[str, ReportData]]) -> None:
        titles = list(dict.fromkeys(data.metadata.objective.title for _, data in runs))
        runs = sorted(runs, key=lambda run: titles.index(run[1].metadata.objective.title))
        self._markets, mixed = runs, len(titles) > 1
        self._runs = {
            market + f" ({data.metadata.objective.title})" * mixed: data for market, data in runs
        }
        self._by_loss = [
            {name: data for name, data in self._runs.items() if data.loss_name == loss}
            for loss in dict.fromkeys(data.loss_name for _, data in runs)
        ]
        self._labels = list(dict.fromkeys(s for _, data in runs for s in data.returns.strategies))

    @cached_property
    def summary(self) -> pd.DataFrame:
        """The runs' summaries, by ``market``, and by ``objective`` before that if those differ."""
        tables = {(d.metadata.objective.title, name): d.named_summary for name, d in self._markets}
        table = pd.concat(tables, names=["objective", "market"])
        unused = ["objective"] * (len(table.index.unique("objective")) == 1)
        return table.droplevel(unused + ["setting"] * (not any(table.index.unique("setting"))))

    @cached_property
    def verdict(self) -> str:
        """Runs with the same loss are judged together, and a month that they share counts once."""
        return " ".join(self._verdict)

    def table(self, by: By = None, **options: Any) -> pd.DataFrame:
        """As `Result.table`, and ``across`` may be "market"."""
        return PaperTable(self._markets, by, **options).frame()

    def latex(self, by: By = None, **options: Any) -> str:
        """As `Result.latex`. By default, the loss with markets across, for each objective."""
        return PaperTable(self._markets, by, **options).latex()

    def figure(
        self,
        name: str = "markets",
        *,
        strategies: Collection[str] | None = None,
        size: float | tuple[float, float] | None = None,
        style: Style = "report",
    ) -> "Figure":
        """Each strategy's loss against the best in each market. Options are `Result.figure`'s."""
        if name != "markets":
            raise InputError(f"Combined runs have one chart, 'markets'. Ask a run for {name!r}.")
        shown = self._labels if strategies is None else check_strategies(strategies, self._labels)
        draw, canvas = self._chart(shown)
        return canvas.drawn(draw, size, style)

    def save(self, folder: str | PathLike[str]) -> None:
        """Write the report, the chart and the tables. The folder appears whole or not at all."""
        from backtester.report.saving import as_files

        runs = self._runs.values()
        files = page.text_files(
            "combined.html",
            ["markets"],
            self._tables(),
            title=self._title,
            verdict=self._verdict,
            paper=PaperTable(self._markets),
            runs=self._runs,
            limits=list(dict.fromkeys(each for data in runs for each in data.metadata.data_limits)),
            pens=pens(self._labels),
        )
        files |= {
            "summary.csv": self.summary,
            "comparisons.csv": pd.concat(map(pooled_comparisons, self._pools)),
        }
        names = {name: data.metadata.name for name, data in self._runs.items()}
        files["combined.json"] = (json.dumps({"runs": names}, indent=1) + "\n").encode()
        chart = as_files("markets", *self._chart(self._labels))
        publish(Path(folder).expanduser(), encoded(page.assembled([files, chart])))

    @cached_property
    def _pools(self) -> list[dict[str, ReportData]]:
        """The runs of each loss, by market alone where that tells them apart."""
        pools = []
        for runs in self._by_loss:
            short = {market: data for market, data in self._markets if data in runs.values()}
            pools.append(short if len(short) == len(runs) else runs)
        return pools

    @cached_property
    def _verdict(self) -> list[str]:
        return [paragraph for pool in self._pools for paragraph in pooled_verdict(pool)]

    @property
    def _title(self) -> str:
        return listed(dict.fromkeys(market for market, _ in self._markets), most=6)

    def _chart(self, shown: Collection[str]) -> "tuple[Drawing, Canvas]":
        from backtester.report.canvas import Canvas
        from backtester.report.charts.comparison import markets

        letters = "".join(
            [*self._runs, *(s for each in self._runs.values() for s in each.contests)]
        )
        return markets(self._markets, shown), Canvas(self._labels, letters)

    def _tables(self) -> list[Cells]:
        return [listings.summary(runs) for runs in self._by_loss]

    def __repr__(self) -> str:
        return f"{self._title}\n\n{self.summary}"

    def _repr_html_(self) -> str:
        return notebook_html(self._title, self._verdict, PaperTable(self._markets).cells)


def combine(runs: Mapping[str, Run | Iterable[Run]] | Iterable[Run]) -> Combined:
    """Put runs on different markets or objectives into one table, chart and verdict.

    Parameters
    ----------
    runs
        By the name of each market: a `Result`, a run's folder, or a list of those with different
        objectives. Or a list of runs, whose markets are their names, or else their folders'.

    Examples
    --------
    >>> import backtester
    >>> study = {"data": {"sample": "sp500", "start": 2010}, "strategies": {"LW": "ledoit_wolf"}}
    >>> backtester.combine({
    ...     "Oil": backtester.run(study | {"universe": {"tickers": ["CVX", "XOM"]}}),
    ...     "Drugs": backtester.run(study | {"universe": {"tickers": ["MRK", "PFE"]}}),
    ... }).summary.index.tolist()
    [('Oil', 'LW'), ('Drugs', 'LW')]
    """
    if isinstance(runs, Mapping):
        named = [(str(name), _opened(run)) for name, own in runs.items() for run in _each(own)]
    else:
        runs = _each(runs)
        named = [(data.metadata.name, data) for data in map(_opened, runs)]
        if _repeated(named):
            named = [
                (name if isinstance(run, Result) else Path(run).resolve().name, data)
                for run, (name, data) in zip(runs, named, strict=True)
            ]
    if not named or not all(name for name, _ in named):
        raise InputError("There is nothing to combine. Give results or runs' folders, with names.")
    if names := _repeated(named):
        raise InputError(
            f"Two runs with one objective are both called {names[0]!r}. Give each its own `name`, "
            'or name them as in combine({"US": us, "UK": uk}).'
        )
    return Combined(named)


def _each(runs: Any) -> list[Any]:
    return [runs] if isinstance(runs, str) or not isinstance(runs, Iterable) else list(runs)


def _opened(run: Any) -> ReportData:
    if not isinstance(run, Result | str | PathLike):
        raise InputError(f"A {type(run).__name__} is not a run. Give a Result or a run's folder.")
    return (run if isinstance(run, Result) else load(run))._data


def _repeated(named: list[tuple[str, ReportData]]) -> list[str]:
    keys = [(name, data.metadata.objective.title) for name, data in named]
    return [name for name, title in keys if keys.count((name, title)) > 1]

"""A backtest's report, and its form in a notebook."""

from collections.abc import Callable, Iterable
from itertools import groupby
from typing import Any

import pandas as pd

from backtester.analysis.conclusions import verdict
from backtester.analysis.inference.pairwise import stacked
from backtester.analysis.report_data import MOST_PANELS, ReportData
from backtester.engine.record import Record
from backtester.report import listings
from backtester.report.figures import chart_files
from backtester.report.page import Files, config_text, fill, publish
from backtester.report.paper import PaperTable
from backtester.report.theme import BENCHMARK, pens


def render(record: Record, map: Callable[..., Iterable[Any]] = map) -> Files:
    """All that is derived from a record, by its path in a run's folder.

    ``map`` draws the charts. If it hands them to other processes, the tables are made meanwhile.
    """
    data, metadata = ReportData(record), record.metadata
    charts, frames = chart_files(data, map), listings.frames(data)
    paper = PaperTable([("", data)])
    assets, holdings = record.rebalances["assets"], frames["holdings"].itertuples()
    pairs: pd.DataFrame = stacked(data.contests, "setting")
    return publish(
        "backtest.html",
        summary=listings.summary({"": data}),
        title=metadata.name,
        metadata=metadata,
        data=data,
        paths=data.paths,
        risk=data.risk_name,
        block=data.contest.block,
        assets=sorted({assets.min(), assets.max()}),
        pens={data.benchmark_label: BENCHMARK} | pens(metadata.strategies),
        verdict=verdict(record),
        tables=listings.shown(data, frames),
        paper=paper,
        holdings={name: list(rows) for name, rows in groupby(holdings, lambda row: row.Index)},
        findings=listings.findings(record),
        most_rows=listings.MOST_ROWS,
        most_panels=MOST_PANELS,
        config=config_text(metadata.model_dump(mode="json")["config"]),
        charts=charts,
    ) | {
        "summary.csv": data.summary,
        "comparisons.csv": pairs if metadata.settings else pairs.drop(columns="setting"),
        **{f"tables/{name}.csv": frame for name, frame in frames.items() if not frame.empty},
    }


def notebook_html(title: str, verdict: list[str], tables: list[Any]) -> str:
    """A verdict and its tables, as a fragment of HTML."""
    return fill("notebook.html", title=title, verdict=verdict, tables=tables, pens={})

"""A backtest's report, and its form in a notebook."""

from functools import partial
from itertools import groupby
from typing import Any

from backtester.analysis.conclusions import verdict_of
from backtester.analysis.report_data import MOST_PANELS, ReportData
from backtester.engine.record import Record
from backtester.report import listings
from backtester.report.figures import chart_jobs
from backtester.report.page import Files, Job, assembled, config_text, fill, text_files
from backtester.report.paper import PaperTable
from backtester.report.theme import BENCHMARK, pens


def render(record: Record) -> Files:
    """All that is derived from a record, by its path in a run's folder."""
    return assembled(job() for job in jobs(ReportData(record)))


def jobs(data: ReportData) -> list[Job]:
    """The work of `render`, in parts for any process: the page and tables, then each chart."""
    charts = chart_jobs(data)
    return [partial(_page_and_tables, data, list(charts)), *charts.values()]


def _page_and_tables(data: ReportData, charts: list[str]) -> Files:
    record, metadata, frames = data.record, data.metadata, listings.frames(data)
    paper = PaperTable([("", data)])
    assets, holdings = record.rebalances["assets"], frames["holdings"].itertuples()
    return text_files(
        "backtest.html",
        charts,
        [listings.summary({"": data})],
        title=metadata.name,
        metadata=metadata,
        data=data,
        returns=data.returns,
        risk=data.risk_name,
        block=data.contest.block,
        assets=sorted({assets.min(), assets.max()}),
        pens={data.benchmark_label: BENCHMARK} | pens(metadata.strategies),
        verdict=verdict_of(data),
        tables=listings.shown(data, frames),
        paper=paper,
        holdings={name: list(rows) for name, rows in groupby(holdings, lambda row: row.Index)},
        findings=listings.findings(record),
        most_rows=listings.MOST_ROWS,
        most_panels=MOST_PANELS,
        config=config_text(metadata.model_dump(mode="json")["config"]),
    ) | {
        "summary.csv": data.summary,
        "comparisons.csv": data.comparisons,
        **{f"tables/{name}.csv": frame for name, frame in frames.items() if not frame.empty},
    }


def notebook_html(title: str, verdict: list[str], tables: list[Any]) -> str:
    """A verdict and its tables, as a fragment of HTML."""
    return fill("notebook.html", title=title, verdict=verdict, tables=tables, pens={})

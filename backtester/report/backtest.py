"""A backtest's report, and its form in a notebook."""

import pandas as pd

from backtester.analysis import comparisons, summarize, verdict
from backtester.analysis.evidence import MOST_PANELS, Evidence
from backtester.analysis.inference.typical import BLOCK_NAME
from backtester.engine.record import Record
from backtester.report import listings, paper
from backtester.report.figures import chart_files
from backtester.report.markup import latex
from backtester.report.page import config_text, fill, publish
from backtester.report.tables import summary_table
from backtester.report.theme import BENCHMARK, pens


def render(record: Record) -> dict[str, bytes | pd.DataFrame]:
    """All that is derived from a record, by its path in a run's folder. A table is for a CSV."""
    evidence, metadata = Evidence(record), record.metadata
    paths, frames, for_paper = evidence.paths, listings.frames(evidence), paper.rows(evidence)
    assets, holdings = record.rebalances["assets"], frames["holdings"]
    tables = listings.shown(evidence, frames) | {"paper": paper.cells(for_paper)}
    files = publish(
        "backtest.html",
        chart_files(evidence),
        summary_table(evidence.summary, paths.active),
        title=metadata.name,
        metadata=metadata,
        evidence=evidence,
        paths=paths,
        risk=evidence.risk_name,
        block=BLOCK_NAME[paths.finest.frequency],
        assets=sorted({assets.min(), assets.max()}),
        pens={evidence.benchmark_label: BENCHMARK} | pens(metadata.strategies),
        verdict=verdict(record),
        tables=tables,
        paper_notes=paper.notes(evidence),
        yearly={key: listings.yearly(frames[f"{key}_by_year"]) for key in ("risk", "return")},
        holdings=holdings.reset_index().groupby(holdings.index.names, sort=False, observed=True),
        findings=listings.findings(evidence),
        most_rows=listings.MOST_ROWS,
        most_panels=MOST_PANELS,
        config=config_text(metadata.model_dump(mode="json")["config"]),
    )
    return {
        **files,
        "table.tex": latex(tables["paper"], paper.notes(evidence)).encode(),
        "table.csv": for_paper,
        "summary.csv": evidence.summary,
        "comparisons.csv": comparisons(record) if metadata.settings else evidence.contest.table,
        **{f"tables/{name}.csv": frame for name, frame in frames.items() if not frame.empty},
    }


def notebook_html(record: Record) -> str:
    """The verdict and the summary, as a fragment of HTML."""
    summary = summary_table(summarize(record), record.metadata.active)
    title = record.metadata.name
    return fill("notebook.html", title=title, verdict=verdict(record), summary=summary, pens={})

"""A backtest's report, its charts one by one, and its form in a notebook."""

import json
from typing import TYPE_CHECKING, Any

import yaml

from backtester.analysis import summarize, verdict
from backtester.analysis.blocks import BLOCKS
from backtester.analysis.evidence import Evidence
from backtester.engine.record import Record
from backtester.errors import InputError
from backtester.report import listings
from backtester.report.page import fill, publish
from backtester.report.tables import summary_table
from backtester.report.theme import BENCHMARK, pens

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LONGEST_CONFIG = 100_000
"""Characters. A user's matrix can be far longer, and nobody would read it on the page."""


def render(record: Record) -> dict[str, bytes]:
    """The report's files, by their paths in a run's folder."""
    from backtester.report.canvas import export, styled
    from backtester.report.charts import CHARTS

    evidence, facts = Evidence(record), record.facts
    figures: dict[str, bytes] = {}
    with styled():
        for name, draw in CHARTS.items():
            if chart := draw(evidence):
                figures |= export(name, chart)
    assets = record.rebalances["assets"]
    return publish(
        "backtest.html",
        figures,
        summary_table(evidence.summary),
        title=facts.name,
        facts=facts,
        paths=evidence.paths,
        closes=evidence.closes,
        assets=sorted({assets.min(), assets.max()}),
        pens={evidence.benchmark_label: BENCHMARK} | pens(facts.strategies),
        has_market=evidence.market is not None,
        verdict=verdict(record),
        cautions=evidence.cautions(),
        tables=listings.tables(evidence),
        yearly={key: listings.yearly(evidence.periods[key]) for key in ("volatility", "returns")},
        findings=listings.findings(evidence),
        most_rows=listings.MOST_ROWS,
        blocks=BLOCKS,
        config=config_text(facts.model_dump(mode="json")["config"]),
    )


def figure(record: Record, name: str) -> "Figure":
    """One of the report's charts, by the name of its file, to restyle or save."""
    from backtester.report.canvas import styled
    from backtester.report.charts import CHARTS

    if name not in CHARTS:
        raise InputError(f"There is no chart named {name!r}. Use one of: {', '.join(CHARTS)}.")
    with styled():
        chart = CHARTS[name](Evidence(record))
    if chart is None:
        raise InputError(
            f"This study has nothing to show in the chart {name!r}. Choose one that its report has."
        )
    return chart


def notebook_html(record: Record) -> str:
    """The verdict and the summary, as a fragment of HTML."""
    summary = summary_table(summarize(record))
    title = record.facts.name
    return fill("notebook.html", title=title, verdict=verdict(record), summary=summary, pens={})


def config_text(config: dict[str, Any]) -> str:
    """YAML, or nothing if it would be too long."""
    if len(json.dumps(config)) > LONGEST_CONFIG:
        return ""
    return yaml.safe_dump(config, sort_keys=False, allow_unicode=True, default_flow_style=None)

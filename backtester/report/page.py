"""HTML from the templates, with everything escaped and nothing fetched."""

import base64
import json
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import PurePosixPath
from typing import Any, TypeAlias

import pandas as pd
import yaml

from backtester.analysis import words
from backtester.report.latex import latex
from backtester.report.markup import markdown
from backtester.report.tables import Cells

Files: TypeAlias = dict[str, bytes | pd.DataFrame]
"""Files by their paths in a run's folder. A DataFrame is written as CSV."""

LONGEST_CONFIG = 100_000
"""In characters. A user's matrix can be far longer, and nobody would read it on the page."""


def fill(template: str, **context: Any) -> str:
    return _environment().get_template(template).render(context)


def publish(
    template: str, charts: Iterable[Mapping[str, bytes]], summaries: list[Cells], **context: Any
) -> Files:
    """A report's files: its charts, its summary, any table for a ``paper``, and the page."""
    files: Files = {
        "summary.tex": latex(summaries, one_page="paper" in context).encode(),
        "summary.md": "\n".join(map(markdown, summaries)).encode(),
    }
    if paper := context.get("paper"):
        table = paper.frame()
        table.columns = [": ".join(name) if paper.across else name for name in table]
        files |= {"table.csv": table, "table.tex": paper.latex().encode()}
    figures = {path: content for chart in charts for path, content in chart.items()}
    images = {
        PurePosixPath(path).stem: base64.b64encode(content).decode()
        for path, content in figures.items()
        if path.endswith(".png")
    }
    page = fill(template, images=images, summaries=summaries, **context)
    return files | figures | {"report.html": page.encode()}


def config_text(config: dict[str, Any]) -> str:
    """The config as YAML, or nothing if it would be too long."""
    if len(json.dumps(config)) > LONGEST_CONFIG:
        return ""
    return yaml.safe_dump(config, sort_keys=False, allow_unicode=True, default_flow_style=None)


@cache
def _environment() -> Any:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("backtester.report"),
        autoescape=True,
        optimized=False,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(counted=words.counted, listed=words.listed, share=words.share)
    return environment

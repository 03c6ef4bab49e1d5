"""HTML from the templates, with everything escaped and nothing fetched."""

import base64
import json
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cache
from typing import Any, TypeAlias

import pandas as pd
import yaml

from backtester.analysis import words
from backtester.report.latex import latex
from backtester.report.markup import markdown
from backtester.report.tables import Cells

Files: TypeAlias = dict[str, bytes | pd.DataFrame]
"""Files by their paths in a run's folder. A DataFrame is written as CSV."""
Job: TypeAlias = Callable[[], Mapping[str, Any]]
"""Makes some of a report's files, and can be sent to another process."""

LONGEST_CONFIG = 100_000
"""In characters. A user's matrix can be far longer, and nobody would read it on the page."""


def fill(template: str, **context: Any) -> str:
    return _environment().get_template(template).render(context)


def text_files(
    template: str, charts: Collection[str], summaries: list[Cells], **context: Any
) -> Files:
    """A report's summary, any table for a ``paper``, and its page, which names these charts."""
    files: Files = {
        "summary.tex": latex(summaries, one_page="paper" in context).encode(),
        "summary.md": "\n".join(map(markdown, summaries)).encode(),
    }
    if paper := context.get("paper"):
        table = paper.frame()
        table.columns = [": ".join(name) if paper.across else name for name in table]
        files |= {"table.csv": table, "table.tex": paper.latex().encode()}
    page = fill(template, charts=charts, summaries=summaries, **context)
    return files | {"report.html": page.encode()}


def assembled(parts: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """A report's files together, with the charts embedded in the page."""
    files = {path: content for part in parts for path, content in part.items()}

    def embedded(image: re.Match[bytes]) -> bytes:
        return b'<img src="data:image/png;base64,' + base64.b64encode(files[image[1].decode()])

    # A user's text cannot match, since its < is escaped.
    return files | {"report.html": re.sub(rb'<img src="([^"]+)', embedded, files["report.html"])}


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

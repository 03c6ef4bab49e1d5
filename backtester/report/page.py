"""HTML from the templates, with everything escaped and nothing fetched."""

import base64
import json
from collections.abc import Mapping
from functools import cache
from pathlib import PurePosixPath
from typing import Any

import jinja2
import yaml

from backtester.analysis import words
from backtester.report.markup import latex, markdown
from backtester.report.tables import Cells

LONGEST_CONFIG = 100_000
"""Characters. A user's matrix can be far longer, and nobody would read it on the page."""


def fill(template: str, **context: Any) -> str:
    return _environment().get_template(template).render(context)


def publish(
    template: str, figures: Mapping[str, bytes], summary: Cells, **context: Any
) -> dict[str, bytes]:
    """A report's files: its figures, its summary for papers, and the page that shows the PNGs."""
    images = {
        PurePosixPath(path).stem: base64.b64encode(content).decode()
        for path, content in figures.items()
        if path.endswith(".png")
    }
    texts = {
        "report.html": fill(template, images=images, summary=summary, **context),
        "summary.tex": latex(summary),
        "summary.md": markdown(summary),
    }
    return {path: text.encode() for path, text in texts.items()} | dict(figures)


def config_text(config: dict[str, Any]) -> str:
    """YAML, or nothing if it would be too long."""
    if len(json.dumps(config)) > LONGEST_CONFIG:
        return ""
    return yaml.safe_dump(config, sort_keys=False, allow_unicode=True, default_flow_style=None)


@cache
def _environment() -> jinja2.Environment:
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

"""HTML from the templates, with everything escaped and nothing fetched."""

import base64
from collections.abc import Mapping
from functools import cache
from pathlib import PurePosixPath
from typing import Any

import jinja2

from backtester.analysis import words
from backtester.report.tables import Table, latex, markdown


def fill(template: str, **context: Any) -> str:
    return _environment().get_template(template).render(context)


def publish(
    template: str, figures: Mapping[str, bytes], summary: Table, **context: Any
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


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("backtester.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(counted=words.counted, listed=words.listed, share=words.share)
    return environment

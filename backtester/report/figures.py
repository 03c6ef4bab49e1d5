"""A backtest's charts: all of them as files, or one made to measure."""

from numbers import Real
from typing import TYPE_CHECKING, Any, TypeAlias

from backtester.analysis import slicing
from backtester.analysis.evidence import Evidence
from backtester.analysis.labels import find_setting
from backtester.analysis.words import listed
from backtester.engine.record import Record
from backtester.errors import InputError
from backtester.report.theme import Style

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Period: TypeAlias = str | tuple[Any, Any]
"""A name in ``evaluation.periods``, or a first and a last date, month or year."""

INCHES = (1, 50)
NARROW = 4.5
"""Below this width, labels are 8 points in place of 10."""


def chart_files(evidence: Evidence) -> dict[str, bytes]:
    """Each chart that has something to show, by its paths in a run's folder."""
    from backtester.report.canvas import Canvas
    from backtester.report.charts import CHARTS
    from backtester.report.export import export
    from backtester.report.style import styled

    files: dict[str, bytes] = {}
    with styled(_labels(evidence.record)):
        for name, draw in CHARTS.items():
            if chart := draw(evidence, Canvas()):
                files |= export(name, chart)
    return files


def figure(
    record: Record,
    name: str,
    *,
    setting: Any = None,
    period: Period | None = None,
    size: float | tuple[float, float] | None = None,
    style: Style = "report",
) -> "Figure":
    """One of the report's charts, by the name of its file. ``Result.figure`` has the rest."""
    from backtester.report.canvas import TEXT_BLOCK, Canvas
    from backtester.report.charts import CHARTS
    from backtester.report.style import styled

    if name not in CHARTS:
        raise InputError(f"There is no chart named {name!r}. Use one of: {', '.join(CHARTS)}.")
    width, height = _inches(TEXT_BLOCK if size is None else size)
    if setting is not None:
        record = slicing.one_setting(record, find_setting(record.metadata, setting))
    if period is not None:
        record = slicing.between(record, *_span(record, period))
    with styled(_labels(record), style, points=8 if width < NARROW else 10):
        chart = CHARTS[name](Evidence(record), Canvas(width, height, style == "report"))
    if chart is None:
        part = "This study" if setting is None and period is None else "That part of the study"
        raise InputError(f"{part} has nothing to show in the chart {name!r}. Choose another.")
    return chart


def _inches(size: Any) -> tuple[float, float | None]:
    sides = list(size) if isinstance(size, tuple | list) else [size]
    if not 0 < len(sides) < 3 or not all(
        isinstance(side, Real) and INCHES[0] <= float(side) <= INCHES[1] for side in sides
    ):
        raise InputError(
            f"{size!r} is not a size. Give a width, or (width, height), in inches from "
            f"{INCHES[0]} to {INCHES[1]}."
        )
    return sides[0], sides[1] if len(sides) == 2 else None


def _span(record: Record, period: Period) -> tuple[Any, Any]:
    named = record.metadata.evaluation.periods
    if isinstance(period, tuple | list) and len(period) == 2:
        return period[0], period[1]
    if str(period) not in named:
        choices = listed([*map(repr, named), "a pair such as ('2008', '2009-06')"], joined_by="or")
        raise InputError(f"There is no period {period!r}. Use {choices}.")
    return named[str(period)]


def _labels(record: Record) -> list[str]:
    """All of the user's text that a chart may show."""
    metadata, grids = (
        record.metadata,
        record.validation.select_dtypes(exclude=["number", "datetime"]),
    )
    columns = [record.weights["asset"], record.exposures["limit"], *(grids[name] for name in grids)]
    values = (str(value) for column in columns for value in column.drop_duplicates())
    return [
        *metadata.strategies,
        *metadata.settings,
        metadata.benchmark_name or "",
        *grids,
        *values,
    ]

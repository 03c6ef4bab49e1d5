"""Charts as files, or one made to measure."""

from collections.abc import Collection
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias

from backtester.analysis import slicing
from backtester.analysis.report_data import ReportData
from backtester.analysis.words import listed
from backtester.engine.record import Record
from backtester.errors import InputError
from backtester.report.page import Job
from backtester.report.theme import Style

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from backtester.report.canvas import Canvas

Period: TypeAlias = str | tuple[Any, Any]
"""A name in ``evaluation.periods``, or a first and a last date, month or year."""


def chart_jobs(data: ReportData) -> dict[str, Job]:
    """By name, each chart that has something to show."""
    from backtester.report.charts import CHARTS
    from backtester.report.saving import as_files

    canvas = _canvas(data)
    drawings = {name: plan(data) for name, plan in CHARTS.items()}
    return {name: partial(as_files, name, draw, canvas) for name, draw in drawings.items() if draw}


def figure(
    data: ReportData, name: str, strategies: Collection[str] | None, size: Any, style: Style
) -> "Figure":
    """See ``Result.figure``."""
    from backtester.report.charts import CHARTS

    if name not in CHARTS:
        raise InputError(f"There is no chart named {name!r}. Use one of: {', '.join(CHARTS)}.")
    shown = data if strategies is None else data.showing(strategies)
    if (draw := CHARTS[name](shown)) is None:
        raise InputError(f"There is nothing to show in the chart {name!r}. Choose another.")
    return _canvas(data).drawn(draw, size, style)


def part_of(
    record: Record, whole: Record | None, setting: Any, period: Period | None
) -> ReportData:
    """One setting or period. If the record is a stretch, ``whole`` is the study before that."""
    whole = whole or record
    if setting is not None:
        record, whole = (slicing.one_setting(each, setting) for each in (record, whole))
    if period is not None:
        record = slicing.between(record, *_span(record, period))
    return ReportData(record, whole)


def _span(record: Record, period: Period) -> tuple[Any, Any]:
    named = record.metadata.evaluation.periods
    if isinstance(period, tuple | list) and len(period) == 2:
        return period[0], period[1]
    if str(period) not in named:
        choices = listed([*map(repr, named), "a pair such as ('2008', '2009-06')"], joined_by="or")
        raise InputError(f"There is no period {period!r}. Use {choices}.")
    return named[str(period)]


def _canvas(data: ReportData) -> "Canvas":
    from backtester.report.canvas import Canvas

    record = data.record
    grids = record.validation.select_dtypes(exclude=["number", "datetime"])
    columns = [record.weights["asset"], record.exposures["limit"], *(grids[name] for name in grids)]
    texts = [str(value) for column in columns for value in column.drop_duplicates()]
    texts += [*data.metadata.settings, *grids]
    letters = "".join(set("".join(texts)))
    return Canvas(data.returns.strategies, letters, data.benchmark_label, data.closes[[0, -1]])

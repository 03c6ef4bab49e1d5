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

    canvas = _canvas(data, data.returns.strategies)
    drawings = {name: plan(data) for name, plan in CHARTS.items()}
    return {name: partial(as_files, name, draw, canvas) for name, draw in drawings.items() if draw}


def figure(
    record: Record,
    name: str,
    *,
    setting: Any = None,
    period: Period | None = None,
    strategies: Collection[str] | None = None,
    size: float | tuple[float, float] | None = None,
    style: Style = "report",
    whole: Record | None = None,
) -> "Figure":
    """See ``Result.figure``. If the record is a stretch, ``whole`` is the study before that."""
    from backtester.report.charts import CHARTS

    if name not in CHARTS:
        raise InputError(f"There is no chart named {name!r}. Use one of: {', '.join(CHARTS)}.")
    labels, records = list(record.metadata.strategies), [record, whole or record]
    if setting is not None:
        records = [slicing.one_setting(each, setting) for each in records]
    if period is not None:
        records[0] = slicing.between(records[0], *_span(record, period))
    data = ReportData(records[0], None if period is None and whole is None else records[1])
    if strategies is not None:
        data = data.showing(strategies)
    if (draw := CHARTS[name](data)) is None:
        part = "This study" if data.record is record else "That part of the study"
        raise InputError(f"{part} has nothing to show in the chart {name!r}. Choose another.")
    return _canvas(data, labels).drawn(draw, size, style)


def _span(record: Record, period: Period) -> tuple[Any, Any]:
    named = record.metadata.evaluation.periods
    if isinstance(period, tuple | list) and len(period) == 2:
        return period[0], period[1]
    if str(period) not in named:
        choices = listed([*map(repr, named), "a pair such as ('2008', '2009-06')"], joined_by="or")
        raise InputError(f"There is no period {period!r}. Use {choices}.")
    return named[str(period)]


def _canvas(data: ReportData, labels: list[str]) -> "Canvas":
    from backtester.report.canvas import Canvas

    record = data.record
    grids = record.validation.select_dtypes(exclude=["number", "datetime"])
    columns = [record.weights["asset"], record.exposures["limit"], *(grids[name] for name in grids)]
    texts = [str(value) for column in columns for value in column.drop_duplicates()]
    texts += [*data.metadata.settings, *grids]
    return Canvas(labels, "".join(set("".join(texts))), data.benchmark_label, data.closes[[0, -1]])

"""The kinds of chart that several of the report's charts are."""

from collections.abc import Mapping, Sequence
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from backtester.report.canvas import Canvas, inches, label_ticks, stroke
from backtester.report.lettering import margin
from backtester.report.scales import category_axis, date_axis, log_axis, number_axis, percent_axis
from backtester.report.theme import Pen

Scale: TypeAlias = Literal["plain", "percent", "log"]
Tables: TypeAlias = Mapping[str, pd.DataFrame]
"""A table for each plot, by its heading. The columns are strategies."""

NARROW_PLOT = 3.5
"""A width in inches, below which daily lines would merge into a band."""
POINTS_PER_INCH = 70


def through_time(title: str, tables: Tables, scales: Scale | list[Scale], canvas: Canvas) -> Figure:
    """Lines over dates. Plots with one scale for all share their y axis."""
    legend = canvas.pens({label for table in tables.values() for label in table})
    tall, columns = 18 if len(tables) == 1 else 10, 1 + (len(tables) > 3)
    shared = isinstance(scales, str)
    chart, plots = canvas.plots(title, [*tables], legend, tall=tall, columns=columns, share=shared)
    for axes, table in zip(plots, tables.values(), strict=True):
        for label, series in table.filter(items=legend).items():
            # Zero has no place on a logarithmic scale, so a cross ends the line before it.
            if scales == "log" and (series <= 0).any():
                series = series[series > 0]
                axes.plot(series[-1:], "x", color=legend[label].color, markersize=8, mew=2)
            line(axes, series, legend)
    for axes, scale in zip(plots, [scales] if isinstance(scales, str) else scales, strict=False):
        if scale != "log":
            axes.set_ylim(bottom=min(axes.get_ylim()[0], 0))
        _y_axis(axes, scale)
    date_axis(plots, canvas.span)
    return chart


def line(axes: Axes, series: pd.Series, legend: Mapping[str, Pen]) -> None:
    """The series in the pen of its name. A few markers, staggered, tell it apart without colour."""
    series, label, room = series.dropna(), str(series.name), inches(axes)
    if series.empty:
        return
    x, y, pen = series.index.to_numpy(), series.to_numpy(float), legend[label]
    if room < NARROW_PLOT:
        even = np.arange(0, len(y), max(len(y) // int(room * POINTS_PER_INCH), 1))
        kept = np.union1d(even, [len(y) - 1, y.argmin(), y.argmax()])
        x, y = x[kept], y[kept]
    thickness = rcParams["lines.linewidth"] * (1 if len(y) < 30 * room else 0.65)
    axes.plot(x, y, label=label, linewidth=thickness, color=pen.color, linestyle=pen.linestyle)
    if pen.marker:
        count, offset = (
            3 if room < NARROW_PLOT else 5,
            (list(legend).index(label) + 0.5) / len(legend),
        )
        marked = ((np.arange(count) + offset) / count * len(y)).astype(int)
        axes.plot(x[marked], y[marked], zorder=3, **stroke(pen._replace(linestyle="")))


def across(
    title: str,
    xlabel: str,
    tables: Tables,
    scale: Scale,
    canvas: Canvas,
    bars: Tables | None = None,
) -> Figure:
    """Curves over an index of numbers, or points over one of names. ``bars`` are half-widths."""
    legend = canvas.pens({label for table in tables.values() for label in table})
    tall, columns, shared = 17 if len(tables) < 2 else 12, 1 + (len(tables) > 3), bool(bars)
    chart, plots = canvas.plots(
        title, [*tables], legend, tall=tall, xlabel=xlabel, columns=columns, share=shared
    )
    for (name, table), axes in zip(tables.items(), plots, strict=True):
        ordered = pd.api.types.is_numeric_dtype(table.index)
        x = table.index.to_numpy() if ordered else np.arange(len(table))
        for i, label in enumerate(table):
            style = stroke(legend[label] if ordered else legend[label]._replace(linestyle=""))
            places = x if ordered else x + 0.6 * ((i + 0.5) / table.shape[1] - 0.5)
            axes.plot(places, y := table[label].to_numpy(), label=label, **style)
            if bars:
                axes.vlines(places, y - bars[name][label], y + bars[name][label], style["color"])
        if not ordered:
            category_axis(axes, list(table.index))
        elif (np.diff(x) > np.ptp(x) * margin(map("{:g}".format, x)) / inches(axes)).all():
            label_ticks(axes.xaxis, x, map("{:g}".format, x))
    for axes in plots:
        _y_axis(axes, scale)
    return chart


def ranges(
    title: str,
    table: pd.DataFrame,
    canvas: Canvas,
    *,
    notes: Sequence[str] = (),
    xlabel: str = "",
    tie: float | None = None,
    percent: bool = False,
) -> Figure:
    """For each (panel, strategy): a mark at ``value``, ``filled`` or not, and ``low`` to ``high``.

    The axis starts at 0, unless it has a line at ``tie``.
    """
    chart, axes, y = canvas.rows(title, table.index, notes, xlabel)
    colours = [canvas.colour(label) for _, label in table.index]
    filled = zip(colours, table["filled"], strict=True)
    faces = [colour if is_filled else axes.get_facecolor() for colour, is_filled in filled]
    axes.hlines(y, table["low"], table["high"], colours)
    size = 1.6 * rcParams["lines.markersize"] ** 2
    axes.scatter(table["value"], y, size, faces, ec=colours, zorder=3, clip_on=False)
    if tie is None:
        axes.set_xlim(left=0)
    else:
        axes.axvline(tie, color=rcParams["text.color"], linewidth=0.8)
        axes.set_xlim(right=min(axes.get_xlim()[1], 1.05 * max(2, *table["value"])))
    percent_axis(axes.xaxis) if percent else number_axis(axes)
    return chart


def _y_axis(axes: Axes, scale: Scale) -> None:
    if scale == "log":
        log_axis(axes)
    elif scale == "percent":
        percent_axis(axes.yaxis)

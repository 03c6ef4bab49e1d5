"""Lines through time that can be told apart without colour."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib import rcParams
from matplotlib.axes import Axes

from backtester.report.canvas import inches, stroke
from backtester.report.theme import Pen

SMALL = 3.5
"""Inches. In a narrower plot, daily lines would merge into a band."""
POINTS_PER_INCH = 70


def line(axes: Axes, series: pd.Series, legend: Mapping[str, Pen]) -> None:
    """The series in the pen of its name. A few markers, staggered, lie above all lines."""
    series, label, room = series.dropna(), str(series.name), inches(axes)
    if series.empty:
        return
    x, y, pen = series.index.to_numpy(), series.to_numpy(float), legend[label]
    if room < SMALL:
        kept = _thinned(y, int(room * POINTS_PER_INCH))
        x, y = x[kept], y[kept]
    thickness = rcParams["lines.linewidth"] * (1 if len(y) < 30 * room else 0.65)
    axes.plot(x, y, label=label, linewidth=thickness, color=pen.color, linestyle=pen.linestyle)
    if pen.marker:
        count, offset = 3 if room < SMALL else 5, (list(legend).index(label) + 0.5) / len(legend)
        marked = ((np.arange(count) + offset) / count * len(y)).astype(int)
        axes.plot(x[marked], y[marked], zorder=3, **stroke(pen))[0].set_linestyle("")


def _thinned(values: np.ndarray, count: int) -> np.ndarray:
    """The places of evenly spaced values, with the last, the lowest and the highest."""
    even = np.arange(0, len(values), max(len(values) // count, 1))
    return np.union1d(even, [len(values) - 1, values.argmin(), values.argmax()])

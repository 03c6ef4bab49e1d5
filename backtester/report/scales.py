"""Axes for dates, percentages and ratios. Call these after plotting: they read the limits."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis

from backtester.analysis.words import day
from backtester.report.canvas import inches, label_ticks
from backtester.report.lettering import em, fit, literal

DIGIT = 0.65
"""The width of a digit, in ems."""


def date_axis(plots: Sequence[Axes], span: pd.DatetimeIndex) -> None:
    """One range and one set of ticks for all the plots, found once: date locators are slow."""
    pad = max((span.max() - span.min()) / 100, pd.Timedelta(days=2))
    ends = (span.min() - pad).to_pydatetime(), (span.max() + pad).to_pydatetime()
    (start, end), room = dates.date2num(ends), inches(plots[0]) / em()
    locator = dates.AutoDateLocator(minticks=2, maxticks=8 if room > 29 else 5)
    ticks = np.asarray(locator.tick_values(*ends))
    ticks = ticks[ticks % 1 == 0]
    days = pd.DatetimeIndex(dates.num2date(ticks))
    letters = 4 if days.is_year_start.all() else 7 if days.is_month_start.all() else 10
    label = letters * DIGIT
    overhang = (label / 2 - 0.9) / room * (end - start)
    ticks = ticks[(ticks >= start + overhang) & (ticks <= end - overhang)]
    ticks = ticks[:: int(len(ticks) * (label + 1.1) / room) + 1]
    for axes in plots:
        label_ticks(axes.xaxis, ticks, [day(when)[:letters] for when in dates.num2date(ticks)])
        axes.set_xlim(start, end)


def percent_axis(axis: Axis, most: int = 5) -> None:
    percent = literal("%")
    if axis is axis.axes.xaxis:
        most = _room_for_ticks(axis.axes)
    axis.set_major_locator(ticker.MaxNLocator(most, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(lambda value, _: plain(round(100 * value, 9)) + percent)


def number_axis(axes: Axes) -> None:
    """An x axis of plain numbers."""
    axes.xaxis.set_major_locator(ticker.MaxNLocator(_room_for_ticks(axes), steps=[1, 2, 5, 10]))


def log_axis(axes: Axes) -> None:
    """A logarithmic y axis with plain numbers."""
    axes.set_yscale("log")
    low, high = axes.get_ylim()
    tall = axes.bbox.height / axes.figure.dpi / em()
    decades, most = np.log10(high / low), int(tall / 3.6) + 2
    if decades < 0.9:
        # Even steps crowd at the top of this scale.
        bins = max(int((1 - low / high) / np.log(high / low) * tall / 1.5), 2)
        axes.yaxis.set_major_locator(ticker.MaxNLocator(min(bins, 6), steps=[1, 2, 5, 10]))
    else:
        subs = (1, 2, 5) if 3 * decades <= most else (1, 3) if 2 * decades <= most else (1,)
        axes.yaxis.set_major_locator(ticker.LogLocator(subs=subs, numticks=most + 2))
    axes.yaxis.set_major_formatter(lambda value, _: plain(value))
    axes.yaxis.set_minor_locator(ticker.NullLocator())


def category_axis(axes: Axes, labels: Sequence[str]) -> None:
    """Labels at x = 0, 1, ..., thinned until short ones fit."""
    room = inches(axes)
    needed = (min(max(map(len, labels)), 8) * DIGIT + 0.7) * em()
    shown = range(0, len(labels), int(np.ceil(len(labels) * needed / room)))
    label_ticks(axes.xaxis, shown, [fit(labels[i], room / len(shown) - 0.06, 1) for i in shown])
    axes.set_xlim(-0.5, len(labels) - 0.5)


def plain(value: float) -> str:
    return f"{value + 0.0:g}".replace("-", "−")


def _room_for_ticks(axes: Axes) -> int:
    return int(np.clip(inches(axes) / (3.2 * em()), 2, 6))

"""Axes for dates, percentages and ratios. Call these after plotting: they read the limits."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis

from backtester.report.canvas import fit


def date_axis(plots: Sequence[Axes], span: pd.DatetimeIndex) -> None:
    """One range and one set of ticks for all the plots, found once: date locators are slow."""
    pad = max((span.max() - span.min()) / 100, pd.Timedelta(days=2))
    start, end = span.min() - pad, span.max() + pad
    most = 8 if _inches(plots[0]) > 4 else 5
    locator = dates.AutoDateLocator(minticks=2, maxticks=most)
    ticks = np.asarray(locator.tick_values(start.to_pydatetime(), end.to_pydatetime()))
    ticks = ticks[(ticks >= dates.date2num(start)) & (ticks <= dates.date2num(end))]
    days = pd.DatetimeIndex(dates.num2date(ticks))
    form = (
        "%Y" if days.is_year_start.all() else "%Y-%m" if days.is_month_start.all() else "%Y-%m-%d"
    )
    step = -(-len(ticks) * (len(form) + 5) // int(_inches(plots[0]) * 14))
    for axes in plots:
        axes.set_xticks(ticks[::step], days[::step].strftime(form))
        axes.set_xlim(dates.date2num(start), dates.date2num(end))


def percent_axis(axis: Axis, most: int = 5) -> None:
    axis.set_major_locator(ticker.MaxNLocator(most, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(lambda value, _: plain(round(100 * value, 9)) + "%")


def log_axis(axes: Axes) -> None:
    """A logarithmic y axis with plain numbers."""
    axes.set_yscale("log")
    low, high = axes.get_ylim()
    decades, most = np.log10(high / low), int(axes.bbox.height / axes.figure.dpi * 2) + 2
    if decades < 0.9:
        axes.yaxis.set_major_locator(ticker.MaxNLocator(most - 1, steps=[1, 2, 5, 10]))
    else:
        subs = (1, 2, 5) if 3 * decades <= most else (1, 3) if 2 * decades <= most else (1,)
        axes.yaxis.set_major_locator(ticker.LogLocator(subs=subs, numticks=most + 2))
    axes.yaxis.set_major_formatter(lambda value, _: plain(value))
    axes.yaxis.set_minor_locator(ticker.NullLocator())


def category_axis(axes: Axes, labels: Sequence[str]) -> None:
    """Labels at x = 0, 1, ..., thinned until short ones fit."""
    room = _inches(axes)
    needed = min(max(map(len, labels)), 8) * 0.085 + 0.1
    shown = range(0, len(labels), int(np.ceil(len(labels) * needed / room)))
    axes.set_xticks(shown, [fit(labels[i], room / len(shown) - 0.06, 1) for i in shown])
    axes.set_xlim(-0.5, len(labels) - 0.5)


def plain(value: float) -> str:
    return f"{value + 0.0:g}".replace("-", "−")


def _inches(axes: Axes) -> float:
    return axes.bbox.width / axes.figure.dpi

"""Wealth and risk through time, a line for each strategy and one for the benchmark."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from backtester.analysis import history, metrics
from backtester.analysis.evidence import Evidence
from backtester.analysis.metrics import Array
from backtester.report.canvas import panels, stroke
from backtester.report.scales import date_axis, log_axis, percent_axis
from backtester.report.theme import BENCHMARK, pens


def cumulative(evidence: Evidence) -> Figure:
    title = "Growth of 1, net of costs"
    figure, axes = _lines(evidence, title, metrics.wealth, evidence.closes, height=3.0)
    for line in axes.lines:
        wealth = np.asarray(line.get_ydata())
        if wealth[-1] == 0:
            # Zero has no place on this scale, so a cross ends the line at the last close before it.
            line.set(ydata=np.where(wealth > 0, wealth, np.nan), marker="X", markersize=8)
            line.set_markevery([int(np.count_nonzero(wealth)) - 1])
    axes.relim()
    log_axis(axes)
    return figure


def drawdown(evidence: Evidence) -> Figure | None:
    if not evidence.overall["max_drawdown"].any():
        return None

    def below_peak(returns: Array) -> Array:
        return -metrics.drawdown(metrics.wealth(returns))

    figure, axes = _lines(evidence, "Drawdown from the last peak", below_peak, evidence.closes)
    percent_axis(axes.yaxis)
    return figure


def rolling_volatility(evidence: Evidence) -> Figure | None:
    paths = evidence.paths
    window = history.rolling_window(paths)
    if len(paths.dates) <= window:
        return None
    title = f"Annual volatility of the last {window} {evidence.record.facts.frequency} returns"
    figure, axes = _lines(
        evidence, title, lambda returns: history.rolling_volatility(returns, paths), paths.dates
    )
    axes.set_ylim(bottom=0)
    percent_axis(axes.yaxis)
    return figure


def _lines(
    evidence: Evidence,
    title: str,
    measure: Callable[[Array], Array],
    dates: pd.DatetimeIndex,
    height: float = 2.4,
) -> tuple[Figure, Axes]:
    legend = pens(evidence.paths.strategies)
    lines = list(zip(measure(evidence.paths.pooled).mean(axis=0), legend.values(), strict=True))
    if evidence.benchmark is not None:
        lines.append((measure(evidence.benchmark), BENCHMARK))
        legend = legend | {evidence.benchmark_label: BENCHMARK}
    figure, (axes,) = panels(title, legend=legend, height=height)
    width = 1.3 if len(dates) < 400 else 0.9
    for (values, pen), label in zip(lines, legend, strict=False):
        axes.plot(dates.to_numpy(), values, label=label, linewidth=width, **stroke(pen))
    date_axis([axes], evidence.closes)
    return figure, axes

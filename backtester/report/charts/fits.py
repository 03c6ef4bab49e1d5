"""What the estimators chose, and which periods they set aside."""

from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from backtester.analysis import fits
from backtester.analysis.report_data import ReportData
from backtester.report.canvas import Canvas, Drawing, label_ticks
from backtester.report.charts.plots import Scale, through_time
from backtester.report.lettering import em, fit, margin
from backtester.report.scales import category_axis, date_axis, percent_axis

MOST_GRID_LABELS = 12


def validation(data: ReportData) -> Drawing | None:
    return partial(_curves, data.tuned) if data.tuned else None


def _curves(parameters: list[fits.Tuned], canvas: Canvas) -> Figure:
    title = "Validation loss above that of the best candidate"
    chart, plots = canvas.plots(title, [tuned.heading for tuned in parameters], tall=11)
    for axes, tuned in zip(plots, parameters, strict=True):
        curve, colour = tuned.curve, canvas.colour(tuned.strategy)
        axes.fill_between(curve.index, curve[0.25], curve[0.75], fc=colour, alpha=0.18, lw=0)
        axes.plot(curve.index, curve[0.5], "o-", color=colour, markersize=3.5)
        category_axis(axes, tuned.grid)
        if tuned.relative:
            percent_axis(axes.yaxis, most=4)
    return chart


def tuning(data: ReportData) -> Drawing | None:
    return partial(_choices, data.tuned) if data.tuned else None


def _choices(parameters: list[fits.Tuned], canvas: Canvas) -> Figure:
    grids = [[fit(value, 8.6 * em(), 1) for value in tuned.grid] for tuned in parameters]
    chart, plots = canvas.plots(
        "The value chosen at each rebalance",
        [tuned.heading for tuned in parameters],
        tall=1.3 * min(max(*map(len, grids), 4), MOST_GRID_LABELS),
        left=max(map(margin, grids)),
    )
    for axes, tuned, grid in zip(plots, parameters, grids, strict=True):
        choices, colour = tuned.choices, canvas.colour(tuned.strategy)
        dates, sizes = choices["date"].to_numpy(), 16 * choices["share"] / choices["share"].max()
        axes.scatter(dates, choices["place"], sizes, color=colour, linewidths=0)
        step = -(-len(grid) // MOST_GRID_LABELS)
        label_ticks(axes.yaxis, range(0, len(grid), step), grid[::step])
        axes.set_ylim(-0.6, len(grid) - 0.4)
    date_axis(plots, canvas.span)
    return chart


def regularization(data: ReportData) -> Drawing | None:
    tables = fits.regularization(data.returns)
    # An alpha of 0 has no place on a logarithmic scale.
    scales: list[Scale] = [
        "log" if k == "alpha" and all(v.min() > 0) else "plain" for k, v in tables.items()
    ]
    title = "Regularization at each rebalance"
    return partial(through_time, title, tables, scales) if tables else None


def set_aside(data: ReportData) -> Drawing | None:
    return partial(_period_weights, data.period_weights) if data.period_weights else None


def _period_weights(weights: dict[str, pd.DataFrame], canvas: Canvas) -> Figure:
    title = "The weight given to each period"
    chart, plots = canvas.plots(title, list(weights), tall=6.5, columns=1 + (len(weights) > 4))
    for axes, (label, table) in zip(plots, weights.items(), strict=True):
        dates, weight, colour = table.index.to_numpy(), table["weight"], canvas.colour(label)
        for part, alpha in ((weight.clip(upper=1), 1), (weight.clip(lower=1), 0.25)):
            axes.fill_between(dates, 1, part.to_numpy(), step="mid", fc=colour, alpha=alpha, lw=0)
        axes.set_ylim(0, 2)
        label_ticks(axes.yaxis, range(3), "012")
    date_axis(plots, pd.concat(weights.values()).index)
    return chart

"""What the estimators chose, and which periods they set aside."""

import pandas as pd
from matplotlib.figure import Figure

from backtester.analysis import fits
from backtester.analysis.evidence import Evidence
from backtester.report.canvas import Canvas
from backtester.report.lettering import em, fit, margin
from backtester.report.lines import line
from backtester.report.scales import category_axis, date_axis, log_axis, percent_axis

MOST_GRID_LABELS = 12


def validation(evidence: Evidence, canvas: Canvas) -> Figure | None:
    if not evidence.tuned:
        return None
    pen = canvas.pens(evidence.paths.strategies)
    title = f"Validation {evidence.risk_name} above that of the best candidate"
    chart, plots = canvas.plots(title, _headings(evidence), tall=11)
    for axes, tuned in zip(plots, evidence.tuned, strict=True):
        curve, colour = tuned.curve, pen[tuned.strategy].color
        axes.fill_between(curve.index, curve[0.25], curve[0.75], fc=colour, alpha=0.18, lw=0)
        axes.plot(curve.index, curve[0.5], "o-", color=colour, markersize=3.5)
        category_axis(axes, tuned.grid)
        percent_axis(axes.yaxis, most=4)
    return chart


def tuning(evidence: Evidence, canvas: Canvas) -> Figure | None:
    if not evidence.tuned:
        return None
    pen = canvas.pens(evidence.paths.strategies)
    grids = [[fit(value, 8.6 * em(), 1) for value in tuned.grid] for tuned in evidence.tuned]
    chart, plots = canvas.plots(
        "The value chosen at each rebalance",
        _headings(evidence),
        tall=1.3 * min(max(*map(len, grids), 4), MOST_GRID_LABELS),
        left=max(map(margin, grids)),
    )
    for axes, tuned, grid in zip(plots, evidence.tuned, grids, strict=True):
        choices, colour = tuned.choices, pen[tuned.strategy].color
        dates, sizes = choices["date"].to_numpy(), 16 * choices["share"] / choices["share"].max()
        axes.scatter(dates, choices["place"], sizes, color=colour, linewidths=0)
        step = -(-len(grid) // MOST_GRID_LABELS)
        axes.set_yticks(range(0, len(grid), step), grid[::step])
        axes.set_ylim(-0.6, len(grid) - 0.4)
    date_axis(plots, evidence.closes)
    return chart


def regularization(evidence: Evidence, canvas: Canvas) -> Figure | None:
    tables = fits.regularization(evidence.paths)
    if not tables:
        return None
    legend = {
        label: pen
        for label, pen in canvas.pens(evidence.paths.strategies).items()
        if any(label in table for table in tables.values())
    }
    title = "Regularization at each rebalance"
    chart, plots = canvas.plots(title, list(tables), legend, tall=8.6, left=5 * em(), columns=1)
    for axes, (name, table) in zip(plots, tables.items(), strict=True):
        # An alpha of 0 has no place on a logarithmic scale.
        logarithmic = name == "alpha" and (table.min() > 0).all()
        for label in table:
            line(axes, table[label], legend)
        if logarithmic:
            log_axis(axes)
        else:
            axes.set_ylim(0, 1.08 * table.max(axis=None) or 1)
            axes.locator_params(axis="y", nbins=4)
    date_axis(plots, evidence.closes)
    return chart


def set_aside(evidence: Evidence, canvas: Canvas) -> Figure | None:
    weights, pen = evidence.period_weights, canvas.pens(evidence.paths.strategies)
    if not weights:
        return None
    title = "The weight given to each period"
    chart, plots = canvas.plots(title, list(weights), tall=6.5, columns=1 + (len(weights) > 4))
    for axes, (label, table) in zip(plots, weights.items(), strict=True):
        series = table["weight"]
        dates, colour = series.index.to_numpy(), pen[label].color
        for part, alpha in ((series.clip(upper=1), 1), (series.clip(lower=1), 0.25)):
            axes.fill_between(dates, 1, part.to_numpy(), step="mid", fc=colour, alpha=alpha, lw=0)
        axes.set(ylim=(0, 2), yticks=[0, 1, 2])
    date_axis(plots, pd.concat(weights.values()).index)
    return chart


def _headings(evidence: Evidence) -> list[str]:
    return [f"{tuned.strategy}: {tuned.parameter}" for tuned in evidence.tuned]

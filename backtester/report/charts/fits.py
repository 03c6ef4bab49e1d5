"""What the estimators chose, and which periods they set aside."""

import pandas as pd
from matplotlib.figure import Figure

from backtester.analysis import fits
from backtester.analysis.evidence import Evidence
from backtester.report.canvas import fit, margin, panels, stroke
from backtester.report.scales import category_axis, date_axis, log_axis, percent_axis
from backtester.report.theme import pens

MOST_GRID_LABELS = 12


def validation(evidence: Evidence) -> Figure | None:
    if not evidence.tuned:
        return None
    pen = pens(evidence.paths.strategies)
    title = "Validation volatility above that of the best candidate"
    figure, plots = panels(title, _headings(evidence), height=1.5)
    for axes, tuned in zip(plots, evidence.tuned, strict=True):
        curve, colour = tuned.curve, pen[tuned.strategy].color
        axes.fill_between(curve.index, curve[0.25], curve[0.75], fc=colour, alpha=0.18, lw=0)
        axes.plot(curve.index, curve[0.5], "o-", color=colour, markersize=3.5)
        category_axis(axes, tuned.grid)
        percent_axis(axes.yaxis, most=4)
    return figure


def tuning(evidence: Evidence) -> Figure | None:
    if not evidence.tuned:
        return None
    pen = pens(evidence.paths.strategies)
    grids = [[fit(value, 1.2, 1) for value in tuned.grid] for tuned in evidence.tuned]
    figure, plots = panels(
        "The value chosen at each rebalance",
        _headings(evidence),
        height=0.18 * min(max(*map(len, grids), 4), MOST_GRID_LABELS),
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
    return figure


def regularization(evidence: Evidence) -> Figure | None:
    tables = fits.regularization(evidence.record, evidence.paths)
    if not tables:
        return None
    legend = {
        label: pen
        for label, pen in pens(evidence.paths.strategies).items()
        if any(label in table for table in tables.values())
    }
    title = "Regularization at each rebalance"
    figure, plots = panels(title, list(tables), legend, height=1.2, left=0.7, columns=1)
    for axes, (name, table) in zip(plots, tables.items(), strict=True):
        # An alpha of 0 has no place on a logarithmic scale.
        logarithmic = name == "alpha" and (table.min() > 0).all()
        for label, values in table.items():
            line = values.dropna()
            drawn = stroke(legend[label], markers=len(line) == 1)
            axes.plot(line.index.to_numpy(), line.to_numpy(), label=label, **drawn)
        if logarithmic:
            log_axis(axes)
        else:
            axes.set_ylim(0, 1.08 * table.max(axis=None) or 1)
            axes.locator_params(axis="y", nbins=4)
    date_axis(plots, evidence.closes)
    return figure


def set_aside(evidence: Evidence) -> Figure | None:
    weights, pen = evidence.period_weights, pens(evidence.paths.strategies)
    if not weights:
        return None
    title = "The weight given to each period"
    figure, plots = panels(title, list(weights), height=0.9, columns=1 + (len(weights) > 4))
    for axes, (label, table) in zip(plots, weights.items(), strict=True):
        series = table["weight"]
        dates, colour = series.index.to_numpy(), pen[label].color
        for part, alpha in ((series.clip(upper=1), 1), (series.clip(lower=1), 0.25)):
            axes.fill_between(dates, 1, part.to_numpy(), step="mid", fc=colour, alpha=alpha, lw=0)
        axes.set(ylim=(0, 2), yticks=[0, 1, 2])
    date_axis(plots, pd.concat(weights.values()).index)
    return figure


def _headings(evidence: Evidence) -> list[str]:
    return [f"{tuned.strategy}: {tuned.parameter}" for tuned in evidence.tuned]

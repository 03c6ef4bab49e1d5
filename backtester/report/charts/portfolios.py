"""What the portfolios were expected to risk, what they traded and what they held."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from backtester.analysis.evidence import Evidence
from backtester.report.canvas import fit, margin, panels, rows, stroke
from backtester.report.scales import date_axis, log_axis, percent_axis
from backtester.report.theme import BENCHMARK, pens


def predicted_risk(evidence: Evidence) -> Figure | None:
    risk, pen = evidence.predicted_risk.dropna(), pens(evidence.paths.strategies)
    if risk.empty:
        return None
    figure, axes = rows("Annual volatility, predicted ○ and realized ●", risk.index.tolist())
    for y, (label, predicted, realized) in enumerate(risk.itertuples()):
        colour = pen[label].color
        axes.plot([predicted, realized], [y, y], "o-", color=colour, markersize=7, clip_on=False)
        axes.plot(predicted, y, "o", color="white", markersize=3.5, clip_on=False)
    axes.set_xlim(left=0)
    percent_axis(axes.xaxis)
    return figure


def turnover(evidence: Evidence) -> Figure:
    table = evidence.overall
    costs = [f"costs {cost:.2%}" for cost in table["annual_cost"]]
    notes = costs if table["annual_cost"].any() else []
    figure, axes = rows("Turnover a year, as a multiple of wealth", table.index.tolist(), notes)
    colours = [pen.color for pen in pens(table.index).values()]
    axes.barh(range(len(table)), table["turnover"], height=0.5, color=colours)
    axes.locator_params(axis="x", nbins=6)
    return figure


def concentration(evidence: Evidence) -> Figure | None:
    effective = evidence.concentration["effective"].unstack("strategy")
    if len(effective) < 2:
        return None
    legend = pens(evidence.paths.strategies)
    figure, (axes,) = panels("Effective number of holdings", legend=legend, height=2.2)
    for label, pen in legend.items():
        line = effective[label].dropna()
        axes.plot(line.index.to_numpy(), line.to_numpy(), label=label, **stroke(pen))
    log_axis(axes)
    date_axis([axes], evidence.closes)
    return figure


def weights(evidence: Evidence) -> Figure | None:
    holdings, pen = evidence.top_holdings, pens(evidence.paths.strategies)
    if not holdings:
        return None
    peaks = {label: table.abs().max(axis=None) for label, table in holdings.items()}
    assets = {label: _with_mean_weights(table) for label, table in holdings.items()}
    figure, plots = panels(
        "The largest holdings through time",
        [f"{label} (peak {peak:.1%})" for label, peak in peaks.items()],
        height=0.22 * max(map(len, assets.values())),
        left=max(map(margin, assets.values())),
    )
    for axes, (label, table) in zip(plots, holdings.items(), strict=True):
        edges = np.append(table.index.to_numpy(), evidence.closes[-1].to_numpy())
        # The added column is only the right edge of the last step.
        heights = 0.85 / peaks[label] * np.pad(table.to_numpy().T, [(0, 0), (0, 1)])
        for row, height in enumerate(heights):
            for part, colour in ((height.clip(0), pen[label]), (height.clip(None, 0), BENCHMARK)):
                if part.any():
                    axes.fill_between(edges, row, row - part, step="post", fc=colour.color, lw=0)
        axes.set_yticks(range(len(heights)), assets[label], va="bottom")
        axes.set_ylim(len(heights) - 0.85 - heights[-1].min(), -1)
    date_axis(plots, evidence.closes)
    return figure


def _with_mean_weights(table: pd.DataFrame) -> list[str]:
    return [
        fit(asset, 0.8, 1) + f" {mean:z.1%}".replace("-", "−")
        for asset, mean in table.mean().items()
    ]

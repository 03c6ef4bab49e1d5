"""What the portfolios were expected to risk, what they traded and what they held."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.collections import PolyCollection
from matplotlib.dates import date2num
from matplotlib.figure import Figure

from backtester.analysis import portfolios
from backtester.analysis.measures import measured
from backtester.analysis.report_data import ReportData
from backtester.report.canvas import Canvas, Drawing, label_ticks
from backtester.report.charts.plots import line, ranges
from backtester.report.lettering import em, fit, literal, margin
from backtester.report.scales import date_axis, percent_axis
from backtester.report.theme import MUTED

MOST_GROUPS = 24


def predicted_risk(data: ReportData) -> Drawing | None:
    risk = data.named(data.forecasts[["predicted_volatility", "at_window"]], data.charted).dropna()
    table = risk.set_axis(["low", "high"], axis=1).assign(value=risk["at_window"], filled=True)
    title = "Volatility, from the estimator's own figure to the realized one (dot)"
    return None if risk.empty else partial(ranges, title, table, percent=True)


def turnover(data: ReportData) -> Drawing:
    found = data.named(measured(data.returns, ["turnover", "annual_cost"]), data.charted)
    notes = [f"costs {cost:.2%}" for cost in found["annual_cost"] if data.has_costs]
    table = found[[]].assign(low=0, high=found["turnover"], value=found["turnover"], filled=True)
    return partial(ranges, "Turnover a year, as a multiple of wealth", table, notes=notes)


def weights(data: ReportData) -> Drawing | None:
    holdings = portfolios.top_holdings(data.returns)
    return partial(_holdings, holdings) if holdings else None


def _holdings(holdings: dict[str, pd.DataFrame], canvas: Canvas) -> Figure:
    peaks = {label: np.abs(table.to_numpy()).max() for label, table in holdings.items()}
    assets = {label: _with_mean_weights(table) for label, table in holdings.items()}
    chart, plots = canvas.plots(
        "The largest holdings through time",
        [f"{label} (peak {peak:.1%})" for label, peak in peaks.items()],
        tall=1.6 * max(map(len, assets.values())),
        left=max(map(margin, assets.values())),
    )
    for axes, (label, table) in zip(plots, holdings.items(), strict=True):
        edges = date2num(np.append(table.index.to_numpy(), np.asarray(canvas.span)[-1]))
        heights = 0.85 / peaks[label] * table.to_numpy().T
        for part, colour in (
            (heights.clip(0), canvas.colour(label)),
            (heights.clip(None, 0), MUTED),
        ):
            if part.any():
                axes.add_collection(PolyCollection(_steps(edges, part), fc=colour, lw=0))
        label_ticks(axes.yaxis, range(len(heights)), assets[label])
        axes.yaxis.majorTicks[0].label1.set_verticalalignment("bottom")
        axes.set_ylim(len(heights) - 0.85 - heights[-1].min(initial=0), -1)
    date_axis(plots, canvas.span)
    return chart


def _steps(edges: np.ndarray, heights: np.ndarray) -> list[np.ndarray]:
    """For each row of heights, the outline of steps that rise from y = that row's number."""
    return [
        np.column_stack([edges.repeat(2), row - np.pad(height.repeat(2), 1)])
        for row, height in enumerate(heights)
    ]


def _with_mean_weights(table: pd.DataFrame) -> list[str]:
    return [
        f"{fit(asset, 5.8 * em(), 1)} " + literal(f"{mean:z.1%}".replace("-", "−"))
        for asset, mean in table.mean().items()
    ]


def exposures(data: ReportData) -> Drawing | None:
    groups = dict(list(portfolios.group_exposures(data.returns).items())[:MOST_GROUPS])
    return partial(_bands, groups) if groups else None


def _bands(groups: dict[str, pd.DataFrame], canvas: Canvas) -> Figure:
    legend = canvas.pens({label for rows in groups.values() for label in rows["strategy"]})
    chart, plots = canvas.plots("Each group's weight, and its band", list(groups), legend, tall=6.5)
    for axes, rows in zip(plots, groups.values(), strict=True):
        bands = {}
        for label, own in rows.set_index("date").groupby("strategy", observed=True):
            line(axes, own["value"].rename(label), legend)
            bands[own[["low", "high"]].to_numpy().tobytes()] = own
        known = rows[["value", "low", "high"]].to_numpy(float)
        low, high = np.nanmin(known), np.nanmax(known)
        room = (high - low) / 12 or 0.01
        for band in bands.values():
            sides = band["low"].fillna(low - room), band["high"].fillna(high + room)
            axes.fill_between(band.index.to_numpy(), *sides, fc=MUTED, alpha=0.16, lw=0)
        axes.set_ylim(low - room, high + room)
        percent_axis(axes.yaxis, most=4)
    date_axis(plots, canvas.span)
    return chart

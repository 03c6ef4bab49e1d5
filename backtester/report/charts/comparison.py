"""Risk compared: with the winner, across draws and across settings."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from backtester.analysis.blocks import LEVEL
from backtester.analysis.evidence import Evidence
from backtester.analysis.fits import places
from backtester.analysis.words import share
from backtester.report.canvas import fit, panels, rows, stroke
from backtester.report.scales import category_axis, percent_axis
from backtester.report.theme import INK, pens


def volatility_ratios(evidence: Evidence) -> Figure | None:
    pairs = evidence.pairs.dropna(subset="p_value")
    if pairs.empty:
        return None
    best = pairs["strategy"].iloc[0]
    pairs, pen = pairs[pairs["strategy"] == best], pens(evidence.paths.strategies)
    figure, axes = rows(
        f"Volatility of {best} over each rival's",
        pairs["versus"].tolist(),
        notes=[f"{ratio:.3f}" for ratio in pairs["volatility_ratio"]],
        xlabel="Ratio, with its 95% interval",
    )
    axes.axvline(1, color=INK, linewidth=0.8)
    for y, pair in enumerate(pairs.itertuples()):
        colour = pen[pair.versus].color
        axes.plot([pair.ratio_low, pair.ratio_high], [y, y], color=colour, linewidth=2)
        face = colour if pair.corrected_p_value < LEVEL else "white"
        axes.plot(pair.volatility_ratio, y, "o", color=colour, mfc=face, markersize=7, mew=1.5)
    low, high = min(pairs["ratio_low"].min(), 0.99), np.clip(pairs["ratio_high"].max(), 1.01, 2)
    axes.set_xlim(low - (high - low) / 20, high + (high - low) / 20)
    axes.locator_params(axis="x", nbins=6)
    return figure


def draws(evidence: Evidence) -> Figure | None:
    paths = evidence.paths
    if len(paths.draws) < 2 or len(paths.dates) < 2:
        return None
    notes = [f"wins {share(rate)}" for rate in evidence.overall["win_rate"]]
    figure, axes = rows("Annual volatility in each draw", paths.strategies, notes)
    spread = np.linspace(-0.25, 0.25, len(paths.draws))
    by_strategy = paths.volatility.mean(axis=0).T
    for y, (values, pen) in enumerate(
        zip(by_strategy, pens(paths.strategies).values(), strict=True)
    ):
        axes.plot(values, y + spread, "o", color=pen.color, markersize=3.5, alpha=0.55, mew=0)
        axes.plot([values.mean()] * 2, [y - 0.36, y + 0.36], color=INK)
    percent_axis(axes.xaxis)
    return figure


def sweep(evidence: Evidence) -> Figure | None:
    settings = list(evidence.record.facts.settings.values())
    if len(settings) < 2 or len(evidence.paths.dates) < 2:
        return None
    legend, summary = pens(evidence.paths.strategies), evidence.summary
    risk = summary["annual_volatility"].where(summary["ruined"] == 0)
    risk = risk.to_numpy().reshape(len(settings), -1)
    keys = list(settings[0])
    title = "Annual volatility by setting"
    figure, plots = panels(title, [""] * len(keys), legend, xlabel=keys[0], columns=1, markers=True)
    for key, axes in zip(keys, plots, strict=True):
        values = pd.Series([setting[key] for setting in settings], dtype=object)
        place, labels, ordered = places(values)
        means = np.array([risk[place == i].mean(axis=0) for i in range(len(labels))])
        x = np.unique(values.astype(float)) if ordered else np.arange(len(labels))
        for column, (label, pen) in zip(means.T, legend.items(), strict=True):
            axes.plot(x, column, label=label, **stroke(pen, markers=True))
        if not ordered:
            category_axis(axes, labels)
        elif len(x) <= 14 and (np.diff(x) > np.ptp(x) / 15).all():
            axes.set_xticks(x, labels)
        axes.set_xlabel(fit(key, 5.5, 1))
        percent_axis(axes.yaxis)
    return figure

"""Risk compared: with the winner, across draws and across settings."""

import numpy as np
import pandas as pd
from matplotlib import rcParams
from matplotlib.figure import Figure

from backtester.analysis.evidence import MOST_PANELS, Evidence
from backtester.analysis.fits import places
from backtester.analysis.inference.difference import LEVEL
from backtester.analysis.inference.typical import BLOCK_NAME
from backtester.analysis.labels import short_labels
from backtester.analysis.words import share
from backtester.report.canvas import Canvas, inches, stroke
from backtester.report.lettering import fit, margin
from backtester.report.scales import category_axis, number_axis, percent_axis


def volatility_ratios(evidence: Evidence, canvas: Canvas) -> Figure | None:
    def against_the_winner(panel: Evidence) -> pd.DataFrame:
        pairs = panel.contest.table.dropna(subset="p_value")
        return pairs[pairs["strategy"].isin(pairs["strategy"][:1])].set_index("versus")

    pairs = evidence.stacked(against_the_winner, charted=True)
    if pairs.empty:
        return None
    typical, block = evidence.contest.method == "typical_month", evidence.paths.finest.frequency
    winners, ratios = pairs["strategy"], pairs["typical_ratio" if typical else "volatility_ratio"]
    panels = [name and f"{name}: {winner}" for (name, _), winner in winners.items()]
    chart, axes, y = canvas.rows(
        f"{evidence.risk_name.capitalize()} of "
        f"{'the least risky strategy' if any(panels) else winners.iloc[0]} over each rival's",
        pd.MultiIndex.from_arrays([panels, pairs.index.get_level_values(-1)]),
        notes=[f"{ratio:.3f}" for ratio in ratios],
        xlabel=f"{f'Typical {BLOCK_NAME[block]}' if typical else 'Ratio'}, 95% interval",
    )
    colours = canvas.colours(evidence.paths.strategies, pairs.index)
    real = pairs["corrected_p_value"] < LEVEL
    faces = [
        each if filled else axes.get_facecolor() for each, filled in zip(colours, real, strict=True)
    ]
    axes.axvline(1, color=rcParams["text.color"], linewidth=0.8)
    axes.hlines(y, pairs["ratio_low"], pairs["ratio_high"], colours)
    axes.scatter(ratios, y, 1.6 * rcParams["lines.markersize"] ** 2, faces, ec=colours, zorder=3)
    low, high = min(pairs["ratio_low"].min(), 0.99), np.clip(pairs["ratio_high"].max(), 1.01, 2)
    axes.set_xlim(low - (high - low) / 20, high + (high - low) / 20)
    number_axis(axes)
    return chart


def draws(evidence: Evidence, canvas: Canvas) -> Figure | None:
    paths = evidence.paths
    if len(paths.draws) < 2 or len(paths.dates) < 2:
        return None
    risk = evidence.stacked(
        lambda panel: pd.DataFrame(panel.paths.risk.mean(axis=0).T, paths.strategies), charted=True
    )
    rates = evidence.stacked(lambda panel: panel.overall, charted=True)["win_rate"]
    notes = [f"wins {share(rate)}" for rate in rates]
    chart, axes, y = canvas.rows(f"Annual {evidence.risk_name} in each draw", risk.index, notes)
    spread = np.linspace(-0.25, 0.25, len(paths.draws))
    colours = canvas.colours(paths.strategies, risk.index)
    for place, values, colour in zip(y, risk.to_numpy(), colours, strict=True):
        axes.plot(values, place + spread, "o", color=colour, markersize=3.5, alpha=0.55, mew=0)
    axes.vlines(risk.mean(axis=1), y - 0.36, y + 0.36, rcParams["text.color"], zorder=3)
    percent_axis(axes.xaxis)
    return chart


def sweep(evidence: Evidence, canvas: Canvas) -> Figure | None:
    """A plot for each swept key: the mean over the other keys, but never over universes."""
    metadata, summary = evidence.metadata, evidence.summary
    if len(metadata.settings) < 2 or len(evidence.paths.dates) < 2:
        return None
    ruined = summary["ruined"].to_numpy().reshape(len(metadata.settings), -1) > 0
    risk = np.where(ruined, np.nan, evidence.paths.risk.mean(axis=1))
    keys, parts = list(next(iter(metadata.settings.values()))), []
    for key in keys:
        apart = [other for other in keys if other != key and other.startswith("universe.")]
        names = np.array(short_labels(metadata, apart))
        values = pd.Series([setting[key] for setting in metadata.settings.values()], dtype=object)
        parts += [(key, name, values[names == name]) for name in dict.fromkeys(names)]
    parts, legend = parts[:MOST_PANELS], canvas.pens(evidence.paths.strategies)
    chart, plots = canvas.plots(
        f"Annual {evidence.risk_name} by setting",
        [name for _, name, _ in parts],
        legend,
        tall=17 if len(parts) < 3 else 10,
        xlabel=keys[0],
        columns=1 + (len(parts) > 2),
    )
    for (key, _, values), axes in zip(parts, plots, strict=True):
        place, labels, ordered = places(values)
        means = np.array([risk[values.index[place == i]].mean(axis=0) for i in range(len(labels))])
        x = np.unique(values.astype(float)) if ordered else np.arange(len(labels))
        for column, (label, pen) in zip(means.T, legend.items(), strict=True):
            axes.plot(x, column, label=label, **stroke(pen))
        if not ordered:
            category_axis(axes, labels)
        elif (np.diff(x) > np.ptp(x) * margin(labels) / inches(axes)).all():
            axes.set_xticks(x, labels)
        axes.set_xlabel(fit(key, inches(axes), 1))
        percent_axis(axes.yaxis)
    return chart

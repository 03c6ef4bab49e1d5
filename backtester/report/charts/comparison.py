"""Losses compared: with the leader's, across draws, across settings and across markets."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib import rcParams
from matplotlib.figure import Figure

from backtester.analysis.fits import places
from backtester.analysis.inference.difference import LEVEL
from backtester.analysis.labels import capitalized, key_name, short_labels
from backtester.analysis.measures import MEASURES
from backtester.analysis.report_data import MOST_PANELS, ReportData
from backtester.analysis.words import share
from backtester.report.canvas import Canvas, Drawing
from backtester.report.charts.plots import across, ranges
from backtester.report.scales import number_axis, percent_axis


def volatility_ratios(data: ReportData) -> Drawing | None:
    pairs, contest = data.pairs, data.contest
    led = pairs["strategy"] == pairs.groupby("setting")["strategy"].transform("first")
    pairs = pairs[led & pairs["versus"].isin(data.returns.strategies)].dropna(subset="p_value")
    if pairs.empty:
        return None
    panels = [row.setting and f"{row.setting}: {row.strategy}" for row in pairs.itertuples()]
    pairs.index = pd.MultiIndex.from_arrays([panels, pairs["versus"]])
    leader = "the leader" if any(panels) else pairs["strategy"].iloc[0]
    kind, word = ("sharpe", "less") if contest.is_sharpe else ("ratio", "over")
    typical = contest.method == "typical_month" and not contest.is_sharpe
    table = pairs.rename(columns={"tested": "value", f"{kind}_low": "low", f"{kind}_high": "high"})
    return partial(
        ranges,
        f"{capitalized(data.loss_name)} of {leader} {word} each rival's",
        table[["value", "low", "high"]].assign(filled=pairs["corrected_p_value"] < LEVEL),
        notes=[f"{each:.3f}" for each in pairs["tested"]],
        xlabel=f"{f'Typical {contest.block}' if typical else 'Whole period'}, 95% interval",
        tie=0 if contest.is_sharpe else 1,
    )


def draws(data: ReportData) -> Drawing | None:
    if len(data.returns.draws) < 2 or len(data.returns.dates) < 2:
        return None
    measure = MEASURES[data.loss]
    by_draw = dict(enumerate(np.asarray(measure.compute(data.returns)).swapaxes(0, 1)))
    losses = data.named(data.returns.table(by_draw), data.panels)
    notes = [f"wins {share(rate)}" for rate in data.summary["win_rate"][: len(losses)]]
    title = f"{capitalized(data.loss_name)} in each draw"
    return partial(_dots, title, losses, notes, "%" in measure.form)


def _dots(
    title: str, table: pd.DataFrame, notes: list[str], percent: bool, canvas: Canvas
) -> Figure:
    chart, axes, y = canvas.rows(title, table.index, notes)
    spread = np.linspace(-0.25, 0.25, table.shape[1])
    for place, values, (_, label) in zip(y, table.to_numpy(), table.index, strict=True):
        colour = canvas.colour(label)
        axes.plot(values, place + spread, "o", color=colour, markersize=3.5, alpha=0.55, mew=0)
    axes.vlines(table.mean(axis=1), y - 0.36, y + 0.36, rcParams["text.color"], zorder=3)
    percent_axis(axes.xaxis) if percent else number_axis(axes)
    return chart


def sweep(data: ReportData) -> Drawing | None:
    """Against the swept key with the most values, in a plot for each choice of the other keys."""
    settings = list(data.metadata.settings.values())
    if len(settings) < 2 or len(data.returns.dates) < 2:
        return None
    key = max(settings[0], key=lambda key: len({repr(each[key]) for each in settings}))
    others = short_labels(data.metadata, [other for other in settings[0] if other != key])
    place, labels, ordered = places(pd.Series([each[key] for each in settings], dtype=object))
    losses = data.losses().set_axis(place)
    tables = {
        name: table.sort_index().rename(index=lambda i: float(labels[i]) if ordered else labels[i])
        for name, table in list(losses.groupby(np.array(others), sort=False))[:MOST_PANELS]
    }
    title = f"{capitalized(data.loss_name)} by setting"
    return partial(
        across,
        title,
        key_name(key),
        tables,
        "percent" if "%" in MEASURES[data.loss].form else "plain",
    )


def markets(runs: Sequence[tuple[str, ReportData]], shown: Collection[str]) -> Drawing:
    """A plot for each objective: how far each strategy's loss is from the best in each market."""
    tables = defaultdict(list)
    for market, data in runs:
        losses = data.losses()
        losses.index = [": ".join(filter(None, [market, setting])) for setting in losses.index]
        if data.contest.is_sharpe:
            gaps, words = losses.rsub(losses.max(axis=1), axis=0), "below the best"
        else:
            gaps, words = losses.div(losses.min(axis=1), axis=0), "over the best"
        tables[f"{data.metadata.objective.title}: {data.loss_name} {words}"].append(
            gaps.filter(items=shown)
        )
    joined = {heading: pd.concat(each) for heading, each in tables.items()}
    return partial(across, "Each strategy against the best in its market", "", joined, "plain")

"""A simulation's report."""

from collections import Counter
from typing import Any

import pandas as pd

from backtester.analysis.words import counted, listed
from backtester.report.page import Files, assembled, config_text, text_files
from backtester.report.tables import MISSING, Cells, tabulate
from backtester.report.theme import pens
from backtester.simulation.measures import MEASURES, NAMES
from backtester.simulation.outcome import CELL, Simulation
from backtester.simulation.settings import shown_label
from backtester.simulation.trials import CHOICES


def render(simulation: Simulation, config: dict[str, Any], versions: dict[str, str]) -> Files:
    """The report's files, by their paths in a run's folder."""
    from backtester.report.canvas import Canvas
    from backtester.report.charts.simulation import errors, regularization
    from backtester.report.saving import as_files

    settings, summary = simulation.settings, simulation.summary
    estimators = {shown_label(label, e): e.estimator for label, e in settings.estimators.items()}
    canvas = Canvas(list(estimators), "".join(settings.distributions))
    drawings = {plan.__name__: plan(simulation) for plan in (errors, regularization)}
    charts = {name: as_files(name, draw, canvas) for name, draw in drawings.items() if draw}
    texts = text_files(
        "simulation.html",
        charts,
        [error_table(summary)],
        title=settings.name,
        settings=settings,
        error_name=NAMES[settings.error],
        error_definition=MEASURES[settings.error].__doc__,
        pens=pens(estimators),
        methods={label: (e.description, e.source) for label, e in estimators.items()},
        verdict=verdict(simulation),
        details={
            name: _details(part) for name, part in summary.groupby("distribution", sort=False)
        },
        absences=_absences(summary),
        versions=versions,
        config=config_text(config),
    )
    return assembled([texts, *charts.values()])


def error_table(summary: pd.DataFrame) -> Cells:
    """A row for each distribution and size, and a column for each estimator."""
    labels = list(summary.index.unique("estimator"))
    rows = [
        [name, str(n), str(p), *map(_with_error, cell["error"], cell["standard_error"])]
        for (name, n, p), cell in summary.groupby(CELL, sort=False)
    ]
    return Cells(
        ["Distribution", "Rows", "Assets", *labels], rows, [False] * 3 + [True] * len(labels)
    )


def verdict(simulation: Simulation) -> list[str]:
    """For each distribution, which estimators are best at how many sizes, and how clearly."""
    settings, sentences = simulation.settings, []
    for name, part in simulation.summary.groupby("distribution", sort=False):
        cells = [cell.dropna(subset="error") for _, cell in part.groupby(CELL)]
        ranked = [cell.sort_values("error", kind="stable") for cell in cells if len(cell)]
        if not ranked:
            sentences.append(f"{name}: no estimator gives an estimate.")
            continue
        wins = Counter(cell.index[0][-1] for cell in ranked).most_common()
        winners = listed(f"{label} at {counted(count, 'size')}" for label, count in wins)
        sentence = f"{name}: the least {NAMES[settings.error]} is that of {winners}."
        if contests := [cell.iloc[1:] for cell in ranked if len(cell) > 1]:
            clear = sum((rest["gap"] > 2 * rest["gap_standard_error"]).all() for rest in contests)
            sentence += f" The lead is over two standard errors at {clear} of {len(contests)}."
        sentences.append(sentence)
    if any(entry.tune for entry in settings.estimators.values()):
        sentences.append("An oracle is tuned against the truth, which no user could do.")
    return sentences


def _with_error(value: float, standard_error: float) -> str:
    if pd.isna(value):
        return MISSING
    if not 1e-7 < standard_error < 1e5:
        return f"{value:.3g} ± {standard_error:.1g}"
    # As far as the standard error's second digit.
    decimals = max(1 - int(f"{standard_error:.1e}".partition("e")[2]), 0)
    return f"{value:.{decimals}f} ± {standard_error:.{decimals}f}"


def _details(part: pd.DataFrame) -> Cells:
    frame = part.dropna(subset="error").dropna(axis=1, how="all").reset_index()
    if frame.empty:
        return Cells([], [], [])
    frame["gap"] = [
        _with_error(g, e) if g else "best"
        for g, e in zip(frame["gap"], frame["gap_standard_error"], strict=True)
    ]
    columns: dict[str, Any] = {
        "rows": ("Rows", str),
        "assets": ("Assets", str),
        "estimator": ("Estimator", ""),
        "gap": ("Gap to the best", str),
    }
    columns |= {key: (f"Mean {key}", ".4f") for key in CHOICES}
    return tabulate(
        frame,
        columns | ({"parameters": ("Oracle's choice", "")} if frame["parameters"].any() else {}),
    )


def _absences(summary: pd.DataFrame) -> list[str]:
    absent = summary[summary["note"] != ""].reset_index().drop_duplicates(["estimator", "note"])
    return [
        f"{row.estimator}, {row.rows} × {row.assets}: {row.note}" for row in absent.itertuples()
    ]

"""Running every trial, and the tables that come of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from backtester.config.strategy import Candidate
from backtester.simulation.settings import Cell, SimulationSettings
from backtester.simulation.trials import Experiment, Measurement, trial
from backtester.tasks import Runner

CELL = list(Cell._fields)
KEYS = [*CELL, "estimator"]


@dataclass(frozen=True, eq=False, repr=False)
class Simulation:
    """A simulation's tables, each indexed by distribution, rows, assets and estimator."""

    settings: SimulationSettings
    summary: pd.DataFrame
    """The mean error and its standard error, the gap to the cell's best, and what was chosen."""
    candidates: pd.DataFrame
    """The mean error at every point of every grid."""
    replications: pd.DataFrame
    """The errors behind the summary."""


def run_trials(settings: SimulationSettings, runner: Runner) -> Simulation:
    cells, contestants, count = settings.cells(), settings.contestants(), settings.replications
    tasks = list(product(cells, range(count)))
    trials = runner.map(trial, Experiment(settings, contestants), tasks, "Simulating")
    summary, candidates, replications = [], [], []
    for number, cell in enumerate(cells):
        here = trials[number * count : (number + 1) * count]
        winners, errors = [], []
        for label, grid in contestants.items():
            keys = cell._asdict() | {"estimator": label}
            scores = list(zip(*(each[label] for each in here), strict=True))
            means = [keys | _averaged(*pair) for pair in zip(grid, scores, strict=True)]
            best = _least(means)
            candidates += means
            winners.append(means[best])
            errors.append(np.array([score.error for score in scores[best]]))
            replications += [
                keys | {"replication": i, "error": e} for i, e in enumerate(errors[-1])
            ]
        gaps = (each - errors[_least(winners)] for each in errors)
        summary += [
            winner | {"gap": gap.mean(), "gap_standard_error": _standard_error(gap)}
            for winner, gap in zip(winners, gaps, strict=True)
        ]
    return Simulation(settings, *map(_table, (summary, candidates, replications)))


def _averaged(candidate: Candidate, scores: Sequence[Measurement]) -> dict[str, Any]:
    """A candidate's means. One replication without an estimate makes them NaN, not flattering."""
    errors = np.array([score.error for score in scores])
    note = next((score.note for score in scores if score.note), "")
    keys = () if note else scores[0].choices
    return {
        "error": errors.mean(),
        "standard_error": _standard_error(errors),
        "parameters": ", ".join(f"{key}={value}" for key, value in candidate.parameters.items()),
        "note": note,
    } | {key: np.mean([score.choices[key] for score in scores]) for key in keys}


def _standard_error(values: np.ndarray) -> float:
    return values.std(ddof=1) / np.sqrt(len(values))


def _least(rows: list[dict[str, Any]]) -> int:
    return int(np.nan_to_num([row["error"] for row in rows], nan=np.inf).argmin())


def _table(rows: list[dict[str, Any]]) -> pd.DataFrame:
    table = pd.DataFrame(rows).set_index(KEYS)
    return table[sorted(table, key=lambda column: column in ("parameters", "note"))]

"""One replication: draw a sample, fit every candidate to it, and score the fits."""

from typing import NamedTuple

import numpy as np

from backtester.config.strategy import Candidate
from backtester.errors import (
    BacktesterError,
    InputError,
    NoEstimateError,
    NumericalError,
    explained,
)
from backtester.estimators.context import Context
from backtester.estimators.observations import Observations
from backtester.simulation.measures import MEASURES
from backtester.simulation.settings import Cell, SimulationSettings

SHRINKAGES = ("rho", "shrinkage", "loading", "strength")
CHOICES = (*SHRINKAGES, "nu")
"""The entries of a fit's ``info`` that are averaged."""


class Measurement(NamedTuple):
    error: float
    choices: dict[str, float]
    note: str = ""
    """Why the error is NaN."""


class Experiment(NamedTuple):
    settings: SimulationSettings
    contestants: dict[str, list[Candidate]]


def trial(experiment: Experiment, task: tuple[Cell, int]) -> dict[str, list[Measurement]]:
    """Each contestant's scores, by candidate."""
    settings, contestants = experiment
    cell, replication = task
    # A sample depends on nothing else, so adding a size or an estimator changes no other figure.
    random = np.random.default_rng([settings.seed, cell.rows, cell.assets, replication])
    rows, truth = settings.distributions[cell.distribution].draw(cell.rows, cell.assets, random)
    data, context = Observations(rows), Context(assets=truth.assets)

    def score(label: str, candidate: Candidate) -> Measurement:
        try:
            estimator = candidate.estimator
            if truth.assets:
                estimator = estimator.for_assets(truth.assets)
            fit = estimator.estimate(data.within(context))
            choices = {key: fit.info[key] for key in CHOICES if key in fit.info}
            return Measurement(MEASURES[settings.error](fit, truth), choices)
        except NoEstimateError as error:
            return Measurement(np.nan, {}, str(error))
        except Exception as error:
            place = f"{cell.distribution}, {cell.rows} × {cell.assets}, replication {replication}"
            known = error if isinstance(error, BacktesterError) else explained(error)
            kind = InputError if isinstance(error, InputError) else NumericalError
            raise kind(f"{label} failed on {place}. {known}") from error

    return {label: [score(label, each) for each in grid] for label, grid in contestants.items()}

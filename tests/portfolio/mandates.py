"""Seeded random mandates, and short ways to state plain ones."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from backtester.config.limits import DecisionInputs, limits_of
from backtester.config.mandate import Mandate
from backtester.estimators import LedoitWolf
from backtester.portfolio import Risk
from tests.markets import random_returns
from tests.portfolio.twins import plain_statement

DATE = pd.Timestamp("2020-05-29")
RATE = 1e-3


def names(count):
    return [f"S{number}" for number in range(count)]


def limits_on(count, benchmark=None, holdings=None, forced=0.0, signal=None, kept=None, **keys):
    if isinstance(benchmark, list):
        benchmark = zip(names(len(benchmark)), benchmark, strict=True)
    benchmark = None if benchmark is None else dict(benchmark)
    holdings = None if holdings is None else np.array(holdings, dtype=float)
    inputs = DecisionInputs(
        names(count), DATE, benchmark, holdings, forced, RATE, kept, signal=signal
    )
    return limits_of(Mandate(**keys), inputs)


def risk_of(rows, assets, seed=0):
    return Risk.of(LedoitWolf().fit(random_returns(rows, assets, seed)).matrix, lambda: 252)


class Case(NamedTuple):
    risk: Risk
    keys: dict
    benchmark: pd.Series
    holdings: np.ndarray
    forced: float

    def limits(self, **more):
        count, keys = len(self.holdings), self.keys | more
        return limits_on(count, self.benchmark, self.holdings, self.forced, **keys)

    def plain(self, **more):
        covariance = self.risk.annual_unit * self.risk.matrix.dense()
        given = (self.benchmark, self.holdings, self.forced, RATE)
        return plain_statement(covariance, self.keys | more, names(len(covariance)), *given)


def random_case(seed, shapes=((60, 12), (100, 40), (30, 120), (150, 90))):
    """The benchmark lacks an asset, and has two members that cannot be bought."""
    rng = np.random.default_rng(seed)
    rows, assets = shapes[rng.integers(len(shapes))]
    benchmark = pd.Series(rng.dirichlet(np.full(assets + 1, 3)), names(assets + 2)[1:])
    forced = rng.choice([0, 0.03])
    holdings = benchmark.reindex(names(assets), fill_value=0).to_numpy()
    holdings = holdings * rng.lognormal(0, 0.4, assets) * (rng.random(assets) < 0.9)
    sectors = {name: f"sector {number % 4}" for number, name in enumerate(names(assets + 2))}
    options = {
        "objective": ["tracking_error"],
        "min_weight": [-0.02, None],
        "max_weight": [2 / assets, 5 / assets],
        "max_active_weight": [0.5 / assets, 2.5 / assets],
        "max_benchmark_multiple": [1.5, 5],
        "max_tracking_error": [0.04 / assets**0.5, 0.12 / assets**0.5],
        "max_leverage": [1.1],
        "max_turnover": [0.1, 0.5],
        "cost_aversion": [0.05, 1],
        "groups": [
            {"members": sectors, "max_active_weight": 0.01},
            {"members": sectors, "max_active_weight": 0.05, "max_weight": 0.27},
        ],
    }
    keys = {
        key: each[rng.integers(len(each))] for key, each in options.items() if rng.random() < 0.4
    }
    holdings *= (1 - forced) / holdings.sum()
    return Case(risk_of(rows, assets, seed), keys, benchmark, holdings, forced)

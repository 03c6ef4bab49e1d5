"""The notice that the best value may lie beyond a tuning grid."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from backtester.analysis.report_data import ReportData
from tests.analysis.records import market_returns, record_of

GRID, MONTHS = [0.1, 0.2, 0.4, 0.8, 1.6], 120


def tuned(log_volatility, grid=GRID, name="alpha"):
    record = record_of(market_returns({"A": 1}, (MONTHS,)), window=(36, "monthly"))
    table = {
        "date": record.books.index.repeat(len(grid)),
        "strategy": "A",
        name: grid * MONTHS,
        "variance": np.exp(2 * log_volatility).ravel(),
        "chosen": (log_volatility == log_volatility.min(axis=1, keepdims=True)).ravel(),
    }
    return ReportData(replace(record, validation=pd.DataFrame(table)))


def noise(rng):
    """Equal candidates. Neighbours are alike, and a month stays among the 12 validation rows."""
    months = 0.05 * rng.standard_normal((MONTHS + 11, len(GRID))).cumsum(axis=1)
    return np.lib.stride_tricks.sliding_window_view(months, 12, axis=0).mean(axis=-1)


def test_noise_often_chooses_an_edge_and_seldom_gives_the_notice():
    rng = np.random.default_rng(0)
    found = [tuned(noise(rng)).tuned[0] for _ in range(60)]
    assert np.mean([max(each.at_lowest, each.at_highest) >= 0.25 for each in found]) > 0.7
    assert np.mean([bool(each.still_falling) for each in found]) <= 0.05


@pytest.mark.parametrize(("slope", "end"), [(0.04, "lowest"), (-0.04, "highest")])
def test_a_curve_that_still_falls_at_the_edge_gives_it(slope, end):
    (caution,) = tuned(noise(np.random.default_rng(1)) + slope * np.arange(5)).cautions()
    assert caution.startswith(f"A did best at the {end} alpha on its grid")


@pytest.mark.parametrize(
    ("curve", "grid", "name"),
    [
        ([0.2, 0.1, 0.0, 0.1, 0.05], GRID, "alpha"),
        ([0.2, 0.1, 0.01, 0.001, 0.0], GRID, "alpha"),
        ([0.0, 0.1, 0.2], [0, 1, 2], "alpha"),
        ([0.2, 0.1, 0.0], [0.5, 0.75, 1], "subset"),
    ],
    ids=["best inside", "flat by the edge", "nothing below 0", "nothing above 1"],
)
def test_no_notice_where_a_longer_grid_could_not_help(curve, grid, name):
    assert tuned(np.tile(curve, (MONTHS, 1)), grid, name).cautions() == []

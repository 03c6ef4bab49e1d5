"""What limits say of weights, and of each other."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest

from backtester.config.mandate import Mandate
from backtester.errors import InfeasibleError, InputError
from backtester.linalg import Dense
from backtester.portfolio import Risk, solve
from tests.portfolio.mandates import limits_on

BENCHMARK = [0.4, 0.3, 0.3, 0.0]
HALVES = {"tech": ["S0", "S1"], "banks": ["S2", "S3"]}
RISK = Risk.of(Dense(np.eye(4)), lambda: 0.04)
EVERYTHING = {
    "min_weight": -0.05,
    "max_weight": 0.5,
    "bounds": {"S2": [0.25, None]},
    "max_active_weight": 0.15,
    "max_benchmark_multiple": 1.4,
    "groups": {"members": HALVES, "max_active_weight": 0.1, "bounds": {"tech": [None, 0.75]}},
    "max_leverage": 1.1,
    "max_turnover": 0.3,
    "max_tracking_error": 0.04,
    "max_assets": 3,
    "min_position": 0.15,
}


def test_every_broken_limit_is_named_with_its_amount():
    limits = limits_on(4, BENCHMARK, [0.4, 0.3, 0.2, 0], 0.1, **EVERYTHING)
    assert limits.broken(np.array(BENCHMARK), RISK) == []
    assert limits.broken(np.array([0.6, 0.4, 0.2, -0.1]), RISK) == [
        "the budget (the weights sum to 1.1, not 1)",
        "bounds (S2 0.2 < 0.25)",
        "min_weight (S3 -0.1 < -0.05)",
        "max_weight (S0 0.6 > 0.5)",
        "max_active_weight (S0 0.6 > 0.55)",
        "max_benchmark_multiple (S0 0.6 > 0.56)",
        "min_position (S3 -0.1 > -0.15)",
        "group banks (0.1 < 0.2)",
        "group tech (1 > 0.75)",
        "max_leverage (1.3 > 1.1)",
        "max_turnover (0.5 > 0.3)",
        "max_tracking_error (0.052915 > 0.04)",
        "max_assets (4 > 3)",
    ]


def test_exposures_show_the_asset_nearest_to_each_limit():
    limits = limits_on(4, BENCHMARK, [0.4, 0.3, 0.2, 0], 0.1, **EVERYTHING)
    found = {name: rest for name, *rest in limits.exposures(np.array([0.45, 0.19, 0.36, 0]), RISK)}
    expected = {
        "bounds": [0.36, 0.25, np.nan],
        "min_weight": [0, -0.05, np.nan],
        "max_weight": [0.45, np.nan, 0.5],
        "max_active_weight": [-0.11, -0.15, 0.15],
        "max_benchmark_multiple": [1.2, np.nan, 1.4],
        "group banks": [0.36, 0.2, 0.4],
        "group tech": [0.64, 0.6, 0.75],
        "max_leverage": [1, np.nan, 1.1],
        "max_turnover": [0.42, np.nan, 0.3],
        "max_tracking_error": [0.2 * np.linalg.norm([0.05, 0.11, 0.06]), np.nan, 0.04],
        "max_assets": [3, np.nan, 3],
        "min_position": [0.19, 0.15, np.nan],
    }
    pd.testing.assert_frame_equal(pd.DataFrame(found), pd.DataFrame(expected, dtype=float))
    assert limits_on(4).exposures(np.array(BENCHMARK)) == []


def test_rounded_weights_pass_and_missing_ones_do_not():
    limits = limits_on(90, max_weight=1 / 90)
    assert not limits.broken(np.full(90, 0.01111), tolerance=1e-4)
    assert limits.broken(np.r_[np.nan, np.full(89, 1 / 90)])


def test_custom_constraints_are_checked_with_their_own_variables_too():
    def under_a_ceiling(w, *_):
        ceiling = cp.Variable()
        return [w <= ceiling, ceiling <= 0.35]

    limits = limits_on(4, constraints=[lambda w, *_: w[3] >= 0.2, under_a_ceiling])
    assert limits.broken(np.full(4, 0.25)) == []
    assert limits.broken(np.array(BENCHMARK)) == [
        "custom constraint 1 (by 0.2)",
        "custom constraint 2 (by 0.05)",
    ]


def test_members_that_cannot_be_bought_are_spread_over_the_others():
    benchmark = pd.Series({"S0": 0.3, "gone": 0.5, "S2": 0.1})
    limits = limits_on(3, benchmark, objective="tracking_error")
    np.testing.assert_allclose(solve(Risk.of(Dense(np.eye(3))), limits).weights, [0.75, 0, 0.25])
    with pytest.raises(InputError, match=r"None of the benchmark's members \(gone\)"):
        limits_on(3, benchmark[["gone"]], max_active_weight=0.1)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"max_weight": 0.2}, "max_weight allows at most 4 assets × 0.2 = 0.8"),
        ({"min_weight": 0.3}, "min_weight requires at least 4 assets × 0.3 = 1.2"),
        (
            {"max_weight": 0.3, "max_active_weight": 0.05},
            "S0 must hold at least 0.35 by max_active_weight, and at most 0.3 by max_weight",
        ),
        (
            {"max_weight": 0.32, "max_benchmark_multiple": 2},
            "max_weight with max_benchmark_multiple allows at most 0.96",
        ),
        (
            {"groups": {"members": HALVES, "max_weight": 0.55, "max_active_weight": 0.1}},
            r"tech must hold at least 0.6 \(groups.max_active_weight\), and at most 0.55",
        ),
        (
            {"groups": {"members": HALVES, "bounds": {"tech": [0, 0.4], "banks": [0.1, 0.5]}}},
            "all of: group banks ≤ 0.5; group tech ≤ 0.4. ",
        ),
        (
            {"groups": {"members": {"oil": ["X"]}, "min_weight": 0.1}},
            "group oil must hold at least 0.1, and none of its members can be bought",
        ),
        (
            {"max_weight": 0.3, "max_tracking_error": 0.01, "max_turnover": 0.1},
            "all of: max_weight; max_tracking_error 0.01. ",
        ),
        ({"max_weight": 0.4, "max_assets": 2}, "max_assets 2, max_weight allows at most 2 assets"),
        ({"max_weight": 0.3, "min_position": 0.35}, "min_position 0.35, max_weight allows"),
        ({"max_weight": 0.32, "min_position": 0.26}, "all of: max_weight; min_position 0.26. "),
        ({"max_active_weight": 0.1, "max_assets": 2}, "max_active_weight requires 3 assets"),
        (
            {"groups": {"members": HALVES, "max_weight": 0.8}, "max_assets": 1},
            "all of: group banks ≤ 0.8; group tech ≤ 0.8; max_assets 1. ",
        ),
        (
            {"max_tracking_error": 0.05, "max_assets": 2},
            "max_assets 2, the least tracking error found is 0.07348",
        ),
    ],
)
def test_a_conflict_names_its_parts_and_nothing_else(keys, message):
    with pytest.raises(InfeasibleError, match=message):
        solve(RISK, limits_on(4, BENCHMARK, [0.25] * 4, **keys))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"max_tracking_error": 4}, "Write 4% as 0.04"),
        ({"max_active_weight": "2%"}, "not a decimal"),
        ({"groups": {"members": HALVES, "max_active_weight": 5}}, "Write 5% as 0.05"),
        ({"min_position": 1}, "Write 1% as 0.01"),
        ({"max_benchmark_multiple": 0.5}, "greater than or equal to 1"),
        ({"max_assets": 2.5}, "integer"),
        ({"max_assets": True}, "integer"),
        ({"objective": "tracking error"}, "tracking_error"),
    ],
)
def test_slips_are_refused(keys, message):
    with pytest.raises(InputError, match=message):
        Mandate(**keys)

"""min_position and max_assets, against trying every choice of assets."""

from itertools import combinations, product

import cvxpy as cp
import numpy as np
import pytest

from backtester.errors import InfeasibleError
from backtester.linalg import Dense
from backtester.portfolio import Risk, solve
from backtester.portfolio.positions.prediction import predicted_changes
from backtester.portfolio.positions.sides import best_on_sides
from tests.portfolio.mandates import limits_on, random_case, risk_of
from tests.portfolio.twins import solved

pytestmark = pytest.mark.filterwarnings("ignore:Solution may be inaccurate")


def every_choice(case, least, most):
    """The least objective over every way to hold at most so many assets, long or short."""
    w, objective, constraints = case.plain()
    floors, caps = cp.Parameter(w.size), cp.Parameter(w.size)
    problem = cp.Problem(cp.Minimize(100 * objective), [*constraints, w >= floors, w <= caps])
    signs = (1,) if case.keys.get("min_weight", 0) == 0 else (1, -1)
    best = np.inf
    for sides in map(np.array, product((0, *signs), repeat=w.size)):
        if np.count_nonzero(sides) <= most and (sides > 0).any():
            floors.value = np.where(sides < 0, -9, least * sides)
            caps.value = np.where(sides > 0, 9, least * sides)
            best = min(best, problem.solve(cp.CLARABEL) / 100)
    return best


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"objective": "tracking_error"},
        {"max_tracking_error": 0.085},
        {"max_turnover": 0.9, "max_weight": 0.4},
        {"cost_aversion": 5},
        {"min_weight": -0.3, "max_leverage": 1.4},
        {"groups": {"members": {"S0": "a", "S1": "a", "S2": "b"}, "max_active_weight": 0.1}},
    ],
    ids=lambda keys: "+".join(keys),
)
def test_the_search_finds_the_best_choice(keys):
    case = random_case(1, [(80, 7)])._replace(keys=keys)
    found = solve(case.risk, case.limits(min_position=0.1, max_assets=3))
    w, objective, constraints = case.plain()
    bound = solved(objective, constraints)
    w.value = found.weights
    assert objective.value == pytest.approx(every_choice(case, 0.1, 3), rel=1e-5)
    assert found.gap == pytest.approx(1 - bound / objective.value, abs=1e-6)
    assert found.gap > 0


@pytest.mark.parametrize("seed", range(40))
def test_every_limit_is_met_under_random_mandates(seed):
    case = random_case(seed, [(60, 12), (100, 30)])
    assets = len(case.holdings)
    least, most = [(0.7 / assets, assets), (0.0, assets * 3 // 4), (0.5 / assets, assets - 3)][
        seed % 3
    ]
    try:
        found = solve(case.risk, case.limits(min_position=least, max_assets=most))
    except InfeasibleError:
        if "max_tracking_error" not in case.keys:
            assert least_turnover(case, least, most) == np.inf
        return
    sizes = np.abs(found.weights[found.weights != 0])
    assert len(sizes) <= most
    assert sizes.min() >= least
    w, _, constraints = case.plain(**({"max_turnover": None} if found.cap_raised else {}))
    w.value = found.weights
    assert max(np.max(each.violation()) for each in constraints) < 1e-8
    if found.cap_raised and "max_tracking_error" not in case.keys:
        turnover = case.forced + np.abs(found.weights - case.holdings).sum()
        assert turnover == pytest.approx(least_turnover(case, least, most), rel=1e-4)


def least_turnover(case, least, most):
    w, _, constraints = case.plain(max_turnover=None)
    long, short = (cp.Variable(w.size, boolean=True) for _ in range(2))
    constraints += [w <= long - least * short, w >= least * long - short, long + short <= 1]
    constraints.append(cp.sum(long + short) <= most)
    return case.forced + cp.Problem(cp.Minimize(cp.norm1(w - case.holdings)), constraints).solve(
        "HIGHS"
    )


def test_too_many_holdings_are_cut_with_the_least_trading():
    limits = limits_on(4, holdings=[0.4, 0.1, 0.3, 0.2], max_assets=2, max_turnover=0.1)
    found = solve(Risk.of(Dense(np.eye(4))), limits)
    np.testing.assert_allclose(found.weights, [0.5, 0, 0.5, 0], atol=1e-8)
    assert found.cap_raised


def test_limits_that_do_not_bind_change_nothing():
    risk = risk_of(100, 30)
    free, limited = (solve(risk, limits_on(30, max_assets=most)) for most in (None, 30))
    np.testing.assert_array_equal(limited.weights, free.weights)
    assert np.isnan(free.gap)
    assert limited.gap == 0


@pytest.mark.parametrize(
    "more", [{"presolve": False}, {"constraints": lambda w, *_: cp.norm(w) <= 1}]
)
def test_the_search_works_on_the_definition_too(more):
    risk, keys = risk_of(100, 20), {"max_assets": 6, "min_position": 0.1}
    quick, defined = solve(risk, limits_on(20, **keys)), solve(risk, limits_on(20, **keys, **more))
    assert (quick.route, defined.route) == ("direct + search", "cvxpy + search")
    np.testing.assert_allclose(defined.weights, quick.weights, atol=1e-6)


def test_an_exchange_is_predicted_exactly_while_no_new_limit_binds():
    risk, limits = risk_of(200, 8), limits_on(8, max_assets=4)
    held, others = np.arange(4), np.arange(4, 8)

    def best(assets):
        return best_on_sides(risk, limits, 1.0 * np.isin(range(8), assets), np.full(8, 1 / 8))

    weights = best(held)
    predicted = predicted_changes(risk, limits, weights, held, others, np.ones(4))
    for kept, (column, new) in product(combinations(held, 3), enumerate(others)):
        change = (risk.variance(best([*kept, new])) - risk.variance(weights)) / risk.unit
        assert predicted[6 - sum(kept), column] == pytest.approx(change, abs=1e-3)

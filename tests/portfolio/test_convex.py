"""The definition against a plain statement, and the presolve against the definition."""

import subprocess
import sys
from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest

from backtester.errors import BacktesterError, InfeasibleError, InputError, NumericalError
from backtester.estimators import Sample, Tyler
from backtester.linalg import Dense
from backtester.portfolio import Risk, candidate_weights, solve
from backtester.portfolio.modelling import cvxpy
from backtester.portfolio.presolve import presolve
from backtester.portfolio.presolve.small_qp import SmallQP
from tests.markets import random_returns
from tests.portfolio.mandates import limits_on, names, random_case, risk_of
from tests.portfolio.twins import active_set, dense_cvxpy, solved

pytestmark = pytest.mark.filterwarnings("ignore:Solution may be inaccurate")


def box(assets, low=0.0, high=None, **more):
    return limits_on(assets, min_weight=low, max_weight=high, **more)


def both_ways(risk, limits):
    quick, defined = solve(risk, limits), solve(risk, replace(limits, presolve=False))
    assert defined.route == "cvxpy"
    return quick, defined


@pytest.mark.parametrize("seed", range(60))
def test_random_mandates_agree_with_a_plain_statement(seed):
    case = random_case(seed)
    w, _, others = case.plain(max_turnover=None)
    least = case.forced + solved(cp.norm1(w - case.holdings), others)
    if least == np.inf:
        for quickly in (True, False):
            with pytest.raises(InfeasibleError):
                solve(case.risk, case.limits(presolve=quickly))
        return

    quick, defined = both_ways(case.risk, case.limits())
    assert quick.route != "cvxpy"
    assert quick.cap_raised == defined.cap_raised == (least > case.keys.get("max_turnover", np.inf))
    np.testing.assert_allclose(quick.weights, defined.weights, atol=5e-6, rtol=0)
    if quick.cap_raised:
        turnover = case.forced + np.abs(quick.weights - case.holdings).sum()
        assert turnover == pytest.approx(least, abs=1e-6)
    else:
        w, objective, constraints = case.plain()
        solved(objective, constraints)
        np.testing.assert_allclose(quick.weights, w.value, atol=5e-6, rtol=0)
        for guess in (None, case.holdings, quick.weights[::-1]):
            again = candidate_weights(case.risk, case.limits(), guess)
            np.testing.assert_allclose(again, quick.weights, atol=1e-7, rtol=0)


@pytest.mark.parametrize("scale", [1e4, 1, 1e-4, 1e-10])
@pytest.mark.parametrize("bounds", [(None, None), (-1, 1)])
def test_closed_form_at_any_scale(scale, bounds):
    covariance = np.cov(random_returns(300, 20).T)
    expected = np.linalg.solve(covariance, np.ones(20))
    for found in both_ways(Risk.of(Dense(scale * covariance)), box(20, *bounds)):
        np.testing.assert_allclose(found.weights, expected / expected.sum(), atol=1e-9, rtol=0)


@pytest.mark.parametrize("shape", [(36, 300), (12, 300), (39, 40), (40, 40), (3, 60)])
@pytest.mark.parametrize("bounds", [(None, None), (0, 0.05), (0, None), (-0.01, 0.04)])
def test_singular_covariance_is_ridged_and_exact(shape, bounds):
    fit = Sample().fit(random_returns(*shape))
    risk, limits = Risk.of(fit.matrix), box(shape[1], *bounds)
    assert risk.singular
    ridged = fit.scatter / fit.scatter.diagonal().mean() + 1e-6 * np.eye(shape[1])
    expected = active_set(ridged, limits.lower, limits.upper, np.full(shape[1], 1 / shape[1]))
    for found in both_ways(risk, limits):
        np.testing.assert_allclose(found.weights, expected, atol=1e-6, rtol=0)


@pytest.mark.parametrize("grouped", [False, True])
def test_a_portfolio_of_hundreds_of_assets(grouped):
    fit = Tyler(strength=0.3).fit(random_returns(20, 400))
    groups = {"members": {"first": names(100)}, "min_weight": 0.3} if grouped else None
    limits = box(400, 0, 0.006, groups=groups)
    weights = solve(Risk.of(fit.matrix), limits).weights
    assert 160 < np.count_nonzero(weights) < 400
    np.testing.assert_allclose(weights, dense_cvxpy(fit.scatter, limits), atol=1e-7, rtol=0)


@pytest.mark.parametrize("noise", [1.0, 1e-4])
def test_near_identity_and_near_singular(noise):
    factors = np.random.default_rng(0).normal(size=(200, 3)) * (1e-6 if noise == 1 else 1)
    covariance = factors @ factors.T + noise * np.eye(200)
    limits = box(200, 0, 0.05)
    expected = active_set(covariance, limits.lower, limits.upper, np.full(200, 1 / 200))
    weights = solve(Risk.of(Dense(covariance)), limits).weights
    np.testing.assert_allclose(weights, expected, atol=1e-6, rtol=0)


@pytest.mark.parametrize(
    ("assets", "low", "route"), [(40, 0, "direct"), (200, 0, "working set"), (200, None, "span")]
)
def test_each_route_is_recorded_and_the_definition_stands_behind_it(
    assets, low, route, monkeypatch
):
    risk, limits = risk_of(250, assets), box(assets, low)
    quick = solve(risk, limits)
    assert quick.route == route
    monkeypatch.setattr(SmallQP, "solve", lambda self: None)
    fallen_back = solve(risk, limits)
    assert fallen_back.route == "cvxpy"
    np.testing.assert_allclose(fallen_back.weights, quick.weights, atol=1e-6)


def test_a_presolve_that_breaks_a_limit_is_overruled(monkeypatch):
    monkeypatch.setattr(SmallQP, "solve", lambda self: (np.array([0.61, 0.39]), np.zeros(1)))
    found = solve(Risk.of(Dense(np.diag([1.0, 9]))), box(2, 0, 0.6))
    assert (found.route, found.weights[0]) == ("cvxpy", 0.6)


def test_the_presolve_does_not_import_cvxpy():
    script = """
import sys, numpy
from backtester.config.limits import DecisionInputs, limits_of
from backtester.config.mandate import Mandate
from backtester.linalg import Dense
from backtester.portfolio import Risk, check_feasible, solve
mandate = Mandate(groups={"members": {"x": ["A"]}, "max_weight": 0.2}, max_assets=2)
limits = limits_of(mandate, DecisionInputs(["A", "B", "C"], None))
check_feasible(limits)
solve(Risk.of(Dense(numpy.eye(3))), limits)
assert "cvxpy" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("version", [None, "1.7.5"])
def test_a_broken_cvxpy_says_how_to_mend_it(version, monkeypatch):
    monkeypatch.setattr(cp, "__version__", version)
    with pytest.raises(BacktesterError, match="pip uninstall -y cvxpy cvxpy-base"):
        cvxpy.__wrapped__()


def test_the_annual_scale_is_asked_for_only_at_need():
    risk = Risk.of(Dense(np.diag([1.0, 4])), lambda: pytest.fail("asked"))
    found = solve(risk, box(2, holdings=[0.5, 0.5], max_turnover=0.2))
    np.testing.assert_allclose(found.weights, [0.6, 0.4])


def test_no_dust_in_weights_or_in_trades():
    risk, held = risk_of(100, 60), np.full(60, 1 / 60)
    for found in both_ways(risk, box(60)):
        assert found.weights.min() == 0
        assert found.weights[found.weights > 0].min() > 1e-6
    for found in both_ways(risk, box(60, holdings=held, max_turnover=0.2)):
        trades = np.abs(found.weights - held)
        assert 0 < np.count_nonzero(trades) == np.sum(trades > 1e-6) < 40


def test_bounds_that_leave_one_portfolio():
    for limits in (box(20, 0, 0.05), box(20, 0.05), box(20, 0.05, 0.05)):
        np.testing.assert_allclose(solve(risk_of(50, 20), limits).weights, 0.05, atol=1e-12)


def test_custom_constraints():
    risk = Risk.of(Dense(np.diag([1.0, 4, 4, 4])))
    found = solve(risk, box(4, constraints=lambda w, *_: cp.norm(w) <= 0.55))
    assert np.linalg.norm(found.weights) == pytest.approx(0.55, abs=1e-7)
    with pytest.raises(InputError, match="convex"):
        solve(risk, box(4, constraints=lambda w, *_: cp.norm(w) >= 0.55))


@pytest.mark.parametrize("seed", range(15))
def test_a_conic_constraint_is_solved_whatever_the_window(seed):
    limits = box(8, constraints=lambda w, *_: cp.sum_squares(w) <= 0.126)
    weights = solve(risk_of(104, 8, seed), limits).weights
    assert weights @ weights == pytest.approx(0.126, abs=1e-7)


def test_linear_custom_constraints_are_presolved():
    exposures = np.random.default_rng(0).normal(size=(2, 120))
    custom = (
        lambda w, *_: [exposures @ w == [0.1, -0.2], w[3] + w[7] >= 0.04],
        lambda w, *_: w[:9] <= 0.03,
    )
    quick, defined = both_ways(risk_of(50, 120), box(120, constraints=custom))
    assert quick.route != "cvxpy"
    np.testing.assert_allclose(quick.weights, defined.weights, atol=1e-6)


def test_a_guess_that_rounding_puts_past_a_bound_keeps_the_bound():
    risk, guess = Risk.of(Dense(np.diag([0.01, 1, 1, 1]))), np.array([0.4 + 1e-15, 0.2, 0.2, 0.2])
    limits = box(4, 0, 0.4, holdings=[0.25] * 4, max_turnover=1)
    assert presolve(risk, limits, guess)[0][0] == 0.4


def test_an_indefinite_matrix_is_not_repaired():
    with pytest.raises(NumericalError, match="negative eigenvalue"):
        Risk.of(Dense(np.array([[1.0, 1.1], [1.1, 1.0]])))


@pytest.mark.parametrize("number", range(1, 6))
def test_or_library_minimum_variances(shared, number):
    folder = shared / "data" / "evaluation" / "orlib"
    numbers = np.array((folder / f"port{number}.txt").read_text().split(), dtype=float)
    assets = int(numbers[0])
    deviations = numbers[2 : 1 + 2 * assets : 2]
    covariance = np.zeros((assets, assets))
    for row, column, correlation in numbers[1 + 2 * assets :].reshape(-1, 3):
        i, j = int(row) - 1, int(column) - 1
        covariance[i, j] = covariance[j, i] = correlation * deviations[i] * deviations[j]
    published = float((folder / f"portef{number}.txt").read_text().split()[-1])
    weights = solve(Risk.of(Dense(covariance)), box(assets)).weights
    assert round(weights @ covariance @ weights, 10) == published

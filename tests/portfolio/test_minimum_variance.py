import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from backtester.errors import InfeasibleError, InputError, NumericalError
from backtester.estimators import LedoitWolf, Sample, Tyler
from backtester.linalg import Dense
from backtester.portfolio import Distance, Group, Limits, Risk, candidate_weights, held_weights
from backtester.portfolio.custom import as_linear
from backtester.portfolio.statement import solve_whole
from backtester.portfolio.working_set import WorkingSet
from tests.markets import random_returns
from tests.portfolio.twins import active_set, dense_cvxpy


def box(assets, low=0.0, high=np.inf, **more):
    return Limits(np.full(assets, float(low)), np.full(assets, float(high)), **more)


def ridged(fit):
    return fit.scatter + 1e-6 * fit.scatter.diagonal().mean() * np.eye(len(fit.scatter))


@pytest.mark.parametrize("scale", [1e4, 1, 1e-2, 1e-4, 1e-10])
@pytest.mark.parametrize("bound", [np.inf, 1])
def test_closed_form_at_any_scale(scale, bound):
    covariance = np.cov(random_returns(300, 20).T)
    expected = np.linalg.solve(covariance, np.ones(20))
    weights = held_weights(Risk.of(Dense(scale * covariance)), box(20, -bound, bound))
    np.testing.assert_allclose(weights, expected / expected.sum(), atol=1e-9, rtol=0)


@pytest.mark.parametrize("shape", [(36, 300), (12, 300), (39, 40), (40, 40), (3, 60)])
@pytest.mark.parametrize("bounds", [(-np.inf, np.inf), (0, 0.05), (0, np.inf), (-0.01, 0.04)])
def test_singular_covariance_is_ridged_and_exact(shape, bounds):
    fit = Sample().fit(random_returns(*shape))
    risk, limits = Risk.of(fit.matrix), box(shape[1], *bounds)
    assert risk.singular
    start = np.full(shape[1], 1 / shape[1])
    expected = active_set(ridged(fit) / risk.unit, limits.lower, limits.upper, start)
    np.testing.assert_allclose(held_weights(risk, limits), expected, atol=1e-6, rtol=0)
    np.testing.assert_allclose(solve_whole(risk.matrix, limits), expected, atol=1e-6, rtol=0)


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("strength", [0.2, 0.5])
def test_a_portfolio_of_hundreds_of_assets(strength, grouped):
    fit = Tyler(strength=strength).fit(random_returns(20, 400))
    groups = (Group("first", 1.0 * (np.arange(400) < 100), 0.3, 1),) if grouped else ()
    limits = box(400, 0, 0.006, groups=groups)
    weights = held_weights(Risk.of(fit.matrix), limits)
    assert 160 < np.count_nonzero(weights) < 400
    np.testing.assert_allclose(weights, dense_cvxpy(fit.scatter, limits), atol=1e-7, rtol=0)


@pytest.mark.parametrize("noise", [1.0, 1e-4])
def test_near_identity_and_near_singular(noise):
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(200, 3)) * (1e-6 if noise == 1 else 1)
    covariance = factors @ factors.T + noise * np.eye(200)
    limits = box(200, 0, 0.05)
    expected = active_set(covariance, limits.lower, limits.upper, np.full(200, 1 / 200))
    weights = held_weights(Risk.of(Dense(covariance)), limits)
    np.testing.assert_allclose(weights, expected, atol=1e-6, rtol=0)


@st.composite
def problems(draw):
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    rows, assets = draw(st.sampled_from([(60, 12), (30, 120), (200, 100)]))
    fit = LedoitWolf().fit(random_returns(rows, assets, rng.integers(10**6)))
    held = rng.dirichlet(np.full(assets, 30))
    sectors = np.arange(assets) % 4
    groups = tuple(Group(f"g{g}", 1.0 * (sectors == g), 0.15, 0.32) for g in range(4))
    distances = (
        Distance("leverage", np.zeros(assets), 1.2),
        Distance("turnover", held, draw(st.sampled_from([0.3, np.inf])), 1e-6),
    )
    return fit, box(
        assets,
        draw(st.sampled_from([0, -0.02, -np.inf])),
        draw(st.sampled_from([2.5 / assets, np.inf])),
        groups=groups if draw(st.booleans()) else (),
        distances=tuple(distance for distance in distances if draw(st.booleans())),
    )


@given(problems())
def test_every_route_agrees_with_the_plain_statement(problem):
    fit, limits = problem
    risk = Risk.of(fit.matrix)
    weights = held_weights(risk, limits)
    np.testing.assert_allclose(weights, dense_cvxpy(fit.scatter, limits), atol=1e-6, rtol=0)
    for guess in (None, weights[::-1]):
        np.testing.assert_allclose(candidate_weights(risk, limits, guess), weights, atol=1e-7)


@pytest.mark.parametrize("bounds", [(0, 0.05), (-np.inf, np.inf)])
def test_cvxpy_solves_every_held_portfolio(bounds, monkeypatch):
    solved, solve = [], cp.Problem.solve
    monkeypatch.setattr(cp.Problem, "solve", lambda *a, **k: solved.append(solve(*a, **k)))
    held_weights(Risk.of(LedoitWolf().fit(random_returns(36, 200)).matrix), box(200, *bounds))
    assert len(solved) == 1


@pytest.mark.parametrize("custom", [(), (lambda w: cp.abs(w[0]) <= 1,)])
def test_no_dust_and_no_broken_limit(custom):
    risk = Risk.of(LedoitWolf().fit(random_returns(100, 60)).matrix)
    weights = held_weights(risk, box(60, custom=custom))
    assert weights.min() == 0
    assert weights[weights > 0].min() > 1e-6
    leverage = Distance("leverage", np.zeros(60), 1.2)
    weights = held_weights(risk, box(60, -np.inf, distances=(leverage,), custom=custom))
    assert np.abs(weights).sum() == pytest.approx(1.2, abs=1e-8)


def test_bounds_that_leave_one_portfolio():
    risk = Risk.of(LedoitWolf().fit(random_returns(50, 20)).matrix)
    for limits in (box(20, 0, 0.05), box(20, 0.05), box(20, 0.05, 0.05)):
        np.testing.assert_allclose(held_weights(risk, limits), 0.05, atol=1e-12)


@pytest.mark.parametrize(
    ("limits", "arithmetic"),
    [(box(8, 0, 0.1), "8 assets × 0.1 = 0.8"), (box(73, 0.15), "73 assets × 0.15 = 10.95")],
)
def test_impossible_bounds_show_the_arithmetic(limits, arithmetic):
    with pytest.raises(InfeasibleError, match=arithmetic):
        held_weights(Risk.of(Dense(np.eye(len(limits.lower)))), limits)


def test_a_conflict_names_its_parts_and_nothing_else():
    halves = [1.0 * (np.arange(6) < 3), 1.0 * (np.arange(6) >= 3)]
    groups = (Group("tech", halves[0], -np.inf, 0.4), Group("banks", halves[1], 0.1, 0.5))
    with pytest.raises(InfeasibleError, match=r"all of: tech ≤ 0\.4; banks ≤ 0\.5\. "):
        held_weights(Risk.of(Dense(np.eye(6))), box(6, 0, 0.9, groups=groups))


def test_custom_constraints():
    risk = Risk.of(Dense(np.diag([1.0, 4, 4, 4])))
    weights = held_weights(risk, box(4, custom=(lambda w: cp.norm(w) <= 0.55,)))
    assert np.linalg.norm(weights) == pytest.approx(0.55, abs=1e-7)
    with pytest.raises(InputError, match="convex"):
        held_weights(risk, box(4, custom=(lambda w: cp.norm(w) >= 0.55,)))


@pytest.mark.parametrize("seed", range(15))
def test_a_conic_constraint_is_solved_whatever_the_window(seed):
    risk = Risk.of(LedoitWolf().fit(random_returns(104, 8, seed)).matrix)
    weights = held_weights(risk, box(8, custom=(lambda w: cp.sum_squares(w) <= 0.126,)))
    assert weights @ weights == pytest.approx(0.126, abs=1e-7)


def test_linear_custom_constraints_give_the_same_as_stated_whole():
    risk = Risk.of(LedoitWolf().fit(random_returns(50, 120)).matrix)
    exposures = np.random.default_rng(0).normal(size=(2, 120))
    custom = (
        lambda w: [exposures @ w == [0.1, -0.2], w[3] + w[7] >= 0.04],
        lambda w: w[:9] <= 0.03,
    )
    limits = box(120, custom=custom)
    assert len(as_linear(limits).groups) == 12
    np.testing.assert_allclose(
        held_weights(risk, limits), solve_whole(risk.matrix, limits), atol=1e-6
    )


def test_a_start_that_rounding_puts_past_a_bound_keeps_the_bound():
    matrix = Dense(np.diag([0.01, 1, 1, 1]))
    start = np.array([0.4 + 1e-15, 0.2, 0.2, 0.2])
    assert WorkingSet(matrix, box(4, 0, 0.4)).from_feasible(start).weights[0] == 0.4


def test_a_breach_after_solving_is_caught():
    with pytest.raises(NumericalError, match="max_weight"):
        box(2, 0, 0.6).verified(np.array([0.61, 0.39]))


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
    weights = held_weights(Risk.of(Dense(covariance)), box(assets))
    assert round(weights @ covariance @ weights, 10) == published

"""Each objective against skfolio, against a plain twin, and its fast route against cvxpy."""

from dataclasses import replace

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from scipy.cluster.hierarchy import linkage, to_tree
from scipy.optimize import brentq, minimize_scalar
from scipy.spatial.distance import squareform

from backtester.errors import InfeasibleError
from backtester.estimators import Sample
from backtester.linalg import Dense
from backtester.portfolio import Risk, ask_cvxpy, solve
from backtester.portfolio.objectives.variance import Variance
from tests.markets import random_returns
from tests.portfolio.mandates import limits_on, names, random_case, risk_of
from tests.portfolio.twins import solved

pytestmark = pytest.mark.filterwarnings(
    "ignore:Solution may be inaccurate", "ignore::FutureWarning"
)
SHAPES = ((60, 12), (100, 30), (30, 70))


def shares_of_risk(weights, risk):
    sources = weights * risk.matrix.times(weights)
    return sources / sources.sum()


def case_under(objective, seed):
    """A random mandate that has a portfolio, with a random signal."""
    case = random_case(seed, SHAPES)
    keys = {k: v for k, v in case.keys.items() if k != "cost_aversion"} | {"objective": objective}
    case = case._replace(keys=keys)
    if solved(0, case.plain()[2]) == np.inf:
        return case_under(objective, seed + 1000)
    return case, np.random.default_rng(seed).normal(0.08, 0.1, len(case.holdings))


@pytest.mark.parametrize("keys", [{}, {"max_weight": 0.12}, {"min_weight": -0.1}])
@pytest.mark.parametrize("objective", ["sharpe", "diversification"])
def test_the_ratios_are_skfolios(objective, keys):
    theirs = pytest.importorskip("skfolio.optimization")
    returns = random_returns(200, 15) + 0.001
    bounds = {"min_weights": keys.get("min_weight", 0), "max_weights": keys.get("max_weight", 1)}
    model = theirs.MaximumDiversification(**bounds)
    if objective == "sharpe":
        model = theirs.MeanRisk(theirs.ObjectiveFunction.MAXIMIZE_RATIO, **bounds)
    limits = limits_on(15, signal=252 * returns.mean(axis=0), objective=objective, **keys)
    found = solve(Risk.of(Sample().fit(returns).matrix), limits)
    np.testing.assert_allclose(found.weights, model.fit(returns).weights_, atol=5e-4)


@pytest.mark.parametrize("budgets", [{}, {"S0": 0.5, "S3": 0.01}])
def test_risk_parity_is_skfolios_and_meets_its_budgets(budgets):
    theirs = pytest.importorskip("skfolio.optimization")
    returns = random_returns(200, 15)
    rest = (1 - sum(budgets.values())) / (15 - len(budgets))
    wanted = np.array([budgets.get(name, rest) for name in names(15)])
    risk = Risk.of(Sample().fit(returns).matrix)
    found = solve(risk, limits_on(15, objective="risk_parity", risk_budgets=budgets)).weights
    np.testing.assert_allclose(shares_of_risk(found, risk), wanted, atol=1e-11)
    expected = theirs.RiskBudgeting(risk_budget=wanted).fit(returns).weights_
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_hrp_is_skfolios_given_the_same_linkage_and_order_of_leaves(monkeypatch):
    theirs = pytest.importorskip("skfolio.optimization")
    from skfolio.cluster import HierarchicalClustering, LinkageMethod

    monkeypatch.setattr("scipy.cluster.hierarchy.optimal_leaf_ordering", lambda tree, _: tree)
    single = HierarchicalClustering(linkage_method=LinkageMethod.SINGLE)
    returns = random_returns(200, 23)
    model = theirs.HierarchicalRiskParity(hierarchical_clustering_estimator=single).fit(returns)
    found = solve(Risk.of(Sample().fit(returns).matrix), limits_on(23, objective="hrp"))
    np.testing.assert_allclose(found.weights, model.weights_, atol=1e-10)


def plain_hrp(covariance):
    deviations = np.sqrt(covariance.diagonal())
    distance = np.sqrt(np.clip((1 - covariance / np.outer(deviations, deviations)) / 2, 0, 1))
    weights = np.ones(len(covariance))

    def variance(cluster):
        inverse = 1 / covariance.diagonal()[cluster]
        return inverse @ covariance[np.ix_(cluster, cluster)] @ inverse / inverse.sum() ** 2

    def split(cluster):
        if len(cluster) > 1:
            left, right = cluster[: len(cluster) // 2], cluster[len(cluster) // 2 :]
            weights[left] *= variance(right) / (variance(left) + variance(right))
            weights[right] *= variance(left) / (variance(left) + variance(right))
            split(left), split(right)

    split(to_tree(linkage(squareform(distance, checks=False), "single")).pre_order())
    return weights


@pytest.mark.parametrize("seed", range(10))
def test_hrp_holds_the_nearest_allowed_portfolio(seed):
    case, _ = case_under("hrp", seed)
    w, _, constraints = case.plain()
    wanted = plain_hrp(case.risk.matrix.dense())
    solved(cp.sum_squares(w - wanted), constraints)
    found = solve(case.risk, case.limits())
    np.testing.assert_allclose(found.weights, w.value, atol=5e-6)
    assert found.nearest == (np.abs(found.weights - wanted).max() > 1e-9)


@pytest.mark.parametrize("seed", range(14))
@pytest.mark.parametrize("objective", ["sharpe", "diversification"])
def test_no_allowed_portfolio_has_a_greater_ratio(objective, seed):
    """For a ratio r, some portfolio beats it exactly if reward − r · volatility can exceed 0."""
    case, signal = case_under(objective, seed)
    quick, whole = (solve(case.risk, case.limits(signal=signal, presolve=p)) for p in (True, False))
    assert (quick.route != "cvxpy", whole.route, quick.fallback) == (True, "cvxpy", "")
    np.testing.assert_allclose(quick.weights, whole.weights, atol=1e-5)
    root = np.linalg.cholesky(case.risk.matrix.dense()).T
    reward = signal if objective == "sharpe" else np.linalg.norm(root, axis=0)
    ratio = reward @ quick.weights / np.linalg.norm(root @ quick.weights)
    w, _, constraints = case.plain()
    assert solved(ratio * cp.norm(root @ w) - reward @ w, constraints) > -1e-7


@pytest.mark.parametrize("seed", range(12))
def test_risk_parity_under_random_limits_is_that_of_richard_and_roncalli(seed):
    case, _ = case_under("risk_parity", seed)
    quick, whole = (solve(case.risk, case.limits(presolve=p)) for p in (True, False))
    np.testing.assert_allclose(quick.weights, whole.weights, atol=2e-5)
    assert quick.fallback == whole.fallback
    w, _, (_, *limits) = case.plain(objective="variance")
    barred = case.limits().upper <= 0
    volatility = cp.norm(np.linalg.cholesky(case.risk.matrix.dense()).T @ w)
    strength = cp.Parameter(nonneg=True)
    barrier = cp.sum(cp.log(w[~barred])) / (~barred).sum()
    problem = cp.Problem(cp.Minimize(volatility - strength * barrier), [*limits, w[barred] == 0])

    def optimum(log_strength):
        strength.value = np.exp(log_strength)
        problem.solve(cp.CLARABEL)
        return w.value

    if quick.fallback:
        assert optimum(-9).sum() > 1
    else:
        # Bands on groups can hold the sum at 1 over a range of strengths.
        root = brentq(lambda x: optimum(x).sum() - 1, -7, 3, xtol=1e-3)
        nearest = minimize_scalar(
            lambda x: np.abs(optimum(x) - quick.weights).max(), bounds=(root - 0.2, root + 0.2)
        )
        assert nearest.fun < 1e-4


def test_the_assets_that_a_cap_leaves_free_bear_equal_risk():
    risk = risk_of(100, 10)
    weights = solve(risk, limits_on(10, objective="risk_parity", max_weight=0.11)).weights
    free = shares_of_risk(weights, risk)[weights < 0.11]
    assert 2 < len(free) < 10
    np.testing.assert_allclose(free, free.mean(), rtol=1e-8)


@pytest.mark.parametrize("shape", [(20, 80), (300, 80), (5, 6), (30, 2)])
@pytest.mark.parametrize("objective", ["risk_parity", "diversification", "sharpe", "hrp"])
def test_singular_and_unlike_assets_have_a_portfolio(objective, shape):
    returns = random_returns(*shape) * np.geomspace(0.02, 1, shape[1])
    returns[:, 0] -= 0.02 * returns[:, -1]
    risk, signal = Risk.of(Sample().fit(returns).matrix), np.linspace(-0.1, 0.2, shape[1])
    limits = limits_on(shape[1], signal=signal, objective=objective, budget=0.9)
    assert solve(risk, limits).weights.sum() == pytest.approx(0.9)
    assert not ask_cvxpy(risk, limits).overruled


@pytest.mark.parametrize(
    "objective", ["variance", "diversification", "sharpe", "risk_parity", "hrp"]
)
@pytest.mark.parametrize("floor", ["top_quintile", 0.19])
def test_min_return_binds_under_every_objective(objective, floor):
    risk, signal = risk_of(100, 70), np.random.default_rng(1).normal(0.05, 0.1, 70)
    limits = limits_on(70, signal=signal, objective=objective, min_return=floor, max_weight=0.2)
    quick, whole = solve(risk, limits), solve(risk, replace(limits, presolve=False))
    wanted = np.sort(signal)[-14:].mean() if floor == "top_quintile" else floor
    free = signal @ solve(risk, replace(limits, min_return=-np.inf)).weights
    assert signal @ quick.weights == pytest.approx(max(wanted, free), abs=1e-8)
    np.testing.assert_allclose(quick.weights, whole.weights, atol=2e-5)


def test_markowitz_with_short_sales_has_its_closed_form():
    risk, signal = risk_of(100, 90), np.random.default_rng(1).normal(0.05, 0.1, 90)
    rows = np.vstack([np.ones(90), signal])
    span = np.linalg.solve(risk.matrix.dense(), rows.T)
    found = solve(risk, limits_on(90, signal=signal, min_return=0.3, min_weight=None)).weights
    np.testing.assert_allclose(found, span @ np.linalg.solve(rows @ span, [1, 0.3]), atol=1e-9)


def test_a_return_that_the_bounds_rule_out_is_refused():
    limits = limits_on(3, signal=np.array([0.2, 0.1, 0.0]), min_return=0.17, max_weight=0.6)
    with pytest.raises(InfeasibleError, match=r"17\.00% a year.*at most 16\.00%"):
        solve(risk_of(50, 3), limits)


@pytest.mark.parametrize("presolve", [True, False])
@pytest.mark.parametrize(
    ("signal", "keys"),
    [
        ([-0.1, -0.2, 0.0], {}),
        ([0.01, -0.2, -0.2], {"max_weight": 0.5}),
        ([0.1, -0.2, -0.2], {"min_weight": None}),
        ([0.1, -0.2, -0.2], {"groups": {"members": {"g": ["S0"]}, "max_weight": 0.1}}),
    ],
)
def test_without_a_positive_sharpe_ratio_the_least_variance_is_held(signal, keys, presolve):
    risk = Risk.of(Dense(np.diag([1.0, 2, 3])))
    limits = limits_on(3, signal=np.array(signal), objective="sharpe", presolve=presolve, **keys)
    found = solve(risk, limits)
    assert "least variance" in found.fallback
    np.testing.assert_allclose(found.weights, solve(risk, limits_on(3, **keys)).weights, atol=1e-7)


@pytest.mark.parametrize("objective", ["diversification", "sharpe", "risk_parity", "hrp"])
def test_the_users_constraints_hold(objective):
    risk, signal = risk_of(100, 8), np.linspace(0.02, 0.2, 8)
    custom = [lambda w, *_: cp.sum_squares(w) <= 0.13, lambda w, *_: w[0] + w[1] == 0.3]
    weights = solve(
        risk, limits_on(8, signal=signal, objective=objective, constraints=custom)
    ).weights
    assert weights @ weights <= 0.13 + 1e-7
    assert weights[:2].sum() == pytest.approx(0.3)


@pytest.mark.parametrize("objective", ["diversification", "sharpe", "hrp"])
def test_limits_on_positions_hold(objective):
    signal, keys = np.linspace(0.02, 0.2, 40), {"max_assets": 6, "min_position": 0.1}
    weights = solve(
        risk_of(100, 40), limits_on(40, signal=signal, objective=objective, **keys)
    ).weights
    assert np.count_nonzero(weights) <= 6
    assert weights[weights > 0].min() >= 0.1 - 1e-9


def test_cvxpy_overrules_a_fast_route_that_is_wrong(monkeypatch):
    risk, limits = risk_of(100, 8), limits_on(8, max_weight=0.3)
    assert not ask_cvxpy(risk, limits).overruled
    monkeypatch.setattr(Variance, "fast", lambda *_: (np.full(8, 1 / 8), "direct"))
    assert "did better" in ask_cvxpy(risk, limits).finding
    monkeypatch.setattr(Variance, "fast", lambda *_: (np.eye(8)[0], "direct"))
    monkeypatch.setattr(type(limits), "broken", lambda *_: [])
    assert ask_cvxpy(risk, limits) == (
        "it found that the fast route broke the limit 'max_weight'",
        True,
    )


def test_kept_holdings_stay_and_the_rest_is_optimized_around_them():
    kept, risk = pd.Series({"S0": 0.4, "halted": 0.1}), Risk.of(Dense(np.diag([1.0, 1, 1, 2])))
    groups = {"members": {"g": ["S1", "halted"]}, "max_weight": 0.25}
    weights = solve(risk, limits_on(4, kept=kept, max_weight=0.3, groups=groups)).weights
    np.testing.assert_allclose(weights, [0.4, 0.15, 0.35 * 2 / 3, 0.35 / 3])

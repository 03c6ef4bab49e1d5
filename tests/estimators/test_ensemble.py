import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy.linalg import null_space
from sklearn.covariance import ledoit_wolf_shrinkage

from backtester.errors import NoEstimateError
from backtester.estimators import (
    QIS,
    Composite,
    Context,
    Ensemble,
    Estimate,
    Estimator,
    FactorModel,
    Overlapping,
    Sample,
    TimeVarying,
)
from backtester.linalg import Dense, LowRank
from tests.estimators.test_outside_code import Counter
from tests.markets import random_returns


def sums(rows, k):
    return np.array([rows[t : t + k].sum(axis=0) for t in range(len(rows) - k + 1)]) / np.sqrt(k)


def plain_overlapping(estimator, rows, ks, *, staggered):
    def over(k):
        series = [sums(rows, k)[j::k] for j in range(k)] if staggered else [sums(rows, k)]
        return np.mean([estimator.fit(each).covariance for each in series], axis=0)

    return np.mean([over(k) for k in ks], axis=0)


class RaisedQIS(Estimator):
    def estimate(self, data):
        fit = QIS().estimate(data)
        values, axes = np.linalg.eigh(fit.covariance)
        null = null_space(data.values - fit.location, rcond=1e-9)
        least = null[:, 0] @ fit.covariance @ null[:, 0] if null.size else 0
        return Estimate(fit.location, Dense(axes * np.maximum(values, least) @ axes.T))


def plain_ensemble(rows):
    n = len(rows)
    x = rows - rows.mean(axis=0)
    mean = recent = (x**2).mean(axis=0)
    decay, z = 0.5 ** (6 / n), []
    for row in x:
        z.append(row / np.sqrt((mean + recent) / 2))
        recent = decay * recent + (1 - decay) * row**2
    root = np.linalg.cholesky(Composite().fit(rows).correlation)
    whitened = np.linalg.solve(root, (z / np.std(z, axis=0)).T).T
    share = min(ledoit_wolf_shrinkage(whitened), 0.8)
    model, free = (
        plain_overlapping(part, rows, [1, 1, 1, 10] if n >= 200 else [1], staggered=True)
        for part in (Composite(), TimeVarying(base=RaisedQIS()))
    )
    return share * model + (1 - share) * free


def stocks(n, p, seed=0):
    random = np.random.default_rng(seed)
    market = random.normal(size=(n, 1)) * random.uniform(0.5, 1.5, p)
    return 0.01 * (market + random.normal(size=(n, p)) * random.uniform(1, 2, p))


def funds(n, seed=0):
    """Three of stocks, two of bonds that hedge them, and gold."""
    random = np.random.default_rng(seed)
    loadings = np.array([[1, 1.2, 1.1, -0.4, -0.2, 0], [0, 0, 0, 0.7, 0.4, 0.2]])
    own = random.normal(size=(n, 6)) * [0.2, 0.4, 0.4, 0.2, 0.1, 1]
    return 0.01 * (random.normal(size=(n, 2)) @ loadings + own)


@pytest.mark.parametrize("staggered", [False, True])
@pytest.mark.parametrize(("base", "shape"), [(Sample(), (63, 4)), (Composite(), (52, 200))])
def test_overlapping_is_its_definition(base, shape, staggered):
    rows = random_returns(*shape)
    fit = Overlapping(base=base, rows=[1, 2, 5], staggered=staggered).fit(rows)
    expected = plain_overlapping(base, rows, [1, 2, 5], staggered=staggered)
    np.testing.assert_allclose(fit.covariance, expected, atol=1e-14)


@pytest.mark.parametrize("staggered", [False, True])
def test_overlapping_keeps_the_units_of_one_row(staggered):
    rows = np.random.default_rng(0).normal(0.5, 2, (20_000, 2))
    fit = Overlapping(base="sample", rows=[9], staggered=staggered).fit(rows)
    np.testing.assert_allclose(fit.covariance, 4 * np.eye(2), atol=0.3)
    np.testing.assert_allclose(fit.location, 0.5, atol=0.05)


@pytest.mark.parametrize("as_given", [lambda table: table, pd.DataFrame.to_numpy])
def test_factors_are_summed_with_the_returns(as_given):
    dates = pd.bdate_range("2020", periods=60)
    X, factors = (pd.DataFrame(random_returns(60, p, seed=p), dates) for p in (4, 2))
    fit = Overlapping(base="factor_model", rows=[3]).fit(X, Context(factors=as_given(factors)))
    summed = Context(factors=sums(factors.to_numpy(), 3))
    expected = FactorModel().fit(sums(X.to_numpy(), 3), summed)
    np.testing.assert_allclose(fit.covariance, expected.covariance)


def test_each_series_of_sums_has_its_own_past():
    estimator, X = Overlapping(base=Counter), pd.DataFrame(random_returns(30, 2))
    second = estimator.fit(X, Context(previous=estimator.fit(X).state))
    assert (second.info["rows_1.count"], second.info["rows_5.count"]) == (2, 2)
    assert second.state[0] is not second.state[1]


@pytest.mark.parametrize(("rows", "staggered"), [(5, False), (13, True)])
def test_a_window_too_short_for_its_sums_is_refused(rows, staggered):
    estimator = Overlapping(staggered=staggered)
    with pytest.raises(NoEstimateError, match="too short for sums of 5"):
        estimator.fit(random_returns(rows, 3))
    assert np.isfinite(estimator.fit(random_returns(rows + 1, 3)).covariance).all()


@pytest.mark.parametrize("rows", [funds(252), stocks(203, 30), stocks(36, 400), funds(60)[:, 2:4]])
def test_ensemble_is_its_definition(rows):
    np.testing.assert_allclose(Ensemble().fit(rows).covariance, plain_ensemble(rows), atol=1e-14)


def test_the_share_follows_the_market_and_not_its_shape():
    assert Ensemble().fit(stocks(252, 6)).info["composite_share"] > 0.6
    assert Ensemble().fit(funds(252)).info["composite_share"] < 0.2


def test_ensemble_is_less_risky_than_composite_across_asset_classes():
    truth = np.cov(funds(100_000).T)

    def risk(estimator, seed):
        weights = estimator.fit(funds(252, seed)).matrix.solve(np.ones(6))
        return weights @ truth @ weights / weights.sum() ** 2

    assert np.mean([risk(Ensemble(), seed) / risk(Composite(), seed) for seed in range(5)]) < 0.9


def test_ensemble_stays_compact_on_a_wide_window():
    """Each of its four fits has about as many factors as the window has rows."""
    matrix = Ensemble().fit(stocks(200, 1000)).matrix
    assert isinstance(matrix, LowRank)
    assert matrix.factor.shape[1] < 4.2 * 200


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    n=st.sampled_from([3, 12, 36, 201]),
    p=st.sampled_from([1, 2, 3, 9, 45]),
    oddity=st.sampled_from(["none", "copy", "bills", "holidays", "one move"]),
    seed=st.integers(0, 99),
)
@example(n=201, p=9, oddity="one move", seed=0)
def test_any_window_gives_an_invertible_covariance_in_any_order_and_unit(n, p, oddity, seed):
    rows, random = stocks(n, p, seed), np.random.default_rng(seed)
    if oddity == "copy":
        rows[:, -1] = rows[:, 0]
    elif oddity == "bills":
        rows[:, -1] = 1e-4 + 1e-6 * random.normal(size=n).cumsum()
    elif oddity == "holidays":
        rows[::7] = 0
    elif oddity == "one move":
        rows[:, -1] = np.where(np.arange(n) == seed % n, 0.01, 0)
    fit, order = Ensemble().fit(rows), random.permutation(p)
    assert not fit.matrix.is_singular()
    if n > 3:
        other = Ensemble().fit(100 * rows[:, order] + 1).covariance
        np.testing.assert_allclose(other / 1e4, fit.covariance[np.ix_(order, order)], atol=1e-10)


def test_cash_at_a_fixed_rate_is_riskless_and_changes_nothing_else():
    rows = funds(252)
    covariance = Ensemble().fit(np.insert(rows, 0, 1e-4, axis=1)).covariance
    assert not covariance[0].any()
    np.testing.assert_allclose(covariance[1:, 1:], Ensemble().fit(rows).covariance)
    with pytest.raises(NoEstimateError, match="constant"):
        Ensemble().fit(np.ones((9, 2)))

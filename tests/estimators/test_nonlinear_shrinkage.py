"""QIS, R-C-NL, the time-varying wrapper, the blend and the composite."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from backtester.errors import InputError, NoEstimateError
from backtester.estimators.blend import Blend
from backtester.estimators.dynamic.clusters import find_clusters
from backtester.estimators.dynamic.composite import Composite
from backtester.estimators.dynamic.time_varying import TimeVarying
from backtester.estimators.m_estimators.tyler import Tyler
from backtester.estimators.sample import Sample
from backtester.estimators.scales.robust import unit_length
from backtester.estimators.shrinkage.ledoit_wolf import LedoitWolf
from backtester.estimators.shrinkage.qis import QIS
from backtester.estimators.shrinkage.rcnl import RCNL
from backtester.linalg import LowRank
from tests.estimators import reference
from tests.estimators import shrinkage_twins as twins
from tests.estimators.reference import assert_matches, cases_with, results

SHAPES = [(104, 40), (36, 100), (30, 30), (31, 30), (32, 30), (29, 30), (50, 3)]
ESTIMATORS = [
    QIS(),
    RCNL(),
    TimeVarying(base=QIS()),
    Blend(estimators=[QIS(), RCNL()]),
    Composite(),
]
each_estimator = pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda each: each.name)


def market(n, p, seed=0, tails=5, industries=5):
    """Student-t returns with a market and industries, and their true covariance."""
    rng = np.random.default_rng(seed)
    industry = np.eye(industries)[np.arange(p) % industries]
    root = np.column_stack(
        [rng.uniform(0.4, 1.6, p), 0.7 * industry, np.diag(rng.uniform(1, 2, p))]
    )
    shocks = rng.normal(size=(n, root.shape[1])) * np.sqrt(
        (tails - 2) / rng.chisquare(tails, (n, 1))
    )
    return 0.002 + 0.01 * shocks @ root.T, 1e-4 * root @ root.T


def true_risk(estimator, rows, truth):
    weights = estimator.fit(rows).matrix.solve(np.ones(len(truth)))
    return weights @ truth @ weights / weights.sum() ** 2


@pytest.mark.parametrize("shape", SHAPES)
def test_qis_is_its_definition(shape):
    rows = market(*shape)[0]
    assert_matches(QIS().fit(rows).covariance, twins.qis(rows - rows.mean(axis=0)), 1e-8)


@pytest.mark.parametrize("case", cases_with("qis"))
def test_qis_matches_the_authors_routine(case):
    assert_matches(QIS().fit(reference.rows(case)).covariance, results(case)["qis"], 1e-9)


@pytest.mark.parametrize("estimator", [QIS(), RCNL()], ids=lambda each: each.name)
@pytest.mark.parametrize("n", [36, 104])
def test_risk_has_no_spike_where_assets_are_as_many_as_rows(estimator, n):
    for p in range(n - 6, n + 5):
        rows, truth = market(n, p, seed=p, tails=50)
        assert true_risk(estimator, rows, truth) < 1.5 * true_risk(LedoitWolf(), rows, truth)


@pytest.mark.parametrize("shape", [(104, 5), (30, 29), (36, 100), (50, 1)])
@pytest.mark.parametrize("noise", [0, 1e-6])
def test_qis_leaves_cash_as_riskless_as_it_is(shape, noise):
    stocks = market(*shape)[0]
    cash = 0.0004 + noise * np.random.default_rng(1).normal(size=len(stocks))
    covariance = QIS().fit(np.column_stack([cash, stocks])).covariance
    assert covariance[0, 0] == pytest.approx(cash.var(ddof=1), abs=1e-25)
    assert not covariance[0, 1:].any()
    assert_matches(covariance[1:, 1:], QIS().fit(stocks).covariance, 1e-9)


def test_qis_keeps_eigenvalues_that_fall_below_the_null_directions():
    rows = np.random.default_rng(0).normal(size=(40, 60))
    expected = twins.qis(rows - rows.mean(axis=0))
    eigenvalues = np.linalg.eigvalsh(expected)
    assert eigenvalues[0] < 0.999 * eigenvalues[1]
    assert_matches(QIS().fit(rows).covariance, expected, 1e-8)


@pytest.mark.parametrize("shape", [(104, 40), (36, 100), (50, 3)])
def test_rcnl_reaches_what_the_authors_start_reaches(shape):
    rows = market(*shape)[0]
    assert_matches(RCNL().fit(rows).covariance, twins.rcnl(rows, steps=10), 1e-3)


def test_rcnl_discounts_a_wild_row():
    rows, truth = market(104, 40, tails=50)
    rows[7] += np.random.default_rng(1).normal(0, 0.15, 40)
    assert RCNL().fit(rows).row_weights.argmin() == 7
    assert true_risk(RCNL(), rows, truth) < true_risk(QIS(), rows, truth)


@pytest.mark.parametrize("base", [Sample(), LedoitWolf(), Tyler()], ids=lambda each: each.name)
@pytest.mark.parametrize(("given_half_life", "half_life"), [(None, 10), (3.5, 3.5)])
def test_time_varying_is_its_definition(base, given_half_life, half_life):
    rows = market(60, 8)[0]
    x = rows - rows.mean(axis=0)
    sigma = np.sqrt([twins.expected_size(x * x, t, half_life) for t in range(61)])
    expected = base.fit(x / sigma[:60]).covariance * np.outer(sigma[60], sigma[60])
    fit = TimeVarying(base=base, half_life=given_half_life).fit(rows)
    assert_matches(fit.covariance, expected, 1e-7)


@pytest.mark.parametrize("shape", [(60, 8), (10, 50)])
def test_a_blend_averages_covariances_not_scatters(shape):
    rows = market(*shape)[0]
    blend = Blend(estimators=["sample", {"estimator": "tyler", "strength": 0.5}], weights=[3, 1])
    expected = 0.75 * np.cov(rows.T) + 0.25 * Tyler(strength=0.5).fit(rows).covariance
    assert_matches(blend.fit(rows).covariance, expected, 1e-12)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"estimators": []}, "empty"),
        ({"estimators": ["sample"], "weights": [1, 2]}, "2 for 1"),
        ({"estimators": ["sample"], "weights": [0]}, "greater than 0"),
        ({"estimators": ["sampel"]}, "Did you mean 'sample'"),
    ],
)
def test_a_bad_blend_is_named(parameters, message):
    with pytest.raises(InputError, match=message):
        Blend(**parameters)


@pytest.mark.parametrize("shape", SHAPES)
def test_composite_is_its_definition(shape):
    rows = market(*shape)[0]
    assert_matches(Composite().fit(rows).covariance, twins.composite(rows), 1e-5)


def test_clusters_are_the_industries():
    rng = np.random.default_rng(0)
    industry = np.arange(40) % 4
    y = unit_length(rng.normal(size=(200, 4))[:, industry] + rng.normal(size=(200, 40)))
    found = find_clusters(y, np.linalg.svd(y)[2][:4].T).membership.argmax(axis=1)
    np.testing.assert_array_equal(found[:, None] == found, industry[:, None] == industry)


@pytest.mark.parametrize("shape", [(36, 300), (104, 40), (252, 300), (52, 50)])
def test_composite_is_less_risky_than_ledoit_wolf_where_the_truth_is_known(shape):
    markets = [market(*shape, seed) for seed in range(5)]
    ratios = [true_risk(Composite(), *each) / true_risk(LedoitWolf(), *each) for each in markets]
    assert np.mean(ratios) < 1


@pytest.mark.parametrize(
    "estimator", [TimeVarying(base=Sample()), Composite()], ids=lambda each: each.name
)
def test_recent_turmoil_counts_for_more_than_old(estimator):
    rows = market(120, 20)[0]
    rows[-15:, 0] *= 4
    assert estimator.fit(rows).covariance[0, 0] > 1.5 * estimator.fit(rows[::-1]).covariance[0, 0]


def test_composite_stays_compact_on_a_wide_window():
    assert isinstance(Composite().fit(market(36, 500)[0]).matrix, LowRank)


@each_estimator
def test_the_covariance_is_on_the_scale_of_the_data(estimator):
    rows, truth = market(500, 30, tails=50)
    assert np.trace(estimator.fit(rows).covariance) == pytest.approx(np.trace(truth), rel=0.15)


@each_estimator
@given(st.integers(8, 40), st.integers(1, 40), st.integers(0, 99))
def test_units_origin_and_column_order_do_not_matter(estimator, n, p, seed):
    rows, order = market(n, p, seed)[0], np.random.default_rng(seed).permutation(p)
    expected = estimator.fit(rows).covariance[np.ix_(order, order)]
    assert_matches(estimator.fit(100 * rows[:, order] + 1).covariance, 1e4 * expected)


def duplicated(rows):
    return np.column_stack([rows, rows[:, :3]])


def with_holidays(rows):
    return np.vstack([rows[:4], np.zeros((3, rows.shape[1])), rows[4:]])


def with_rows_at_the_mean(rows):
    return with_holidays(rows - rows.mean(axis=0))


@each_estimator
@pytest.mark.parametrize("spoil", [np.copy, duplicated, with_holidays, with_rows_at_the_mean])
@pytest.mark.parametrize("shape", [*SHAPES, (20, 1), (20, 2), (3, 10)])
def test_awkward_windows_give_an_invertible_covariance(estimator, spoil, shape):
    rows = spoil(market(*shape)[0])
    fit = estimator.fit(rows)
    assert 0.3 < np.trace(fit.covariance) / rows.var(axis=0, ddof=1).sum() < 3
    # The composite leaves copies of a single asset as singular as they are.
    assert fit.matrix.is_singular() == (
        estimator.name == "composite" and spoil is duplicated and shape[1] == 1
    )


@each_estimator
def test_two_rows_are_enough(estimator):
    assert np.isfinite(estimator.fit(market(2, 6)[0]).covariance).all()


@each_estimator
def test_constant_columns_are_refused(estimator):
    with pytest.raises(NoEstimateError, match="constant"):
        estimator.fit(np.full((10, 3), 0.1))

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from backtester.errors import NoEstimateError
from backtester.estimators import MCD, MRCD, OGK
from tests.estimators.reference import assert_matches, cases_with, results, rows

ESTIMATORS = [MCD(), MCD(reweight=False), OGK(), OGK(reweight=True), MRCD()]
seeds = st.integers(0, 2**32)


@pytest.mark.parametrize("case", cases_with("mcd"))
def test_mcd_matches_robustbase(case):
    for expected in results(case)["mcd"]:
        raw = MCD(subset=expected["alpha"], reweight=False).fit(rows(case))
        assert raw.info["subset"] == sorted(expected["best"])
        assert_matches(raw.location, expected["raw_center"])
        assert_matches(raw.covariance, expected["raw_cov"])
        reweighted = MCD(subset=expected["alpha"]).fit(rows(case))
        assert reweighted.row_weights.tolist() == expected["raw_weights"]
        assert_matches(reweighted.location, expected["center"])
        assert_matches(reweighted.covariance, expected["cov"])


@pytest.mark.parametrize("case", cases_with("ogk"))
def test_ogk_matches_robustbase(case):
    expected = results(case)["ogk"]["tau"]
    raw, reweighted = OGK().fit(rows(case)), OGK(reweight=True).fit(rows(case))
    assert_matches(raw.location, expected["center"])
    assert_matches(raw.covariance, expected["cov"])
    assert reweighted.row_weights.tolist() == expected["weights"]
    assert_matches(reweighted.location, expected["wcenter"])
    if not reweighted.matrix.is_singular():
        assert_matches(reweighted.scatter, expected["wcov"])


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_covariance_is_consistent_at_the_gaussian(estimator):
    truth = 1e-4 * np.array([[1, 1, 1], [1, 4, 3], [1, 3, 5]])
    x = np.random.default_rng(0).multivariate_normal(np.ones(3), truth, 30_000)
    np.testing.assert_allclose(estimator.fit(x).covariance, truth, rtol=0.05)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
@given(seeds)
def test_follows_the_columns_order_units_and_origin(estimator, seed):
    random = np.random.default_rng(seed)
    x, shift = random.standard_t(4, (50, 5)), random.normal(size=5)
    change = np.diag(random.uniform(0.1, 10, 5))[random.permutation(5)]
    fit, moved = estimator.fit(x), estimator.fit(x @ change + shift)
    assert_matches(moved.location, fit.location @ change + shift)
    assert_matches(moved.scatter, change.T @ fit.scatter @ change)
    assert np.linalg.eigvalsh(fit.scatter)[0] > 0


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
@given(seeds, st.sampled_from([1e3, 1e9]))
def test_stays_bounded_under_far_outliers(estimator, seed, size):
    x = np.random.default_rng(seed).normal(size=(100, 4))
    x[:20] += size
    assert estimator.fit(x).covariance.max() < 10


def test_mcd_says_why_it_does_not_exist():
    x = np.random.default_rng(0).normal(size=(60, 30))
    assert not MCD().fit(x).matrix.is_singular()
    with pytest.raises(NoEstimateError, match="at least 32 rows"):
        MCD().fit(x[:31])
    with pytest.raises(NoEstimateError, match="hyperplane"):
        MCD().fit(np.hstack([x, x[:, :1]]))
    with pytest.raises(NoEstimateError, match="hyperplane"):
        MCD(subset=0.5).fit(rows("tiny_and_tied_80x4"))


def test_ogk_survives_a_stale_column_and_names_it():
    fit = OGK().fit(rows("tiny_and_tied_80x4"))
    assert fit.info["zero_scale"] == [2]
    assert not fit.matrix.is_singular()


def test_ogk_of_twin_columns_is_singular_and_perfectly_correlated():
    x = np.random.default_rng(0).normal(size=(200, 3))
    fit = OGK().fit(np.hstack([x, x[:, :1]]))
    assert fit.matrix.is_singular()
    assert_matches(fit.scatter[0], fit.scatter[3])
    assert fit.scatter.diagonal() == pytest.approx(1, abs=0.3)

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.covariance import ledoit_wolf

from backtester.errors import InputError
from backtester.estimators import LedoitWolf, Sample
from tests.estimators import reference
from tests.markets import random_returns

shapes = st.tuples(st.integers(3, 40), st.integers(2, 40), st.integers(0, 1000))


@pytest.mark.parametrize("case", reference.cases_with("lw"))
@pytest.mark.parametrize(
    ("target", "key"),
    [("identity", "oneparm"), ("single_index", "lw"), ("constant_correlation", "cor")],
)
def test_against_risk_portfolios(case, target, key):
    fit = LedoitWolf(target=target).fit(reference.rows(case))
    reference.assert_matches(fit.covariance, reference.results(case)["lw"][key], 1e-9)


@given(shapes)
def test_the_identity_target_is_scikit_learns(shape):
    rows = random_returns(*shape)
    covariance, shrinkage = ledoit_wolf(rows)
    fit = LedoitWolf().fit(rows)
    assert fit.info["shrinkage"] == pytest.approx(shrinkage)
    np.testing.assert_allclose(fit.covariance, covariance, atol=1e-15)


@given(shapes)
def test_the_sample_covariance_is_numpys(shape):
    rows = random_returns(*shape)
    fit = Sample().fit(rows)
    np.testing.assert_allclose(fit.covariance, np.cov(rows.T), atol=1e-15)
    np.testing.assert_allclose(fit.scatter, np.cov(rows.T, bias=True), atol=1e-15)


@given(shapes, st.sampled_from(["identity", "constant_correlation", "single_index"]))
def test_distances_in_compact_form(shape, target):
    rows = random_returns(shape[0] + 5, *shape[1:])
    fit = LedoitWolf(target=target).fit(rows)
    centred = rows - fit.location
    expected = (centred * np.linalg.solve(fit.scatter, centred.T).T).sum(axis=1)
    np.testing.assert_allclose(fit.distances(rows), expected, rtol=1e-7)


def test_singularity_is_told_at_the_boundary():
    for seed in range(600):
        rows = random_returns(41, 40, seed) * np.geomspace(1e-3, 1e3, 40)
        assert Sample().fit(rows[:40]).matrix.is_singular()
        assert not Sample().fit(rows).matrix.is_singular()


def test_a_negative_mean_correlation():
    rows = random_returns(30, 4)
    rows -= 0.9 * rows.mean(axis=1, keepdims=True)
    fit = LedoitWolf(target="constant_correlation").fit(rows)
    sample, delta = np.cov(rows.T, bias=True), fit.info["shrinkage"]
    mean = (np.corrcoef(rows.T).sum() - 4) / 12
    target = np.sqrt(np.outer(*[sample.diagonal()] * 2)) * np.where(np.eye(4), 1, mean)
    assert mean < 0 < delta
    np.testing.assert_allclose(fit.scatter, delta * target + (1 - delta) * sample)


@pytest.mark.parametrize("rows", [[[1.0, np.nan], [2, 3]], [1.0, 2.0], [["a", "b"]] * 2, [[1, 2]]])
def test_bad_rows_are_refused(rows):
    with pytest.raises(InputError):
        Sample().fit(rows)

from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from backtester.errors import NoEstimateError
from backtester.estimators import Cauchy
from tests.estimators import twins
from tests.estimators.reference import assert_matches, cases_with, results, rows
from tests.estimators.twins import heavy_tailed

TALL_CASES = [case for case in cases_with("cauchy") if case != "factor_t4_36x100"]

AUTHORS = next(v for v in results("shrinkage_cauchy").values() if isinstance(v, list))


def assert_reaches(fit, iterates, tolerance=1e-7):
    mean, scatter = twins.limit(iterates)
    assert_matches(fit.location, mean, tolerance)
    assert_matches(fit.scatter, scatter, tolerance)


@pytest.mark.parametrize("case", AUTHORS, ids=lambda case: f"{case['data']}-{case['gamma']}")
def test_matches_the_authors_routine(case):
    fit = Cauchy(alpha=case["alpha"], gamma=case["gamma"]).fit(rows(case["data"]))
    assert_matches(fit.location, case["center"])
    assert_matches(fit.scatter, case["scatter"])


@pytest.mark.parametrize("case", TALL_CASES)
def test_plain_cauchy_matches_r(case):
    fit, expected = Cauchy(alpha=0).fit(rows(case)), results(case)["cauchy"]
    assert_matches(fit.location, expected["center"])
    assert_matches(fit.scatter, expected["scatter"])


@pytest.mark.parametrize(
    "shape", [(8, 10), (10, 10), (11, 10), (12, 25), (60, 5), (400, 3), (9, 1)]
)
@pytest.mark.parametrize("ratio", [0.7, 1, 5])
def test_reaches_the_limit_of_the_papers_iteration(shape, ratio):
    x, t = heavy_tailed(*shape), np.linspace(0.1, 0.3, shape[1])
    target = np.atleast_2d(np.cov(heavy_tailed(99, shape[1], seed=1).T))
    fit = Cauchy(strength=0.4, gamma_ratio=ratio, target_mean=t, target=target).fit(x)
    assert fit.info["gamma"] == ratio * fit.info["alpha"]
    assert fit.info["iterations"] <= 10
    assert_reaches(fit, twins.cauchy(x, fit.info["alpha"], fit.info["gamma"], t, target))


@pytest.mark.parametrize(("alpha", "gamma"), [(0, 4), (4, 0)])
def test_either_penalty_can_be_off(alpha, gamma):
    x = heavy_tailed(30, 4)
    assert_reaches(Cauchy(alpha=alpha, gamma=gamma).fit(x), twins.cauchy(x, alpha, gamma))


def test_the_slides_two_algorithms_agree_with_it():
    x = heavy_tailed(8, 10)
    fit = Cauchy(alpha=4).fit(x)
    assert_reaches(fit, twins.cauchy(x, 4, 4, accelerated=False))
    assert_reaches(fit, twins.cauchy_in_sigma(x, 4))


@given(st.integers(0, 10**6), st.sampled_from([2.0, 4.0, 9.0]))
def test_the_papers_objective_falls_to_ours(seed, gamma):
    x = heavy_tailed(8, 10, seed)
    fit = Cauchy(alpha=2, gamma=gamma).fit(x)
    path = [*islice(twins.cauchy(x, 2, gamma, accelerated=False), 20), (fit.location, fit.scatter)]
    assert (np.diff([twins.cauchy_objective(x, *step, 2, gamma) for step in path]) < 0).all()


@pytest.mark.parametrize(
    ("gamma", "least"), [(5.4, 1), (3, (3 - (6 + 8 - 11) / 7) / 2), (None, 1.5)]
)
def test_alpha_must_pass_the_papers_corrected_bound(gamma, least):
    x = heavy_tailed(8, 10)
    with pytest.raises(NoEstimateError, match=f"alpha > {least:.3g}"[:11]):
        Cauchy(alpha=least - 0.001, gamma=gamma).fit(x)
    with pytest.raises(NoEstimateError):
        Cauchy(alpha=least - 0.001, gamma=gamma).check_shape(8, 10)
    alpha = least + 0.03
    assert_reaches(
        Cauchy(alpha=alpha, gamma=gamma).fit(x), twins.cauchy(x, alpha, gamma or alpha), 1e-6
    )


def test_a_small_gamma_is_refused_although_the_iteration_would_converge():
    with pytest.raises(NoEstimateError, match=r"gamma > 1\.5"):
        Cauchy(alpha=5, gamma=1.4).fit(heavy_tailed(8, 10))


def test_a_target_mean_from_the_data_raises_the_threshold():
    with pytest.raises(NoEstimateError, match=r"alpha > 1\.7143"):
        Cauchy(alpha=1.7, target_mean="mean").fit(heavy_tailed(8, 10))


def test_a_row_of_zeros_is_left_out_on_wide_data_only():
    x = heavy_tailed(12, 20)
    x[3] = 0
    fit = Cauchy().fit(x)
    assert_matches(fit.scatter, Cauchy().fit(np.delete(x, 3, axis=0)).scatter, 1e-12)
    assert np.flatnonzero(fit.row_weights == 0) == [3]
    assert not Cauchy(target_mean="median").fit(x).matrix.is_singular()
    assert_reaches(Cauchy(alpha=2).fit(x[:, :4]), twins.cauchy(x[:, :4], 2, 2))


def test_a_gamma_below_alpha_can_have_two_minima_and_one_is_found():
    x = np.repeat([[3, 0], [-3, 0]], 6, axis=0) + 0.05 * heavy_tailed(12, 2)
    minima = [
        twins.limit(twins.cauchy(x / 100, 100, 0.5, start=row / 100))[0] for row in x[[0, -1]]
    ]
    assert minima[0][0] > 0.02 > -0.02 > minima[1][0]
    found = Cauchy(alpha=100, gamma=0.5).fit(x / 100).location
    assert min(np.abs(found - each).max() for each in minima) < 1e-8

import numpy as np
import pytest
from scipy.stats import chi2, multivariate_t

from backtester.errors import NoEstimateError
from backtester.estimators import FactorT, Huber, StudentT
from backtester.estimators.m_estimators.factor_t import LEAST_SPECIFIC_SHARE
from backtester.estimators.scales.robust import qn
from tests.estimators.reference import assert_matches, cases_with, results, rows
from tests.estimators.twins import heavy_tailed

TALL_CASES = [case for case in cases_with("t") if case != "factor_t4_36x100"]


@pytest.mark.parametrize("case", TALL_CASES)
def test_student_t_matches_r(case):
    for expected in results(case)["t"]:
        fit = StudentT(nu=expected["nu"]).fit(rows(case))
        assert_matches(fit.location, expected["center"])
        assert_matches(fit.scatter, expected["scatter"])


@pytest.mark.parametrize("kind", [StudentT, FactorT])
def test_the_estimated_nu_has_the_greatest_likelihood(kind):
    x = heavy_tailed(300, 12)

    def likelihood(nu):
        fit = kind(nu=nu).fit(x)
        return multivariate_t(fit.location, fit.scatter, nu).logpdf(x).sum()

    nu = kind().fit(x).info["nu"]
    assert likelihood(nu) > max(likelihood(0.99 * nu), likelihood(1.01 * nu))


def test_an_estimated_nu_gives_the_covariance_of_heavy_tailed_rows():
    fit = StudentT().fit(heavy_tailed(20_000, 3))
    assert fit.info["nu"] == pytest.approx(4, rel=0.05)
    assert_matches(fit.covariance, 2 * (np.eye(3) + 1), 0.05)


def test_tied_rows_bound_nu():
    x = heavy_tailed(50, 4)
    x[:20] = 0
    with pytest.raises(NoEstimateError, match=r"20 of the 50 rows. Give nu > 2\.66667"):
        StudentT(nu=2.6).fit(x)
    assert StudentT(nu=2.7).fit(x).info["residual"] < 1e-8
    with pytest.raises(NoEstimateError, match="20 of the 50 rows"):
        Huber(quantile=0.5).fit(x)


@pytest.mark.parametrize("estimator", [StudentT(), Huber()])
def test_rows_must_span_every_dimension(estimator):
    x = heavy_tailed(30, 5)
    for flat in (x[:5], x[:, [0, 1, 2, 3, 3]], x * [1, 1, 1, 1, 0]):
        with pytest.raises(NoEstimateError, match="span only 4"):
            estimator.fit(flat)


@pytest.mark.parametrize(("n", "p"), [(104, 40), (50, 2), (30, 1)])
def test_huber_solves_maronnas_equations(n, p):
    x = heavy_tailed(n, p)
    fit, c2 = Huber().fit(x), chi2.ppf(0.9, p)
    weights, y = np.minimum(1, c2 / fit.distances(x)), x - fit.location
    assert weights.min() < 1
    assert np.abs(np.sqrt(weights) @ y).max() < 1e-6
    consistency = (chi2(p).expect(ub=c2) + 0.1 * c2) / p
    assert_matches(fit.scatter, y.T * weights @ y / n / consistency)


@pytest.mark.parametrize(("n", "p"), [(200, 10), (36, 100)])
def test_the_factor_likelihood_is_stationary(n, p):
    x = rows(f"factor_t4_{n}x{p}")
    fit = FactorT(factors=2).fit(x)
    if n < 2 * p:
        median = np.median(x, axis=0)
        lengths = np.linalg.norm((x - median) / qn(x), axis=1, keepdims=True)
        longest = np.sqrt(n / 5 * np.median(lengths**2))
        x = median + (x - median) * np.minimum(1, longest / lengths)
    weights, y = (fit.info["nu"] + p) / (fit.info["nu"] + fit.distances(x)), x - fit.location
    inverse = np.linalg.inv(fit.scatter)
    gradient = inverse @ (y.T * weights @ y / n - fit.scatter) @ inverse
    free = fit.matrix.specific > 2 * LEAST_SPECIFIC_SHARE * fit.scatter.diagonal()
    assert fit.matrix.factor.shape == (p, 2)
    assert np.abs(weights @ y / n).max() < 1e-8
    assert np.abs(gradient @ fit.matrix.factor).max() < 1e-5
    assert np.abs(gradient.diagonal() * fit.matrix.specific)[free].max() < 1e-6


@pytest.mark.parametrize("shape", [(36, 450), (10, 10), (60, 40), (100, 40)])
def test_one_wild_row_cannot_take_over_a_factor(shape):
    x = heavy_tailed(*shape)
    clean = FactorT().fit(x).matrix.diagonal().sum()
    x[0] = 1e7 * np.random.default_rng(1).normal(size=shape[1])
    assert FactorT().fit(x).matrix.diagonal().sum() < 2.5 * clean


def test_wide_data_bound_the_factor_models_nu():
    x = heavy_tailed(36, 450)
    with pytest.raises(NoEstimateError, match=r"nu > 52\.875"):
        FactorT(nu=4).fit(x)
    with pytest.raises(NoEstimateError, match="fewer factors"):
        FactorT(factors=35).check_shape(36, 450)
    assert FactorT().fit(x).info["nu"] >= 2 * 52.875

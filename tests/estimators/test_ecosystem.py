import numpy as np
import pandas as pd
import pytest
from sklearn.covariance import OAS
from sklearn.utils.estimator_checks import check_estimator

from backtester.errors import InputError, NumericalError
from backtester.estimators import Cauchy
from backtester.estimators.registry import build, built_in, describe
from backtester.estimators.scikit_learn import SklearnCovariance
from tests.markets import random_prices, random_returns, run, wide_weights

PARAMETERS = {"time_varying": {"base": "ledoit_wolf"}, "blend": {"estimators": ["sample", "qis"]}}
EVERY_ESTIMATOR = [build({"estimator": name, **PARAMETERS.get(name, {})}) for name in built_in()]


@pytest.mark.parametrize("estimator", EVERY_ESTIMATOR, ids=built_in())
def test_scikit_learns_checks(estimator):
    results = check_estimator(SklearnCovariance(estimator), on_fail=None, on_skip=None)
    failures = [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"]
    assert len(results) > 30
    assert not failures


@pytest.mark.parametrize("estimator", EVERY_ESTIMATOR, ids=built_in())
def test_a_description_builds_the_same_estimator(estimator):
    rows = random_returns(40, 3)
    rebuilt = build(describe(estimator))
    np.testing.assert_array_equal(rebuilt.fit(rows).covariance, estimator.fit(rows).covariance)


def test_ours_inside_skfolio():
    optimization = pytest.importorskip("skfolio.optimization")
    from skfolio.prior import EmpiricalPrior

    prices = random_prices(62, 8)
    prior = EmpiricalPrior(covariance_estimator=SklearnCovariance(Cauchy()))
    model = optimization.MeanRisk(prior_estimator=prior, scale_objective=1e4)
    model.fit(prices.pct_change()[1:61])
    ours = wide_weights(run(prices, {"LW": "cauchy"}, window={"length": 60}, rebalance=1)).iloc[0]
    np.testing.assert_allclose(
        pd.Series(model.weights_, prices.columns)[ours.index], ours, atol=1e-4
    )


def test_skfolios_inside_ours():
    moments = pytest.importorskip("skfolio.moments")
    entry = {"estimator": "skfolio.moments:EWCovariance", "half_life": 10}
    rows = random_returns(50, 4)
    expected = moments.EWCovariance(half_life=10).fit(rows).covariance_
    np.testing.assert_allclose(build(entry).fit(rows).covariance, expected)


def test_a_name_a_class_and_an_object_are_the_same_estimator():
    strategies = {"name": "sklearn.covariance:OAS", "class": OAS, "object": {"estimator": OAS()}}
    returns = run(random_prices(), strategies).returns
    assert returns["name"].equals(returns["class"])
    assert returns["name"].equals(returns["object"])


def test_an_estimator_can_neither_remember_nor_spoil_a_window():
    class Vandal:
        fits = 0

        def fit(self, rows):
            self.fits += 1
            self.covariance_ = np.cov(rows.T) + (self.fits - 1) * np.eye(rows.shape[1])
            rows[:] = 0

    returns = run(random_prices(), {"vandal": Vandal(), "sample": "sample"}).returns
    np.testing.assert_allclose(returns["vandal"], returns["sample"], atol=1e-12)


@pytest.mark.parametrize("covariance", [np.eye(2), np.full((3, 3), np.nan), np.tri(3)])
def test_a_bad_covariance_is_named(covariance):
    class Bad:
        def fit(self, rows):
            self.covariance_ = covariance

    with pytest.raises(NumericalError, match=r"covariance_ of .*Bad"):
        build(Bad).fit(random_returns(10, 3))


def test_what_is_not_an_estimator_is_never_called():
    with pytest.raises(InputError, match="no fit method"):
        build({"estimator": "builtins:print", "end": "called"})

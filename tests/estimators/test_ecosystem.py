import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, clone
from sklearn.covariance import OAS, LedoitWolf
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import check_estimator

from backtester.errors import InputError, NumericalError
from backtester.estimators import Cauchy, Context, FactorModel, TimeVarying, Tyler
from backtester.estimators.observations import Observations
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


def test_nested_parameters_are_read_set_and_searched():
    model = SklearnCovariance({"estimator": "time_varying", "base": "tyler"})
    assert model.get_params()["estimator__base__target"] == "identity"
    changed = clone(model).set_params(estimator__base__strength=0.7, estimator__half_life=4)
    assert changed.estimator == TimeVarying(base=Tyler(strength=0.7), half_life=4)
    with pytest.raises(ValueError, match="strength"):
        SklearnCovariance("tyler").set_params(estimator__strenght=0.5)
    # Rows of equal, independent risk favour the identity, which is the target.
    rows = np.random.default_rng(0).normal(size=(30, 15))
    search = GridSearchCV(SklearnCovariance("tyler"), {"estimator__strength": [0.01, 0.9]})
    assert search.fit(rows).best_params_ == {"estimator__strength": 0.9}


def test_the_precision_is_scikit_learns():
    rows = random_returns(40, 5)
    expected = LedoitWolf().fit(rows).precision_
    np.testing.assert_allclose(SklearnCovariance().fit(rows).precision_, expected)


LABELLED = pd.DataFrame(
    random_returns(80, 3), pd.bdate_range("2020", periods=80), ["SPY", "TLT", "GLD"]
)
FACTORS = (LABELLED["SPY"] + random_returns(80, 1, seed=5)[:, 0]).to_frame("market")


def fitted(model, factors=None):
    context = Context(factors=factors).labelled_by(LABELLED)
    return build(model).fitted(Observations(LABELLED, context))


def test_only_an_object_of_scikit_learns_kind_gets_labels():
    class Plain:
        def fit(self, X):
            self.X = X

    class Styled(Plain, BaseEstimator):
        pass

    assert type(fitted(Plain).X) is np.ndarray
    pd.testing.assert_frame_equal(fitted(Styled).X, LABELLED)


@pytest.mark.parametrize("budget", [[0.8, 0.1, 0.1], {"GLD": 0.1, "SPY": 0.8, "TLT": 0.1}])
def test_skfolios_arguments_by_position_and_by_ticker(budget):
    optimization = pytest.importorskip("skfolio.optimization")
    weights = fitted(optimization.RiskBudgeting(risk_budget=budget)).weights_
    risks = weights * (LABELLED.cov().to_numpy() @ weights)
    np.testing.assert_allclose(risks / risks.sum(), [0.8, 0.1, 0.1], atol=1e-3)


@pytest.mark.parametrize("factors", [FACTORS, None])
def test_our_factor_model_inside_skfolio_gets_the_factors(factors):
    prior = pytest.importorskip("skfolio.prior")
    from skfolio.optimization import MeanRisk

    def optimizer(name):
        inner = prior.EmpiricalPrior(covariance_estimator=SklearnCovariance(name))
        return MeanRisk(prior_estimator=inner)

    used = fitted(optimizer("factor_model"), factors).prior_estimator_.covariance_estimator_
    expected = FactorModel().fit(LABELLED, Context(factors=factors)).covariance
    np.testing.assert_allclose(used.covariance_, expected)
    assert build(optimizer("factor_model")).uses_factors
    assert not build(optimizer("dcc_nl")).uses_factors


def test_skfolios_factor_model_gets_the_factors_or_asks():
    prior = pytest.importorskip("skfolio.prior")
    from skfolio.optimization import MeanRisk

    model = MeanRisk(prior_estimator=prior.TimeSeriesFactorModel())
    ours = fitted(model, FACTORS).weights_
    np.testing.assert_allclose(ours, clone(model).fit(LABELLED, factors=FACTORS).weights_)
    with pytest.raises(InputError, match=r"data\.factors"):
        fitted(model)


def test_a_wrapper_that_would_drop_the_factors_is_refused():
    class Wrapper(BaseEstimator):
        def __init__(self, inner=None):
            self.inner = inner

        def fit(self, X):
            self.inner.fit(X)

    with pytest.raises(InputError, match=r"does not pass data\.factors"):
        fitted(Wrapper(SklearnCovariance("factor_model")), FACTORS)

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import backtester
from backtester.errors import InputError, NoEstimateError
from backtester.estimators import DCCNL, EWMA, QIS, Context, FactorModel, Sample
from backtester.estimators.dynamic.garch import fit_garch
from backtester.estimators.observations import Observations
from backtester.linalg import LowRank
from tests.estimators import dynamic_twins as twins
from tests.markets import random_returns

AFM = FactorModel(residual="dcc_nl")


def dcc_rows(n, p, a=0.05, b=0.9, seed=0):
    return twins.dcc_rows(n, 0.6 * np.eye(p) + 0.4, a, b, alpha=0.08, beta=0.88, seed=seed)


@pytest.mark.parametrize("shape", [(80, 5), (20, 30)])
def test_ewma_is_its_definition(shape):
    rows = random_returns(*shape)
    np.testing.assert_allclose(EWMA(half_life=7).fit(rows).covariance, twins.ewma(rows, 7))


def test_ewma_is_pandas_mean_of_products():
    x = pd.DataFrame(random_returns(90, 2))
    theirs = (x - x.mean()).prod(axis=1).ewm(halflife=60).mean().iloc[-1]
    assert EWMA().fit(x).covariance[0, 1] == pytest.approx(theirs)


@pytest.mark.parametrize("rows", [252, 1260])
def test_garch_reaches_archs_likelihood_on_real_returns(rows):
    returns = backtester.read_returns(sample="sp500", start=2004, end=2009).dropna(axis=1)
    x = returns.to_numpy()[-rows:, ::30]
    z = (x - x.mean(axis=0)) / x.std(axis=0, ddof=1)
    fit = fit_garch(z)
    h = fit.variances[:-1]
    ours = -0.5 * np.sum(np.log(2 * np.pi * h) + z**2 / h, axis=0)
    for i, column in enumerate(z.T):
        theirs = twins.garch(column)
        at_ours = theirs.model.fix([fit.omega[i], fit.alpha[i], fit.beta[i]])
        assert ours[i] == pytest.approx(at_ours.loglikelihood, abs=1e-6)
        assert ours[i] > theirs.loglikelihood - 1e-3


@pytest.mark.parametrize("horizon", [1, 21])
def test_dcc_nl_is_its_definition(horizon):
    rows = dcc_rows(600, 5)
    ours = DCCNL().fit(rows, Context(horizon=horizon)).covariance
    np.testing.assert_allclose(ours, twins.dcc_nl(rows, horizon), rtol=2e-3)


@pytest.mark.parametrize(("a", "b"), [(0.05, 0.93), (0.01, 0.97), (0.1, 0.6)])
def test_simulated_parameters_are_recovered(a, b):
    info = DCCNL().fit(dcc_rows(3000, 40, a, b)).info
    assert info["dcc_a"] == pytest.approx(a, rel=0.15)
    assert 1 - info["dcc_b"] == pytest.approx(1 - b, rel=0.2)
    assert info["garch_alpha"] == pytest.approx(0.08, abs=0.01)
    assert info["garch_beta"] == pytest.approx(0.88, abs=0.02)


def test_a_second_share_class_leaves_the_dynamics_alone():
    rows = dcc_rows(1000, 10)
    alone, doubled = DCCNL().fit(rows).info, DCCNL().fit(rows[:, [0, *range(10)]]).info
    assert doubled["dcc_b"] == pytest.approx(alone["dcc_b"], abs=0.01)


@pytest.mark.parametrize("factors", [None, random_returns(300, 3, seed=1)])
@pytest.mark.parametrize("residual", [QIS(), DCCNL()])
def test_a_factor_model_is_its_definition(factors, residual):
    rows, context = dcc_rows(300, 6), Context(factors=factors, horizon=5)
    expected = twins.factor_model(
        rows,
        rows.mean(axis=1) if factors is None else factors,
        lambda residuals: residual.fit(residuals, context).covariance,
    )
    ours = FactorModel(residual=residual).fit(rows, context).covariance
    np.testing.assert_allclose(ours, expected, rtol=1e-4)


def test_factors_and_sample_residuals_add_up_to_the_sample():
    rows, factor = random_returns(50, 4), random_returns(50, 1, seed=1)
    redundant = np.hstack([factor, 2 * factor, np.full((50, 1), 0.001)])
    fit = FactorModel(residual="sample").fit(rows, Context(factors=redundant))
    np.testing.assert_allclose(fit.covariance, Sample().fit(rows).covariance)
    assert fit.info["factors"] == 1


def test_a_wide_factor_model_stays_compact():
    assert isinstance(FactorModel().fit(random_returns(30, 200)).matrix, LowRank)


def test_bad_factors_are_named():
    X = pd.DataFrame(random_returns(30, 3), pd.bdate_range("2020", periods=30), [*"ABC"])
    factors = pd.DataFrame(random_returns(30, 2, seed=1), X.index, ["Mkt-RF", "SMB"])
    for given_factors, message in [
        (factors[:-1], "Mkt-RF has no value in the row of 2020-02-11"),
        (factors.to_numpy()[1:], "29 rows and the returns 30"),
        (X[["B"]], "explain B exactly"),
        (random_returns(30, 29), "no residuals"),
    ]:
        with pytest.raises(InputError, match=message):
            FactorModel().fit(X, Context(factors=given_factors))


@pytest.mark.parametrize("estimator", [DCCNL(), AFM])
def test_cash_and_short_windows_are_refused_beforehand(estimator):
    rows = np.column_stack([random_returns(40, 2), np.full(40, 1e-4)])
    with pytest.raises(NoEstimateError, match="CASH"):
        estimator.check_rows(Observations(rows, Context(assets=["A", "B", "CASH"])))
    with pytest.raises(NoEstimateError, match="Lengthen the window"):
        estimator.check_shape(9, 3)


def with_holidays(rows):
    rows[::4] = 0


def with_share_classes(rows):
    rows[:, 1] = rows[:, 0]


def with_a_long_freeze(rows):
    rows[3:, 0] = 0


def with_a_false_print(rows):
    rows[-1, 0] = 400


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.sampled_from([DCCNL(), AFM]),
    st.sampled_from([(10, 3), (36, 3), (36, 35), (36, 36), (36, 90), (104, 4), (300, 3)]),
    st.sampled_from([with_holidays, with_share_classes, with_a_long_freeze, with_a_false_print]),
    st.integers(0, 1000),
)
def test_awkward_windows_give_an_invertible_covariance(estimator, shape, spoil, seed):
    rows = random_returns(*shape, seed)
    spoil(rows)
    fit = estimator.fit(rows, Context(horizon=4))
    assert np.isfinite(fit.covariance).all()
    assert not fit.matrix.is_singular()


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.sampled_from([EWMA(), DCCNL(), AFM]), st.integers(1, 6), st.floats(1e-3, 1e3))
def test_units_and_origin_do_not_matter(estimator, p, unit):
    rows = dcc_rows(300, p, seed=p)
    moved = estimator.fit(unit * (rows + 0.01)).covariance
    np.testing.assert_allclose(moved, unit**2 * estimator.fit(rows).covariance, rtol=1e-3)

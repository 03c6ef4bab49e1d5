import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from backtester.analysis import sharpe_test, variance_test
from backtester.analysis.inference import two_series
from backtester.errors import InputError
from tests.analysis import garch

METHODS = ("hac", "bootstrap")
TESTS = (variance_test, sharpe_test)


def pair(seed, length=120):
    return 0.01 + 0.04 * garch.shared(np.random.default_rng(seed), 1, 2, length, 0.9)[0]


def rejection_rate(test, pairs, **options):
    return np.mean([test(*each, **options).p_value < 0.05 for each in pairs])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("test", TESTS)
def test_noisy_copies_are_rarely_told_apart_and_real_differences_mostly_are(test, method):
    pairs = 0.2 + garch.shared(np.random.default_rng(2), 200, 2, 120, 0.9)
    assert rejection_rate(test, pairs, method=method) < 0.10
    different = pairs[:30] * [[1], [1.3]] + [[0.25], [0]]
    assert rejection_rate(test, different, method=method) > 0.8


@pytest.mark.parametrize("method", METHODS)
def test_identical_series_do_not_differ(method):
    returns, _ = pair(0)
    assert variance_test(returns, returns, method=method) == pytest.approx((1, 1, 1, 1))
    assert sharpe_test(returns, returns, method=method) == pytest.approx((0, 0, 0, 1), abs=1e-6)


@pytest.mark.parametrize("method", METHODS)
def test_leverage_changes_the_variance_but_not_the_sharpe_ratio(method):
    returns, _ = pair(0)
    assert variance_test(returns, 2 * returns, method=method) == pytest.approx(
        (0.5,) * 3 + (0,), abs=1e-3
    )
    assert sharpe_test(returns, 2 * returns, method=method).p_value == 1


@given(st.integers(0, 10_000), st.sampled_from(METHODS), st.sampled_from([1e-3, 100]))
def test_order_and_unit_do_not_matter_and_the_interval_agrees_with_the_p_value(seed, method, unit):
    first, second = pair(seed) * [[1], [1.08]]
    found = variance_test(first, second, method=method)
    swapped = variance_test(unit * second, unit * first, method=method)
    assert swapped == pytest.approx(
        (1 / found.estimate, 1 / found.high, 1 / found.low, found.p_value)
    )
    assert found.estimate == pytest.approx(first.std() / second.std())
    assert found.low < found.estimate < found.high
    assert (found.p_value <= 0.05) == (not found.low <= 1 <= found.high)


def test_on_gaussian_returns_hac_finds_the_textbook_standard_errors():
    n, rho = 100_000, 0.6
    draws = np.random.default_rng(0).multivariate_normal([0.5, 0.2], [[1, rho], [rho, 1]], n).T
    ratio, gap = variance_test(*draws, method="hac"), sharpe_test(*draws, method="hac")
    assert np.log(ratio.high / ratio.estimate) / 1.96 == pytest.approx(
        ((1 - rho**2) / n) ** 0.5, rel=0.02
    )
    memmel = (2 - 2 * rho + (0.5**2 + 0.2**2 - 2 * 0.5 * 0.2 * rho**2) / 2) / n
    assert (gap.high - gap.estimate) / 1.96 == pytest.approx(memmel**0.5, rel=0.02)


def test_the_long_run_covariance_of_a_var_is_its_closed_form():
    slopes = np.array([[0.6, 0.3], [0.0, -0.4]])
    y = np.random.default_rng(0).standard_normal((30_000, 2))
    for t in range(1, len(y)):
        y[t] += slopes @ y[t - 1]
    total = np.linalg.inv(np.eye(2) - slopes)
    assert two_series.long_run_covariance(y) == pytest.approx(total @ total.T, rel=0.1)


def test_the_parzen_estimate_is_the_kernel_weighted_sum_over_all_pairs_of_dates():
    y = np.random.default_rng(0).standard_normal((80, 4)).cumsum(axis=0) % 3 - 1.5
    x = np.abs(np.subtract.outer(range(80), range(80))) / two_series.parzen_bandwidth(y)
    kernel = np.where(x <= 0.5, 1 - 6 * x**2 + 6 * x**3, 2 * np.maximum(1 - x, 0) ** 3)
    assert kernel[0, 2] > 0
    assert two_series.parzen_covariance(y) == pytest.approx(y.T @ kernel @ y / 76)


def test_the_bootstrap_equals_one_that_resamples_the_returns_themselves():
    returns = pair(3, length=64)
    hac = variance_test(*returns, method="hac")
    observed = abs(np.log(hac.estimate)) / (np.log(hac.high / hac.estimate) / stats.norm.isf(0.025))
    exceeded = 0
    for starts in np.random.default_rng(7).integers(64, size=(1999, 16)):
        x = returns[:, (starts[:, None] + range(4)).ravel() % 64]
        squares = (x - x.mean(axis=1, keepdims=True)) ** 2 / x.var(axis=1, keepdims=True)
        error = ((squares[0] - squares[1]) / 2).reshape(16, 4).mean(axis=1).std() / 4
        exceeded += abs(np.log(x[0].std() / x[1].std() / hac.estimate)) / error >= observed
    assert variance_test(*returns, method="bootstrap", seed=7).p_value == (1 + exceeded) / 2000


def test_the_sharpe_difference_is_annualized_on_request():
    first, second = pair(0)
    gap = first.mean() / first.std() - second.mean() / second.std()
    assert sharpe_test(first, second, periods_per_year=12).estimate == pytest.approx(gap * 12**0.5)


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        (range(9), range(8), "same length"),
        (range(5), range(5), "needs 20 returns"),
        (range(29), [1] * 29, "constant"),
        (range(9), [*range(8), np.nan], "missing"),
        (pd.Series(range(9)), pd.Series(range(9), range(1, 10)), "different dates"),
    ],
)
def test_unusable_series_are_refused(first, second, cause):
    with pytest.raises(InputError, match=cause):
        variance_test(first, second)

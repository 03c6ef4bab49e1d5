import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2

from backtester.errors import InputError
from backtester.estimators import MRCD, OGK, Sample
from backtester.estimators.outliers import find_outliers
from backtester.estimators.regression import regress
from backtester.estimators.scales.robust import qn
from tests.estimators.reference import rows


@pytest.mark.parametrize(
    ("n", "p", "percent"),
    [(36, 100, 0.06), (104, 40, 0.66), (60, 40, 2.45), (100, 10, 2.66), (1000, 5, 0.175)],
)
def test_few_clean_rows_are_flagged(n, p, percent):
    samples = np.random.default_rng(0).normal(size=(100, n, p))
    flagged = np.mean([len(find_outliers(x).rows) / n for x in samples])
    assert 100 * flagged == pytest.approx(percent, abs=0.01)


def test_shifted_rows_of_wide_data_are_flagged():
    x = np.random.default_rng(0).normal(size=(36, 100))
    x[[3, 17]] += 1.5
    assert sorted(find_outliers(x).rows) == [3, 17]


@pytest.mark.parametrize("share", [0.5, 0.75])
def test_the_dinosaurs_come_first(share):
    flagged = find_outliers(rows("animals_log"), MRCD(subset=share)).rows
    assert sorted(flagged[:3]) == [5, 15, 25]
    assert len(flagged) <= 4


@pytest.mark.parametrize("estimator", [None, MRCD(subset_rows=33)])
def test_octanes_ethanol_samples_are_flagged(shared, estimator):
    flagged = find_outliers(rows("octane", shared / "reference" / "cases"), estimator).rows
    assert sorted(flagged + 1) == [25, 26, 36, 37, 38, 39]


def test_a_subsets_row_is_measured_as_if_it_were_outside():
    x = np.random.default_rng(0).normal(size=(20, 30))
    info, distances = MRCD().fit(x).info, find_outliers(x, MRCD()).distances
    weight = (1 - info["rho"]) * 0.75 / chi2.cdf(chi2.ppf(0.75, 30), 32) / 14
    for row in range(20):
        others = x[[i for i in info["subset"] if i != row]]
        scatter = info["rho"] * np.diag(qn(x) ** 2) + weight * len(others) * np.cov(
            others.T, ddof=0
        )
        gap = x[row] - others.mean(axis=0)
        assert distances[row] == pytest.approx(gap @ np.linalg.solve(scatter, gap))


def linear(n):
    random = np.random.default_rng(0)
    x = random.normal(size=(n, 3))
    return x, 4 + x @ [1, -2, 0] + random.normal(size=n)


def test_the_sample_covariance_gives_least_squares():
    x, y = linear(30)
    intercept, slopes, _ = regress(x, y, Sample())
    assert [intercept, *slopes] == pytest.approx(np.linalg.lstsq(np.c_[np.ones(30), x], y)[0])


@pytest.mark.parametrize("estimator", [None, OGK(reweight=True)])
def test_bad_leverage_points_do_not_tilt_the_fit(estimator):
    x, y = linear(2000)
    x[:200] += 20
    intercept, slopes, _ = regress(x, y, estimator)
    assert [intercept, *slopes] == pytest.approx([4, 1, -2, 0], abs=0.15)


def test_murder_rates(shared):
    states = pd.read_csv(shared / "data/evaluation/us_states_1980_murder.csv", index_col=0)
    murders, phones = states.pop("M"), states.columns.get_loc("PH")
    robust = regress(states, murders, MRCD(subset_rows=44, max_condition=1000))
    assert set(states.index[robust.fit.row_weights == 0]) == {"AK", "CA", "NV", "NY", "TX", "UT"}
    assert robust.slopes[phones] == pytest.approx(-0.756, abs=1e-3)
    assert regress(states, murders, Sample()).slopes[phones] == pytest.approx(-0.481, abs=1e-3)


def test_regression_refuses_what_it_cannot_match_or_solve():
    x, y = linear(30)
    with pytest.raises(InputError, match="one y for each row"):
        regress(x, y[1:])
    with pytest.raises(InputError, match="label their rows differently"):
        regress(pd.DataFrame(x), pd.Series(y)[::-1])
    with pytest.raises(InputError, match="slopes are not unique"):
        regress(np.hstack([x, x]), y, Sample())

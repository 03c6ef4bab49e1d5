from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import chi2

from backtester.errors import InputError, NoEstimateError
from backtester.estimators import MRCD, LedoitWolf
from backtester.estimators.observations import Observations
from backtester.estimators.scales.robust import qn
from backtester.estimators.subset.mrcd import equicorrelation
from backtester.estimators.subset.starts import starting_subsets
from backtester.linalg import LowRank
from tests.estimators.reference import assert_matches, cases_with, results, rows

TARGETS = ["identity", "equicorrelation", "single_index"]
RRCOV = [
    pytest.param(rows(case), fit, id=f"{case}-{fit['alpha']}-{fit['maxcond']}")
    for case in cases_with("mrcd")
    for fit in results(case)["mrcd"]
]
seeds = st.integers(0, 2**32)
shapes = st.sampled_from([(12, 1), (25, 2), (40, 6), (24, 12), (21, 18), (20, 20), (15, 40)])


def returns(seed, n, p):
    random = np.random.default_rng(seed)
    return 0.02 * (random.standard_t(4, (n, 1)) + random.standard_t(4, (n, p)))


def consistency(h, n, p):
    return h / n / chi2.cdf(chi2.ppf(h / n, p), p + 2)


def objective(x, rho, h, target=None):
    """log det K as a function of the subset, straight from the definition."""
    (n, p), u = x.shape, x / qn(x)
    shrunk, weight = rho * (np.eye(p) if target is None else target), consistency(h, n, p)
    return lambda subset: np.linalg.slogdet(
        shrunk + (1 - rho) * weight * np.cov(u[list(subset)].T, ddof=0)
    )[1]


@pytest.mark.parametrize(("x", "rrcov"), RRCOV)
def test_matches_rrcov_given_its_rho_and_surviving_starts(x, rrcov):
    pairs = zip(rrcov["init_subsets"], rrcov["rho_each"], strict=True)
    starts = [start for start, need in pairs if need <= rrcov["rho"]]
    fit = MRCD(subset=rrcov["alpha"], rho=rrcov["rho"], starts=starts, exchange=False).fit(x)
    assert fit.info["subset"] == sorted(rrcov["best"])
    assert_matches(fit.location, rrcov["center"])
    assert_matches(fit.covariance, rrcov["cov"])
    assert_matches(fit.distances(x), rrcov["mah"])


@pytest.mark.parametrize(("x", "rrcov"), RRCOV)
def test_its_own_starts_do_no_worse_than_rrcov(x, rrcov):
    subset = MRCD(subset=rrcov["alpha"], rho=rrcov["rho"]).fit(x).info["subset"]
    assert objective(x, rrcov["rho"], rrcov["h"])(subset) <= rrcov["search_logdet"] + 1e-6


@pytest.mark.parametrize(("x", "rrcov"), RRCOV)
def test_the_starts_are_rrcovs_wherever_those_are_determined(x, rrcov):
    n, p = x.shape
    ours = starting_subsets(Observations(x), rrcov["h"])
    for k in range(6) if 2 * p < n else [0, 1, 2, 3, 5] if p < n else [5]:
        assert ours[k].tolist() == sorted(rrcov["init_subsets"][k])


@pytest.mark.parametrize(("x", "rrcov"), RRCOV)
def test_rho_follows_the_slides(x, rrcov):
    needs = rrcov["rho_each"]
    expected = max(needs) if max(needs) <= 0.1 else max(0.1, np.median(needs))
    settings = {"max_condition": rrcov["maxcond"], "starts": rrcov["init_subsets"]}
    rho = MRCD(subset=rrcov["alpha"], **settings).fit(x).info["rho"]
    assert rho == pytest.approx(expected, abs=1.3e-4)


def test_octane_leaves_out_the_ethanol_samples(shared):
    fit = MRCD(subset_rows=33).fit(rows("octane", shared / "reference" / "cases"))
    assert (np.flatnonzero(fit.row_weights == 0) + 1).tolist() == [25, 26, 36, 37, 38, 39]


@given(seeds, shapes, st.sampled_from([0.5, 0.75]))
def test_no_single_swap_lowers_the_determinant(seed, shape, share):
    x, target = returns(seed, *shape), 0.6 * np.eye(shape[1]) + 0.4
    info = MRCD(subset=share, target=target).fit(x).info
    stalled = MRCD(subset=share, target=target, exchange=False).fit(x).info["subset"]
    subset = set(info["subset"])
    value = objective(x, info["rho"], len(subset), target)
    swaps = [subset ^ set(pair) for pair in product(subset, set(range(len(x))) - subset)]
    assert value(subset) <= min(map(value, [stalled, *swaps])) + 1e-8


@given(seeds, shapes)
def test_c_steps_only_descend(seed, shape):
    x, h = returns(seed, *shape), 3 * shape[0] // 4
    start = np.random.default_rng(seed).permutation(len(x))[:h]
    end = MRCD(subset_rows=h, rho=0.05, starts=[start], exchange=False).fit(x).info["subset"]
    value = objective(x, 0.05, h)
    assert value(end) <= value(start) + 1e-10


FLAWS = {
    "none": lambda x: x,
    "ticks": lambda x: x.round(2),
    "twin columns": lambda x: np.hstack([x, x[:, :2], x[:, :1]]),
    "twin rows": lambda x: np.vstack([x, x[:5]]),
    "zero rows": lambda x: np.vstack([x, 0 * x[:3]]),
    "stale column": lambda x: np.column_stack([x, x[::-1, 0] * (np.arange(len(x)) % 4 == 0)]),
}


@pytest.mark.parametrize("flaw", FLAWS)
@settings(max_examples=40)
@given(seeds, shapes, st.sampled_from(TARGETS), st.sampled_from([0.5, 0.75]))
def test_column_order_units_and_rounding_noise_change_nothing(flaw, seed, shape, target, share):
    random, x = np.random.default_rng(seed), FLAWS[flaw](returns(seed, *shape))
    order, units = random.permutation(x.shape[1]), 10 ** random.uniform(-4, 4, x.shape[1])
    noisy = x * (1 + 1e-13 * random.normal(size=x.shape)) + 2e-16 * random.normal(size=x.shape)
    estimator = MRCD(subset=share, target=target)
    fit, other = estimator.fit(x), estimator.fit(noisy[:, order] * units)
    assert other.info["subset"] == fit.info["subset"]
    assert_matches(other.scatter / np.outer(units, units), fit.scatter[np.ix_(order, order)])
    assert np.linalg.eigvalsh(fit.scatter)[0] > 0


@pytest.mark.parametrize("target", TARGETS)
@given(seeds, shapes, st.sampled_from([1e2, 1e6, 1e12]))
def test_a_fifth_of_the_rows_may_be_anywhere(target, seed, shape, size):
    x, bad = returns(seed, *shape), shape[0] // 5
    x[:bad] = size * (1 + x[:bad])
    fit = MRCD(target=target).fit(x)
    assert not fit.row_weights[:bad].any()
    assert fit.covariance.max() < 0.1


def boudts_correlation(random, p):
    """Agostinelli, Leung, Yohai and Zamar's, with its axis of least variance."""
    values = np.r_[1, np.sort(random.uniform(1, 100, p - 2)), 100]
    vectors = np.linalg.qr(random.normal(size=(p, p)))[0]
    for _ in range(5):
        root = vectors * np.sqrt(np.r_[values[:-1], 100 * values[0]])
        root /= np.linalg.norm(root, axis=1)[:, None]
        values, vectors = np.linalg.eigh(root @ root.T)
    return root, vectors[:, 0]


@pytest.mark.parametrize("outliers", [0, 0.2, 0.4])
@pytest.mark.parametrize(("n", "p"), [(800, 100), (200, 100), (200, 400)])
def test_the_cells_of_boudts_table_hold_and_break_down(n, p, outliers):
    random = np.random.default_rng(0)
    root, thinnest = boudts_correlation(random, p)
    x = random.normal(size=(n, p)) @ root.T
    x[: int(outliers * n)] += 50 * thinnest
    data = Observations(x)
    for share in (0.5, 0.75, 1):
        fit = MRCD(subset=share, max_condition=1000).estimate(data)
        error = np.mean((fit.scatter - root @ root.T) ** 2)
        assert error > 0.5 if share + outliers > 1 else error < 0.02


def test_one_outlier_explodes_ledoit_wolfs_intensity_but_not_rho():
    clean = returns(0, 60, 80)
    dirty = np.vstack([np.full(80, 2), clean[1:]])
    assert LedoitWolf().fit(clean).info["shrinkage"] < 0.4
    assert LedoitWolf().fit(dirty).info["shrinkage"] > 0.9
    assert MRCD().fit(dirty).info["rho"] == pytest.approx(MRCD().fit(clean).info["rho"], abs=0.02)


@pytest.mark.parametrize("target", TARGETS)
def test_wide_data_stay_in_low_rank_form(target):
    assert isinstance(MRCD(target=target).fit(returns(0, 20, 60)).matrix, LowRank)


@pytest.mark.parametrize("correlation", [-0.2, 0.3, 0.8])
def test_equicorrelation_is_unbiased(correlation):
    truth = (1 - correlation) * np.eye(4) + correlation
    x = np.random.default_rng(0).multivariate_normal(np.zeros(4), truth, 20_000)
    np.testing.assert_allclose(equicorrelation(Observations(x)).dense(), truth, atol=0.01)


def test_a_users_target_gives_its_correlations_to_the_robust_scales():
    x, names = returns(0, 30, 3), ["A", "B", "C"]
    correlation = np.array([[1, 0.5, 0.2], [0.5, 1, 0], [0.2, 0, 1]])
    target = pd.DataFrame(correlation * np.outer([1, 2, 3], [1, 2, 3]), names, names)
    fit = MRCD(target=target.iloc[::-1, ::-1], rho=0.3).fit(pd.DataFrame(x, columns=names))
    sample = consistency(23, 30, 3) * np.cov(x[fit.info["subset"]].T)
    assert_matches(fit.scatter, 0.3 * correlation * np.outer(qn(x), qn(x)) + 0.7 * sample, 1e-12)


def test_rho_rises_when_the_search_meets_an_exact_fit():
    x = returns(0, 40, 3)
    x[:31, 1] = 0
    start = [range(2, 32)]
    fit = MRCD(starts=start).fit(x)
    assert fit.info["rho"] > 0
    assert fit.info["zero_scale"] == [1]
    assert not fit.matrix.is_singular()
    with pytest.raises(NoEstimateError, match="Raise rho"):
        MRCD(starts=start, rho=0).fit(x)


def test_a_subset_of_identical_rows_leaves_the_target():
    x = np.r_[np.zeros(18), 1, -1][:, None]
    assert MRCD().fit(x).scatter.item() == pytest.approx(0.1 * x.var(ddof=1))


def test_the_subsets_size_is_rounded_up_exactly():
    assert [MRCD(subset=0.55).subset_size(n) for n in (100, 101)] == [55, 56]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"subset": 0.4}, "subset"),
        ({"subset": 0.8, "subset_rows": 9}, "Remove one"),
        ({"subset_rows": 13}, "cannot keep 13 of 12"),
        ({"rho": 0}, "Raise rho"),
        ({"starts": []}, "9 different row numbers"),
        ({"starts": [[0] * 9]}, "9 different row numbers"),
        ({"starts": [range(4, 13)]}, "from 0 to 11"),
        ({"target": np.eye(3)}, "3 × 3"),
    ],
)
def test_refusals_name_the_cause(parameters, message):
    with pytest.raises(InputError, match=message):
        MRCD(**parameters).fit(returns(0, 12, 10))

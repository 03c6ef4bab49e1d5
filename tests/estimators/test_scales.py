import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import rankdata

from backtester.errors import NoEstimateError
from backtester.estimators.observations import Observations
from backtester.estimators.scales.kernels import smallest_gaps
from backtester.estimators.scales.robust import pairwise_correlation, qn, robust_scales, tau
from backtester.estimators.scales.ties import ranks, smallest
from tests.estimators.reference import assert_matches, cases_with, results, rows

SAMPLES = {
    "normal": lambda random, n: random.normal(size=n),
    "cauchy": lambda random, n: random.standard_cauchy(n),
    "rounded": lambda random, n: random.normal(size=n).round(1),
    "few values": lambda random, n: random.integers(3, size=n).astype(float),
    "half zero": lambda random, n: random.normal(size=n) * (random.random(n) < 0.5),
    "all magnitudes": lambda random, n: 10 ** random.uniform(-300, 300, n),
    "two clusters": lambda random, n: random.normal(size=n) + 1e9 * (np.arange(n) % 2),
    "constant": lambda random, n: np.ones(n),
}


def qn_gap(y):
    rank = (len(y) // 2 + 1) * (len(y) // 2) // 2
    gap = np.empty(1)
    smallest_gaps(y[None], rank, gap)
    return rank, gap[0]


@pytest.mark.parametrize("case", cases_with("qn"))
def test_scales_match_robustbase(case):
    assert_matches(qn(rows(case)), results(case)["qn"]["Qn"], 1e-7)
    assert_matches(tau(rows(case)), results(case)["qn"]["scaleTau2"], 1e-10)


@pytest.mark.parametrize("kind", SAMPLES)
@settings(max_examples=100)
@given(n=st.integers(2, 40) | st.integers(2, 400), seed=st.integers(0, 2**32))
def test_the_kernel_finds_the_exact_order_statistic(kind, n, seed):
    y = np.sort(SAMPLES[kind](np.random.default_rng(seed), n))
    i, j = np.triu_indices(n, 1)
    rank, gap = qn_gap(y)
    assert gap == np.sort(y[j] - y[i])[rank - 1]


@pytest.mark.parametrize("levels", [50, 2**40])
def test_the_kernel_is_exact_where_the_pairs_could_not_be_listed(levels):
    n = 200_000
    y = np.sort(np.random.default_rng(0).integers(levels, size=n)).astype(float)
    rank, gap = qn_gap(y)
    below, up_to = (y.searchsorted(y + gap, side).sum() for side in ("left", "right"))
    assert below < rank + n * (n + 1) // 2 <= up_to


@pytest.mark.parametrize("scale", [qn, tau])
def test_pairwise_correlation_recovers_a_gaussian_one(scale):
    truth = np.array([[1, 0.6, -0.3], [0.6, 1, 0], [-0.3, 0, 1]])
    z = np.random.default_rng(0).multivariate_normal(np.zeros(3), truth, 40_000)
    np.testing.assert_allclose(pairwise_correlation(z, scale), truth, atol=0.02)


@pytest.mark.parametrize("zeros", [28, 39])
@pytest.mark.parametrize("noise", [0, 2e-16])
def test_the_standard_deviation_stands_in_for_a_zero_scale(zeros, noise):
    random = np.random.default_rng(0)
    x = random.normal(0, 0.05, (40, 3))
    x[:zeros, 1] = noise * random.normal(size=zeros)
    scales, stand_ins = robust_scales(Observations(x))
    assert stand_ins.tolist() == [1]
    assert scales == pytest.approx([qn(x)[0], x[:, 1].std(ddof=1), qn(x)[2]])


def test_a_wild_value_does_not_pass_the_others_off_as_ties():
    x = np.random.default_rng(0).normal(0, 0.01, (40, 1))
    x[0] = 1e30
    assert robust_scales(Observations(x)).scales < 0.02


def test_a_constant_column_is_named():
    with pytest.raises(NoEstimateError, match="column 1 is constant"):
        robust_scales(Observations([[1, 0.1 + 0.2], [2, 0.3], [4, 0.3]]))


def test_noise_breaks_no_tie():
    random = np.random.default_rng(0)
    tied = random.integers(1, 6, size=(30, 4)).astype(float)
    noisy = tied + 1e-13 * random.normal(size=tied.shape)
    np.testing.assert_array_equal(ranks(noisy), rankdata(tied, axis=0))
    for count in range(1, 31):
        expected = sorted(tied[:, 0].argsort(kind="stable")[:count])
        assert smallest(noisy[:, 0], count).tolist() == expected


def test_numba_loads_late_and_needs_nowhere_to_write():
    script = """
import sys
from backtester.estimators import MRCD
assert "numba" not in sys.modules
from numba.core.caching import CacheImpl
CacheImpl._locator_classes = []
print(MRCD().fit([[1], [2], [3], [90]]).info["subset"])
"""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert printed.strip() == "[0, 1, 2]"

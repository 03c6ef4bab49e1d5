"""What the M-estimators have in common."""

import tracemalloc
from itertools import combinations, count, pairwise

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import backtester
from backtester.errors import NoEstimateError, NumericalError
from backtester.estimators import Cauchy, FactorT, Huber, StudentT, Tyler
from backtester.estimators.m_estimators.iteration import converge
from backtester.estimators.m_estimators.newton import CHOLESKY, QR, ROW_SPACE, minimize
from backtester.estimators.m_estimators.penalty import STRENGTHS
from backtester.estimators.m_estimators.subspaces import crowded_subspaces
from backtester.estimators.m_estimators.targets import single_index_correlation
from backtester.estimators.observations import Observations
from tests.estimators.reference import assert_matches
from tests.estimators.twins import heavy_tailed

AFFINE = [Cauchy(alpha=0), StudentT(nu=4), StudentT(), Huber()]
ALL = [*AFFINE, Tyler(alpha=0), Tyler(), Tyler(form="loading"), Cauchy(), FactorT(factors=1)]
seeds = st.integers(0, 10**6)
shapes = st.tuples(st.integers(3, 25), st.integers(1, 25))


@given(st.sampled_from(AFFINE), seeds)
def test_unpenalized_estimators_are_affine_equivariant(estimator, seed):
    x, random = heavy_tailed(30, 4, seed), np.random.default_rng(seed)
    a, b = random.normal(size=(4, 4)), 10 * random.normal(size=4)
    fit, moved = estimator.fit(x), estimator.fit(x @ a + b)
    assert_matches(moved.location, fit.location @ a + b)
    assert_matches(moved.scatter, a.T @ fit.scatter @ a)


@given(st.sampled_from([Tyler(), Cauchy(), Cauchy(gamma_ratio=3)]), shapes, seeds)
def test_the_identity_target_is_equivariant_to_rotation_and_scale(estimator, shape, seed):
    x = heavy_tailed(*shape, seed)
    rotation = np.linalg.qr(np.random.default_rng(seed).normal(size=(shape[1],) * 2))[0]
    fit, moved = estimator.fit(x), estimator.fit(1e-6 * x[::-1] @ rotation)
    assert not fit.matrix.is_singular()
    assert_matches(moved.location, 1e-6 * fit.location @ rotation)
    assert_matches(
        moved.scatter / moved.scatter.trace(),
        rotation.T @ fit.scatter @ rotation / fit.scatter.trace(),
    )


@pytest.mark.parametrize(
    "estimator", [Tyler(target="single_index"), Cauchy(target="diagonal"), FactorT()]
)
def test_robust_targets_free_the_estimate_of_units_and_column_order(estimator):
    x, units = heavy_tailed(20, 30), np.geomspace(1e-4, 1e4, 30)
    fit, moved = estimator.fit(x), estimator.fit(x[:, ::-1] * units)
    assert_matches(moved.matrix.rescaled(1 / units).dense(), fit.scatter[::-1, ::-1])


@pytest.mark.parametrize(
    "estimator",
    [
        *AFFINE,
        Tyler(alpha=0),
        Tyler(alpha=25),
        Tyler(form="loading"),
        Cauchy(alpha=25),
        FactorT(factors=1),
    ],
)
def test_the_covariance_is_on_the_scale_of_gaussian_data(estimator):
    scales = np.array([0.01, 0.015, 0.02])
    truth = (np.eye(3) + 1) * np.outer(scales, scales)
    x = np.random.default_rng(0).multivariate_normal(scales, truth, 20_000)
    np.testing.assert_allclose(estimator.fit(x).covariance, truth, rtol=0.05)


@pytest.mark.parametrize("estimator", [Tyler(), Cauchy(), FactorT()])
def test_wide_data_keep_their_scale_and_never_need_a_square_matrix(estimator):
    x = 0.02 * np.random.default_rng(0).normal(size=(20, 5000))
    estimator.fit(x[:, :30]).covariance_scale  # noqa: B018  (loads the libraries)
    tracemalloc.start()
    fit = estimator.fit(x)
    variance = fit.covariance_scale * fit.matrix.diagonal().mean()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6
    assert variance == pytest.approx(0.02**2, rel=0.1)


@given(st.sampled_from(ALL), seeds)
def test_distant_outliers_have_bounded_influence(estimator, seed):
    x = heavy_tailed(200, 4, seed)
    clean = np.linalg.eigvalsh(estimator.fit(x).scatter)
    x[:6] = 1e6 * np.random.default_rng(seed + 1).normal(size=(6, 4))
    fit = estimator.fit(x)
    assert np.abs(np.log(np.linalg.eigvalsh(fit.scatter) / clean)).max() < 1.5
    assert np.abs(fit.location).max() < 1
    assert fit.row_weights[:6].max() < 1e-6 * np.median(fit.row_weights)


@pytest.mark.parametrize("estimator", [Tyler(), Cauchy()])
def test_an_outlier_in_wide_data_counts_only_by_its_direction(estimator):
    x = heavy_tailed(20, 60)
    near, far = (estimator.fit(np.vstack([x[1:], size * x[0]])) for size in (1e4, 1e8))
    assert_matches(far.scatter, near.scatter, 1e-3)


def test_the_cauchy_estimate_breaks_down_at_one_row_in_p_plus_one():
    x = heavy_tailed(100, 4)

    def spread(outliers):
        return Cauchy(alpha=0).fit(x + 1e3 * (np.arange(100) < outliers)[:, None]).scatter.trace()

    assert spread(18) < 100 < 1e4 < spread(22)


def objective_and_leverages(x, weights, kappa, beta):
    """As leverage.py states them, with the I."""
    centred = x if beta is None else x - weights @ x / weights.sum()
    scatter = np.eye(x.shape[1]) + centred.T * weights @ centred
    distances = np.vecdot(centred, np.linalg.solve(scatter, centred.T).T)
    objective = np.linalg.slogdet(scatter)[1] + (beta or 0) * np.log(weights.sum())
    return objective - kappa @ np.log(weights), weights * (distances + (beta or 0) / weights.sum())


@given(shapes, seeds, st.sampled_from([None, 0.6, 1.0, 4.0]))
@pytest.mark.parametrize("route", [ROW_SPACE, CHOLESKY, QR])
def test_newtons_objective_falls_from_a_poor_start(route, shape, seed, beta):
    x, (n, p) = heavy_tailed(*shape, seed), shape
    kappa = np.full(n, (0.4 * min(n - 1, p) + (beta or 0)) / n)
    start = np.exp(3 * np.random.default_rng(seed).normal(size=n))
    columns = x.T if beta is None else np.vstack([x.T, np.ones(n)])
    matrix = x @ x.T if route == ROW_SPACE else columns.copy()
    problem = route, matrix, p, beta is not None, (beta or 1.0) - 1, kappa
    path = [minimize(problem, start, limit)[0] for limit in (*range(12), 200)]
    objectives, leverages = zip(
        *(objective_and_leverages(x, w, kappa, beta) for w in path), strict=True
    )
    assert all(later <= earlier + 1e-9 for earlier, later in pairwise(objectives))
    np.testing.assert_allclose(leverages[-1], kappa, rtol=1e-8)


@given(st.integers(2, 9), st.integers(2, 5), seeds)
def test_the_most_crowded_subspace_is_found(n, p, seed):
    x = np.random.default_rng(seed).choice([0.0, 0, 1, -1], size=(n, p))
    x = x[x.any(axis=1)]
    assume(len(x))
    subsets = (x[list(s)] for m in range(len(x)) for s in combinations(range(len(x)), m + 1))
    most = max(len(subset) / np.linalg.matrix_rank(subset) for subset in subsets)
    assert max(m / d for m, d in crowded_subspaces(x)) == most


def spoil(x, how):
    if how == "a repeated row":
        x[5] = x[2]
    elif how == "many repeated rows":
        x[::3] = x[0]
    elif how == "a repeated column":
        x[:, 1] = x[:, 0]
    elif how == "a constant column":
        x[:, 0] = 0.01
    elif how == "a stale column":
        x[np.arange(len(x)) % 10 > 0, 0] = 0
    elif how == "a closed market":
        x[::4, 1:] = 0
    return x


@pytest.mark.parametrize("kind", [Tyler, Cauchy])
@pytest.mark.parametrize("shape", [(16, 30), (60, 3)])
@pytest.mark.parametrize(
    "how",
    [
        "a repeated row",
        "many repeated rows",
        "a repeated column",
        "a constant column",
        "a stale column",
        "a closed market",
    ],
)
def test_every_strength_exists_on_degenerate_data(kind, shape, how):
    data = Observations(spoil(heavy_tailed(*shape), how))
    for strength in (0.001, *STRENGTHS):
        fit = kind(strength=strength).estimate(data)
        assert np.linalg.eigvalsh(fit.covariance)[0] > 0


@pytest.mark.parametrize("estimator", [Tyler(alpha=20), Cauchy(alpha=20)])
def test_a_refusal_names_the_crowded_rows(estimator):
    with pytest.raises(NoEstimateError, match=r"6 of the 16 .*Give alpha > \d"):
        estimator.fit(spoil(heavy_tailed(16, 30), "many repeated rows"))


@pytest.mark.parametrize("estimator", ALL)
def test_identical_rows_have_no_estimate(estimator):
    with pytest.raises(NoEstimateError):
        estimator.fit(np.full((9, 3), 0.1))


@pytest.mark.parametrize("estimator", ALL)
def test_one_asset_has_a_variance(estimator):
    x = np.random.default_rng(0).normal(0, 2, (1001, 1))
    assert estimator.fit(x).covariance.item() == pytest.approx(4, rel=0.15)


def test_a_stand_in_scale_is_reported():
    x = spoil(heavy_tailed(60, 3), "a stale column")
    assert Cauchy(target="diagonal").fit(x).info["zero_scale"] == [0]


def test_fits_on_shared_rows_do_not_affect_one_another():
    x = heavy_tailed(20, 30)
    data = Observations(x)
    for kind in (Cauchy, Tyler, Cauchy):
        for strength in (0.9, 0.01):
            estimator = kind(strength=strength)
            assert (estimator.estimate(data).scatter == estimator.fit(x).scatter).all()


def test_every_strength_exists_on_real_monthly_windows():
    prices = np.log1p(backtester.read_returns(sample="sp500"))
    monthly = np.expm1(prices.resample("ME").sum(min_count=15))
    for end in range(37, len(monthly), 10):
        data = Observations(monthly.iloc[end - 36 : end].dropna(axis=1))
        for strength in STRENGTHS:
            for estimator in (Tyler(), Cauchy(), Cauchy(gamma_ratio=10)):
                assert estimator.replace(strength=strength).estimate(data).info["iterations"] <= 8


def test_the_single_index_target_is_a_robust_correlation():
    x = np.random.default_rng(0).multivariate_normal(np.zeros(50), np.eye(50) + 1, 1000)
    x[0] = 1e6
    target = single_index_correlation(Observations(x)).dense()
    np.testing.assert_allclose(target, (np.eye(50) + 1) / 2, atol=0.08)
    np.testing.assert_allclose(target.diagonal(), 1)


def test_an_unconverged_iteration_is_a_failure():
    with pytest.raises(NumericalError, match=r"after 5 steps. Try again"):
        converge(((None, 1e-7) for _ in count()), 5, "Try again.")
    with pytest.raises(NumericalError, match=r"1\.0e-03"):
        converge(iter([(None, 1e-3)]), 5, "")

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from backtester.errors import InputError, NoEstimateError
from backtester.estimators import Tyler
from backtester.estimators.m_estimators.penalty import STRENGTHS
from backtester.estimators.m_estimators.targets import single_index_correlation
from backtester.estimators.observations import Observations
from backtester.estimators.scales.robust import robust_scales
from tests.estimators import twins
from tests.estimators.reference import assert_matches, cases_with, results, rows
from tests.estimators.twins import heavy_tailed

TALL_CASES = [case for case in cases_with("tyler") if case != "factor_t4_36x100"]

SHAPES = [(8, 10), (10, 10), (11, 10), (12, 40), (60, 5), (400, 3)]


@pytest.mark.parametrize("case", TALL_CASES)
@pytest.mark.parametrize("centre", ["zero", "median", "spatial_median"])
def test_plain_tyler_matches_r(case, centre):
    expected = results(case)["tyler"][centre]
    fit = Tyler(alpha=0, centre=0 if centre == "zero" else centre).fit(rows(case))
    assert_matches(fit.location, expected["center"])
    assert_matches(fit.scatter, expected["shape"])


@pytest.mark.parametrize("shape", SHAPES)
def test_both_penalties_reach_the_limits_of_the_papers_iterations(shape):
    x = heavy_tailed(*shape)
    target = np.cov(heavy_tailed(99, shape[1], seed=1).T)
    kl, wiesel = (Tyler(form=form, target=target, centre=0).fit(x) for form in ("kl", "wiesel"))
    alpha = kl.info["alpha"]
    assert_matches(kl.scatter, twins.limit(twins.tyler_kl(x, alpha, target)), 1e-8)
    assert_matches(wiesel.scatter, twins.limit(twins.tyler_wiesel(x, alpha, target)), 1e-8)
    assert_matches(wiesel.scatter, kl.scatter / np.trace(kl.scatter), 1e-12)
    assert np.trace(np.linalg.solve(kl.scatter, target)) == pytest.approx(shape[1])


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("loading", [None, 0.05, 0.999])
def test_diagonal_loading_is_a_penalized_estimate(shape, loading):
    x = heavy_tailed(*shape)
    fit = Tyler(form="loading", loading=loading, centre=0).fit(x)
    expected = twins.limit(twins.tyler_loading(x, fit.info["loading"]))
    assert_matches(fit.scatter, expected / shape[1])
    assert_matches(
        Tyler(form="wiesel", alpha=fit.info["alpha"], centre=0).fit(x).scatter, fit.scatter
    )


def test_full_loading_gives_the_target():
    fit = Tyler(form="loading", loading=1).fit(heavy_tailed(8, 10))
    assert_matches(fit.scatter, np.eye(10) / 10)


@pytest.mark.parametrize(("n", "p"), [(12, 40), (60, 5)])
def test_the_default_loading_is_chen_wiesel_and_heros(n, p):
    x = heavy_tailed(n, p)
    z = x / np.linalg.norm(x, axis=1, keepdims=True)
    q = np.trace(np.linalg.matrix_power(p * z.T @ z / n, 2))
    rho = (p**2 + (1 - 2 / p) * q) / (p**2 - n * p - 2 * n + (n + 1 + 2 * (n - 1) / p) * q)
    assert Tyler(form="loading", centre=0).fit(x).info["loading"] == pytest.approx(rho)


@pytest.mark.parametrize("shape", [(12, 40), (60, 5)])
@pytest.mark.parametrize("name", ["diagonal", "single_index"])
def test_named_targets_are_built_on_robust_scales(shape, name):
    x = heavy_tailed(*shape) * np.geomspace(1e-3, 1e3, shape[1])
    data = Observations(x)
    scales = robust_scales(data).scales
    correlation = np.eye(data.p) if name == "diagonal" else single_index_correlation(data).dense()
    fit = Tyler(target=name).fit(x)
    unitless = Tyler(target=correlation).fit(x / scales)
    assert_matches(fit.matrix.rescaled(1 / scales).dense(), unitless.scatter, 1e-8)


@pytest.mark.parametrize(
    ("centre", "refused", "accepted", "bound"),
    [(0, 0.96, 1.04, "1,"), ("mean", 1.7, 1.8, "1.7143"), ("spatial_median", 1.7, 1.8, "1.7143")],
)
def test_the_existence_threshold_depends_on_the_centre(centre, refused, accepted, bound):
    x = heavy_tailed(8, 10)
    with pytest.raises(NoEstimateError, match=f"alpha > {bound}"):
        Tyler(alpha=refused, centre=centre).fit(x)
    with pytest.raises(NoEstimateError, match=f"alpha > {bound}"):
        Tyler(alpha=refused, centre=centre).check_shape(8, 10)
    fit = Tyler(alpha=accepted, centre=centre).fit(x)
    assert_matches(fit.scatter, twins.limit(twins.tyler_kl(x - fit.location, accepted)))


def test_strength_is_measured_from_the_threshold():
    alpha = Tyler().fit(heavy_tailed(36, 450)).info["alpha"]
    assert 36 / (36 + 2 * alpha) == pytest.approx(0.8 * 35 / 450)
    assert Tyler(alpha=alpha).fit(heavy_tailed(36, 450)).info["strength"] == pytest.approx(0.2)
    assert Tyler().fit(heavy_tailed(100, 5)).info["alpha"] == pytest.approx(12.5)


@pytest.mark.parametrize("centre", ["mean", "median", "spatial_median"])
def test_a_constant_column_costs_a_dimension(centre):
    x = heavy_tailed(60, 3)
    x[:, 0] = 0.013
    with pytest.raises(NoEstimateError, match=r"2 of 3 dimensions. Give alpha > 15,"):
        Tyler(alpha=14, centre=centre).fit(x)


def test_a_row_at_the_centre_is_dropped():
    x = heavy_tailed(12, 20)
    fit = Tyler(centre=0).fit(np.vstack([x, np.zeros(20)]))
    assert_matches(fit.scatter, Tyler(centre=0).fit(x).scatter, 1e-12)
    assert fit.row_weights[-1] == 0


def test_the_spatial_median_can_be_a_row():
    x = heavy_tailed(30, 4)
    x[:12] = 0.1
    fit = Tyler().fit(x)
    assert_matches(fit.location, x[0], 1e-12)
    assert_matches(fit.scatter, Tyler(centre=0.1).fit(x[12:]).scatter, 1e-8)


@given(st.integers(3, 12), st.integers(2, 4), st.integers(0, 10**6))
def test_no_nearby_point_beats_the_spatial_median(n, p, seed):
    x = heavy_tailed(n, p, seed)
    centre = Tyler().fit(x).location
    others = centre + 1e-4 * np.random.default_rng(seed).normal(size=(50, 1, p))
    least = np.linalg.norm(x - centre, axis=1).sum()
    assert (np.linalg.norm(x - others, axis=2).sum(axis=1) >= least - 1e-12).all()


def test_the_estimated_risk_follows_its_definition():
    x = heavy_tailed(20, 30)
    tyler = Tyler(strength=0.3, centre=0)
    fit = tyler.fit(x)
    rho = 1 - 20 / (20 + 2 * fit.info["alpha"])
    k, u = 1 - (1 - rho) * 30 / 20, np.linalg.solve(fit.scatter, np.ones(30))
    g = np.mean(fit.distances(x) / (x**2).sum(axis=1)) / k
    expected = g * u @ (fit.scatter - rho * np.eye(30)) @ u / ((1 - rho) * k * u.sum() ** 2)
    assert tyler.estimated_risk(Observations(x)) == pytest.approx(expected)


def test_the_estimated_risk_finds_a_nearly_best_strength():
    random = np.random.default_rng(0)
    betas = random.uniform(0.5, 1.5, 150)
    truth = np.outer(betas, betas) + np.diag(random.uniform(1, 4, 150))
    data = Observations(random.multivariate_normal(np.zeros(150), truth, 200))
    grid = [Tyler(strength=strength) for strength in STRENGTHS]
    portfolios = [tyler.estimate(data).matrix.solve(np.ones(150)) for tyler in grid]
    risks = np.array([w @ truth @ w / w.sum() ** 2 for w in portfolios])
    chosen = np.argmin([tyler.estimated_risk(data) for tyler in grid])
    assert risks[chosen] < 1.05 * risks.min() < 0.6 * risks.max()


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"alpha": 1, "strength": 0.5}, "only one"),
        ({"form": "loading", "alpha": 1}, "no alpha"),
        ({"loading": 0.5}, "form: loading"),
        ({"strength": 1}, "less than 1"),
        ({"centre": "middle"}, "spatial_median"),
        ({"centre": np.zeros(2)}, "2 numbers and there are 3 assets"),
        ({"target": "diag"}, "diagonal"),
    ],
)
def test_bad_parameters_are_explained(parameters, message):
    with pytest.raises(InputError, match=message):
        Tyler(**parameters).fit(heavy_tailed(9, 3))

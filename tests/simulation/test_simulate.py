import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import backtester
from backtester.config.loader import read_document
from backtester.errors import InputError, NumericalError
from backtester.estimators import Estimate
from backtester.linalg import Dense
from backtester.simulation import measures
from backtester.simulation.distributions import Distribution, Truth, random_correlation
from backtester.tasks import runner

CONFIGS = Path(__file__).parents[2] / "configs"
SMALL = {
    "distributions": {"Gaussian": {"correlation": 0.8}},
    "sizes": {"rows": [4, 20], "assets": 5},
    "estimators": {
        "Sample": "sample",
        "Tyler": {"estimator": "tyler", "tune": {"strength": [0.9, 0.3, 0.01]}},
    },
    "replications": 8,
}


def simulate(**changes):
    return backtester.simulate(SMALL | changes, jobs=1)


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        # Moments of the Wishart distribution, at 30 rows of 4 independent assets.
        ("mse", (4 + 1) / (4 * 29)),
        ("variance", (4 - 1) / (30 - 4 - 1)),
    ],
)
def test_the_sample_covariance_has_its_theoretical_error(error, expected):
    (row,) = simulate(
        distributions={"White": {}},
        sizes={"rows": 30, "assets": 4},
        estimators={"S": "sample"},
        error=error,
        replications=1500,
    ).summary.itertuples()
    assert abs(row.error - expected) < 3 * row.standard_error < 0.08 * expected


def test_the_kl_error_is_the_mean_of_two_divergences_at_trace_one():
    truth = Truth(np.zeros(2), Dense(7 * np.eye(2)), None)
    fit = Estimate(np.array([1.0, 0]), Dense(np.diag([1.0, 3])))

    def divergence(first, second, gaps):
        return sum(np.log(second / first) + (first + gaps**2) / second - 1) / 2

    a, b = np.array([0.25, 0.75]), np.array([0.5, 0.5])
    expected = (divergence(a, b, fit.location) + divergence(b, a, fit.location)) / 2
    assert measures.kl(fit, truth) == pytest.approx(expected)


@given(st.integers(2, 30), st.integers(0, 1000))
def test_random_correlations_have_condition_100(p, seed):
    correlation = random_correlation(p, np.random.default_rng(seed))
    np.testing.assert_allclose(correlation.diagonal(), 1)
    assert np.linalg.cond(correlation) == pytest.approx(100, abs=1e-4)


def test_student_t_rows_have_the_true_moments():
    rows, truth = Distribution(correlation=0.5, mean=3, nu=8).draw(
        100_000, 3, np.random.default_rng(0)
    )
    np.testing.assert_allclose(truth.covariance[0], np.array([1, 0.5, 0.25]) * 8 / 6)
    np.testing.assert_allclose(np.cov(rows.T), truth.covariance, atol=0.03)
    np.testing.assert_allclose(rows.mean(axis=0), 3, atol=0.02)


def test_outliers_lie_where_the_config_says():
    def draw(n, **outliers):
        return Distribution(correlation=0.8, outliers=outliers).draw(
            n, 2, np.random.default_rng(0)
        )[0]

    along = np.abs(draw(100, share=0.29, distance=50) @ [1, -1]) / np.sqrt(2)
    assert np.isclose(along, 50, atol=2).sum() == 29
    rows = draw(20_000, share=0.1, mean=50)
    far = rows[rows[:, 0] > 25]
    assert len(far) == pytest.approx(2000, rel=0.07)
    np.testing.assert_allclose(np.cov(far.T), np.eye(2), atol=0.1)


def test_the_oracle_is_labelled_and_takes_the_least_mean_error():
    result = simulate()
    key = ("Gaussian", 20, 5, "Tyler (oracle)")
    row, grid = result.summary.loc[key], result.candidates.sort_index().loc[key]
    assert row["error"] == grid["error"].min()
    assert row["parameters"] == "strength=0.3"
    errors = (
        result.replications.query("rows == 20")
        .reset_index()
        .pivot(index="replication", columns="estimator", values="error")
    )
    assert row["standard_error"] == pytest.approx(errors["Tyler (oracle)"].sem())
    gaps = errors["Sample"] - errors["Tyler (oracle)"]
    sample = result.summary.loc["Gaussian", 20, 5, "Sample"]
    assert (sample["gap"], sample["gap_standard_error"]) == pytest.approx((gaps.mean(), gaps.sem()))


def test_an_estimate_that_does_not_exist_has_a_reason_and_no_figure():
    row = simulate().summary.loc["Gaussian", 4, 5, "Sample"]
    assert np.isnan(row["error"])
    assert "singular" in row["note"]


def test_a_square_sample_is_singular_in_every_replication():
    result = simulate(
        sizes={"rows": 10, "assets": 10}, estimators={"S": "sample"}, replications=600
    )
    assert result.replications["error"].isna().all()


def test_a_figure_depends_on_the_seed_and_not_on_jobs_or_other_cells(monkeypatch):
    summary = simulate().summary
    monkeypatch.setattr(runner, "SECONDS_BEFORE_WORKERS", 0)
    pd.testing.assert_frame_equal(
        backtester.simulate(SMALL, jobs=2).summary, summary, check_exact=True
    )
    alone = simulate(sizes={"rows": 20, "assets": 5}).summary
    assert alone["error"].tolist() == summary["error"].tolist()[2:]
    assert simulate(seed=1).summary["error"].iloc[-1] != summary["error"].iloc[-1]


def test_a_failed_fit_stops_the_run_and_names_its_place():
    class Broken:
        def fit(self, rows):
            raise ArithmeticError("no")

    with pytest.raises(NumericalError, match="Mine failed on Gaussian, 4 × 5, replication 0"):
        simulate(estimators={"Mine": Broken})


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"replication": 5}, "Did you mean 'replications'"),
        ({"replications": 10**9}, "over the limit"),
        ({"sizes": {"rows": 10**8, "assets": 5}}, "Make it smaller"),
        ({"sizes": {"rows": 1, "assets": 5}}, "rows"),
        ({"error": "mse", "distributions": {"t": {"nu": 2}}}, "distributions.t.nu"),
        ({"distributions": {"d": {"outliers": {"share": 0.1}}}}, "mean and distance"),
        ({"distributions": {"d": {"outliers": {"share": 10, "mean": 5}}}}, "less than 1"),
    ],
)
def test_a_bad_config_is_explained(changes, message):
    with pytest.raises(InputError, match=message):
        simulate(**changes)


def test_a_saved_simulation_keeps_labels_as_text(tmp_path):
    label = "=<script>$_$"
    simulate(distributions={label: {}}, estimators={label: "ledoit_wolf"}).save(tmp_path / "out")
    page = (tmp_path / "out/report.html").read_text()
    assert "<script" not in page
    assert "=&lt;script&gt;$_$" in page
    assert page.count("data:image/png") == 2
    assert f"\n'{label},4,5,'{label}," in (tmp_path / "out/summary.csv").read_text()
    saved = json.loads((tmp_path / "out/simulation.json").read_text())["config"]
    again = backtester.simulate(saved, jobs=1).summary["error"]
    np.testing.assert_allclose(again, pd.read_csv(tmp_path / "out/summary.csv")["error"])


def test_a_simulation_with_no_estimate_still_reports(tmp_path):
    simulate(sizes={"rows": 3, "assets": 5}, estimators={"S": "sample"}).save(tmp_path / "out")
    assert "no estimator gives an estimate" in (tmp_path / "out/report.html").read_text()


def test_the_same_cells_of_boudts_table_break_down():
    changes = ["replications=2", "sizes={rows: 200, assets: 100}"]
    summary = backtester.simulate(
        read_document(CONFIGS / "simulate_boudt.yaml", changes), jobs=1
    ).summary
    broken = {("20% outliers", "n"), ("40% outliers", "n"), ("40% outliers", "0.75n")}
    for (name, _, _, label), error in summary["error"].drop("OGK", level="estimator").items():
        assert error > 0.5 if (name, label.split()[-1]) in broken else error < 0.02


def test_regularized_cauchy_wins_palomars_experiments():
    changes = ["replications=15", "sizes.rows=[8, 20]"]
    result = backtester.simulate(read_document(CONFIGS / "simulate_palomar.yaml", changes), jobs=1)
    assert result.verdict.count("is that of Regularized Cauchy (oracle) at 2 sizes.") == 3

import numpy as np
import pandas as pd
import pytest

import backtester
from backtester.errors import InputError
from backtester.estimators import DCCNL
from backtester.simulation.distributions import Distribution

TICKERS = ["KO", "PG", "GE"]
OWN = pd.DataFrame(1e-4 * np.array([[4, 1, 0], [1, 1, -0.5], [0, -0.5, 9]]), TICKERS, TICKERS)


def simulate(distribution, estimators=None, rows=50, assets=3, **others):
    config = {
        "distributions": {"mine": distribution},
        "sizes": {"rows": rows, "assets": assets},
        "estimators": estimators or {"Sample": "sample"},
        "replications": 10,
    }
    return backtester.simulate(config | others, jobs=1)


@pytest.mark.parametrize("nu", [None, 8])
def test_rows_have_the_given_covariance(nu):
    rows, truth = Distribution(covariance=OWN, nu=nu).draw(100_000, 2, np.random.default_rng(0))
    np.testing.assert_allclose(truth.covariance, OWN.iloc[:2, :2])
    np.testing.assert_allclose(np.cov(rows.T), OWN.iloc[:2, :2], rtol=0.03)


def test_a_file_beside_the_config_is_the_same_as_a_dataframe(tmp_path):
    OWN.to_csv(tmp_path / "own.csv")
    (tmp_path / "study.yaml").write_text(
        "distributions: {mine: {covariance: own.csv}}\nsizes: {rows: 50, assets: 3}\n"
        "estimators: {Sample: sample}\nreplications: 10\n"
    )
    result = backtester.simulate(tmp_path / "study.yaml", jobs=1)
    pd.testing.assert_frame_equal(result.summary, simulate({"covariance": OWN}).summary)


@pytest.mark.parametrize("nu", [None, 6])
def test_the_truth_of_a_dcc_process_is_the_covariance_of_its_next_row(nu):
    distribution = Distribution(covariance=OWN, nu=nu, dcc={"a": 0.2, "b": 0.7, "alpha": 0.09})
    rows, truth = distribution.draw(4000, 3, np.random.default_rng(0))
    usual, whitened = OWN.to_numpy(), []
    target = usual / np.sqrt(np.outer(usual.diagonal(), usual.diagonal()))
    q, h = target, usual.diagonal()
    for row in rows:
        scales = np.sqrt(h / q.diagonal())
        whitened.append(np.linalg.solve(np.linalg.cholesky(q), row / scales))
        q = 0.1 * target + 0.2 * np.outer(row, row) / np.sqrt(np.outer(h, h)) + 0.7 * q
        h = 0.01 * usual.diagonal() + 0.09 * row**2 + 0.9 * h
    scales = np.sqrt(h / q.diagonal())
    np.testing.assert_allclose(truth.covariance, q * np.outer(scales, scales), rtol=1e-8)
    np.testing.assert_allclose(np.cov(np.transpose(whitened)), np.eye(3), atol=0.1)


def test_dcc_nl_recovers_a_dcc_process_and_wins_on_it():
    process = {"correlation": 0.5, "dcc": {}}
    info = DCCNL().fit(Distribution(**process).draw(2000, 20, np.random.default_rng(0))[0]).info
    assert (info["dcc_a"], info["dcc_b"]) == pytest.approx((0.05, 0.93), abs=0.01)
    result = simulate(process, {"DCC": "dcc_nl", "QIS": "qis"}, 500, 10, error="variance")
    dynamic, static = result.summary["error"]
    assert dynamic < static / 2


@pytest.mark.parametrize(
    ("distribution", "message"),
    [
        ({"covariance": OWN, "correlation": 0.5}, "Keep one"),
        ({"covariance": OWN.iloc[:2, :2]}, "it has 2 assets, and sizes asks for 3"),
        ({"covariance": np.ones((3, 3))}, "positive definite"),
        ({"covariance": "absent.csv"}, "absent.csv"),
        ({"dcc": {}, "nu": 2}, "over 2"),
        ({"dcc": {"a": 0.1}}, r"a \+ b is 1.03"),
    ],
)
def test_a_bad_distribution_is_named(distribution, message):
    with pytest.raises(InputError, match=message):
        simulate(distribution)

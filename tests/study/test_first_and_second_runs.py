"""The default study, saving over another, and running a saved study again."""

import pandas as pd
import pytest

import backtester
from backtester.errors import InputError, NoEstimateError, NumericalError
from backtester.estimators import DCCNL, QIS
from backtester.study.examples import default_strategies
from tests.markets import random_prices
from tests.study.commands import backtester as command

MINE = "import numpy as np\nclass Mine:\n    def fit(self, X):\n        from helper import K\n"
MINE += "        self.covariance_ = np.cov(X.T) + K * np.eye(X.shape[1])\n"


def test_a_file_of_prices_is_a_study(tmp_path):
    random_prices(125).to_csv(tmp_path / "prices.csv")
    ran = command(tmp_path, "run", "prices.csv")
    assert ran.returncode == 0, ran.stderr
    saved = backtester.load(tmp_path / "reports/prices")
    assert saved.summary.index.tolist() == list(default_strategies())
    assert "no weight differed" in saved.record.metadata.cvxpy_check
    again = backtester.run(tmp_path / "reports/prices/resolved.yaml", jobs=1)
    pd.testing.assert_frame_equal(again.summary, saved.summary)


def test_the_default_study_goes_on_without_what_cannot_fit(monkeypatch):
    def refuse(kind):
        def fail(*_):
            raise kind("It cannot.")

        return fail

    monkeypatch.setattr(DCCNL, "check_shape", refuse(NoEstimateError))
    monkeypatch.setattr(QIS, "estimate", refuse(NumericalError))
    result = backtester.run({}, prices=random_prices(125), jobs=1)
    left_out = set(default_strategies()) - set(result.summary.index)
    assert {"DCC-NL", "QIS"} <= left_out
    assert "Ledoit-Wolf" not in left_out
    for label in left_out:
        assert any(n.startswith(f"{label} is left out") for n in result.record.metadata.notices)
    with pytest.raises(NumericalError):
        backtester.run({"strategies": {"QIS": "qis"}}, prices=random_prices(125), jobs=1)


def test_a_study_from_python_replaces_only_itself(tmp_path):
    def study(seed, estimator="sample"):
        config = {"strategies": {"S": estimator}}
        return backtester.run(config, prices=random_prices(125, seed=seed), jobs=1)

    study(0).save(tmp_path / "run")
    study(0).save(tmp_path / "run")
    for other in (study(1), study(0, "qis")):
        with pytest.raises(InputError, match="another study"):
            other.save(tmp_path / "run")


def test_a_rerun_says_what_differs(tmp_path):
    def write(prices, ridge):
        prices.to_csv(tmp_path / "prices.csv")
        (tmp_path / "helper.py").write_text(f"K = {ridge}")

    def said():
        return backtester.run(tmp_path / "out/resolved.yaml", jobs=1).record.metadata.notices[-1]

    prices = random_prices(125)
    write(prices, 0.001)
    (tmp_path / "mine.py").write_text(MINE)
    strategies = "strategies: {Mine: 'mine:Mine', S: sample}"
    (tmp_path / "s.yaml").write_text(f"data: {{prices: prices.csv}}\n{strategies}")
    backtester.run(tmp_path / "s.yaml", jobs=1).save(tmp_path / "out")
    assert {path.name for path in (tmp_path / "out/modules").iterdir()} == {"mine.py", "helper.py"}
    assert said() == "The same as in the recorded run: data, code, versions, results."
    write(prices, 0.002)
    assert (
        "data, versions. The code differs: helper.py. The results differ: those of Mine," in said()
    )
    prices.iloc[100, 0] *= 1.1
    write(prices, 0.001)
    assert "code, versions. The data differ: " in said()
    assert "those of Mine, S," in said()


def test_a_price_that_never_moves_is_named(caplog):
    result = backtester.run({"strategies": {"S": "sample"}}, prices=random_prices().assign(Z=1.0))
    assert "Z" not in set(result.weights["asset"])
    assert "The price of Z never moves, so no estimator may buy it." in caplog.messages

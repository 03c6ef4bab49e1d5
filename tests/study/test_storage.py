import csv
import hashlib
import io
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import backtester
from backtester.errors import InputError
from backtester.estimators import QIS, LedoitWolf
from backtester.files import write_atomically
from backtester.study.storage import TABLES, record_files
from backtester.study.tables import to_csv
from tests.markets import ragged_prices, random_prices, run
from tests.study.commands import contents

SAVED = Path(__file__).with_name("saved_run_v1")
TICKERS = ["=1+1", "NA", "0700", "@x", "../up", "'q", "<script>", "-1", "$a_b$", "a,b", "7", "é"]
TUNED = {"estimator": "tyler", "tune": {"strength": [0.2, 0.6]}}
KEEPING = """
import numpy as np

class Keeping:
    def __init__(self, keep=0.5):
        self.keep = keep

    def fit(self, X):
        self.covariance_ = self.keep * np.cov(X.T) + (1 - self.keep) * np.diag(X.var(axis=0))
"""


def hostile_result():
    return run(
        ragged_prices(rows=400).set_axis(TICKERS, axis=1),
        {"=SUM(A1)": "equal_weight", "001": TUNED, "strategy": "sample"},
        window={"length": 20},
        rebalance="quarterly",
        universe={"draws": {"count": 2, "size": 6}},
        sweep={"costs.trade_bps": [0, 10]},
    )


def test_a_saved_run_reopens_exactly_and_holds_no_formula(tmp_path):
    result = hostile_result()
    result.save(tmp_path / "run")
    loaded = backtester.load(tmp_path / "run")
    assert loaded.record.metadata == result.record.metadata
    for name in TABLES:
        ours, theirs = (getattr(each.record, name).reset_index() for each in (result, loaded))
        assert ours.astype(str).to_dict() == theirs.astype(str).to_dict(), name
    files = contents(tmp_path)
    assert all(name.startswith("run/") for name in files)
    for name in (name for name in files if name.endswith(".csv")):
        cells = {cell for row in csv.reader(io.StringIO(files[name].decode())) for cell in row}
        assert not [cell for cell in cells if cell.startswith(("=", "@", "+"))]


def test_a_run_saved_in_format_1_opens_whole(tmp_path):
    result = backtester.load(SAVED)
    stored = pd.read_csv(SAVED / "summary.csv")
    for column in ("annual_return", "annual_volatility", "max_drawdown", "turnover"):
        assert result.summary[column].tolist() == pytest.approx(stored[column].tolist())
    assert set(result.weights["asset"]) <= set(TICKERS)
    result.save(tmp_path / "again")
    for name in json.loads((SAVED / "run.json").read_text())["rows"]:
        assert (tmp_path / "again" / f"{name}.csv").read_text() == (
            SAVED / f"{name}.csv"
        ).read_text()
    pd.testing.assert_frame_equal(backtester.load(tmp_path / "again").summary, result.summary)


@pytest.mark.parametrize("version", [2, 3])
def test_a_run_saved_in_a_later_format_opens_whole(version):
    folder = SAVED.with_name(f"saved_run_v{version}")
    result = backtester.load(folder)
    for name, content in record_files(result.record, ".").items():
        if name.startswith("modules/"):
            assert content == (folder / name).read_bytes()
        elif name.endswith(".csv") and (name, version) != ("losses.csv", 2):
            assert to_csv(content) == (folder / name).read_bytes(), name
    stored = pd.read_csv(folder / "summary.csv")
    for column in ("annual_return", "annual_volatility", "max_drawdown", "turnover"):
        assert result.summary[column].tolist() == pytest.approx(stored[column].tolist())


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("weights.csv", lambda text: text[: len(text) // 2], "weights.csv is missing or damaged"),
        ("returns.csv", lambda text: "", "returns.csv is missing or damaged"),
        ("run.json", lambda text: text[:50], "run.json is missing or damaged"),
        ("run.json", lambda text: json.dumps({"format_version": 99}), "Upgrade"),
    ],
)
def test_a_damaged_or_newer_run_is_refused(tmp_path, name, damage, message):
    folder = shutil.copytree(SAVED, tmp_path / "run")
    (folder / name).write_text(damage((folder / name).read_text()))
    with pytest.raises(InputError, match=message):
        backtester.load(folder)


@pytest.mark.parametrize("sweep", [{}, {"window.length": [20, 32]}])
def test_the_resolved_config_runs_to_the_same_result(sweep):
    prices = ragged_prices()
    daily = {"estimator": "mrcd", "window": {"frequency": "daily", "length": 40}}
    strategies = {"T": {"estimator": "cauchy", "tune": {"alpha": "auto"}}, "M": daily}
    config = {"window": {"length": 24}, "portfolio": {"max_weight": 0.4}, "rebalance": "yearly"}
    first = run(prices, strategies, sweep=sweep, **config)
    second = backtester.run(first.record.metadata.config, prices=prices, jobs=1)
    pd.testing.assert_frame_equal(first.returns, second.returns, check_exact=True)


def test_resolved_yaml_runs_the_study_again_from_anywhere(tmp_path, monkeypatch):
    home = tmp_path / "paper"
    home.mkdir()
    (home / "keeping.py").write_bytes(KEEPING.encode())
    ragged_prices().set_axis(TICKERS, axis=1).to_csv(home / "prices.csv")
    (home / "study.yaml").write_text(
        "data: {prices: prices.csv}\nwindow: {length: 20}\nrebalance: {months: [3, 9]}\n"
        "portfolio: {bounds: {'0700': [0.1, 0.2], '7': [0.00001, null]}}\n"
        "strategies: {'1e5': {estimator: 'keeping:Keeping', keep: 0.3}, 'null': sample}"
    )
    first = backtester.run(home / "study.yaml")
    first.save(tmp_path / "reports" / "one")
    backtester.load(tmp_path / "reports" / "one").save(tmp_path / "two")
    monkeypatch.chdir(tmp_path / "reports")
    for folder in ("one", "../two"):
        again = backtester.run(Path(folder, "resolved.yaml"))
        pd.testing.assert_frame_equal(again.returns, first.returns, check_exact=True)
    digest = hashlib.sha256(KEEPING.encode()).hexdigest()
    assert (first.record.metadata.outside_code, first.record.metadata.unrecorded) == (
        {"keeping": digest},
        [],
    )
    assert str(tmp_path) not in (tmp_path / "two" / "run.json").read_text()


def test_resolved_yaml_says_what_it_could_not_record_and_does_not_run_without_it(tmp_path):
    portfolio = {"constraints": [lambda weights, assets, date: weights[0] == 0.5]}
    run(ragged_prices(), data={"sample": "sp500"}, portfolio=portfolio, window={"length": 20}).save(
        tmp_path / "run"
    )
    text = (tmp_path / "run" / "resolved.yaml").read_text()
    assert "prices came from a DataFrame" in text
    assert "<lambda>. Move it to the top level" in text
    with pytest.raises(InputError, match="constraints"):
        backtester.run(tmp_path / "run" / "resolved.yaml")


class Periodic:
    def __init__(self, period=10):
        self.period = period

    def fit(self, X):
        self.covariance_ = np.cov(X[-self.period :].T) + 1e-5 * np.eye(X.shape[1])


@pytest.mark.parametrize(
    ("entry", "sweep"),
    [
        ("ledoit_wolf", {"strategies.X.estimator": ["ledoit_wolf", "sample"]}),
        ("sample", {"strategies.X": [LedoitWolf(target="single_index"), QIS()]}),
        ({"estimator": Periodic, "tune": {"period": list(np.arange(5, 15, 5))}}, {}),
        ({"estimator": "time_varying", "tune": {"base": [QIS(), LedoitWolf()]}}, {}),
        ("sample", {"window.length": list(np.arange(20, 40, 10))}),
    ],
)
def test_tuned_and_swept_values_from_python_are_saved_and_run_again(entry, sweep, tmp_path):
    prices = random_prices(80)
    first = run(prices, {"X": entry}, window={"length": 20}, sweep=sweep)
    for name, content in record_files(first.record, ".").items():
        write_atomically(
            tmp_path / name, content if isinstance(content, bytes) else to_csv(content)
        )
    again = backtester.run(tmp_path / "resolved.yaml", prices=prices)
    np.testing.assert_array_equal(again.returns, backtester.load(tmp_path).returns)

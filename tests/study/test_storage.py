import csv
import io
import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import backtester
from backtester.errors import InputError
from backtester.study.storage import TABLES
from tests.markets import ragged_prices, run
from tests.study.commands import contents

SAVED = Path(__file__).with_name("saved_run_v1")
TICKERS = ["=1+1", "NA", "0700", "@x", "../up", "'q", "<script>", "-1", "$a_b$", "a,b", "7", "é"]
TUNED = {"estimator": "tyler", "tune": {"strength": [0.2, 0.6]}}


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
    assert loaded.record.facts == result.record.facts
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
    for name in TABLES:
        assert (tmp_path / "again" / f"{name}.csv").read_text() == (
            SAVED / f"{name}.csv"
        ).read_text()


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
    second = backtester.run(first.record.facts.config, prices=prices, jobs=1)
    pd.testing.assert_frame_equal(first.returns, second.returns, check_exact=True)

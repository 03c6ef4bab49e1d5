import io
import subprocess
import sys

import pandas as pd
import pytest

from backtester.cli import main
from tests.study.commands import backtester, contents, write_study


def test_run_report_and_weights(tmp_path):
    write_study(tmp_path)
    with (tmp_path / "prices.csv").open("a") as file:
        file.write("Total,1,2,3,4,5,6\n")
    ran = backtester(tmp_path, "run", "study.yaml", "--set", "costs.trade_bps=10")
    assert ran.returncode == 0, ran.stderr
    assert "Tyler" in ran.stdout
    assert ran.stderr.startswith("prices.csv: the row 'Total'")
    folder = tmp_path / "reports" / "study"
    assert [path.name for path in folder.parent.iterdir()] == ["study"]
    first = contents(folder)
    assert first["weights.csv"].startswith(b"date,strategy,asset,weight\n2015-")
    assert first["rebalances.csv"].startswith(b"date,strategy,assets,turnover,cost,")
    assert first["summary.csv"].startswith(b"strategy,annual_return,")
    assert pd.read_csv(folder / "rebalances.csv")["cost"][0] == pytest.approx(0.001)
    assert not any(str(tmp_path).encode() in content for content in first.values())

    weights = pd.read_csv(io.StringIO(backtester(tmp_path, "weights", "study.yaml").stdout))
    assert set(weights["date"]) == {"2016-11-25"}
    assert weights.groupby("strategy")["weight"].sum().tolist() == pytest.approx([1, 1])

    (tmp_path / "prices.csv").unlink()
    (folder / "report.html").unlink()
    assert backtester(folder, "report", ".").returncode == 0
    assert contents(folder) == first


def test_init_overwrites_nothing_and_check_writes_nothing(tmp_path):
    (tmp_path / "sp500_weekly.yaml").write_text("mine")
    assert backtester(tmp_path, "init").returncode == 0
    written = contents(tmp_path)
    assert written["sp500_weekly.yaml"] == b"mine"
    checked = backtester(tmp_path, "check", "sp500_monthly.yaml")
    assert "114 times from 2003-02-28" in checked.stdout
    assert "The risk-free rate earned 2.1" in checked.stdout
    assert "long only, max_weight 0.05" in checked.stdout
    assert contents(tmp_path) == written


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "nothing.yaml"], "Cannot read nothing.yaml"),
        (["run", "study.yaml", "--set", "window"], "KEY=VALUE"),
        (["run", "study.yaml", "--out", "prices.csv/x"], "is not a folder"),
        (["run", "study.yaml", "--out", "."], "working folder"),
        (["check", "study.yaml", "--set", "window.frequency=daily"], "too coarse"),
        (["run", "study.yaml", "--set", "distributions=1"], "backtester simulate"),
        (["report", "."], "no run.json"),
    ],
)
def test_bad_input_exits_with_2_and_one_message(tmp_path, arguments, message):
    write_study(tmp_path)
    refused = backtester(tmp_path, *arguments)
    assert (refused.returncode, refused.stdout) == (2, "")
    assert message in refused.stderr
    assert refused.stderr.count("\n") == 1
    assert set(contents(tmp_path)) == {"prices.csv", "study.yaml"}


def test_help_imports_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-m", "backtester", "--help"]
    shown = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "weights" in shown.stdout
    assert "typer" in shown.stderr
    assert "numpy" not in shown.stderr


def test_a_bug_in_an_estimator_is_shown_with_its_line_and_debug_adds_the_traceback(tmp_path):
    write_study(
        tmp_path, "data: {prices: prices.csv}\nwindow: {length: 30}\nstrategies: {M: 'mine:M'}"
    )
    (tmp_path / "mine.py").write_text("class M:\n    def fit(self, X):\n        X.covariance()\n")
    plain, debugged = (
        backtester(tmp_path, "run", "study.yaml", *more) for more in ([], ["--debug"])
    )
    assert (plain.returncode, debugged.returncode) == (1, 1)
    assert "mine.py, line 3 raised AttributeError" in plain.stderr
    assert "Traceback" not in plain.stderr
    assert "X.covariance()" in debugged.stderr


def test_check_writes_corrections_once_and_a_run_applies_them(tmp_path):
    write_study(tmp_path)
    prices = pd.read_csv(tmp_path / "prices.csv", index_col=0)
    prices.iloc[50, 0] *= 100
    prices.to_csv(tmp_path / "prices.csv")
    arguments = ("check", "study.yaml", "--corrections", "mended.csv")
    assert "Wrote 2 proposed" in backtester(tmp_path, *arguments).stdout
    assert backtester(tmp_path, *arguments).returncode == 2
    mended = backtester(tmp_path, "check", "study.yaml", "--set", "data.corrections=mended.csv")
    assert "Audit: clean" in mended.stdout


def test_ctrl_c_within_compiled_code_is_no_bug(monkeypatch):
    def interrupted():
        raise SystemError from KeyboardInterrupt()

    monkeypatch.setattr("backtester.cli.app", interrupted)
    monkeypatch.setattr("gc.set_threshold", lambda *_: None)
    with pytest.raises(SystemExit, match="130"):
        main()

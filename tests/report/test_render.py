import pickle
import subprocess
import sys
from dataclasses import replace
from html.parser import HTMLParser

import matplotlib
import numpy as np
import pandas as pd
import pytest

import backtester
from backtester.analysis import verdict
from backtester.analysis.measures import MEASURES, Measure
from backtester.analysis.report_data import ReportData
from backtester.engine.record import TRACKING_ERROR
from backtester.report import backtest, render
from backtester.report.charts import CHARTS
from backtester.report.page import assembled
from backtester.study.storage import record_files
from backtester.study.tables import to_csv
from tests.analysis.records import (
    SHARPE,
    judged,
    market_returns,
    record_of,
    under_parity,
    with_metadata,
)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.ids, self.links, self.text = set(), [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.ids += [value for name, value in attrs if name == "id"]
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def written(content):
    return content if isinstance(content, bytes) else to_csv(content)


def render_as_if_elsewhere(record):
    calls = [pickle.dumps(job) for job in backtest.jobs(ReportData(record))]
    assert not any(b"Record" in chart for chart in calls[1:])
    return assembled(pickle.loads(call)() for call in reversed(calls))


def test_the_files_are_named_by_chart_and_never_by_a_label(files):
    figures = {f"figures/{name}.{kind}" for name in CHARTS for kind in ("pdf", "png")}
    texts = {"report.html", "summary.tex", "summary.md", "table.tex"}
    assert {path for path in files if not path.endswith(".csv")} == texts | figures
    assert all(files[path].startswith((b"%PDF", b"\x89PNG")) for path in figures)
    assert not any(b"/Type3" in files[path] for path in figures)


def test_the_page_shows_every_chart_and_fetches_nothing(files):
    page = Page(files["report.html"].decode())
    assert set(CHARTS) <= set(page.ids)
    assert len(page.ids) == len(set(page.ids))
    assert all(link.startswith("data:image/png") or link[1:] in page.ids for link in page.links)
    assert len(files["report.html"]) < 3e6


def test_the_page_holds_the_verdict_the_annual_factor_and_the_hash(result, files):
    text = Page(files["report.html"].decode()).text
    for wanted in (
        *verdict(result.record),
        "at 12 periods a year",
        result.record.metadata.data_hash,
    ):
        assert wanted in text


def test_text_stays_text_in_the_page_and_in_a_notebook(result, files):
    metadata = result.record.metadata
    report, notebook = Page(files["report.html"].decode()), Page(result._repr_html_())
    for page in (report, notebook):
        assert "script" not in page.tags
        assert all(text in page.text for text in (metadata.name, *metadata.strategies))
    assert "<img src=x>" in report.text


def test_a_saved_run_draws_the_same_bytes_whatever_the_users_style(result, files, tmp_path):
    for name, content in record_files(result.record, ".").items():
        (tmp_path / name).write_bytes(written(content))
    with matplotlib.rc_context({"font.size": 30, "text.usetex": True, "savefig.bbox": "tight"}):
        before = dict(matplotlib.rcParams.copy())
        again = render_as_if_elsewhere(backtester.load(tmp_path).record)
        assert dict(matplotlib.rcParams.copy()) == before
    assert [path for path in files if written(again[path]) != written(files[path])] == []


@pytest.mark.parametrize(
    "returns",
    [
        {"One return": [0.01]},
        {"Only gains": [0.01, 0.02] * 5, "Flat": [0.0] * 10},
        {"Ruined at once": [-1] + [np.nan] * 6, "Ruined last": [0.1] * 6 + [-1]},
    ],
    ids=lambda returns: next(iter(returns)),
)
def test_a_degenerate_study_has_a_whole_report_without_empty_sections(returns):
    page = Page(render(record_of(returns))["report.html"].decode())
    assert {"cumulative", "method"} <= set(page.ids)
    assert not {"fits", "subsets", "settings", "weights", "predicted_risk"} & set(page.ids)
    assert not {"nan", "nan%", "inf", "None"} & set(page.text.split())


def page_of(record):
    return Page(render(record)["report.html"].decode())


def test_each_table_is_also_data_with_the_pages_figures(result, files):
    text = Page(files["report.html"].decode()).text
    tables = {path: table for path, table in files.items() if path.startswith("tables/")}
    assert len(tables) == 13
    assert f"{tables['tables/forecasts.csv']['forecast_volatility'].iloc[0]:.2%}" in text
    assert f"{tables['tables/risk_by_year.csv'].iloc[1, 1]:.1%}" in text
    assert tables["tables/flagged_held.csv"]["move"].tolist() == pytest.approx([4])
    assert "+400%" in text
    pd.testing.assert_frame_equal(files["summary.csv"], result.summary)
    pd.testing.assert_frame_equal(files["comparisons.csv"], result.comparisons)


@pytest.mark.usefixtures("no_charts")
def test_costs_are_mentioned_only_where_there_are_any(files):
    free = render(record_of(market_returns({"A": 1, "B": 2})))
    for name in ("report.html", "table.tex"):
        assert b"net of costs" in files[name].lower()
        assert b"net of costs" not in free[name].lower()


@pytest.mark.usefixtures("no_charts")
def test_the_page_says_what_a_rerun_lacks():
    record = record_of({"A": [0.1, 0.2]})
    text = page_of(
        with_metadata(record, unrecorded=["<No data>"], outside_code={"mine": "ab12"})
    ).text
    assert "<No data>" in text
    assert "mine ab12" in text


@pytest.mark.usefixtures("no_charts")
def test_a_tracking_study_speaks_of_tracking_error():
    returns = market_returns({"A": 1, "B": 2, "Index": 1.9})
    index = returns.pop("Index")
    record = record_of(returns, reference={"benchmark": index})
    files = render(with_metadata(record, objective=TRACKING_ERROR))
    text, error = Page(files["report.html"].decode()).text, (returns["B"] - index).std(ddof=1)
    assert "Tracking error by year" in text
    assert TRACKING_ERROR.description in text
    assert f"{error * 12**0.5:.2%}" in files["summary.md"].decode()


@pytest.mark.usefixtures("no_charts")
def test_each_setting_has_a_panel_and_nothing_is_averaged_over_them():
    returns = market_returns({"A": 1, "B": 1.5}, (2, 60))
    returns = {label: values * [[1], [3]] for label, values in returns.items()}
    settings = {f"costs.trade_bps={n}": {"costs.trade_bps": n} for n in (5, 50)}
    files = render(record_of(returns, settings=settings))
    text, risk = Page(files["report.html"].decode()).text, returns["A"].std(1, ddof=1) * 12**0.5
    assert all(wanted in text for wanted in ("Cost (bp) = 50", f"{risk[0]:.2%}", f"{risk[1]:.2%}"))
    assert f"{risk.mean():.2%}" not in text
    for path in (path for path in files if path.startswith("tables/")):
        assert files[path].index.unique("setting").tolist() == ["Cost (bp) = 5", "Cost (bp) = 50"]


def test_under_a_sweep_the_page_and_the_terminal_say_where_the_leader_changes(no_charts):
    returns = market_returns({"A": 1, "B": 1}, (2, 60))
    returns["B"] *= [[2], [0.5]]
    record = record_of(returns, settings={f"n={n}": {"n": n} for n in (1, 2)})
    rows = backtester.Result(record)._tables()[1].rows
    assert [row[:2] for row in rows] == [["A", "N = 1"], ["B", "N = 2"]]
    assert "AN = 1" in "".join(page_of(record).text.split("\n"))


@pytest.mark.usefixtures("no_charts")
def test_the_page_and_the_tables_say_what_the_engine_recorded():
    record = record_of(market_returns({"HRP": 1, "B": 2}), reference={"benchmark": [0.01] * 120})
    recorded = {"nearest": [True, False], "target_volatility": 0.0987, "outside_benchmark": 0.123}
    event = {"date": record.books.index[:1], "strategy": "B", "asset": "", "detail": ""}
    events = pd.DataFrame(event | {"kind": "something_new"})
    record = replace(record, rebalances=record.rebalances.assign(**recorded), events=events)
    files = render(with_metadata(record, cvxpy_check="cvxpy agreed."))
    for name in ("report.html", "table.tex", "summary.md"):
        assert b"nearest portfolio that the limits allow: HRP at 100" in files[name]
        assert b"9.87" in files[name]
    text = Page(files["report.html"].decode()).text
    assert all(words in text for words in ("cvxpy agreed.", "12.3%", "Something new: 1"))


@pytest.mark.usefixtures("no_charts")
def test_the_page_follows_the_objective():
    record = record_of(market_returns({"A": 1, "B": 2}))
    parity = page_of(under_parity(record, {"A": [0.375] * 20, "B": [0.125] * 20})).text
    assert all(words in parity for words in ("Risk parity", "Risk gap", "0.375", "0.333"))
    assert "Sharpe ratio less its rival's" in page_of(with_metadata(record, objective=SHARPE)).text


def test_a_new_measure_is_one_function_and_one_entry(monkeypatch, no_charts):
    def worst_return(returns):
        """Worst is the lowest return of one period."""
        return np.fmin.reduce(returns.values, axis=-1, initial=np.nan)

    monkeypatch.setitem(MEASURES, "worst_return", Measure(worst_return, "Worst", ".2%", "max"))
    result = backtester.Result(record_of({"A": [0.1, -0.0123, 0.2]}))
    assert result.summary.loc["A", "worst_return"] == -0.0123
    for text in (page_of(result.record).text, result.latex(columns=["worst_return"])):
        assert "1.23" in text
        assert worst_return.__doc__ in text


def test_a_study_shorter_than_one_judged_period_has_a_report():
    record = record_of(market_returns({"A": 1, "B": 2}, (8,)), "daily")
    page = page_of(judged(record, frequency="monthly"))
    assert "cumulative" in page.ids
    assert not {"nan", "nan%", "None"} & set(page.text.split())


def test_heavy_libraries_wait_until_a_chart_is_drawn_and_pyplot_is_never_used():
    code = """
import sys, backtester.report
assert not {"jinja2", "matplotlib", "scipy.stats"} & set(sys.modules)
from tests.analysis.records import record_of
backtester.Result(record_of({"A": [0.1, 0.2]})).figure("cumulative")
assert "matplotlib.pyplot" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)

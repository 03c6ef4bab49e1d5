import subprocess
import sys
from html.parser import HTMLParser

import matplotlib
import numpy as np
import pytest

import backtester
from backtester.analysis import verdict
from backtester.report import notebook_html, render
from backtester.report.charts import CHARTS
from backtester.study.tables import to_csv
from tests.analysis.records import record_of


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
    for wanted in (*verdict(result.record), "at 12 periods a year", result.record.facts.data_hash):
        assert wanted in text


def test_text_stays_text_in_the_page_and_in_a_notebook(result, files):
    facts = result.record.facts
    report, notebook = Page(files["report.html"].decode()), Page(notebook_html(result.record))
    for page in (report, notebook):
        assert "script" not in page.tags
        assert all(text in page.text for text in (facts.name, *facts.strategies))
    assert "<img src=x>" in report.text


def test_a_saved_run_draws_the_same_bytes_whatever_the_users_style(result, files, tmp_path):
    result.save(tmp_path / "run")
    with matplotlib.rc_context({"font.size": 30, "text.usetex": True, "savefig.bbox": "tight"}):
        before = dict(matplotlib.rcParams.copy())
        again = render(backtester.load(tmp_path / "run").record)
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


def test_heavy_libraries_wait_until_a_chart_is_drawn_and_pyplot_is_never_used():
    code = """
import sys, backtester.report
assert not {"matplotlib", "scipy.stats"} & set(sys.modules)
from tests.analysis.records import record_of
backtester.report.figure(record_of({"A": [0.1, 0.2]}), "cumulative")
assert "matplotlib.pyplot" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)

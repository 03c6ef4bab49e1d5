import re
from datetime import date

import pandas as pd
import pytest

import backtester
from backtester import InputError, Result, combine
from backtester.report.latex import CUT
from tests.analysis.records import judged, market_returns, record_of, under_parity, with_metadata


def run(name, seed, scales=None):
    record = record_of(market_returns(scales or {"A": 1, "B": 1.5}, seed=seed))
    return with_metadata(judged(record, versus="B"), name=name)


def parity(record):
    return under_parity(record, {"A": 0.4, "B": 0.1})


US, UK = run("US", 0), run("UK", 1, {"A": 2, "C": 2.5, "B": 3})


def test_each_market_keeps_its_own_figures():
    both = combine({"America": Result(US), "Britain": Result(UK)})
    pd.testing.assert_frame_equal(both.summary.loc["Britain"], Result(UK).summary)
    pd.testing.assert_frame_equal(both.table().loc["Britain"], Result(UK).table())
    wide = both.table(across="market").xs("annual_volatility", axis=1, level=1)
    assert wide.loc["A"].tolist() == pytest.approx(
        [each.books["A"].std() * 12**0.5 for each in (US, UK)]
    )
    assert "C & n/a & n/a & " in both.latex()
    assert "America and Britain together" in both.verdict
    assert "America" in both._repr_html_()


def test_each_objective_has_its_own_table_and_plot():
    every = combine([Result(each) for each in (US, parity(US), run("UK", 1), parity(run("UK", 1)))])
    losses = every.table(columns=["loss"], across="market").xs("loss", axis=1, level=1)
    assert losses.loc["Risk parity", "UK"].tolist() == pytest.approx([0.4, 0.1])
    assert r"Risk parity & Risk gap & Ratio & Risk gap & Ratio \\" in every.latex()
    plots = every.figure().axes
    assert plots[1].lines[0].get_ydata() == pytest.approx([4, 4])
    (alone,) = every.figure(strategies=["B"]).axes[0].lines
    assert alone.get_ydata().tolist() == plots[0].lines[1].get_ydata().tolist()
    variance, risk_parity = every._tables()
    assert "Risk gap" in set(risk_parity.headers) - set(variance.headers)
    assert not any("n/a" in row for row in variance.rows + risk_parity.rows)


def test_the_default_table_puts_across_whatever_lets_it_fit_a_page():
    years = {str(y): (date(y, 1, 1), date(y + 2, 12, 31)) for y in range(2005, 2010)}
    scales = {label: 1 + i / 10 for i, label in enumerate("ABCDEFGH")}
    runs = [judged(run(name, 0, scales), periods=years, versus=None) for name in ("US", "UK")]
    both = combine(map(Result, runs))
    assert CUT not in both.latex()
    assert both.latex() == both.latex(across="period")


def test_notes_that_differ_stand_together_and_name_their_markets():
    weekly = judged(record_of(market_returns({"A": 1, "B": 1.5}), "weekly"), versus="B")
    text = combine({"US": Result(US), "UK": Result(weekly)}).latex()
    assert "from monthly returns (US). Annual, from weekly returns (UK). $" in text
    assert re.search(r"half-year \(US\)\. Ratio is [^.]+ quarter \(UK\)\. ", text)


def test_folders_of_one_name_are_told_apart_and_none_is_replaced(tmp_path, no_charts):
    folders = [tmp_path / "east", tmp_path / "west"]
    for seed, folder in enumerate(folders):
        Result(run("study", seed)).save(folder)
    both = combine(folders)
    both.save(tmp_path / "both")
    assert set(pd.read_csv(tmp_path / "both/table.csv")["market"]) == {"east", "west"}
    assert both.verdict.partition(".")[0] in (tmp_path / "both/report.html").read_text("utf-8")
    with pytest.raises(InputError, match="another study"):
        both.save(folders[0])
    assert len(backtester.load(folders[0]).summary) == 2


@pytest.mark.parametrize(
    ("runs", "cause"),
    [([], "nothing"), ([Result(US), Result(US)], "both called 'US'"), ({"US": 1}, "not a run")],
)
def test_what_cannot_be_combined_is_refused(runs, cause):
    with pytest.raises(InputError, match=cause):
        combine(runs)

"""Which returns are judged: frequencies, stubs, benchmarks and stretches."""

from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest

import backtester
from backtester.analysis import between, horizons, summarize, verdict
from backtester.analysis.report_data import ReportData
from backtester.analysis.returns import ReturnPanel
from backtester.analysis.slicing import one_setting
from backtester.engine.record import TRACKING_ERROR, ObjectiveMetadata
from backtester.errors import InputError
from backtester.study.result import Result
from tests.analysis.records import judged, market_returns, rebalanced, with_metadata


def daily_record(first="2004-12-31", last="2009-12-31", **options):
    closes = pd.bdate_range(first, last)
    returns = market_returns({"A": 0.3, "B": 0.4, "benchmark": 0.35}, (len(closes) - 1,))
    reference = {"benchmark": returns.pop("benchmark"), "risk_free": 1e-4}
    return rebalanced(returns, "daily", reference=reference, closes=closes, **options)


def compounded(table, step):
    return (1 + table).resample(step).prod() - 1


@pytest.mark.parametrize(
    ("first", "last", "whole"),
    [
        ("2004-12-31", "2009-10-30", slice(None)),
        ("2005-01-28", "2009-10-30", slice(1, None)),
        ("2004-12-31", "2009-10-02", slice(-1)),
    ],
)
def test_monthly_figures_leave_out_stubs_and_wealth_keeps_every_day(first, last, whole):
    record = daily_record(first, last)
    daily, monthly = summarize(record), summarize(judged(record, frequency="monthly"))
    months = compounded(record.books, "ME")[whole]
    excess = months.sub(compounded(record.reference["risk_free"], "ME")[whole], axis=0)
    assert monthly["annual_volatility"].tolist() == pytest.approx(list(months.std() * 12**0.5))
    assert monthly["mean_return"].tolist() == pytest.approx(list(months.mean() * 12))
    assert monthly["sharpe"].tolist() == pytest.approx(list(excess.mean() / excess.std() * 12**0.5))
    from_books = ["max_drawdown", "final_wealth", "annual_return", "turnover"]
    assert monthly[from_books].equals(daily[from_books])


def test_volatility_at_each_horizon():
    record = daily_record(last="2009-10-30")
    table = horizons(record)
    for name, step, per_year in [
        ("daily", "B", 252),
        ("weekly", "W-FRI", 52),
        ("monthly", "ME", 12),
    ]:
        expected = compounded(record.books, step).std() * per_year**0.5
        assert table[name].tolist() == pytest.approx(expected.tolist())
    assert list(horizons(rebalanced(market_returns({"A": 1})))) == ["monthly"]


def test_ruin_in_a_stub_is_still_ruin():
    record = judged(daily_record(last="2009-10-02"), frequency="monthly")
    record.books.iloc[-2:, 0] = [-1, np.nan]
    assert summarize(record).loc["A", ["ruined", "in_best_set"]].tolist() == [1, False]


def test_a_study_shorter_than_one_judged_period_gets_a_plain_answer():
    record = judged(daily_record("2005-01-05", "2005-01-20"), frequency="monthly")
    assert "too few to measure risk" in verdict(record)[0]
    assert summarize(record)["annual_volatility"].isna().all()


def test_figures_against_a_benchmark():
    index = np.array([0.02, -0.01, 0.04, -0.03, np.nan])
    own = np.array([0.01, -0.02, 0.02, -0.01, 0.5])
    row = summarize(rebalanced({"A": own}, reference={"benchmark": index})).loc["A"]
    active = (own - index)[:4]
    assert row["tracking_error"] == pytest.approx(active.std(ddof=1) * 12**0.5)
    assert row["information_ratio"] == pytest.approx(12 * active.mean() / row["tracking_error"])
    assert row["beta"] == pytest.approx(np.polyfit(index[:4], own[:4], 1)[0])
    assert row[["up_capture", "down_capture"]].tolist() == pytest.approx([0.5, 0.75])


@pytest.mark.parametrize("active", [False, True])
def test_a_monthly_benchmark_is_compared_by_the_month(active):
    record = daily_record()
    own = record.books["A"]
    by_month = (1 + own).groupby(own.index.to_period("M")).transform("prod") - 1
    lumpy = by_month.where(~own.index.to_period("M").duplicated(keep="last"), 0)
    known = lumpy.to_frame("benchmark")
    record = replace(record, reference=known, books_reference=known)
    record = with_metadata(
        record,
        benchmark_frequency="monthly",
        objective=TRACKING_ERROR if active else ObjectiveMetadata(),
    )
    row = summarize(record).loc["A"]
    assert row[["tracking_error", "beta"]].tolist() == pytest.approx([0, 1], abs=1e-12)
    assert ("tracking error of 0.00%" in verdict(record)[0]) == active


def test_leverage_and_short_share():
    record = rebalanced({"A": [0.01, 0.02]})
    dates = record.rebalances["date"].repeat([3, 1])
    weights = pd.DataFrame({"date": dates, "strategy": "A", "weight": [0.8, 0.5, -0.3, 1]})
    row = summarize(replace(record, weights=weights)).loc["A"]
    assert row[["gross_leverage", "short_share"]].tolist() == pytest.approx([1.3, 0.25])


def test_a_stretch_is_the_study_of_those_returns():
    record = daily_record()
    part = between(record, "2007", 2008)
    assert part.books.equals(record.books.loc["2007":"2008"])
    assert part.metadata.first_rebalance == date(2006, 12, 29)
    assert part.weights["date"].nunique() == 24
    row = summarize(part).loc["A"]
    assert row["final_wealth"] == pytest.approx((1 + part.books["A"]).prod())
    assert row["annual_volatility"] == pytest.approx(part.books["A"].std() * 252**0.5)
    assert summarize(between(record)).equals(summarize(record))
    named = judged(record, periods={"Crisis": (date(2007, 1, 1), date(2008, 12, 31))})
    assert ReportData(named).periods["Crisis"].record.books.equals(part.books)


def test_a_stretch_keeps_the_portfolio_in_force_but_not_its_trade():
    part = between(daily_record(), "2005-01-10", "2005-01-20")
    assert part.weights["date"].tolist() == [pd.Timestamp("2004-12-31")] * 2
    assert summarize(part).loc["A", ["turnover", "gross_leverage"]].tolist() == [0, 1]


def test_a_strategy_ruined_before_a_stretch_has_no_figures_in_it():
    record = rebalanced({"Gone": [-1] + [np.nan] * 35, "A": [0.1, -0.1] * 18})
    row = summarize(between(record, "2006")).loc["Gone"]
    assert row["ruined"] == 1
    assert row[["final_wealth", "max_drawdown", "annual_volatility"]].isna().all()


def test_a_stretch_of_a_sweep_with_draws_saves_and_reopens(tmp_path):
    sweep = {f"n={n}": {"n": n} for n in (1, 2)}
    record = rebalanced(market_returns({"A": 1, "B": 1.2}, (2, 3, 60)), settings=sweep)
    part = Result(between(record, "2006-03", "2008"))
    part.save(tmp_path / "part")
    pd.testing.assert_frame_equal(backtester.load(tmp_path / "part").summary, part.summary)
    alone = summarize(one_setting(part.record, "n=2"))
    pd.testing.assert_frame_equal(alone, part.summary.loc["n=2"])


@pytest.mark.parametrize(
    ("start", "end", "message"),
    [
        ("2009", "2008", "Swap them"),
        ("2015", "2016", "holds 0 returns, and needs two. Choose dates between 2005-01-03 and"),
        ("2008-13", None, "the calendar has no 2008-13"),
        ("crisis", None, "Write 2012-08-31"),
        (pd.NaT, None, "Write 2012-08-31"),
    ],
)
def test_a_wrong_stretch_is_refused(start, end, message):
    with pytest.raises(InputError, match=message):
        between(daily_record(), start, end)


def test_a_stretch_from_the_start_keeps_a_first_trade_that_was_decided_before_it():
    record = daily_record()
    lagged = with_metadata(between(record, "2005-01-04"), name="Decided on 2004-12-31")
    lagged.rebalances.loc[:1, "turnover"] = 1.0
    assert between(lagged, end="2005").rebalances["turnover"].sum() == 2


def test_a_stretch_inside_one_period_of_the_returns_keeps_its_draws():
    sweep = {f"n={n}": {"n": n} for n in (1, 2)}
    record = rebalanced(market_returns({"A": 1}, (2, 3, 40)), "daily", settings=sweep)
    month_ends = record.books.index.get_level_values("date").is_month_end
    record = with_metadata(replace(record, returns=record.books[month_ends]), frequency="monthly")
    part = one_setting(between(record, "2005-01-10", "2005-01-20"), "n=2")
    assert part.returns.empty
    assert horizons(part).loc["A"].isna().tolist() == [False, True, True]


def test_a_month_that_ends_on_a_holiday_is_whole_and_a_stub_is_not():
    closes = pd.bdate_range("2009-12-31", "2010-07-30").drop(pd.Timestamp("2010-05-31"))
    record = rebalanced(market_returns({"A": 1}, (len(closes) - 1,)), "daily", closes=closes)
    record = with_metadata(judged(record, frequency="monthly"), config={"data": {"end": "2010-07"}})
    until_may = with_metadata(record, config={"data": {"end": "2010-05-31"}})
    until_may = replace(until_may, books=record.books[:"2010-05"])
    for part in (until_may, between(record, end="2010-05"), between(record, end="2010-06-15")):
        assert ReturnPanel.of(part).dates[-1] == pd.Timestamp("2010-05-28")

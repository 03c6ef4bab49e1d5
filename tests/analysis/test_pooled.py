import numpy as np
import pandas as pd
import pytest
from scipy import stats

from backtester.analysis import between, comparisons, conclusions, summarize
from backtester.analysis.inference import pooled
from backtester.analysis.inference.cosine import cosine_test
from backtester.analysis.report_data import ReportData
from backtester.engine.record import ObjectiveMetadata
from tests.analysis.records import market_returns, rebalanced, with_metadata


def pooled_comparisons(records):
    return pooled.pooled_comparisons({name: ReportData(each) for name, each in records.items()})


def pooled_verdict(records):
    return conclusions.pooled_verdict({name: ReportData(each) for name, each in records.items()})


def market(scales, seed=0, frequency="monthly", length=120, **options):
    returns = market_returns(scales, (*map(len, options.values()), length), 0.3, seed)
    return rebalanced(returns, frequency, **options)


def test_a_run_counted_again_adds_no_evidence():
    record = market({"A": 1, "B": 1.05, "C": 1.2})
    found = pooled_comparisons(dict.fromkeys(["US", "UK", "EU"], record))
    pd.testing.assert_frame_equal(found.drop(columns="pool"), comparisons(record))


def test_the_gaps_are_averaged_within_each_month_that_any_run_has():
    early = between(market({"A": 1, "B": 1.1}, 1, "daily", 1304), None, 2008)
    late = between(market({"B": 1.02, "C": 1, "A": 1}, 2, "daily", 1304), 2006)

    def gaps(record):
        volatility = ((record.books - record.books.mean()) ** 2).resample("ME").mean() ** 0.5
        return np.log(volatility["A"] / volatility["B"])

    series = pd.concat([gaps(early), gaps(late)], axis=1).mean(axis=1).to_numpy()
    [row] = pooled_comparisons({"Early": early, "Late": late}).itertuples()
    assert len(series) == 60
    assert row.typical_ratio == pytest.approx(np.exp(series.mean()))
    assert np.log(row.ratio_high) == pytest.approx(cosine_test(series, 5).high, rel=0.02)


def test_the_verdict_gives_the_geometric_mean_and_each_runs_leader():
    runs = {"US": market({"A": 1, "B": 2}), "UK": market({"A": 1.1, "B": 1}, 1, "weekly", 400)}
    mean = stats.gmean([summarize(each)["annual_volatility"]["A"] for each in runs.values()])
    [said] = pooled_verdict(runs)
    assert f"A had the least risk: a volatility of {mean:.2%} a year, as the geometric" in said
    assert "In a typical half-year" in said
    assert said.endswith("A led in US; B led in UK.")


def test_only_runs_with_the_same_loss_and_setting_are_pooled():
    sweep = market({"A": 1, "B": 2}, settings={f"n={n}": {"n": n} for n in (1, 2)})
    sharpe = with_metadata(
        market({"A": 1, "B": 2}),
        objective=ObjectiveMetadata(loss="sharpe", loss_label="Sharpe ratio"),
    )
    runs = {"US": sweep, "UK": sweep, "Rich": sharpe, "Plain": market({"A": 1, "B": 2})}
    assert pooled_comparisons(runs)["pool"].tolist() == [f"volatility with N = {n}" for n in (1, 2)]
    assert ["not pooled" in each for each in pooled_verdict(runs)] == [False, False, True, True]
    assert pooled_comparisons({"Rich": sharpe}).empty
    assert "highest Sharpe ratio" in pooled_verdict({"US": sharpe, "UK": sharpe})[0]


def test_the_verdict_says_which_strategies_are_pooled_if_some_are_not():
    both = market({"A": 1, "B": 1.01})
    [said] = pooled_verdict({"US": both, "UK": market({"A": 1, "B": 1.01, "C": 2}, 1)})
    assert "Only A and B are in every run, so only they are pooled." in said
    assert "Only" not in pooled_verdict({"US": both, "UK": both})[0]

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from backtester.analysis import comparisons, summarize, verdict
from backtester.analysis.conclusions import leaders
from backtester.analysis.report_data import ReportData
from backtester.engine.record import TRACKING_ERROR, ObjectiveMetadata
from tests.analysis.records import judged, market_returns, rebalanced, with_metadata

SWEEP = {f"n={n}": {"n": n} for n in (1, 2, 3)}
DAYS = 1304
"""Five years of weekdays, in 60 whole months."""


def text(returns, **options):
    return " ".join(verdict(rebalanced(returns, **options)))


def daily(returns):
    return text({label: values / 5 for label, values in returns.items()}, frequency="daily")


def test_the_verdict_names_the_winner_the_best_set_and_the_margins():
    returns = market_returns({"Wild": 2, "Calm": 1, "Close": 1.02})
    record = rebalanced(returns)
    headline, *best_set, margin = verdict(record)[:4]
    volatility = returns["Calm"].std(ddof=1) * 12**0.5
    assert headline == f"Calm had the least risk: a volatility of {volatility:.2%} a year."
    assert best_set == ["The best may be Calm or Close.", "The tests rule out Wild."]
    row = comparisons(record).set_index(["strategy", "versus"]).loc["Calm", "Close"]
    assert margin == (
        f"In a typical half-year, the volatility of Calm was {row.typical_ratio:.3f} times that of "
        f"Close (95% interval: {row.ratio_low:.3f} to {row.ratio_high:.3f})."
    )


def test_a_worse_strategy_that_stays_in_the_set_is_explained():
    returns = market_returns({"Calm": 1, "Close": 1.03, "Erratic": 1.04}, (DAYS,), noise=0.02)
    returns["Erratic"] *= np.exp(0.3 * np.cos(np.linspace(0, 2 * np.pi, DAYS)))
    said = daily(returns)
    assert "The best may be Calm or Erratic. The tests rule out Close." in said
    assert "Erratic trailed Close, but not steadily enough" in said


def test_one_crisis_makes_the_whole_period_and_the_typical_month_disagree():
    returns = market_returns({"Steady": 1, "Fragile": 0.8}, (DAYS,))
    assert "whole period" not in daily(returns)
    returns["Fragile"][600:620] *= 10
    said = daily(returns)
    assert said.startswith("Steady had the least risk")
    assert "The tests rule out none of them" in said
    assert "; the whole period disagrees, so this gap does not count)" in said
    returns["Wild"] = 3 * returns["Steady"]
    record = rebalanced({label: each / 5 for label, each in returns.items()}, frequency="daily")
    [margin] = (each for each in verdict(judged(record, versus="Wild")) if "interval" in each)
    assert re.search(r"Fragile \([^)]*does not count\) and .* Wild \([^;]*\)\.$", margin)


def test_stale_prices_change_the_ranking_with_the_horizon():
    returns = market_returns({"Fresh": 1, "Stale": 1.25}, (DAYS,))
    assert "horizon" not in daily(returns)
    returns["Stale"] = (returns["Stale"] + np.roll(returns["Stale"], 1)) / 2
    assert "Stale led on daily returns; Fresh led on weekly and monthly" in daily(returns)


def test_a_tracking_study_judges_returns_less_the_benchmarks():
    returns = market_returns({"Calm": 0.5, "Tracker": 1, "Index": 1})
    index = returns.pop("Index")
    record = with_metadata(
        rebalanced(returns, reference={"benchmark": index}), objective=TRACKING_ERROR
    )
    error = np.std(returns["Tracker"] - index, ddof=1) * 12**0.5
    headline, *_ = said = verdict(record)
    assert headline == f"Tracker had the least risk: a tracking error of {error:.2%} a year."
    assert "volatil" not in " ".join(said)
    assert summarize(record)["in_best_set"].tolist() == [False, True]


def test_the_verdict_names_a_test_that_is_not_the_default():
    record = judged(rebalanced(market_returns({"A": 1, "B": 1.5})), test="hac")
    assert verdict(record)[2].startswith("By Ledoit and Wolf's HAC test, the volatility of A was")


@pytest.mark.parametrize(
    ("scales", "noise", "finding"),
    [
        ([1, 1, 1], 0.1, "ranged from"),
        ([1.5, 1, 1], 0.1, "Beyond chance, it did worse with N = 1."),
        ([1, 1, 1], 0, "The settings made no difference to A."),
    ],
)
def test_settings_are_compared_too(scales, noise, finding):
    returns = market_returns({"A": 1}, (3, 120), noise)["A"] * np.c_[scales]
    assert finding in text({"A": returns}, settings=SWEEP)


def test_a_sweep_counts_each_settings_leader_and_ranks_on_no_mean():
    returns = market_returns({"A": 1, "B": 1, "C": 9}, (3, 120))
    returns["B"] *= [[4], [0.8], [0.8]]
    record = rebalanced(returns, settings=SWEEP)
    assert verdict(record) == [
        "B had the least volatility in 2 of 3 settings and A in 1.",
        "In every setting, the tests rule out C.",
    ]
    assert leaders(ReportData(record)).to_numpy().tolist() == [
        ["A", "N = 1", 1, ""],
        ["B", "N = 2; N = 3", 2, ""],
    ]
    assert leaders(ReportData(rebalanced(market_returns({"A": 1})))).empty


def test_a_sweep_counts_a_tie_as_no_win():
    calm = market_returns({"A": 1}, (3, 120))["A"]
    record = rebalanced({"A": calm, "B": calm * [[1], [0.5], [0.5]]}, settings=SWEEP)
    assert verdict(record)[:2] == [
        "B had the least volatility in 2 of 3 settings.",
        "A and B were identical, and tied for the least volatility, in 1 of 3 settings.",
    ]
    assert leaders(ReportData(record)).iloc[0].tolist() == ["A and B", "N = 1", 1, ""]
    assert text({"A": calm, "B": calm}, settings=SWEEP).startswith("A and B were identical")


def test_the_table_of_leaders_names_only_a_key_that_decides_alone():
    sweep = {f"{x}{y}": {"x": x, "y": y} for x in (1, 2) for y in (1, 2)}
    calm = market_returns({"A": 1}, (4, 120))["A"]

    def table(scales):
        found = leaders(
            ReportData(rebalanced({"A": calm, "B": calm * np.c_[scales]}, settings=sweep))
        )
        return found["settings"].tolist()

    assert table([2, 0.5, 2, 0.5]) == ["Y = 1", "Y = 2"]
    assert table([2, 2, 2, 0.5])[1] == "X = 2, Y = 2"
    assert table([2, 2, 2, 2]) == ["All"]


def test_a_sharpe_study_is_led_by_the_highest_ratio():
    returns = market_returns({"Calm": 1, "Rich": 1.3})
    returns["Rich"] += 0.01
    record = with_metadata(
        rebalanced(returns), objective=ObjectiveMetadata(loss="sharpe", loss_label="Sharpe ratio")
    )
    sharpe = summarize(record)["sharpe"]
    headline, ruled_out, margin = verdict(record)
    assert headline == f"Rich had the highest Sharpe ratio: {sharpe['Rich']:.2f}."
    assert ruled_out == "The tests rule out Calm."
    assert f"Rich exceeded Calm's by {sharpe['Rich'] - sharpe['Calm']:.3f}" in margin


def test_a_loss_that_no_code_names_is_judged_from_the_record():
    record = rebalanced(market_returns({"Calm": 1, "Tidy": 1.3}))
    mess = np.exp(np.random.default_rng(0).normal([0, -1], 0.2, (20, 2)))
    table = pd.DataFrame(mess, record.books.index[5::6], ["Calm", "Tidy"])
    losses = table.reset_index().melt("date", var_name="strategy", value_name="loss")
    objective = ObjectiveMetadata(loss="mess", loss_label="messiness")
    record = with_metadata(replace(record, losses=losses), objective=objective)
    headline, ruled_out, margin, *_ = verdict(judged(record, test="hac"))
    assert headline == f"Tidy had the least messiness: {table['Tidy'].mean():.3f}."
    assert ruled_out == "The tests rule out Calm."
    typical = stats.gmean(table["Tidy"] / table["Calm"])
    assert margin.startswith(f"In a typical half-year, the messiness of Tidy was {typical:.3f}")


def test_a_flagged_move_that_matters_ends_the_verdict():
    returns = market_returns({"A": 1, "B": 1.2})
    returns["A"][0] += 0.4
    move = {"date": pd.Timestamp("2005-01-31"), "strategy": "A", "asset": "XYZ", "kind": "spike"}
    flagged = pd.DataFrame([move | {"weight": 0.1, "contribution": 0.4}])
    assert "XYZ" in text(returns, flagged=flagged)


@pytest.mark.parametrize("noise", [0, 1e-11])
def test_one_strategy_under_two_names(noise):
    returns = market_returns({"A": 1})["A"]
    record = rebalanced({"A": returns, "B": returns * (1 + noise)})
    assert verdict(record)[1:] == ["There is no difference between it and B."]
    row = comparisons(record).iloc[0]
    assert row.notna().all()
    assert row[["p_value", "corrected_p_value", "sharpe_p_value"]].tolist() == [1, 1, 1]


def test_a_ruined_strategy_never_wins():
    returns = {"Ruined": [-0.99, -1] + [np.nan] * 8, "Wild": [0.5, -0.3] * 5}
    record = rebalanced(returns)
    assert summarize(record)["annual_volatility"].idxmin() == "Ruined"
    assert verdict(record)[0].startswith("The volatility of Wild was")
    assert verdict(record)[-1] == "Ruined lost all its wealth, so it is not ranked."
    assert comparisons(record).empty


@pytest.mark.parametrize(
    ("returns", "finding"),
    [
        ({"A": [0.1, -1]}, "No strategy survived"),
        ({"A": [0.1], "B": [0.2]}, "too few to measure risk"),
        ({"A": [0.1, 0.2, 0], "B": [0.2, 0.5, 0]}, "too few, or too steady, to test"),
        ({"A": [0.1, 0.2] * 9}, "no other strategy"),
        ({"A": [0.1, 0.2] * 9, "Cash": [0.01] * 18}, "The tests rule out A"),
        ({"A": [0.0] * 18, "B": [0.0] * 18}, "no difference"),
        ({"A": [[0.1, -1], [0.1, 0.1]], "B": [[0, 1], [0, 1]]}, "in 1 of 2 runs"),
    ],
)
def test_degenerate_studies_get_a_plain_answer(returns, finding):
    assert finding in text(returns)
    assert "nan" not in text(returns)


@pytest.mark.parametrize(("frequency", "block"), [("weekly", "quarter"), ("monthly", "half-year")])
def test_the_returns_that_are_shown_are_those_that_are_tested(frequency, block):
    """Stale prices win every month by the day, and lose over longer periods."""
    returns = market_returns({"Fresh": 0.2, "Stale": 0.3}, (DAYS,))
    returns["Stale"] = sum(np.roll(returns["Stale"], lag) for lag in range(3)) / 3
    by_day = rebalanced(returns, "daily")
    assert "The tests rule out Fresh." in verdict(by_day)
    _, ruled_out, margin, _ = verdict(judged(by_day, frequency=frequency))
    assert ruled_out == "The tests rule out Stale."
    assert margin.startswith(f"In a typical {block}, the volatility of Fresh was 0.")


def test_monthly_figures_get_the_test_of_a_monthly_source():
    by_day = rebalanced(market_returns({"A": 0.2, "B": 0.22}, (DAYS,)), "daily")
    months = (1 + by_day.books).resample("ME").prod() - 1
    found = comparisons(judged(by_day, frequency="monthly"))
    expected = comparisons(rebalanced(dict(months.items())))
    same = ["volatility_ratio", "typical_ratio", "share_won"]
    pd.testing.assert_frame_equal(found[same], expected[same])


def test_the_rival_that_rules_a_strategy_out_is_named_unless_it_leads():
    returns = market_returns({"Erratic": 0.85, "Steady": 1, "Close": 1.1}, (DAYS,), noise=0.02)
    returns["Erratic"] *= np.exp(0.5 * np.cos(np.linspace(0, 2 * np.pi, DAYS)))
    assert "The tests rule out Close (beaten by Steady, not by the leader)." in daily(returns)
    twice = {label: np.array([values, values]) / 5 for label, values in returns.items()}
    said = text(twice, frequency="daily", settings=dict(list(SWEEP.items())[:2]))
    assert "rule out Close (beaten in 2 settings by Steady, not by the leader)." in said


def test_the_leader_is_set_against_the_runner_up_and_the_baseline():
    returns = market_returns({"Calm": 1, "Second": 1.3, "Third": 1.5, "Base": 2})
    returns["Third"] *= np.where(np.arange(120) < 6, 6, 0.7)
    record = rebalanced(returns)
    for versus, rivals in [(None, ["Second"]), ("Calm", ["Second"]), ("Base", ["Second", "Base"])]:
        said = " ".join(verdict(judged(record, versus=versus)))
        assert re.findall(r"times that of (\w+)", said) == rivals


def test_a_sweep_too_short_to_test_claims_no_test():
    said = text(market_returns({"A": 1, "B": 2}, (3, 8)), settings=SWEEP)
    assert "too few" in said
    assert "rule out" not in said

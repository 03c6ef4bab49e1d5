import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.fft import dct

from backtester.analysis import comparisons, forecast_scores, sharpe_test, summarize, variance_test
from backtester.analysis.inference.best_set import hochberg
from backtester.analysis.inference.cosine import cosine_test
from backtester.analysis.report_data import ReportData
from backtester.analysis.slicing import one_setting
from tests.analysis import garch
from tests.analysis.records import judged, market_returns, rebalanced

SWEEP = {f"n={n}": {"n": n} for n in (1, 2, 3)}


def width(record):
    row = comparisons(record).iloc[0]
    return np.log(row["ratio_high"] / row["ratio_low"])


@pytest.mark.parametrize(("windows", "degrees"), [(2, 2), (6, 7), (50, 12)])
def test_the_cosine_test_is_students_on_the_discrete_cosine_transform(windows, degrees):
    values = np.random.default_rng(0).normal(0.1, 1, 114)
    level, *swings = dct(values, norm="ortho")[: degrees + 1]
    t = level / np.sqrt(np.mean(np.square(swings)))
    assert cosine_test(values, windows).p_value == pytest.approx(2 * stats.t.sf(abs(t), degrees))


def test_a_study_within_one_window_gets_few_degrees_and_a_wider_error():
    values = np.random.default_rng(0).normal(0.1, 1, 24)
    level, first, second = dct(values, norm="ortho")[:3]
    t = level / np.sqrt((first**2 + second**2 / 2) / 1.5 / 0.3)
    assert cosine_test(values, 0.3).p_value == pytest.approx(2 * stats.t.sf(abs(t), 1.5))


def test_the_ceiling_on_luck_narrows_an_interval_but_not_below_the_swings():
    values = np.random.default_rng(0).normal(0.3, 1, 90) + np.cos(np.linspace(0, np.pi, 90)) / 2
    plain = cosine_test(values, 1.5)
    error = (plain.high - plain.estimate) / stats.t.isf(0.025, 1.5)
    margins = [cosine_test(values, 1.5, most_luck=luck).high - plain.estimate for luck in (0, 0.5)]
    ceiling = np.hypot(0.5, np.diff(values).std() / 180**0.5)
    assert margins == pytest.approx(stats.t.isf(0.025, 12) * np.array([error, ceiling]))
    assert cosine_test(values, 1.5, most_luck=5) == plain


def test_luck_that_lasts_a_window_is_not_taken_for_skill():
    shocks = np.random.default_rng(0).standard_normal((1000, 2, 114 + 35))
    luck = np.lib.stride_tricks.sliding_window_view(shocks[:, 0], 36, axis=1).sum(axis=2) / 6
    gaps = luck + 3 * shocks[:, 1, :114]
    assert 0.03 < np.mean([cosine_test(each, 114 / 36).p_value < 0.05 for each in gaps]) < 0.1
    assert np.mean(stats.ttest_1samp(gaps, 0, axis=1).pvalue < 0.05) > 0.2


@pytest.mark.parametrize(
    ("frequency", "length", "block"),
    [("daily", 1304, "MS"), ("weekly", 261, "QS"), ("monthly", 60, "2QS")],
)
def test_the_typical_ratio_is_the_geometric_mean_over_blocks(frequency, length, block):
    record = rebalanced(market_returns({"A": 1, "B": 1.2}, (length,), noise=0.5), frequency)
    squares = (record.books - record.books.mean()) ** 2
    volatility = squares.resample(block).mean().iloc[: 20 if frequency == "weekly" else None] ** 0.5
    ratios, row = volatility["A"] / volatility["B"], comparisons(record).iloc[0]
    assert row["typical_ratio"] == pytest.approx(stats.gmean(ratios), rel=2e-3)
    assert row["share_won"] == pytest.approx((ratios < 1).mean())
    assert row["ratio_low"] * row["ratio_high"] == pytest.approx(row["typical_ratio"] ** 2)


def test_a_longer_window_or_holding_period_widens_the_interval():
    returns = market_returns({"A": 1, "B": 1.1})
    short, long = (rebalanced(returns, window=(months, "monthly")) for months in (12, 120))
    held = rebalanced(returns, rebalances=short.rebalances[:2])
    assert width(held) == pytest.approx(width(long))
    assert width(long) > 2 * width(short)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(2, 9), st.integers(0, 1000))
def test_intervals_p_values_and_the_best_set_agree(count, seed):
    record = rebalanced(market_returns({str(i): 1 + i / 50 for i in range(count)}, seed=seed))
    table, kept = comparisons(record), summarize(record)["in_best_set"]
    won = table["ratio_high"] < 1
    assert won.equals(table["corrected_p_value"] < 0.05)
    assert set(kept.index[~kept]) == set(table["versus"][won])
    assert kept.any()
    assert (table["corrected_p_value"] >= table["p_value"]).all()
    assert (table["p_value"] == 1).equals(table["typical_ratio"] > 1)


def test_a_given_one_of_six_equals_is_seldom_put_out():
    studies = 0.01 * garch.shared(np.random.default_rng(0), 80, 6, 120, 0.9)
    kept = [
        summarize(rebalanced(dict(zip("ABCDEF", each, strict=True))))["in_best_set"]
        for each in studies
    ]
    assert 0.92 < np.mean(kept) < 0.99


def test_a_copy_of_a_strategy_is_no_further_rival():
    returns = market_returns({"A": 1, "B": 1.1, "C": 1.2, "D": 1.3})
    plain, copied = (
        comparisons(rebalanced(each)) for each in (returns, returns | {"E": returns["D"]})
    )
    assert copied["corrected_p_value"][0] == plain["corrected_p_value"][0] > plain["p_value"][0]


def test_hochberg_on_a_case_worked_on_paper():
    corrected = hochberg(np.array([0.04, np.nan, 0.01, 0.9, 0.03]))
    assert corrected == pytest.approx([0.08, np.nan, 0.04, 0.9, 0.08], nan_ok=True)


def test_sharpe_ratios_differ_as_in_the_summary_and_a_real_gap_is_found():
    returns = market_returns({"A": 1, "B": 1.3})
    record = rebalanced(returns | {"A": returns["A"] + 0.01})
    row, sharpe = comparisons(record).iloc[0], summarize(record)["sharpe"]
    assert row["sharpe_difference"] == pytest.approx(sharpe["A"] - sharpe["B"])
    assert row["sharpe_p_value"] < 0.001


@pytest.mark.parametrize("method", ["hac", "bootstrap"])
def test_ledoit_and_wolfs_tests_can_replace_the_default(method):
    returns = market_returns({"A": 1, "B": 1.04})
    row = comparisons(judged(rebalanced(returns), test=method)).iloc[0]
    ours = row[["volatility_ratio", "ratio_low", "ratio_high", "p_value"]].tolist()
    assert ours == pytest.approx(variance_test(*returns.values(), method=method))
    assert row["sharpe_p_value"] == pytest.approx(sharpe_test(*returns.values(), method=method)[3])


@pytest.mark.parametrize("method", ["typical_month", "hac"])
def test_repeating_a_draw_adds_no_evidence(method):
    once = market_returns({"A": 1, "B": 1.02})
    repeated = {label: np.tile(values, (50, 1)) for label, values in once.items()}
    one, many = (
        comparisons(judged(rebalanced(each), test=method)).select_dtypes("number")
        for each in (once, repeated)
    )
    assert many.to_numpy() == pytest.approx(one.to_numpy())


def test_with_draws_the_ratio_is_that_of_the_summary():
    record = rebalanced(market_returns({"A": 1, "B": 1.3}, (5, 60), noise=1))
    volatility = summarize(record)["annual_volatility"]
    assert comparisons(record)["volatility_ratio"].item() == pytest.approx(
        volatility["A"] / volatility["B"]
    )


def test_each_panel_has_p_values_against_the_chosen_strategy():
    returns = market_returns({"A": 1, "B": 1.02, "C": 2}, (3, 120))
    record = judged(rebalanced(returns, settings=SWEEP), versus="B")
    parts, pairs = {key: ReportData(one_setting(record, key)) for key in SWEEP}, comparisons(record)
    table = pd.concat({key: each.contest.against_versus() for key, each in parts.items()})
    assert pairs["setting"].unique().tolist() == list(SWEEP)
    against = pairs.query("strategy == 'B' and versus == 'C'")["p_value"]
    assert table["p_value"][:, "C"].tolist() == pytest.approx(against.tolist())
    assert table["p_value"][:, "B"].isna().all()
    best = pd.concat(each.summary["in_best_set"] for each in parts.values())
    assert best.tolist() == summarize(record)["in_best_set"].tolist()


def scored(**losses):
    """Each strategy's bias statistic and its two losses' offsets, around shared noise."""
    rng, dates = np.random.default_rng(0), pd.date_range("2004-12-31", periods=120, freq="ME")
    shared, parts = rng.standard_normal(120), []
    for label, (bias, qlike, scale_free) in losses.items():
        noise = shared + 0.1 * rng.standard_normal(120)
        columns = {"bias": bias * np.exp(noise / 10), "qlike": qlike + noise}
        columns |= {"scale_free": scale_free + noise, "date": dates, "strategy": label}
        parts.append(pd.DataFrame(columns))
    returns = market_returns(dict.fromkeys(["1/N", *losses], 1))
    return rebalanced(returns, scores=pd.concat(parts, ignore_index=True))


def test_each_loss_has_its_own_best_set():
    record = scored(Timid=(0.6, 1, 0), Right=(1, 0, 0), Bold=(1.5, 0, 1))
    table, rows = forecast_scores(record), record.scores.query("strategy == 'Bold'")
    assert table.index.tolist() == ["Timid", "Right", "Bold"]
    means = [np.sqrt(np.mean(rows["bias"] ** 2)), rows["qlike"].mean(), rows["scale_free"].mean()]
    assert table.loc["Bold", ["bias", "qlike", "scale_free"]].tolist() == pytest.approx(means)
    assert table["bias_in_best_set"].tolist() == [False, True, False]
    assert table["qlike_in_best_set"].tolist() == [False, True, True]
    assert table["scale_free_in_best_set"].tolist() == [True, True, False]
    against = forecast_scores(judged(record, versus="Timid"))["qlike_p_value"]
    assert (against < 0.001).tolist() == [False, True, True]


def test_scores_are_not_averaged_over_the_settings_of_a_sweep():
    parts = {"n=1": scored(A=(1, 0, 0), B=(1, 1, 0)), "n=2": scored(A=(1, 3, 0), B=(1, 0, 0))}
    scores = pd.concat(each.scores.assign(setting=label) for label, each in parts.items())
    returns, sweep = market_returns({"A": 1, "B": 1}, (2, 120)), {key: SWEEP[key] for key in parts}
    table = forecast_scores(rebalanced(returns, settings=sweep, scores=scores))
    assert table.index[table["qlike_in_best_set"]].tolist() == [("n=1", "A"), ("n=2", "B")]


def test_an_infinite_loss_is_out_and_no_scores_give_no_rows():
    table = forecast_scores(scored(Singular=(np.inf, np.inf, np.nan), Right=(1, 0, 0)))
    assert table.filter(like="in_best_set").to_numpy().tolist() == [[False] * 3, [True] * 3]
    assert forecast_scores(rebalanced(market_returns({"A": 1}))).empty

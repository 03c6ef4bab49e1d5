"""The verdict never contradicts the figures beside it."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import backtester
from backtester.analysis import between, comparisons, summarize, verdict
from backtester.analysis.conclusions import leaders
from backtester.analysis.report_data import ReportData
from backtester.analysis.slicing import one_setting
from backtester.analysis.words import listed
from backtester.engine.record import ObjectiveMetadata
from tests.analysis.records import judged, rebalanced, with_metadata

NAMES = ["Ash", "Birch", "Cedar", "Damson", "Elm"]
LENGTHS = {"daily": (15, 300, 800), "weekly": (5, 160), "monthly": (2, 14, 90)}
HABITS = ("plain", "plain", "crisis", "stale", "copy", "mirror", "ruin", "cash")


def strategy(habit, market, first, rng):
    """Habits that make the whole period, the typical month, the horizons and the draws differ."""
    scale = rng.choice([0.7, 0.95, 1, 1.3], (*first.shape[:-1], 1))
    returns = rng.normal(0, 0.002) + scale * (market + rng.normal(0, 0.002, first.shape))
    when = rng.integers(len(market))
    if habit == "crisis":
        returns[..., when : when + 1 + len(market) // 40] *= 12
    if habit == "stale":
        returns = (returns + np.roll(returns, 1, axis=-1)) / 1.5
    if habit == "ruin":
        lost = returns.reshape(-1, len(market))[-1]
        lost[when], lost[when + 1 :] = -1, np.nan
    return {"copy": first, "mirror": -first, "cash": 0 * first}.get(habit, returns)


def random_study(seed):
    rng = np.random.default_rng(seed)
    frequency, count, draws = rng.choice(list(LENGTHS)), *rng.choice([0, 0, 1, 3], 2)
    market = rng.normal(0, 0.01, rng.choice(LENGTHS[frequency]))
    first = market + rng.normal(0, 0.002, [n for n in (count, draws, len(market)) if n])
    habits = rng.choice(HABITS, rng.integers(1, 5))
    others = [strategy(habit, market, first, rng) for habit in habits]
    returns = dict(zip(NAMES, [first, *others], strict=False))
    record = rebalanced(
        returns,
        frequency,
        window=(rng.choice([3, 60]), "monthly"),
        settings={f"n={n}": {"n": n} for n in range(count)},
        reference={"benchmark": market, "risk_free": np.full(len(market), 1e-4)},
    )
    blocks = record.books.abs().iloc[:: 1 + len(market) // 30] + 0.01
    record = replace(record, losses=blocks.rename_axis(columns="strategy").stack().rename("loss"))
    record = replace(record, losses=record.losses.reset_index())
    loss = rng.choice(["volatility", "volatility", "tracking_error", "sharpe", "other"])
    record = with_metadata(record, objective=ObjectiveMetadata(loss=loss, loss_label=loss))
    record = judged(
        record,
        frequency=rng.choice([frequency, "monthly"]),
        versus=rng.choice([None, *returns]),
        test=rng.choice(["typical_month", "typical_month", "hac", "bootstrap"]),
    )
    dates = record.books.index.unique("date")
    return between(record, dates[len(dates) // 3]) if rng.random() < 0.2 else record


def shown_loss(record, summary):
    """From the summary, or from the record's own table."""
    name = record.metadata.objective.loss
    if name == "other":
        keys = [key for key in ("strategy", "draw") if key in record.losses]
        means = record.losses.groupby(keys)["loss"].mean().groupby("strategy").mean()
        return means.reindex(summary.index)
    column = summary.get("annual_volatility" if name == "volatility" else name, np.nan)
    return pd.Series(-column if name == "sharpe" else column, summary.index)


def named(pattern, said):
    found = re.search(pattern, re.sub(r" \(beaten .+?\)", "", said))
    return set(re.split(", | and | or ", found[1])) - {"none of them"} if found else set()


def check_one_setting(record):
    summary, said = summarize(record), " ".join(verdict(record))
    loss = shown_loss(record, summary)[summary["ruined"] == 0].dropna()
    kept = set(summary.index[summary["in_best_set"].astype(bool)])
    assert not re.search(r"\b(nan|inf)\b", said)
    if loss.empty:
        return None
    [leader] = named(r"^(.+?) had the", said) or named(r"^The .+? of (.+?) was", said)
    assert loss[leader] == pytest.approx(loss.min(), abs=1e-9)
    assert leader in kept
    assert any(
        f"{abs(loss[leader]):{form}}" in verdict(record)[0] for form in (".2%", ".2f", "#.3g")
    )
    assert named(r"The tests rule out (.+?)\.", said) == set(loss.index) - kept
    assert named(r"The best may be (.+?)\.", said) in (set(), kept)
    pairs = comparisons(record)
    beaten = pairs[pairs["corrected_p_value"] < 0.05].groupby("versus")["strategy"].first()
    for name, winner in beaten.items():
        assert (f"{name} (beaten by {winner}," in said) == (winner != leader)
    for pair in pairs.itertuples():
        assert loss[pair.strategy] <= loss[pair.versus] + 1e-9
        assert (pair.versus not in kept) or not pair.corrected_p_value < 0.05
    versus = record.metadata.evaluation.versus or leader
    table = ReportData(judged(record, versus=versus)).contest.against_versus()
    neutral = record.metadata.objective.loss != "sharpe"
    for name, row in table.iterrows():
        if row["p_value"] < 0.1:
            worse = row["tested"] > 1 if neutral else row["tested"] < 0
            assert np.sign(loss[name] - loss[versus]) == (1 if worse else -1)
    for pair in pairs[pairs["sharpe_p_value"] < 0.1].itertuples():
        gap = summary["sharpe"][pair.strategy] - summary["sharpe"][pair.versus]
        assert pair.sharpe_difference == pytest.approx(gap)
    copies = pairs["versus"][pairs["identical"].astype(bool) & (pairs["strategy"] == leader)]
    return listed(sorted([leader, *copies]))


def check(record):
    said = verdict(record)
    assert len([each for each in said if "lost all" not in each]) <= 7
    parts = [one_setting(record, label) for label in record.metadata.settings] or [record]
    if len(parts) == 1:
        return check_one_setting(*parts)
    found = pd.Series(map(check_one_setting, parts))
    assert dict(leaders(ReportData(record))[["leader", "count"]].to_numpy()) == dict(
        found.value_counts()
    )
    kept, text = summarize(record)["in_best_set"].astype(bool).groupby("strategy"), " ".join(said)
    assert named(r"the tests rule out (.+?)\.", text) <= set(kept.any().index[~kept.any()])
    assert named(r"never rule out (.+?)\.", text) <= set(kept.all().index[kept.all()])
    assert named(r"^([^.]+?) had the", text) <= set(found[found.isin(record.books.columns)].mode())
    for tied in set(found.dropna()) - set(record.books.columns):
        assert f"{tied} were identical" in text
    return None


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 10**6))
def test_any_study(seed):
    check(random_study(seed))


@pytest.mark.parametrize("version", [1, 2])
def test_a_reopened_run(version):
    check(backtester.load(Path(__file__).parents[1] / "study" / f"saved_run_v{version}").record)


def test_no_star_is_earned_for_calm_months_beside_a_higher_volatility():
    rival, ours = np.random.default_rng(0).normal(0, 0.01, 2600) * [[1], [0.8]]
    ours[1000:1060] *= 7
    record = judged(rebalanced({"Rival": rival, "Ours": ours}, "daily"), versus="Rival")
    row = comparisons(record).iloc[0]
    assert row["volatility_ratio"] < 1 < row["ratio_low"]
    assert row["p_value"] == 1
    assert check(record) == "Rival"


def test_the_leader_on_the_etfs_is_not_ruled_out(shared):
    config = {
        "data": {"prices": shared / "data" / "evaluation" / "etfs_daily_2007_2025.csv.gz"},
        "window": {"frequency": "daily"},
        "strategies": {"Sample": "sample", "LW": "ledoit_wolf", "QIS": "qis"},
    }
    assert check(backtester.run(config).record) == "LW"


def test_equal_weights_are_ruled_out_under_a_window_of_five_years():
    config = {
        "data": {"sample": "sp500", "end": "2012-08"},
        "universe": {"draws": {"count": 1, "size": 100}},
        "window": {"frequency": "daily", "length": 1260},
        "rebalance": 21,
        "portfolio": {"min_weight": None},
        "strategies": {"1/N": "equal_weight", "Sample": "sample", "LW": "ledoit_wolf"},
    }
    assert "The tests rule out 1/N." in backtester.run(config).verdict

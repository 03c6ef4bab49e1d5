import numpy as np
import pandas as pd
import pytest

import backtester
from tests.markets import ragged_prices, random_prices, run

STRATEGIES = {
    "Daily": {"estimator": "ledoit_wolf", "window": {"frequency": "daily", "length": 60}},
    "Monthly": {"estimator": "sample", "window": {"frequency": "monthly", "length": 5}},
    "MRCD": {"estimator": "mrcd"},
    "Tyler": {"estimator": "tyler", "tune": {"alpha": "auto"}},
    "Pooled": {"estimator": "cauchy", "tune": {"strength": [0.1, 0.6]}, "tuning": "pooled"},
    "Capped": {
        "estimator": "ledoit_wolf",
        "window": {"frequency": "daily", "length": 60},
        "portfolio": {"max_turnover": 0.3, "cost_aversion": 1},
    },
}
CONFIG = {"window": {"length": 24}, "costs": {"trade_bps": 10}}
CUT = pd.Timestamp("2016-03-25")


def until(table, date):
    return table[table["date"] <= date].reset_index(drop=True)


def scrambled(prices):
    rng = np.random.default_rng(1)
    changed = prices.copy()
    later = changed.index > CUT
    changed[later] *= rng.lognormal(0, 0.05, changed[later].shape)
    changed.loc[later, ["A", "C"]] = np.nan
    return changed.assign(AA=changed["B"].where(later))


@pytest.mark.parametrize("universe", [{}, {"draws": {"count": 2, "size": 5}}])
@pytest.mark.parametrize("change", [scrambled, lambda prices: prices[:"2016-04-01"]])
def test_later_data_change_nothing_earlier(change, universe):
    prices = ragged_prices()
    whole = run(prices, STRATEGIES, universe=universe, **CONFIG)
    changed = run(change(prices), STRATEGIES, universe=universe, **CONFIG)
    assert until(whole.rebalances, CUT)["date"].max() == CUT
    for name in ("weights", "rebalances", "validation"):
        ours, theirs = (until(getattr(each.record, name), CUT) for each in (whole, changed))
        pd.testing.assert_frame_equal(ours, theirs, rtol=1e-10)
    ours, theirs = (until(each.returns.reset_index(), CUT) for each in (whole, changed))
    pd.testing.assert_frame_equal(ours, theirs, rtol=1e-10)


@pytest.mark.parametrize("labels", [["Daily", "Tyler"], list(STRATEGIES)])
def test_todays_weights_are_the_backtests(labels):
    prices, strategies = ragged_prices(), {label: STRATEGIES[label] for label in labels}
    today = backtester.weights({"strategies": strategies, **CONFIG}, prices=prices[:CUT], jobs=1)
    expected = run(prices, strategies, **CONFIG).weights.query("date == @CUT")
    pd.testing.assert_frame_equal(today, expected.reset_index(drop=True), rtol=1e-10)


def test_todays_turnover_counts_from_the_latest_rebalance():
    prices = random_prices(400, 6, "B")[:"2016-06-02"]
    config = {"window": {"frequency": "monthly", "length": 8}, "portfolio": {"max_turnover": 0.01}}
    config["strategies"] = {"S": "ledoit_wolf"}
    may, june = (
        backtester.weights(config, prices=prices[:end], jobs=1).set_index("asset")["weight"]
        for end in ("2016-05-31", "2016-06-02")
    )
    drifted = (may * prices.iloc[-1] / prices.loc["2016-05-31"]).dropna()
    assert june.sub(drifted / drifted.sum(), fill_value=0).abs().sum() == pytest.approx(0.01)


def test_column_order_and_the_unit_of_prices_change_nothing():
    prices = ragged_prices()
    other = (prices * np.geomspace(0.01, 1000, 12)).iloc[:, ::-1]
    ours, theirs = (run(each, STRATEGIES, **CONFIG) for each in (prices, other))
    pd.testing.assert_frame_equal(ours.weights, theirs.weights, atol=1e-8)

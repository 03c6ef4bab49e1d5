"""Budgets, fixed weights and a target for volatility."""

import numpy as np
import pandas as pd
import pytest

import backtester
from tests.markets import random_prices, run, wide_weights

DAILY = {"frequency": "daily", "length": 60}
RATE = 2e-4


@pytest.fixture
def prices():
    return random_prices(400, 4, "B")


def with_rate(prices):
    rate = pd.Series(RATE, prices.index, name="RF")
    return {"risk_free": {"source": rate, "holds": "returns", "unit": "decimal"}}


def accounts(prices, weights, borrow=0.0):
    """The daily returns of shares and a bank account, one day at a time."""
    shares, cash, wealth = 0 * prices.iloc[0], 1.0, {}
    for date, quotes in prices[weights.index[0] :].iterrows():
        days = (date - max(wealth)).days if wealth else 0
        fee = borrow * days / 365 * min(cash, 0)
        cash *= 1 + RATE * bool(wealth)
        before_fee = cash + shares @ quotes
        shares, cash = (each * (1 + fee / before_fee) for each in (shares, cash))
        wealth[date] = before_fee + fee
        if date in weights.index:
            shares = weights.loc[date].reindex(quotes.index, fill_value=0) * wealth[date] / quotes
            cash = wealth[date] - shares @ quotes
    return pd.Series(wealth).pct_change()[1:]


@pytest.mark.parametrize("budget", [0.6, 1.5])
def test_cash_earns_the_rate_and_debt_pays_the_fee_too(prices, budget):
    config = {"window": DAILY, "costs": {"borrow_bps": 300}, "data": with_rate(prices)}
    result = run(prices, portfolio={"budget": budget}, **config)
    weights = wide_weights(result)
    pd.testing.assert_frame_equal(weights, budget * wide_weights(run(prices, **config)))
    np.testing.assert_allclose(
        result.daily_returns["LW"], accounts(prices, weights, 0.03), atol=1e-12
    )


def test_fixed_weights_are_restored_and_ignore_the_studys_scale(prices):
    strategies = {"Mix": {"weights": {"a": 0.6, "B": 0.3, "cash": 0.1}}}
    portfolio = {"target_volatility": 0.01, "budget": 0.5, "objective": "risk_parity"}
    result = run(prices, strategies, window=DAILY, portfolio=portfolio, data=with_rate(prices))
    weights = wide_weights(result, "Mix")
    assert len(weights) == 16
    assert (weights == [0.6, 0.3]).all(axis=None)
    np.testing.assert_allclose(result.daily_returns["Mix"], accounts(prices, weights), atol=1e-12)


def test_dated_weights_may_go_to_cash(prices):
    table = pd.DataFrame({"date": ["2015-01-05", "2015-09-30"], "asset": "A", "weight": [0.5, 0]})
    result = run(prices, {"W": {"weights": table}}, window=DAILY, data=with_rate(prices))
    np.testing.assert_allclose(result.daily_returns["W"]["2015-10-01":], RATE)


@pytest.mark.parametrize(
    ("keys", "gross"),
    [
        ({}, 1),
        ({"budget": 0.8}, 0.8),
        ({"max_leverage": 1.2}, 1.2),
        ({"max_leverage": 1.2, "min_weight": None}, 1.2),
    ],
)
def test_the_scale_is_the_target_over_the_unscaled_forecast(prices, keys, gross):
    plain = run(prices, window=DAILY, portfolio=keys)
    forecast, weights = plain.rebalances["forecast_volatility"].to_numpy(), wide_weights(plain)
    target = float(np.median(forecast * gross / weights.abs().sum(axis=1)))
    scaled = run(prices, window=DAILY, portfolio=keys | {"target_volatility": target})
    scale = np.minimum(target / forecast, gross / weights.abs().sum(axis=1))
    pd.testing.assert_frame_equal(wide_weights(scaled), weights.mul(scale, axis=0))
    np.testing.assert_allclose(scaled.rebalances["forecast_volatility"], scale * forecast)


@pytest.mark.parametrize("floor", [0, None])
def test_turnover_and_leverage_are_capped_on_what_is_really_held(prices, floor):
    caps = {"max_turnover": 0.1, "max_leverage": 2, "min_weight": floor}
    result = run(prices, window=DAILY, portfolio=caps | {"target_volatility": 0.3})
    turnover = result.rebalances["turnover"][1:]
    assert turnover.max() == pytest.approx(0.1)
    assert 1.2 < wide_weights(result).abs().sum(axis=1).max() <= 2 + 1e-9
    shown = result.record.exposures.query("limit == 'max_turnover'")
    np.testing.assert_allclose(shown["value"], turnover, atol=1e-9)


def test_todays_scale_is_the_backtests():
    prices = random_prices(900, 4, "B")
    config = {"window": DAILY, "portfolio": {"target_volatility": 0.05, "objective": "hrp"}}
    weights = wide_weights(run(prices, **config))
    config["strategies"] = {"LW": "ledoit_wolf"}
    today = backtester.weights(config, prices=prices[: weights.index[-1]], jobs=1)
    np.testing.assert_allclose(today["weight"], weights.iloc[-1], rtol=1e-10)


def realized_over_target(data, portfolio, **config):
    config |= {"window": {"frequency": "daily"}, "data": data}
    result = run(portfolio=portfolio | {"target_volatility": 0.1, "max_leverage": 10}, **config)
    return result.daily_returns["LW"][252:].std() * np.sqrt(252) / 0.1


@pytest.mark.parametrize("objective", ["variance", "risk_parity"])
def test_stocks_meet_the_target(objective):
    draw = {"draws": {"count": 1, "size": 40}}
    assert (
        0.9
        < realized_over_target({"sample": "sp500"}, {"objective": objective}, universe=draw)
        < 1.1
    )


def test_the_etfs_meet_the_target(shared):
    data = {"prices": shared / "data/evaluation/etfs_daily_2007_2025.csv.gz"}
    assert 0.9 < realized_over_target(data, {"objective": "risk_parity"}) < 1.1

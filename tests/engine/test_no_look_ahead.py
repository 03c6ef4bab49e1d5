import numpy as np
import pandas as pd
import pytest

import backtester
from tests.markets import ragged_prices, random_prices, run


class Nosy:
    """Its estimate depends on all that it can reach: context, its own state and its class's."""

    recursive = True
    latest = pd.Timestamp.min

    def __init__(self, memory=0.5):
        self.memory = memory

    def fit(self, X, context):
        Nosy.latest = max(Nosy.latest, context.dates[-1])
        known = [context.benchmark, context.factors, context.market_caps]
        self.level = sum(np.nansum(np.sin(each)) for each in known if each is not None)
        if context.previous:
            self.level += self.memory * context.previous.level
        tilt = np.sin((self.level + Nosy.latest.toordinal()) * np.arange(X.shape[1]))
        self.covariance_ = np.diag(2 + tilt)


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


def study(prices, folder, leaves_index, **config):
    """Everything that a study can be given follows from the prices, and so changes with them."""
    Nosy.latest = pd.Timestamp.min
    spells = [f"{a},2015-01-01,{leaves_index if a == 'B' else ''}" for a in prices]
    (folder / "members.csv").write_text("\n".join(["ticker,start_date,end_date", *spells]))
    moves = prices[["A", "B"]].ffill().pct_change()[1:]
    data = {
        "delisting_return": -0.3,
        "market_caps": 1e6 * prices.assign(D=10 * prices["D"]),
        "benchmark": prices["B"],
    }
    config["data"] = data | {"factors": moves.set_axis(["F", "G"], axis=1)}
    config["universe"] = config["universe"] | {"membership": folder / "members.csv"}
    nosy = {"Nosy": Nosy, "Nosy, tuned": {"estimator": Nosy, "tune": {"memory": [0.2, 0.7]}}}
    config |= CONFIG | {"strategies": STRATEGIES | nosy, "execution_lag": 2}
    return backtester.run(config, prices=prices, jobs=1, cache=folder)


@pytest.mark.parametrize("universe", [{"largest": 4}, {"draws": {"count": 2, "size": 7}}])
@pytest.mark.parametrize("change", [scrambled, lambda prices: prices[:"2016-04-01"]])
def test_later_data_change_nothing_earlier(change, universe, tmp_path):
    prices = ragged_prices()
    prices.loc["2016-02-01":"2016-04-15", "D"] = np.nan
    whole = study(prices, tmp_path, "", universe=universe)
    if change is scrambled:
        prices.loc["2016-02-01":, "D"] = np.nan
        (tmp_path := tmp_path / "another cache").mkdir()
    changed = study(change(prices), tmp_path, "2016-03-29", universe=universe)
    assert until(whole.rebalances, CUT)["date"].max() == CUT
    assert until(whole.record.events, CUT)["kind"].eq("ended").any()
    for name in ("weights", "rebalances", "validation", "exposures"):
        ours, theirs = (until(getattr(each.record, name), CUT) for each in (whole, changed))
        # With the lag, the last two orders trade or are held after the cut.
        outcomes = ours.columns.intersection(["turnover", "cost", "realized_volatility"])
        for table in (ours, theirs):
            table.loc[table["date"] >= "2016-02-26", outcomes] = 0
        pd.testing.assert_frame_equal(ours, theirs, rtol=1e-10)
    ours, theirs = (until(each.daily_returns.reset_index(), CUT) for each in (whole, changed))
    pd.testing.assert_frame_equal(ours, theirs, rtol=1e-10)


def test_todays_forecast_is_the_backtests(caplog):
    prices, config = random_prices(900, 8, "B"), CONFIG | {"strategies": {"LW": "ledoit_wolf"}}
    expected = backtester.run(config, prices=prices).rebalances.iloc[-1]
    backtester.weights(config, prices=prices[: expected["date"]])
    assert f"forecast volatility is {expected['forecast_volatility']:.1%}" in caplog.text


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


def tilted(covariance, context):
    return np.exp(context.characteristics["alpha"].fillna(0)) / np.diag(covariance)


@pytest.mark.parametrize(
    "portfolio",
    [
        {"objective": "risk_parity", "target_volatility": 0.1, "max_leverage": 2},
        {"objective": "diversification", "target_volatility": 0.1, "max_turnover": 0.4},
        {"objective": "hrp", "groups": {"members": "half", "max_weight": 0.9}},
        {"objective": tilted, "budget": 0.9},
        *({"objective": "sharpe", "signal": name} for name in ("mean", "momentum", "alpha")),
        *({"min_return": "top_quintile", "signal": name} for name in ("mean", "momentum", "alpha")),
    ],
    ids=lambda keys: "-".join(getattr(each, "__name__", str(each)) for each in keys.values())[:30],
)
def test_no_objective_or_signal_sees_ahead(portfolio):
    def known_by_the_cut(prices):
        alpha = prices.ffill().pct_change(5)[5:]
        half = alpha.rank(axis=1, method="first").le(4).map({True: "low", False: "high"}.get)
        rate = (0.002 * prices["B"] / prices["B"].iloc[0] / 21).rename("RF")
        data = {
            "characteristics": {"alpha": alpha, "half": half},
            "risk_free": {"source": rate, "holds": "returns", "unit": "decimal"},
        }
        strategies = {"T": {"estimator": "tyler", "tune": {"strength": [0.1, 0.6]}}}
        record = run(prices, strategies, data=data, portfolio=portfolio, **CONFIG).record
        tables = (record.weights, record.validation, record.books.reset_index())
        return [until(table, CUT) for table in tables]

    prices = ragged_prices(rows=420)
    for ours, theirs in zip(*map(known_by_the_cut, (prices, scrambled(prices))), strict=True):
        assert len(ours) >= 3
        pd.testing.assert_frame_equal(ours, theirs, rtol=1e-10)

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from sklearn.covariance import ledoit_wolf

import backtester
from backtester.errors import InputError, NumericalError
from tests.engine import twins
from tests.markets import ragged_prices, random_prices, run, wide_weights

EQUAL = {"1/N": "equal_weight"}


def events(result, kind):
    found = result.record.events.query("kind == @kind")
    return list(zip(found["asset"], found["date"], strict=True))


def test_the_sample_gives_the_figures_of_a_separate_implementation():
    config = {
        "strategies": EQUAL | {"LW": "ledoit_wolf"},
        "data": {"sample": "sp500", "end": "2012-08-31"},
        "window": {"frequency": "monthly", "length": 36},
        "portfolio": {"max_weight": 0.05},
    }
    result = run(**config, evaluation={"frequency": "monthly"})
    assert (len(result.returns), len(result.daily_returns)) == (114, 2396)
    assert result.returns.index[0] == pd.Timestamp("2003-03-31")
    # That implementation keeps a stock whose price stands still, and the sample has a few.
    np.testing.assert_allclose((1 + result.returns).prod(), [3.57377, 2.23982], rtol=1e-2)
    np.testing.assert_allclose(result.summary["annual_volatility"], [0.18881, 0.11985], atol=1e-4)
    assert result.summary.loc["LW", "max_drawdown"] == pytest.approx(0.495, abs=1e-3)
    np.testing.assert_allclose(
        run(**config).summary["annual_volatility"], [0.239, 0.161], atol=1e-3
    )


@settings(max_examples=8)
@example(267, 0)
@given(st.integers(0, 10**6), st.integers(0, 3))
def test_a_ragged_market_matches_the_twin(seed, lag):
    def weigh(window):
        weights = np.linalg.solve(ledoit_wolf(window)[0], np.ones(window.shape[1]))
        return weights / weights.sum()

    prices = ragged_prices(seed)
    holes = np.random.default_rng(seed).random(prices.shape) < 0.1
    prices = prices.mask(holes & (np.arange(12) > 5))
    result = run(
        prices,
        data={"delisting_return": -0.3},
        window={"length": 20},
        execution_lag=lag,
        portfolio={"min_weight": None},
        costs={"trade_bps": 25},
    )
    targets, weeks = twins.decisions(prices, 20, weigh)
    expected = twins.count_shares(prices[: weeks[-1]], targets, lag, 0.0025, -0.3)
    assert result.daily_returns.index.tolist() == expected.index.tolist()
    np.testing.assert_allclose(result.daily_returns["LW"], expected, atol=1e-10)
    weekly = (1 + expected).groupby(expected.index.to_period("W-FRI")).prod() - 1
    assert result.returns.index.tolist() == weeks[-len(weekly) :]
    np.testing.assert_allclose(result.returns["LW"], weekly, atol=1e-10)
    assert events(result, "order_waited")


def test_an_exchange_that_is_shut_over_a_rebalance_does_not_escape_its_fall():
    prices = random_prices(300, 4, "B")
    prices.loc["2015-10-22":"2015-11-03", "A"] = np.nan
    fallen = prices.copy()
    fallen.loc["2015-11-04":, "A"] *= 0.5
    calm, hit = (run(each, EQUAL, window={"length": 20}) for each in (prices, fallen))
    assert events(hit, "forced_sale")[0] == ("A", pd.Timestamp("2015-10-30"))
    gap = (hit.daily_returns - calm.daily_returns)["1/N"]
    assert gap["2015-11-04"] == pytest.approx(-0.125, abs=0.015)
    assert not gap[:"2015-11-03"].any()


def test_a_stock_that_has_stopped_trading_is_not_bought():
    prices = random_prices(300, 4, "B")
    prices.loc["2015-05-28":, "A"] = np.nan
    config = {"window": {"length": 20}, "data": {"delisting_return": -0.9}}
    result = run(prices, EQUAL, **config)
    assert result.rebalances[["date", "turnover"]].iloc[0].tolist() == [
        pd.Timestamp("2015-05-29"),
        0.75,
    ]
    assert result.daily_returns.min().item() > -0.1
    assert events(result, "order_lapsed") == [("A", pd.Timestamp("2015-06-18"))]


def test_rebalancing_in_chosen_months():
    dates = run(random_prices(700, 4, "B"), window={"length": 20}, rebalance={"months": [5, 11]})
    fridays = ["2015-05-29", "2015-11-27", "2016-05-27", "2016-11-25", "2017-05-26"]
    assert dates.rebalances["date"].tolist() == pd.to_datetime(fridays).tolist()


@pytest.mark.parametrize(
    "config",
    [{}, {"window": {"frequency": "monthly"}, "rebalance": "weekly"}],
)
def test_a_coarser_window_is_counted_back_from_the_decision(config):
    seen = {}

    class Watcher:
        def fit(self, X, context):
            seen[context.dates[-1]] = X[:, 0]
            self.covariance_ = np.eye(X.shape[1])

    prices = random_prices(400, 3, "B")
    entry = {"estimator": Watcher, "window": {"frequency": "monthly", "length": 4}}
    result = run(prices, {"W": entry}, **config)
    assert list(seen) == result.rebalances["date"].tolist()
    closes = ["2015-04-24", "2015-05-25", "2015-06-25", "2015-07-24", "2015-08-25", "2015-09-25"]
    np.testing.assert_allclose(seen[pd.Timestamp(closes[-1])], prices["A"][closes].pct_change()[2:])
    total = (1 + result.daily_returns).prod()
    np.testing.assert_allclose((1 + result.returns).prod(), total)


def test_a_blank_return_is_a_missing_quote():
    prices = random_prices(400, 5, "B")
    prices.iloc[5::17, :2] = np.nan
    config = {"window": {"frequency": "daily", "length": 60}}
    ours = run(None, returns=backtester.read_returns(prices=prices), **config)
    pd.testing.assert_frame_equal(ours.daily_returns, run(prices, **config).daily_returns)


def test_a_gap_an_ending_and_an_index_exit(tmp_path):
    prices = random_prices(400, 5, "B")
    whole = run(prices, EQUAL, window={"length": 20})
    prices.loc["2015-09-08":"2015-09-11", "A"] = np.nan
    prices.loc["2015-11-10":, "B"] = np.nan
    spells = [f"{a},2015-01-01,{'2016-02-10' if a == 'C' else ''}" for a in prices]
    members = tmp_path / "members.csv"
    members.write_text("\n".join(["ticker,start_date,end_date", *spells]))
    result = run(prices, EQUAL, window={"length": 20}, universe={"membership": members})

    before = slice(None, "2015-10-30")
    assert (1 + result.returns[before]).prod().item() == pytest.approx(
        (1 + whole.returns[before]).prod().item()
    )
    assert events(result, "gap") == [("A", pd.Timestamp("2015-09-08"))]
    assert events(result, "ended") == [("B", pd.Timestamp("2015-12-01"))]
    assert events(result, "forced_sale") == [("B", pd.Timestamp("2015-11-27"))]
    assert events(result, "left_index") == [("C", pd.Timestamp("2016-02-26"))]
    assert wide_weights(result, "1/N").iloc[-1].to_dict() == pytest.approx(
        {"A": 1 / 3, "B": 0, "C": 0, "D": 1 / 3, "E": 1 / 3}
    )


def test_the_study_starts_when_the_membership_does(tmp_path):
    members = tmp_path / "members.csv"
    members.write_text("ticker,start_date,end_date\nA,2017-06-05,\nB,2017-06-05,")
    result = run(random_prices(), universe={"membership": members})
    assert result.weights["date"].min() == pd.Timestamp("2017-06-30")


def test_a_late_listing_waits_for_its_history_and_shortens_nobody_elses():
    prices = random_prices(200, 5)
    prices.iloc[:80, 4] = np.nan
    weights = wide_weights(run(prices, EQUAL, window={"length": 52}, rebalance=1), "1/N")
    assert weights.index[0] == prices.index[52]
    assert weights["E"].ne(0).idxmax() == prices.index[132]


def test_the_calmest_asset_ends():
    prices = random_prices(200, 5)
    prices["A"] = prices["A"] ** 0.2
    surviving = wide_weights(run(prices, window={"length": 52}))
    prices.iloc[120:, 0] = np.nan
    weights = wide_weights(run(prices, window={"length": 52}))
    end = prices.index[119]
    pd.testing.assert_frame_equal(weights[:end], surviving[:end])
    assert weights.loc[:end, "A"].iloc[-1] > 0.3
    assert not weights.loc[prices.index[120] :, "A"].any()


def two_assets(*later):
    rows = [[0.01, 0.02], [0.02, -0.01], [-0.01, 0.01], *later]
    return pd.DataFrame(rows, pd.date_range("2020-01-31", periods=len(rows), freq="ME"), ["A", "B"])


def test_costs_follow_drifted_weights_and_are_charged_once():
    returns = two_assets([0.1, -0.1], [0.01, 0.01])
    result = run(None, EQUAL, returns, window={"length": 3}, costs={"trade_bps": 10})
    assert result.rebalances["turnover"].tolist() == pytest.approx([1, 0.1])
    assert result.rebalances["cost"].tolist() == pytest.approx([1e-3, 1e-4])
    assert result.returns["1/N"].tolist() == pytest.approx([-1e-3, 0.9999 * 1.01 - 1])


SHORT_B = {"min_weight": None, "bounds": {"B": [-0.5, -0.5]}}


def test_shorts_pay_the_borrow_fee():
    returns = two_assets([0.0, 0.2], [0.1, 0.1])
    config = {"window": {"length": 3}, "rebalance": 2, "portfolio": SHORT_B}
    result = run(None, EQUAL, returns, costs={"borrow_bps": 1200}, **config)
    assert result.returns["1/N"].tolist() == pytest.approx([-0.1 - 0.005, 0.1 - 0.01 * 0.6 / 0.9])


@pytest.mark.parametrize("mandate", [{}, {"max_turnover": 1}])
def test_ruin(mandate):
    returns = two_assets([0.01, 0.02], [0.0, 2.5], [0.01, 0.01], [0.01, 0.02])
    result = run(None, EQUAL, returns, window={"length": 3}, portfolio=SHORT_B | mandate)
    np.testing.assert_allclose(result.returns["1/N"], [0.005, -1, np.nan, np.nan])
    assert len(result.rebalances) == 2
    assert events(result, "ruined") == [("", returns.index[4])]


@pytest.mark.parametrize("resumes", [False, True])
@pytest.mark.parametrize(
    ("last_quote", "booked"), [("2015-11-04", "2015-11-26"), ("2015-11-30", "2015-12-22")]
)
def test_a_delisting_return_is_booked_once_when_the_gap_has_grown_too_long(
    last_quote, booked, resumes
):
    prices = random_prices(400, 4, "B")
    silent = (prices.index > last_quote) & (prices.index < ("2016-03" if resumes else "2020"))
    prices.loc[silent, "B"] = np.nan
    config = {"window": {"frequency": "monthly", "length": 4}}
    plain = run(prices, EQUAL, **config).daily_returns["1/N"]
    hit = run(prices, EQUAL, data={"delisting_return": -0.4}, **config).daily_returns["1/N"]
    changed = (hit - plain)[(hit - plain).abs() > 0.02]
    assert changed.index.tolist() == [pd.Timestamp(booked)]
    assert changed.item() == pytest.approx(-0.1, abs=0.015)
    assert hit[:booked][:-1].equals(plain[:booked][:-1])


def test_minus_one_ends_an_asset_with_no_further_return():
    returns = random_prices(30, 4, "ME").pct_change()[1:]
    returns.iloc[10, 0], returns.iloc[11:, 0] = -1, np.nan
    result = run(None, EQUAL, returns, window={"length": 6}, data={"delisting_return": -0.5})
    assert result.returns.loc[returns.index[10]].item() == pytest.approx(returns.iloc[10].sum() / 4)
    assert result.returns.iloc[5].item() == pytest.approx(returns.iloc[11].mean())
    assert not wide_weights(result, "1/N").loc[returns.index[10] :, "A"].any()


def test_the_borrow_fee_of_a_month_accrues_over_its_days():
    prices = random_prices(200, 2, "B")
    config = {"window": {"frequency": "monthly", "length": 3}, "portfolio": SHORT_B}
    free, paid = (run(prices, EQUAL, costs={"borrow_bps": bps}, **config) for bps in (0, 1200))
    np.testing.assert_allclose(free.returns - paid.returns, 0.01 * 0.5)
    fees = (free.daily_returns - paid.daily_returns)["1/N"]
    assert fees.between(0, 0.001).all()
    assert fees.iloc[0] == pytest.approx(0.005 / len(fees[: free.returns.index[0]]))


def test_exported_weights_reproduce_the_returns():
    prices = random_prices(100, 6, "ME")
    result = run(prices, window={"length": 36}, rebalance="yearly")
    weights = wide_weights(result)
    assert set(weights.index.month) == {12}
    for date, target in weights.iterrows():
        value = (prices[date:][:13] / prices.loc[date])[target.index] @ target
        np.testing.assert_allclose(value.pct_change()[1:], result.returns["LW"][value.index[1:]])


def test_estimators_see_log_returns_if_asked_and_wealth_does_not():
    prices = random_prices(40, 4)
    config = {"window": {"length": 38, "returns": "log"}, "portfolio": {"min_weight": None}}
    result = run(prices, {"S": "sample"}, rebalance=1, **config)
    weights = np.linalg.solve(np.log(prices[:-1]).diff().cov(), np.ones(4))
    expected = prices.pct_change().iloc[-1] @ weights / weights.sum()
    assert result.returns["S"].item() == pytest.approx(expected)


def test_a_failed_fit_stops_the_run_and_says_where():
    class Fragile:
        def fit(self, rows):
            if np.isclose(rows[-1, 0], fatal):
                raise ZeroDivisionError("oops")
            self.covariance_ = np.cov(rows.T)

    prices = random_prices(41, 4)
    fatal = prices.pct_change().iloc[26, 0]
    with pytest.raises(
        NumericalError, match=f"'Mine' on {prices.index[26]:%Y-%m-%d}: test_rules.py, line .*oops"
    ):
        run(prices, {"Mine": Fragile()}, window={"length": 20}, rebalance=1)


def test_a_singular_covariance_is_reported():
    result = run(random_prices(40, 25), {"S": "sample", "LW": "ledoit_wolf"}, window={"length": 20})
    assert result.rebalances.groupby("strategy")["singular"].mean().to_dict() == {"S": 1, "LW": 0}


@pytest.mark.parametrize("estimator", ["sample", "ledoit_wolf", "mrcd", "tyler", "cauchy"])
def test_constant_identical_and_stale_columns_and_a_still_day(estimator):
    returns = random_prices(61, 8).pct_change()[1:]
    returns["A"], returns["B"] = 0.0, returns["C"]
    returns.loc[np.arange(60) % 10 < 7, "D"] = 0.0
    returns.iloc[30] = 0.0
    weights = wide_weights(run(None, {"LW": estimator}, returns, window={"length": 40}))
    assert not {"A", "D"} & set(weights)
    np.testing.assert_allclose(weights.sum(axis=1), 1)
    np.testing.assert_allclose(weights.get("B", 0), weights.get("C", 0), atol=1e-6)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"window": {"length": 300}}, "needs 300 weekly returns.* hold 199"),
        ({"window": {"length": 199}}, "before any weekly return follows"),
        ({"window": {"frequency": "daily"}}, "weekly, too coarse for a daily window"),
        ({"evaluation": {"frequency": "daily"}}, "too coarse for a daily evaluation"),
        ({"evaluation": {"start": 2030}}, "last rebalance is on 2018"),
        ({"evaluation": {"versus": "lw"}}, "Did you mean 'LW'"),
        ({"universe": {"largest": 3}}, "Set data.market_caps"),
        ({"rebalance": {"months": [13]}}, "less than or equal to 12"),
        ({"universe": {"tickers": ["A"]}}, "one asset"),
        ({"universe": {"draws": {"count": 2, "size": 9}}}, "only 5 assets"),
        ({"portfolio": {"max_weight": 0.1}}, "5 assets × 0.1 = 0.5"),
        ({"portfolio": {"cost_aversion": 1}}, "costs.trade_bps"),
        ({"portfolio": {"bounds": {"AA": [0, 0.1]}}}, "Did you mean 'A'"),
        ({"portfolio": {"min_weight": 0.2, "max_weight": 0.1}}, "above max_weight"),
        ({"portfolio": {"objective": "risk_party"}}, "Did you mean 'risk_parity'"),
        ({"portfolio": {"objective": "risk_parity", "max_assets": 3}}, "holds every asset"),
        ({"portfolio": {"objective": "sharpe", "cost_aversion": 1}}, "no unit in which"),
        ({"portfolio": {"objective": "sharpe", "signal": "momentun"}}, "Did you mean 'momentum'"),
        ({"portfolio": {"signal": "momentum"}}, "no strategy uses it"),
        ({"portfolio": {"risk_budgets": {"A": 0.5}}}, "no strategy uses them"),
        ({"portfolio": {"objective": "risk_parity", "risk_budgets": {"A": 0.6, "B": 0.6}}}, "1.2"),
        ({"portfolio": {"target_volatility": 0.1, "max_active_weight": 0.1}}, "no meaning"),
        ({"portfolio": {"target_volatility": 10}}, "Write 10% as 0.1"),
        ({"portfolio": {"budget": 98}}, "Write 98% as 0.98"),
        ({"portfolio": {"budget": 1.5, "max_leverage": 1.2}}, "above max_leverage"),
        ({"portfolio": {"min_return": 0.9}}, "on 2016-12-30: min_return asks for 90"),
    ],
)
def test_impossible_studies_are_refused(config, message):
    with pytest.raises(InputError, match=message):
        run(random_prices(), **config)


def test_a_universe_that_shrinks_is_refused_with_its_date_before_any_fit(monkeypatch):
    monkeypatch.delattr(backtester.estimators.LedoitWolf, "estimate")
    prices = random_prices()
    prices.iloc[150:, :2] = np.nan
    with pytest.raises(InputError, match=f"{prices.index[150]:%Y-%m-%d}.*3 assets × 0.3"):
        run(prices, portfolio={"max_weight": 0.3}, rebalance=1)


def test_a_universe_that_starts_too_small_suggests_a_start_that_works():
    prices = random_prices()
    prices.iloc[:30, :2] = np.nan
    config = {"portfolio": {"max_weight": 0.3}, "rebalance": 1}
    with pytest.raises(InputError, match=f"evaluation.start to {prices.index[134]:%Y-%m-%d}"):
        run(prices, **config)
    assert (
        run(prices, evaluation={"start": prices.index[134]}, **config).rebalances["assets"][0] == 5
    )


@pytest.mark.parametrize("rebalance", ["monthly", 5])
def test_a_later_start_changes_no_portfolio(rebalance):
    prices = ragged_prices()
    config = {"window": {"length": 20}, "rebalance": rebalance}
    config["universe"] = {"draws": {"count": 3, "size": 5}}
    whole, later = run(prices, **config), run(prices, evaluation={"start": 2016}, **config)
    expected = whole.weights.query("date >= '2016'").reset_index(drop=True)
    pd.testing.assert_frame_equal(later.weights, expected)


def test_the_largest_are_exactly_so_many_of_those_that_can_be_bought():
    prices = random_prices(120, 8)
    caps = prices * np.arange(1, 9) ** 0.1
    prices.iloc[70:, 7] = np.nan
    config = {"data": {"market_caps": caps}, "window": {"length": 20}}
    weights = run(prices, EQUAL, sweep={"universe.largest": [2, 5]}, **config).weights
    for (setting, date), held in weights.groupby(["setting", "date"])["asset"]:
        ranked = caps.loc[date].where(prices.loc[date].notna())
        assert set(held) == set(ranked.nlargest(int(setting[-1])).index)
    with pytest.raises(InputError, match=r"only 7 assets of 8 .* universe.largest needs 8"):
        run(prices, EQUAL, universe={"largest": 8}, **config)


@pytest.mark.parametrize(
    ("frequency", "length", "rebalance", "wealth"),
    [
        ("daily", 60, "monthly", [0.72083620819, 0.6460425207, 0.67002173974]),
        ("weekly", 30, 5, [0.78502331664, 0.83199227936, 1.01362505005]),
        ("monthly", 14, "quarterly", [0.92859551133, 0.69533621636, 0.50964566778]),
    ],
)
def test_where_no_quote_is_missing_wealth_is_that_of_release_0_1_0(
    frequency, length, rebalance, wealth
):
    rng = np.random.default_rng(0)
    dates = pd.bdate_range("2015-01-01", periods=700).delete(rng.choice(700, 20, replace=False))
    moves = rng.standard_t(5, (680, 1)) + rng.standard_t(5, (680, 10)) * rng.uniform(0.5, 2, 10)
    prices = pd.DataFrame(50 * np.cumprod(1 + 0.01 * moves, axis=0), dates, list("ABCDEFGHIJ"))
    capped = {"estimator": "sample", "portfolio": {"max_turnover": 0.3, "cost_aversion": 1}}
    result = run(
        strategies=EQUAL | {"LW": "ledoit_wolf", "Capped": capped},
        **{"returns": prices.pct_change()[1:]} if rebalance == 5 else {"prices": prices},
        window={"frequency": frequency, "length": length},
        rebalance=rebalance,
        portfolio={"min_weight": None},
        costs={"trade_bps": 20, "borrow_bps": 300},
    )
    np.testing.assert_allclose((1 + result.returns).prod(), wealth, rtol=1e-9)


def test_an_asset_that_ended_and_came_back_waits_for_a_full_window():
    prices = random_prices(500, 3, "B")
    prices.loc["2015-09-14":"2015-10-23", "A"] = np.nan
    held = wide_weights(run(prices, EQUAL, window={"frequency": "monthly", "length": 4}), "1/N")
    assert held["A"]["2015-09":].ne(0).idxmax() == pd.Timestamp("2016-02-29")

import io

import numpy as np
import pandas as pd
import pytest

import backtester
from backtester.errors import InputError
from tests.markets import random_prices
from tests.study.commands import backtester as command

PRICES = random_prices(600, 8, "B")[:"2017-03-15"]
CONFIG = {
    "window": {"length": 30},
    "portfolio": {"max_weight": 0.3, "max_turnover": 0.1},
    "costs": {"trade_bps": 10},
    "strategies": {
        "LW": {"estimator": "tyler", "tune": {"strength": [0.1, 0.5]}, "tuning": "pooled"}
    },
}
FREE = CONFIG | {"portfolio": {}, "strategies": {"1/N": "equal_weight"}}


def trades(holdings, config=CONFIG, prices=PRICES, **more):
    return backtester.trades(config, holdings, prices=prices, **more).set_index("asset")


def test_the_backtests_own_holdings_give_what_weights_gives(caplog):
    last = backtester.run(CONFIG, prices=PRICES).weights.query("date == date.max()")
    drifted = last.set_index("asset")["weight"] * PRICES.iloc[-1] / PRICES.loc[last["date"].max()]
    expected = backtester.weights(CONFIG, prices=PRICES).set_index("asset")["weight"]
    forecast = caplog.text.split("forecast volatility is ")[1].split()[0]
    target = trades((drifted / drifted.sum()).dropna())["target"]
    np.testing.assert_allclose(target[target != 0], expected, atol=1e-12)
    assert f"to {forecast} a year" in caplog.text


def test_the_cap_on_turnover_counts_from_the_real_holdings_and_their_forced_sales(caplog):
    prices = PRICES.assign(H=PRICES["H"].mask(PRICES.index < "2017"))
    table = trades(dict.fromkeys("ABCDEF", 0.16) | {"H": 0.01, "GONE": 0.02}, prices=prices)
    assert table["trade"].abs().sum() == pytest.approx(0.1)
    assert table["target"].sum() == pytest.approx(1)
    assert table.loc[["H", "GONE"], "trade"].tolist() == [-0.01, -0.02]
    assert "Sold (not in the data): GONE" in caplog.text
    assert "Sold (gaps in its last 30 weekly returns): H" in caplog.text


def test_a_fund_that_is_far_outside_its_limits_trades_the_least_that_meets_them(caplog):
    assert trades({"A": 1.0})["trade"].abs().sum() == pytest.approx(1.4)
    assert "need more than max_turnover" in caplog.text


def test_a_new_fund_buys_its_whole_portfolio():
    table = trades(pd.DataFrame({"Symbol": ["Cash"], "Market Value": [1e6]}))
    assert table["trade"].sum() == pytest.approx(1)


def test_weights_values_and_shares_agree_and_whole_shares_never_overdraw():
    shares, last, cash = pd.Series({"A": 1000, "B": 50, "C": 7}), PRICES.iloc[-1], 500.0
    values = (shares * last).dropna()
    tickers = [*shares.index, "Cash"]
    by_shares = trades(pd.DataFrame({"Symbol": tickers, "Quantity": [*shares, cash]}), FREE)
    by_value = trades(pd.DataFrame({"Symbol": tickers, "Market Value": [*values, cash]}), FREE)
    by_weight = trades(values / (values.sum() + cash), FREE)
    pd.testing.assert_frame_equal(by_shares, by_value)
    pd.testing.assert_frame_equal(by_shares[list(by_weight)], by_weight)
    wealth = values.sum() + cash
    pd.testing.assert_frame_equal(by_shares, trades(values / wealth, FREE, value=wealth))
    money = by_shares["shares"] * last
    assert (by_shares["shares"] % 1 == 0).all()
    assert 0 <= cash - money.sum() - 0.001 * money.abs().sum() < last.sum()


def test_prices_that_are_only_indices_give_no_shares_to_buy(caplog):
    holdings = pd.DataFrame({"Symbol": ["A", "B"], "Quantity": [10, 900], "Price": [900.0, 2.0]})
    table = trades(holdings, FREE)
    # An eighth of 10,800, less costs of 16, is 1.5 shares of A and 674 of B.
    assert table["shares"].dropna().to_dict() == {"A": -9, "B": -226}
    assert table.loc["C", "amount"] == pytest.approx(1348, abs=1)
    assert "since the data's prices are not the broker's: C, D" in caplog.text


@pytest.mark.parametrize(
    ("holdings", "message"),
    [
        (
            pd.DataFrame({"Symbol": ["A", "GONE"], "Shares": [1, 2]}),
            "shares of GONE but no value, and the data lack it",
        ),
        ({"A LN Equity": 1.0}, "none of the holdings"),
    ],
)
def test_holdings_that_cannot_be_placed_are_refused(holdings, message):
    with pytest.raises(InputError, match=message):
        trades(holdings)


def test_the_command_prints_csv_and_writes_a_page_that_replaces_no_other(tmp_path):
    PRICES.rename(columns={"A": "<b>A"}).to_csv(tmp_path / "prices.csv")
    (tmp_path / "fund.yaml").write_text(
        "data: {prices: prices.csv}\nwindow: {length: 30}\nstrategies: {LW: ledoit_wolf}\n"
        "portfolio: {groups: {members: {Banks: [B, C, D]}, min_weight: 0.9}}"
    )
    for shares in (10, 20):
        (tmp_path / "held.csv").write_text(f"Symbol,Shares\n<b>A,{shares}\nB,300\n")
        ran = command(tmp_path, "trades", "fund.yaml", "--holdings", "held.csv", "--out", "orders")
    table = pd.read_csv(io.StringIO(ran.stdout))
    assert list(table)[5:] == ["shares", "price", "amount", "shares_before", "shares_after"]
    assert sorted(path.name for path in (tmp_path / "orders").iterdir()) == [
        "orders-2017-03-15-2-LW.csv",
        "orders-2017-03-15-LW.csv",
        "trades-2017-03-15-2.html",
        "trades-2017-03-15.html",
    ]
    saved = pd.read_csv(tmp_path / "orders" / "orders-2017-03-15-2-LW.csv")
    pd.testing.assert_frame_equal(saved, table[table["shares"] != 0].reset_index(drop=True))
    assert saved["shares"].dtype == int
    assert ran.stderr.startswith("Off schedule: the data end on 2017-03-15")
    assert "cvxpy checked the last portfolio of LW" in ran.stderr
    page = (tmp_path / "orders" / "trades-2017-03-15.html").read_text("utf-8")
    assert "Binding on the target: group Banks" in page
    assert "&lt;b&gt;A" in page
    assert "<b>A" not in page

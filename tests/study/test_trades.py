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
    prices = PRICES.assign(H=PRICES["H"][:-30])
    table = trades(dict.fromkeys("ABCDEF", 0.16) | {"H": 0.01, "GONE": 0.02}, prices=prices)
    assert table["trade"].abs().sum() == pytest.approx(0.1)
    assert table["target"].sum() == pytest.approx(1)
    assert table.loc[["H", "GONE"], "trade"].tolist() == [-0.01, -0.02]
    assert "Sold (not in the data): GONE" in caplog.text
    assert "Sold (no recent quote): H" in caplog.text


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
    pd.testing.assert_frame_equal(by_shares.drop(columns="shares"), by_weight)
    money = by_shares["shares"] * last
    assert (by_shares["shares"] % 1 == 0).all()
    assert 0 <= cash - money.sum() - 0.001 * money.abs().sum() < last.sum()


def test_prices_that_are_only_indices_give_no_shares_to_buy():
    holdings = pd.DataFrame({"Symbol": ["A", "B"], "Quantity": [10, 900], "Price": [900.0, 2.0]})
    assert trades(holdings, FREE)["shares"].dropna().to_dict() == {"A": -9, "B": -225}


@pytest.mark.parametrize(
    ("holdings", "message"),
    [
        (
            pd.DataFrame({"Symbol": ["A", "GONE"], "Shares": [1, 2]}),
            "GONE, and the data have no price",
        ),
        ({"A US Equity": 1.0}, "none of the holdings"),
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
    assert list(table) == ["strategy", "asset", "held", "target", "trade", "shares"]
    assert len(list((tmp_path / "orders").iterdir())) == 2
    page = (tmp_path / "orders" / "trades-2017-03-15.html").read_text("utf-8")
    assert "Binding: group Banks" in page
    assert "&lt;b&gt;A" in page
    assert "<b>A" not in page

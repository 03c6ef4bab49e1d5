"""Orders add up: real prices, whole shares, cash, limits, and half a year of a fund."""

import logging
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import backtester
from backtester.errors import InputError
from tests.markets import random_prices

LAST = "2024-06-28"


def market(last_prices, seed=0, rows=70, end=LAST):
    prices = random_prices(rows, len(last_prices), "B", seed)
    prices = prices.set_axis(pd.bdate_range(end=end, periods=rows, name="date"))
    return (prices / prices.iloc[-1]).set_axis(list(last_prices), axis=1) * pd.Series(last_prices)


FOUR = market({"AAA": 50, "BBB": 25, "CCC": 100, "DDD": 10})


def account(cash=0.0, **shares):
    return pd.DataFrame({"Symbol": [*shares, "Cash"], "Quantity": [*shares.values(), cash]})


def orders(holdings, prices=FOUR, strategy="equal_weight", config=None, **options):
    config = {"window": {"frequency": "daily", "length": 20}, **(config or {})}
    config["strategies"] = {"Fund": strategy}
    return backtester.trades(config, holdings, prices=prices, jobs=1, **options).set_index("asset")


def file(tmp_path, text):
    (tmp_path / "held.csv").write_text(text, "utf-8")
    return tmp_path / "held.csv"


def test_value_cash_and_each_order_are_shown(caplog):
    table = orders(account(2000, AAA=100, BBB=120))
    assert table.loc["AAA"].tolist() == ["Fund", 0.5, 0.25, -0.25, -50, 50, -2500, 100, 50]
    assert "worth 10,000.00: 2 positions and 2,000.00 in cash" in caplog.text
    assert "Cash goes from 2,000.00 (20.00%) to 0.00 (0.00%)" in caplog.text
    assert "Off schedule" not in caplog.text


@pytest.mark.parametrize(
    ("text", "suffix", "scale"),
    [
        (
            "Symbol,Quantity,Price,Currency,Value (USD)\nAAA,100,50,EUR,5850\nBBB,200,25,EUR,5850",
            "",
            1,
        ),
        ("Symbol,Quantity,Value (GBP)\nAAA.L,100,5000\nBBB.L,200,5000", ".L", 100),
        ("Symbol,Quantity,Price,Value\nAAA.L,100,5000,5000\nBBB.L,200,2500,5000", ".L", 100),
        ("Symbol,Quantity,Value (GBP)\nAAA.L,100,5000\nBBB.L,200,5000", ".L", 1),
        ("Symbol,Quantity,Price,Value\nAAA,100,5000p,£5000\nBBB,200,2500p,£5000", "", 100),
    ],
)
def test_the_datas_prices_are_put_into_the_accounts_currency(tmp_path, text, suffix, scale):
    table = orders(file(tmp_path, text), scale * FOUR.add_suffix(suffix))
    assert table["shares"].tolist() == [-50, -100, 25, 250]


def test_pence_are_stated_or_asked_about(tmp_path):
    held, pence = file(tmp_path, "Symbol,Value\nAAA.L,5000\nCash,5000"), 100 * FOUR.add_suffix(".L")
    with pytest.raises(InputError, match="pence or pounds"):
        orders(held, pence)
    long = pence.rename_axis(columns="ticker").stack().rename("Close").reset_index()
    long.assign(Currency="GBp").to_csv(tmp_path / "long.csv", index=False)
    table = orders(held, None, config={"data": {"prices": tmp_path / "long.csv"}})
    assert table["shares"].tolist() == [-50, 100, 25, 250]


def test_an_asset_of_another_market_gets_an_amount_but_no_count(tmp_path, caplog):
    prices = FOUR.rename(columns={"DDD": "7203.T"})
    table = orders(file(tmp_path, "Symbol,Quantity,Value\nAAA,200,10000"), prices)
    assert table["shares"].dropna().to_dict() == {"AAA": -150, "BBB": 100, "CCC": 25}
    assert table.loc["7203.T", "amount"] == 2500
    assert "price is in JPY" in caplog.text
    with pytest.raises(InputError, match=r"AAA but no value, and the data.s price is in JPY"):
        orders(pd.Series({"AAA": 1, "7203.T": 100}, name="shares"), prices)


def test_orders_are_sized_on_the_close_and_not_the_adjusted_close(tmp_path):
    long = FOUR.rename_axis(columns="ticker").stack().rename("Close").reset_index()
    long.assign(**{"Adj Close": 0.9 * long["Close"]}).to_csv(tmp_path / "long.csv", index=False)
    table = orders(account(10_000), None, config={"data": {"prices": tmp_path / "long.csv"}})
    assert table["shares"].tolist() == [50, 100, 25, 250]


@pytest.mark.parametrize("column", ["Quantity", "Value"])
def test_one_row_of_foreign_cash_does_not_set_the_funds_currency(tmp_path, column):
    text = f"Symbol,{column}\nAAA,100\nCash,1000\nCash JPY,500000"
    with pytest.raises(InputError, match="its cash is in JPY, and its securities may not be"):
        orders(file(tmp_path, text))
    assert orders(file(tmp_path, text.replace("JPY", "USD")))["shares"].notna().all()


def test_a_price_of_zero_is_no_price(tmp_path):
    text = "Symbol,Quantity,Price,Value\nAAA,100,50,5000\nBBB,200,0.00,0.00"
    assert orders(file(tmp_path, text))["shares"].tolist() == [-50, -100, 25, 250]


def test_a_doubtful_table_needs_the_funds_value(tmp_path):
    held = file(tmp_path, "Symbol,Quantity,Price,Memo\nAAA,100,50,x\nBBB,200,25,y")
    with pytest.raises(InputError, match=r"'Memo' has no known meaning.*--value"):
        orders(held)
    with pytest.raises(InputError, match=r"adds up to 10,000.00, not to .* 12,000.00"):
        orders(held, value=12_000)
    assert orders(held, value=10_000)["shares"].tolist() == [-50, -100, 25, 250]


@pytest.mark.parametrize(
    ("date", "message"),
    [("2024-07-08", "Bring the data up to date"), ("May 31, 2024", "it is of 2024-05-31")],
)
def test_holdings_must_be_of_the_datas_week(tmp_path, date, message):
    with pytest.raises(InputError, match=message):
        orders(file(tmp_path, f'"Positions as of {date}"\nSymbol,Quantity\nAAA,100'))
    assert len(orders(file(tmp_path, "Positions as of 05/07/2024\nSymbol,Quantity\nAAA,100"))) == 4


def test_the_funds_value_counts_shares_that_the_file_does_not_value():
    with pytest.raises(InputError, match=r"adds up to 7,000\.00"):
        orders(account(2000, AAA=100), value=2000)


def test_old_weights_are_refused(tmp_path):
    with pytest.raises(InputError, match="it is of 2020-01-31"):
        orders(file(tmp_path, "Date,Symbol,Weight\n2020-01-31,AAA,1"), value=1e6)


def test_a_position_known_by_its_value_is_closed_at_that_value(tmp_path, caplog):
    table = orders(file(tmp_path, "Symbol,Value\nAAA,5030"), strategy={"weights": {"BBB": 1}})
    assert table.loc["AAA", ["shares", "amount", "shares_after"]].tolist() == [-100.6, -5030, 0]
    assert "estimated from value and price for AAA" in caplog.text


def test_a_dear_share_is_not_sold_to_trim_a_little():
    table = orders(account(AAA=1, BBB=196, CCC=49, DDD=490), FOUR.assign(AAA=100 * FOUR["AAA"]))
    assert not table["shares"].any()


def test_nothing_is_bought_with_a_fraction_that_is_not_sold():
    prices = market({"AAA": 60_000, "BBB": 3000, "CCC": 150})
    assert not orders(account(AAA=0.5, BBB=1.5, CCC=10), prices)["shares"].any()


def test_short_sales_do_not_round_past_the_cap_on_leverage():
    table = orders(
        account(10_000),
        market({"AAA": 50, "BBB": 25, "CCC": 1300, "DDD": 650}),
        {"weights": {"AAA": 0.8, "BBB": 0.5, "CCC": -0.2, "DDD": -0.1}},
        {"portfolio": {"min_weight": None, "max_leverage": 1.6}},
    )
    assert 15_000 < table["amount"].abs().sum() <= 16_000
    assert table["amount"].sum() <= 10_000


@pytest.mark.parametrize("strategy", ["ledoit_wolf", "equal_weight", {"weights": {"CCC": 1}}])
@pytest.mark.parametrize("gap", [1, 6, 30])
def test_halted_and_kept_holdings_stay_and_fund_nothing(strategy, gap, caplog):
    prices = FOUR.assign(AAA=FOUR["AAA"][:-gap])
    table = orders(account(AAA=100, BBB=120, DDD=200), prices, strategy, keep="bbb")
    assert table.loc[["AAA", "BBB"], "shares"].tolist() == [0, 0]
    assert table["target"].sum() == pytest.approx(1)
    assert -100 < table["amount"].sum() <= 0
    assert "Kept (no fresh quote): AAA" in caplog.text


def test_the_rest_is_optimized_around_a_kept_holding():
    covariance = backtester.estimators.Sample().fit(FOUR.pct_change()[-20:]).to_frame()
    rest = ["BBB", "CCC", "DDD"]
    system = np.block([[covariance.loc[rest, rest], np.ones((3, 1))], [np.ones(3), 0]])
    expected = np.linalg.solve(system, [*(-0.6 * covariance.loc[rest, "AAA"]), 0.4])[:3]
    config = {"portfolio": {"min_weight": None}}
    table = orders({"AAA": 0.6, "BBB": 0.4}, strategy="sample", config=config, keep=["AAA"])
    np.testing.assert_allclose(table["target"], [0.6, *expected], atol=1e-7)
    with pytest.raises(InputError, match="holds no CCC"):
        orders({"AAA": 1}, keep=["CCC"])


def test_a_kept_holding_may_be_below_the_least_position(caplog):
    config = {"portfolio": {"min_position": 0.1}}
    table = orders({"AAA": 0.01, "BBB": 0.99}, strategy="sample", config=config, keep=["AAA"])
    assert (table.loc["AAA", "target"], table["target"].sum()) == pytest.approx((0.01, 1))
    assert "after these orders: min_position (AAA 1.00% < 10.00%)" in caplog.text


def test_breaches_are_shown_in_percent_before_and_after(caplog):
    orders(account(AAA=140, BBB=120), config={"portfolio": {"max_weight": 0.28}}, keep=["BBB"])
    assert "today: max_weight (AAA 70.00% > 28.00%, BBB 30.00% > 28.00%)" in caplog.text
    assert "after these orders: max_weight (BBB 30.00% > 28.00%)." in caplog.text


def test_weights_from_elsewhere_may_not_break_the_cap_on_turnover():
    strategy = {"weights": dict.fromkeys(FOUR, 0.25)}
    with pytest.raises(InputError, match=r"max_turnover \(1.5 > 0.2\)"):
        orders({"AAA": 1}, strategy=strategy, config={"portfolio": {"max_turnover": 0.2}})


def test_small_orders_are_left_out():
    table = orders(account(AAA=52, BBB=156, CCC=25, DDD=100), min_order=200)
    assert table["amount"].tolist() == [0, -1400, 0, 1400]


@pytest.mark.parametrize(
    ("rule", "end", "is_due"),
    [
        ({"months": [6, 12]}, LAST, True),
        ({"months": [5, 11]}, LAST, False),
        ("quarterly", LAST, True),
        ("quarterly", "2024-05-31", False),
        ("monthly", "2024-06-27", False),
        ("weekly", "2024-06-21", True),
    ],
)
def test_a_date_off_the_schedule_is_said_first(rule, end, is_due, caplog):
    orders({"AAA": 1}, market({"AAA": 1, "BBB": 2}, end=end), config={"rebalance": rule})
    assert caplog.messages[0].startswith("Off schedule") != is_due


def test_the_audit_speaks_only_of_assets_that_are_ordered(caplog):
    prices = FOUR.copy()
    prices.iloc[-10, :2] *= 3
    orders(account(AAA=100, BBB=200), prices, "ledoit_wolf", keep=["AAA"])
    assert re.findall(r"(\w+) \(up to", caplog.text) == ["BBB"]


def test_a_cap_on_tracking_error_is_tested_on_the_shares(tmp_path, caplog):
    benchmark = pd.DataFrame(0.25, FOUR.index, FOUR.columns)
    config = {"data": {"benchmark_weights": benchmark}, "portfolio": {"max_tracking_error": 0.01}}
    table = orders(account(AAA=2000), strategy="sample", config=config, out=tmp_path)
    active = table["shares_after"] * table["price"] / 100_000 - 0.25
    error = np.sqrt(active @ FOUR.pct_change()[-20:].cov() @ active * 365.25 * 20 / 28)
    assert 0.009 < error <= 0.01
    assert re.search(r"today: max_tracking_error \(\d+\.\d\d% > 1.00%\)", caplog.text)
    assert "after these orders: none" in caplog.text


class Messages(logging.Handler):
    def emit(self, record):
        self.text = f"{getattr(self, 'text', '')}\n{record.getMessage()}"


@settings(max_examples=60)
@given(
    seed=st.integers(0, 10**6),
    wealth=st.sampled_from([300, 5000, 10**5, 10**9]),
    dearest=st.sampled_from([30, 3000, 600_000]),
    fractional=st.booleans(),
    short=st.booleans(),
    bps=st.sampled_from([0, 25]),
)
def test_rounding_keeps_its_promises(seed, wealth, dearest, fractional, short, bps):
    rng, tickers = np.random.default_rng(seed), list("ABCDEF")
    price = pd.Series(np.exp(rng.uniform(0, np.log(dearest), 6)).round(2), tickers)
    held, target = rng.dirichlet(np.ones(6), 2) * (rng.random((2, 6)) < 0.8)
    if short:
        held, target = (
            1.2 * each - 0.2 * rng.dirichlet(np.full(6, 0.3)) for each in (held, target)
        )
    before = (held * wealth / price).round(3) if fractional else np.trunc(held * wealth / price)
    cash = wealth - before @ price
    cap, gross = max(target.max(), 0.01), max(np.abs(target).sum(), 1)
    limits = {"min_weight": None if short else 0, "max_weight": cap, "max_leverage": gross}
    limits["groups"] = {"members": {"G": tickers[:3]}, "max_weight": target[:3].sum() + 1e-9}
    logging.getLogger("backtester").addHandler(said := Messages())
    try:
        table = orders(
            account(cash, **before),
            market(price.to_dict(), rows=25),
            {"weights": dict(zip(tickers, target, strict=True)) | {"cash": 0}},
            {"portfolio": limits, "costs": {"trade_bps": bps}},
        )
    finally:
        logging.getLogger("backtester").removeHandler(said)
    shares = table["shares"].reindex(tickers, fill_value=0)
    after, cost = (before + shares).round(6), bps / 1e4 * (shares.abs() @ price)
    left = cash - shares @ price - cost
    assert ((shares % 1 == 0) | (after == 0)).all()
    assert left >= min(cash, (1 - target.sum()) * wealth, 0) - 1e-6
    assert short or (after >= 0).all()

    def distance(counts, money):
        gaps = np.abs(counts * price / wealth - target).sum()
        return np.array([gaps, gaps + abs(money / wealth - 1 + target.sum())])

    assert (distance(after, left) <= distance(before, cash) + 1e-9).all()
    weights, reported = after * price / (wealth - cost), said.text.split("after these orders:")[1]
    beyond = {
        "max_weight": weights.max() - cap,
        "max_leverage": weights.abs().sum() - gross,
        "group G": weights[:3].sum() - target[:3].sum(),
    }
    for limit, excess in beyond.items():
        assert abs(excess - 1e-6) < 1e-7 or (excess > 1e-6) == (limit in reported)
    if wealth > 1000 * price.max():
        assert reported.startswith(" none")
        assert distance(after, left)[0] < 0.015


def schwab_file(path, day, shares, quotes, cash):
    rows = [
        f'"{t}","{t} INC","{n:,.0f}","{quotes[t]:.2f}","${n * quotes[t]:,.2f}","Equity",'
        for t, n in shares[shares != 0].items()
    ]
    path.write_text(
        f'"Positions for account Fund ...1 as of 04:10 PM ET, {day:%Y/%m/%d}"\n\n"Symbol",'
        '"Description","Qty (Quantity)","Price","Mkt Val (Market Value)","Asset Type",\n'
        + "".join(f"{row}\n" for row in rows)
        + f'"Cash & Cash Investments","--","--","--","${cash:,.2f}","Cash and Money Market",\n'
        f'"Account Total","--","--","--","${cash + shares @ quotes:,.2f}","--",\n'
    )
    return path


def test_a_fund_of_100_stocks_runs_six_months_and_the_ledger_agrees(tmp_path, caplog):
    """Month 2 has a subscription, 3 a split, 4 a halt and 5 a redemption."""
    path = random_prices(260, 100, "B", start="2023-07-03") * np.geomspace(0.2, 20, 100)
    ends = path.index.to_series().groupby(path.index.to_period("M")).last()[-6:].tolist()
    sectors = {f"G{k}": list(path.columns[k::4]) for k in range(4)}
    config = {
        "window": {"frequency": "daily", "length": 120},
        "portfolio": {"max_weight": 0.02, "max_turnover": 0.25},
        "costs": {"trade_bps": 10},
        "strategies": {"Fund": "ledoit_wolf"},
    }
    config["portfolio"]["groups"] = {"members": sectors, "min_weight": 0.24, "max_weight": 0.26}
    shares, cash, split = pd.Series(0.0, path.columns), 5e6, pd.Series(1.0, path.columns)
    for month, day in enumerate(ends, 1):
        cash += {2: 400_000, 5: -300_000}.get(month, 0)
        largest = (shares * path.loc[day] / split).nlargest(2).index
        if month == 3:
            split[largest[0]], shares[largest[0]] = 4, 4 * shares[largest[0]]
        prices = (path[:day] / split).round(2)
        if month == 4:
            prices.loc[prices.index[-6:], largest[1]] = np.nan
        quotes = prices.ffill().iloc[-1]
        held = schwab_file(tmp_path / f"{month}.csv", day, shares, quotes, cash)
        caplog.clear()
        backtester.trades(config, held, prices=prices, out=tmp_path, jobs=1, cache=tmp_path / "c")
        sent = pd.read_csv(tmp_path / f"orders-{day:%Y-%m-%d}-Fund.csv", index_col="asset")
        wealth = cash + shares @ quotes
        assert sent["shares_before"].tolist() == shares[sent.index].tolist()
        money = sent["shares"] * quotes[sent.index]
        np.testing.assert_allclose(sent["amount"], money, atol=0.005)
        shares = shares.add(sent["shares"], fill_value=0)
        cash = round(cash - money.sum() - 0.001 * money.abs().sum(), 2)
        assert sent["shares_after"].tolist() == shares[sent.index].tolist()
        assert (shares % 1 == 0).all()
        assert 0 <= cash < 0.001 * wealth
        said = float(re.search(r"Cash goes from .* to ([\d,.]+)", caplog.text)[1].replace(",", ""))
        assert said == pytest.approx(cash, abs=0.011)
        weights = shares * quotes / (cash + shares @ quotes)
        traded = weights.drop(largest[1:]) if month == 4 else weights
        assert traded.between(0, 0.02 + 1e-6).all()
        assert all(0.24 - 1e-6 <= weights[each].sum() <= 0.26 + 1e-6 for each in sectors.values())
        assert month == 1 or money.abs().sum() <= 0.25 * wealth + 1
        assert month != 4 or largest[1] not in sent.index

"""A declared layout is read unasked, a DataFrame is taken as it is, and a doubt is a question."""

import numpy as np
import pandas as pd
import pytest

from backtester.data.periods import History
from backtester.errors import InputError
from backtester.io import (
    DataSettings,
    dated_groups,
    read_bounds,
    read_groups,
    read_returns,
    read_weights,
    vendors,
)
from backtester.io.vendors.layout import Layout
from tests.data.helpers import assert_same, market_of, walk, write

PRICES = walk(90, ["AAA", "BBB-B", "CCC"])
RETURNS = PRICES.pct_change()[1:]
FUNDS = {
    "iShares": 'Index Fund\nFund Holdings as of,"Mar 28, 2024"\nStock,"-"\nBond,"-"\nCash,"-"\n'
    'Other,"-"\nShares Outstanding,"1,000.00"\nInception Date,"Jan 05, 2010"\n\xa0\n'
    "Ticker,Name,Sector,Asset Class,Market Value,Weight (%),Shares,Price\n"
    'AAA,A CO,Utilities,Equity,"4,950.00",49.50,99,50\nBBBB,B CO,Utilities,Equity,2970,29.70,1,1\n'
    'GONE,G CO,Energy,Equity,"1,980.00",19.80,1,1\nCCC,CCC CASH,Cash,Cash,100.00,1.00,1,1\n'
    '\xa0\n"The content is owned, or licensed, by the fund house."\n',
    "SPDR": "Fund Name:,Index Trust\nTicker Symbol:,IDX\nHoldings:,As of 28-Mar-2024\n\n"
    "Name,Ticker,Weight,Sector,Shares Held\nA CO,AAA,49.5,Utilities,9\n"
    "B CO,BBB.B,29.7,Utilities,9\n"
    "G CO,GONE,19.8,Energy,9\nUS DOLLAR,-,1,-,9\n\nPast performance is no guide.\n",
    "Invesco": "Fund Ticker,Holding Ticker,MarketValue,Weight,Name,Sector,Date\n"
    "IDX,AAA ,1,49.5,A,Utilities,03/28/2024\nIDX,BBB/B ,1,29.7,B,Utilities,03/28/2024\n"
    "IDX,GONE ,1,19.8,G,Energy,03/28/2024\nIDX,-CASH-,1,1,Cash,Cash,03/28/2024\n",
}
AS_OF = PRICES.index.get_loc("2024-03-28")


def long(**fields):
    stacked = pd.concat({label: each.stack() for label, each in fields.items()}, axis=1)
    return stacked.rename_axis(["Date", "Instrument"]).reset_index()


@pytest.mark.parametrize("vendor", FUNDS)
def test_a_funds_holdings_are_weights_and_sectors(tmp_path, vendor):
    path = write(tmp_path, FUNDS[vendor])
    market = market_of(PRICES, benchmark_weights=path, characteristics={"sector": path})
    assert not market.benchmark_weights[AS_OF - 1].any()
    weights = market.panels["benchmark_weights"].at(AS_OF).to_dict()
    assert weights == pytest.approx({"AAA": 0.5, "BBB-B": 0.3, "CCC": 0, "GONE": 0.2})
    sectors = History(market).characteristics_at(AS_OF)["sector"].dropna()
    assert sectors.to_dict() == {"AAA": "Utilities", "BBB-B": "Utilities", "GONE": "Energy"}
    assert list(read_groups(path).values()) == ["Utilities", "Utilities", "Energy"]


def test_a_folder_of_holdings_has_a_list_for_each_date(tmp_path):
    later = (
        FUNDS["iShares"].replace("Mar 28", "Apr 30").replace("AAA,A CO,Utilities", "CCC,C,Banks")
    )
    (
        write(tmp_path, FUNDS["iShares"], "z.csv"),
        write(tmp_path, later.replace("Energy", "Oil"), "a.csv"),
    )
    market = market_of(PRICES, benchmark_weights=tmp_path, characteristics={"sector": tmp_path})
    row = PRICES.index.get_loc("2024-04-30")
    np.testing.assert_allclose(
        market.benchmark_weights[[AS_OF, row]], [[0.5, 0.3, 0], [0, 0.3, 0.5]]
    )
    sectors = [
        History(market).characteristics_at(each)["sector"]["GONE"] for each in (row - 1, row)
    ]
    assert sectors == dated_groups(tmp_path, None)["GONE"].tolist() == ["Energy", "Oil"]
    with pytest.raises(InputError, match=r"Name it under data\.benchmark_weights"):
        market_of(PRICES, market_caps=tmp_path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [("As of 28-Mar-2024", "", "on which date"), ("G CO,GONE,19.8,Energy,9\n", "", "80.2%")],
)
def test_holdings_that_are_undated_or_cut_short_are_refused(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        market_of(PRICES, benchmark_weights=write(tmp_path, FUNDS["SPDR"].replace(old, new)))


def test_a_new_layout_is_one_declaration(tmp_path, monkeypatch):
    quotes = Layout(
        "Acme",
        "quotes",
        {"Date": "date", "Paper": "ticker", "TR": "total_return"},
        units={"total_return": "percent"},
    )
    fund = Layout(
        "Acme",
        "fund",
        {"Kind": "class", "Paper": "ticker", "Part": "weight"},
        skip={"class": "Cash"},
    )
    monkeypatch.setattr(vendors, "LAYOUTS", [*vendors.LAYOUTS, quotes, fund])
    table = long(TR=100 * RETURNS, Bid=PRICES[1:]).rename(columns={"Instrument": "Paper"})
    assert_same(read_returns(returns=write(tmp_path, table.to_csv(index=False))), RETURNS)
    text = "Note,a\n" * 40 + "As of,2024-03-28\nKind,Paper,Part\nStock,KO,98\nCash,USD,2\n"
    found = read_weights(write(tmp_path, text))
    assert found.to_numpy().tolist() == [[pd.Timestamp("2024-03-28"), "KO", 0.98]]


@pytest.mark.parametrize("fields", [["trt1m"], ["Daily Total Return", "Price Close"]])
def test_a_vendors_percentages_need_no_key(fields):
    calm = RETURNS / 20
    assert_same(
        read_returns(returns=long(**dict(zip(fields, [100 * calm, PRICES[1:]], strict=False)))),
        calm,
    )


@pytest.mark.parametrize(("name", "year"), [("SOFR", 360), ("DFF", 360), ("DGS3MO", 365)])
def test_a_rate_accrues_on_its_own_year(name, year):
    earned = market_of(PRICES, risk_free=pd.Series(5.0, PRICES.index, name=name)).risk_free
    np.testing.assert_allclose(earned[3:5], np.array([1, 3]) * 0.05 / year)


@pytest.mark.parametrize(
    "assets",
    [
        ["NAV", "LOW", "KO"],
        ["NAV", "LOW"],
        ["NAV"],
        ["RET", "PRC"],
        ["OPEN", "LOW", "VOL"],
        ["Price", "Volume", "KO"],
    ],
)
def test_a_frames_columns_are_its_assets(assets):
    prices = walk(assets=assets)
    assert_same(read_returns(prices=prices), prices.pct_change()[1:])
    assert read_weights(0 * prices[:1] + 0.25)["asset"].tolist() == assets


def test_a_frames_index_is_its_dates_whatever_its_columns_are_called():
    prices = (45_000 + 100 * walk(assets=["TIME", "KO", "Stock"]).round()).rename_axis(None)
    prices = prices.assign(TIME=45_000.0 + np.arange(60), Stock=5.0)
    assert_same(read_returns(prices=prices), prices.pct_change()[1:])


@pytest.mark.parametrize(
    ("header", "assets"),
    [
        ("OPEN,HIGH,LOW,LAST,VOL", "data"),
        ("KO_LAST,KO_VOL,PG_LAST,PG_VOL", "KO,PG"),
        ("KO Adj Close,PG Adj Close,VIX", "KO,PG"),
        ("Oil Price,Gold Price,SPY", "Oil Price,Gold Price,SPY"),
        ("Price Index,Currency,Bonds", "Price Index,Currency,Bonds"),
        ("LOW,VOL,NAV", "LOW,VOL,NAV"),
    ],
)
def test_a_files_header_names_fields_or_assets(tmp_path, header, assets):
    path = write(tmp_path, walk(assets=header.split(",")).to_csv())
    assert list(read_returns(prices=path)) == assets.split(",")


def test_a_file_whose_columns_may_be_fields_or_assets_is_asked_about(tmp_path):
    path = write(tmp_path, walk(assets=["Price", "Volume", "Trades"]).to_csv(), "KO.csv")
    with pytest.raises(InputError, match=r"rename Volume.*data\.column"):
        read_returns(prices=path)
    assert list(read_returns(prices=path, column="Price")) == ["KO"]


def test_every_list_may_be_a_frame(tmp_path):
    assert read_groups(pd.Series({"A": "x", "B": "y"})) == {"A": "x", "B": "y"}
    assert read_groups(write(tmp_path, "Assets,Class\nA,EQ\n")) == {"A": "EQ"}
    assert read_bounds(pd.DataFrame({"max_weight": {"A": 0.1}})) == {"A": (None, 0.1)}
    dropped = pd.DataFrame({"action": ["drop_ticker"], "ticker": ["BBB.B"], "date": [None]})
    assert list(read_returns(prices=PRICES, corrections=dropped)) == ["AAA", "CCC"]
    assert DataSettings(prices=PRICES).model_dump(mode="json")["prices"] == "a DataFrame"


def test_a_row_of_cash_is_what_the_weights_leave(tmp_path):
    path = write(
        tmp_path, "date,asset,weight\n2024-01-31,A,60\n2024-01-31,CASH,40\n2024-02-29,CASH,100\n"
    )
    assert read_weights(path)[["asset", "weight"]].to_numpy().tolist() == [["A", 0.6], ["A", 0]]
    assert "CASH" in read_weights(path, assets=["A", "CASH"])["asset"].tolist()


@pytest.mark.parametrize("column", [20 * RETURNS["AAA"], 0.015], ids=["bond", "cash"])
def test_one_column_in_percent_is_asked_about(column):
    with pytest.raises(InputError, match=r"ODD may be in percent.*data\.unit"):
        read_returns(returns=RETURNS.assign(ODD=column))
    assert "ODD" in read_returns(returns=RETURNS.assign(ODD=column), unit="decimal")


def test_caps_without_a_date_are_refused_with_the_cause(tmp_path):
    with pytest.raises(InputError, match="without a date may not have been known"):
        market_of(PRICES, market_caps=write(tmp_path, ",market_cap\nAAA,4e9\nCCC,3e9\n"))


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "Europe/Berlin", "Europe/London"])
def test_times_saved_in_utc_without_saying_so(tmp_path, zone):
    naive = PRICES.tz_localize(zone).tz_convert("UTC").tz_localize(None)
    for source in naive, write(tmp_path, naive.to_csv()):
        with pytest.raises(InputError, match=r"data\.timezone"):
            read_returns(prices=source)
        assert_same(read_returns(prices=source, timezone=zone), RETURNS)


@pytest.mark.parametrize(
    ("source", "factor"),
    [
        (PRICES, 1),
        (long(**{"Close": 2 * PRICES, "Adj Close": PRICES}), 2),
        (pd.concat({"Adj Close": PRICES, "Close": 2 * PRICES}, axis=1), 2),
        (long(prccd=PRICES, ajexdi=0 * PRICES + 4), 1),
        (pd.concat([PRICES.add_suffix("(RI)"), 3 * PRICES.add_suffix("(P)")], axis=1), 3),
        (PRICES.add_suffix("(RI)"), np.nan),
        (100 * PRICES / PRICES.iloc[0], np.nan),
    ],
    ids=range(7),
)
def test_a_share_price_is_the_last_real_one(source, factor):
    for end, row in (None, -1), ("2024-03-28", AS_OF):
        np.testing.assert_allclose(
            market_of(source, end=end).share_prices, factor * PRICES.iloc[row]
        )


def test_returns_have_no_share_price_and_pence_are_not_pounds():
    assert market_of(returns=RETURNS).share_prices.isna().all()
    table = long(Close=PRICES).assign(Currency=["GBp", "GBP", "GBX"] * 90)
    assert market_of(table).currencies == {"AAA": "GBp", "BBB-B": "GBP", "CCC": "GBp"}


def test_a_wild_stock_or_a_penny_stock_is_not_taken_for_percent():
    rng = np.random.default_rng(0)
    weekly = walk(200, [f"S{number}" for number in range(50)], freq="W-FRI")
    returns = 0 * weekly + rng.normal(0, np.linspace(0.02, 0.07, 50), weekly.shape)
    returns["WILD"] = rng.uniform(-0.3, 0.3, 200)
    returns["PENNY"] = np.resize([0.5, 0, 0, -1 / 3, 0], 200)
    assert_same(read_returns(returns=returns), returns)


@pytest.mark.parametrize(
    ("name", "count"), [("nasdaq_weekly_2003_2008", 2196), ("sp500_2000_2012_uncorrected", 589)]
)
def test_real_returns_are_not_taken_for_percent(shared, name, count):
    prices = pd.read_csv(shared / f"data/evaluation/{name}.csv.gz", index_col=0, parse_dates=True)
    assert read_returns(returns=prices.pct_change(fill_method=None)).shape[1] == count


def test_returns_given_as_prices_are_told_what_to_type(tmp_path):
    path = write(tmp_path, RETURNS.to_csv())
    with pytest.raises(InputError) as raised:
        read_returns(prices=path)
    assert str(raised.value).endswith(f'--set "data.returns={path}"')
    with pytest.raises(InputError, match="returns=, not prices="):
        market_of(RETURNS)
    with pytest.raises(InputError, match=r"holds: \.\.\.}, with returns"):
        market_of(PRICES, benchmark={"source": RETURNS["AAA"], "holds": "prices"})


@pytest.mark.parametrize(
    "keys",
    [{"optional": {"Worth": "market_value"}}, {"skip": {"market_value": "0"}}],
)
def test_a_layout_refuses_a_role_that_its_subject_lacks(keys):
    with pytest.raises(ValueError, match="'market_value' is no role"):
        Layout("Acme", "account", {"Symbol": "ticker"}, **keys)

"""One account, exported in many ways, gives the same positions."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backtester.errors import InputError
from backtester.io.holdings import read_holdings
from tests.data.helpers import write

ASSETS = ("BRK-B", "ZQA")
WITH_PRICES = {
    "title, cash and total": """\
"Positions for account ...123 as of 04:00 PM ET, 2024/05/31","","","","",""

"Symbol","Description","Qty (Quantity)","Price","Mkt Val (Market Value)","% of Acct"
"ZQA","ZQA INC","100","$50.00","$5,000.00","50%"
"BRK/B","BERK, CL B","10","$400.00","$4,000.00","40%"
"Cash & Cash Investments","--","--","--","$1,000.00","10%"
"Account Total","--","--","--","$10,000.00","100%"
""",
    "a money fund, lots and small print": """\
Account Number,Symbol,Description,Quantity,Last Price,Current Value,Type
X1,SPAXX**,HELD IN MONEY MARKET,,,$900.00,Cash,
X1,ZQA,ZQA INC,60,$50.00,$3000.00,Cash,
X1,BRK.B,BERK,10,$400.00,$4000.00,Cash,
X1,ZQA,ZQA INC,40,$50.00,$2000.00,Margin,
X1,Pending Activity,,,,$100.00,

"The data in this file are for your use, and for information only."
""",
    "transactions below": """\
Account,Investment Name,Symbol,Shares,Share Price,Total Value
1,ZQA INC,ZQA,100,50,5000
1,BERK,BRK-B,10,400,4000
1,FEDERAL MONEY MARKET,VMFXX,1000,1,1000

Account,Trade Date,Type,Symbol,Shares,Amount
1,2024-05-01,Buy,ZQA,5,-250
""",
    "shares and prices": "ticker,shares,price\nzqa,100,50\nBRK.B,10,400\nUSD,1000,\n",
    "shares and values": "ticker;qty;value\nZQA;100;5.000,00\nBRK.B;10;4.000,00\nCash;;1.000,00\n"
    ";;10.000,00\n",
    "every column added up": "ticker,qty,price,value\nZQA,100,50,5000\nBRK.B,10,400,4000\n"
    "Cash,,,1000\nTotal,110,450,10000\n",
    "subtotals": "Symbol,Name,Quantity,Value\nZQA,a,60,3000\nZQA,a,40,2000\nZQA Total,,100,5000\n"
    "BRK.B,b,10,4000\nTotal,,,9000\n,Cash balance,,1000\n,Grand total,,10000\n",
    "Schwab, with a money fund among the stocks": """\
"Positions for account X ...123 as of 08:23 PM ET, 2024/05/31"

"Symbol","Description","Qty (Quantity)","Price","Mkt Val (Market Value)","Rating","Asset Type",
"ZQA","ZQA INC","100","50.00","$5,000.00","B","Equity",
"BRK/B","BERK","10","400.00","$4,000.00","A","Equity",
"SWVXX","SCHWAB VALUE ADVANTAGE","1,500","1.00","$1,500.00","--","Equity",
"Cash & Cash Investments","--","--","--","-$500.00","--","Cash and Money Market",
"Account Total","--","--","--","$10,000.00","--","--",
""",
    "Fidelity, with pending activity a column early": """\
Account Number,Account Name,Symbol,Description,Quantity,Last Price,Last Price Change,\
Current Value,Type
X1,Fund,FCASH**,HELD IN FCASH,,,,$1100.00,Cash,
X1,Fund,ZQA,ZQA INC,50,$50.00,+$0.10,$2500.00,Cash,
X1,Fund,ZQA,ZQA INC,50,$50.00,+$0.10,$2500.00,Margin,
X1,Fund,BRKB,BERK,10,$400.00,-$1.00,$4000.00,Cash,
X1,,Pending Activity,,,,-$100.00,,
Total,,,,,,,$10000.00,

"Date downloaded May-31-2024 5:00 p.m ET"
""",
    "Vanguard": """\
Account Number,Investment Name,Symbol,Shares,Share Price,Total Value,
1,ZQA INC,ZQA,100,50,5000,
1,BERK,BRK B,10,400,4000,
1,VANGUARD FEDERAL MONEY MARKET,VMFXX,900,1,900,
1,CASH,null,100,1,100,


Account Number,Trade Date,Transaction Type,Investment Name,Symbol,Shares,Share Price,Net Amount,
1,2024-05-01,Buy,ZQA INC,ZQA,5,50,-250,
""",
    "Interactive Brokers, in two currencies": """\
Statement,Header,Field Name,Field Value
Statement,Data,Period,"January 1, 2024 - May 31, 2024"
Net Asset Value,Header,Asset Class,Prior Total,Current Long,Current Short,Current Total,Change
Net Asset Value,Data,Cash ,0,990,0,990,0
Net Asset Value,Data,Stock,0,9000,0,9000,0
Net Asset Value,Data,Dividend Accruals,0,10,0,10,0
Net Asset Value,Data,Total,0,10000,0,10000,0
Net Asset Value,Header,Time Weighted Rate of Return
Net Asset Value,Data,1.5%
Open Positions,Header,DataDiscriminator,Currency,Symbol,Quantity,Mult,Close Price,Value,Code
Open Positions,Data,Summary,JPY,ZQA,100,1,8000,800000,
Open Positions,Data,Lot,JPY,ZQA,60,,8000,480000,
Open Positions,Data,Lot,JPY,ZQA,40,,8000,320000,
Open Positions,Total,,JPY,,,,,800000,
Open Positions,Data,Summary,USD,BRK B,10,1,400,4000,
Open Positions,Total,,USD,,,,,4000,
Trades,Header,DataDiscriminator,Currency,Symbol,Quantity,T. Price,Proceeds
Trades,Data,Order,USD,BRK B,10,390,-3900
Base Currency Exchange Rate,Header,Currency,Rate
Base Currency Exchange Rate,Data,JPY,0.00625
""",
    "Flex, with lots and a report of cash": """\
"ClientAccountID","CurrencyPrimary","EndingCash"
"U1","BASE_SUMMARY","1000"
"U1","USD","500"
"U1","JPY","80000"
"ClientAccountID","CurrencyPrimary","FXRateToBase","Symbol","Quantity","MarkPrice",\
"PositionValue","LevelOfDetail","ReportDate"
"U1","JPY","0.00625","ZQA","100","8000","800000","SUMMARY","20240531"
"U1","JPY","0.00625","ZQA","100","8000","800000","LOT","20240531"
"U1","USD","1","BRK B","10","400","4000","SUMMARY","20240531"
"U1","USD","1","BRK B","10","400","4000","LOT","20240531"
""",
    "headings and what is owed": "Symbol/CUSIP,Quantity,Price,Beginning Value,Ending Value\n"
    "Stocks,,,,\nZQA,100,50,1,5000\nBRK.B,10,400,1,4000\nSubTotal of Stocks,,,,9000\n"
    "Accrued dividends,,,,1500\nFees payable,,,,(500)\nNet assets,,,,10000\n",
    "pence": "Symbol,Shares,Price (p),Value (£)\nZQA,100,5000,5000\nBRK.B,10,40000,4000\n"
    "Cash,,,1000\n",
    "pence without values": "Symbol,Shares,Price,Currency\nZQA,100,5000,GBX\nBRK.B,10,400,GBP\n"
    "GBP,1000,,\n",
    "converted values": "Symbol,Shares,Price,Currency,Value (USD)\nZQA,100,40,EUR,5000\n"
    "BRK.B,10,400,USD,4000\nJPY,160000,,JPY,1000\n",
}


def read(tmp_path, source, **more):
    source = write(tmp_path, source) if isinstance(source, str) else source
    return read_holdings(source, **{"assets": (*ASSETS, "A", "B")} | more)


@pytest.mark.parametrize("layout", WITH_PRICES)
def test_a_brokers_export(tmp_path, layout):
    held = read(tmp_path, WITH_PRICES[layout])
    assert (held.in_weights, held.cash.sum(), held.doubts) == (False, 1000, [])
    assert held.positions[["shares", "price", "value"]].T.to_dict("list") == {
        "ZQA": pytest.approx([100, 50, 5000]),
        "BRK-B": pytest.approx([10, 400, 4000]),
    }
    is_dated = layout.startswith(("title", "Schwab", "Fidelity", "Interactive", "Flex"))
    assert held.dates == [pd.Timestamp("2024-05-31")] * is_dated


@pytest.mark.parametrize(
    "source",
    [
        "asset,weight\nA,0.5\nB,0.4\n",
        "strategy,date,asset,weight\nLW,2024-05-31,A,0.5\nLW,2024-05-31,B,0.4\n",
        "Ticker,Weight (%)\nA,50\nB,40\nCash,10\nTotal,100\n",
        "Ticker,Weight (%)\nA,0.5\nB,0.4\nCash,0.1\n",
        "ticker,weight\nA,50%\nB,40%\n",
        {"A": 0.5, "B": 0.4},
        {"A": 50, "B": 40, "cash": 10},
        pd.Series({"A": 0.5, "B": 0.4}),
        pd.DataFrame({"weight": {"A": 0.5, "B": 0.4}}),
        pd.DataFrame({"ticker": ["A", "B"], "weight": [0.5, 0.4]}),
    ],
)
def test_weights_in_any_form(tmp_path, source):
    held = read(tmp_path, source)
    assert (held.in_weights, held.cash.sum()) == (True, pytest.approx(0.1))
    assert held.positions["weight"].to_dict() == pytest.approx({"A": 0.5, "B": 0.4})


def test_a_position_without_a_price_has_no_value(tmp_path):
    held = read(tmp_path, "ticker,side,shares,price\nA,Long,10,5\nGONE,Short,3,N/A\nCash,,70,\n")
    assert (held.cash.sum(), held.positions["value"].dropna().to_dict()) == (70, {"A": 50})
    assert held.positions["shares"].to_dict() == {"A": 10, "GONE": -3}
    assert not read_holdings(pd.Series({"A": 10}, name="shares")).in_weights


def test_an_asset_may_be_called_total_or_cash(tmp_path):
    text = "ticker,value\nCASH,30\nSUM,20\nCash,5\nTotal,55\nTotal,110\n"
    held = read(tmp_path, text, assets=["CASH", "Total"])
    assert held.positions["value"].to_dict() == {"CASH": 30, "SUM": 20, "Total": 55}
    assert held.cash.sum() == 5


def test_a_new_account_has_only_cash(tmp_path):
    held = read(tmp_path, "ticker,value\nCash,1000\n")
    assert (held.in_weights, held.cash.sum(), len(held.positions)) == (False, 1000, 0)


@pytest.mark.parametrize(
    ("text", "doubt"),
    [
        ("Symbol,Quantity,Action\nA,1,Buy\n", "'Action' has no known meaning"),
        ("Symbol,Quantity,Side\nA,1,Buy\nB,2,Sell\n", "may be transactions"),
        ("Symbol,Shares,Value ($000)\nA,1,5\n", "no known meaning"),
        ("Symbol,Shares,Value,Market Value\nA,1,5,6\n", "both 'Market Value' and 'Value'"),
        ("Date,Symbol,Value\nlast week,A,5\n", "cannot be read"),
        ("Symbol,Value\nA,50\nAccrued expenses,5\n", "has no minus sign"),
        ("Symbol,Value\nA,50\nCash,5\nSettled cash,5\n", "may repeat the cash"),
        ("Cash balance: $10\n\nSymbol,Value\nA,50\n", "may give cash"),
        ("Symbol,Value\nStocks,80\nA,50\nB,30\n", "may add up the rows below"),
        ("Symbol,Shares,Value\nA,1,50\nTSLA,,-20\n", "'TSLA' may be a security"),
        ("Symbol,Amount\nA,5\n", "shares or money"),
        ("Date,Symbol,Value\n2024-01-31,A,50\n2024-02-29,A,55\n", "more than one date"),
        ("Account,Symbol,Value\n1,A,50\n2,B,55\n", "more than one account"),
        ("Symbol,Value\nA,5\nAccount Total,5\nB,6\nAccount Total,6\n", "more than one account"),
        ("Symbol,Shares\nA,100\nA,60\nA,40\n", "one row of A may add up its others"),
        ("Symbol,Shares,Value\nA,-10,50\nCash,,100\n", "differ in sign"),
        ("Symbol,Value\nA,50\nFees payable,5\n", "has no minus sign"),
        ("Symbol,Shares,Value\nA,10,50\nOther assets,,5\n", "a security, cash or neither"),
        ("Symbol,Value,Weight\nA,50,50%\nB,30,30%\n", "rows may be missing"),
        ("Symbol,Value\nA,50\nGONE,\n", "GONE has no weight"),
        ("Symbol,Shares,Price\nA.L,10,500\nCash,9,\n", "pence or pounds"),
        ("Symbol,Shares,Price,Currency,Value (USD)\nA,1,500,JPY,500\n", "may not be in USD"),
        ("Symbol,Value\nA,5\n\nSymbol,Shares,Value\nB,1,5\n", "a second table"),
    ],
)
def test_what_is_in_doubt_is_named(tmp_path, text, doubt):
    assert doubt in read(tmp_path, text).doubts[0]


@pytest.mark.parametrize("date", ["2024-05-31", "5/31/24", "31.05.2024", "31 May 2024", "45443"])
def test_the_date_of_the_holdings(tmp_path, date):
    assert read(tmp_path, f"Date,Symbol,Value\n{date},A,5\n").dates[0] == pd.Timestamp("2024-05-31")


def test_what_is_no_stock_is_kept_apart(tmp_path, caplog):
    text = "Symbol,Asset Class,Value\nTech,,80\nA,STK,50\nB,STK,30\nOil,,7\nZQA,STK,7\n"
    held = read(tmp_path, text + "A,OPT,2\nESZ4,FUT,900\n")
    assert held.positions["value"].to_dict() == {"A": 50, "B": 30, "ZQA": 7, "A (opt)": 2}
    assert not held.doubts
    assert "ESZ4 is left out" in caplog.text


def test_what_is_owed_lowers_the_value_with_or_without_its_sign(tmp_path):
    text = "Symbol,Shares,Value\nA,1,50\nCash,,9\nFees payable,,5\nOwed to us all,,-1\n"
    assert read(tmp_path, text).cash.sum() == 3


def test_the_funds_value_chooses_among_accounts(tmp_path):
    text = "Account,Symbol,Value\n1,A,50\n1,Cash,5\n2,A,70\n2,B,30\n"
    for value, positions in (55, {"A": 50}), (155, {"A": 120, "B": 30}):
        assert read(tmp_path, text, value=value).positions["value"].to_dict() == positions


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("A,5\nB,6\n", "no header"),
        ("ticker,value\n", "no holdings"),
        ("ticker,value\nA,5\nB,lots\n", "line 3: 'lots' under 'value'"),
        ("ticker,value\nA,5\nB,\n", "line 3: it has no weight, value or shares"),
        ("ticker,value\nA,5\n,7\nB,6\n", "line 3: it names no asset"),
        ("ticker,value\nA,5\nB,6\nTotal,20\n", "line 4: the rows do not add up"),
        ("ticker,value\nA,5\nCash,6\nAccount Total,5\n", "line 4: the rows do not add up"),
        ("ticker,shares,price,value\nA,10,5,75\n", "line 2: 10 shares at 5 are not worth 75"),
        ("ticker,value\nA,5\nCash at bank,10 CR\n", "line 3: '10 CR' under 'value'"),
        ("ticker,value\nA,5\nCash at bank,#REF!\n", "line 3: it has no weight"),
        ("ticker,value\nA,5\nSold short,\nB,3\n", "line 4: it stands under 'Sold short'"),
        ("ticker,Security Type,shares\nA,Stock,5\nA,Bond,900\n", "line 3: this is not the same"),
        ("ticker,shares,price\nA,5,170\nA,900,98\n", "line 3: this is not the same"),
        ("ticker,shares\nA,5\nCash,10\nTotal,260\n", "line 4: a total needs every row's value"),
        ("ticker,shares,price,value\nA,0,5,75\n", "line 2: 0 shares"),
        ("ticker,value\nA,5\nB,6\nC,1,000\n", "line 4: it has more cells"),
        ("ticker,value\nA,5,000\nB,6,000\nC,1,000\n", "more cells"),
        ("ticker,weight\nA,0.5\nCash,0.1\n", "add up to 60.0%"),
        ("strategy,asset,weight\nX,A,1\nY,B,1\n", "more than one strategy"),
        ("date,asset,weight\n2024-01-31,A,1\n2024-02-29,A,1\n", "more than one date"),
        ({"A": 50, "B": 30}, "value or shares"),
        ([1, 2], "not list"),
    ],
)
def test_a_doubtful_export_is_refused(tmp_path, source, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, source)


@settings(max_examples=150)
@given(st.sampled_from(list(WITH_PRICES.values())), st.data())
def test_a_damaged_export_gives_finite_amounts_or_our_own_error(tmp_path, text, data):
    at, cut = data.draw(st.integers(0, len(text))), data.draw(st.sampled_from([0, 1, 9, 999]))
    piece = data.draw(st.sampled_from(["", ",", "\n", '"', "1e999", "Total", "0", "-"]))
    with suppress(InputError):
        held = read(tmp_path, text[:at] + piece + text[at + cut :])
        assert not np.isinf(held.positions).any(axis=None)
        assert np.isfinite(held.cash).all()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Symbol,Currency,Market Value\nA,USD,50\nB,JPY,5000\n", "JPY, USD"),
        ("Symbol,Market Value\nA,$50\nB,¥5000\n", "one currency"),
        ("Symbol,Amount,Price\nA,10,5\nB,10,50\n", "shares or money"),
        ("Symbol,Quantity\nA,100\nUSD,5000\nJPY,800000\n", "JPY, USD"),
        ("Symbol,Value\nA,$100\nJPY,800000\n", "one currency"),
        ("Symbol,Shares,Price,Currency\nA,1,50,USD\nB,1,5000,JPY\n", "JPY, USD"),
    ],
)
def test_amounts_that_cannot_be_added_up_are_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read_holdings(write(tmp_path, text))


@pytest.mark.parametrize(
    "text",
    [
        "Symbol,Currency,Value (USD)\nA,USD,50\nB,JPY,-30\n",
        "Symbol,Currency,Quantity,Price,Value\nA,USD,10,5,50\nB,JPY,-1,4500,-30\n",
        "Symbol,Currency,Value\nA,USD,50\nB,usd,-30\n",
        "Symbol,Side,Value\nA,L,50\nB,S,30\nCASH_USD,,7\n",
    ],
)
def test_converted_values_and_short_sides_are_read(tmp_path, text):
    assert read(tmp_path, text).positions["value"].to_dict() == {"A": 50, "B": -30}

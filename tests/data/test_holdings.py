"""One account, exported in many ways, gives the same positions."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backtester.errors import InputError
from backtester.io import read_holdings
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
}


@pytest.mark.parametrize("layout", WITH_PRICES)
def test_a_brokers_export(tmp_path, layout):
    held = read_holdings(write(tmp_path, WITH_PRICES[layout]), assets=ASSETS)
    assert (held.unit, held.cash) == ("value", 1000)
    assert held.amounts.to_dict() == {"ZQA": 5000, "BRK-B": 4000}
    assert held.prices.to_dict() == {"ZQA": 50, "BRK-B": 400}
    assert held.shares.to_dict() == {"ZQA": 100, "BRK-B": 10}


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
    held = read_holdings(write(tmp_path, source) if isinstance(source, str) else source)
    assert (held.unit, held.cash) == ("weight", pytest.approx(0.1))
    assert held.amounts.to_dict() == pytest.approx({"A": 0.5, "B": 0.4})


def test_a_position_without_a_price_leaves_the_unit_in_shares(tmp_path):
    text = "ticker,side,shares,price\nA,Long,10,5\nGONE,Short,3,N/A\nCash,,70,\n"
    held = read_holdings(write(tmp_path, text))
    assert (held.unit, held.cash, held.prices.to_dict()) == ("shares", 70, {"A": 5})
    assert held.amounts.to_dict() == {"A": 10, "GONE": -3}
    assert read_holdings(pd.Series({"A": 10}, name="shares")).unit == "shares"


def test_an_asset_may_be_called_total_or_cash(tmp_path):
    path = write(tmp_path, "ticker,value\nCASH,30\nSUM,20\nCash,5\nTotal,55\nTotal,110\n")
    held = read_holdings(path, assets=["CASH", "Total"])
    assert (held.amounts.to_dict(), held.cash) == ({"CASH": 30, "SUM": 20, "Total": 55}, 5)


def test_a_new_account_has_only_cash(tmp_path):
    held = read_holdings(write(tmp_path, "ticker,value\nCash,1000\n"))
    assert (held.unit, held.cash, len(held.amounts)) == ("value", 1000, 0)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("A,5\nB,6\n", "no header"),
        ("ticker,value\n", "no holdings"),
        ("ticker,value\nA,5\nB,lots\n", "line 3: 'lots' under 'value'"),
        ("ticker,value\nA,5\nB,\n", "line 3: it has no weight, value or shares"),
        ("ticker,value\nA,5\n,7\nB,6\n", "line 3: it names no asset"),
        ("ticker,value\nA,5\nB,6\nTotal,20\n", "line 4: the rows do not add up"),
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
        read_holdings(write(tmp_path, source) if isinstance(source, str) else source)


@settings(max_examples=40)
@given(st.sampled_from(list(WITH_PRICES.values())), st.data())
def test_a_damaged_export_gives_finite_amounts_or_our_own_error(tmp_path, text, data):
    at, cut = data.draw(st.integers(0, len(text))), data.draw(st.sampled_from([0, 1, 9, 999]))
    piece = data.draw(st.sampled_from(["", ",", "\n", '"', "1e999", "Total", "0", "-"]))
    with suppress(InputError):
        held = read_holdings(write(tmp_path, text[:at] + piece + text[at + cut :]))
        assert np.isfinite([*held.amounts, held.cash, *held.prices]).all()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Symbol,Currency,Market Value\nA,USD,50\nB,JPY,5000\n", "JPY, USD"),
        ("Symbol,Market Value\nA,$50\nB,¥5000\n", "one currency"),
        ("Symbol,Amount,Price\nA,10,5\nB,10,50\n", "shares or money"),
        ("Date,Symbol,Value\n2024-01-31,A,50\n2024-02-29,A,55\n", "more than one Date"),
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
    assert read_holdings(write(tmp_path, text)).amounts.to_dict() == {"A": 50, "B": -30}

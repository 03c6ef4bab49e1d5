"""Files laid out as vendors export them."""

import numpy as np
import pandas as pd
import pytest

from backtester.data import read_returns
from backtester.errors import InputError
from tests.data.helpers import FORMATS, assert_same, market_of, walk, write

CRSP = FORMATS / "crsp_letters" / "crsp_monthly.csv"
KEYS = {"fred": "risk_free", "crsp": "returns", "ken": "returns"}


def expected(folder):
    return pd.read_csv(FORMATS / folder / "expected.csv", index_col=0, parse_dates=True)


@pytest.mark.parametrize("folder", sorted(each.name for each in FORMATS.iterdir()))
def test_each_layout_reads_with_no_option(folder):
    files = [each for each in (FORMATS / folder).iterdir() if each.name != "expected.csv"]
    source = files[0] if len(files) == 1 else FORMATS / folder / "[zZ]*"
    assert_same(
        read_returns(**{KEYS.get(folder.split("_")[0], "prices"): source}), expected(folder)
    )


def stooq_bulk(ticker, prices):
    rows = (
        f"{ticker}.US,D,{day:%Y%m%d},000000,1,2,1,{price},900,0\n" for day, price in prices.items()
    )
    header = "<TICKER>,<PER>,<DATE>,<TIME>,<OPEN>,<HIGH>,<LOW>,<CLOSE>,<VOL>,<OPENINT>\n"
    return f"{ticker.lower()}.us.txt", header + "".join(rows)


def yfinance_history(ticker, prices):
    prices = prices.tz_localize("Europe/Berlin" if ticker == "A" else "America/New_York")
    rows = (f"{day},1,2,1,{price},900,0.5,0.0\n" for day, price in prices.items())
    return f"{ticker}.csv", "Date,Open,High,Low,Close,Volume,Dividends,Stock Splits\n" + "".join(
        rows
    )


def investing(ticker, prices):
    rows = (
        f'"{day:%m/%d/%Y}","{price:,.2f}","1.00","2.00","1.00","1.2M","-0.5%"\n'
        for day, price in prices[::-1].items()
    )
    header = '\ufeff"Date","Price","Open","High","Low","Vol.","Change %"\n'
    return f"{ticker} Stock Price History.csv", header + "".join(rows)


def investing_in_german(ticker, prices):
    swap = str.maketrans(",.", ".,")
    rows = (
        f'"{day:%d.%m.%Y}","{f"{price:,.2f}".translate(swap)}","1,00","1,2M"\n'
        for day, price in prices.items()
    )
    return f"{ticker}.csv", '"Datum","Zuletzt","Eröffn.","Vol."\n' + "".join(rows)


def alpha_vantage(ticker, prices):
    rows = (f"{day:%Y-%m-%d},1,7,{price},900,1.0\n" for day, price in prices.items())
    return (
        f"{ticker}.csv",
        "timestamp,open,close,adjusted_close,volume,split_coefficient\n" + "".join(rows),
    )


@pytest.mark.parametrize(
    "export", [stooq_bulk, yfinance_history, investing, investing_in_german, alpha_vantage]
)
def test_a_folder_with_a_file_for_each_asset(tmp_path, export):
    prices = walk(80)
    for ticker in prices:
        name, text = export(ticker, prices[ticker])
        write(tmp_path, text, name)
    write(tmp_path, "Exported by hand.", "README.txt")
    suffix = ".US" if export is stooq_bulk else ""
    assert_same(read_returns(prices=tmp_path), prices.pct_change()[1:].add_suffix(suffix))


def test_crsp_with_numeric_codes(tmp_path):
    table = pd.read_csv(CRSP, dtype=str).replace({"RET": {"B": "-99", "C": "-66"}})
    table["date"] = table["date"].str.replace("-", "")
    table["DLRET"] = table["DLRET"].replace({"-0.550000": "-55", "A": "-88"})
    path = write(tmp_path, table.to_csv(index=False))
    right = expected("crsp_letters")
    right.loc["2023-06-30", "99903"] = -0.2
    assert_same(read_returns(returns=path), right)
    market = market_of(returns=table)
    assert not market.delisted.any()
    assert any("No delisting return is given for 99903," in each for each in market.notices)


def test_a_delisting_return_ends_the_asset_only_once_it_has_happened():
    table = pd.read_csv(CRSP)
    assert list(market_of(returns=table).delisted) == [False, False, True]
    assert not market_of(returns=table, end="2023-05").delisted.any()


def test_crsp_prices_are_refused_since_they_ignore_splits():
    with pytest.raises(InputError, match=r"data\.returns"):
        read_returns(prices=CRSP)


def test_a_yield_is_no_price():
    with pytest.raises(InputError, match=r"data\.risk_free"):
        read_returns(prices=FORMATS / "fred_daily" / "DGS3MO.csv")


def test_a_failed_download_is_named(caplog):
    path = FORMATS / "yfinance_download_failed" / "prices.csv"
    read_returns(prices=path)
    assert "no numbers for ZQC" in caplog.text
    assert market_of(pd.read_csv(path, header=[0, 1], index_col=0)).assets == ("ZQA", "ZQB")


@pytest.mark.parametrize(
    ("header", "rows", "column"),
    [
        ("Close,Adj Close", ("100,98", "98,98"), "Adj Close"),
        ("Close,Dividends", ("98,0", "98,2"), "Close"),
    ],
)
def test_a_dividend_is_no_loss_in_either_of_yahoos_layouts(tmp_path, header, rows, column):
    path = write(tmp_path, f"Date,{header}\n2024-03-04,{rows[0]}\n2024-03-05,{rows[1]}\n")
    assert read_returns(prices=path).to_numpy().tolist() == [[0]]
    assert market_of(pd.read_csv(path)).source.endswith(f"column {column}")


def test_the_french_library_as_downloaded(shared):
    folder = shared / "data" / "evaluation" / "french"
    industries = read_returns(returns=folder / "49_Industry_Portfolios.CSV")
    assert industries.shape == (1147, 49)
    np.testing.assert_allclose(
        industries.loc["1926-07-31", "Agric":"Beer"], [0.0237, 0.0012, np.nan, -0.0519]
    )
    factors = folder / "F-F_Research_Data_Factors.CSV"
    assert list(read_returns(returns=factors)) == ["Mkt-RF", "SMB", "HML", "RF"]
    market = market_of(returns=industries, risk_free=factors, benchmark=factors, end=2018)
    np.testing.assert_allclose(market.risk_free[:2], [0.0022, 0.0025])
    np.testing.assert_allclose(market.benchmark[:2], [0.0318, 0.0289])

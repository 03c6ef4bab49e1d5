"""Files laid out as vendors export them."""

import numpy as np
import pandas as pd
import pytest

from backtester.errors import InputError
from backtester.io import read_returns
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


TOTAL = walk(40)
SPLIT = pd.Series(np.where(np.arange(40) < 20, 2.0, 1.0), TOTAL.index)
DIVIDEND = pd.Series(np.where(np.arange(40) < 30, 1.0, 1.02), TOTAL.index)
TRADED = TOTAL.mul(SPLIT / DIVIDEND, axis=0)


def long_table(**fields):
    wide = {
        name: each if isinstance(each, pd.DataFrame) else (0 * TOTAL).add(each, axis=0)
        for name, each in fields.items()
    }
    stacked = pd.concat({name: each.stack() for name, each in wide.items()}, axis=1)
    return stacked.rename_axis(["date", "tic"]).reset_index()


@pytest.mark.parametrize(
    "fields",
    [
        {"prccd": TRADED, "ajexdi": SPLIT, "trfd": DIVIDEND},
        {"prccd": TRADED, "ajexdi": SPLIT, "trfd": DIVIDEND.mask(np.arange(40) % 7 == 0)},
        {"PRC": -TOTAL.mul(SPLIT, axis=0), "CFACPR": SPLIT},
        {"close": TRADED, "adj_factor": DIVIDEND / SPLIT},
        {"Close (unadjusted)": TRADED, "Close (adjusted)": TOTAL},
        {"Close": TRADED, "Price (Adj.)": TOTAL},
        {"Split-adjusted close": TOTAL.div(DIVIDEND, axis=0), "Adjusted Close": TOTAL},
    ],
    ids=lambda fields: ",".join(fields),
)
def test_a_split_is_no_loss(fields):
    assert_same(
        read_returns(prices=long_table(**fields)[::-1]).iloc[:, ::-1], TOTAL.pct_change()[1:]
    )


@pytest.mark.parametrize(
    "fields",
    [{"prccd": TRADED}, {"Close (unadjusted)": TRADED}, {"close": TRADED, "split_ratio": SPLIT}],
)
def test_prices_known_to_be_unadjusted_are_refused_even_if_named(fields):
    for column in None, next(iter(fields)):
        with pytest.raises(InputError, match="not adjusted for splits"):
            read_returns(prices=long_table(**fields), column=column)


@pytest.mark.parametrize(
    "head",
    [
        "Name,A INC,A INC - TOT RETURN IND,#ERROR\nCode,U:A(P),U:A(RI)~U$,\nCURRENCY,U$,U$,NA",
        "Name,A,A - TOT RETURN IND,#ERROR",
        "Instrument,A,A,#ERROR\nField,P,RI,\nDates,,,",
    ],
)
def test_datastreams_return_index_is_read(tmp_path, caplog, head):
    rows = pd.concat([TRADED["A"], TOTAL["A"]], axis=1).assign(error="")
    rows.iloc[0, 2] = "$$ER: E100 NO DATA VALUES FOUND"
    path = write(tmp_path, f"{head}\n{rows.to_csv(header=False)}")
    assert_same(read_returns(prices=path), TOTAL[["A"]].pct_change()[1:])
    assert "#ERROR in column 4" in caplog.text


def test_bloombergs_total_return_beats_its_price():
    returns = TOTAL.pct_change().fillna(0)
    fields = {"PX_LAST": TRADED, "DAY_TO_DAY_TOT_RETURN_GROSS_DVDS": 100 * returns}
    table = pd.concat(fields, axis=1).swaplevel(axis=1)
    assert_same(read_returns(returns=table, unit="percent"), returns)
    with pytest.raises(InputError, match=r"under data\.returns"):
        read_returns(prices=table)


def test_crsps_newer_layout_has_the_delisting_return_inside():
    table = long_table(MthRet=TOTAL.pct_change()[1:]).rename(columns={"date": "MthCalDt"})
    table = table.assign(datadate="2023-12-31", MthDelFlg=[*"N" * 114, "N", "A", "M"])
    market = market_of(returns=table)
    assert list(market.delisted) == [False, True, False]
    np.testing.assert_allclose(market.values, TOTAL.pct_change()[1:])
    assert "No delisting return is given for C," in market.notices[0]

"""One table in many shapes gives one result; a doubtful or damaged one gives one message."""

import bz2
import gzip
import io
import lzma
import zipfile
from contextlib import suppress

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backtester.data.audit import audit
from backtester.errors import InputError
from backtester.io import (
    DataSettings,
    load_market,
    read_bounds,
    read_groups,
    read_matrix,
    read_returns,
    unpack,
)
from tests.data.helpers import FORMATS, assert_same, walk, write

PRICES = walk(assets=["LOW", "NA", "OPEN"])
RETURNS = PRICES.pct_change()[1:]
LONG = PRICES.rename_axis(columns="ticker").stack().rename("price").reset_index()
BARS = pd.DataFrame(
    {
        name: PRICES["LOW"] * (1 + step)
        for name, step in [("avaus", 0), ("ylin", 0.01), ("alin", -0.01), ("päätös", 0.002)]
    }
)
FIELDS = pd.concat({"Close": PRICES + 5, "Adj Close": PRICES, "Volume": PRICES * 0}, axis=1)
CSV = PRICES.to_csv()


def binary(method, frame, **options):
    buffer = io.BytesIO()
    getattr(frame, method)(buffer, **options)
    return buffer.getvalue()


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def workbook(sheets):
    buffer = io.BytesIO()
    with pd.ExcelWriter(buffer, engine="openpyxl") as writer:
        for name, frame in sheets.items():
            frame.to_excel(writer, sheet_name=name)
    return buffer.getvalue()


def dated(labels):
    return PRICES.set_axis(pd.Index(labels, name="date")).to_csv()


def flattened(pattern):
    return FIELDS.set_axis([pattern.format(*each) for each in FIELDS], axis=1).to_csv()


SHAPES = {
    "newest first": PRICES[::-1].to_csv(),
    "unnamed dates": PRICES.rename_axis(None).to_csv(),
    "row numbers": PRICES.reset_index().to_csv(),
    "row names from R": PRICES.to_csv(index_label=False),
    "spaces": PRICES.to_csv(sep=" ").replace(" ", "   "),
    "tabs in UTF-16": PRICES.to_csv(sep="\t").encode("utf-16"),
    "pipes": PRICES.to_csv(sep="|"),
    "old Mac lines": CSV.replace("\n", "\r"),
    "decimal commas": "sep=;\n" + PRICES.to_csv(sep=";", decimal=",", date_format="%d.%m.%Y"),
    "currencies": PRICES.map("${:,.2f}".format).to_csv(),
    "Swiss thousands": PRICES.map(lambda x: f"CHF {x:,.2f}".replace(",", "'")).to_csv(),
    "titles": f"Prices, daily\nAs of,2024-06-01\n2024-06-02\n\n{CSV}Total,1,2,3\n\nSource: a "
    "vendor",
    "units row": CSV.replace("\n", "\n,USD,EUR,GBP\n", 1),
    "names and currencies": CSV.replace("date,", "Code,").replace("\n", "\nCURRENCY,U$,£,E\n", 1),
    "currency codes": PRICES.map("{} USD".format).to_csv(),
    "Japanese dates": dated([f"{day.year}年{day.month}月{day.day}日" for day in PRICES.index]),
    "remarks": PRICES.assign(Remarks="checked", Year=2024).to_csv(),
    "pasted together": PRICES[:30].to_csv() + "\n" + PRICES[30:].to_csv(),
    "appended with fields": FIELDS[:30].to_csv() + FIELDS[30:].to_csv(),
    "day first": PRICES.to_csv(date_format="%d/%m/%y"),
    "month first": PRICES.to_csv(date_format="%m/%d/%Y %I:%M %p"),
    "month names": PRICES.to_csv(date_format="%A, %B %d, %Y"),
    "SAS dates": PRICES.to_csv(date_format="%d%b%Y"),
    "ISO times": PRICES.to_csv(date_format="%Y-%m-%dT00:00:00+09:00"),
    "serial dates": dated((PRICES.index - pd.Timestamp("1899-12-30")).days),
    "epoch seconds": dated(PRICES.index.as_unit("s").asi8),
    "long": LONG.to_csv(),
    "long, unknown names": LONG.set_axis(["jour", "titre", "valeur"], axis=1).to_csv(index=False),
    "long, ticker first": LONG[["ticker", "price", "date"]]
    .sort_values("ticker")
    .to_csv(index=False),
    "fields over tickers": FIELDS.to_csv(),
    "tickers over fields": FIELDS.swaplevel(axis=1).sort_index(axis=1).to_csv(),
    "ticker.field": flattened("{1}.{0}"),
    "field_ticker": flattened("{0}_{1}"),
    "tuples": flattened("('{0}', '{1}')"),
    "pairs of columns": pd.concat([PRICES[each].reset_index() for each in PRICES], axis=1).to_csv(
        index=False
    ),
    "gzip": gzip.compress(CSV.encode()),
    "bzip2": bz2.compress(CSV.encode()),
    "xz": lzma.compress(CSV.encode()),
    "zstd": pa.compress(CSV.encode(), "zstd", asbytes=True),
    "zip": zipped(
        {"a.csv": PRICES[:40].to_csv(), "b.csv": PRICES[30:].to_csv(), "__MACOSX/._a.csv": "x"}
    ),
    "Parquet": binary("to_parquet", PRICES.tz_localize("Asia/Tokyo")),
    "Parquet, long": binary("to_parquet", LONG.astype({"ticker": "category"})),
    "Parquet, fields": binary("to_parquet", FIELDS),
    "Excel": workbook({"Notes": pd.DataFrame({"about": ["prices"]}), "Data": PRICES}),
    "Excel, merged cells": workbook({"Data": FIELDS}),
    "Excel, a sheet each": workbook({each: PRICES[each].rename("Close") for each in PRICES}),
}
FRAMES = {
    "wide": PRICES,
    "dates in a column": PRICES.reset_index(),
    "dates as text": PRICES.set_axis(PRICES.index.strftime("%Y-%m-%d")),
    "date objects": PRICES.set_axis(PRICES.index.date),
    "periods": PRICES.to_period("D"),
    "zoned": PRICES.tz_localize("Australia/Sydney"),
    "nullable": PRICES.astype("Float64"),
    "Arrow": PRICES.reset_index().convert_dtypes(dtype_backend="pyarrow"),
    "objects": PRICES.astype(object),
    "long": LONG,
    "stacked": LONG.set_index(["ticker", "date"]),
    "fields": FIELDS,
}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_file_in_any_shape(tmp_path, shape):
    assert_same(read_returns(prices=write(tmp_path, SHAPES[shape])), RETURNS)


@pytest.mark.parametrize("shape", FRAMES)
def test_a_frame_in_any_shape_is_read_and_left_alone(shape):
    frame = FRAMES[shape].copy()
    assert_same(read_returns(prices=frame), RETURNS)
    pd.testing.assert_frame_equal(frame, FRAMES[shape])


@pytest.mark.parametrize(
    "assets",
    [
        ["10001", "45000", "200101"],
        ["0700", "ON", "NULL"],
        ["ID", "RET", "AAPL"],
        ["DATA", "DAY", "TIME"],
        ["Low Vol", "High Vol", "Value"],
        ["Nestlé", "€", "=A1"],
    ],
)
def test_assets_keep_their_names(tmp_path, assets):
    text = PRICES.set_axis(assets, axis=1).to_csv()
    assert_same(
        read_returns(prices=write(tmp_path, text.encode("cp1252"))),
        RETURNS.set_axis(assets, axis=1),
    )


@pytest.mark.parametrize(
    "style",
    [
        "{:.10%}".format,
        "{:.12e}".format,
        lambda x: f"({-x})" if x < 0 else x,
        lambda x: f"{x:.12f}".replace("-", "−"),
    ],
)
def test_returns_in_any_style(tmp_path, style):
    assert_same(read_returns(returns=write(tmp_path, RETURNS.map(style).to_csv())), RETURNS)


def test_one_mistyped_ticker_makes_no_new_asset():
    long = LONG.copy()
    long.loc[[0, 3], "ticker"] = ["low", "LOW. "]
    assert_same(read_returns(prices=long), RETURNS)


@pytest.mark.parametrize(
    ("kind", "content", "key", "value", "first"),
    [
        ("prices", "date,A\n01/02/2024,4\n01/03/2024,5\n", "date_order", "day_first", 0.25),
        ("prices", "date;A\n2024-01-02;800\n2024-01-03;1.000\n", "decimal_mark", "comma", 0.25),
        ("prices", 'date,A\n2024-01-02,2\n2024-01-03,"1,500"\n', "decimal_mark", "comma", -0.25),
        ("prices", "date,id,bid,ask\n2024-01-02,A,4,1\n2024-01-03,A,5,1\n", "column", "bid", 0.25),
        ("prices", workbook({"old": PRICES + 9, "new": PRICES}), "sheet", "new", RETURNS.iat[0, 0]),
        ("prices", BARS.to_csv(), "column", "päätös", RETURNS.iat[0, 0]),
        ("returns", (100 * RETURNS).to_csv(), "unit", "percent", RETURNS.iat[0, 0]),
        (
            "returns",
            (100 * RETURNS).clip(-0.9, 0.9).to_csv(),
            "unit",
            "percent",
            RETURNS.clip(-0.009, 0.009).iat[0, 0],
        ),
    ],
    ids=range(8),
)
def test_an_ambiguous_file_names_the_key_that_settles_it(
    tmp_path, kind, content, key, value, first
):
    source = {kind: write(tmp_path, content)}
    with pytest.raises(InputError, match=f"Set data.{key} to"):
        read_returns(**source)
    assert read_returns(**source, **{key: value}).iat[0, 0] == pytest.approx(first)


def with_cell(text):
    return CSV.replace(f",{PRICES.iat[4, 1]},", f",{text},")


FAULTS = {
    "is empty": "",
    "not text": bytes(1000),
    "no rows of dates": "date,A,B\n",
    "dates down a column": PRICES.T.to_csv(),
    "line 61: it has 3 cells where 4": CSV[:-9],
    "line 6: it has 5 cells where 4": with_cell("1,200.5"),
    "line 6: 'about 5' under 'NA' is not a number": with_cell("about 5"),
    "NA on 2024-01-08 is -0.5": with_cell("-0.5"),
    "NA on 2024-01-08 is 0": with_cell("0"),
    "NA on 2024-01-08 is inf": with_cell("Infinity"),
    "line 2: '2024-13-02' is not a date": CSV.replace("2024-01-02", "2024-13-02"),
    "line 3: '' is not a date": CSV.replace("2024-01-03", ""),
    "line 3: duplicate date 2024-01-02": CSV.replace("2024-01-03", "2024-01-02"),
    "duplicate date 2024-01-02 for LOW": LONG.to_csv(index=False) + "2024-01-02,LOW,7\n",
    "line 32: 'date' is not a date": PRICES[:30].to_csv() + PRICES.iloc[30:, ::-1].to_csv(),
    "duplicate asset LOW": CSV.replace("OPEN", "LOW"),
    "column 2, 3, 4 has no name": PRICES.to_csv(header=False),
    "has another value": zipped({"a.csv": CSV, "b.csv": with_cell("7")}),
    "days apart": walk(freq="QE").to_csv(),
    r"under data\.returns, not data\.prices": RETURNS.to_csv(),
    r"1 \+ returns": (1 + RETURNS).to_csv(),
    "damaged or cut short": gzip.compress(CSV.encode())[:-20],
    "columns is past the limit": "date" + ",1" * 100_000,
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_fault_is_named_with_its_file_and_place(tmp_path, message):
    with pytest.raises(InputError, match=f"data.csv.*{message}"):
        read_returns(prices=write(tmp_path, FAULTS[message]))


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (PRICES, r"under data\.prices"),
        (RETURNS.assign(SPX=PRICES["NA"]), "SPX is large"),
        (RETURNS.replace(RETURNS.iat[3, 0], -1.5), "LOW on 2024-01-08 is -1.5"),
        (LONG.rename(columns={"price": "log_return"}), "log returns"),
    ],
)
def test_what_is_not_a_simple_return_is_refused(frame, message):
    with pytest.raises(InputError, match=message):
        read_returns(returns=frame)


def test_a_missing_file_suggests_its_neighbour(tmp_path):
    write(tmp_path, CSV, "prices.csv")
    with pytest.raises(InputError, match=r"no such file\. Did you mean 'prices\.csv'"):
        read_returns(prices=tmp_path / "price.csv")


def test_files_past_the_limits_are_refused(tmp_path, monkeypatch):
    sparse = tmp_path / "sparse.csv"
    with sparse.open("wb") as file:
        file.truncate(unpack.MAX_BYTES + 1)
    monkeypatch.setattr(unpack, "TRUSTED_BYTES", 1000)
    padding = b"0" * 5_000_000
    for path in (
        sparse,
        write(tmp_path, gzip.compress(padding)),
        write(tmp_path, zipped({"a.csv": padding}), "a.zip"),
    ):
        with pytest.raises(InputError, match="too large"):
            read_returns(prices=path)
    assert_same(read_returns(prices=write(tmp_path, SHAPES["gzip"])), RETURNS)


def test_a_small_parquet_file_of_too_many_cells_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(unpack, "TRUSTED_BYTES", 1000)
    pd.DataFrame({"A": np.ones(10**6)}).to_parquet(tmp_path / "ones.parquet")
    with pytest.raises(InputError, match="too large"):
        read_returns(prices=tmp_path / "ones.parquet")


@pytest.mark.parametrize("unit", ["s", "ms", "ns"])
def test_times_since_1970(tmp_path, unit):
    prices = walk()
    stamps = (prices.index + pd.Timedelta(hours=5)).as_unit(unit).asi8
    path = write(tmp_path, prices.set_axis(stamps).to_csv(index_label="window_start"))
    assert_same(read_returns(prices=path), prices.pct_change()[1:])


@pytest.mark.parametrize(
    "name", ["daily_adjusted_KO.csv", "Download Data - STOCK_US_XNYS_KO.csv", "KO, 1D.csv"]
)
def test_a_vendors_file_name_gives_the_ticker(tmp_path, name):
    assert list(
        read_returns(prices=write(tmp_path, walk()["A"].rename("Close").to_csv(), name))
    ) == ["KO"]


def test_a_sheet_with_a_cell_in_its_far_corner_is_refused(tmp_path):
    book = openpyxl.Workbook(write_only=True)  # It declares no size.
    sheet = book.create_sheet()
    for row in [[1]] * 2000 + [[None] * 16_000 + [1]]:
        sheet.append(row)
    book.save(tmp_path / "far.xlsx")
    with pytest.raises(InputError, match="past the limit"):
        read_returns(prices=tmp_path / "far.xlsx")


def test_groups_bounds_and_matrices(tmp_path):
    groups = "Ours\n\nName;Symbol;GICS Sector\nOn;ON;Tech\nTencent;0700;tech\nX;NA;Tech\nY;Y;\n"
    assert read_groups(write(tmp_path, groups)) == {"ON": "Tech", "0700": "Tech", "NA": "Tech"}
    bounds = "ticker,min_weight,max_weight\nA,,5%\nB,-0.1,0.2\nC,0\n"
    assert read_bounds(write(tmp_path, bounds)) == {
        "A": (None, 0.05),
        "B": (-0.1, 0.2),
        "C": (0, None),
    }
    matrix = RETURNS.cov()
    for content in matrix[::-1].to_csv(), binary("to_parquet", matrix), workbook({"a": matrix}):
        assert_same(read_matrix(write(tmp_path, content)).loc[matrix.index, matrix.columns], matrix)


@pytest.mark.parametrize(
    ("reader", "text", "message"),
    [
        (read_groups, "ticker,sector\nA,x\nA,y\n", "line 3: A is in two groups"),
        (read_groups, "A,x\nB,y\n", "no header"),
        (read_bounds, "ticker,min_weight,max_weight\nA,0,5\n", "Write 5% as"),
        (read_bounds, "ticker,min_weight,max_weight\nA,0.2,0.1\n", "above its max_weight"),
        (read_bounds, "ticker,min_wieght,max_weight\nA,0.1,0.2\n", "name the columns"),
        (read_matrix, ",A,B\nA,1,0\nC,0,1\n", "differ by B, C"),
        (read_matrix, ",A,B\nA,1,\nB,0,1\n", "line 2: the cell under 'B'"),
    ],
)
def test_faults_in_groups_bounds_and_matrices(tmp_path, reader, text, message):
    with pytest.raises(InputError, match=message):
        reader(write(tmp_path, text))


SEEDS = [
    *(each.read_bytes() for each in sorted(FORMATS.glob("*/*")) if each.name != "expected.csv"),
    *(SHAPES[name] for name in ("zip", "gzip", "Parquet")),
    b"ticker,start_date,end_date,sector,min_weight,max_weight\nLOW,2024-01-15,,x,0,1\nNA,,,y,,\n",
    b",A,B\nA,1,0\nB,0,1\n",
]
PIECES = [
    *(bytes([each]) for each in b',;\n"-.% \0\xff'),
    b"",
    b"1e999",
    b"Date",
    b"Close",
    b"RET",
    b"name",
    b"2024-03-05",
]


@st.composite
def damaged(draw):
    content = draw(st.sampled_from(SEEDS))
    for _ in range(draw(st.integers(1, 4))):
        at = draw(st.integers(0, len(content)))
        cut = draw(st.sampled_from([0, 1, 5, 40, 10_000]))
        content = content[:at] + draw(st.sampled_from(PIECES)) + content[at + cut :]
    return content


@settings(max_examples=120)
@given(content=damaged() | st.binary(max_size=40))
def test_any_file_gives_sound_data_or_our_own_error(tmp_path, content):
    path = write(tmp_path, content)
    for keys in {"prices": path}, {"returns": path}:
        with suppress(InputError):
            market = load_market(DataSettings(**keys))
            assert not np.isinf(market.values).any()
            assert (np.diff(market.dates) > np.timedelta64(0, "D")).all()
            audit(market)
    for key in "benchmark", "risk_free":
        with suppress(InputError):
            load_market(DataSettings(**{key: path}), prices=PRICES)
    with suppress(InputError):
        load_market(DataSettings(), prices=PRICES, membership=path)
    for reader in read_groups, read_bounds, read_matrix:
        with suppress(InputError):
            reader(path)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text,
        lambda text: text.replace("\n", "\r\n") + "\r\n",
        lambda text: "Exported today\n" + text,
        lambda text: text.replace(",,", ",#N/A,"),
    ],
)
def test_a_very_wide_file_reads_like_a_narrow_one(tmp_path, monkeypatch, change):
    prices = walk(40, [f"0{number}" for number in range(700, 910)])
    prices.iloc[5, 7] = np.nan
    path = write(tmp_path, change(prices.to_csv()))
    expected = read_returns(prices=path)
    monkeypatch.setattr("backtester.io.delimited.BLOCK_BYTES", 20_000)
    assert_same(read_returns(prices=path), expected)
    monkeypatch.setattr("backtester.io.delimited.MOST_COLUMNS_IF_LONG", 1000)
    assert_same(read_returns(prices=path), expected)
    assert expected.columns.tolist() == prices.columns.tolist()

"""A name never overrules the numbers, and a guess never drops data."""

import numpy as np
import pandas as pd
import pytest

from backtester.errors import InputError
from backtester.io import DataSettings, read_bounds, read_groups, read_matrix, read_returns
from tests.data.helpers import assert_same, market_of, walk, write

PRICES = walk(262, start="2023-01-02")
RETURNS = PRICES.pct_change()[1:]
MONTHLY = walk(36, freq="ME")
LONG = PRICES.rename_axis(columns="ticker").stack().rename("price").reset_index()


def earned_in_a_year(rate, **keys):
    market = market_of(PRICES, risk_free={"source": rate, **keys})
    return np.prod(1 + market.risk_free[1:]) - 1


@pytest.mark.parametrize("name", ["DTB3", "^IRX", "TB3MS"])
def test_a_bills_discount_rate_earns_more_than_it_says(name):
    dates = pd.date_range("2022-12-01", "2024-02-01", freq="MS" if name == "TB3MS" else "B")
    assert earned_in_a_year(pd.Series(5.25, dates, name=name)) == pytest.approx(0.0551, abs=2e-4)


@pytest.mark.parametrize("name", ["DFF", "DGS3MO"])
def test_decimals_under_a_name_of_freds_are_not_taken_for_percent(name):
    rate = pd.Series(0.04, PRICES.index, name=name)
    with pytest.raises(InputError, match="percent or decimal"):
        earned_in_a_year(rate)
    assert earned_in_a_year(rate, unit="decimal") == pytest.approx(0.042, abs=0.0015)


def test_freds_own_rates_near_zero_need_no_key():
    rate = pd.Series(np.resize([0.03, 0.04, 0.05], 262), PRICES.index, name="DGS3MO")
    assert earned_in_a_year(rate) == pytest.approx(0.0004, rel=0.02)


def test_rf_in_percent_near_zero_is_not_taken_for_decimals():
    returns = MONTHLY.pct_change()[1:].assign(RF=0.01)
    for source in "RF", returns["RF"]:
        with pytest.raises(InputError, match="percent or decimal"):
            market_of(returns=returns, risk_free=source)
    for unit in None, "decimal":
        market = market_of(
            returns=returns, unit=unit, risk_free={"source": "RF", "unit": "percent"}
        )
        np.testing.assert_allclose(market.risk_free, 1e-4)


def test_a_rate_obeys_the_percent_in_its_name():
    rate = pd.Series(0.0033, MONTHLY.index, name="RF (%)")
    np.testing.assert_allclose(market_of(MONTHLY, risk_free=rate).risk_free[1:], 0.000033)


def test_a_high_rate_is_believed_with_its_sign():
    np.testing.assert_allclose(market_of(MONTHLY, risk_free="45%").risk_free[1:], 0.45 / 12)
    with pytest.raises(InputError, match="with its sign"):
        market_of(MONTHLY, risk_free=2)


def test_bounds_obey_the_percent_in_their_header(tmp_path):
    path = write(tmp_path, "Ticker,Min weight (%),Max weight (%)\nA,0,1.5\nB,,50%\n")
    assert read_bounds(path) == {"A": (0, 0.015), "B": (None, 0.5)}


@pytest.mark.parametrize(
    ("file", "header"),
    [("log_returns.csv", "{}"), ("a.csv", "{}_log_return"), ("a.csv", "{} lnret")],
)
def test_log_returns(tmp_path, file, header):
    path = write(tmp_path, np.log1p(RETURNS).rename(columns=header.format).to_csv(), file)
    with pytest.raises(InputError, match=r"data\.unit to log"):
        read_returns(returns=path)
    assert_same(read_returns(returns=path, unit="log"), RETURNS)


def test_one_column_with_percent_signs_says_nothing_of_the_others():
    mixed = (100 * RETURNS).assign(A=RETURNS["A"].map("{:.10%}".format))
    with pytest.raises(InputError, match=r"data\.unit"):
        read_returns(returns=mixed)
    assert_same(read_returns(returns=mixed, unit="percent"), RETURNS)


@pytest.mark.parametrize(
    ("kind", "column"),
    [
        ("returns", np.resize([1, 1, 1, -1], 261)),
        ("returns", np.resize([0, 1], 261)),
        ("prices", np.resize([1, 2], 262)),
        ("prices", "0.30%"),
        ("prices", ["x1 y", *range(5, 266)]),
    ],
)
def test_an_odd_column_is_named_and_can_be_excluded(tmp_path, kind, column):
    frame = (PRICES if kind == "prices" else RETURNS).assign(ODD=column)
    source = {kind: write(tmp_path, frame.to_csv())}
    with pytest.raises(InputError, match=r"exclude_tickers: \[ODD\]"):
        read_returns(**source)
    assert_same(read_returns(**source, exclude_tickers=["ODD"]), RETURNS)
    assert market_of(**{kind: frame}, tickers=["A", "B"]).assets == ("A", "B")


def test_a_bad_cell_outside_the_chosen_dates_does_no_harm():
    for frame, cell in (PRICES.astype(object), (3, 1)), (LONG.astype(object), (10, 2)):
        frame.iloc[cell] = "halted 5"
        with pytest.raises(InputError, match="'halted 5'"):
            read_returns(prices=frame)
        assert len(read_returns(prices=frame, exclude_dates=["2023-01-05"])) == 260
        assert_same(read_returns(prices=frame, start="2023-01-06"), RETURNS[4:])


@pytest.mark.parametrize("name", ["Total", "nav", "Price", "Close", "Return", "Day", "Weight"])
def test_an_asset_may_have_any_name_in_any_file(tmp_path, name):
    prices = PRICES.rename(columns={"B": "LOW", "C": name})
    for some in prices, prices.iloc[:, 1:]:
        assert_same(read_returns(prices=write(tmp_path, some.to_csv())), some.pct_change()[1:])
    assert name in read_returns(prices=LONG.replace("C", name))
    assert name in read_groups(write(tmp_path, f"ticker,sector\nA,x\n{name},y\n"))
    bounds = read_bounds(write(tmp_path, f"ticker,max_weight\nA,0.1\nB,0.5\n{name},0.02\n"))
    assert bounds[name] == (None, 0.02)
    assert name in read_matrix(write(tmp_path, prices.cov().to_csv()))


def test_two_assets_named_like_fields_do_not_hide_the_others():
    assets = ["Price", "Shares", "A", "B", "C"]
    assert list(read_returns(prices=walk(assets=assets))) == assets


def test_one_pass_lists_all_that_is_wrong_with_a_folder(tmp_path, caplog):
    good = PRICES["A"].rename("Adj Close").to_csv()
    files = {
        "CUT": good + "2024-01-03",
        "TEXT": good + "2024-01-03,about 5\n",
        "TWICE": good + "2024-01-02,5\n",
        "ZERO": good + "2024-01-03,0\n",
    }
    others = {"A": good, "B": good, "EMPTY": "", "HEADER": "Date,Adj Close\n", "NONE": "No data\n"}
    for ticker, text in (files | others).items():
        write(tmp_path, text, f"{ticker}.csv")
    with pytest.raises(InputError) as raised:
        read_returns(prices=tmp_path)
    *lines, remedy = str(raised.value).splitlines()
    assert all(f"{ticker}.csv" in line for ticker, line in zip(files, lines, strict=True))
    assert remedy.endswith("[CUT, TEXT, TWICE, ZERO]")
    read_returns(prices=tmp_path, exclude_tickers=list(files))
    assert "no numbers for EMPTY, HEADER, NONE" in caplog.text


def test_a_damaged_year_is_not_dropped_by_a_choice_of_tickers(tmp_path):
    write(tmp_path, PRICES[:200].to_csv(), "first.csv")
    write(tmp_path, PRICES[200:].to_csv()[:-20], "second.csv")
    with pytest.raises(InputError, match=r"second\.csv"):
        read_returns(prices=tmp_path, exclude_tickers=["second"])


@pytest.mark.parametrize(
    ("encoding", "assets"), [("cp1251", ["Сбербанк", "Газпром"]), ("gbk", ["贵州茅台", "招商银行"])]
)
def test_a_legacy_encoding(tmp_path, caplog, encoding, assets):
    prices = PRICES[["A", "B"]].set_axis(assets, axis=1)
    path = write(tmp_path, prices.to_csv().encode(encoding))
    assert list(read_returns(prices=path, encoding=encoding)) == assets
    assert not caplog.text
    read_returns(prices=path)
    assert "data.encoding" in caplog.text
    for each in encoding, "utf-8":
        groups = write(tmp_path, f"ticker,sector\n{assets[0]},x\n".encode(each))
        assert read_groups(groups, DataSettings(encoding=encoding)) == {assets[0]: "x"}


def test_the_date_order_settles_every_file_that_leaves_it_open(tmp_path):
    spells = write(tmp_path, "ticker,start_date,end_date\nA,02/01/2023,03/04/2023\nB,,\n", "m.csv")
    american = write(tmp_path, PRICES["A"].to_csv(date_format="%m/%d/%Y"))
    market = market_of(PRICES, membership=spells, benchmark=american, date_order="day_first")
    assert f"{market.dates[market.members[:, 0]][-1]:%F}" == "2023-04-03"
    np.testing.assert_allclose(market.benchmark[1:], RETURNS["A"])


def test_several_currencies_are_a_stated_limit():
    long = LONG.assign(currency=LONG["ticker"].map({"A": "USD", "B": "JPY", "C": "USD"}))
    assert any("JPY, USD" in each for each in market_of(long).limits)
    assert not any("JPY" in each for each in market_of(long, exclude_tickers=["B"]).limits)


@pytest.mark.parametrize("assets", [["nav", "Price"], ["Close", "Last"]])
def test_two_assets_may_both_be_named_like_prices(assets):
    prices = walk(assets=assets)
    assert_same(read_returns(prices=prices), prices.pct_change()[1:])
    assert list(read_returns(returns=prices.pct_change())) == assets


SPLIT = np.where(np.arange(len(PRICES)) < 100, 2, 1)
TRADED = PRICES["A"] * SPLIT


@pytest.mark.parametrize(
    ("plain", "adjusted"),
    [
        ("Cierre", "Cierre ajustado"),
        ("Clôture", "Clôture ajustée"),
        ("Schlusskurs", "Schlusskurs (bereinigt)"),
        ("終値", "調整後終値"),
        ("Close", "AdjustmentClose"),
        ("Close (USD)", "Close (adjusted, USD)"),
        ("PX_LAST", "PX_LAST_ADJ"),
        ("unit_nav", "adj_nav"),
        ("A", "A_adj"),
        ("A(P#S)", "A(RI)"),
    ],
)
def test_a_column_that_says_adjusted_wins(plain, adjusted):
    found = read_returns(prices=pd.DataFrame({plain: TRADED, adjusted: PRICES["A"]}))
    np.testing.assert_allclose(found, RETURNS[["A"]])


def test_a_factor_is_applied_only_if_it_removes_the_split():
    found = read_returns(prices=pd.DataFrame({"close": TRADED, "adj_factor": 2 / SPLIT}))
    np.testing.assert_allclose(found, RETURNS[["A"]])
    for close, factor in (TRADED, SPLIT), (PRICES["A"], 2 / SPLIT):
        with pytest.raises(InputError, match="would add jumps"):
            read_returns(prices=pd.DataFrame({"close": close, "adj_factor": factor}))


@pytest.mark.parametrize("factor", ["Split", "Adjustment Factor", "cfacpr"])
def test_a_close_beside_a_factor_of_unknown_direction_is_refused(factor):
    with pytest.raises(InputError, match="not adjusted for splits"):
        read_returns(prices=pd.DataFrame({"Close": TRADED, factor: SPLIT}))


@pytest.mark.parametrize("name", ["log_{}", "{} (log)"])
def test_columns_that_all_say_log_are_not_taken_as_they_are(name):
    with pytest.raises(InputError, match=r"data\.unit"):
        read_returns(returns=RETURNS.rename(columns=name.format))
    with pytest.raises(InputError, match="logarithms"):
        read_returns(prices=np.log(PRICES).rename(columns=name.format))


def test_an_excluded_column_of_log_returns_is_no_doubt():
    returns = RETURNS.assign(A_log_return=np.log1p(RETURNS["A"]))
    assert_same(read_returns(returns=returns, exclude_tickers="A_log_return"), RETURNS)


def test_unrounded_percentages_near_zero_are_not_taken_for_decimals():
    rate = pd.Series(np.random.default_rng(0).uniform(0.001, 0.005, 36), MONTHLY.index, name="RF")
    with pytest.raises(InputError, match="percent or in decimals"):
        market_of(MONTHLY, risk_free=rate)


def test_monthly_returns_under_a_name_of_fred_are_not_taken_for_a_rate():
    with pytest.raises(InputError, match="percent or in decimals"):
        market_of(MONTHLY, risk_free=pd.Series(0.0021, MONTHLY.index, name="DGS3MO"))


def test_currencies_in_names_or_cells_are_reported():
    named = PRICES.rename(columns={"A": "A (USD)", "B": "B (JPY)"})
    assert "quoted in JPY, USD" in market_of(named).limits[0]
    assert "quoted in $, €" in market_of(PRICES.astype(str).radd(list("$€€"))).limits[0]


def test_one_odd_file_does_not_hide_the_faults_of_a_folder(tmp_path):
    for name in "ABC":
        write(tmp_path, PRICES[name].rename("Close").to_csv(), f"{name}.csv")
    write(tmp_path, PRICES.add_suffix("2").to_csv(), "others.csv")
    write(tmp_path, "Only 25 requests a day", "D.csv")
    assert len(read_returns(prices=tmp_path, exclude_tickers="D").columns) == 6


def test_a_last_row_that_adds_up_the_bounds_is_left_out_with_notice(tmp_path, caplog):
    bounds = read_bounds(write(tmp_path, "ticker,max_weight\nA,0.1\nB,0.5\nTotal,0.6\n"))
    assert list(bounds) == ["A", "B"]
    assert "move it up" in caplog.text


def test_a_rate_among_a_long_tables_prices_obeys_its_own_unit():
    long = PRICES.assign(bill=0.2).rename_axis(columns="ticker").stack().rename("price")
    rate = {"source": "bill", "holds": "annual_rate", "unit": "percent"}
    earned = market_of(long.reset_index(), risk_free=rate).risk_free
    assert earned[1] == pytest.approx(0.002 / 365)

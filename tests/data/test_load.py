"""Choosing rows and assets, and matching other series to them."""

from datetime import date

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from backtester.errors import InputError
from backtester.io import DataSettings, load_market, read_returns
from tests.data.helpers import assert_same, market_of, walk, write

DAILY = walk(260)


@pytest.fixture(scope="module")
def sample():
    return market_of(sample="sp500")


def test_the_sample(sample):
    assert sample.values.shape == (3165, 571)
    assert np.isnan(sample.values[-1]).sum() >= 34
    in_2008 = sample.dates.year == 2008
    # Published for 2008: SPY lost 36.8%, and the one-month bill earned 1.6%.
    assert np.prod(1 + sample.benchmark[in_2008]) - 1 == pytest.approx(-0.368, abs=0.001)
    assert np.prod(1 + sample.risk_free[in_2008]) - 1 == pytest.approx(0.016, abs=0.0002)
    assert not sample.notices


def test_the_sample_equals_an_independent_build(sample, shared):
    built = pd.read_csv(
        shared / "data/sample-source/expected_prices.csv.gz", index_col=0, parse_dates=True
    )
    assert_same(pd.DataFrame(sample.values, sample.dates, sample.assets), built)


@pytest.mark.parametrize(
    ("given", "start", "end"),
    [
        ("2012-02", (2012, 2, 1), (2012, 2, 29)),
        (2012, (2012, 1, 1), (2012, 12, 31)),
        ("2012-03-04", (2012, 3, 4), (2012, 3, 4)),
    ],
)
def test_a_month_or_a_year_stands_for_all_of_it(given, start, end):
    settings = DataSettings(start=given, end=given)
    assert (settings.start, settings.end) == (date(*start), date(*end))


@pytest.mark.parametrize(
    "keys",
    [
        {"sample": "sp500", "prices": "a.csv"},
        {"end": "01/02/2012"},
        {"end": "2012-02-30"},
        {"start": 2013, "end": 2012},
        {"yahoo": []},
        {"exclude_dates": [0]},
    ],
)
def test_refused_settings(keys):
    with pytest.raises(InputError):
        DataSettings(**keys)


def test_files_are_beside_the_config_and_settings_round_trip(tmp_path):
    keys = {"prices": "a.csv", "benchmark": "SPY", "risk_free": {"source": "rf.csv"}, "end": "2012"}
    settings = DataSettings.model_validate(keys, context={"folder": tmp_path})
    assert (settings.prices, settings.benchmark) == (tmp_path / "a.csv", "SPY")
    assert settings.risk_free.source == str(tmp_path / "rf.csv")
    assert DataSettings(**settings.model_dump(mode="json")) == settings


@given(st.permutations(list(DAILY)), st.sampled_from([1e-4, 0.01, 100, 1e6]))
def test_column_order_and_unit_change_nothing(order, unit):
    assert market_of(DAILY[order]).fingerprint() == market_of(DAILY).fingerprint()
    assert_same(read_returns(prices=DAILY * unit), DAILY.pct_change()[1:])


def test_choosing_and_excluding():
    assert market_of(DAILY, tickers=["C", "a"]).assets == ("A", "C")
    broken = DAILY.copy()
    broken.loc["2024-01-10", "A"] = -1
    assert market_of(broken, exclude_tickers=["A"]).assets == ("B", "C")
    assert len(market_of(broken, exclude_dates=["2024-01-10"]).dates) == 259
    with pytest.raises(InputError, match=r"universe\.tickers.*Did you mean 'AAPL'"):
        market_of(DAILY.rename(columns={"A": "AAPL"}), tickers=["APPL"])
    with pytest.raises(InputError, match="runs from 2024-01-02"):
        market_of(DAILY, start=2030)


def test_an_excluded_return_is_carried_as_an_excluded_price_is():
    keys = {"exclude_dates": ["2024-01-10", "2024-01-11", DAILY.index[-1].date()]}
    assert_same(
        read_returns(returns=DAILY.pct_change()[1:], **keys), read_returns(prices=DAILY, **keys)
    )


def test_a_total_loss_ends_an_asset():
    returns = DAILY.pct_change()
    returns.iloc[10, 1] = -1
    market = market_of(returns=returns)
    assert list(market.delisted) == [False, True, False]
    assert np.isnan(market.values[10:, 1]).all()
    assert "B has returns after its end" in market.notices[0]


def test_assets_that_date_the_same_week_differently_share_a_row():
    weekly = walk(freq="W-FRI")
    mondays = weekly[["A"]].shift(-4, freq="D")
    market = market_of(pd.concat([mondays, weekly[["B", "C"]]], axis=1, sort=True))
    assert market.frequency == "weekly"
    assert_same(pd.DataFrame(market.values, market.dates, market.assets), weekly)


@pytest.mark.parametrize(
    ("ends", "labels"), [("ME", "MS"), ("ME", "BME"), ("W-FRI", "W-SUN"), ("W-FRI", "W-MON")]
)
def test_everything_is_matched_by_period_however_rows_are_dated(tmp_path, ends, labels):
    daily = walk(600, start="2023-01-02")
    coarse = daily.resample(ends).last()[1:-1]
    back = pd.tseries.frequencies.to_offset(labels).rollback
    joins, leaves = coarse.index[4], coarse.index[8] - pd.Timedelta(days=3)
    spells = f"ticker,start_date,end_date\nA,,\nB,{joins:%Y-%m-%d},{leaves:%Y-%m-%d}\n"
    market = market_of(
        coarse.set_axis(coarse.index.map(back)),
        membership=write(tmp_path, spells, "members.csv"),
        benchmark=write(tmp_path, daily["A"].to_csv()),
        start=coarse.index[2],
        end=coarse.index[12],
        week_dated="at_start",
        dated="period",
    )
    np.testing.assert_array_equal(market.values, coarse[2:13])
    np.testing.assert_allclose(market.benchmark, coarse["A"][2:13].pct_change(), atol=1e-12)
    assert np.flatnonzero(market.members[:, 1]).tolist() == [2, 3, 4, 5]


@pytest.mark.parametrize("week", ["W-SUN", "W-SAT"])
def test_a_week_dated_on_the_weekend_after_it_meets_its_own_benchmark(tmp_path, week):
    weekly, benchmark = DAILY.resample(week).last()[:-1], write(tmp_path, DAILY["A"].to_csv())
    with pytest.raises(InputError, match=r"data\.week_dated"):
        market_of(weekly, benchmark=benchmark)
    for market in (
        market_of(weekly, benchmark=benchmark, week_dated="at_end"),
        market_of(weekly.to_period("W"), benchmark=benchmark),
    ):
        np.testing.assert_allclose(market.benchmark, weekly["A"].pct_change(), atol=1e-12)


def test_investing_com_dates_a_week_at_its_start(tmp_path):
    weekly = walk(freq="W-SUN")["A"].to_frame("Price").assign(**{"Change %": "0.1%"})
    market = load_market(DataSettings(prices=write(tmp_path, weekly.to_csv())))
    assert list(market.dates) == list(weekly.index)


@pytest.mark.parametrize(
    ("mean", "deviation"), [(0.01, 0.08), (0.015, 0.002)], ids=["bonds", "cash"]
)
def test_calm_returns_in_percent_are_not_taken_for_decimals(mean, deviation):
    percent = 0 * DAILY + np.random.default_rng(0).normal(mean, deviation, DAILY.shape)
    with pytest.raises(InputError, match=r"data\.unit"):
        market_of(returns=percent)
    for market in market_of(returns=percent, unit="percent"), market_of(returns=percent / 100):
        np.testing.assert_allclose(market.values, percent / 100)


def test_a_benchmark_column_is_no_asset():
    returns = DAILY.pct_change()[1:].assign(RF=1e-4)
    market = market_of(returns=returns, benchmark="B", risk_free="RF")
    assert (market.assets, market.benchmark_name) == (("A", "C"), "B")
    np.testing.assert_allclose(market.benchmark, returns["B"], atol=1e-12)
    np.testing.assert_allclose(market.risk_free, 1e-4)


def test_a_benchmark_is_unknown_where_it_has_no_data(tmp_path):
    market = market_of(DAILY, benchmark=write(tmp_path, DAILY["A"][10:100].to_csv()))
    assert np.flatnonzero(~np.isnan(market.benchmark)).tolist() == list(range(11, 100))
    assert "benchmark is unknown" in market.notices[0]


def test_a_monthly_benchmark_serves_a_monthly_study_only(tmp_path):
    monthly = DAILY["A"][:"2024-11"].resample("ME").last()
    settings = DataSettings(benchmark=write(tmp_path, monthly.to_csv()), end="2024-11")
    market = load_market(settings, prices=DAILY, reported_at="monthly")
    compounded = pd.Series(1 + market.benchmark, market.dates).resample("ME").prod() - 1
    np.testing.assert_allclose(compounded[1:], monthly.pct_change()[1:], atol=1e-12)
    with pytest.raises(InputError, match="coarser than the weekly window"):
        load_market(settings, prices=DAILY, reported_at="weekly")


@pytest.mark.parametrize(("name", "freq"), [("DGS3MO", "B"), ("TB3MS", "MS")])
def test_a_rate_uses_past_quotes_only(tmp_path, name, freq):
    rates = pd.Series(3.65, pd.date_range("2023-12-01", "2025-01-01", freq=freq), name=name)
    calm = market_of(DAILY, risk_free=write(tmp_path, rates.to_csv())).risk_free
    rates["2024-06-01":] = 9.0
    moved = market_of(DAILY, risk_free=write(tmp_path, rates.to_csv())).risk_free
    first_change = DAILY.index[1 + np.argmax(np.abs(moved - calm)[1:] > 1e-12)]
    assert f"{first_change:%F}" == {"B": "2024-06-04", "MS": "2024-07-01"}[freq]
    assert calm[1:].sum() == pytest.approx(0.0365, rel=0.02)


def test_the_same_rate_in_any_form(tmp_path):
    months = pd.date_range("2023-12-01", periods=14, freq="ME")
    forms = {
        "yield": pd.Series(6.0, months),
        "rf": pd.Series(0.005, months),
        "Close": pd.Series(90 * 1.005 ** np.arange(14), months),
    }
    sources = [
        write(tmp_path, each.rename(name).to_csv(), f"{name}.csv") for name, each in forms.items()
    ]
    unclear = write(tmp_path, pd.Series(0.06, months, name="bill").to_csv())
    for source in (
        *sources,
        "6%",
        0.06,
        {"source": unclear, "holds": "annual_rate", "unit": "decimal"},
    ):
        earned = market_of(walk(12, freq="ME"), risk_free=source).risk_free
        np.testing.assert_allclose(earned[1:], 0.005)
    with pytest.raises(InputError, match=r"data\.risk_free: .*holds: \.\.\."):
        market_of(DAILY, risk_free=unclear)


def test_membership_reports_what_the_data_lack(tmp_path):
    spells = (
        "ticker,start_date,end_date\nA,2020-01-15,2024-01-04\nB,2024-01-04,\nGONE,2020-01-15,\n"
    )
    market = market_of(DAILY[:4], membership=write(tmp_path, spells))
    assert market.members.T.tolist() == [[1, 1, 1, 0], [0, 0, 1, 1], [0, 0, 0, 0]]
    assert "2 of the index's 3 members and 55.6%" in market.limits[0]
    assert "survivorship" in market_of(DAILY).limits[0]


def test_the_sp500_follows_a_company_through_its_tickers():
    prices = walk(4000, ["BRK-B", "IR", "META", "TSLA", "TT"], start="2009-01-02")
    for data in prices, prices.rename(columns={"META": "FB"}):
        market = market_of(data, membership="sp500")
        members = pd.DataFrame(market.members, market.dates, market.assets).rename(
            columns={"FB": "META"}
        )
        joined = {ticker: f"{day:%F}" for ticker, day in members.idxmax().items()}
        assert joined == {
            "BRK-B": "2010-02-16",
            "IR": "2020-03-02",
            "META": "2013-12-23",
            "TSLA": "2020-12-21",
            "TT": "2009-01-02",
        }
        assert members.iloc[-1].all()

"""What a date means, and which rows are a closed market."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backtester.errors import InputError
from backtester.io import read_returns
from tests.data.helpers import assert_same, market_of, walk, write

DAILY = walk(400)
WIDE = 100 * walk(80, [f"S{number:02}" for number in range(25)])
FIRST_OF_MONTH = DAILY.groupby(DAILY.index.to_period("M")).head(1)


def on_holiday(prices, rows, printing=0):
    prices = prices.copy()
    for row in rows:
        prices.iloc[row, printing:] = prices.iloc[row - 1, printing:]
    return prices


@pytest.mark.parametrize("printing", [0, 1, 4])
def test_a_holiday_is_left_out_and_its_few_moves_carry_over(printing):
    prices = on_holiday(WIDE, [30, 31, 50], printing)
    right = WIDE.drop(WIDE.index[[30, 31, 50]]).pct_change()[1:]
    assert_same(read_returns(prices=prices), right)
    assert_same(read_returns(returns=prices.pct_change()[1:]), right)
    assert "2024-02-13, 2024-02-14, 2024-03-12" in market_of(prices).notices[0]


@pytest.mark.parametrize(("assets", "printing"), [(2, 1), (3, 1), (5, 1), (25, 12)])
def test_one_of_two_markets_on_holiday_is_no_closed_market(assets, printing):
    assert len(market_of(on_holiday(WIDE.iloc[:, :assets], [30], printing)).dates) == len(WIDE)


def test_a_last_price_on_a_holiday_is_not_lost():
    prices = on_holiday(WIDE, [30], printing=1)
    prices.iloc[31:, 0] = np.nan
    total = (1 + read_returns(prices=prices)["S00"]).prod()
    assert total == pytest.approx(WIDE.iat[30, 0] / WIDE.iat[0, 0])


def test_a_holiday_at_the_end_still_finishes_its_month():
    market = market_of(on_holiday(WIDE[:"2024-02-29"], [-1]))
    assert (market.dates[-1].day, market.end.day) == (28, 29)


@settings(max_examples=15)
@given(st.integers(0, 99), st.integers(10, 70))
def test_whether_a_row_is_closed_does_not_depend_on_later_ones(seed, cut):
    rng = np.random.default_rng(seed)
    still = rng.random(WIDE.shape) < rng.choice([0.1, 0.1, 0.8, 0.95], (len(WIDE), 1))
    returns = WIDE.pct_change().mask(still, 0)[1:]
    dates = market_of(returns=returns).dates
    assert market_of(returns=returns[:cut]).dates.equals(dates[dates < returns.index[cut]])


def test_padding_before_a_listing_is_no_history():
    listed = DAILY.assign(A=DAILY["A"][100:])
    right = listed.pct_change()[1:]
    assert_same(read_returns(returns=right.fillna(0)), right)
    assert_same(read_returns(prices=listed.bfill()), right)


@pytest.mark.parametrize(
    "zone", ["Europe/Berlin", "Asia/Tokyo", "Asia/Kathmandu", "Europe/London", "Pacific/Auckland"]
)
def test_local_midnights_written_in_utc_keep_their_day(tmp_path, zone):
    zones = {"A": zone, "B": "America/New_York", "C": "UTC"}
    columns = [DAILY[each].tz_localize(zones[each]).tz_convert("UTC") for each in DAILY]
    wide = pd.concat(columns, axis=1, sort=True)
    long = wide.rename_axis(columns="ticker").stack().dropna().rename("close")
    for table in wide, long:
        found = read_returns(prices=write(tmp_path, table.to_csv()))
        assert_same(found.sort_index(axis=1), DAILY.pct_change()[1:])


def test_closing_times_in_utc_keep_their_day():
    closes = DAILY.shift(16, freq="h").tz_localize("America/New_York").tz_convert("UTC")
    assert_same(read_returns(prices=closes), DAILY.pct_change()[1:])


@pytest.mark.parametrize("prices", [FIRST_OF_MONTH, DAILY[DAILY.index.day_of_week == 1]])
def test_closes_early_in_their_period_meet_their_own_benchmark(prices):
    with pytest.raises(InputError, match=r"data\.dated"):
        market_of(prices, benchmark=DAILY["A"])
    for market in (
        market_of(prices, benchmark=DAILY["A"], dated="day"),
        market_of(prices, benchmark="A", risk_free="2%"),
    ):
        np.testing.assert_allclose(market.benchmark, prices["A"].pct_change(), atol=1e-12)


def test_first_of_month_closes_take_the_factors_of_the_month_before():
    factors = DAILY.resample("ME").last().pct_change()[1:]
    market = market_of(FIRST_OF_MONTH, factors=factors, dated="day")
    np.testing.assert_allclose(market.factors.loc["2024-04-01"], factors.loc["2024-03-31"])


def test_first_of_month_closes_do_not_know_of_a_coming_removal(tmp_path):
    spells = write(tmp_path, "ticker,start_date,end_date\nA,,\nB,,2024-03-20\nC,2024-03-20,\n")
    with pytest.raises(InputError, match=r"membership.*data\.dated"):
        market_of(FIRST_OF_MONTH, membership=spells)
    members = market_of(FIRST_OF_MONTH, membership=spells, dated="day").members
    assert members[2:4].tolist() == [[True, True, False], [True, False, True]]


def test_months_do_not_count_as_days():
    mixed = pd.concat([DAILY[:"2024-06"].resample("BME").last(), DAILY["2024-07":]])
    with pytest.raises(InputError, match=r"from 2024-01-31 to 2024-06-28.*data\.start"):
        market_of(mixed)
    assert market_of(mixed, start="2024-07").frequency == "daily"


def test_extra_rows_in_a_month_are_merged_into_it():
    months = walk(12, freq="MS", start="2021-01-01")
    extra = pd.DataFrame(np.nan, pd.to_datetime(["2021-02-05", "2021-12-17"]), months.columns)
    extra.iloc[1] = months.iloc[-1] + 1
    right = months.copy()
    right.iloc[-1] += 1
    assert_same(read_returns(prices=pd.concat([months, extra])), right.pct_change()[1:])


@pytest.mark.parametrize("rate", [0.05, -0.005])
def test_cash_that_accrues_on_a_holiday_does_not_open_the_market(rate):
    cash = 100 * (1 + rate / 252) ** np.arange(len(WIDE))
    prices = on_holiday(WIDE.iloc[:, :2], [30, 50]).assign(cash=cash)
    right = prices.drop(prices.index[[30, 50]]).pct_change()[1:]
    assert_same(read_returns(prices=prices), right)
    assert_same(read_returns(returns=prices.pct_change()[1:]), right)
    assert len(market_of(prices.iloc[:, 1:]).dates) == len(prices)


def test_months_after_most_series_have_ended_are_kept():
    prices = walk(40, WIDE.columns, freq="ME")
    prices.iloc[20:, 3:] = np.nan
    assert len(market_of(prices).dates) == 40


def test_months_that_begin_at_midnight_in_tokyo_keep_their_day():
    months = walk(24, freq="MS")
    in_utc = months.tz_localize("Asia/Tokyo").tz_convert("UTC")
    assert_same(read_returns(prices=in_utc), months.pct_change()[1:])


@pytest.mark.parametrize("freq", ["B", "W-FRI", "ME"])
@pytest.mark.parametrize("scales", [[1, 1], [1] * 8, range(1, 9)])
def test_copies_of_one_series_that_stand_still_are_no_closed_market(freq, scales):
    series = on_holiday(walk(40, "A", freq=freq), [9, 30])["A"]
    prices = pd.DataFrame({f"S{number}": k * series for number, k in enumerate(scales)})
    assert_same(read_returns(prices=prices), prices.pct_change()[1:])
    assert_same(read_returns(returns=prices.pct_change()[1:]), prices.pct_change()[1:])


@pytest.mark.parametrize(
    ("freq", "assets", "is_closed"),
    [("B", 2, 1), ("W-FRI", 2, 0), ("W-FRI", 3, 1), ("ME", 5, 0), ("ME", 6, 1)],
)
def test_a_longer_row_needs_more_still_assets_to_be_closed(freq, assets, is_closed):
    prices = on_holiday(walk(40, WIDE.columns[:assets], freq=freq), [30])
    for source in {"prices": prices}, {"returns": prices.pct_change()[1:]}:
        assert len(read_returns(**source)) == 39 - is_closed

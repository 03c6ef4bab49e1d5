import numpy as np
import pandas as pd
import pytest

from backtester.data.periods import History
from backtester.errors import InputError
from backtester.io import DataSettings, load_market
from tests.markets import random_prices, run


def history(prices, **settings):
    return History(load_market(DataSettings(**settings), prices=prices))


def labels(history, frequency):
    return history.dates[history.periods[frequency].closes].strftime("%m-%d").tolist()


def test_weeks_end_on_friday_or_on_the_day_before_a_holiday():
    prices = random_prices(18, 2, "B", start="2024-03-13").drop(pd.Timestamp("2024-03-29"))
    assert labels(history(prices), "weekly") == ["03-15", "03-22", "03-28", "04-05"]


def test_the_new_year_week_is_one_row_and_an_unfinished_week_is_dropped():
    found = history(random_prices(17, 2, "B", start="2024-12-16"))
    assert labels(found, "weekly") == ["12-20", "12-27", "01-03"]
    assert "2025-01-07" in found.periods["weekly"].notices[0]


@pytest.mark.parametrize(("end", "last"), [(None, "02-29"), ("2024-03-29", "03-28")])
def test_the_end_key_vouches_for_a_month_cut_short_by_a_holiday(end, last):
    prices = random_prices(80, 2, "B", start="2024-01-02")[:"2024-03-28"]
    assert labels(history(prices, end=end), "monthly")[-1] == last


def test_a_week_belongs_to_the_month_of_its_friday_however_it_is_dated():
    mondays = random_prices(13, 2, "W-MON", start="2024-01-01")
    assert labels(history(mondays), "monthly") == ["01-22", "02-19", "03-25"]


def test_a_window_holds_finished_periods_only():
    found = history(random_prices(60, 2, "B", start="2024-01-02"))
    closes = found.window(found.dates.get_loc("2024-01-31"), "weekly", 2, counted_back=False)
    assert found.dates[closes].strftime("%m-%d").tolist() == ["01-12", "01-19", "01-26"]


@pytest.mark.parametrize(("weeks", "missing"), [(3, 0), (4, 1)])
def test_a_price_is_carried_for_21_days(weeks, missing):
    prices = random_prices(12, 2)
    prices.iloc[4 : 4 + weeks, 0] = np.nan
    assert (~history(prices).alive[:-1]).sum() == missing


def test_an_empty_period_gets_a_notice_and_months_without_a_row_are_refused():
    prices = random_prices(40, 2, "ME")
    assert "2015-07-31" in history(prices.drop(prices.index[5])).periods["monthly"].notices[0]
    with pytest.raises(InputError, match="between 2015-05-31 and 2015-08-31"):
        history(prices.drop(prices.index[5:7]))


def test_returns_and_the_prices_that_they_came_from_give_the_same_study():
    prices = random_prices(300, 4, "B", start="2015-01-02")
    prices.iloc[:52, 0] = np.nan
    config = {"window": {"length": 12}}
    from_returns = run(returns=prices.pct_change()[1:], **config)
    pd.testing.assert_frame_equal(run(prices, **config).returns, from_returns.returns)


@pytest.mark.parametrize(("blanks", "missing"), [(1, 0), (2, 1)])
def test_one_blank_month_is_a_gap(blanks, missing):
    prices = random_prices(12, 2, "ME")
    prices.iloc[4 : 4 + blanks, 0] = np.nan
    assert (~history(prices).alive[:-1]).sum() == missing


@pytest.mark.parametrize("freq", ["B", "W-FRI", "ME"])
def test_a_padded_price_ends_when_a_blank_one_does_and_is_not_known_sooner(freq):
    blank = random_prices(60, 3, freq)
    blank.iloc[20:, 0] = np.nan
    keys = {"market_caps": blank[:1], "benchmark_weights": "market_caps", "delisting_return": -0.3}
    one, other = history(blank, **keys), history(blank.ffill(), **keys)
    for name in "alive", "benchmark", "benchmark_weights":
        np.testing.assert_array_equal(getattr(one, name), getattr(other, name))
    still_for = (other.days - other.days[19]).astype(int)
    np.testing.assert_array_equal(other.quoted[:, 0], still_for < 21)
    np.testing.assert_array_equal(history(blank.ffill()[:22]).quoted, other.quoted[:22])

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from backtester.data.audit.pinned import pinned
from tests.data.helpers import market_of

CALENDARS = {"B": 252, "W-FRI": 52, "ME": 12}


def market_with(change, freq="B", seed=0, kind="prices"):
    """Four years of six stocks at 30% a year. ``change`` alters their log returns in place."""
    year = CALENDARS[freq]
    moves = np.random.default_rng(seed).normal(0, 0.3 / year**0.5, (4 * year, 6))
    change(moves, year)
    values = 50 * np.exp(moves.cumsum(axis=0)) if kind == "prices" else np.expm1(moves)
    dates = pd.date_range("2010-01-04", periods=len(moves), freq=freq)
    return market_of(**{kind: pd.DataFrame(values, dates, list("ABCDEF"))})


def takeover(moves, year):
    moves[2 * year, 0] = 0.3
    moves[2 * year + 1 : 7 * year // 2, 0] *= 0.05


def table(market):
    return np.array([pinned(market, row) for row in range(len(market.dates))])


@pytest.mark.parametrize("kind", ["prices", "returns"])
@pytest.mark.parametrize(("freq", "delay"), [("B", 5), ("W-FRI", 5), ("ME", 4)])
def test_a_target_is_pinned_soon_after_the_offer_and_until_it_fails(freq, delay, kind):
    found, year = table(market_with(takeover, freq, kind=kind)), CALENDARS[freq]
    assert not found[: 2 * year + 1].any()
    assert found[2 * year + delay : 7 * year // 2, 0].all()
    assert not found[-1].any()
    assert not found[:, 1:].any()


def test_an_offer_that_was_expected_is_found_without_a_leap():
    def expected(moves, year):
        moves[3 * year :, 0] *= 0.05

    assert table(market_with(expected))[3 * 252 + 20 :, 0].all()


def utility(moves, year):
    moves[:, 0] *= 0.3


def cash_as_rates_fall(moves, year):
    moves[:, 0] = np.where(np.arange(len(moves)) < 2 * year, 0.05, 0.001) / year


def calm_after_a_crisis(moves, year):
    moves[: 2 * year] *= 2
    moves[2 * year] = 0.3
    moves[2 * year + 1 :] *= 0.45


def rarely_traded(moves, year):
    moves[2 * year :, 0] *= np.arange(2 * year) % 15 == 0


@pytest.mark.parametrize("freq", CALENDARS)
@pytest.mark.parametrize(
    "change", [utility, cash_as_rates_fall, calm_after_a_crisis, rarely_traded]
)
def test_other_calm_is_not_an_offer(change, freq):
    assert not table(market_with(change, freq)).any()


@given(st.integers(0, 100), st.sampled_from(list(CALENDARS)), st.floats(0.5, 0.9))
def test_later_rows_change_nothing(seed, freq, share):
    market = market_with(takeover, freq, seed)
    rng, rows = np.random.default_rng(seed), int(share * len(market.dates)) + 1
    values = np.where(rng.random(market.values.shape) < 0.05, np.nan, market.values)
    whole = replace(market, values=values)
    past = replace(market, values=values[:rows], dates=market.dates[:rows])
    np.testing.assert_array_equal(table(past), table(whole)[:rows])


def test_real_takeovers_are_found_and_little_else():
    market = market_of(sample="sp500")
    found = pd.DataFrame(table(market), market.dates, market.assets)
    cash_offers = {
        "HAR": "2007-06-29",
        "ROH": "2008-08-29",
        "JAVA": "2009-07-31",
        "PTV": "2010-10-29",
        "KG": "2010-12-31",
        "GENZ": "2011-03-31",
        "GR": "2012-03-30",
    }
    assert all(found.at[day, ticker] for ticker, day in cash_offers.items())
    other_offers = ["ACS", "BCR", "CVC", "CVH", "EXPE"]
    assert found.drop(columns=[*cash_offers, *other_offers]).to_numpy().sum() < 100
    assert not found[["ED", "SO", "DUK", "JNJ", "PG"]].to_numpy().any()


def test_two_calm_months_after_a_rare_leap_are_enough():
    def offer(moves, year):
        moves[2 * year : 2 * year + 3, 0] = 0.45, 0.008, -0.008

    assert np.flatnonzero(table(market_with(offer, "ME"))[:, 0])[0] == 2 * 12 + 2


def test_a_wobble_does_not_end_a_deal():
    def wobbles(moves, year):
        takeover(moves, year)
        moves[2 * year + 100 : 2 * year + 104, 0] = -0.05, 0.04, -0.05, 0.05

    assert table(market_with(wobbles))[2 * 252 + 5 : 3 * 252, 0].all()

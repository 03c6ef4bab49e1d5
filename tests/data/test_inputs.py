"""Factors, market caps and benchmark weights, as known at each close."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backtester.errors import InputError
from backtester.io import DataSettings, read_weights
from tests.data.helpers import market_of, walk, write

PRICES = walk(130)
RETURNS = PRICES.pct_change()
CAPS = PRICES * [300, 5, 1000]
LISTS = pd.DataFrame(
    {"A": [0.5, 0.7], "B": [0.3, 0.3], "C": [0.2, np.nan]},
    pd.DatetimeIndex(["2024-01-31", "2024-03-31"], name="date"),
)
LONG_LISTS = LISTS.rename_axis(columns="asset").stack().dropna().rename("weight").reset_index()
FRENCH = "Made from invented numbers.\n\n,Mkt-RF,SMB,RF\n" + "".join(
    f"20240{month},   {month}.25,   -1.10,    0.40\n" for month in range(1, 9)
)


def test_a_monthly_factor_lands_on_its_months_last_row(tmp_path):
    market = market_of(PRICES[:"2024-06-14"].drop("2024-03-29"), factors=write(tmp_path, FRENCH))
    assert (list(market.factors), market.factors_frequency) == (["Mkt-RF", "SMB"], "monthly")
    factor = market.factors["Mkt-RF"]
    landed = {f"{day:%m-%d}": value for day, value in factor[factor.abs() > 0].items()}
    assert landed == pytest.approx(
        {"01-31": 0.0125, "02-29": 0.0225, "03-28": 0.0325, "04-30": 0.0425, "05-31": 0.0525}
    )
    assert factor["2024-06":].isna().all()


def test_a_months_return_does_not_land_before_a_hole_in_the_data(tmp_path):
    holed = PRICES.drop(PRICES["2024-02-15":"2024-02-29"].index)
    factor = market_of(holed, factors=write(tmp_path, FRENCH)).factors["SMB"]
    assert not factor["2024-02"].any()


def test_weeks_do_not_add_up_to_months(tmp_path):
    with pytest.raises(InputError, match=r"data\.factors: .*weekly or daily"):
        market_of(walk(30, freq="W-FRI"), factors=write(tmp_path, FRENCH))


def test_finer_factors_are_compounded_from_returns_or_prices():
    weekly = PRICES.resample("W-FRI").last()[:-1]
    for factors in RETURNS[["A", "B"]][1:], PRICES[["A", "B"]]:
        market = market_of(weekly, factors=factors)
        np.testing.assert_allclose(market.factors, weekly[["A", "B"]].pct_change(), atol=1e-12)
    assert DataSettings(factors=factors).model_dump(mode="json")["factors"] == "a DataFrame"


def test_market_caps_in_any_shape(tmp_path):
    long = pd.concat({"close": PRICES.stack(), "size": CAPS.stack()}, axis=1)
    long = long.rename_axis(["date", "ticker"]).reset_index()
    named = write(tmp_path, long.rename(columns={"size": "Market Cap"}).to_csv(), "long.csv")
    for source, caps in [
        (PRICES, write(tmp_path, CAPS.rename(columns=str.lower).to_csv())),
        (PRICES, CAPS),
        (PRICES, named),
        (long, "size"),
    ]:
        np.testing.assert_allclose(market_of(source, market_caps=caps).market_caps, CAPS)


def test_the_last_cap_known_drifts_with_the_price():
    market = market_of(PRICES, market_caps=CAPS[["A", "B"]].iloc[[10, 50]])
    expected = CAPS[["A", "B"]].iloc[10:].reindex_like(CAPS)
    np.testing.assert_allclose(market.market_caps, expected)
    assert market.notices == ("data.market_caps has none for C.",)


def test_a_cap_weighted_benchmark_is_the_sum_of_its_members(tmp_path):
    members = write(tmp_path, "ticker,start_date,end_date\nA,,\nB,,\n")
    keys = {"market_caps": CAPS, "benchmark_weights": "market_caps"}
    whole, index = market_of(PRICES, **keys), market_of(PRICES, membership=members, **keys)
    np.testing.assert_allclose(whole.benchmark, CAPS.sum(axis=1).pct_change(), atol=1e-12)
    np.testing.assert_allclose(index.benchmark, (CAPS["A"] + CAPS["B"]).pct_change(), atol=1e-12)
    assert index.inputs == (members,)
    assert market_of(PRICES, benchmark=PRICES["C"], **keys).benchmark_name == "C"


def test_an_asset_that_is_no_longer_quoted_leaves_the_benchmark():
    ended = PRICES.assign(C=PRICES["C"][:"2024-02-15"])
    for keys in {"benchmark_weights": "market_caps"}, {"benchmark_weights": LISTS[:1]}:
        weights = market_of(ended, market_caps=CAPS, **keys).benchmark_weights
        assert weights[35, 2] > 0 == weights[-1, 2]
        assert weights[-1].sum() == pytest.approx(1)


@pytest.mark.parametrize(
    "text",
    [
        LISTS.to_csv(),
        (100 * LISTS).assign(Total=100).to_csv(),
        LONG_LISTS.to_csv(index=False),
        LONG_LISTS.assign(weight=LONG_LISTS["weight"].map("{:.1%}".format), price=7).to_csv(),
        LONG_LISTS.assign(strategy="Theirs").to_csv(index=False),
    ],
    ids=["wide", "percent", "long", "signs", "our own"],
)
def test_listed_weights_drift_like_shares_that_are_held(tmp_path, text):
    path = write(tmp_path, text)
    found = read_weights(path)
    assert found[["date", "asset"]].to_numpy().tolist() == LONG_LISTS.to_numpy()[:, :2].tolist()
    np.testing.assert_allclose(found["weight"], LONG_LISTS["weight"])
    market = market_of(PRICES, benchmark_weights=path)
    shares = LISTS.fillna(0) / PRICES.asof(LISTS.index)
    values = shares.reindex(PRICES.index, method="ffill") * PRICES
    weights = values.div(values.sum(axis=1), axis=0)
    np.testing.assert_allclose(market.benchmark_weights, weights.fillna(0), atol=1e-12)
    earned = (weights.shift() * RETURNS).sum(axis=1, min_count=1)
    np.testing.assert_allclose(market.benchmark, earned, atol=1e-12)


@pytest.mark.parametrize(
    ("text", "assets"),
    [
        ("date,asset,weight\n2024-01-31,10001,1\n2024-02-29,10002,1\n", ["10001", "10002"]),
        ("date,Price,nav\n2024-01-31,0.5,0.5\n", ["Price", "nav"]),
        ("date,A,Total\n2024-01-31,0.5,0.5\n", ["A", "Total"]),
    ],
)
def test_weights_keep_their_assets(tmp_path, text, assets):
    assert read_weights(write(tmp_path, text))["asset"].tolist() == assets


def test_members_that_the_data_lack_keep_their_share():
    market = market_of(PRICES[["A", "B"]], benchmark_weights=LISTS)
    assert market.benchmark_weights.sum(axis=1)[[0, 40, -1]] == pytest.approx([0, 0.8, 1])
    assert "up to 20.0% of the benchmark: C." in market.notices[0]


@settings(max_examples=8)
@given(row=st.integers(45, 120), by_caps=st.booleans())
def test_no_input_knows_the_future(row, by_caps):
    def inputs(prices, caps):
        weights = "market_caps" if by_caps else caps.div(caps.sum(axis=1), axis=0)[::20]
        market = market_of(prices, market_caps=caps[::7], benchmark_weights=weights, factors=prices)
        parts = [market.market_caps, market.benchmark_weights, market.benchmark, market.factors]
        return np.column_stack(parts)[: row + 1], market.fingerprint()

    later = pd.Series(np.arange(len(PRICES)) > row, PRICES.index)
    other = PRICES.assign(A=PRICES["A"].mask(later), B=PRICES["B"].mask(later, 900))
    first, second = inputs(PRICES, CAPS), inputs(other, CAPS.mask(later, CAPS**2, axis=0))
    np.testing.assert_array_equal(first[0], second[0])
    assert first[1] != second[1]


def test_each_input_is_in_the_fingerprint():
    keys = [{}, {"factors": RETURNS}, {"factors": 2 * RETURNS}, {"market_caps": CAPS}]
    keys += [{"benchmark": PRICES["A"], "benchmark_weights": each} for each in (LISTS, LISTS[:1])]
    assert len({market_of(PRICES, **each).fingerprint() for each in keys}) == len(keys)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"benchmark_weights": "market_caps"}, "Add market_caps"),
        ({"benchmark_weights": LISTS * 1.5}, "2024-01-31 add up to 150.0%"),
        ({"benchmark_weights": LISTS.mul([100, 1], axis=0)}, "alike on every date"),
        ({"benchmark_weights": LISTS.add_suffix(" LN")}, "none of the data's assets"),
        ({"benchmark_weights": LISTS.shift(900, freq="D")}, "after the data"),
        ({"benchmark_weights": LONG_LISTS.assign(strategy=list("xxxyy"))}, "more than one"),
        ({"market_caps": CAPS.assign(B=-1)}, "B on 2024-01-02 is -1"),
        ({"benchmark_weights": "market_cap"}, "or market_caps"),
        ({"market_caps": "size"}, "no column 'size'"),
        ({"factors": 100 * RETURNS}, "may be in percent"),
    ],
)
def test_a_faulty_input_is_named(keys, message):
    with pytest.raises(InputError, match=message):
        market_of(PRICES, **keys)


@pytest.mark.parametrize("kind", ["prices", "returns"])
def test_the_weighted_benchmark_bears_the_delisting_return_once(kind):
    quotes = (PRICES if kind == "prices" else RETURNS[1:]).copy()
    quotes.loc["2024-03-04":, "C"] = np.nan
    keys = {kind: quotes, "market_caps": CAPS, "benchmark_weights": "market_caps"}
    plain, with_loss = market_of(**keys), market_of(**keys, delisting_return=-0.3)
    (row,) = np.flatnonzero(np.abs(with_loss.benchmark - plain.benchmark) > 0)
    assert plain.dates[row] == pd.Timestamp("2024-03-25")
    loss = with_loss.benchmark[row] - plain.benchmark[row]
    assert loss == pytest.approx(-0.3 * plain.benchmark_weights[row - 1, 2])


def test_a_little_negative_cash_in_a_funds_list_is_passed_over():
    found = market_of(PRICES, benchmark_weights=LISTS.assign(USD=-0.001)).benchmark_weights
    np.testing.assert_allclose(found, market_of(PRICES, benchmark_weights=LISTS).benchmark_weights)


def test_a_halted_member_keeps_the_weight_that_a_later_list_gives_it():
    halted = PRICES.assign(C=PRICES["C"][:"2024-02-15"])
    lists = pd.DataFrame([[0.5, 0.3, 0.2], [0.6, 0.3, 0.1]], LISTS.index, list("ABC"))
    market = market_of(halted, benchmark_weights=lists)
    weights = pd.DataFrame(market.benchmark_weights, market.dates, market.assets)
    assert weights.loc["2024-03-28", "C"] == 0
    np.testing.assert_allclose(weights.loc["2024-04-01":, "C"], 0.1)
    np.testing.assert_allclose(weights.loc["2024-04-01":].sum(axis=1), 1)
    others = (lists.iloc[1] * PRICES / PRICES.loc["2024-03-29"])[["A", "B"]].sum(axis=1)
    np.testing.assert_allclose(market.benchmark[-20:], others.pct_change()[-20:])


def test_a_doubt_in_a_file_beside_the_source_can_be_settled_in_that_file(tmp_path):
    text = "date;asset;weight\n2024-01-31;A;{}\n2024-02-29;A;1,000\n"
    with pytest.raises(InputError, match=r"one more decimal.*1,0000 for one"):
        read_weights(write(tmp_path, text.format("1,000")))
    assert read_weights(write(tmp_path, text.format("1,0000")))["weight"].tolist() == [1, 1]

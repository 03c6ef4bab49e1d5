"""Inputs with a value for each asset: in any form, by ticker, and never from the future."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import backtester
from backtester.config.window import Window
from backtester.data.periods import History
from backtester.data.tickers import as_spelled_in
from backtester.engine.view import View
from backtester.errors import InputError
from tests.data.helpers import market_of, walk, write

PRICES = walk(60, ["BRK-B", "KO", "NAV"])
SECTORS = pd.Series({"NAV": "Trucks", "BRK.B": "Banks", "GONE": "Oil"})
ALPHA = (PRICES / 1000)[::10]
LONG = ALPHA.rename_axis(columns="ticker").stack().rename("alpha")
WINDOW = Window("daily", 20, 0, "simple", False)


def history(**characteristics):
    return History(market_of(PRICES, characteristics=characteristics))


@pytest.mark.parametrize("form", ["BRK.B", "BRK B", "BRKB", "BRK/B", "brk-b"])
@pytest.mark.parametrize("own", ["BRK.B", "BRK B", "BRKB", "BRK/B", "BRK-B"])
def test_a_share_class_matches_however_it_is_written(form, own):
    assert as_spelled_in([own, "BRK-A", "KO"], [form, "ko"]) == [own, "KO"]


@pytest.mark.parametrize("suffix", [".O", ".OQ", ".N", ".US", " US", " US Equity", "*"])
def test_a_us_listing_matches_with_or_without_its_suffix(suffix):
    plain, marked = ["AA", "BRK-B"], [f"AA{suffix}", f"BRKb{suffix}"]
    assert as_spelled_in([*plain, "AAN", "AAO"], marked) == plain
    assert as_spelled_in(marked, plain) == marked


@pytest.mark.parametrize(
    ("assets", "tickers"),
    [
        (["BRK-B", "BRK.B"], ["BRK/B"]),
        (["AB-C", "ABC"], ["ABC", "AB-C"]),
        (["AAL"], ["AA.L"]),
        (["AAN", "AAO"], ["AA.N", "AA.O"]),
        (["VOD", "SPAXX"], ["VOD.L", "VOD LN Equity", "VOD.TO", "SPAXX**"]),
        (["KO.N", "KO.US"], ["KO"]),
        (["AB-C"], ["AB-C", "ABC"]),
    ],
)
def test_a_ticker_in_doubt_is_left_as_it_is(assets, tickers):
    assert as_spelled_in(assets, tickers) == tickers


@pytest.mark.parametrize(
    "source",
    [
        SECTORS,
        SECTORS.to_frame("sector"),
        SECTORS.rename_axis("Symbol").reset_index(name="GICS"),
        SECTORS.rename("sector").to_csv(),
        "Symbol,Sector,Date added\nNAV,Trucks,2001-01-02\nBRKB,Banks,2030-01-02\nGONE,Oil,\n",
    ],
    ids=range(5),
)
def test_a_text_for_each_asset(tmp_path, source):
    known = history(sector=write(tmp_path, source) if isinstance(source, str) else source)
    sectors = known.characteristics_at(0)["sector"]
    assert sectors.dropna().to_dict() == {"BRK-B": "Banks", "NAV": "Trucks", "GONE": "Oil"}
    view = View(known, 30, np.array([2, 1, 0]))
    assert view.characteristics["sector"].fillna("?").tolist() == ["Trucks", "?", "Banks"]
    assert view.context(WINDOW, 20, 0.1).characteristics["sector"].index.tolist() == view.tickers


@pytest.mark.parametrize(
    "source",
    [
        ALPHA,
        ALPHA[::-1],
        LONG,
        LONG.reset_index(),
        ALPHA.stack(),
        ALPHA.to_csv(),
        LONG.to_csv(sep=";", decimal=","),
    ],
    ids=range(7),
)
def test_dated_numbers_count_from_their_date(tmp_path, source):
    known = history(alpha=write(tmp_path, source) if isinstance(source, str) else source)
    for row, latest in (9, 0), (10, 1), (59, 5):
        np.testing.assert_allclose(known.characteristics_at(row)["alpha"], ALPHA.iloc[latest])


def test_a_characteristic_may_be_a_field_of_the_source():
    long = PRICES.rename_axis(columns="ticker").stack().rename("Close").reset_index()
    long = long.assign(Volume=np.arange(180), Desk=list("xyz") * 60)
    known = History(market_of(long, characteristics={"volume": "Volume", "desk": "Desk"}))
    found = pd.DataFrame(known.characteristics_at(1)).to_dict("list")
    assert found == {"volume": [3, 4, 5], "desk": ["x", "y", "z"]}


@settings(max_examples=10)
@given(row=st.integers(25, 50), changed=st.integers(0, 59), as_text=st.booleans())
def test_a_fit_is_keyed_by_all_that_it_can_see_and_no_more(row, changed, as_text):
    def key(frame):
        frame = "grade " + frame.astype(str) if as_text else frame
        return View(history(signal=frame), row, np.arange(3)).contents(WINDOW, 0.1)

    other = PRICES.copy()
    other.iloc[changed, 1] = 7
    assert (key(PRICES) != key(other)) == (row - 20 <= changed <= row)


def test_a_fit_on_the_training_rows_does_not_see_the_validation_rows():
    context = View(history(signal=PRICES), 40, np.arange(3)).context(WINDOW, 15, 0.1)
    np.testing.assert_allclose(context.characteristics["signal"], PRICES.iloc[35])


def test_a_fit_cannot_spoil_anothers_characteristics():
    context = View(history(alpha=ALPHA), 40, np.arange(3)).context(WINDOW, 20, 0.1)
    spoilt = context.copy().characteristics["alpha"]
    spoilt.iloc[:] = 0
    assert context.characteristics["alpha"].all()


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (SECTORS.add_suffix("_US"), "none of the data's assets"),
        (ALPHA.shift(900, freq="D"), "no value up to"),
        (pd.concat([SECTORS, SECTORS[:1] + "s"]), "NAV has two values"),
        (pd.DataFrame({"a": SECTORS, "b": SECTORS}), "no column 'x'"),
    ],
)
def test_a_faulty_characteristic_is_named(source, message):
    with pytest.raises(InputError, match=rf"data\.characteristics\.x: .*{message}"):
        history(x=source)


def test_factors_that_are_coarser_than_the_window_are_not_in_its_context():
    monthly = PRICES.resample("ME").last()
    view = View(History(market_of(PRICES, factors=monthly)), 45, np.arange(3))
    assert view.context(WINDOW, 20, 0.1).factors is None


def test_a_series_is_by_ticker_whatever_it_holds():
    prices = PRICES.set_axis([10001, 10002, 10003], axis=1)
    given = {"size": pd.Series({10001: 20240102, 10003: 5}), "region": pd.Series({10002: "NA"})}
    known = History(market_of(prices, characteristics=given)).characteristics_at(0)
    assert known["size"].dropna().to_dict() == {"10001": 20240102, "10003": 5}
    assert known["region"].dropna().to_dict() == {"10002": "NA"}


def test_a_membership_may_be_a_frame_of_true_and_false():
    members = (PRICES.pct_change() > 0)[::7]
    expected = members.reindex(PRICES.index, method="ffill")
    np.testing.assert_array_equal(market_of(PRICES, membership=members).members, expected)


def test_the_users_order_is_kept_and_is_not_in_the_fingerprint():
    shuffled, chosen = market_of(PRICES.iloc[:, ::-1]), market_of(PRICES, tickers=["ko", "BRKB"])
    assert (shuffled.user_rank.tolist(), chosen.user_rank.tolist()) == ([2, 1, 0], [1, 0])
    assert shuffled.fingerprint() == market_of(PRICES).fingerprint()
    long = PRICES.iloc[:, ::-1].rename_axis(columns="ticker").stack().rename("price")
    assert market_of(long.reset_index()).user_rank.tolist() == [2, 1, 0]


def test_members_that_the_data_lack_count_in_the_benchmark():
    weights = pd.DataFrame({"KO": 0.5, "BRK.B": 0.2, "GONE": 0.3}, PRICES.index[:1])
    spells = pd.DataFrame({"ticker": list(weights), "start": None, "end": None})
    for keys in (
        {"benchmark_weights": weights},
        {"benchmark_weights": "market_caps", "market_caps": weights, "membership": spells},
    ):
        view = View(History(market_of(PRICES, **keys)), 0, np.array([1]))
        assert view.benchmark_weights == pytest.approx({"BRK-B": 0.2, "KO": 0.5, "GONE": 0.3})


@pytest.mark.parametrize("as_frame", [False, True])
@pytest.mark.parametrize("label", ["as_of", "As Of", "effective", "Updated", "report_date", "x1"])
def test_a_column_of_dates_dates_the_values_or_is_asked_about(tmp_path, label, as_frame):
    frame = pd.DataFrame({"ticker": ["KO", "NAV"], "a": [1, 2], label: PRICES.index[[10, 20]]})
    source = frame if as_frame else write(tmp_path, frame.to_csv(index=False))
    if label in ("report_date", "x1"):
        with pytest.raises(InputError, match=f"dates under '{label}'"):
            history(a=source)
    else:
        known = history(a=source)
        assert [known.characteristics_at(i)["a"].sum() for i in (9, 10, 19, 20)] == [0, 1, 1, 3]


def test_text_is_kept_as_written():
    ratings = pd.Series({"BRK-B": "Aaa", "KO": "AAA", "NAV": "aaa"})
    assert history(a=ratings).characteristics_at(0)["a"].to_dict() == ratings.to_dict()


def test_a_ticker_may_change_its_spelling_between_dates():
    lists = {"BRKB": [0.4, np.nan], "BRK-B": [np.nan, 0.7], "KO": [0.6, 0.3]}
    lists = pd.DataFrame(lists, PRICES.index[[0, 30]])
    market = market_of(PRICES, benchmark_weights=lists, characteristics={"a": lists})
    for panel in market.panels["benchmark_weights"], market.characteristics["a"]:
        np.testing.assert_allclose(panel.values[[0, 30], 0], [0.4, 0.7])


@pytest.mark.parametrize("from_caps", [False, True])
def test_the_universe_does_not_change_the_benchmark(from_caps):
    prices = PRICES.copy()
    prices.iloc[20, 1:] = np.nan
    caps = prices.ffill() * [30, 1, 100]
    weights = caps.div(caps.sum(axis=1), axis=0)
    given = "market_caps" if from_caps else weights[:1]
    market = market_of(prices, tickers=["NAV", "KO"], market_caps=caps[:1], benchmark_weights=given)
    found = market.panels["benchmark_weights"]
    np.testing.assert_allclose(found.values, weights.loc[market.dates, found.tickers])
    assert list(found.tickers) == ["KO", "NAV", "BRK-B"]
    np.testing.assert_allclose(market.benchmark, caps.sum(axis=1)[market.dates].pct_change())
    assert "lack" not in " ".join(market.notices)


@pytest.mark.parametrize("signal", ["alpha.csv", ALPHA.iloc[0]], ids=["file", "Series"])
def test_a_table_as_the_signal_is_pointed_to_characteristics(signal):
    config = {"window": {"frequency": "daily", "length": 20}, "portfolio": {"signal": signal}}
    with pytest.raises(InputError, match=r"under data\.characteristics"):
        backtester.run(config | {"strategies": {"a": "sample"}}, prices=PRICES)

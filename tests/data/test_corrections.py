from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from backtester.data.audit import audit
from backtester.data.audit.findings import proposed
from backtester.errors import InputError
from backtester.io import DataSettings, load_market, read_returns
from backtester.io.corrections import corrected
from backtester.io.frames import Quotes
from backtester.study.tables import to_csv
from tests.data.helpers import assert_same, market_of, walk, write

HEADER = "action,ticker,date,factor,reason\n"
PRICES = walk(200, "ABCDEF") * 100


def returns_of(prices):
    return prices.ffill().pct_change(fill_method=None).where(prices.notna())[1:]


def applied(folder, content, frame=PRICES, kind="prices", **keys):
    path = write(folder, content, "corrections.csv")
    return corrected(Quotes(frame, "data", kind, True), path, DataSettings(**keys)).frame


def test_each_action_on_prices(tmp_path):
    rows = (
        "scale_before,A,2024-01-05,0.5,\ncarry_previous,B,2024-01-05,,\nstart_at,C,2024-01-05,,\n"
        "end_at,D,2024-01-05,,\ndrop_ticker,E,,,\ndrop_date,,2024-01-03,,\nkeep,F,2024-01-05,2,\n"
    )
    prices = pd.DataFrame(np.arange(1.0, 6)[:, None] * np.ones(6), PRICES.index[:5], PRICES.columns)
    expected = {
        "A": [0.5, 1.5, 4, 5],
        "B": [1, 3, 3, 5],
        "C": [np.nan, np.nan, 4, 5],
        "D": [1, 3, 4, np.nan],
        "F": [1, 3, 4, 5],
    }
    found = applied(tmp_path, HEADER + rows, prices)
    assert_same(found, pd.DataFrame(expected, prices.index.delete(1)))
    assert prices.to_numpy().sum() == 90


@pytest.mark.parametrize(
    "action", ["scale_before,A", "carry_previous,A", "start_at,A", "end_at,A", "drop_date,"]
)
def test_returns_are_mended_as_their_prices_are(tmp_path, action):
    gap = ["2024-02-16"] if action.endswith("A") else []
    prices = PRICES.assign(A=PRICES["A"].drop(gap))
    content = f"{HEADER}{action},2024-02-15,0.25,\n"
    found = applied(tmp_path, content, returns_of(prices), "returns")
    assert_same(found, returns_of(applied(tmp_path, content, prices)))


@pytest.mark.parametrize("kind", ["prices", "returns"])
def test_proposals_bring_back_the_clean_returns(tmp_path, kind):
    dirty = PRICES.rename(columns={"A": "=A"})
    dirty.iloc[50:, 0] /= 2
    dirty.iloc[60:90, 1] /= 100
    dirty.iloc[70, 2] *= 5.16
    dirty.iloc[80:, 3] *= 0.057
    dirty.iloc[150:, 4] = dirty.iat[149, 4]
    expected = returns_of(PRICES).rename(columns={"A": "=A"})
    expected.iloc[69:71, 2] = 0, PRICES.iat[71, 2] / PRICES.iat[69, 2] - 1
    expected.iloc[79, 3] = 0
    expected.iloc[149:, 4] = np.nan
    frame = dirty if kind == "prices" else returns_of(dirty)
    found = applied(tmp_path, to_csv(proposed(market_of(**{kind: frame}))), frame, kind)
    np.testing.assert_allclose(
        returns_of(found) if kind == "prices" else found, expected, atol=1e-5
    )


def test_clean_data_get_a_file_that_changes_nothing(tmp_path):
    assert_same(applied(tmp_path, to_csv(proposed(market_of(PRICES)))), PRICES)


def test_true_crashes_are_listed_but_not_mended():
    proposals = proposed(market_of(sample="sp500"))
    assert "LEHMQ" in set(proposals["ticker"])
    assert set(proposals["action"]) == {"keep"}


def test_an_offer_of_twice_the_price_is_no_reverse_split():
    prices = PRICES.copy()
    prices.iloc[100:, 0] = 2 * prices.iat[99, 0] * (prices["A"][100:] / prices.iat[100, 0]) ** 0.05
    assert proposed(market_of(prices))["action"].tolist() == ["keep"]


def test_a_file_as_a_spreadsheet_saves_it(tmp_path):
    plain = applied(tmp_path, f"{HEADER}scale_before,A,2024-02-01,0.5,\n")
    saved = "\ufeffMine\r\nTicker;Date;Action;Factor\r\n;;;\r\na;01/02/2024;Scale before;0,5\r\n"
    assert_same(applied(tmp_path, saved, date_order="day_first"), plain)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("scale_befor,A,2024-02-15,2,", "is no action.*scale_before"),
        ("scale_before,A,2024-02-15,,", "needs a factor above 0"),
        ("scale_before,A,2024-02-15,-2,", "needs a factor above 0"),
        ("end_at,A,soon,,", "needs a date"),
        ("end_at,,2024-02-15,,", "needs a ticker"),
        ("end_at,AA,2024-02-15,,", "the data have no 'AA'"),
        ("carry_previous,A,2024-02-17,,", "A has no quote on 2024-02-17"),
        ("scale_before,A,2042-02-15,2,", "A has no quote on or after"),
        ("drop_date,A,2024-02-15,,", "the row of every asset"),
        ("drop_ticker,A,2024-02-15,,", "drops every date"),
    ],
)
def test_a_row_that_cannot_be_applied_is_named(tmp_path, row, message):
    with pytest.raises(InputError, match=rf"corrections\.csv, line 3: .*{message}"):
        applied(tmp_path, f"{HEADER}drop_ticker,F,,,\n{row}\n")


def test_dropping_what_is_not_there_is_told(tmp_path):
    path = write(tmp_path, f"{HEADER}drop_date,,2024-02-17,,\ndrop_ticker,Z,,,\n")
    notices = market_of(PRICES, corrections=path).notices
    assert any("do not have: 2024-02-17, Z" in each for each in notices)


@pytest.mark.parametrize(
    ("unit", "written"),
    [("percent", lambda r: 100 * r), ("log", np.log1p), ("decimal", lambda r: r)],
)
def test_the_config_applies_them_in_any_unit_and_encoding(tmp_path, unit, written):
    dirty = PRICES.rename(columns={"A": "ГАЗП"})
    dirty.iloc[50:, 0] /= 2
    source = write(tmp_path, written(returns_of(dirty)).to_csv().encode("cp1251"))
    keys = {"returns": source, "unit": unit, "encoding": "cp1251"}
    path = write(tmp_path, to_csv(proposed(load_market(DataSettings(**keys)))), "corrections.csv")
    np.testing.assert_allclose(
        read_returns(**keys, corrections=path)[1:], returns_of(PRICES)[1:], atol=1e-9
    )


def test_real_dirt(shared, tmp_path):
    dirty = market_of(pd.read_csv(shared / "data/evaluation/sp500_2000_2012_uncorrected.csv.gz"))
    prices = pd.DataFrame(dirty.values, dirty.dates, dirty.assets)
    mended = replace(dirty, values=applied(tmp_path, to_csv(proposed(dirty)), prices).to_numpy())
    assert audit(dirty)["kind"].isin(["split", "spike"]).sum() > 30
    assert not audit(mended)["kind"].isin(["unit", "split", "spike"]).any()

    sample = market_of(sample="sp500")
    built = applied(
        tmp_path, (Path(__file__).parents[2] / "data/corrections.csv").read_bytes(), prices
    )
    np.testing.assert_allclose(built[list(sample.assets)], sample.values, rtol=1e-5)


@pytest.mark.parametrize("rule", ["W-FRI", "ME"])
def test_true_crashes_are_kept_in_coarser_data_too(rule):
    sample = market_of(sample="sp500", start=2005)
    prices = pd.DataFrame(sample.values, sample.dates, sample.assets).resample(rule).last()
    proposals = proposed(market_of(prices))
    assert "LEHMQ" in set(proposals["ticker"])
    assert set(proposals["action"]) == {"keep"}

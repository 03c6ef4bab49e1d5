from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from backtester.data.audit import MOVE_KINDS, audit, recent
from backtester.io import read_returns
from tests.data.helpers import market_of, walk


def found(market):
    return [(each.kind, each.ticker, f"{each.date:%F}") for each in audit(market).itertuples()]


def test_clean_data_have_no_findings():
    findings = audit(market_of(walk(500, "ABCDEFGH")))
    assert findings.empty
    assert list(findings) == ["ticker", "date", "kind", "detail"]


@pytest.mark.parametrize("kind", ["prices", "returns"])
def test_each_fault_is_found_and_the_worst_comes_first(kind):
    prices = walk(200, "ABCDEFGH") * 100
    days = prices.index.strftime("%F")
    prices.iloc[150:, 0] = np.nan
    prices.iloc[50:53, 1] = np.nan
    prices.iloc[60, 2] *= 2
    prices.iloc[70:90, 3] = prices.iat[69, 3]
    prices.iloc[100:, 4] /= 3
    prices.iloc[120:, 5] /= 100
    prices["I"] = 2 * prices["H"]
    market = (
        market_of(prices) if kind == "prices" else market_of(returns=read_returns(prices=prices))
    )
    assert found(market) == [
        ("unit", "F", days[120]),
        ("split", "E", days[100]),
        ("frozen", "D", days[70]),
        ("spike", "C", days[60]),
        ("duplicate", "I", days[int(kind == "returns")]),
        ("gap", "B", days[50]),
        ("ends", "A", days[149]),
    ]


@pytest.mark.parametrize(
    ("prices", "dates", "cause"),
    [
        ([500, 505, 5.02, 5.06, 510], {"2024-01-04", "2024-01-08"}, "pence and pounds"),
        ([400, 404, 101, 102], {"2024-01-04"}, "4-for-1 split"),
        ([400, np.nan, 404, 402], {"2024-01-03"}, "no quote for 1 row"),
    ],
)
def test_a_few_rows_are_enough(prices, dates, cause):
    market = market_of(walk(len(prices)).assign(A=prices))
    assert {(ticker, day) for _, ticker, day in found(market)} == {("A", day) for day in dates}
    assert audit(market)["detail"].str.contains(cause).all()


def test_a_month_that_every_asset_lacks():
    prices = walk(freq="ME")
    assert [(kind, day) for kind, _, day in found(market_of(prices.drop("2024-03-31")))] == [
        ("gap", "2024-04-30")
    ]


def test_real_dirt_is_found(shared):
    findings = found(
        market_of(pd.read_csv(shared / "data/evaluation/sp500_2000_2012_uncorrected.csv.gz"))
    )
    corrections = pd.read_csv(Path(__file__).parents[2] / "data" / "corrections.csv")
    splits = corrections[corrections["reason"] == "split not adjusted"]
    assert len(splits) == 5
    assert {("split", each.ticker, each.date) for each in splits.itertuples()} <= set(findings[:6])
    assert {("frozen", "Q", "2011-04-01"), ("frozen", "MHS", "2012-04-04")} <= set(findings)
    assert {("spike", "STT", "2001-04-30"), ("spike", "STT", "2001-05-07")} <= set(findings)


@pytest.fixture(scope="module")
def sample():
    return market_of(sample="sp500")


def test_the_sample_has_few_findings_and_its_crashes_are_no_splits(sample):
    kinds = audit(sample)["kind"]
    assert 28 <= kinds.isin(MOVE_KINDS).sum() <= 80
    prices = pd.DataFrame(sample.values, sample.dates, sample.assets)
    sizes = np.log(prices.ffill()).diff().abs().stack()
    halvings = {(ticker, f"{day:%F}") for day, ticker in sizes.index[sizes >= np.log(2)]}
    assert len(halvings) == 28
    assert len(halvings & {each[1:] for each in found(sample)}) == 27
    assert not kinds.isin(["split", "spike", "unit"]).any()


@pytest.mark.parametrize("seed", range(3))
def test_planted_faults_that_halve_or_double_a_price_are_found(sample, seed):
    rng, values, planted = np.random.default_rng(seed), sample.values.copy(), set()
    for asset in rng.choice(len(sample.assets), 200, replace=False):
        row = rng.choice(np.flatnonzero(~np.isnan(values[:, asset]))[1:])
        length = rng.choice([1, 3, len(values)])
        values[row : row + length, asset] *= 2.0 ** rng.choice([-1, 1])
        planted.add((sample.assets[asset], f"{sample.dates[row]:%F}"))
    faulty = replace(sample, values=values)
    moves = {(ticker, day) for kind, ticker, day in found(faulty) if kind in MOVE_KINDS}
    assert len(planted & moves) >= 190


@pytest.mark.parametrize("factor", [5.3, 0.06, 24])
def test_a_jump_need_not_be_a_round_ratio(factor):
    prices = walk(200, "ABCD") * 100
    prices.iloc[100:, 0] *= factor
    ((kind, ticker, day),) = found(market_of(prices))
    assert (kind in MOVE_KINDS, ticker, day) == (True, "A", f"{prices.index[100]:%F}")


@pytest.mark.parametrize(("freq", "volatility"), [("ME", 0.07), ("W-FRI", 0.04)])
def test_a_halving_is_found_in_coarse_data(freq, volatility):
    hits = 0
    for seed in range(40):
        prices = walk(60, freq=freq, seed=seed)
        prices = 100 * (prices / prices.iloc[0]) ** (volatility / 0.01)
        prices.iloc[45:, 0] /= 2
        hits += [each[1:] for each in found(market_of(prices))] == [("A", f"{prices.index[45]:%F}")]
    assert hits >= 38


def test_a_crash_of_the_whole_market_is_not_extreme_for_any_asset():
    prices = walk(60, "ABCDEF", freq="ME") * 100
    prices.iloc[30:] *= 0.58
    assert not found(market_of(prices))


def test_a_bad_print_in_a_calm_asset_is_found_though_small():
    prices = 100 * walk(200) ** 0.1
    prices.iloc[100, 0] *= 1.15
    assert found(market_of(prices)) == [("spike", "A", f"{prices.index[100]:%F}")]


def test_recent_findings_are_those_of_the_last_year_and_pins_that_still_hold():
    prices = walk(750, "ABCD") * 100
    prices.iloc[300:, 0] = (
        1.3 * prices.iat[299, 0] * (prices.iloc[300:, 0] / prices.iat[300, 0]) ** 0.05
    )
    for column, row in ((1, 100), (1, 700), (2, 720)):
        prices.iloc[row, column] *= 2
    market = market_of(prices)
    shown = recent(audit(market), market, ["A", "B", "D"])
    assert shown[["kind", "ticker"]].to_numpy().tolist() == [["spike", "B"], ["pinned", "A"]]
    assert shown["date"][0] == prices.index[700]

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from backtester.data import audit, read_returns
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


def test_the_corrected_sample_has_few_suspect_prices_and_its_crashes_are_no_splits():
    kinds = audit(market_of(sample="sp500"))["kind"]
    assert (~kinds.isin(["gap", "ends"])).sum() < 4
    assert "split" not in set(kinds)

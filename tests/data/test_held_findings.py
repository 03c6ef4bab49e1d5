import numpy as np
import pandas as pd
import pytest

from backtester.data.audit import audit
from backtester.engine.flagged import Flagged
from backtester.io import read_returns
from tests.data.helpers import market_of, walk


@pytest.mark.parametrize("kind", ["prices", "returns"])
def test_a_bad_print_its_reversal_and_a_pin_count_only_where_held(kind):
    prices = walk(200, "ABCD") * 100
    prices.iloc[50, [0, 1]] *= 4
    prices.iloc[51, 0] = np.nan
    prices.iloc[100:, 2] = (
        1.2 * prices.iat[99, 2] * (prices["C"][100:] / prices.iat[100, 2]) ** 0.05
    )
    returns = read_returns(prices=prices)
    market = market_of(**{kind: prices if kind == "prices" else returns})
    target = np.array([0, 2, 3]), np.array([0.1, 0.6, 0.3])
    rebalances = market.dates.get_indexer(prices.index[[40, 150]])

    flagged = Flagged(market, audit(market))
    held = pd.DataFrame(flagged.held(lambda _, j: 0.1 * (j == 0), rebalances, [target, target]))

    assert list(market.dates[held["date"]]) == list(prices.index[[50, 52, 150]])
    assert held[["asset", "kind", "weight"]].to_numpy().tolist() == [
        [0, "spike", 0.1],
        [0, "spike", 0.1],
        [2, "pinned", 0.6],
    ]
    np.testing.assert_allclose(held["contribution"], [*0.1 * returns["A"].iloc[[49, 51]], np.nan])

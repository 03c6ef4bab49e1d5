import numpy as np
import pandas as pd

from tests.markets import random_prices, run

WINDOW = {"length": 30}


def test_a_draw_is_the_study_on_its_subset():
    prices = random_prices(80, 20)
    strategies = {"1/N": "equal_weight", "LW": "ledoit_wolf"}
    result = run(prices, strategies, window=WINDOW, universe={"draws": {"count": 3, "size": 6}})
    assert result.weights.columns[0] == result.rebalances.columns[0] == "draw"
    subsets = result.weights.groupby("draw")["asset"].agg(frozenset)
    assert subsets.nunique() == 3
    for draw, subset in subsets.items():
        assert len(subset) == 6
        alone = run(prices[sorted(subset)], strategies, window=WINDOW)
        pd.testing.assert_frame_equal(result.returns.loc[draw], alone.returns)


def test_a_draw_replaces_only_what_cannot_be_bought():
    prices = random_prices(100, 10)
    prices.iloc[:30, 5:] = np.nan
    prices.iloc[80:, :2] = np.nan
    universe = {"draws": {"count": 5, "size": 3, "seed": 4}}
    weights = run(prices, {"1/N": "equal_weight"}, window=WINDOW, universe=universe).weights
    for _, draw in weights.groupby("draw"):
        subsets = draw.groupby("date")["asset"].agg(frozenset)
        assert set(subsets.map(len)) == {3}
        assert subsets.iloc[0] <= set("ABCDE")
        assert subsets.iloc[0] - subsets.iloc[-1] == subsets.iloc[0] & {"A", "B"}


def test_a_sweep_runs_every_setting_over_the_same_dates():
    prices = random_prices(100, 6)
    result = run(prices, sweep={"window.length": [20, 40], "rebalance": ["quarterly", 3]})
    assert len(result.summary) == 4
    longest = run(prices, window={"length": 40}, rebalance="quarterly").returns
    for label, values in result.record.metadata.settings.items():
        returns = result.returns.loc[label]
        assert returns.index.equals(longest.index)
        skipped = prices.index.get_loc(longest.index[0]) - 1 - values["window.length"]
        alone = run(
            prices[skipped:],
            window={"length": values["window.length"]},
            rebalance=values["rebalance"],
        )
        pd.testing.assert_frame_equal(returns, alone.returns)

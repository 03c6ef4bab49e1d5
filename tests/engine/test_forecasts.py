import numpy as np
import pandas as pd
import pytest

from backtester.engine.scores import trial_portfolios
from tests.markets import random_prices, run

SCALES = np.linspace(0.005, 0.03, 12)


class Known:
    def __init__(self, scale=1.0, shape=1.0):
        self.scale, self.shape = scale, shape

    def fit(self, X):
        self.covariance_ = self.scale * np.diag((0.015 * (SCALES / 0.015) ** self.shape) ** 2)


def test_the_truth_scores_best_and_one_loss_ignores_scale():
    noise = np.random.default_rng(0).standard_normal((1500, 12)) * SCALES
    returns = pd.DataFrame(noise, pd.bdate_range("2010-01-01", periods=1500), list("ABCDEFGHIJKL"))
    strategies = {"True": Known(), "Low": Known(scale=0.25), "Flat": Known(shape=0.0)}
    scores = run(None, strategies, returns, window={"frequency": "daily", "length": 20}).scores
    bias = np.sqrt((scores["bias"] ** 2).groupby(scores["strategy"]).mean())
    assert bias[["True", "Low"]].tolist() == pytest.approx([1, 2], rel=0.03)
    means = scores.groupby("strategy")[["qlike", "scale_free"]].mean()
    assert means["qlike"].idxmin() == "True"
    assert means.loc["Low", "scale_free"] == pytest.approx(means.loc["True", "scale_free"])
    assert means.loc["Flat", "scale_free"] > means.loc["True", "scale_free"]


def test_a_score_and_a_realized_volatility_by_hand():
    prices = random_prices(60, 6)
    result = run(prices, {"S": "sample"}, window={"length": 30})
    first, second = result.rebalances["date"][:2]
    returns, portfolios = prices.pct_change(), trial_portfolios(6)
    forecast = 52 * np.diag(portfolios.T @ returns[:first][-30:].cov().to_numpy() @ portfolios)
    squares = 52 * (returns[first:second][1:].to_numpy() @ portfolios) ** 2
    assert result.scores["qlike"][0] == pytest.approx(
        (np.log(forecast) + squares / forecast).mean()
    )
    realized = np.sqrt(52 * (result.returns["S"][:second] ** 2).mean())
    assert result.rebalances["realized_volatility"][0] == pytest.approx(realized)


def deviation_over_forecast(result):
    """By strategy, after the first year."""
    books, per_year = result.record.books, result.record.metadata.books_per_year
    forecasts = result.rebalances.pivot(
        index="date", columns="strategy", values="forecast_volatility"
    )
    known = forecasts.reindex(books.index.union(forecasts.index)).ffill().shift().loc[books.index]
    return (np.sqrt(per_year) * books / known)[round(per_year) :].std()


@pytest.mark.parametrize("min_weight", [0, None])
def test_returns_over_the_forecast_have_a_deviation_near_one(min_weight):
    result = run(
        strategies={"1/N": "equal_weight", "LW": "ledoit_wolf", "Sample": "sample"},
        data={"sample": "sp500"},
        window={"frequency": "monthly"},
        portfolio={"min_weight": min_weight, "max_weight": 0.05 if min_weight == 0 else None},
    )
    assert deviation_over_forecast(result).between(0.9, 1.12).all()

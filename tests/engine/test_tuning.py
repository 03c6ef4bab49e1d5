import numpy as np
import pytest
from sklearn.covariance import ShrunkCovariance

from backtester.config.limits import DecisionInputs, limits_of
from backtester.config.mandate import Mandate
from backtester.engine.tuning import ranking
from backtester.errors import InputError, NoEstimateError
from backtester.estimators import Tyler
from tests.markets import random_prices, run, wide_weights
from tests.portfolio.twins import dense_cvxpy


def test_the_split_by_hand():
    prices, grid = random_prices(60, 12), [0.01, 0.3, 0.9]
    limits = limits_of(Mandate(max_weight=0.2), DecisionInputs(list(prices), prices.index[0]))
    result = run(
        prices,
        {"LW": {"estimator": "sklearn.covariance:ShrunkCovariance", "tune": {"shrinkage": grid}}},
        window={"length": 30, "validation": 10, "returns": "log"},
        portfolio={"max_weight": 0.2},
    )

    def portfolio(rows, shrinkage):
        fit = ShrunkCovariance(shrinkage=shrinkage).fit(np.log1p(rows))
        return dense_cvxpy(fit.covariance_, limits)

    chosen = result.rebalances.set_index("date")["shrinkage"]
    assert chosen.nunique() > 1
    for date, weights in wide_weights(result).reindex(columns=prices.columns).iterrows():
        window = prices[:date].pct_change().to_numpy()[-30:]
        risks = [np.var(window[20:] @ portfolio(window[:20], each), ddof=1) for each in grid]
        scored = result.record.validation.query("date == @date")["variance"]
        np.testing.assert_allclose(scored, risks, rtol=1e-5)
        assert chosen[date] == grid[np.argmin(risks)]
        np.testing.assert_allclose(weights.fillna(0), portfolio(window, chosen[date]), atol=1e-6)


def test_the_strength_carries_over_to_the_refit():
    prices = random_prices(26, 40)
    tuned = {"T": {"estimator": "tyler", "tune": {"alpha": "auto"}}}
    result = run(prices, tuned, window={"length": 24}, rebalance=1)
    strength = result.record.validation.query("chosen")["strength"].item()
    refit = Tyler(strength=strength).fit(prices.pct_change()[1:25])
    assert result.rebalances["alpha"].item() == pytest.approx(refit.info["alpha"])


def test_a_candidate_that_does_not_exist_is_skipped_and_recorded():
    prices = random_prices(30, 40)
    tuned = {"T": {"estimator": "tyler", "tune": {"alpha": [1, 50]}}}
    result = run(prices, tuned, window={"length": 24})
    skipped = result.record.validation.query("alpha == 1")
    assert skipped["variance"].isna().all()
    assert skipped["skipped"].str.contains("alpha").all()
    assert set(result.rebalances["alpha"]) == {50}
    with pytest.raises(NoEstimateError, match="'T' on"):
        run(prices, {"T": {"estimator": "tyler", "tune": {"alpha": [1]}}}, window={"length": 24})


def test_a_users_names_do_not_collide_with_our_columns():
    class Mine:
        def __init__(self, cost=0, date=0):
            self.ridge = cost

        def fit(self, rows):
            self.covariance_ = np.cov(rows.T) + self.ridge * np.eye(rows.shape[1])

    result = run(random_prices(), {"row": {"estimator": Mine, "tune": {"cost": [1], "date": [2]}}})
    assert result.rebalances[["cost", "estimator.cost"]].max().tolist() == [0, 1]
    assert set(result.record.validation["estimator.date"]) == {2}


def test_pooling_remembers_earlier_rebalances():
    scores = [[1, 4, np.nan], [1, 0.9, 2], [8, 1, np.nan]]
    assert [ranking(scores[n - 1 : n], positive=True)[0] for n in (1, 2, 3)] == [0, 1, 1]
    assert [ranking(scores[:n], positive=True)[0] for n in (1, 2, 3)] == [0, 0, 1]
    assert ranking([[-1, -3, 2], [-1, 0.5, -2]], positive=False) == [1, 0, 2]


def test_a_candidate_that_fails_is_skipped_and_a_winner_that_fails_gives_way():
    class Brittle:
        def __init__(self, fails_on=0):
            self.fails_on = fails_on

        def fit(self, X):
            if len(X) == self.fails_on:
                raise FloatingPointError("too ill-conditioned")
            self.covariance_ = np.cov(X.T)

    entry = {"estimator": Brittle, "tune": {"fails_on": [30, 40, 0]}}
    result = run(random_prices(60), {"B": entry}, window={"length": 40})
    assert set(result.rebalances["fails_on"]) == {0}
    skipped = result.record.validation.groupby("fails_on")["skipped"].first()
    assert "test_tuning.py, line" in skipped[30]
    assert skipped[40].startswith("On the whole window")
    assert skipped[0] == ""


def test_yang_couillet_mckay_uses_the_whole_window():
    from backtester.estimators.observations import Observations

    prices, grid = random_prices(32, 20), [0.05, 0.3, 0.8]
    entry = {"estimator": "tyler", "tune": {"strength": grid}, "tuning": "yang_couillet_mckay"}
    result = run(prices, {"T": entry}, window={"length": 30}, rebalance=1)
    window = Observations(prices.pct_change()[1:31])
    risks = [Tyler(strength=each).estimated_risk(window) for each in grid]
    np.testing.assert_allclose(result.record.validation["variance"], risks)
    assert result.rebalances["strength"].item() == grid[np.argmin(risks)]


@pytest.mark.parametrize("window", [{"length": 20, "validation": 19}, {"length": 6}])
def test_a_split_must_leave_rows_on_both_sides(window):
    with pytest.raises(InputError, match="to train on"):
        run(
            random_prices(), {"T": {"estimator": "tyler", "tune": {"alpha": "auto"}}}, window=window
        )

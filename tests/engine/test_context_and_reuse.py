"""What a fit is told, how often it is made, and weights that come from elsewhere."""

import numpy as np
import pandas as pd
import pytest

import backtester
from backtester.errors import BacktesterError, InputError
from backtester.estimators import LedoitWolf
from tests.markets import ragged_prices, random_prices, run, wide_weights

WINDOW = {"length": 20}


def test_the_context_lies_on_the_rows_of_each_fit():
    seen = []

    class Watcher:
        def __init__(self, knob=0):
            self.knob = knob

        def fit(self, X, context):
            seen.append((X, context))
            self.covariance_, self.info_ = np.cov(X.T), {"speed": 0.97}

    prices = random_prices(200, 4, "B")
    factors = prices[["A", "B"]].pct_change()[1:].set_axis(["F", "G"], axis=1)
    data = {"factors": factors, "market_caps": 1e6 * prices, "benchmark": prices["C"].rename("I")}
    strategies = {"W": {"estimator": Watcher, "tune": {"knob": [1]}}}
    result = run(prices, strategies, data=data, window=WINDOW | {"returns": "log"})
    assert {len(X) for X, _ in seen} == {15, 20}
    for X, context in seen:
        assert (context.assets, context.horizon, context.previous) == (list("ABCD"), 4, None)
        np.testing.assert_allclose(context.factors, X[:, :2])
        np.testing.assert_allclose(context.benchmark, X[:, 2])
        np.testing.assert_allclose(context.market_caps, 1e6 * prices.loc[context.dates])
    assert set(result.rebalances["speed"]) == {0.97}


@pytest.mark.parametrize("sweep", [{}, {"portfolio.max_turnover": [0.1, 0.5]}])
def test_each_candidate_of_a_recursive_estimator_has_a_chain_of_its_own(sweep):
    class Counter:
        recursive = True

        def __init__(self, ridge=0):
            self.ridge = ridge

        def fit(self, X, context):
            before = context.previous
            assert before is None or (before.ridge, before.rows) == (self.ridge, len(X))
            self.rows, self.info_ = len(X), {"count": before.info_["count"] + 1 if before else 0}
            self.covariance_ = np.cov(X.T) + self.ridge * np.eye(X.shape[1])

    entry = {"estimator": Counter, "tune": {"ridge": [0, 1e-3]}}
    strategies = {"C": entry, "Fixed": {"estimator": Counter, "ridge": 0}}
    result = run(random_prices(), strategies, window=WINDOW, sweep=sweep)
    assert result.rebalances["ridge"].nunique() == 2
    assert not result.record.validation["skipped"].any()
    assert (
        result.rebalances["count"].tolist()
        == (result.rebalances["date"].rank(method="dense") - 1).tolist()
    )


@pytest.mark.parametrize(
    "sweep",
    [
        {"costs.trade_bps": [0, 5, 10, 20]},
        {"portfolio.max_weight": [0.3, 0.5], "portfolio.max_turnover": [None, 0.2]},
    ],
)
def test_a_sweep_of_costs_or_limits_fits_once(sweep, monkeypatch):
    fits, estimate = [], LedoitWolf.estimate
    monkeypatch.setattr(LedoitWolf, "estimate", lambda *given: fits.append(1) or estimate(*given))
    result = run(random_prices(), sweep=sweep)
    assert len(fits) == result.rebalances["date"].nunique() == 22
    for label, values in result.record.metadata.settings.items():
        alone = run(random_prices(), sweep={key: [value] for key, value in values.items()})
        pd.testing.assert_frame_equal(result.returns.loc[label], alone.returns.loc[label])


def test_classes_of_one_name_do_not_share_fits():
    def tilted(power):
        class Tilted:
            def fit(self, X):
                self.covariance_ = np.diag(np.arange(1.0, 6) ** power)

        return Tilted

    result = run(random_prices(), {"Up": tilted(-1), "Down": tilted(1)})
    assert wide_weights(result, "Up").iloc[0].idxmax() == "E"
    assert wide_weights(result, "Down").iloc[0].idxmax() == "A"


def test_a_bug_of_ours_is_not_blamed_on_the_study(monkeypatch):
    monkeypatch.setattr("backtester.engine.allocate.forecast_variances", None)
    with pytest.raises(BacktesterError, match=r"bug in backtester.*engine/allocate.py, line"):
        run(random_prices())


@pytest.mark.parametrize("rebalance", ["monthly", "quarterly"])
def test_a_file_of_our_own_weights_earns_our_own_returns(tmp_path, rebalance):
    prices = ragged_prices()
    config = {"window": WINDOW, "costs": {"trade_bps": 10}, "execution_lag": 1}
    ours = run(prices, rebalance=rebalance, **config)
    ours.weights.drop(columns="strategy").to_csv(tmp_path / "theirs.csv", index=False)
    theirs = run(prices, {"LW": {"weights": tmp_path / "theirs.csv"}}, **config)
    pd.testing.assert_frame_equal(ours.daily_returns, theirs.daily_returns, atol=1e-12)
    assert theirs.scores.empty


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("A,0.7\n2016-01-01,B,0.3", r"on 2016.*max_weight \(A 0.7 > 0.6"),
        ("A,0.5\n2016-01-01,B,0.6", "sum to 1.1"),
        ("A,0.5\n2016-01-01,BB,0.5", "lack BB. Did you mean 'B'"),
    ],
)
def test_weights_from_elsewhere_are_checked(tmp_path, rows, message):
    (tmp_path / "w.csv").write_text(f"date,asset,weight\n2016-01-01,{rows}\n")
    strategies = {"Theirs": {"weights": tmp_path / "w.csv"}}
    with pytest.raises(InputError, match=message):
        run(random_prices(), strategies, window=WINDOW, portfolio={"max_weight": 0.6})


def test_an_outside_optimizer_is_booked_as_it_decides():
    parity = pytest.importorskip("skfolio.optimization").HierarchicalRiskParity
    prices, entry = (
        random_prices(60, 8),
        {"optimizer": "skfolio.optimization:HierarchicalRiskParity"},
    )
    result = run(prices, {"HRP": entry}, window={"length": 40})
    for date, weights in wide_weights(result, "HRP").iterrows():
        expected = parity().fit(prices[:date].pct_change()[-40:]).weights_
        np.testing.assert_allclose(weights, expected, atol=1e-12)
    again = backtester.run(result.record.metadata.config, prices=prices)
    pd.testing.assert_frame_equal(again.returns, result.returns)
    with pytest.raises(InputError, match="break max_weight"):
        run(prices, {"HRP": entry}, window={"length": 40}, portfolio={"max_weight": 0.13})


class Both:
    def fit(self, X):
        self.covariance_ = np.cov(X.T)
        self.weights_ = pd.Series([0.4, 0.1, 0.2, 0.3]).sort_values()


def test_an_optimizers_labels_count_and_its_fit_is_not_taken_for_an_estimators():
    result = run(random_prices(assets=4), {"E": Both, "O": {"optimizer": Both}})
    assert wide_weights(result, "O").iloc[0].tolist() == [0.4, 0.1, 0.2, 0.3]
    assert wide_weights(result, "E")["A"].nunique() > 1


def test_monthly_factors_are_refused_for_months_that_end_elsewhere():
    prices = random_prices(600, 4, "B")
    factors = prices.resample("ME").last().pct_change()[1:].mean(axis=1).to_frame("F")
    window = {"frequency": "monthly", "length": 12}
    strategies = {"F": {"estimator": "factor_model", "window": window}}
    with pytest.raises(InputError, match="monthly returns that end at each decision"):
        run(prices, strategies, data={"factors": factors}, window=WINDOW)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"weights": None}, "X.weights: it is empty"),
        ({"estimator": "sample", "weights": "w.csv"}, "only one of"),
        ({"optimiser": "a:B"}, "Did you mean 'optimizer'"),
        ({"optimizer": "hrp"}, "X.optimizer: give module:Name"),
        ({"optimizer": "json:Nope"}, "X.optimizer: cannot import"),
    ],
)
def test_a_strategy_has_one_source_of_weights(entry, message):
    with pytest.raises(InputError, match=message):
        run(random_prices(), {"X": entry})


def test_no_setting_of_a_swept_lag_is_judged_while_in_cash():
    assert run(random_prices(), sweep={"execution_lag": [0, 3]}).returns["LW"].ne(0).all()


def test_a_cap_on_turnover_counts_from_an_order_that_is_still_on_its_way():
    config = {"rebalance": 1, "execution_lag": 3, "portfolio": {"max_turnover": 0.05}}
    targets = wide_weights(run(random_prices(60), window=WINDOW, **config))
    assert targets.diff().abs().sum(axis=1).max() == pytest.approx(0.05)


def test_constraints_that_differ_only_in_a_default_are_told_apart():
    def capped(most):
        def constraint(weights, assets, date, *, cap=most):
            return weights <= cap

        return {"estimator": "sample", "portfolio": {"constraints": [constraint]}}

    weights = run(random_prices(), {"Tight": capped(0.21), "Loose": capped(0.23)}).weights
    assert weights.groupby("strategy")["weight"].max().tolist() == pytest.approx([0.23, 0.21])

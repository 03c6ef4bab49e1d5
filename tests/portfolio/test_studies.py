"""Mandates through whole studies."""

import numpy as np
import pandas as pd
import pytest

from backtester.errors import InfeasibleError
from tests.markets import random_prices, run, wide_weights

WINDOW = {"length": 40}
BOTH = {"LW": "ledoit_wolf", "1/N": "equal_weight"}
SECTORS = {"tech": ["A", "B", "C"], "banks": ["D", "E", "F"], "oil": ["G", "H"]}


@pytest.fixture
def prices():
    return random_prices(120, 8)


def test_group_limits_from_a_mapping_either_way_or_a_file(prices, tmp_path):
    by_ticker = {ticker: group for group, tickers in SECTORS.items() for ticker in tickers}
    file = tmp_path / "sectors.csv"
    pd.Series(by_ticker, name="sector").rename_axis("ticker").to_csv(file)
    limits = {"max_weight": 0.36, "bounds": {"oil": [0.3, None]}}
    first, *others = (
        wide_weights(run(prices, window=WINDOW, portfolio={"groups": {"members": each, **limits}}))
        for each in (SECTORS, by_ticker, file)
    )
    totals = first.T.groupby(by_ticker).sum().T
    assert totals.max().max() == pytest.approx(0.36)
    assert totals["oil"].min() == pytest.approx(0.3)
    for other in others:
        pd.testing.assert_frame_equal(first, other)


def test_a_strategy_overrides_the_portfolio_key_by_key(prices):
    own = {"estimator": "sample", "portfolio": {"min_weight": None, "max_leverage": 1.1}}
    portfolio = {"max_weight": 0.3, "bounds": {"A": [0.1, 0.1]}}
    weights = wide_weights(run(prices, {"LW": own}, window=WINDOW, portfolio=portfolio))
    np.testing.assert_allclose(weights["A"], 0.1)
    assert weights.max().max() == pytest.approx(0.3)
    assert weights.abs().sum(axis=1).max() == pytest.approx(1.1)


@pytest.mark.parametrize("cap", [0, 0.05])
def test_a_turnover_cap_binds_after_the_first_purchase(prices, cap):
    turnover = run(prices, window=WINDOW, portfolio={"max_turnover": cap}).rebalances["turnover"]
    assert turnover[0] == pytest.approx(1)
    assert turnover[1:].max() == pytest.approx(cap, abs=1e-7)


def test_forced_sales_raise_the_cap_to_the_least_possible(prices):
    spells = pd.DataFrame({"ticker": prices.columns, "start_date": None, "end_date": None})
    spells.loc[0, "end_date"] = f"{prices.index[70]:%Y-%m-%d}"
    config = {"universe": {"membership": spells}, "portfolio": {"max_turnover": 0.02}}
    result = run(prices, {"1/N": "equal_weight"}, window=WINDOW, **config)
    date = result.record.events.query("kind == 'turnover_cap_raised'")["date"].item()
    weights = wide_weights(result, "1/N")
    before = weights[:date].iloc[-2]
    drifted = before * prices.ffill().loc[date] / prices.loc[before.name]
    turnover = result.rebalances.set_index("date")["turnover"][1:]
    assert turnover[date] == pytest.approx(2 * drifted["A"] / drifted.sum(), abs=1e-7)
    assert turnover.drop(date).max() < 0.02 + 1e-7


def test_drift_against_the_cap_trades_the_least_that_meets_the_bounds(prices):
    result = run(prices, window=WINDOW, portfolio={"max_weight": 0.15, "max_turnover": 0})
    weights = wide_weights(result)
    drifted = (weights.shift() * (prices.loc[weights.index].pct_change() + 1))[1:]
    excess = (drifted.div(drifted.sum(axis=1), axis=0) - 0.15).clip(lower=0).sum(axis=1)
    np.testing.assert_allclose(result.rebalances["turnover"][1:], 2 * excess, atol=1e-7)
    raised = result.record.events.query("kind == 'turnover_cap_raised'")["date"]
    assert raised.tolist() == excess.index[excess > 0].tolist() != []


def fund(prices, strategies=None, **portfolio):
    """The benchmark holds one share of each asset."""
    data = {"market_caps": prices, "benchmark_weights": "market_caps"}
    return run(prices, strategies, data=data, window=WINDOW, portfolio=portfolio)


def active_weights(result, prices, strategy="LW"):
    weights = wide_weights(result, strategy).reindex(columns=prices.columns, fill_value=0)
    return weights - prices.div(prices.sum(axis=1), axis=0).loc[weights.index]


def test_least_tracking_error_without_limits_holds_the_benchmark(prices):
    result = fund(prices, objective="tracking_error")
    np.testing.assert_allclose(active_weights(result, prices), 0, atol=1e-9)


def test_bands_follow_the_benchmark_from_date_to_date(prices):
    groups = {"members": SECTORS, "max_active_weight": 0.02}
    result = fund(prices, BOTH, max_active_weight=0.03, groups=groups)
    for strategy in BOTH:
        active = active_weights(result, prices, strategy)
        assert active.abs().max().max() < 0.03 + 1e-9
        sectors = [active[tickers].sum(axis=1).abs().max() for tickers in SECTORS.values()]
        assert max(sectors) < 0.02 + 1e-9
    exposures = result.record.exposures.query("strategy == 'LW' and limit == 'max_active_weight'")
    np.testing.assert_allclose(exposures["value"].abs(), 0.03)


def test_tracking_error_is_capped_in_annual_terms_by_the_strategys_estimate(prices):
    result = fund(prices, {"LW": "sample"}, max_tracking_error=0.01)
    for date, active in active_weights(result, prices).iterrows():
        window = prices.pct_change()[:date][-40:]
        assert (window @ active).std() * 52**0.5 == pytest.approx(0.01, rel=1e-6)


def test_positions_and_turnover_hold_at_every_rebalance(prices):
    result = fund(prices, BOTH, max_assets=5, min_position=0.12, max_weight=0.3, max_turnover=0.3)
    assert result.weights.groupby(["date", "strategy"]).size().max() == 5
    assert result.weights["weight"].between(0.12, 0.3).all()
    assert result.rebalances["turnover"][2:].max() < 0.3 + 1e-8
    assert result.rebalances["gap"].between(0, 1).all()
    assert result.rebalances["solver"].str.endswith("+ search").all()


def test_a_study_is_the_same_without_the_presolve(prices):
    tuned = {"LW": {"estimator": "tyler", "tune": {"strength": [0.1, 0.6]}}}
    limits = {"max_tracking_error": 0.02, "max_benchmark_multiple": 1.6, "max_turnover": 0.1}
    quick, defined = (fund(prices, tuned, **limits, presolve=each) for each in (True, False))
    assert set(defined.rebalances["solver"]) == {"cvxpy"} != set(quick.rebalances["solver"])
    np.testing.assert_allclose(wide_weights(quick), wide_weights(defined), atol=1e-5)


def test_a_conflict_is_named_with_its_date(prices):
    with pytest.raises(InfeasibleError, match=r"on 20\d\d-.*max_weight; max_tracking_error 0.001"):
        fund(prices, max_weight=0.126, max_tracking_error=0.001)


def test_cost_aversion_prices_trades_against_annual_variance():
    prices = random_prices(43, 2)
    portfolio = {"min_weight": None, "cost_aversion": 0.01}
    config = {"window": WINDOW, "rebalance": 1, "costs": {"trade_bps": 10}, "portfolio": portfolio}
    first, second = wide_weights(run(prices, {"LW": "sample"}, **config)).to_numpy()
    held = first * prices.iloc[41] / prices.iloc[40]
    covariance = 52 * prices.pct_change()[2:42].cov().to_numpy()
    a = np.linspace(-1, 2, 3_000_001)
    grid = np.column_stack([a, 1 - a])
    objective = ((grid @ covariance) * grid).sum(axis=1) + 1e-5 * 2 * abs(
        a - held["A"] / held.sum()
    )
    assert second[0] == pytest.approx(a[objective.argmin()], abs=2e-6)
    assert abs(second[0] - held["A"] / held.sum()) > 1e-4


def test_a_python_user_adds_any_constraint(prices):
    def pair(weights, assets, date):
        return weights[assets.index("B")] == weights[assets.index("C")] + date.month / 100

    weights = wide_weights(run(prices, window=WINDOW, portfolio={"constraints": [pair]}))
    np.testing.assert_allclose(weights["B"] - weights["C"], weights.index.month / 100, atol=1e-7)


def test_a_labelled_target_is_cut_to_each_dates_assets(prices, tmp_path):
    prices.iloc[:30, 2] = np.nan
    variances = pd.Series(np.arange(1.0, 10), list("ZHGFEDCBA"))
    target = pd.DataFrame(np.diag(variances), variances.index, variances.index)
    target.to_csv(tmp_path / "target.csv")
    for given in (target, str(tmp_path / "target.csv")):
        entry = {"estimator": "tyler", "target": given, "strength": 0.999999}
        for _, weights in wide_weights(run(prices, {"LW": entry}, window=WINDOW)).iterrows():
            inverse = 1 / variances[weights.index[weights > 0]]
            np.testing.assert_allclose(weights[inverse.index], inverse / inverse.sum(), atol=1e-4)

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from backtester.analysis import summarize
from tests.analysis.records import SHARPE, market_returns, rebalanced, record_of, with_metadata


def figures(returns, **options):
    return summarize(record_of({"A": returns}, **options)).loc["A"]


def test_a_case_worked_on_paper():
    # Mean 0.02, squared deviations 0.0064 + 0.0484 + 0.0009 + 0.0121 = 0.0678.
    row = figures([0.10, -0.20, 0.05, 0.13])
    assert row["final_wealth"] == pytest.approx(1.04412)
    assert row["annual_return"] == pytest.approx(1.04412**3 - 1)
    assert row["annual_volatility"] == pytest.approx((0.0678 / 3 * 12) ** 0.5)
    assert row["sharpe"] == pytest.approx(0.24 / (0.0678 / 3 * 12) ** 0.5)
    assert row["max_drawdown"] == pytest.approx(0.20)


def test_weekly_returns_are_annualized_by_52():
    assert figures([0.005] * 52, frequency="weekly")["annual_return"] == pytest.approx(
        0.29609, abs=1e-5
    )
    swings = figures([0.01, -0.01] * 26, frequency="weekly")
    assert swings["annual_volatility"] == pytest.approx(0.01 * (52 / 51) ** 0.5 * 52**0.5)


def test_drawdown_counts_from_the_starting_wealth():
    assert figures([-0.10, 0.05])["max_drawdown"] == pytest.approx(0.10)
    assert figures([0.10, 0.05])["max_drawdown"] == 0


def test_sharpe_is_net_of_the_rate_where_it_is_known():
    row = figures([0.5, 0.02, 0.05, 0.05], reference={"risk_free": [np.nan, 0.01, 0.03, 0.02]})
    assert row["sharpe"] == pytest.approx(2 * 12**0.5)


def test_turnover_and_cost_are_per_year():
    trades = rebalanced({"A": [0.01] * 2}).rebalances.assign(turnover=[1, 0.2], cost=[1e-3, 2e-4])
    row = figures([0.01] * 24, rebalances=trades)
    assert [row["turnover"], row["annual_cost"]] == pytest.approx([0.6, 0.0006])


def test_a_constant_return_has_no_volatility_and_no_sharpe_ratio():
    row = figures([0.1] * 7)
    assert row["annual_volatility"] == 0
    assert np.isnan(row["sharpe"])


def test_one_return_has_growth_but_no_volatility():
    row = figures([0.01])
    assert row["annual_return"] == pytest.approx(1.01**12 - 1)
    assert row[["annual_volatility", "sharpe"]].isna().all()


def test_ruin():
    row = figures([2.0, 2.0, -1.0, np.nan])
    assert row[["annual_return", "max_drawdown", "final_wealth", "ruined"]].tolist() == [
        -1,
        1,
        0,
        1,
    ]
    assert np.isnan(row["sharpe"])


def test_draws_are_won_by_the_calmest_survivor_and_ties_are_shared():
    wild, calm, ruin = [0.9, -0.9, 0.9], [0.01, 0.02, 0.01], [-0.99, -1, np.nan]
    summary = summarize(record_of({"A": [calm, calm, ruin], "B": [wild, calm, wild]}))
    assert summary["win_rate"].tolist() == pytest.approx([0.5, 0.5])
    assert summary["ruined"].tolist() == pytest.approx([1 / 3, 0])


def test_each_setting_has_the_mean_of_its_draws_in_the_configs_order():
    returns = market_returns({"Z": 1, "A": 2}, (2, 3, 30), noise=1)
    summary = summarize(record_of(returns, settings={"n=9": {"n": 9}, "n=10": {"n": 10}}))
    assert summary.index.tolist() == [("n=9", "Z"), ("n=9", "A"), ("n=10", "Z"), ("n=10", "A")]
    alone = pd.DataFrame([figures(draw) for draw in returns["Z"][1]]).drop(columns="in_best_set")
    row = summary.loc["n=10", "Z"]
    assert row[alone.columns].tolist() == pytest.approx(alone.mean().tolist())
    assert row["volatility_p90"] == pytest.approx(alone["annual_volatility"].quantile(0.9))


@given(st.lists(st.floats(-0.99, 2), min_size=1, max_size=30))
def test_drawdown_is_the_worst_loss_between_any_two_dates(returns):
    ends = range(len(returns) + 1)
    worst = min(np.prod(1 + np.array(returns[a:b])) for a in ends for b in ends)
    assert figures(returns)["max_drawdown"] == pytest.approx(1 - worst, abs=1e-12)


def test_agrees_with_skfolio():
    skfolio = pytest.importorskip("skfolio")
    returns = np.append(0.01, market_returns({"A": 1})["A"])
    theirs = skfolio.Portfolio(returns[:, None], np.ones(1), risk_free_rate=0.002, compounded=True)
    ours = figures(returns, reference={"risk_free": np.full(len(returns), 0.002)})
    assert ours["annual_volatility"] == pytest.approx(theirs.standard_deviation * 12**0.5)
    assert ours["sharpe"] == pytest.approx(theirs.sharpe_ratio * 12**0.5)
    assert ours["max_drawdown"] == pytest.approx(theirs.max_drawdown)
    assert ours["cvar"] == pytest.approx(theirs.cvar)
    assert ours["final_wealth"] == pytest.approx(theirs.cumulative_returns[-1])


@given(st.lists(st.floats(-0.5, 0.5), min_size=2, max_size=70))
def test_cvar_is_rockafellar_and_uryasevs_minimum(returns):
    losses = -np.array(returns)
    least = min(level + np.maximum(losses - level, 0).mean() / 0.05 for level in losses)
    assert figures(returns)["cvar"] == pytest.approx(least, abs=1e-12)


def test_sortino_and_calmar_worked_on_paper():
    # The excess returns are 0.09, -0.21, 0.04 and 0.12.
    row = figures([0.10, -0.20, 0.05, 0.13], reference={"risk_free": [0.01] * 4})
    assert row["sortino"] == pytest.approx(0.01 / (0.21 / 2) * 12**0.5)
    assert row["calmar"] == pytest.approx((1.04412**3 - 1) / 0.2)
    assert figures([0.1, 0.2])[["sortino", "calmar"]].isna().all()


def test_weights_count_assets_that_are_not_held_and_cash():
    trades = rebalanced({"A": [0.01] * 3}).rebalances.assign(assets=[2, 3, 2])
    dates = trades["date"].repeat([2, 2, 0])
    weights = pd.DataFrame({"date": dates, "strategy": "A", "weight": [0.6, 0.3, 0.9, 0.3]})
    row = figures([0.01] * 3, rebalances=trades, weights=weights)
    assert row[["max_weight", "min_weight", "cash"]].tolist() == pytest.approx([0.5, 0.1, 0.3])


def test_a_draw_is_won_on_the_studys_own_loss():
    record = record_of({"Calm": [[0.0, 0.01]] * 2, "Rich": [[0.1, 0.12]] * 2})
    assert summarize(record)["win_rate"].tolist() == [1, 0]
    assert summarize(with_metadata(record, objective=SHARPE))["win_rate"].tolist() == [0, 1]

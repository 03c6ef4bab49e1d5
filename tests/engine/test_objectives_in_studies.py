"""Signals, losses, tuning and the user's own code, through a whole study."""

import numpy as np
import pandas as pd
import pytest

import backtester
from backtester.estimators import LedoitWolf
from backtester.portfolio.objectives.variance import Variance
from tests.markets import random_prices, run, wide_weights

DAILY = {"frequency": "daily", "length": 60}
MINE = """
import numpy as np

def inverse_volatility(covariance, context):
    assert covariance.columns.tolist() == context.assets == list("DBCA")
    return 1 / np.sqrt(np.diag(covariance))

def first_capped(weights, assets, date):
    assert assets[0] == "D"
    return weights[0] <= 0.05
"""


@pytest.fixture
def prices():
    return random_prices(330, 4, "B")


def test_momentum_is_the_year_without_its_last_month():
    prices = random_prices(330, 10, "B")
    result = run(
        prices, window=DAILY, portfolio={"signal": "momentum", "min_return": "top_quintile"}
    )
    weights = wide_weights(result).reindex(columns=prices.columns, fill_value=0)
    signal = 252 * ((prices.shift(21) / prices.shift(252)) ** (1 / 231) - 1).loc[weights.index]
    best_fifth = np.sort(signal, axis=1)[:, -2:].mean(axis=1)
    assert weights.index[0] == pd.Timestamp("2015-12-31")
    np.testing.assert_allclose((weights * signal).sum(axis=1), best_fifth)


def test_sharpe_takes_the_signal_less_the_rate_and_records_its_fallback(prices):
    alpha = pd.DataFrame(
        [[0.1, 0.08, 0.12, 0.09], [0.04] * 4], prices.index[[0, 200]], list("ABCD")
    )
    rate = pd.Series(0.05 / 252, prices.index, name="RF")
    data = {
        "characteristics": {"alpha": alpha},
        "risk_free": {"source": rate, "holds": "returns", "unit": "decimal"},
    }
    portfolio = {"objective": "sharpe", "signal": "alpha", "min_weight": None}
    result = run(prices, window=DAILY, data=data, portfolio=portfolio)
    fallen_back = result.record.events.query("kind == 'objective_fallback'")["date"].tolist()
    for date, weights in wide_weights(result).iterrows():
        late = date >= prices.index[200]
        covariance = LedoitWolf().fit(prices[:date].pct_change()[-60:]).covariance
        expected = np.linalg.solve(covariance, np.ones(4) if late else alpha.iloc[0] - 0.05)
        np.testing.assert_allclose(weights, expected / expected.sum(), atol=1e-9)
        assert (date in fallen_back) == late


def misplaced(parts):
    sources = parts.T @ parts.sum(axis=1)
    return np.abs(sources / sources.sum() - 0.25).sum() / 2


def undiversified(parts):
    return np.sqrt((parts.sum(axis=1) ** 2).sum()) / np.sqrt((parts**2).sum()).sum()


def minus_sharpe(parts):
    return -parts.sum(axis=1).mean() / parts.sum(axis=1).std()


@pytest.mark.parametrize(
    ("objective", "loss"), [("risk_parity", misplaced), ("diversification", undiversified)]
)
def test_each_months_loss_is_that_of_the_drifting_holdings(prices, objective, loss):
    strategies = {"LW": "ledoit_wolf", "Mix": {"weights": {"A": 0.6, "B": 0.4}}}
    config = {"window": DAILY, "rebalance": "quarterly", "portfolio": {"objective": objective}}
    result = run(prices[:"2016-03-31"], strategies, **config)
    for label, recorded in result.record.losses.groupby("strategy"):
        weights = wide_weights(result, label).reindex(columns=prices.columns, fill_value=0)
        values = (weights / prices).reindex(prices.index).ffill() * prices
        held = values.div(values.sum(axis=1), axis=0).shift()
        parts = (held * prices.pct_change()).loc[result.daily_returns.index]
        expected = [loss(month) for _, month in parts.resample("ME")]
        np.testing.assert_allclose(recorded["loss"], expected, atol=1e-12)


@pytest.mark.parametrize(
    ("objective", "loss"),
    [("risk_parity", misplaced), ("diversification", undiversified), ("sharpe", minus_sharpe)],
)
def test_a_candidate_is_scored_by_its_objectives_loss_on_rows_it_never_saw(prices, objective, loss):
    targets, portfolio = ["identity", "constant_correlation"], {"objective": objective}
    tuned = {"LW": {"estimator": "ledoit_wolf", "tune": {"target": targets}}}
    scores = run(prices, tuned, window=DAILY, portfolio=portfolio).record.validation[-2:]
    known = prices[: scores["date"].iloc[0]]
    for target, score in zip(targets, scores["variance"], strict=True):
        config = {"window": DAILY | {"length": 45}, "portfolio": portfolio}
        config["strategies"] = {"LW": {"estimator": "ledoit_wolf", "target": target}}
        weights = backtester.weights(config, prices=known[:-15]).set_index("asset")["weight"]
        assert score == pytest.approx(loss((known.pct_change()[-15:] * weights).fillna(0)))
    assert scores["chosen"].idxmax() == scores["variance"].idxmin()


def test_the_users_functions_are_named_in_yaml_and_run_again_from_the_folder(prices, tmp_path):
    (tmp_path / "mine.py").write_text(MINE)
    prices[list("DBCA")].to_csv(tmp_path / "p.csv")
    (tmp_path / "s.yaml").write_text(
        "data: {prices: p.csv}\nportfolio: {objective: 'mine:inverse_volatility'}\n"
        "window: {frequency: daily, length: 60}\nstrategies:\n  S: sample\n"
        "  Capped: {estimator: sample, portfolio: {constraints: ['mine:first_capped']}}\n"
    )
    result = backtester.run(tmp_path / "s.yaml", jobs=1)
    inverse = 1 / prices.pct_change().rolling(60).std().loc[wide_weights(result, "S").index]
    np.testing.assert_allclose(wide_weights(result, "S"), inverse.div(inverse.sum(axis=1), axis=0))
    np.testing.assert_allclose(wide_weights(result, "Capped")["D"], 0.05)
    assert result.rebalances.groupby("strategy")["nearest"].all().to_dict() == {
        "Capped": True,
        "S": False,
    }
    result.save(tmp_path / "out")
    (tmp_path / "mine.py").unlink()
    again = backtester.run(tmp_path / "out/resolved.yaml", jobs=1)
    assert again.record.metadata.notices[-1].endswith("data, code, versions, results.")


@pytest.mark.parametrize("budget", [[0.8, 0.1, 0.1], {"SPY": 0.8, "TLT": 0.1, "GLD": 0.1}])
@pytest.mark.parametrize("universe", [{}, {"tickers": ["SPY", "TLT", "GLD"]}])
def test_skfolios_arguments_mean_what_the_user_wrote(budget, universe):
    theirs = pytest.importorskip("skfolio.optimization")
    prices = random_prices(130, 3, "B").set_axis(["SPY", "TLT", "GLD"], axis=1)
    ours = {"objective": "risk_parity", "risk_budgets": {"SPY": 0.8}}
    strategies = {
        "Theirs": {"optimizer": theirs.RiskBudgeting(risk_budget=budget)},
        "Ours": {"estimator": "sample", "portfolio": ours},
    }
    given = prices.iloc[:, ::-1] if universe else prices
    result = run(given, strategies, window=DAILY, universe=universe)
    np.testing.assert_allclose(*(wide_weights(result, each) for each in strategies), atol=5e-4)


def test_an_outside_estimator_sees_the_users_order_and_plain_text(prices):
    class FirstIsCalm:
        def __init__(self, target):
            self.target = target

        def fit(self, X, context):
            assert (context.assets, self.target) == (list("CADB"), "model_v1.2")
            self.covariance_ = np.diag([1.0, 2, 4, 8])

    strategies = {"<new>": {"estimator": FirstIsCalm, "target": "model_v1.2"}}
    result = run(prices[list("CADB")], strategies, window=DAILY)
    np.testing.assert_allclose(15 * wide_weights(result, "<new>").iloc[0], [4, 1, 8, 2])
    assert not any("stands as" in each for each in result.record.metadata.unrecorded)


def test_if_cvxpy_does_better_it_solves_the_whole_study(prices, monkeypatch):
    config = {"window": DAILY, "strategies": {"1/N": "equal_weight", "LW": "ledoit_wolf"}}
    right = backtester.run(config, prices=prices, jobs=1, check_with_cvxpy=True)
    assert "of LW: no weight differed" in right.record.metadata.cvxpy_check
    assert set(right.rebalances["solver"]) == {"none", "direct"}
    monkeypatch.setattr(Variance, "fast", lambda *_: (np.full(4, 0.25), "direct"))
    mended = backtester.run(config, prices=prices, jobs=1, check_with_cvxpy=True)
    assert "cvxpy solved every portfolio" in mended.record.metadata.cvxpy_check
    np.testing.assert_allclose(wide_weights(mended), wide_weights(right), atol=1e-7)


def test_bands_lie_around_the_whole_benchmark(prices):
    """NEW cannot be bought yet, and the data lack GONE.X, but both count for their sector."""
    prices = prices.assign(NEW=prices["A"]["2016-02":] * 2)
    listed = {"A": 0.1, "B": 0.3, "C": 0.2, "D": 0.2, "GONE.X": 0.1}
    lists = pd.DataFrame([listed | {"B": 0.4}, listed | {"NEW": 0.1}], prices.index[[0, 302]])
    sector = pd.Series({"A": "Tech", "NEW": "Tech", "GONE-X": "Tech", "B": "Other"})
    data = {"benchmark_weights": lists.fillna(0), "characteristics": {"sector": sector}}
    portfolio = {"groups": {"members": "sector", "max_active_weight": 0.05}}
    result = run(prices, window=DAILY, data=data, portfolio=portfolio)
    assert prices.index[302] == pd.Timestamp("2016-02-29")
    band = (
        result.record.exposures.set_index("date").loc["2016-02-29"].query("limit == 'group Tech'")
    )
    np.testing.assert_allclose(band[["low", "high"]], [[0.25, 0.35]])
    assert result.rebalances.set_index("date")["outside_benchmark"]["2016-02-29"] == pytest.approx(
        0.2
    )


def test_factors_that_do_not_line_up_stop_only_what_reads_them(prices):
    factors = prices[["A"]].resample("ME").last().pct_change()[1:].set_axis(["F"], axis=1)
    config = {
        "window": DAILY | {"length": 250},
        "rebalance": "yearly",
        "data": {"factors": factors},
    }
    assert len(run(prices, {"DCC": "dcc_nl"}, **config).weights)
    with pytest.raises(backtester.InputError, match="do not line up"):
        run(prices, {"F": "factor_model"}, **config)


def test_a_waiting_order_that_is_replaced_is_never_filled(prices):
    prices.loc["2015-06-30":"2015-07-06", "B"] = np.nan
    dates = ["2015-01-30", "2015-06-30", "2015-07-07"]
    table = pd.DataFrame({"date": dates, "asset": list("ABA"), "weight": 1})
    result = run(prices, {"W": {"weights": table}}, window=DAILY)
    np.testing.assert_allclose(result.rebalances["turnover"], [1, 1, 1])


@pytest.mark.parametrize(
    ("dated", "traded"),
    [
        ("2017-03-01", "2017-02-28"),
        ("2017-01-03", "2016-12-31"),
        ("2017-04-03", "2017-03-31"),
        ("2017-03-15", "2017-03-31"),
        ("2017-04-28", "2017-04-30"),
    ],
)
def test_on_monthly_data_weights_of_a_months_first_weekday_are_held_through_it(dated, traded):
    table = pd.DataFrame({"date": ["2015-01-31", dated], "asset": list("AB"), "weight": 1})
    result = run(random_prices(40, 3, "ME"), {"W": {"weights": table}}, window={"length": 12})
    assert result.weights.set_index("asset")["date"]["B"] == pd.Timestamp(traded)


def test_a_strategys_own_risk_budgets_do_not_change_how_it_is_judged():
    tilted = {"estimator": "sample", "portfolio": {"risk_budgets": {"A": 0.8}}}
    result = run(
        random_prices(400, 4, "B"),
        {"Even": "sample", "Tilted": tilted},
        portfolio={"objective": "risk_parity"},
        window={"frequency": "daily", "length": 120},
    )
    assert result.summary.loc["Tilted", "loss"] == pytest.approx(0.8 - 0.25, abs=0.08)


@pytest.mark.parametrize(
    ("portfolio", "message"),
    [
        ({"objective": lambda covariance: 1}, r"function of \(covariance, context\)"),
        ({"objective": "risk_parity", "bounds": {"A": [-0.2, -0.1]}}, "A forces a short sale"),
        ({"objective": lambda covariance, context: {"A": 1, "Typo": 1}}, "It named Typo"),
    ],
)
def test_a_slip_in_the_objective_is_named(portfolio, message):
    with pytest.raises(backtester.BacktesterError, match=message):
        run(random_prices(), portfolio=portfolio)


def test_the_verdict_says_when_the_portfolio_was_often_not_the_one_asked_for():
    prices = random_prices()
    assert (
        "well below target_volatility" in run(prices, portfolio={"target_volatility": 0.5}).verdict
    )
    assert "target_volatility" not in run(prices, portfolio={"target_volatility": 0.02}).verdict
    falling = prices.mul(0.98 ** np.arange(len(prices)), axis=0)
    assert (
        "no best portfolio at up to 100%" in run(falling, portfolio={"objective": "sharpe"}).verdict
    )


def test_limits_that_conflict_on_every_date_suggest_no_later_start():
    groups = {"members": {"G": ["A", "B"], "H": ["C", "D", "E"]}, "max_weight": 0.4}
    with pytest.raises(backtester.InputError, match="group") as refusal:
        run(random_prices(), portfolio={"groups": groups})
    assert "start later" not in str(refusal.value)


def test_fixed_weights_may_be_highly_leveraged():
    fixed = {"LW": {"weights": {"A": 3, "B": -2}}}
    result = run(random_prices(), fixed, portfolio={"min_weight": None, "max_leverage": 5})
    assert set(result.weights["weight"]) == {3, -2}

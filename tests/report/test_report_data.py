from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from backtester.analysis import history, portfolios
from backtester.analysis.report_data import ReportData
from backtester.analysis.returns import ReturnPanel
from tests.analysis.records import SHARPE, judged, market_returns, record_of, with_metadata

DAYS = pd.to_datetime(["2004-12-31", "2005-01-31"])


def data_of(**tables):
    return ReportData(record_of(market_returns({"A": 1}, (15,)), **tables))


def candidates(grid, variances):
    variances = np.array(variances, dtype=float)
    return pd.DataFrame(
        {
            "date": DAYS.repeat(len(grid)),
            "strategy": "A",
            "alpha": grid * 2,
            "variance": variances.ravel(),
            "chosen": (variances == np.nanmin(variances, axis=1, keepdims=True)).ravel(),
            "skipped": "",
        }
    )


def fits(**columns):
    usual = {
        "date": DAYS,
        "strategy": "A",
        "turnover": 1,
        "cost": 0,
        "singular": False,
        "assets": 2,
    }
    return pd.DataFrame(usual | columns)


def test_a_fall_during_the_recovery_from_a_deeper_one_is_found():
    market = np.array([-0.05, 0.2, -0.3, 0.1, -0.3, 0.2, -0.1, 0.05])
    assert history.worst_falls(market) == [(2, 5), (6, 7), (0, 1)]
    assert history.worst_falls(np.array([0.1, 0, 0.1])) == []


def test_returns_in_the_benchmarks_falls():
    record = record_of({"A": [0.5, 0.1, -0.2, 0.5]}, reference={"benchmark": [0.1, -0.5, -0.5, 1]})
    falls = history.in_worst_falls(ReturnPanel.of(record))
    assert falls.columns.tolist() == ["2005-01-31 to 2005-03-31"]
    assert falls.iloc[:, 0].to_dict() == pytest.approx({"A": -0.12, "Index (benchmark)": -0.75})


def test_years_compound_and_a_partial_one_is_starred():
    record = record_of({"A": [0.01] * 12 + [0.1, -0.1], "Ruined": [-1] + [np.nan] * 13})
    returns = ReturnPanel.of(record)
    assert history.return_by_year(returns).loc["A"].to_dict() == pytest.approx(
        {"2005": 1.01**12 - 1, "2006*": -0.01}
    )
    assert history.return_by_year(returns).loc["Ruined"].tolist() == pytest.approx(
        [-1, np.nan], nan_ok=True
    )
    assert history.risk_by_year(returns).loc["A"].tolist() == pytest.approx([0, (0.02 * 12) ** 0.5])


def test_rolling_volatility_looks_back():
    returns = data_of().returns
    rolled = history.rolling_risk(returns)["A"].to_numpy()
    assert np.isnan(rolled[:4]).all()
    assert rolled[6] == pytest.approx(returns.values[0, 0, 0, 2:7].std(ddof=1) * 12**0.5)


def test_predicted_risk_averages_variances():
    risk = data_of(rebalances=fits(predicted_volatility=[0.1, 0.7])).forecasts
    assert risk.loc["A", "predicted_volatility"] == pytest.approx(0.5)


def test_holdings_count_shorts_and_dates_on_which_an_asset_is_not_held():
    columns = {"date": DAYS.repeat(2), "asset": list("XYXZ"), "weight": [0.5, 0.5, -1, 2]}
    found = data_of(weights=pd.DataFrame(columns).assign(strategy="A"), rebalances=fits())
    assert found.returns.positions["effective"].tolist() == pytest.approx([2, 9 / 5])
    assert list(portfolios.top_holdings(found.returns)["A"].mean().items()) == [
        ("Z", 1),
        ("X", -0.25),
        ("Y", 0.25),
    ]


def test_a_grid_is_put_in_order_and_scored_against_its_best_value():
    found = data_of(validation=candidates([10, 1, 2], [[1, 9, 4], [4, 9, 1]]))
    (tuned,) = found.tuned
    assert tuned.grid == ["1", "2", "10"]
    assert tuned.curve[0.5].tolist() == pytest.approx([2, 0.5, 0.5])
    assert (tuned.at_lowest, tuned.at_highest) == (0, 0.5)


def test_grids_without_an_inside_or_an_order_have_no_edge():
    for grid in ([1, 2], ["a", "b", "c"], [None, 1, 2], [[1], [2], [3]]):
        found = data_of(validation=candidates(grid, [range(1, len(grid) + 1)] * 2))
        assert len(found.tuned[0].grid) == len(grid)
        assert found.cautions() == []


def test_full_shrinkage_and_singular_fits_are_pointed_out():
    singular, shrunk = data_of(rebalances=fits(shrinkage=[0.2, 1], singular=True)).cautions()
    assert singular.startswith("A had a singular covariance at 100%")
    assert shrunk.startswith("A shrank all the way to its target at 50%")


def test_a_benchmark_with_a_hole_stays_out_of_the_tables():
    found = data_of(reference={"benchmark": [np.nan] + [0.01] * 14})
    assert found.benchmark_row.empty
    assert found.cautions()[0].startswith("The benchmark is unknown in 1 period.")


def test_a_periods_weight_is_the_mean_over_the_windows_of_all_draws():
    rows = {"draw": [0, 1], "strategy": "A", "period": DAYS[0], "windows": [1, 3], "weight": [1, 0]}
    record = record_of(market_returns({"A": 1}, (2, 15)), row_weights=pd.DataFrame(rows))
    assert ReportData(record).period_weights["A"]["weight"].tolist() == [0.25]


def test_an_estimators_own_figure_is_set_against_volatility_at_its_windows_frequency():
    """Days that undo each other make a month look calm, and a right daily figure look wrong."""
    noise = 0.01 * np.random.default_rng(0).standard_normal(1001)
    record = record_of({"Days": np.diff(noise), "Months": np.diff(noise)}, "daily")
    days = record.books["Days"]
    months = ((1 + days).resample("ME").prod() - 1)[:-1]
    monthly = record.metadata.strategies["Months"].model_copy(
        update={"window_frequency": "monthly"}
    )
    record = with_metadata(record, strategies=record.metadata.strategies | {"Months": monthly})
    record = replace(record, rebalances=record.rebalances.assign(predicted_volatility=0.2))
    for frequency in ("daily", "monthly"):
        found = ReportData(judged(record, frequency=frequency)).forecasts["at_window"]
        assert found["Days"] == pytest.approx(days.std() * 252**0.5)
        assert found["Months"] == pytest.approx(months.std() * 12**0.5, rel=0.02)
        assert found["Months"] < found["Days"] / 3


def test_a_daily_figure_has_nothing_to_stand_against_in_monthly_books():
    record = record_of(
        {"A": [0.1, 0.2, 0]}, window=(252, "daily"), rebalances=fits(predicted_volatility=0.1)
    )
    assert ReportData(record).forecasts["at_window"].isna().all()


def test_forecasts_are_judged_date_by_date():
    table = fits(forecast_volatility=[0.1, 0.4], realized_volatility=[0.1 * 7**0.5, 0.4])
    found = data_of(rebalances=table).forecasts
    assert found.loc["A", "realized_over_forecast"] == pytest.approx(2)


def test_the_latest_holdings_are_the_last_targets_with_their_forecast():
    columns = {"date": DAYS.repeat(2), "asset": list("XYXZ"), "weight": [0.5, 0.5, -1, 2]}
    weights, table = pd.DataFrame(columns).assign(strategy="A"), fits(forecast_volatility=[1, 0.2])
    found = portfolios.latest_holdings(data_of(weights=weights, rebalances=table).returns)
    assert found.to_numpy().tolist() == [[DAYS[1], "Z", 2, 0.2], [DAYS[1], "X", -1, 0.2]]


def test_how_near_each_limit_came_to_binding():
    rows = [
        (DAYS[0], "group G", 0.22, 0.2, 0.4),
        (DAYS[1], "group G", 0.35, 0.1, 0.4),
        (DAYS[0], "max_weight", 0.1 + 1e-9, np.nan, 0.1),
        (DAYS[1], "max_weight", 0.13, np.nan, 0.1),
    ]
    table = pd.DataFrame(rows, columns=["date", "limit", "value", "low", "high"])
    found = portfolios.limits(data_of(exposures=table.assign(strategy="A")).returns).loc["A"]
    columns = ["least_room", "binding", "broken", "value", "low"]
    assert found.index.tolist() == ["max_weight", "group G"]
    assert found.loc["group G", columns].tolist() == pytest.approx([0.02, 0, 0, 0.35, 0.1])
    assert found.loc["max_weight", columns[:3]].tolist() == pytest.approx([-0.03, 0.5, 0.5])


def test_a_negative_validation_loss_is_compared_by_its_difference():
    record = record_of({"A": [0.1, 0.2]}, validation=candidates([1, 2, 3], [[-1, -0.5, 0.25]] * 2))
    (tuned,) = ReportData(with_metadata(record, objective=SHARPE)).tuned
    assert tuned.curve[0.5].tolist() == [0, 0.5, 1.25]


def test_the_benchmarks_row_is_that_of_a_strategy_that_holds_it():
    returns = market_returns({"A": 1}, (300,))
    record = record_of(returns, "daily", reference={"benchmark": returns["A"], "risk_free": 1e-4})
    found = ReportData(judged(record, frequency="monthly"))
    row = found.benchmark_row.loc["Index (benchmark)"]
    assert {"sharpe", "cvar"} <= set(row.index)
    assert row.tolist() == pytest.approx(found.summary.loc["A", row.index].tolist())

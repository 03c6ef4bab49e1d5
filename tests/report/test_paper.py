from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest

from backtester.analysis import comparisons
from backtester.engine.record import TRACKING_ERROR
from backtester.errors import InputError
from backtester.report import latex, table
from tests.analysis.records import judged, market_returns, record_of, with_metadata

PERIODS = {"A & B": (date(2007, 1, 1), date(2008, 12, 31))}
RETURNS = market_returns({"Base": 1, "Near": 1.001, "Far": 1.5})


def test_the_figures_are_those_of_the_returns_and_weights():
    record = record_of({"A": RETURNS["Base"]})
    held = [
        record.weights.assign(asset=a, weight=w) for a, w in (("X", 0.7), ("Y", 0.6), ("Z", -0.3))
    ]
    row = table(replace(record, weights=pd.concat(held))).loc["A"]
    mean, risk = 12 * RETURNS["Base"].mean(), 12**0.5 * RETURNS["Base"].std(ddof=1)
    assert row.iloc[:6].tolist() == pytest.approx([mean, risk, mean / risk, 0.1, 1.6, 1 / 3])


def test_a_tracking_study_has_active_figures():
    record = record_of({"A": RETURNS["Far"]}, reference={"benchmark": RETURNS["Base"]})
    row, active = (
        table(with_metadata(record, objective=TRACKING_ERROR)).loc["A"],
        RETURNS["Far"] - RETURNS["Base"],
    )
    assert row["active_return"] == pytest.approx(12 * active.mean())
    assert row["tracking_error"] == pytest.approx(12**0.5 * active.std(ddof=1))


@pytest.mark.parametrize("test", ["typical_month", "hac"])
def test_stars_are_against_versus_and_a_dagger_marks_the_best_set(test):
    record = judged(record_of(RETURNS), versus="Base", test=test)
    found, pairs = table(record), comparisons(record).set_index(["strategy", "versus"])
    assert found.loc["Far", "p_value"] == pairs.loc[("Base", "Far"), "p_value"]
    assert found["stars"].tolist() == ["", "", "***"]
    assert found["in_best_set"].tolist() == [True, True, False]
    rows = {line.partition(" &")[0]: line for line in latex(record).splitlines()}
    assert r"\rlap{$^{{*}{*}{*}}$}" in rows["Far"]
    assert r"\rlap{$^{\dagger}$}" in rows["Near"]


def test_without_versus_there_are_no_stars():
    assert "{*}" not in latex(record_of(RETURNS))


def test_panels_by_setting_and_period():
    returns = market_returns({"A": 1, "B": 2}, (2, 120))
    swept = {f"window.length={n}": {"window.length": n} for n in (72, 36)}
    record = judged(record_of(returns, settings=swept), periods=PERIODS)
    every, by_period = table(record), table(record, "period")
    assert every.index.droplevel("strategy").unique().tolist() == [
        (f"length = {n}", period) for n in (72, 36) for period in ("Whole study", "A & B")
    ]
    assert by_period.loc[("length = 36", "A & B", "B"), "annual_volatility"] == pytest.approx(
        np.std(returns["B"][1, 24:48], ddof=1) * 12**0.5
    )
    pd.testing.assert_frame_equal(table(record, "setting"), every.xs("Whole study", level="period"))
    assert r"\textit{length = 72: A \& B}" in latex(record)


@pytest.mark.parametrize(
    ("by", "cause"),
    [("setting", "no sweep"), ("period", "evaluation.periods"), ("year", "'period'")],
)
def test_panels_that_do_not_exist_are_refused(by, cause):
    with pytest.raises(InputError, match=cause):
        table(record_of(RETURNS), by)

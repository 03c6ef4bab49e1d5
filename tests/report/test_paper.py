from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest

from backtester.analysis import comparisons
from backtester.config.evaluation import Evaluation, TableSettings
from backtester.engine.record import TRACKING_ERROR
from backtester.errors import InputError
from backtester.report import check_table
from backtester.study.result import Result
from tests.analysis.records import (
    SHARPE,
    judged,
    market_returns,
    record_of,
    under_parity,
    with_metadata,
)

PERIODS = {"A & B": (date(2007, 1, 1), date(2008, 12, 31))}
RETURNS = market_returns({"Base": 1, "Near": 1.001, "Far": 1.5})


def table(record, *by, **options):
    return Result(record).table(*by, **options)


def latex(record, *by, **options):
    return Result(record).latex(*by, **options)


def row_of(label, text):
    return next(line for line in text.splitlines() if line.startswith(f"{label} &")).split(" & ")


def swept():
    settings = {f"window.length={n}": {"window.length": n} for n in (72, 36)}
    returns = market_returns({"A": 1, "B": 2}, (2, 120))
    return judged(record_of(returns, settings=settings), periods=PERIODS)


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
    tested = 1 / pairs.loc[("Base", "Far"), "tested"]
    assert row_of("Far", latex(record))[3] == f"{tested:.3f}" + r"\rlap{$^{{*}{*}{*}}$}"
    assert row_of("Near", latex(record))[2].endswith(r"\rlap{$^{\dagger}$}")
    assert "dagger" not in latex(record, best_set=False)


def test_without_versus_there_are_no_stars():
    assert "{*}" not in latex(record_of(RETURNS))


def test_a_swept_fraction_is_named_by_six_digits():
    caps = {f"portfolio.max_weight={cap}": {"portfolio.max_weight": cap} for cap in (1 / 12, 1.0)}
    found = table(record_of(market_returns({"A": 1, "B": 2}, (2, 120)), settings=caps))
    assert found.index.unique("setting").tolist() == ["Max weight = 0.0833333", "Max weight = 1.0"]


def test_panels_by_setting_and_period():
    returns = market_returns({"A": 1, "B": 2}, (2, 120))
    record = swept()
    every, by_period = table(record), table(record, "period")
    assert every.index.droplevel("strategy").unique().tolist() == [
        (f"Window = {n}", period) for n in (72, 36) for period in ("Whole study", "A & B")
    ]
    assert by_period.loc[("Window = 36", "A & B", "B"), "annual_volatility"] == pytest.approx(
        np.std(returns["B"][1, 24:48], ddof=1) * 12**0.5
    )
    pd.testing.assert_frame_equal(table(record, "setting"), every.xs("Whole study", level="period"))
    assert r"\textit{Window = 72: A \& B}" in latex(record)


@pytest.mark.parametrize(
    ("by", "cause"),
    [("period", "evaluation.periods"), ("year", "'period'")],
)
def test_panels_that_do_not_exist_are_refused(by, cause):
    with pytest.raises(InputError, match=cause):
        table(record_of(RETURNS), by)


def test_chosen_columns_with_settings_or_periods_across():
    record, columns = swept(), ["cvar", "annual_volatility"]
    long = table(record, columns=columns)
    assert list(long) == columns
    for level in ("setting", "period"):
        wide = table(record, columns=columns, across=level)
        assert list(wide) == [(name, c) for name in long.index.unique(level) for c in columns]
        for name in long.index.unique(level):
            pd.testing.assert_frame_equal(wide[name], long.xs(name, level=level))
    chosen = judged(record, table=TableSettings(columns=columns, across="period"))
    pd.testing.assert_frame_equal(table(chosen), wide)
    assert list(Result(chosen).between(2006).table()) == columns


def test_the_best_set_can_be_a_column():
    assert row_of("Far", latex(record_of(RETURNS), columns=["in_best_set"]))[1] == r"no \\"


def test_bold_is_the_best_survivor_of_each_panel_and_column():
    record = record_of({"Calm": [0.0, 0.01] * 3, "Rich": [0.1, 0.3] * 3, "Gone": [-1.0] * 6})
    text = latex(record, columns=["annual_return", "loss", "gross_leverage"], bold=True)
    bold = {label: ["textbf" in c for c in row_of(label, text)[1:]] for label in record.books}
    assert bold == {"Calm": [0, 1, 0], "Rich": [1, 0, 0], "Gone": [0, 0, 0]}
    assert latex(swept(), across="setting", bold=True).count("textbf") == 4


def test_sharpe_ratios_have_their_own_stars():
    record = judged(record_of({"A": RETURNS["Base"], "B": RETURNS["Near"] + 0.02}), versus="A")
    assert table(record, columns=["sharpe"])["sharpe_stars"].tolist() == ["", "**"]
    assert "{*}{*}" in row_of("B", latex(record, columns=["sharpe"]))[1]
    found = table(with_metadata(record, objective=SHARPE))
    assert found.loc["B", "tested"] == pytest.approx(found["sharpe"].diff()["B"])


def test_another_loss_stands_beside_its_tested_ratio():
    record = under_parity(record_of(RETURNS), {"Base": 0.4, "Near": 0.2, "Far": 0.1})
    text = latex(judged(record, versus="Base"), best_set=False)
    assert row_of("Strategy", text)[3:5] == ["Risk gap", "Ratio"]
    assert [cell[:5] for cell in row_of("Far", text)[3:5]] == ["0.100", "0.250"]


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ({"columns": ["sortine"]}, "Did you mean 'sortino'"),
        ({"columns": ["beta"]}, "data.benchmark"),
        ({"columns": []}, "empty"),
        ({"across": "setting"}, "no sweep"),
        ({"across": "year"}, "'period'"),
    ],
)
def test_a_table_that_cannot_be_made_is_refused_also_before_the_run(options, remedy):
    with pytest.raises(InputError, match=remedy):
        table(record_of(RETURNS), **options)
    with pytest.raises(InputError, match=remedy):
        check_table(Evaluation(table=options), swept=False, benchmark=False)


def test_by_setting_without_a_sweep_is_the_whole_study():
    record = record_of(RETURNS)
    pd.testing.assert_frame_equal(table(judged(record, periods=PERIODS), "setting"), table(record))
    assert latex(record, "setting") == latex(record)


def test_one_column_needs_no_list():
    assert list(table(record_of(RETURNS), columns="sortino")) == ["sortino"]


def test_the_loss_under_sharpe_is_minus_the_ratio_and_latex_shows_the_ratio():
    record = with_metadata(record_of(RETURNS), objective=SHARPE)
    found = table(record, columns=["loss", "sharpe"])
    assert found["loss"].tolist() == (-found["sharpe"]).tolist()
    options = {"bold": True, "best_set": False}
    assert latex(record, columns="loss", **options) == latex(record, columns="sharpe", **options)


def test_a_panel_too_short_to_test_has_no_dagger():
    record = judged(record_of(RETURNS), periods={"Short": (date(2008, 1, 1), date(2008, 6, 30))})
    whole, short = latex(record).split(r"\textit{Short}")
    assert r"\rlap{$^{\dagger}$}" in whole
    assert "rlap" not in short
    assert "could not be tested" in short
    assert "dagger" not in latex(record, "period")


@pytest.mark.parametrize("is_ruined", [False, True])
def test_there_is_no_ratio_to_a_riskless_or_ruined_strategy(is_ruined):
    base = np.r_[RETURNS["Base"][:-1], -1] if is_ruined else 0 * RETURNS["Base"]
    text = latex(judged(record_of(RETURNS | {"Base": base}), versus="Base"), columns=["loss"])
    assert "n/a" in row_of("Far", text)[-1]
    assert "*" not in "".join(row_of("Far", text))
    assert "Differs from" not in text
    assert ("all wealth was lost: Base." in text) == is_ruined

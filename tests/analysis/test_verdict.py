import numpy as np
import pytest

from backtester.analysis import comparisons, sharpe_test, summarize, variance_test, verdict
from tests.analysis import garch
from tests.analysis.records import market_returns, record_of

SWEEP = {f"n={n}": {"n": n} for n in (1, 2, 3)}


def text(returns, **options):
    return " ".join(verdict(record_of(returns, **options)))


def test_pairs_are_the_two_series_tests_corrected_for_their_number():
    returns = market_returns({"Wild": 1.5, "Calm": 1, "Close": 1.04})
    table = comparisons(record_of(returns)).set_index(["strategy", "versus"])
    assert table.index.tolist() == [("Calm", "Close"), ("Calm", "Wild"), ("Close", "Wild")]
    row, two = table.loc["Calm", "Close"], (returns["Calm"], returns["Close"])
    risk, sharpe = variance_test(*two), sharpe_test(*two, periods_per_year=12)
    assert [row["volatility_ratio"], row["p_value"]] == pytest.approx([risk.estimate, risk.p_value])
    assert row["corrected_p_value"] == pytest.approx(3 * risk.p_value)
    assert row["ratio_low"] < risk.low < risk.high < row["ratio_high"]
    assert [row["sharpe_difference"], row["sharpe_p_value"]] == pytest.approx(sharpe[::3])


def test_the_verdict_names_the_winner_its_margin_and_its_equals():
    returns = market_returns({"Wild": 2, "Calm": 1, "Close": 1.02})
    headline, beaten, close, _ = verdict(record_of(returns))
    volatility = {label: values.std(ddof=1) * 12**0.5 for label, values in returns.items()}
    assert headline == f"Calm had the least risk: a volatility of {volatility['Calm']:.2%} a year."
    assert beaten.startswith("Its lead over Wild is more than chance")
    assert f"{1 - volatility['Calm'] / volatility['Wild']:.1%} less volatile than Wild" in beaten
    assert close.startswith("It cannot be told apart from Close.")


def test_picking_the_best_of_twelve_equals_rarely_finds_a_winner():
    studies = 0.01 * garch.shared(np.random.default_rng(0), 150, 12, 120, 0.9)
    claims = [
        "Its lead" in text(dict(zip("ABCDEFGHIJKL", study, strict=True))) for study in studies
    ]
    assert np.mean(claims) <= 0.05


def test_repeating_a_draw_adds_no_evidence():
    once = market_returns({"A": 1, "B": 1.02})
    repeated = {label: np.tile(values, (50, 1)) for label, values in once.items()}
    one, many = (comparisons(record_of(each)).select_dtypes("number") for each in (once, repeated))
    assert many.to_numpy() == pytest.approx(one.to_numpy())


def test_with_draws_the_ratio_is_that_of_the_summary():
    record = record_of(market_returns({"A": 1, "B": 1.3}, (5, 60), noise=1))
    volatility = summarize(record)["annual_volatility"]
    assert comparisons(record)["volatility_ratio"].item() == pytest.approx(
        volatility["A"] / volatility["B"]
    )


def test_a_sweep_is_corrected_for_its_settings():
    table = comparisons(record_of(market_returns({"A": 1, "B": 1.1}, (3, 120)), settings=SWEEP))
    assert table["setting"].tolist() == ["all settings", *SWEEP]
    assert (table["corrected_p_value"] / table["p_value"]).tolist() == pytest.approx([1, 3, 3, 3])


@pytest.mark.parametrize(
    ("scales", "noise", "finding"),
    [
        ([1, 1, 1], 0.1, "it cannot be told apart from the others"),
        ([1.5, 1, 1], 0.1, "it beats n=1."),
        ([1, 1, 1], 0, "The settings made no difference to A."),
    ],
)
def test_settings_are_compared_too(scales, noise, finding):
    returns = market_returns({"A": 1}, (3, 120), noise)["A"] * np.c_[scales]
    assert finding in text({"A": returns}, settings=SWEEP)


@pytest.mark.parametrize("noise", [0, 1e-11])
def test_one_strategy_under_two_names(noise):
    returns = market_returns({"A": 1})["A"]
    record = record_of({"A": returns, "B": returns * (1 + noise)})
    assert verdict(record)[1:] == ["There is no difference between it and B."]
    row = comparisons(record).iloc[0]
    assert row.notna().all()
    assert row[["p_value", "corrected_p_value", "sharpe_p_value"]].tolist() == [1, 1, 1]


def test_a_ruined_strategy_never_wins():
    returns = {"Ruined": [-0.99, -1] + [np.nan] * 8, "Wild": [0.5, -0.3] * 5}
    record = record_of(returns)
    assert summarize(record)["annual_volatility"].idxmin() == "Ruined"
    assert verdict(record)[0].startswith("Wild had")
    assert verdict(record)[-1] == "Ruined lost all its wealth, so it is not ranked."
    assert comparisons(record).empty


@pytest.mark.parametrize(
    ("returns", "finding"),
    [
        ({"A": [0.1, -1]}, "No strategy survived"),
        ({"A": [0.1], "B": [0.2]}, "only one return"),
        ({"A": [0.1, 0.2, 0], "B": [0.2, 0.5, 0]}, "3 returns are too few"),
        ({"A": [0.1, 0.2] * 9}, "no other strategy"),
        ({"A": [0.1, 0.2] * 9, "Cash": [0.01] * 18}, "100.0% less volatile than A"),
        ({"A": [0.0] * 18, "B": [0.0] * 18}, "no difference"),
        ({"A": [[0.1, -1], [0.1, 0.1]], "B": [[0, 1], [0, 1]]}, "in 1 of 2 runs"),
    ],
)
def test_degenerate_studies_get_a_plain_answer(returns, finding):
    assert finding in text(returns)
    assert "nan" not in text(returns)

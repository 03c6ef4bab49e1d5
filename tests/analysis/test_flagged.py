from dataclasses import replace

import numpy as np
import pandas as pd

from backtester.analysis import flagged
from backtester.analysis.returns import ReturnPanel
from backtester.config.evaluation import Evaluation
from tests.analysis.records import market_returns, record_of

COLUMNS = ["date", "strategy", "asset", "kind", "weight", "contribution"]


def sentences(record):
    return flagged.sentences(ReturnPanel.of(record))


def holding(record, *rows, **keys):
    table = pd.DataFrame(rows, columns=COLUMNS).assign(**keys)
    return replace(record, flagged=table.astype({"date": record.rebalances["date"].dtype}))


def annual(returns, periods=12):
    return f"{np.std(returns, ddof=1) * np.sqrt(periods):.2%}"


def with_a_bad_print(size, frequency="monthly", shape=(120,), settings=None):
    clean = market_returns({"Calm": 1, "Wild": 1.1}, shape)
    spoilt = clean["Calm"].copy()
    spoilt.reshape(-1, shape[-1])[-1, 30] += size
    return clean, record_of(clean | {"Calm": spoilt}, frequency, settings)


def test_a_move_that_decides_the_ranking_is_named_with_the_figures_without_it():
    clean, record = with_a_bad_print(0.4)
    said = sentences(holding(record, ("2007-07-31", "Calm", "ZQA", "spike", 0.1, 0.4)))
    assert said[0] == (
        "Without 1 move that the audit flags (ZQA +400% on 2007-07-31), the volatility of Calm "
        f"would be {annual(clean['Calm'])}, not {annual(record.books['Calm'])}, "
        "and Calm would lead."
    )


def test_nothing_is_said_of_what_does_not_matter():
    _, record = with_a_bad_print(0.001)
    assert sentences(record) == []
    move = ("2007-07-31", "Calm", "ZQA", "extreme", 0.002, 0.001)
    pin = ("2004-12-31", "Calm", "ZQB", "pinned", 0.01, np.nan)
    assert sentences(holding(record, move, pin)) == []


def test_the_figures_are_at_the_frequency_that_is_judged():
    clean, record = with_a_bad_print(0.4, "daily", (520,))
    metadata = record.metadata.model_copy(update={"evaluation": Evaluation(frequency="monthly")})
    move = (record.books.index[30], "Calm", "ZQA", "spike", 0.1, 0.4)
    months = (1 + pd.Series(clean["Calm"], record.books.index)).resample("ME").prod() - 1
    said = sentences(holding(replace(record, metadata=metadata), move))
    assert f"would be {annual(months)}, not" in said[0]


def test_a_sweep_names_its_setting_and_averages_its_draws():
    settings = {"small": {"universe.size": 10}, "large": {"universe.size": 20}}
    clean, record = with_a_bad_print(0.4, shape=(2, 3, 120), settings=settings)
    move = ("2007-07-31", "Calm", "ZQA", "spike", 0.1, 0.4)
    said = sentences(holding(record, move, setting="large", draw=2))
    mended = clean["Calm"][1].std(axis=1, ddof=1).mean() * 12**0.5
    assert f"Calm with Universe size = 20 would be {mended:.2%}, not" in said[0]


def test_weight_in_pinned_stocks_is_told_but_none_is_named_as_a_target():
    record = record_of(market_returns({"Lucky": 0.9, "Plain": 1}))
    [said] = sentences(holding(record, ("2004-12-31", "Lucky", "DEAL", "pinned", 0.2, None)))
    assert said.startswith("On 2004-12-31, Lucky held 20% in stocks")
    assert "DEAL" not in said

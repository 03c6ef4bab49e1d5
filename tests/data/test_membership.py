import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from backtester.data.membership import SP500, outdated, spells_of
from tests.data.helpers import market_of, walk


def test_the_index_has_about_500_members_from_1996():
    spells = spells_of("sp500")
    for day in np.arange("1996-01-02", "2026-07-01", 200, "datetime64[D]"):
        assert 485 <= sum(spell.start <= day <= spell.end for spell in spells) <= 508


@pytest.mark.parametrize(
    ("ticker", "first", "last"),
    [
        ("LEH", "1998-01-12", "2008-09-16"),
        ("YHOO", "1999-12-08", "2017-06-16"),
        ("AABA", "1999-12-08", "2017-06-16"),
        ("SYMC", "2003-03-31", "2026-06-30"),
        ("GEN", "2003-03-31", "2026-06-30"),
        ("HOOD", "2025-09-22", "2026-06-30"),
    ],
)
def test_a_company_is_found_under_any_of_its_tickers(ticker, first, last):
    market = market_of(walk(7956, [ticker], "1996-01-02") + 1, membership="sp500")
    assert market.dates[market.members[:, 0]][[0, -1]].strftime("%F").tolist() == [first, last]


def test_only_data_past_the_last_change_get_a_notice():
    assert not outdated("sp500", pd.Timestamp("2026-06-01"))
    assert not outdated(Path("members.csv"), pd.Timestamp("2026-12-31"))
    assert "ends on 2026-06-29" in outdated("sp500", pd.Timestamp("2026-12-31"))[0]


def test_the_script_builds_the_bundled_file(shared):
    script = runpy.run_path(str(Path(__file__).parents[2] / "data" / "build_members.py"))
    built = script["members"](shared / "data/evaluation/sp500_membership.csv")
    assert built.to_csv(index=False, lineterminator="\n") == SP500.read_text()

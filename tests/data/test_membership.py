import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from backtester.io.membership import SP500, outdated, spells_of
from tests.data.helpers import market_of, walk


def test_the_index_has_about_500_members_from_2005():
    spells = spells_of("sp500")
    for day in np.arange("2004-12-30", "2026-07-01", 200, "datetime64[D]"):
        assert 485 <= sum(spell.start <= day <= spell.end for spell in spells) <= 508


@pytest.mark.parametrize(
    ("ticker", "first", "last"),
    [
        ("LEH", "2004-12-30", "2008-09-12"),
        ("YHOO", "2004-12-30", "2017-06-16"),
        ("AABA", "2004-12-30", "2017-06-16"),
        ("SYMC", "2004-12-30", "2026-06-30"),
        ("GEN", "2004-12-30", "2026-06-30"),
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


def test_the_script_builds_the_bundled_file():
    script = runpy.run_path(str(Path(__file__).parents[2] / "data" / "build_members.py"))
    assert script["members"]().to_csv(index=False, lineterminator="\n") == SP500.read_text()


def test_the_members_are_those_that_pitindex_gives(monkeypatch):
    monkeypatch.setenv("PITINDEX_STALE_DAYS", "0")
    import pitindex

    spells = spells_of("sp500")
    assert min(spell.start for spell in spells) == np.datetime64("2004-12-30")
    for day in np.arange("2005-01-10", "2026-07-01", 500, "datetime64[D]"):
        theirs = set(pitindex.get_constituents(str(day))["ticker"])
        ours = [spell for spell in spells if spell.start <= day <= spell.end]
        assert len(ours) == len(theirs)
        assert all(theirs.intersection(spell.tickers) for spell in ours)


def test_the_public_file_of_earlier_years_reads_as_it_comes(shared):
    prices = walk(7956, ["LEH", "LEHMQ", "AABA"], "1996-01-02") + 1
    market = market_of(prices, membership=shared / "data/evaluation/sp500_membership.csv")
    stay = market.dates[market.members[:, market.assets.index("AABA")]]
    assert stay[[0, -1]].strftime("%F").tolist() == ["1999-12-08", "2017-06-19"]

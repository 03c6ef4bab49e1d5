import shutil
import subprocess
import sys
from dataclasses import replace
from datetime import date
from pathlib import Path

import curl_cffi.requests
import numpy as np
import pandas as pd
import pytest
import requests
import yfinance
from yfinance.data import YfData

from backtester.data.benchmark import Spell
from backtester.errors import InputError
from backtester.io import DataSettings, load_market, membership, read_returns
from backtester.io.yahoo import client as yahoo
from backtester.io.yahoo import downloads
from tests.data.fake_yahoo import FakeYahoo
from tests.data.helpers import assert_same, walk, write

TICKERS = ["ZQA", "ZQB", "ZQC", "ZQD", "ZQE"]
PRICES = walk(70, TICKERS)


@pytest.fixture
def waits(monkeypatch):
    waited = []
    monkeypatch.setattr(yahoo, "sleep", waited.append)
    return waited


@pytest.fixture
def server(monkeypatch, tmp_path_factory, waits):
    def no_network(*_, **__):
        pytest.fail("a request left the in-memory transport")

    monkeypatch.setattr(curl_cffi.requests.Session, "request", no_network)
    monkeypatch.setattr(requests.adapters.HTTPAdapter, "send", no_network)
    yfinance.set_tz_cache_location(str(tmp_path_factory.mktemp("zones")))
    YfData.cache_get.cache_clear()
    server = FakeYahoo()
    server.prices = dict(PRICES.items())
    return server


@pytest.fixture
def load(server, tmp_path):
    def load(symbols=TICKERS, *, refresh=False, membership=None, tickers=None, **keys):
        settings = DataSettings(yahoo=symbols, downloads=tmp_path, **keys)
        return load_market(
            settings,
            refresh=refresh,
            membership=membership,
            tickers=tickers,
            session=server.session,
        )

    return load


def test_adjusted_closes_up_to_and_including_the_end(load):
    market = load([" zqa ", *TICKERS], end="2024-03-15")
    assert_same(pd.DataFrame(market.values, market.dates, market.assets), PRICES[:"2024-03-15"])
    assert "downloaded on" in market.source
    assert yfinance.config.debug.hide_exceptions


def test_a_transport_set_in_yfinance_itself_is_used(server, tmp_path):
    YfData(session=server.session)
    assert_same(
        read_returns(yahoo="ZQA, ZQB", downloads=tmp_path), PRICES[["ZQA", "ZQB"]].pct_change()[1:]
    )


def test_a_rate_limit_stops_the_run_and_a_rerun_fetches_only_the_rest(load, server, waits):
    server.troubles = dict.fromkeys(["ZQB", "ZQD"], (429, "Too Many Requests"))
    with pytest.raises(InputError, match=r"failed for ZQB, ZQD \(rate limit"):
        load()
    assert waits == [0, 1, 4, 15]
    server.troubles, server.asked = {}, []
    assert load().assets == tuple(TICKERS)
    assert set(server.asked) == {"ZQB", "ZQD"}


def test_a_passing_rate_limit_is_waited_out(load, server, monkeypatch):
    server.troubles = {"ZQB": (429, "")}
    monkeypatch.setattr(yahoo, "sleep", lambda seconds: seconds and server.troubles.clear())
    assert load().assets == tuple(TICKERS)


def test_no_connection_is_not_called_a_delisting(load, server, tmp_path):
    server.offline = True
    with pytest.raises(InputError, match=r"ZQA, ZQB, ZQC, ZQD, ZQE \(no connection"):
        load()
    assert not list(tmp_path.iterdir())


def test_a_maintenance_page_is_not_called_a_delisting(load, server):
    server.troubles = {"ZQA": (200, "<html>Will be right back</html>")}
    with pytest.raises(InputError, match=r"ZQA \(Yahoo is down"):
        load()


@pytest.mark.parametrize("zone_is_known", [False, True])
@pytest.mark.parametrize(
    "trouble",
    [
        (500, {"chart": {"result": None, "error": {"code": "Oops", "description": "Sorry"}}}),
        (401, {"finance": {"result": None, "error": {"code": "Unauthorized"}}}),
    ],
)
def test_a_failing_server_does_not_drop_a_former_member(
    load, server, tmp_path, trouble, zone_is_known
):
    spells = write(tmp_path, "ticker,start_date,end_date\nZQA,,\nZQB,,2024-02-15\n")
    if zone_is_known:
        load(["ZQB"])
        downloads.path_of(tmp_path, "ZQB").unlink()
    server.troubles = {"ZQB": trouble}
    with pytest.raises(InputError, match=r"ZQB \(Yahoo is down"):
        load(["ZQA", "ZQB"], membership=spells)
    server.troubles = {}
    assert load(["ZQA", "ZQB"], membership=spells).assets == ("ZQA", "ZQB")


def test_share_classes_are_suggested_and_exchanges_left_alone(load, server):
    server.prices |= {"BRK-B": PRICES["ZQA"], "VOD.L": PRICES["ZQB"]}
    with pytest.raises(InputError, match=r"for BRK\.B \(unknown ticker\).*dash: BRK-B"):
        load(["BRK.B", "VOD.L"])
    market = load(["BRK-B", "VOD.L"])
    assert market.assets == ("BRK-B", "VOD.L")
    assert any("GBp, USD" in each for each in market.limits)


def test_a_rerun_is_offline_and_identical_until_refreshed(load, server):
    server.noise = 1e-5
    first = load().fingerprint()
    server.offline = True
    assert load().fingerprint() == first
    with pytest.raises(InputError, match="no connection"):
        load(refresh=True)
    assert load().fingerprint() == first
    server.offline = False
    assert load(refresh=True).fingerprint() != first


def test_a_refresh_replaces_the_whole_history(load, server):
    server.prices["ZQA"] = PRICES["ZQA"][:40]
    load(["ZQA"])
    server.prices["ZQA"] = PRICES["ZQA"] / 2
    np.testing.assert_allclose(load(["ZQA"], refresh=True).values[:, 0], PRICES["ZQA"] / 2)


def test_a_refresh_keeps_the_history_of_a_former_member_that_yahoo_dropped(load, server, tmp_path):
    spells = write(tmp_path, "ticker,start_date,end_date\nZQA,,\nZQB,,2024-02-15\n")
    first = load(["ZQA", "ZQB"], membership=spells).fingerprint()
    del server.prices["ZQB"]
    YfData.cache_get.cache_clear()
    assert load(["ZQA", "ZQB"], membership=spells, refresh=True).fingerprint() == first


LATER = walk(75, TICKERS)["ZQA"]


@pytest.mark.parametrize(
    ("answer", "rows"),
    [
        (LATER[-1:], 70),
        (LATER[69:70], 70),
        (LATER[:30], 70),
        (LATER[60:] / 2, 75),
        (LATER.drop(LATER.index[10]), 75),
        (LATER.mask(LATER.index == LATER.index[10], -1), 75),
        (LATER.mask(LATER.index < LATER.index[10], LATER * 100), 75),
        (walk(75, seed=1)["A"], 70),
    ],
    ids=["one new row", "last row", "head", "tail", "hole", "negative", "pence", "another company"],
)
def test_a_refresh_never_shortens_or_spoils_a_history(load, server, tmp_path, answer, rows):
    load(["ZQA"])
    server.prices["ZQA"] = answer
    YfData.cache_get.cache_clear()
    market = load(["ZQA"], refresh=True)
    assert any("history for ZQA, so the stored one is kept" in each for each in market.notices)
    np.testing.assert_allclose(market.values[:, 0], LATER[:rows])
    np.testing.assert_allclose(downloads.load(tmp_path, "ZQA").closes, LATER[:rows])


def test_an_older_download_does_not_look_like_a_delisting(load, tmp_path):
    load()
    stored = downloads.load(tmp_path, "ZQA")
    older = replace(
        stored, day=PRICES.index[40].date(), days=stored.days[:40], closes=stored.closes[:40]
    )
    downloads.save(tmp_path, older)
    market = load()
    np.testing.assert_allclose(market.values, PRICES[:40])
    assert "--refresh" in market.notices[0]


def test_todays_unfinished_bar_is_left_out(load, server):
    today = pd.Timestamp.now("America/New_York").tz_localize(None).normalize()
    server.prices["ZQA"] = PRICES["ZQA"].set_axis(pd.date_range(end=today, periods=70))
    assert load(["ZQA"]).dates[-1] == today - pd.Timedelta(days=1)


def test_an_impossible_price_names_its_cell(load, server):
    server.prices["ZQA"] = PRICES["ZQA"].mask(PRICES.index == "2024-01-05", -0.5)
    with pytest.raises(InputError, match=r"ZQA on 2024-01-05 is -0\.5"):
        load()


@pytest.mark.parametrize(
    "damage", [lambda old: b"", lambda old: old[:-30], lambda old: old[:700] + b"x" * 8 + old[708:]]
)
def test_a_damaged_download_is_made_again(load, server, tmp_path, damage):
    first = load().fingerprint()
    path = downloads.path_of(tmp_path, "ZQB")
    path.write_bytes(damage(path.read_bytes()))
    server.asked = []
    assert load().fingerprint() == first
    assert set(server.asked) == {"ZQB"}


def test_the_first_format_still_opens_and_a_later_one_is_kept(load, server, tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).with_name("stored"), tmp_path, dirs_exist_ok=True)
    server.offline = True
    assert load(["ZQA"]).values[:, 0].tolist() == [50.0, 50.5, 49.75]
    assert downloads.load(tmp_path, "ZQA").day == date(2024, 3, 7)
    monkeypatch.setattr(downloads, "FORMAT_VERSION", 0)
    with pytest.raises(InputError, match="later backtester"):
        load(["ZQA"])


def test_a_ticker_is_never_a_path(load, server, tmp_path):
    with pytest.raises(InputError, match="cannot be a Yahoo ticker"):
        load(["../x"])
    assert not server.asked
    assert downloads.path_of(tmp_path, "../../x").parent == tmp_path


def test_only_former_members_may_be_missing(load, server, tmp_path):
    spells = (
        "ticker,start_date,end_date\nZQA,2020-01-15,\nOLD,2020-01-15,2024-02-15\nNEW,2024-02-15,\n"
    )
    members = write(tmp_path, spells)
    with pytest.raises(InputError, match=r"for NEW \(unknown"):
        load(["ZQA", "OLD", "NEW"], membership=members)
    server.offline = True
    market = load(["ZQA", "OLD"], membership=members)
    assert any("no prices for 1 of the 2 tickers" in each for each in market.notices)


def test_the_sp500_is_fetched_under_todays_tickers(load, server):
    server.prices = dict(walk(70, ["BRK-B", "META"], start="2020-01-02").items())
    market = load("sp500", start=2020, end=2020, tickers=["BRK.B", "META"])
    assert market.assets == ("BRK-B", "META")
    assert market.members.all()


def test_a_member_taken_over_since_the_list_was_made_is_counted(load, server, monkeypatch):
    spells = [
        Spell((ticker,), membership.EVER, membership.FOREVER) for ticker in ("ZQA", "ZQB", "GONE")
    ]
    monkeypatch.setattr(membership, "_sp500", lambda: spells)
    market = load("sp500")
    assert market.assets == ("ZQA", "ZQB")
    assert any("1 of the 3 tickers" in each and "GONE" in each for each in market.notices)


def test_benchmark_and_rate_from_yahoo(load, server):
    server.prices["^IRX"] = pd.Series(3.65, PRICES.index)
    market = load(["ZQA"], benchmark="ZQB", risk_free="^IRX")
    np.testing.assert_allclose(market.benchmark, PRICES["ZQB"].pct_change())
    np.testing.assert_allclose(
        market.risk_free[1:5], (1 - 0.0365 * 91 / 360) ** (-np.array([1, 1, 1, 3]) / 91) - 1
    )


def test_yfinance_is_imported_only_when_needed():
    code = "import sys, backtester.data; sys.exit('yfinance' in sys.modules)"
    assert (
        subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[2]).returncode == 0
    )

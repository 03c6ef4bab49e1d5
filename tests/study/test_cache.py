import importlib
import sqlite3
import sys
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import backtester
from backtester.estimators import LedoitWolf
from backtester.study.storage import TABLES
from backtester.tasks import cache
from tests.markets import ragged_prices, random_prices

TUNED = {"estimator": "tyler", "tune": {"strength": [0.1, 0.5]}}
STRATEGIES = {
    "LW": "ledoit_wolf",
    "1/N": "equal_weight",
    "Pooled": TUNED | {"tuning": "pooled"},
    "Capped": {"estimator": "mrcd", "portfolio": {"max_turnover": 0.2, "cost_aversion": 1}},
}
CONFIG = {"window": {"length": 20}, "costs": {"trade_bps": 5}, "strategies": STRATEGIES}
MINE = """
import numpy as np
from helper import POWER

class Mine:
    recursive = {recursive}

    def fit(self, X, context):
        with open(__file__ + ".fits", "a") as log:
            log.write(".")
        self.age = context.previous.age + 1 if context.previous else 1
        self.covariance_ = np.diag((self.age + np.arange(X.shape[1])) ** POWER)
"""


@pytest.fixture
def fits(monkeypatch):
    made, estimate = [], LedoitWolf.estimate
    monkeypatch.setattr(LedoitWolf, "estimate", lambda *given: made.append(1) or estimate(*given))
    return made


def assert_same(ours, theirs):
    for name in TABLES:
        tables = (getattr(each.record, name) for each in (ours, theirs))
        pd.testing.assert_frame_equal(*tables, check_exact=True)


@pytest.mark.parametrize(
    ("change", "refits"),
    [
        ({}, False),
        ({"costs": {"trade_bps": 50}, "execution_lag": 1}, False),
        ({"strategies": STRATEGIES | {"Sample": "sample"}}, False),
        ({"portfolio": {"max_weight": 0.3}}, True),
        ({"window": {"length": 20, "returns": "log"}}, True),
        ({"universe": {"tickers": list("ABCDE")}}, True),
    ],
)
def test_a_warm_cache_gives_the_numbers_of_a_fresh_run(tmp_path, fits, change, refits):
    prices = ragged_prices()
    backtester.run(CONFIG, prices=prices, cache=tmp_path)
    fits.clear()
    warm = backtester.run(CONFIG | change, prices=prices, cache=tmp_path)
    assert bool(fits) == refits
    assert_same(warm, backtester.run(CONFIG | change, prices=prices))


@pytest.mark.parametrize("kind", ["prices", "returns"])
def test_only_windows_with_new_or_changed_rows_are_fitted_again(tmp_path, fits, kind):
    table = random_prices(81) if kind == "prices" else random_prices(81).pct_change()[1:]
    config = {"window": {"length": 20}, "rebalance": 1, "strategies": {"LW": "ledoit_wolf"}}
    backtester.run(config, **{kind: table[:-4]}, cache=tmp_path)
    fits.clear()
    table.iloc[30, 2] *= 1.01
    warm = backtester.run(config, **{kind: table}, cache=tmp_path)
    assert len(fits) == 4 + (21 if kind == "prices" else 20)
    assert_same(warm, backtester.run(config, **{kind: table}))


def write_study(folder, power, entry="", recursive=False, rows=60):
    folder.mkdir(exist_ok=True)
    (folder / "mine.py").write_text(MINE.format(recursive=recursive))
    (folder / "helper.py").write_text(f"POWER = {power:+.1f}")
    random_prices(80)[:rows].to_csv(folder / "prices.csv")
    strategies = f"strategies: {{M: {{estimator: 'mine:Mine', {entry}}}}}"
    (folder / "s.yaml").write_text(
        f"data: {{prices: prices.csv}}\nwindow: {{length: 20}}\n{strategies}"
    )
    (folder / "mine.py.fits").write_text("")
    return folder / "s.yaml"


def largest(result):
    return result.weights.groupby("asset")["weight"].sum().idxmax()


def test_two_studies_in_one_process_each_run_their_own_module(tmp_path, monkeypatch):
    first, second = write_study(tmp_path / "us", 1), write_study(tmp_path / "eu", -1)
    monkeypatch.syspath_prepend(first.parent)
    assert [largest(backtester.run(each)) for each in (first, second, first)] == ["A", "E", "A"]
    assert sys.modules["mine"].POWER == 1


@pytest.mark.parametrize(("entry", "kept"), [("", False), ("cache: true", True)])
def test_outside_code_is_cached_only_on_request_and_until_it_is_edited(tmp_path, entry, kept):
    backtester.run(write_study(tmp_path, 1, entry), cache=tmp_path / "cache")
    backtester.run(write_study(tmp_path, 1, entry), cache=tmp_path / "cache")
    assert (not (tmp_path / "mine.py.fits").read_text()) == kept
    assert (
        largest(backtester.run(write_study(tmp_path, -1, entry), cache=tmp_path / "cache")) == "E"
    )


def test_a_cached_recursive_estimator_regains_its_state(tmp_path):
    backtester.run(write_study(tmp_path, 1, "cache: true", True), cache=tmp_path / "cache")
    longer = write_study(tmp_path, 1, "cache: true", True, rows=80)
    assert_same(backtester.run(longer, cache=tmp_path / "cache"), backtester.run(longer))


def test_a_damaged_cache_changes_nothing(tmp_path, caplog):
    prices, file = random_prices(60), tmp_path / "fits.sqlite"
    fresh = backtester.run(CONFIG, prices=prices, cache=tmp_path)
    with closing(sqlite3.connect(file)) as store, store:
        for key, value in store.execute("SELECT key, value FROM results").fetchall():
            store.execute(
                "UPDATE results SET value = ? WHERE key = ?", (value.replace(b"1", b"2"), key)
            )
    assert_same(backtester.run(CONFIG, prices=prices, cache=tmp_path), fresh)
    file.write_bytes(b"not a database" * 100)
    assert_same(backtester.run(CONFIG, prices=prices, cache=tmp_path), fresh)
    assert "cannot be used" in caplog.text


def test_the_cache_keeps_to_its_size_by_dropping_what_was_used_longest_ago(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 300_000)
    store, keys = cache.Cache.inside(tmp_path), [bytes([number]) for number in range(100)]
    for key in keys:
        with store.running(""):
            store.put(key, np.full(2000, 0.125), b"", None)
            store.save()
            store.get(keys[0])
            store.close()
    assert (tmp_path / "fits.sqlite").stat().st_size <= 300_000
    assert [store.get(keys[n]) is not None for n in (0, 1, 99)] == [True, False, True]
    store.close()


def test_a_module_that_was_edited_but_not_reloaded_does_not_poison_the_cache(tmp_path, monkeypatch):
    source = "import numpy as np\nPOWER = {}\nclass Tilted:\n    def fit(self, X):\n"
    source += "        self.covariance_ = np.diag(np.arange(1.0, 6) ** POWER)\n"
    (tmp_path / "tilted.py").write_text(source.format("1"))
    monkeypatch.syspath_prepend(tmp_path)
    module = importlib.import_module("tilted")
    (tmp_path / "tilted.py").write_text(source.format("-1"))

    def favourite():
        config = {"strategies": {"T": {"estimator": module.Tilted, "cache": True}}}
        return largest(backtester.run(config, prices=random_prices(), cache=tmp_path / "cache"))

    assert favourite() == "A"
    importlib.reload(module)
    assert favourite() == "E"

import importlib
import itertools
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


@pytest.fixture(autouse=True)
def no_other_tests_modules(monkeypatch, tmp_path_factory):
    """A loaded file that is newer than this process would keep outside code out of the cache."""
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__")).startswith(str(tmp_path_factory.getbasetemp())):
            monkeypatch.delitem(sys.modules, name)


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
    prices, file = random_prices(60), tmp_path / "portfolios.sqlite"
    fresh = backtester.run(CONFIG, prices=prices, cache=tmp_path)
    with closing(sqlite3.connect(file)) as store, store:
        for key, value in store.execute("SELECT key, value FROM results").fetchall():
            store.execute(
                "UPDATE results SET value = ? WHERE key = ?", (value.replace(b"1", b"2"), key)
            )
    assert_same(backtester.run(CONFIG, prices=prices, cache=tmp_path), fresh)
    file.write_bytes(b"not a database" * 100)
    assert_same(backtester.run(CONFIG, prices=prices, cache=tmp_path), fresh)
    assert caplog.text.count("cannot be used") == 1


def test_a_cache_that_fails_midway_or_has_no_folder_stops_nothing(tmp_path, monkeypatch, caplog):
    prices, connect, calls = random_prices(60), cache._connect, itertools.count()

    def full_after_a_while(file):
        if next(calls) > 3:
            raise sqlite3.OperationalError("database or disk is full")
        return connect(file)

    fresh = backtester.run(CONFIG, prices=prices)
    (tmp_path / "file").touch()
    assert_same(backtester.run(CONFIG, prices=prices, cache=tmp_path / "file"), fresh)
    monkeypatch.setattr(cache, "_connect", full_after_a_while)
    assert_same(backtester.run(CONFIG, prices=prices, cache=tmp_path, jobs=1), fresh)
    assert caplog.text.count("cannot be used") == 2


@pytest.mark.parametrize("entry", ["", "cache: true"])
@pytest.mark.parametrize("home", ["study", "elsewhere"])
def test_an_edit_to_a_module_that_fit_imports_counts(tmp_path, monkeypatch, entry, home):
    config = write_study(tmp_path / "study", 0, entry)
    lazy = MINE.replace("from helper import POWER", "").replace(
        "        self.age =", "        from lazy import POWER\n        self.age ="
    )
    (config.parent / "mine.py").write_text(lazy.format(recursive=False))
    (tmp_path / home).mkdir(exist_ok=True)
    monkeypatch.syspath_prepend(tmp_path / home)
    for power, favourite in ("+1.0", "A"), ("-1.0", "E"), ("+1.0", "A"):
        (tmp_path / home / "lazy.py").write_text(f"POWER = {power}")
        assert largest(backtester.run(config, cache=tmp_path / "cache", jobs=1)) == favourite


def test_an_interrupted_run_keeps_nothing_of_outside_code(tmp_path):
    class Interrupted:
        fits = 0

        def fit(self, X):
            Interrupted.fits += 1
            if Interrupted.fits == 5:
                raise KeyboardInterrupt
            self.covariance_ = np.diag(np.arange(1.0, 6) ** float((tmp_path / "power").read_text()))

    config = {"window": {"length": 20}, "strategies": {"I": Interrupted}}
    (tmp_path / "power").write_text("1")
    with pytest.raises(KeyboardInterrupt):
        backtester.run(config, prices=random_prices(80), cache=tmp_path, jobs=1)
    with closing(sqlite3.connect(tmp_path / "portfolios.sqlite")) as store:
        assert store.execute("SELECT count(*) FROM results").fetchall() == [(0,)]


def test_the_cache_keeps_to_its_size_by_dropping_what_was_used_longest_ago(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 300_000)
    store, keys = cache.Cache.inside(tmp_path), [bytes([number]) for number in range(100)]
    for key in keys:
        store.put(key, np.full(2000, 0.125))
        store.save()
        store.get(keys[0])
        store.close()
        store.trim()
    assert (tmp_path / "portfolios.sqlite").stat().st_size <= 300_000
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
    del sys.modules["tilted"]

import contextlib
import json
from pathlib import Path

import jsonschema
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from backtester.config.loader import read_document
from backtester.config.schema import study_schema
from backtester.config.study import StudySettings, each_setting
from backtester.errors import InputError

CONFIGS = Path(__file__).parents[2] / "configs"
BASE = "data: {sample: sp500}\nstrategies:\n  S: {estimator: sample}\n"


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("config") / "study.yaml"

    def load(content, *assignments):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        document = read_document(path, assignments)
        base = document.validate(StudySettings)
        each_setting(document, base)
        return base

    return load


def test_tickers_and_labels_stay_as_typed(load):
    study = load(
        BASE + "  0.50: sample\nuniverse: {tickers: [ON, NO, 0700, 7203, TRUE, NULL, 1E3]}"
    )
    assert study.universe.tickers == ["ON", "NO", "0700", "7203", "TRUE", "NULL", "1E3"]
    assert list(study.strategies) == ["S", "0.50"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_as_windows_saves_it(load, encoding):
    assert load((BASE + "name: Zürich\n").replace("\n", "\r\n").encode(encoding)).name == "Zürich"


def test_anchors_and_merges(load):
    study = load(BASE + "  A: &a {estimator: tyler, strength: 1e-1}\n  B: {<<: *a, strength: .5}")
    assert [study.strategies[label].estimator.strength for label in "AB"] == [0.1, 0.5]


def test_assignments(load):
    study = load(
        BASE + "  v1.5: mrcd",
        "sweep.costs.trade_bps=[0, 5]",
        "window.length=60",
        "strategies.v1.5.subset=0.9",
        "portfolio.min_weight=null",
        "universe.tickers=[ON, B]",
    )
    assert study.window.length == 60
    assert study.sweep == {"costs.trade_bps": [0, 5]}
    with pytest.raises(InputError, match="that key is swept"):
        load(BASE + "sweep: {rebalance: [1, 2]}", "rebalance=3")
    assert study.strategies["v1.5"].estimator.subset == 0.9
    assert study.portfolio.min_weight is None
    assert study.universe.tickers == ["ON", "B"]


def test_a_strategy_inherits_counts_of_rows_only_at_the_same_frequency(load):
    own = "  D: {estimator: sample, window: {frequency: daily}}\n"
    study = load(BASE + own + "window: {length: 60, validation: 10, returns: log}")
    windows = [each.window.resolve("daily", study.window) for each in study.strategies.values()]
    assert [window[:4] for window in windows] == [
        ("weekly", 60, 10, "log"),
        ("daily", 252, 63, "log"),
    ]


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(12))


@pytest.mark.parametrize(
    ("addition", "message"),
    [
        ("windows: {}", r"study.yaml, line 4: windows: unknown key. Did you mean 'window'\?"),
        ("window:\n  lenght: 3", "line 5: window.lenght: .*'length'"),
        ("window: {length: many}", "window.length: 'many' is not valid. Give a valid integer"),
        ("data: {}", "line 4: 'data' already stands on line 1"),
        ("  S: {estimator: tyler}", "line 4: 'S' already stands on line 3"),
        ("portfolio: {max_weight: 5%}", "Write 5% as 0.05"),
        ("portfolio: {max_weight: 5}", "Write 5% as 0.05"),
        ("portfolio: {constraints: ['os:sep']}", "portfolio.constraints"),
        ("portfolio: {groups: {members: {A: x}, bounds: {y: [0, 1]}}}", "no such group"),
        ("rebalance: daily", "'weekly', 'monthly', 'quarterly' or 'yearly', or a valid integer"),
        ("  T: {estimator: tylor}", "line 4: strategies.T.estimator: .*'tyler'"),
        ("  T: {estimator: tyler, tuned: {}}", "strategies.T.tuned: .*'tune'"),
        ("  T: {estimator: tyler, alpha: auto}", "write tune: {alpha: auto}"),
        ("  T: {estimator: tyler, alpha: 1, tune: {alpha: auto}}", "both set and tuned"),
        ("  T: {estimator: tyler, tune: {alpha: [1, -1]}}", "strategies.T.tune.alpha"),
        ("  T: {estimator: sample, tune: {alpha: auto}}", "no grid"),
        ("  T: {estimator: tyler, tuning: pooled}", "nothing to tune"),
        ("  T: {estimator: 'no_such:Thing'}", "cannot import"),
        ("  T: {estimator: 'sklearn.covariance:OAS', colour: red}", "refuses the parameters"),
        ("  T:", "strategies.T.estimator: this key is required"),
        ("  date: sample", "already a column"),
        ("name: !!python/object/apply:os.getcwd []", "not supported"),
        ("window:\n\tlength: 3", "line 5: not valid YAML.*spaces"),
        ("sweep: {window.lenght: [3]}", "Did you mean 'length'"),
        ("sweep: {data.end: [2005]}", "all settings share data"),
        ("sweep: {strategies.X.estimator: [sample]}", "labels"),
        (f"sweep: {{window.length: {list(range(201))}}}", "at most 200"),
        (f"  T: {{estimator: tyler, tune: {{alpha: {list(range(1001))}}}}}", "1 to 1,000"),
        ("universe: {draws: {count: 10001, size: 5}}", "10000"),
        (BOMB, "expands to over"),
        ("name: &a [*a]", "nests over 30"),
        ("name: " + "[" * 5000, "nests over 30"),
        ("#" * 10**6, "over 1 MB"),
    ],
    ids=lambda text: text[:40],
)
def test_faults_are_named_with_their_place(load, addition, message):
    with pytest.raises(InputError, match=message):
        load(BASE + addition)


@pytest.mark.parametrize("content", [b"", b"just text", b"\x89PNG\r\n\x1a\n\0\0", b"name: Z\xfcri"])
def test_files_that_are_not_configs(load, content):
    with pytest.raises(InputError, match=r"study\.yaml"):
        load(content)


@settings(max_examples=150)
@given(st.integers(0, 500), st.integers(0, 30), st.binary(max_size=4) | st.text(":-[]{}&*!,'\n 5"))
def test_damaged_text_raises_only_our_error(load, at, cut, inserted):
    content = (CONFIGS / "sp500_monthly.yaml").read_bytes()[130:]
    inserted = inserted.encode() if isinstance(inserted, str) else inserted
    with contextlib.suppress(InputError):
        assert load(content[:at] + inserted + content[at + cut :]).strategies


def schema_keys(node):
    if isinstance(node, dict):
        yield from node.get("properties", ())
    for child in node.values() if isinstance(node, dict) else node:
        if isinstance(child, dict | list):
            yield from schema_keys(child)


WORDS = st.sampled_from(sorted({*schema_keys(study_schema()), "auto", "tyler", "blend", "x.csv"}))
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=5,
)
BLOCKS = ["", "data.", "window.", "portfolio.", "portfolio.groups.", "sweep.", "strategies.S."]


@settings(max_examples=400)
@given(
    st.sampled_from(["tyler", "cauchy", "mrcd", "time_varying"]),
    st.sampled_from([*BLOCKS, "strategies.S.tune.", "universe."]),
    WORDS,
    VALUES,
)
def test_any_value_at_any_key_raises_only_our_error(load, estimator, block, key, value):
    with contextlib.suppress(InputError):
        study = load(BASE.replace("sample}", estimator + "}"), f"{block}{key}={json.dumps(value)}")
        assert study.model_dump(mode="json")


def test_the_shipped_schema_is_current_and_tells_good_from_bad():
    shipped = json.loads((CONFIGS / "study.schema.json").read_text())
    assert set(schema_keys(shipped)) == set(schema_keys(study_schema())), "run: make schema"
    for path in set(CONFIGS.glob("*.yaml")) - set(CONFIGS.glob("simulate*")):
        jsonschema.validate(read_document(path).values, shipped)
    for fault in ("  T: {estimator: tyler, subset: 0.5}", "  T: tylor", "window: {lenght: 3}"):
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(yaml.safe_load(BASE + fault), shipped)

import json
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest
from sklearn.covariance import ShrunkCovariance

from backtester.errors import InputError
from backtester.estimators import MRCD, Blend, Context, Estimator, LedoitWolf, Sample, TimeVarying
from backtester.estimators.entries import placeholders
from backtester.estimators.registry import AnyEstimator, build, describe, unrecorded
from backtester.estimators.scikit_learn import SklearnCovariance
from tests.markets import random_returns

X = pd.DataFrame(random_returns(40, 3), pd.bdate_range("2020", periods=40), ["KO", "PG", "GE"])
FACTORS = X.mean(axis=1).to_frame("market")


class Counter:
    recursive = True

    def __init__(self, step=1, window=None):
        self.step, self.window = step, window

    def fit(self, X, context):
        self.count = self.step + (context.previous.count if context.previous else 0)
        self.covariance_ = np.cov(X.T)
        self.info_ = {"count": self.count, "first": context.assets[0], "half_life": 3}
        if context.factors is not None:
            self.info_["factor"] = context.factors.iloc[0, 0]
            context.factors.iloc[:] = 0
        context.assets.reverse()


class Forgetful:
    def __init__(self, half_life=10):
        self.decay = 0.5 ** (1 / half_life)

    def fit(self, X, **others):
        assert not others
        self.covariance_ = self.decay * np.cov(X.T)


class Subclass(Estimator):
    recursive = True
    window: int | None = 5
    base: AnyEstimator = Sample()

    def estimate(self, data):
        data.context.assets.reverse()
        return replace(self.base.estimate(data), state=(data.context.previous or 0) + 1)


def rebuilt(estimator):
    return build(json.loads(json.dumps(describe(estimator), allow_nan=False)))


def test_each_part_of_a_blend_has_its_own_context_and_its_own_past():
    blend = Blend(estimators=[Subclass(), Counter(1), TimeVarying(base=Counter(10)), Counter(100)])
    assert (blend.is_recursive, blend.uses_context, blend.is_outside) == (True, True, True)
    context = Context(factors=FACTORS.copy())
    for _ in range(3):
        fit = blend.fit(X, context)
        context = replace(context, previous=fit.state)
    assert fit.state[0] == 3
    for part, count in {"Counter_2": 3, "time_varying": 30, "Counter_4": 300}.items():
        assert fit.info[f"{part}.count"] == count
        assert fit.info[f"{part}.first"] == "KO"
        assert fit.info[f"{part}.factor"] == FACTORS.iloc[0, 0]
    assert fit.info["time_varying.base.half_life"] == 3
    assert context.factors.equals(FACTORS)


def test_context_goes_only_to_a_fit_that_names_it():
    estimator = build(Forgetful)
    assert (estimator.uses_context, estimator.is_recursive) == (False, False)
    assert estimator.fit(X).state is None
    assert not TimeVarying().uses_context
    assert not TimeVarying().is_outside


def test_factors_are_put_on_the_dates_of_a_dataframe():
    fit = build(Counter).fit(X[5:], Context(factors=FACTORS))
    assert fit.info["factor"] == FACTORS.iloc[5, 0]


def test_a_blend_keeps_the_diagnostics_of_its_parts():
    rows = X.assign(GE=np.where(np.arange(40) < 30, 0, X["GE"]))
    robust, blend = MRCD().fit(rows), Blend(estimators=["mrcd", "ledoit_wolf"]).fit(rows)
    assert blend.info["mrcd.rho"] == robust.info["rho"]
    assert blend.info["zero_scale"] == [2]
    np.testing.assert_array_equal(blend.row_weights == 0, robust.row_weights == 0)


def test_a_bug_in_a_fit_rises_as_it_is():
    class Buggy:
        def fit(self, X):
            return 1 / 0

    with pytest.raises(ZeroDivisionError):
        build(Buggy).fit(X)


def test_a_bug_in_a_module_is_shown_with_its_line(tmp_path, monkeypatch):
    (tmp_path / "faulty.py").write_text("x = 1\nimport not_installed_anywhere\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(InputError, match=r"faulty\.py, line 2"):
        build("faulty:Mine")
    with pytest.raises(InputError, match="Install its package"):
        build("not_installed_anywhere:Mine")


@pytest.mark.parametrize("labels", [X.columns, None])
def test_a_labelled_covariance_is_read_by_its_labels(labels):
    class Sorted:
        def fit(self, X):
            self.covariance_ = pd.DataFrame(X, columns=labels).iloc[:, ::-1].cov()

    np.testing.assert_allclose(build(Sorted).fit(X).covariance, X.cov())


def test_a_missing_value_is_named_by_ticker_and_date():
    with pytest.raises(InputError, match="PG in the row of 2020-01-02"):
        Sample().fit(X.mask(X.iloc[1, 1] == X))


@pytest.mark.parametrize(
    "make",
    [
        lambda x: Counter(step=x),
        lambda x: Counter(window=np.array([x, 1.0])),
        lambda x: {"estimator": Counter, "step": (x, np.float64(2))},
        lambda x: ShrunkCovariance(shrinkage=x / 10),
        lambda x: SklearnCovariance(TimeVarying(half_life=x, base=LedoitWolf())),
        lambda x: Blend(estimators=[Counter(x), "qis"]),
        lambda x: Subclass(window=None, base=Counter(x)),
    ],
)
def test_a_description_tells_objects_apart_and_builds_them_again(make):
    one, other = build(make(1)), build(make(2))
    assert describe(one) != describe(other)
    assert "window" not in describe(one)
    assert "unrecorded" not in json.dumps(describe(one))
    assert describe(rebuilt(other))["estimator"] == describe(other)["estimator"]
    assert describe(rebuilt(one)) != describe(rebuilt(other))


@pytest.mark.parametrize(
    "make",
    [
        Forgetful,
        lambda x: Counter(window=X * x),
        lambda x: Counter(window=lambda: x),
        lambda x: Counter(window=lambda *, k=x: k),
    ],
)
def test_what_cannot_be_recorded_is_said_and_never_rerun_as_something_else(make):
    one, other = (Blend(estimators=[make(x)]) for x in (1, 2))
    assert describe(one) == describe(Blend(estimators=[make(1)])) != describe(other)
    assert any("cannot state" in sentence for sentence in unrecorded(one))
    with pytest.raises(InputError, match="cannot state in full"):
        rebuilt(one)


def test_a_plain_object_can_be_tuned_unless_it_hides_its_arguments():
    changed = build(Counter(step=5)).replace(window=3).instance()
    assert (changed.step, changed.window) == (5, 3)
    with pytest.raises(InputError, match="Pass the class"):
        build(Forgetful(3)).replace(half_life=4)


def test_a_local_class_is_said_to_be_out_of_reach():
    class Local(Forgetful):
        pass

    assert "top level of a module" in unrecorded(build(Local))[0]
    assert unrecorded(build(ShrunkCovariance())) == unrecorded(TimeVarying()) == []


def test_nested_skfolio_objects_are_stated_tuned_and_recorded():
    moments = pytest.importorskip("skfolio.moments")
    inner = {"half_life": 4, "corr_half_life": 12}
    theirs = moments.DenoiseCovariance(moments.RegimeAdjustedEWCovariance(**inner))
    nested = {"estimator": "skfolio.moments:RegimeAdjustedEWCovariance", **inner, "half_life": 9}
    stated = build(
        {"estimator": "skfolio.moments:DenoiseCovariance", "covariance_estimator": nested}
    )
    stated = stated.replace(**{"covariance_estimator.half_life": 4})
    assert unrecorded(build(theirs)) == unrecorded(stated) == []
    for ours in (stated, rebuilt(stated), rebuilt(build(theirs))):
        np.testing.assert_array_equal(ours.fit(X).covariance, build(theirs).fit(X).covariance)


def test_a_nested_entry_calls_nothing_but_an_estimator():
    with pytest.raises(InputError, match="not a class with a fit method"):
        build({"estimator": Counter, "step": {"estimator": "builtins:print", "end": "called"}})


def test_only_a_value_that_cannot_be_stated_is_a_placeholder():
    values = {"label": "<new>", "tune": {"prior": [X, 1.5, "<DataFrame>"], "day": date.max}}
    assert list(placeholders(values)) == ["<DataFrame>"]
    assert unrecorded(build(Counter(window="<new>"))) == []


def test_factors_are_used_only_where_they_are_read():
    reading = ["factor_model", TimeVarying(base="factor_model"), Counter, Subclass()]
    assert all(build(each).uses_factors for each in reading)
    others = ["dcc_nl", Blend(estimators=["dcc_nl", "qis"]), Forgetful, ShrunkCovariance]
    assert not any(build(each).uses_factors for each in others)


def test_an_estimate_of_a_dataframe_keeps_its_labels():
    fit = Sample().fit(X)
    pd.testing.assert_frame_equal(fit.to_frame(), X.cov())
    pd.testing.assert_frame_equal(fit.correlation, X.corr())
    assert type(Sample().fit(X.to_numpy()).correlation) is np.ndarray
    expected = fit.distances(X.to_numpy())
    np.testing.assert_allclose(fit.distances(X[["GE", "KO", "PG"]].assign(IBM=1.0)), expected)
    np.testing.assert_allclose(fit.distances(X.iloc[3, ::-1]), expected[3])
    with pytest.raises(InputError, match="no column for PG"):
        fit.distances(X.rename(columns={"PG": "IBM"}))

import io
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text

from backtester.errors import InputError
from backtester.report import figure
from backtester.report.canvas import Canvas
from backtester.report.charts import CHARTS
from backtester.report.lettering import fit, margin
from backtester.report.style import styled
from backtester.report.theme import pens
from tests.analysis.records import market_returns, record_of

LONG = "Ledoit-Wolf towards constant correlation, on a daily window of {} days, long only"


def lines(chart):
    return {line.get_label(): line for line in chart.axes[0].lines}


def drawn_texts(chart, monkeypatch):
    """Each text that is drawn, with its box."""
    drawn, draw = [], Text.draw
    monkeypatch.setattr(
        Text, "draw", lambda text, renderer: drawn.append(text) or draw(text, renderer)
    )
    FigureCanvasAgg(chart).draw()
    return [
        (t.get_text(), t.get_window_extent()) for t in drawn if t.get_text() and t.get_visible()
    ]


def test_cumulative_performance_starts_at_one_beside_the_benchmark():
    record = record_of({"A": [-0.1, 0.05]}, reference={"benchmark": [0.1, 0.1]})
    drawn = lines(figure(record, "cumulative"))
    assert drawn["A"].get_ydata() == pytest.approx([1, 0.9, 0.945])
    assert drawn["A"].get_xdata()[0] == np.datetime64("2004-12-31")
    assert drawn["Index (benchmark)"].get_ydata() == pytest.approx([1, 1.1, 1.21])


def test_a_sweep_draws_risk_against_each_key_in_numerical_order():
    settings = {f"{n} {r}": {"n": n, "r": r} for n in ("100", "72") for r in ("log", None)}
    returns = np.c_[[0.01, 0.03, 0.05, 0.07]] * [1, 0, -1] / 12**0.5
    by_n, by_r = figure(record_of({"A": returns}, settings=settings), "sweep").axes
    assert by_n.lines[0].get_xydata() == pytest.approx(np.array([[72, 0.06], [100, 0.02]]))
    assert by_r.lines[0].get_ydata() == pytest.approx([0.03, 0.05])
    assert [label.get_text() for label in by_r.get_xticklabels()] == ["log", "null"]


def test_shrinkage_is_shown_at_each_rebalance_in_the_strategys_own_colour(result):
    label = result.returns.columns[1]
    line = lines(figure(result.record, "regularization"))[label]
    fits = result.rebalances.query("strategy == @label")
    assert line.get_ydata() == pytest.approx(fits.groupby("date")["shrinkage"].median().to_numpy())
    assert line.get_color() == lines(figure(result.record, "cumulative"))[label].get_color()


def test_twelve_strategies_have_twelve_colours():
    assert len({pen.color for pen in pens("ABCDEFGHIJKL").values()}) == 12


@pytest.mark.parametrize("name", CHARTS)
def test_no_text_is_cut_off_or_read_as_mathematics(result, name, monkeypatch):
    chart = figure(result.record, name)
    for text, box in drawn_texts(chart, monkeypatch):
        assert chart.bbox.padded(1).count_contains(box.corners()) == 4, text


@pytest.mark.parametrize("name", ["cumulative", "volatility_ratios", "turnover"])
def test_twelve_long_labels_stay_whole_and_apart(name, monkeypatch):
    labels = [LONG.format(100 + i) for i in range(12)]
    record = record_of(market_returns(dict.fromkeys(labels, 1)))
    texts = drawn_texts(figure(record, name), monkeypatch)
    assert len(set(labels) & {text.replace("\n", " ") for text, _ in texts}) >= 11
    assert not [(a, b) for (a, one), (b, other) in combinations(texts, 2) if one.overlaps(other)]


@given(st.text(max_size=200))
def test_any_label_fits_and_can_be_drawn(label):
    with styled([]):
        assert margin([fit(label, 2)]) <= 2 + margin([])
        Canvas().rows("Title", pd.MultiIndex.from_arrays([[label], [label]]))[0].savefig(
            io.BytesIO(), format="raw", dpi=30
        )


@pytest.mark.parametrize(
    ("name", "cause"), [("wealth", "cumulative"), ("sweep", "nothing to show")]
)
def test_a_chart_that_does_not_exist_is_refused(name, cause):
    with pytest.raises(InputError, match=cause):
        figure(record_of({"A": [0.1, 0.2]}), name)

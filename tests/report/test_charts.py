import io
from datetime import date
from itertools import combinations

import matplotlib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.font_manager import fontManager
from matplotlib.text import Text

from backtester.errors import InputError
from backtester.report.canvas import Canvas
from backtester.report.charts import CHARTS
from backtester.report.lettering import fit, margin
from backtester.report.style import styled
from backtester.report.theme import pens
from backtester.study.result import Result
from tests.analysis.records import judged, market_returns, record_of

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
    drawn = lines(Result(record).figure("cumulative"))
    assert drawn["A"].get_ydata() == pytest.approx([1, 0.9, 0.945])
    assert drawn["A"].get_xdata()[0] == np.datetime64("2004-12-31")
    assert drawn["Index (benchmark)"].get_ydata() == pytest.approx([1, 1.1, 1.21])


def test_a_sweep_draws_each_setting_in_numerical_order_and_no_mean():
    keys = ("window.length", "returns")
    values = [(n, kind) for n in (100, 72) for kind in ("log", None)]
    swept = {str(each): dict(zip(keys, each, strict=True)) for each in values}
    returns = np.c_[[0.01, 0.03, 0.05, 0.07]] * [1, 0, -1] / 12**0.5
    log, none = Result(record_of({"A": returns}, settings=swept)).figure("sweep").axes
    assert log.lines[0].get_xydata() == pytest.approx(np.array([[72, 0.05], [100, 0.01]]))
    assert none.lines[0].get_ydata() == pytest.approx([0.07, 0.03])
    assert (none.get_title("left"), none.get_xlabel()) == ("Returns = none", "Window length")


def test_strategies_that_stay_keep_their_colours(result):
    label = result.returns.columns[2]
    whole = lines(result.figure("cumulative"))
    for name in ("cumulative", "concentration", "sweep"):
        shown = lines(result.figure(name, strategies=[label]))
        assert set(shown) & set(result.returns) == {label}
        assert shown[label].get_color() == whole[label].get_color()


def test_choosing_strategies_only_hides_rows():
    result = Result(record_of(market_returns({"A": 1, "B": 1.1, "C": 1.2, "D": 1.3}, (3, 120))))

    def last_row(name, **options):
        chart = result.figure(name, **options)
        (axes,) = chart.axes
        interval = axes.collections[0].get_segments()[-1][:, 0].tolist()
        return chart.get_suptitle(), axes.texts[-1].get_text(), interval

    for name in ("volatility_ratios", "draws"):
        assert last_row(name, strategies=["C", "D"]) == last_row(name)
    rows = result.figure("volatility_ratios", strategies=["C", "D"]).axes[0].get_yticklabels()
    assert [row.get_text() for row in rows] == ["C", "D"]


def test_a_rolling_chart_of_a_period_uses_the_returns_before_it():
    result = Result(record_of(market_returns({"A": 1})))
    expected = (result.returns["A"].rolling(12).std() * 12**0.5)["2008-01":"2008-06"]
    name, period = "rolling_volatility", ("2008-01", "2008-06")
    for chart in (result.figure(name, period=period), result.between(*period).figure(name)):
        assert lines(chart)["A"].get_ydata() == pytest.approx(expected.to_numpy())


def test_a_notebook_can_show_a_chart_without_pyplot():
    assert (
        Result(record_of({"A": [0.1, 0.2]})).figure("turnover")._repr_png_().startswith(b"\x89PNG")
    )


def test_shrinkage_is_shown_at_each_rebalance_in_the_strategys_own_colour(result):
    label = result.returns.columns[1]
    line = lines(result.figure("regularization"))[label]
    fits = result.rebalances.query("strategy == @label")
    assert line.get_ydata() == pytest.approx(fits.groupby("date")["shrinkage"].median().to_numpy())
    assert line.get_color() == lines(result.figure("cumulative"))[label].get_color()


def test_twelve_strategies_have_twelve_colours():
    assert len({pen.color for pen in pens("ABCDEFGHIJKL").values()}) == 12


@pytest.mark.parametrize("name", CHARTS)
def test_at_a_columns_width_no_text_is_cut_off_or_hidden_or_mathematics(result, name, monkeypatch):
    chart = result.figure(name, size=3.3)
    texts = drawn_texts(chart, monkeypatch)
    assert chart.get_figwidth() == 3.3
    for text, box in texts:
        assert chart.bbox.padded(1).count_contains(box.corners()) == 4, text
    assert not [(a, b) for (a, one), (b, other) in combinations(texts, 2) if one.overlaps(other)]


@pytest.mark.parametrize("name", ["cumulative", "volatility_ratios", "turnover"])
def test_twelve_long_labels_stay_whole_and_apart(name, monkeypatch):
    labels = [LONG.format(100 + i) for i in range(12)]
    record = record_of(market_returns(dict.fromkeys(labels, 1)))
    texts = drawn_texts(Result(record).figure(name), monkeypatch)
    assert len(set(labels) & {text.replace("\n", " ") for text, _ in texts}) >= 11
    assert not [(a, b) for (a, one), (b, other) in combinations(texts, 2) if one.overlaps(other)]


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.text(max_size=200))
def test_any_label_fits_and_can_be_drawn(label):
    with styled(""):
        assert margin([fit(label, 2)]) <= 2 + margin([])
        Canvas([]).rows("Title", pd.MultiIndex.from_arrays([[label], [label]]))[0].savefig(
            io.BytesIO(), format="raw", dpi=30
        )


@pytest.mark.parametrize(
    ("name", "cause"), [("wealth", "cumulative"), ("sweep", "nothing to show")]
)
def test_a_chart_that_does_not_exist_is_refused(name, cause):
    with pytest.raises(InputError, match=cause):
        Result(record_of({"A": [0.1, 0.2]})).figure(name)


def test_wealth_is_drawn_at_the_judged_frequency_and_drawdown_on_every_row():
    record = record_of(market_returns({"A": 1}, (300,)), "daily")
    wealth = (1 + record.books["A"]).cumprod()
    record = judged(record, frequency="monthly")
    drawn = lines(Result(record).figure("cumulative"))["A"].get_ydata()
    assert drawn == pytest.approx([1, *wealth.resample("ME").last()])
    falls = lines(Result(record).figure("drawdown"))["A"].get_ydata()
    assert falls[1:] == pytest.approx((wealth / wealth.cummax().clip(lower=1) - 1).to_numpy())


def test_a_thinned_line_keeps_its_ends_and_extremes():
    record = record_of(market_returns({"A": 1}, (3000,)), "daily")
    whole, thin = (
        lines(Result(record).figure("drawdown", size=s))["A"].get_ydata() for s in (6.4, 3.3)
    )
    assert len(thin) < len(whole) / 5
    assert (thin[0], thin[-1], thin.min()) == (whole[0], whole[-1], whole.min())


def test_a_cross_ends_a_ruined_line():
    axes = Result(record_of({"A": [0.5, -1, np.nan]})).figure("cumulative").axes[0]
    (cross,) = (line for line in axes.lines if line.get_marker() == "x")
    assert cross.get_ydata() == [1.5]


def test_twelve_strategies_differ_without_colour():
    assert len({(pen.linestyle, pen.marker) for pen in pens("ABCDEFGHIJKL").values()}) == 12


@pytest.fixture
def universes():
    returns = np.c_[[0.01, 0.02]] * np.ones(36)
    swept = {f"universe.largest={n}": {"universe.largest": n} for n in (50, 500)}
    periods = {"Late": (date(2007, 1, 1), date(2007, 12, 31))}
    return judged(record_of({"A": returns}, settings=swept), periods=periods)


def test_each_universe_has_its_own_plot(universes):
    plots = Result(universes).figure("cumulative").axes
    assert [axes.get_title("left") for axes in plots] == ["N = 50", "N = 500"]
    assert [axes.lines[0].get_ydata()[-1] for axes in plots] == pytest.approx([1.01**36, 1.02**36])


@pytest.mark.parametrize(
    ("setting", "period"),
    [(500, "Late"), ("N = 500", (2007, "2007-12")), ("universe.largest=500", ["2007", None])],
)
def test_a_setting_a_period_and_a_size(universes, setting, period):
    chart = Result(universes).figure("cumulative", setting=setting, period=period, size=(3.3, 2.2))
    assert lines(chart)["A"].get_ydata() == pytest.approx(1.02 ** np.arange(13))
    assert chart.get_size_inches().tolist() == [3.3, 2.2]


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ({"setting": 51}, "universe.largest=50"),
        ({"strategies": ["B"]}, "some of 'A'"),
        ({"period": "Early"}, "'Late'"),
        ({"period": (1990, 1991)}, "Choose dates between"),
        ({"size": (600, 400)}, "inches"),
        ({"size": "wide"}, "inches"),
        ({"size": (3, 1)}, "larger size"),
        ({"style": "no-such"}, "'current'"),
    ],
)
def test_a_wrong_option_is_refused_with_the_remedy(universes, options, remedy):
    with pytest.raises(InputError, match=remedy):
        Result(universes).figure("cumulative", **options)


def test_the_users_style_is_followed_only_on_request():
    record = record_of({"$A$": [0.1, 0.2]})
    theirs = {"axes.prop_cycle": "cycler(color=['red'])", "font.family": "serif"}
    with matplotlib.rc_context(theirs):
        ours, current = (
            Result(record).figure("cumulative", style=s) for s in ("report", "current")
        )
    for chart in (current, Result(record).figure("cumulative", style=theirs)):
        assert lines(chart)["$A$"].get_color() == "red"
        assert chart.texts[-1].get_family() == ["serif"]
        assert not chart.texts[-1].get_parse_math()
    assert lines(ours)["$A$"].get_color() != "red"


def test_a_style_that_uses_latex_gets_escaped_labels():
    chart = Result(record_of({"5% & $x": [0.1, -0.2]})).figure(
        "drawdown", style={"text.usetex": True}
    )
    assert chart.texts[-1].get_text() == r"5\% \& \$x"
    assert chart.axes[0].yaxis.get_major_formatter()(0.1, 0) == r"10\%"


def test_a_chart_saved_later_embeds_truetype_fonts():
    file = io.BytesIO()
    Result(record_of({"Łódź α": [0.1, 0.2]})).figure("turnover").savefig(file, format="pdf")
    assert file.getvalue().count(b"/FontFile2") == 2
    assert b"/Type3" not in file.getvalue()


@pytest.mark.skipif(
    not any("CJK" in font.name for font in fontManager.ttflist), reason="needs a CJK font"
)
@pytest.mark.filterwarnings("error:Glyph")
def test_labels_get_a_font_that_has_their_characters():
    Result(record_of({"低波动 한국 Фонд": [0.1, 0.2]})).figure("turnover").savefig(io.BytesIO())

"""Empty charts of a given size. Lengths are in inches.

Margins are worked out from the labels beforehand, because a layout engine would draw every chart
once more.
"""

import io
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Any, TypeAlias

import matplotlib
import numpy as np
import pandas as pd
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FixedFormatter, FixedLocator
from matplotlib.transforms import blended_transform_factory

from backtester.errors import InputError
from backtester.report.lettering import LINE, em, fit, height, margin, width
from backtester.report.style import styled
from backtester.report.theme import BENCHMARK, COLOURS, Pen, Style, pens

Drawing: TypeAlias = Callable[["Canvas"], Figure]

EDGE = 0.06
NARROW = 4.5
"""Below this width, labels are 8 points in place of 10."""


class Chart(Figure):
    """A figure that embeds its fonts as its style said, though it be saved outside that style."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.embedding: Any = {key: rcParams[key] for key in ("pdf.fonttype", "ps.fonttype")}

    def savefig(self, *args: Any, **kwargs: Any) -> None:
        with matplotlib.rc_context(self.embedding):
            super().savefig(*args, **kwargs)

    def _repr_png_(self) -> bytes:
        """A notebook shows the figure by this, even before pyplot is imported."""
        self.savefig(file := io.BytesIO(), format="png", dpi=110)
        return file.getvalue()


@dataclass(frozen=True, eq=False)
class Canvas:
    """What all of a study's charts share."""

    labels: Sequence[str]
    """Every strategy's label. Its place in this order gives a strategy its pen."""
    letters: str = ""
    """The user's other text that a chart may show, for which fonts must be found."""
    benchmark: str = ""
    span: pd.DatetimeIndex | None = None
    """The first and the last date on an axis of time."""
    width: float = 6.4
    height: float | None = None
    """If this is None, each chart is as tall as its plots need."""
    palette: Sequence[Any] = COLOURS

    def drawn(self, draw: Drawing, size: Any = None, style: Style = "report") -> Figure:
        sides = (
            list(size) if isinstance(size, tuple | list) else [self.width if size is None else size]
        )
        if len(sides) not in (1, 2) or not all(
            isinstance(x, Real) and 1 <= float(x) <= 50 for x in sides
        ):
            raise InputError(
                f"{size!r} is not a size. Give a width, or (width, height), in inches from 1 to 50."
            )
        width, height, *_ = *sides, None
        with styled(self.text, style, points=8 if width < NARROW else 10):
            theirs = rcParams["axes.prop_cycle"].by_key().get("color", COLOURS)
            palette = COLOURS if style == "report" else theirs
            chart = draw(replace(self, width=width, height=height, palette=palette))
            # Ticks take their style when they are made, which would otherwise be outside this one.
            for axes in chart.axes:
                axes.get_xticklabels(), axes.get_yticklabels()
            return chart

    @property
    def text(self) -> str:
        return "".join([*self.labels, self.letters, self.benchmark])

    def pens(self, shown: Collection[str]) -> dict[str, Pen]:
        every = pens(self.labels, self.palette) | {self.benchmark: BENCHMARK}
        return {label: pen for label, pen in every.items() if label in shown}

    def colour(self, label: str) -> Any:
        return self.pens([label])[label].color

    def plots(
        self,
        title: str,
        names: Sequence[str] = ("",),
        legend: Mapping[str, Pen] | None = None,
        *,
        tall: float = 17,
        left: float = 0,
        right: float = 0,
        xlabel: str = "",
        columns: int = 2,
        share: bool = False,
    ) -> tuple[Figure, list[Axes]]:
        """A chart with a plot for each name, ``tall`` ems high, and the legend below them."""
        unit = em()
        left, right = left or 4.3 * unit, right or 1.1 * unit
        columns = max(min(columns, len(names), int(self.width / (20 * unit))), 1)
        cell, tiers = self.width / columns, -(-len(names) // columns)
        title_scale, heading_scale, label_scale = (
            em(size) / unit for size in ("figure.titlesize", "axes.titlesize", "axes.labelsize")
        )
        title = fit(title, (self.width - 2 * EDGE) / title_scale, 2)
        headings = [fit(name, (cell - 2 * EDGE) / heading_scale) for name in names]
        entries, legend_height = self._legend_layout(list(legend or {}))
        top = EDGE + title_scale * height(title) + unit
        above = heading_scale * max(map(height, headings)) + unit if any(names) else 0
        below = unit * (2.3 + 1.7 * label_scale * bool(xlabel))
        fixed = top + tiers * (above + below) + legend_height + EDGE
        total = self.height or fixed + tiers * tall * unit
        across, up = cell - left - right, (total - fixed) / tiers
        if min(across, up) < unit:
            raise InputError("The labels leave no room for the plot. Give a larger size.")

        chart = Chart(figsize=(self.width, total))
        # The title is larger, not bold: a second font would have to be embedded too.
        chart.suptitle(title, x=EDGE / self.width, y=1 - EDGE / total, ha="left")
        plots: list[Axes] = []
        for i, heading in enumerate(headings):
            x = i % columns * cell + left
            y = total - top - i // columns * (above + up + below) - above - up
            box = x / self.width, y / total, across / self.width, up / total
            axes = chart.add_axes(box, sharey=plots[0] if share and plots else None)
            if heading:
                axes.set_title(heading, x=(EDGE - left) / across, pad=65 * unit)
            axes.set_xlabel(fit(xlabel, (across + 2 * min(left, right)) / label_scale, 1))
            axes.xaxis.set_label_coords(0.5, -2.3 * unit / up)
            axes.yaxis.set_label_coords(0, 0.5)
            plots.append(axes)
        for (text, x, down), pen in zip(entries, (legend or {}).values(), strict=True):
            y = (EDGE + legend_height - down - LINE * unit / 2) / total
            ends = (x + unit * np.array([0, 1.1, 2.2])) / self.width
            chart.add_artist(Line2D(ends, [y] * 3, markevery=[1], **stroke(pen)))
            place = (x + 2.7 * unit) / self.width, y + 0.5 * unit / total
            chart.text(*place, text, va="top", size=72 * unit)
        return chart, plots

    def rows(
        self,
        title: str,
        index: pd.MultiIndex,
        notes: Sequence[str] = (),
        xlabel: str = "",
    ) -> tuple[Figure, Axes, np.ndarray]:
        """A chart with a row for each (panel, label), a note on its right, and each row's y."""
        numbers, panels = pd.factorize(index.get_level_values(0))
        y = np.arange(len(index)) + (numbers + 1) * any(panels)
        texts = [fit(label, 0.39 * self.width) for label in index.get_level_values(-1)]
        notes = [fit(note, self.width / 3, 1) for note in notes]
        tall = (max(map(height, texts)) / em() + 0.6) * (y[-1] + 1)
        left, right = margin(texts), max(margin(notes), 1.8 * em())
        chart, (axes,) = self.plots(title, tall=tall, left=left, right=right, xlabel=xlabel)
        label_ticks(axes.yaxis, y, texts)
        axes.tick_params("y", labelcolor=rcParams["text.color"], gridOn=False)
        axes.set_ylim(y[-1] + 0.5, -0.5)
        axes.grid(rcParams["axes.grid"], axis="x")
        beside = blended_transform_factory(chart.transFigure, axes.transData)
        write = partial(axes.text, transform=beside, va="center", size=72 * em())
        for place, note in zip(y, notes, strict=False):
            write(1 - EDGE / self.width, place, note, ha="right")
        for number, panel in enumerate(filter(None, panels)):
            heading = fit(panel, self.width - 2 * EDGE, 1)
            write(EDGE / self.width, y[numbers == number][0] - 0.9, heading)
        return chart, axes, y

    def _legend_layout(self, labels: list[str]) -> tuple[list[tuple[str, float, float]], float]:
        """The legend in columns: each entry's text, left and top, and the height of them all."""
        unit = em()
        widest = self.width / (1 + (self.width > 40 * unit)) - 4.5 * unit
        texts = [fit(label, widest) for label in labels]
        widths = [width(text) + 3.8 * unit for text in texts]
        for per_row in range(max(len(texts), 1), 0, -1):
            columns = [max(widths[i::per_row], default=0) for i in range(per_row)]
            if sum(columns) <= self.width:
                break
        lefts = EDGE + np.cumsum([0, *columns])
        entries, top = [], 0.0
        for start in range(0, len(texts), per_row):
            row = texts[start : start + per_row]
            entries += [(text, left, top) for text, left in zip(row, lefts, strict=False)]
            top += max(map(height, row)) + 0.3 * unit
        return entries, top


def label_ticks(axis: Axis, places: Iterable[float], labels: Iterable[str]) -> None:
    """Like ``set_ticks``, which would make every tick's artists at once."""
    axis.set_major_locator(FixedLocator(list(places)))
    axis.set_major_formatter(FixedFormatter(list(labels)))


def stroke(pen: Pen) -> dict[str, Any]:
    """A pen as the keywords of a line. A hollow marker keeps its shape among other lines."""
    return pen._asdict() | {"markerfacecolor": rcParams["axes.facecolor"]}


def inches(axes: Axes) -> float:
    """The width of a plot."""
    return axes.bbox.width / axes.figure.dpi

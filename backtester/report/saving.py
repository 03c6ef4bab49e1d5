"""A chart's files, for a run's folder.

Matplotlib lays out five artists for each tick, again for each format, and that would take most
of a report's time. A chart that is only saved never changes, so its axes are frozen first.
"""

import io
from functools import lru_cache
from typing import Any

import matplotlib.backends.backend_pdf  # noqa: F401  (so that a waiting worker loads it early)
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.font_manager import FontProperties
from matplotlib.path import Path
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Affine2D
from PIL import Image

from backtester.report.canvas import Canvas, Drawing
from backtester.report.lettering import LINE, extent
from backtester.report.style import styled

DPI = 220
RUN_LENGTH = 3
"""zlib's strategy. On charts it packs as tightly as the default, in half the time."""
BASELINES = {"top": -0.76, "center_baseline": -0.38, "bottom": 0.24}
"""By vertical alignment: how far a label's baseline lies above its anchor, in ems."""


def as_files(name: str, draw: Drawing, canvas: Canvas) -> dict[str, bytes]:
    """Draw a named chart, as a PNG and a PDF under their paths in a run's folder."""
    png, pdf = io.BytesIO(), io.BytesIO()
    with styled(canvas.text):
        chart = draw(canvas)
        for axes in chart.axes:
            axes.add_artist(FrozenAxis(axes.xaxis))
            axes.add_artist(FrozenAxis(axes.yaxis))
        chart.savefig(pdf, format="pdf", metadata={"CreationDate": None})
        chart.set_dpi(DPI)
        width, height = map(int, chart.bbox.size)
        chart.draw(pixels := OutlineRenderer(width, height, DPI))
    image = Image.frombuffer("RGBA", (width, height), pixels.buffer_rgba()).convert("RGB")
    _with_palette(image).save(png, "png", dpi=(DPI, DPI), compress_type=RUN_LENGTH)
    return {f"figures/{name}.png": png.getvalue(), f"figures/{name}.pdf": pdf.getvalue()}


def _with_palette(image: Image.Image) -> Image.Image:
    """In 256 colours, chosen on every third pixel. That takes a third of the time and the space."""
    sample = image.resize((image.width // 3, image.height // 3), Image.Resampling.NEAREST)
    colours = sample.quantize(method=Image.Quantize.FASTOCTREE)
    # The palette's white is a mean of pale pixels, and would tint the page.
    colours.putpalette([255 if level > 252 else level for level in colours.getpalette() or ()])
    return image.quantize(palette=colours, dither=Image.Dither.NONE)


class FrozenAxis(Artist):
    """Takes the place of an axis. Its first tick is made to draw the marks and grid of them all."""

    def __init__(self, axis: Axis) -> None:
        super().__init__()
        axis.set_visible(False)
        self.set_zorder(axis.zorder)
        places, (low, high) = np.array(axis.get_majorticklocs()), sorted(axis.get_view_interval())
        shown = np.abs(places - places.clip(low, high)) <= 1e-9 * (high - low)
        self.texts = np.array(axis.get_major_formatter().format_ticks(list(places)))[shown]
        self.is_x, self.tick, self.title = axis is axis.axes.xaxis, axis.majorTicks[0], axis.label
        places, order = places[shown], 1 if self.is_x else -1
        self.tick.tick1line.set_data(*(places, 0 * places)[::order])
        self.tick.gridline.set_data(*(places.repeat(3), [0, 1, np.nan] * len(places))[::order])

    def draw(self, renderer: Any) -> None:
        for artist in (self.tick.gridline, self.tick.tick1line, self.title):
            artist.draw(renderer)
        label, pen = self.tick.label1, renderer.new_gc()
        pen.set_foreground(label.get_color())
        font, point = label.get_fontproperties(), renderer.points_to_pixels(1)
        em = point * font.get_size_in_points()
        anchors = label.get_transform().transform(self.tick.tick1line.get_xydata())
        for (x, y), text in zip(anchors, self.texts, strict=True):
            lines = text.splitlines()
            for i, line in enumerate(lines):
                left = x - point * extent(line, font)[0] * (0.5 if self.is_x else 1)
                rise = BASELINES[label.get_verticalalignment()] + LINE * ((len(lines) - 1) / 2 - i)
                baseline = renderer.height - y - em * rise if renderer.flipy() else y + em * rise
                renderer.draw_text(pen, left, baseline, line, font, 0)
        pen.restore()


class OutlineRenderer(RendererAgg):
    """Fills each text's outline, which is found once: the charts share most of their labels."""

    def get_text_width_height_descent(self, s: str, prop: FontProperties, ismath: Any) -> Any:
        return [self.points_to_pixels(length) for length in extent(s, prop)]

    def draw_text(self, gc: Any, x: Any, y: Any, s: Any, prop: Any, *_: Any, **__: Any) -> None:
        scale = self.points_to_pixels(prop.get_size_in_points()) / text_to_path.FONT_SCALE
        place = Affine2D.from_values(scale, 0, 0, scale, x, self.height - y)
        gc.set_linewidth(0)
        gc.set_snap(False)
        self.draw_path(gc, _outline(s, prop), place, gc.get_rgb())


@lru_cache(maxsize=1024)
def _outline(text: str, font: FontProperties) -> Path:
    vertices, codes = text_to_path.get_text_path(font, text)
    return Path(vertices, codes)

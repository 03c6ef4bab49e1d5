"""A chart's files. It is laid out once, and its strokes are then repeated for each format."""

import io
from functools import lru_cache
from typing import Any

from matplotlib.artist import Artist
from matplotlib.backend_bases import GraphicsContextBase, RendererBase
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.path import Path
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Affine2D, Transform
from PIL import Image

from backtester.report.lettering import extent

DPI = 220
RUN_LENGTH = 3
"""zlib's strategy. On charts it packs as tightly as the default, in half the time."""


def export(name: str, chart: Figure) -> dict[str, bytes]:
    """By their paths in a run's folder. Call it inside ``styled()``."""
    strokes, size = Strokes(), chart.get_size_inches()
    chart.set_dpi(72)
    chart.draw(strokes)
    png, pdf = io.BytesIO(), io.BytesIO()
    image = strokes.image(*(int(side * DPI) for side in size))
    image.save(png, "png", dpi=(DPI, DPI), compress_type=RUN_LENGTH)
    page = Figure(figsize=tuple(size), frameon=False)
    page.add_artist(_Repeat(strokes))
    page.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return {f"figures/{name}.png": png.getvalue(), f"figures/{name}.pdf": pdf.getvalue()}


class Strokes(RendererBase):
    """Keeps what is drawn on it, in points from the lower left corner. Texts end up on top."""

    def __init__(self) -> None:
        super().__init__()
        self.shapes: list[tuple[str, GraphicsContextBase, list[Any]]] = []
        self.texts: list[tuple[str, GraphicsContextBase, list[Any]]] = []

    def draw_path(self, gc: Any, path: Any, transform: Any, rgbFace: Any = None) -> None:
        self.shapes.append(("draw_path", _copy(gc, self), [path, transform.frozen(), rgbFace]))

    def draw_markers(self, gc: Any, *marker_and_places: Any) -> None:  # type: ignore[override]
        self.shapes.append(("draw_markers", _copy(gc, self), list(marker_and_places)))

    def draw_text(self, gc: Any, *place_and_text: Any, **_: Any) -> None:  # type: ignore[override]
        self.texts.append(("draw_text", gc, list(place_and_text)))

    def get_text_width_height_descent(self, s: str, prop: Any, ismath: Any) -> Any:
        return extent(s, prop)

    def flipy(self) -> bool:
        return False

    def image(self, width: int, height: int) -> Image.Image:
        renderer, scale = RendererAgg(width, height, DPI), Affine2D().scale(DPI / 72)
        for method, kept, arguments in self.shapes:
            gc = _copy(kept, renderer)
            if (box := gc.get_clip_rectangle()) is not None:
                gc.set_clip_rectangle(box.transformed(scale))
            scaled = (each + scale if isinstance(each, Transform) else each for each in arguments)
            getattr(renderer, method)(gc, *scaled)
        for _, kept, (x, y, text, font, angle) in self.texts:
            gc = _copy(kept, renderer)
            gc.set_linewidth(0)
            gc.set_snap(False)
            place = Affine2D().scale(font.get_size_in_points() / text_to_path.FONT_SCALE)
            place.rotate_deg(angle).translate(x, y)
            renderer.draw_path(gc, _outline(text, font), place + scale, gc.get_rgb())
        return Image.frombuffer("RGBA", (width, height), renderer.buffer_rgba()).convert("RGB")


class _Repeat(Artist):
    """Draws the strokes on a page that is measured in points."""

    def __init__(self, strokes: Strokes) -> None:
        super().__init__()
        self.strokes = strokes

    def draw(self, renderer: RendererBase) -> None:
        for method, gc, arguments in self.strokes.shapes + self.strokes.texts:
            getattr(renderer, method)(_copy(gc, renderer), *arguments)


def _copy(gc: GraphicsContextBase, renderer: RendererBase) -> GraphicsContextBase:
    copy = renderer.new_gc()
    GraphicsContextBase.copy_properties(copy, gc)  # A PDF's own would look for a PDF's fields.
    return copy


@lru_cache(maxsize=1024)
def _outline(text: str, font: FontProperties) -> Path:
    vertices, codes = text_to_path.get_text_path(font, text)
    return Path(vertices, codes)

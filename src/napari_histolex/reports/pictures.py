"""Pictures of predictions and atoms."""

import io
import math
from collections.abc import Sequence
from typing import Protocol

import numpy as np
import pandas as pd
import PIL.Image
import shapely
from PIL import ImageColor, ImageDraw, ImageFont
from PIL.PngImagePlugin import PngInfo
from skimage.segmentation import find_boundaries

from ..base.files import SOFTWARE, PathLike, atomic_write
from ..study import Image, Region
from ..tissue import Prediction
from .fonts import font_for

_OPACITY = 0.35
_LINE, _PAD = 22, 8  # of the legend, in pixels


class Overlay(Protocol):
    """What a picture is drawn from: a `Prediction`, or regions."""

    @property
    def caption(self) -> str: ...
    @property
    def colors(self) -> list[str]: ...
    def to_mask(self, step: float) -> np.ndarray: ...
    def areas(self) -> pd.DataFrame: ...


def overlay_picture(
    image: Image, prediction: Overlay, longest_side: int = 2000, outlines: Sequence[Region] = ()
) -> PIL.Image.Image:
    """The image under its tinted and outlined classes, with a legend below and any analysis regions drawn on it."""
    step = max(1.0, max(image.shape) / longest_side)
    labels = prediction.to_mask(step)
    opacity = np.where(labels > 0, np.uint8(255 * _OPACITY), np.uint8(0))
    opacity[find_boundaries(labels, mode="inner")] = 255
    tint = PIL.Image.fromarray(labels)
    tint.putpalette([value for color in ["white", *prediction.colors] for value in ImageColor.getrgb(color)])
    tissue = PIL.Image.fromarray(image.read(step=step))
    picture = PIL.Image.composite(tint.convert("RGB"), tissue, PIL.Image.fromarray(opacity))
    _draw_outlines(ImageDraw.Draw(picture), outlines, step)
    return _with_legend(picture, prediction)


def _draw_outlines(draw: ImageDraw.ImageDraw, outlines: Sequence[Region], step: float) -> None:
    drawn = [region for region in outlines if not region.geometry.is_empty]
    rings = shapely.get_rings(shapely.get_parts(np.array([region.geometry for region in drawn], object)))
    for color, width in [("white", 3), ("black", 1)]:
        for ring in rings:
            draw.line((shapely.get_coordinates(ring) / step).ravel().tolist(), color, width)
    for region in drawn:
        name, at = " ".join(region.class_name.splitlines()), region.geometry.point_on_surface()
        font = font_for(name, 14)
        draw.text((at.x / step, at.y / step), name, "black", font, "mm", stroke_width=2, stroke_fill="white")


def _with_legend(picture: PIL.Image.Image, prediction: Overlay) -> PIL.Image.Image:
    lines = [prediction.caption]
    for name, _, share, mm2 in prediction.areas().itertuples(index=False):
        counted = not isinstance(prediction, Prediction) or prediction.measuring.counted([name])[0]
        size = "" if math.isnan(mm2) else f"  {mm2:.3g} mm²"
        lines.append(f"{name}  {share:.1%}{size}" if counted else f"{name}  not counted")
    lines = [" ".join(line.splitlines()) for line in lines]
    fonts = [font_for(line, 14) for line in lines]
    width = max(picture.width, int(max(map(ImageFont.FreeTypeFont.getlength, fonts, lines))) + _LINE + 2 * _PAD)
    page = PIL.Image.new("RGB", (width, picture.height + len(lines) * _LINE + _PAD), "white")
    page.paste(picture)
    draw = ImageDraw.Draw(page)
    for index, (line, font, color) in enumerate(zip(lines, fonts, [None, *prediction.colors], strict=True)):
        top = picture.height + _PAD + index * _LINE
        if color:
            draw.rectangle((_PAD, top + 1, _PAD + 14, top + 15), color)
        draw.text((_PAD + (_LINE if color else 0), top), line, "black", font)
    return page


def png_bytes(picture: PIL.Image.Image) -> bytes:
    """A PNG that a scan for images knows as ours."""
    (notes := PngInfo()).add_text("Software", SOFTWARE)
    picture.save(png := io.BytesIO(), "PNG", compress_level=1, pnginfo=notes)
    return png.getvalue()


def save_picture(picture: PIL.Image.Image, path: PathLike) -> None:
    with atomic_write(path) as file:
        file.write(png_bytes(picture))


def mosaic(atom_images: np.ndarray, columns: int | None = None) -> np.ndarray:
    """Atoms (n, side, side, 3) in rows, with a white line between them."""
    count, side = atom_images.shape[:2]
    columns = columns or math.ceil(math.sqrt(2 * count))
    tiles = np.pad(atom_images, ((0, -count % columns), (0, 1), (0, 1), (0, 0)), constant_values=255)
    return (
        tiles.reshape(-1, columns, side + 1, side + 1, 3).swapaxes(1, 2).reshape(-1, columns * (side + 1), 3)[:-1, :-1]
    )

"""Labels given as an image with a number or a colour for each class."""

import math
import os
from collections.abc import Mapping, Sequence
from copy import copy
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from scipy import ndimage
from skimage import measure

from ..base.errors import HistolexError
from ..base.files import existing_file
from .classes import MAX_CLASSES, is_ignore
from .formats.image_files import TIFF_SUFFIXES
from .formats.levels import MAX_DECODED_BYTES, reading
from .formats.pictures import open_picture, picture_values
from .formats.tiffs import tiff_orientation
from .frames import nearest_rows, upright
from .images import Image
from .labels import Labels, Painter, Pieces
from .windows import Window

MAX_VALUE = 65_535
_COLORS = 1 << 24  # is added to a colour, so that none is taken for a number
_LOSSY_PICTURES = ("JPEG", "MPO", "WEBP")
_LOSSY_TIFFS = (tifffile.COMPRESSION.JPEG, tifffile.COMPRESSION.OJPEG)


class Mask:
    """Labels as a picture of the image's size, in which 0, black and transparency are unlabelled.

    Parameters
    ----------
    source
        An array or an image file, of whole numbers or colours. A file is read each time that it is needed, so a
        large study's masks are never in memory together.
    names
        The class of each value. Without it, the classes are called "class 1", "class #ff0000" and so on.

    Examples
    --------
    >>> Mask(np.array([[0, 1], [2, 2]]), {1: "tumour", 2: "stroma"}).names
    {1: 'tumour', 2: 'stroma'}
    """

    whole = None
    _rows: np.ndarray | slice = slice(None)

    def __init__(self, source: Any, names: Mapping[int, str] | None = None) -> None:
        self._source = existing_file(source, "mask") if isinstance(source, str | os.PathLike) else source
        self._by_color = names is not None and 1 not in names and max(names, default=0) >= _COLORS
        self.title = f"The mask {source}" if isinstance(self._source, Path) else "The mask"
        values = self._values()
        self.shape = values.shape
        present = [int(value) for value in np.unique(_runs(values)) if value]
        if len(present) > MAX_CLASSES:
            raise HistolexError(
                f"{self.title} has {len(present):,} values; give one to each class, not to each object, "
                "and do not smooth its edges."
            )
        self.names = {
            value: f"class {value_text(value)}" if names is None else names.get(value, "") for value in present
        }
        if unnamed := [value_text(value) for value, name in self.names.items() if not name]:
            raise HistolexError(
                f"{self.title} holds {', '.join(unnamed[:5])}, which no class has as its value; "
                "add it to the classes or set those pixels to 0."
            )

    def on(self, image: Image) -> Mask:
        """The mask in the square pixels of an image whose file has oblong ones."""
        if self.shape != image.file_shape or self.shape == image.shape[:2]:
            return self
        mask = copy(self)
        mask.shape, mask._rows = image.shape[:2], nearest_rows(self.shape[0], image.shape[0])
        return mask

    def labels(self, class_names: Sequence[str]) -> np.ndarray:
        """`i + 1` for `class_names[i]`, and 0 elsewhere."""
        lookup = np.zeros(max(self.names, default=0) + 1, np.uint8)
        for value, name in self.names.items():
            lookup[value] = class_names.index(name) + 1 if name in class_names else 0
        return lookup[self._values()]

    @property
    def label_names(self) -> list[str]:
        return list(dict.fromkeys(self.names.values()))

    def check(self, image: Image) -> None:
        if self.shape != image.shape[:2]:
            raise HistolexError(
                f"{self.title} is {self.shape[1]}×{self.shape[0]} pixels but its image {image.name or 'here'} is "
                f"{image.file_shape[1]}×{image.file_shape[0]}; export it at the image's size."
            )

    def painter(self, names: Sequence[str]) -> Painter:
        labels = self.labels(names)

        def paint(window: Window, step: float) -> np.ndarray:
            rows, columns = (((np.arange(span.start, span.stop) + 0.5) * step).astype(int) for span in window.slices)
            return labels.take(rows, axis=0, mode="clip").take(columns, axis=1, mode="clip")

        return paint

    def present(self, names: Sequence[str], tiles: Sequence[Window], step: float) -> np.ndarray:
        paint = self.painter(names)
        counts = [np.bincount(paint(tile, step).ravel(), minlength=len(names) + 1) for tile in tiles]
        return np.transpose(counts)[1:] > 0

    def extent(self, image: Image) -> float:
        return Window.whole(self.shape).area

    def pieces(self, margin: float) -> Pieces:
        values, names = self.labels(self.label_names), dict(enumerate(self.label_names, 1))
        ignored = np.array([False, *map(is_ignore, names.values())])[values]
        numbers = measure.label(values * ~ignored)

        def divide(held: np.ndarray) -> tuple[Labels, Labels]:
            inside = np.r_[False, held][numbers]
            near = ndimage.maximum_filter(inside, 2 * math.ceil(margin) + 1, mode="constant")
            return Mask(values * (ignored | ~near), names), Mask(values * (ignored | inside), names)

        parts = measure.regionprops(numbers, cache=False)
        return Pieces([(names[int(values[part.slice][part.image][0])], part.centroid) for part in parts], divide)

    def _values(self) -> np.ndarray:
        values = (
            mask_values(self._source, self._by_color) if isinstance(self._source, Path) else np.asarray(self._source)
        )
        channels = values.shape[2] if values.ndim == 3 else 1
        if values.ndim not in (2, 3) or channels > 4 or values.dtype.kind not in "buif" or not values.size:
            raise HistolexError(
                f"{self.title} has shape {values.shape}; give one plane with a number or a colour for each class."
            )
        if values.dtype not in (np.uint8, np.uint16):
            if not ((values >= 0) & (values <= MAX_VALUE) & (values == np.floor(values))).all():
                raise HistolexError(
                    f"{self.title} holds other values than whole numbers from 0 to {MAX_VALUE}; relabel it."
                )
            values = values.astype(np.uint16)
        return (values if values.ndim == 2 else self._one_channel(values))[self._rows]

    def _one_channel(self, values: np.ndarray) -> np.ndarray:
        if values.shape[2] in (2, 4):
            values, alpha = values[..., :-1], values[..., -1:]
            # What is painted in black on a clear layer shows in its opacity alone.
            values = values * (alpha > 0) if values.any() or alpha.all() else alpha
        if (values == values[..., :1]).all():
            return values[..., 0]
        if values.max() > 255:
            raise HistolexError(f"{self.title} has colours of over 8 bits; save it with 8 bits a channel.")
        return _packed(*np.moveaxis(values.astype(np.uint32), 2, 0))


def color_value(color: str) -> int:
    """The value that pixels of the colour #rrggbb have."""
    return int(_packed(*bytes.fromhex(color[1:])))


def value_text(value: int) -> str:
    return f"#{value - _COLORS:06x}" if value >= _COLORS else str(value)


def _packed(red: Any, green: Any, blue: Any) -> np.ndarray:
    """A grey is its number, as it is in a mask that has no other colour."""
    return np.where((red == green) & (green == blue), red, _COLORS | red << 16 | green << 8 | blue)


def _runs(values: np.ndarray) -> np.ndarray:
    """The first value of each run, which is far fewer to sort."""
    flat = values.ravel()
    return np.append(flat[1:][flat[1:] != flat[:-1]], flat[0])


def mask_values(path: Path, by_color: bool) -> np.ndarray:
    """A palette image gives its indices, unless it is read `by_color`."""
    lossy = HistolexError(f"The mask {path} is JPEG or WebP, whose compression alters labels; export it as PNG.")
    with reading(path, "mask"):
        if path.suffix.lower() in TIFF_SUFFIXES:
            with tifffile.TiffFile(path) as tiff:
                series, page = tiff.series[0], tiff.series[0].keyframe
                if page.compression in _LOSSY_TIFFS:
                    raise lossy
                if series.nbytes > MAX_DECODED_BYTES:
                    raise HistolexError(f"The mask {path} is over {MAX_DECODED_BYTES >> 30} GB; export it as GeoJSON.")
                if not (by_color and page.photometric == tifffile.PHOTOMETRIC.PALETTE):
                    return upright(_channels_last(series.asarray(), page), tiff_orientation(series))
        with open_picture(path) as picture:
            if picture.format in _LOSSY_PICTURES:
                raise lossy
            return np.asarray(picture) if picture.mode == "P" and not by_color else picture_values(path)


def _channels_last(values: np.ndarray, page: tifffile.TiffPage) -> np.ndarray:
    """Several pages keep an axis of their own, since they are no colours."""
    planes, _, height, width, samples = page.shaped
    if values.size != page.size:
        return values.reshape(-1, height, width, planes * samples)
    return np.moveaxis(values.reshape(planes, height, width, samples), 0, 2).reshape(height, width, -1)

"""Lazy multiscale layers for images that are known only as files."""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from napari.layers import Image

from ... import study
from ...progress import Progress
from ...study import Window
from ...study.project.records import ImageSource
from .rasters import Level, Tile, pyramid

# Levels up to this many pixels are kept whole, and larger ones are read where the user looks. A file with a pyramid of
# its own is quick to read at any zoom, so little of it is kept.
_KEPT_PIXELS, _KEPT_OF_PYRAMID = 32_000_000, 2_000_000
_READ_SIDE = 4096  # stored pixels along what is read at once
_WAITING_GREY = 128
#: How a reader tells napari that it has no layer to add, and that nothing is wrong.
NO_LAYERS = [(None,)]
#: The key of `Layer.metadata` for the file, or the scan of one, that a layer made here shows.
PATH = "histolex_path"
_shown_by: WeakKeyDictionary[Level, study.Image] = WeakKeyDictionary()


class FilePixels:
    """Draws tiles through the reader that training uses, so that regions lie on the same pixels in both."""

    def __init__(self, image: study.Image) -> None:
        self._image = image
        self._kept: dict[int, np.ndarray] = {}

    def levels(self) -> list[Level]:
        """A layer's data, which is grey until `load` has run."""
        levels = pyramid(self, self._image.shape, np.uint8)
        _shown_by[levels[0]] = self._image
        return levels

    def load(self, progress: Progress) -> None:
        """Read the finest level that is kept, and shrink it for the coarser ones."""
        most = _KEPT_OF_PYRAMID if len(self._image.levels) > 1 else _KEPT_PIXELS
        kept, source, source_step = {}, self._image, 1
        for index, level in enumerate(pyramid(self, self._image.shape, np.uint8)):
            if (whole := Window.whole(level.shape)).area <= most:
                kept[2**index] = _read_in_parts(source, whole, 2**index // source_step, progress)
                source, source_step, progress = study.Image([kept[2**index]]), 2**index, progress.quiet()
        self._kept = kept

    def __call__(self, tile: Tile) -> np.ndarray:
        window = Window(tile.rows.start, tile.columns.start, tile.rows.stop, tile.columns.stop)
        if not self._kept:
            return np.full((*window.shape, 3), _WAITING_GREY, np.uint8)
        if tile.step in self._kept:
            return self._kept[tile.step][window.slices]
        return self._image.read(window, tile.step)


def _read_in_parts(image: study.Image, whole: Window, step: int, progress: Progress) -> np.ndarray:
    pixels = np.empty((*whole.shape, 3), np.uint8)
    coarsest_stored = image.shape[1] / image.level_shapes[-1][1]
    parts = whole.tiles(int(_READ_SIDE / max(step / coarsest_stored, 4)))
    for done, part in enumerate(parts):
        progress.update(done / len(parts))
        pixels[part.slices] = image.read(part, step)
    return pixels


def image_behind(level: Any) -> study.Image | None:
    """The opened file, if `level` is the finest level of a layer made here."""
    return _shown_by.get(level) if isinstance(level, Level) else None


def physical_scale(microns_per_pixel: float | None) -> dict[str, Any]:
    """The attributes that give a layer this pixel size."""
    return {"scale": (microns_per_pixel or 1,) * 2, "units": ("um" if microns_per_pixel else "pixel",) * 2}


def layer_options(name: str, microns_per_pixel: float | None) -> dict[str, Any]:
    return {"name": name, "rgb": True, "multiscale": True, "contrast_limits": (0, 255)} | physical_scale(
        microns_per_pixel
    )


def file_layer(source: ImageSource, spare: Image | None = None) -> tuple[Image, FilePixels]:
    """The layer, which appears at once, and its pixels. Once they are loaded it needs `redraw`.

    Filling a `spare` layer is several times quicker than having napari add one and remove another.
    """
    pixels = FilePixels(source.open())
    layer = spare or Image(pixels.levels(), **layer_options(source.name, source.microns_per_pixel))
    if spare:
        layer.data, layer.name = pixels.levels(), source.name
        for name, value in physical_scale(source.microns_per_pixel).items():
            setattr(layer, name, value)
    return layer, pixels


def redraw(layer: Image) -> None:
    """A mere refresh would leave napari's own copy of the coarsest level."""
    layer.data = list(layer.data)

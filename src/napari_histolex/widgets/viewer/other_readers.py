"""Layers that other readers made, which must give the same results as the command line does for their files."""

from contextlib import suppress
from math import prod
from pathlib import Path

import numpy as np
from napari.layers import Image, Layer

from ... import study
from ...base.errors import HistolexError
from ...progress import Cancelled
from ...study.formats.image_files import TIFF_SUFFIXES
from ...study.formats.scans import square_pixels
from ...study.formats.zarrs import is_zarr
from ...study.frames import Frame
from ..common.waiting import wait_for
from .file_layers import PATH, FilePixels, image_behind, layer_options


def pixel_lengths(layer: Layer) -> tuple[float, float] | None:
    """A pixel's width and height in µm, if the layer's units are lengths."""
    units = layer.units[-2:]
    if not all(unit.is_compatible_with("micrometer") for unit in units):
        return None
    height, width = ((abs(step) * unit).m_as("micrometer") for step, unit in zip(layer.scale[-2:], units, strict=True))
    return float(width), float(height)


def opened(path: Path | None) -> study.Image | None:
    """A file that may state a pixel size or hold several pictures, as Histolex reads it."""
    if path and (path.suffix.lower() in TIFF_SUFFIXES or is_zarr(path)):
        with suppress(HistolexError):
            return study.read_image(path)
    return None


def truer_image(layer: Layer, path: Path | None) -> tuple[study.Image, Path | None] | None:
    """What to work on in place of a layer that shows a slide's label or has oblong pixels, and its file."""
    if not isinstance(layer, Image) or prod(layer.level_shapes[0][:-2]) > 1:
        return None
    levels = list(layer.data) if layer.multiscale else [layer.data]
    if image_behind(levels[0]):
        return None
    if (image := opened(path)) and image.shape[:2] != tuple(layer.level_shapes[0][-2:]):
        is_only_turned = image.matrix_from(Frame.STORED)[0, 0] == 0 and image.file_shape == image.shape[:2]
        return None if is_only_turned else (image, path)
    if lengths := pixel_lengths(layer):
        width, aspect = square_pixels(*lengths)
        with suppress(HistolexError):
            if aspect != 1:
                return study.Image(levels, microns_per_pixel=width, aspect=aspect, whiten_fill=True), None
    return None


def layer_for(image: study.Image, path: Path | None, original: Layer) -> Image | None:
    """None if the user cancels."""
    pixels = FilePixels(image)
    try:
        wait_for(f"Opening {original.name}", pixels.load)
    except Cancelled:
        return None
    options = layer_options(image.name or f"{original.name}, square pixels", image.microns_per_pixel)
    if lengths := pixel_lengths(original):  # a layer is placed by the centre of its first pixel
        corner = (np.array(original.data_to_world((0, 0))[-2:]) / original.scale[-2:] - 0.5) * lengths[::-1]
        options["translate"] = corner + options["scale"][0] / 2
    return Image(pixels.levels(), metadata={PATH: path}, **options)

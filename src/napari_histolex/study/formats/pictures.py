"""PNG, JPEG and the other formats that Pillow decodes whole."""

import warnings
from collections.abc import Callable, Sequence
from pathlib import Path

import imagecodecs
import numpy as np
import PIL.ExifTags
import PIL.Image
import PIL.ImageFile

from ..frames import TURNS, Frame, turning, upright
from ..images import Image
from .levels import WholeLevel
from .scans import PixelSize, Scan


def open_picture(path: Path) -> PIL.ImageFile.ImageFile:
    # Pillow warns at half the size that it refuses, and stitched fields of view are that large.
    with warnings.catch_warnings(action="ignore", category=PIL.Image.DecompressionBombWarning):
        return PIL.Image.open(path)


def picture_values(path: Path) -> np.ndarray:
    """The pixels as grey or RGB at their own depth, with any transparency as a last channel."""
    with open_picture(path) as picture:
        # Pillow keeps only the upper byte of deep colours, which leaves little of 12 bits stored in 16.
        if picture.format == "PNG" and ";16" in str(picture.tile[0].args):
            return imagecodecs.png_decode(path.read_bytes())
        if picture.format == "JPEG2000" and picture.mode in ("RGB", "RGBA"):
            return imagecodecs.jpeg2k_decode(path.read_bytes())
        if picture.has_transparency_data:
            return np.asarray(picture.convert("RGBA"))
        plain = picture.mode in ("1", "L", "RGB", "F") or picture.mode.startswith("I")
        return np.asarray(picture if plain else picture.convert("RGB"))


def picture_scan(path: Path) -> Scan:
    with open_picture(path) as picture:
        # Asking a PNG for its orientation would decode it.
        orientation = 1 if picture.format == "PNG" else picture.getexif().get(PIL.ExifTags.Base.Orientation, 1)
        shape, turn = picture.size[::-1], 1 if picture.format == "TIFF" else orientation  # Pillow itself turns a TIFF
    pixels = turned_scan(path, shape, turn, lambda: Image([picture_values(path)]).read())
    return Scan(pixels.levels, frames={Frame.STORED: turning(pixels.shape, orientation)})


def turned_scan(
    path: Path, shape: Sequence[int], orientation: int, decode: Callable[[], np.ndarray], size: PixelSize = None
) -> Scan:
    """`decode` gives 8-bit RGB of `shape`, as it is stored."""
    shape = upright(np.empty((*shape[:2], 0)), orientation).shape[:2]
    level = WholeLevel(path, (*shape, 3), np.uint8, lambda: upright(decode(), orientation))
    size = size[::-1] if size and orientation in TURNS and TURNS[orientation][0] else size
    return Scan([level], size, {Frame.STORED: turning(shape, orientation)})

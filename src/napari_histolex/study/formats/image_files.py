"""Opening image files: the header at once, the pixels when they are first needed."""

import os
import re
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import imagecodecs
import numpy as np
import PIL.ExifTags
import PIL.Image
import PIL.ImageFile
import tifffile

from ...base.errors import HistolexError
from ...base.files import SOFTWARE, PathLike, existing_file, file_stamp
from ..images import Image
from .levels import FileLevel, SlideLevel, TiffLevel, WholeLevel, check_whole, open_slide, reading

TIFF_SUFFIXES = (".tif", ".tiff", ".qptiff", ".btf", ".tf2", ".tf8")
SLIDE_SUFFIXES = (".svs", ".ndpi", ".mrxs", ".scn", ".dcm", ".bif", ".vms", ".svslide")
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".webp", ".jp2", *TIFF_SUFFIXES, *SLIDE_SUFFIXES)
OVERLAY_SUFFIX = ".overlay.png"

_MICRONS = {"nm": 1e-3, "µm": 1.0, "μm": 1.0, "\\u00B5m": 1.0, "um": 1.0, "micron": 1.0, "microns": 1.0, "mm": 1e3}
# Coarser than this is a printing resolution such as 300 dpi, not a microscope's.
_COARSEST_MICRONS = 20.0
_PHOTOMETRIC = tifffile.PHOTOMETRIC
_GREY_OR_RGB = (_PHOTOMETRIC.MINISBLACK, _PHOTOMETRIC.MINISWHITE, _PHOTOMETRIC.RGB)
_ALPHAS = (tifffile.EXTRASAMPLE.ASSOCALPHA, tifffile.EXTRASAMPLE.UNASSALPHA)
# For each orientation tag: whether rows and columns change places, and then the direction of each.
_TURNS = {2: (0, 1, -1), 3: (0, -1, -1), 4: (0, -1, 1), 5: (1, 1, 1), 6: (1, 1, -1), 7: (1, -1, -1), 8: (1, -1, 1)}


def read_image(path: PathLike, *, microns_per_pixel: float | None = None) -> Image:
    """Open an image file lazily. `microns_per_pixel` overrides the pixel size that the file states."""
    path = existing_file(path, "image")
    suffix = path.suffix.lower()
    with reading(path):
        if suffix in SLIDE_SUFFIXES:
            levels, stated = _open_slide(path)
        else:
            levels, stated = _open_tiff(path) if suffix in TIFF_SUFFIXES else (_open_picture(path), None)
    return Image(levels, microns_per_pixel=microns_per_pixel or stated, name=path.name)


def as_image(data: Any, *, microns_per_pixel: float | None = None, name: str = "") -> Image:
    """An `Image` from a path, an array (NumPy, Dask, Zarr), a list of pyramid levels or another `Image`."""
    if isinstance(data, str | os.PathLike):
        data = read_image(data)
    if isinstance(data, Image):
        if microns_per_pixel is None and not name:
            return data
        size = data.microns_per_pixel if microns_per_pixel is None else microns_per_pixel
        return Image(data.levels, microns_per_pixel=size, name=name or data.name)
    if isinstance(data, Sequence) and len(data) and len(getattr(data[0], "shape", ())) >= 2:
        levels = list(data)
    else:
        levels = [data if hasattr(data, "dtype") else np.asarray(data)]
    return Image(levels, microns_per_pixel=microns_per_pixel, name=name)


def is_own_picture(path: Path) -> bool:
    """Whether the file is an overlay, a figure or a label image that Histolex exported."""
    if path.name.endswith(OVERLAY_SUFFIX):
        return True
    with suppress(HistolexError), reading(path):  # a damaged image is named when it is opened
        if path.suffix.lower() == ".png":
            with open_picture(path) as picture:
                return picture.info.get("Software") == SOFTWARE
        if path.suffix.lower() in TIFF_SUFFIXES:
            with tifffile.TiffFile(path) as tiff:
                page = tiff.pages.first
                is_mask = page.photometric == _PHOTOMETRIC.PALETTE and '"classes": [' in page.description
                return is_mask or page.software == SOFTWARE
    return False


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


def upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    swapped, down, across = _TURNS.get(orientation, (0, 1, 1))
    return (pixels.swapaxes(0, 1) if swapped else pixels)[::down, ::across]


def tiff_orientation(series: tifffile.TiffPageSeries) -> int:
    """Slide viewers pass over the tag, so a pyramid's regions are in the pixels as they are stored."""
    return 1 if series.is_pyramidal else series.keyframe.tags.valueof("Orientation", 1)


def _whole(path: Path, shape: Sequence[int], orientation: int, decode: Callable[[], np.ndarray]) -> list[FileLevel]:
    """`decode` gives 8-bit RGB of `shape`, as it is stored."""
    shape = upright(np.empty((*shape[:2], 0)), orientation).shape[:2]
    return [WholeLevel(path, (*shape, 3), np.uint8, lambda: upright(decode(), orientation))]


def _open_picture(path: Path) -> list[FileLevel]:
    with open_picture(path) as picture:
        # Pillow itself turns a TIFF, and asking a PNG for its orientation would decode it.
        tags = {} if picture.format in ("PNG", "TIFF") else picture.getexif()
        orientation = tags.get(PIL.ExifTags.Base.Orientation, 1)
        return _whole(path, picture.size[::-1], orientation, lambda: Image([picture_values(path)]).read())


def _open_tiff(path: Path) -> tuple[list[FileLevel], float | None]:
    with tifffile.TiffFile(path) as tiff:
        check_whole(path, tiff.pages[:1])
        series, size = tiff.series[0], _tiff_pixel_size(tiff)
        page, orientation = series.keyframe, tiff_orientation(series)
        # tifffile gives other colour spaces as they are stored, except that a codec such as JPEG undoes its YCbCr.
        undone = page.photometric == _PHOTOMETRIC.YCBCR and page.compression in tifffile.TIFF.IMAGE_COMPRESSIONS
        if not (page.photometric in _GREY_OR_RGB or undone):
            return _open_picture(path), size
        channels = _tiff_channels(path, series)
        levels: list[FileLevel] = [TiffLevel(path, list(level.pages), channels) for level in series.levels]
    inverted = page.photometric == _PHOTOMETRIC.MINISWHITE
    if not inverted and orientation not in _TURNS:
        return levels, size
    stored = Image(levels)
    return _whole(path, stored.shape, orientation, lambda: 255 - stored.read() if inverted else stored.read()), size


def _tiff_channels(path: Path, series: tifffile.TiffPageSeries) -> int:
    """How many of the stored channels are colour and transparency. Stacks and fluorescence are neither."""
    page = series.keyframe
    channels = series.size // (page.imagelength * page.imagewidth)
    is_stack = page.imagedepth > 1 or any(
        axis in "ZT" and size > 1 for axis, size in zip(series.axes, series.shape, strict=True)
    )
    if page.photometric == _PHOTOMETRIC.RGB and channels == page.samplesperpixel and not is_stack:
        channels = 4 if page.extrasamples[:1] and page.extrasamples[0] in _ALPHAS else 3
    elif is_stack or not (channels in (1, 3) or (channels == 2 and set(page.extrasamples) & set(_ALPHAS))):
        raise HistolexError(f"The image {path} has shape {series.shape}; export one grey, RGB or RGBA plane.")
    if None in series.pages:
        raise HistolexError(f"The image {path} lacks some of its planes; copy it again.")
    return channels


def _open_slide(path: Path) -> tuple[list[FileLevel], float | None]:
    if path.suffix.lower() == ".svs":
        with tifffile.TiffFile(path) as tiff:
            check_whole(path, tiff.pages[:1])
    slide = open_slide(path, file_stamp(path))
    size = float(slide.properties.get("openslide.mpp-x", 0))
    levels: list[FileLevel] = [SlideLevel(path, level) for level in range(slide.level_count)]
    return levels, size if 0 < size < _COARSEST_MICRONS else None


def _tiff_pixel_size(tiff: tifffile.TiffFile) -> float | None:
    page = tiff.pages.first
    with suppress(ParseError, KeyError):  # the tags below may still state it
        images = tifffile.xml2dict(tiff.ome_metadata or "")["OME"]["Image"]
        pixels = (images[0] if isinstance(images, list) else images)["Pixels"]
        return float(pixels["PhysicalSizeX"]) * _MICRONS.get(pixels.get("PhysicalSizeXUnit", "µm"), 0) or None
    if found := re.search(r"\|\s*MPP\s*=\s*([\d.]+)", page.description):
        return float(found[1]) or None
    microns = {2: 25_400.0, 3: 10_000.0, 4: 1000.0, 5: 1.0}.get(page.resolutionunit)
    microns = _MICRONS.get((tiff.imagej_metadata or {}).get("unit", ""), microns)
    if microns and "XResolution" in page.tags and page.resolution[0] > microns / _COARSEST_MICRONS:
        return microns / page.resolution[0]
    return None

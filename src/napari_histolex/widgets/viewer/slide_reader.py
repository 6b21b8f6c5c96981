"""What File > Open calls for slides, TIFF and OME-Zarr."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import tifffile

from ...base.errors import HistolexError
from ...progress import Cancelled
from ...study import read_image
from ...study.formats.image_files import TIFF_SUFFIXES, each_scan, scans_in
from ...study.formats.levels import reading
from ...study.formats.zarrs import is_zarr
from ..common.waiting import wait_for
from .file_layers import NO_LAYERS, PATH, FilePixels, layer_options

_Layers = Sequence[tuple[Any, ...]]


def slide_reader(path: str | list[str]) -> Callable[[str], _Layers] | None:
    return _open_slide if isinstance(path, str) and not _is_for_others(Path(path)) else None


def _is_for_others(path: Path) -> bool:
    """Whether it is a stack, or a folder that is no picture. A damaged file is not, so that the cause is given."""
    if path.is_dir() and not is_zarr(path):
        return True
    try:
        scans_in(path)
    except HistolexError:
        if path.suffix.lower() in TIFF_SUFFIXES:
            with suppress(HistolexError), reading(path), tifffile.TiffFile(path) as tiff:
                return tiff.series[0].ndim > tiff.series[0].keyframe.ndim and not tiff.series[0].is_multifile
        return path.is_dir()
    return False


def _open_slide(path: str) -> _Layers:
    """A layer for each scan, with the first on top."""
    layers: list[tuple[Any, ...]] = []
    for scan in each_scan(Path(path).resolve()):
        image = read_image(scan)
        pixels = FilePixels(image)
        try:
            wait_for(f"Opening {image.name}", pixels.load)  # napari draws the overview as soon as it has the layer
        except Cancelled:
            return NO_LAYERS
        options = layer_options(image.name, image.microns_per_pixel) | {"metadata": {PATH: scan}, "visible": not layers}
        layers.append((pixels.levels(), options, "image"))
    return layers[::-1]

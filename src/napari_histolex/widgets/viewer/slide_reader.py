"""What File > Open calls for slides, OME-TIFF and pyramidal TIFF."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import tifffile

from ...base.errors import HistolexError
from ...progress import Cancelled
from ...study import Window, read_image
from ...study.formats.levels import reading
from ..common.waiting import wait_for
from .file_layers import NO_LAYERS, FilePixels, layer_options

_Layers = Sequence[tuple[Any, ...]]
_NAPARI_READS = (".tif", ".tiff")
_MOST_PLAIN_PIXELS = 100_000_000


def slide_reader(path: str | list[str]) -> Callable[[str], _Layers] | None:
    return _open_slide if isinstance(path, str) and not _suits_napari(Path(path)) else None


def _suits_napari(path: Path) -> bool:
    """Whether it is a small plain TIFF or a stack. A damaged file is neither, so that its refusal gives the cause."""
    if path.suffix.lower() not in _NAPARI_READS:
        return False
    try:
        image = read_image(path)
    except HistolexError:
        image = None
    try:
        with reading(path), tifffile.TiffFile(path) as tiff:
            if image is None:
                return tiff.series[0].ndim > tiff.series[0].keyframe.ndim
            return not tiff.is_ome and len(image.levels) == 1 and Window.whole(image.shape).area <= _MOST_PLAIN_PIXELS
    except HistolexError:
        return False


def _open_slide(path: str) -> _Layers:
    image = read_image(path)
    pixels = FilePixels(image)
    try:
        wait_for(f"Opening {image.name}", pixels.load)  # napari draws the overview as soon as it has the layer
    except Cancelled:
        return NO_LAYERS
    return [(pixels.levels(), layer_options(image.name, image.microns_per_pixel), "image")]

"""Bringing images to a model's working resolution, and refusing pixel sizes that cannot be right."""

import math
from collections.abc import Sequence

from ..base.errors import HistolexError
from ..study import Image
from .settings import Settings

_SMALLEST, _LARGEST = 0.01, 100  # µm
_MOST_ENLARGED, _MOST_SHRUNK = 8, 256
_MOST_APART = 9  # from 40× to 5× is less, and a slipped decimal point is more
_FINEST_ASSUMED = 0.2  # µm; 40×


def alike(first: float, second: float) -> bool:
    """Scanners differ by a few percent at one magnification, which matters less than the blur of resampling."""
    return abs(first / second - 1) < 0.03


def usual_pixel_size(images: Sequence[Image], settings: Settings) -> float | None:
    """The median of the pixel sizes that training images state. It is assumed for those that state none."""
    stated = sorted(((size, index) for index, image in enumerate(images) if (size := _checked_size(image))))
    if not stated:
        return None
    (finest, first), (usual, middle), (coarsest, last) = stated[0], stated[len(stated) // 2], stated[-1]
    if coarsest > _MOST_APART * finest:
        raise HistolexError(
            f"{images[first].title} has pixels of {finest:g} µm but {images[last].name or 'another'} has {coarsest:g} "
            f"µm, over {_MOST_APART} times as wide; correct the wrong pixel size, or leave that image out."
        )
    if usual < _FINEST_ASSUMED and 2 * len(stated) <= len(images) and not settings.downsample:
        raise HistolexError(
            f"{images[middle].title} has pixels of only {usual:g} µm, which would shrink the images that state none; "
            "correct its pixel size, or give them theirs."
        )
    return usual


def step_for(image: Image, settings: Settings, microns_per_pixel: float | None) -> float:
    """The factor by which an image is shrunk for a model whose training images had this pixel size."""
    size = _checked_size(image)
    ratio = microns_per_pixel / size if microns_per_pixel and size else 1.0
    power = 2.0 ** round(math.log2(ratio))
    step = settings.downsample_for(microns_per_pixel) * (power if alike(ratio, power) else ratio)
    if not 1 / _MOST_ENLARGED <= step <= _MOST_SHRUNK:
        change, most = (
            (f"enlarged {1 / step:.3g}", _MOST_ENLARGED) if step < 1 else (f"shrunk {step:.0f}", _MOST_SHRUNK)
        )
        raise HistolexError(
            f"{image.title} would have to be {change} times to reach the model's resolution, and the limit is {most}; "
            "check its pixel size, or train at a resolution nearer to it."
        )
    return step


def check_size(image: Image, step: float, cell: int) -> None:
    if min(image.shape[:2]) / step < cell:
        raise HistolexError(
            f"{image.title} is {image.shape[1]}×{image.shape[0]} pixels, smaller than one patch of "
            f"{cell * step:.0f}×{cell * step:.0f}; use a larger image{', or check its pixel size' * (step > 1)}."
        )


def _checked_size(image: Image) -> float | None:
    if (size := image.microns_per_pixel) and not _SMALLEST <= size <= _LARGEST:
        raise HistolexError(
            f"{image.title} has a pixel size of {size:g} µm; give one from {_SMALLEST} to {_LARGEST}, "
            "such as 0.5 for a scan at 20×."
        )
    return size

"""Noticing regions that were drawn on another image, at another resolution or in another program's coordinates."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import shapely

from ..base.errors import HistolexError
from ..base.words import quoted
from .classes import is_ignore
from .images import Image
from .regions import Region
from .windows import Window

_LOOKS, _SIDE = 15, 32  # squares in each class, and their pixels
_PALEST_TISSUE, _FLAT = 170, 3.0
_MEANS_EMPTY = re.compile(r"glass|background|\bbg\b|blank|empty|white|space|\bair|lumen|fat|adipo|steato|non.?tissue")


def misplacement(regions: Sequence[Region], image: Image, *, on_glass: bool = True) -> str:
    """A warning if most of a class's area lies outside the image or, unless `on_glass` is off, on its glass."""
    by_class = defaultdict(list)
    for region in regions:
        if not is_ignore(region.class_name):
            by_class[region.class_name].append(region.geometry)
    outside, bare = [], []
    for name, shapes in by_class.items():
        inside, bounds = np.array(shapes, object), shapely.bounds(shapes)
        overhang = (bounds[:, :2] < 0).any(axis=1) | (bounds[:, 2:] > image.shape[1::-1]).any(axis=1)
        inside[overhang] = shapely.intersection(inside[overhang], shapely.box(0, 0, *image.shape[1::-1]))
        if 2 * shapely.area(inside).sum() < shapely.area(shapes).sum():
            outside.append(name)
        elif on_glass and not _MEANS_EMPTY.search(name.casefold()) and _is_mostly_glass(inside, image):
            bare.append(name)
    places = {
        f"outside the image ({image.file_shape[1]:,} by {image.file_shape[0]:,} pixels)": outside,
        "on glass": bare,
    }
    if not (said := [f"of {quoted(names)} lie mostly {where}" for where, names in places.items() if names]):
        return ""
    return (
        f"On {image.name or 'this image'}, the regions {', and those '.join(said)}; check that they were drawn on this "
        "image at full resolution, and exported by the program that drew them."
    )


def _is_mostly_glass(shapes: np.ndarray, image: Image) -> bool:
    """It looks at evenly spread places, and only until the answer is known."""
    totals, glass = np.cumsum(shapely.area(shapes)), 0
    for look in range(_LOOKS):
        x, y = _point_in(shapes[np.searchsorted(totals, (look + 0.5) / _LOOKS * totals[-1])], look)
        try:
            pixels = image.read(Window(y, x, y, x).grown(_SIDE // 2).clipped(image.shape))
        except HistolexError:  # training names a damaged image
            return False
        glass += pixels.mean(axis=(0, 1)).min() > _PALEST_TISSUE and pixels.std(axis=(0, 1)).max() < _FLAT
        if max(glass, look + 1 - glass) > _LOOKS / 2:
            break
    return glass > _LOOKS / 2


def _point_in(shape: shapely.Geometry, seed: int) -> tuple[int, int]:
    corners = np.reshape(shape.bounds, (2, 2))
    points = np.random.default_rng(seed).uniform(corners[0], corners[1], (64, 2))
    inside = points[shapely.contains_xy(shape, points)]
    x, y = inside[0] if len(inside) else shape.point_on_surface().coords[0]
    return int(x), int(y)

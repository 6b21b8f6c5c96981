"""Growing a region over tissue that looks like the place that was pointed at."""

from collections.abc import Sequence

import numpy as np
import shapely
from scipy import ndimage
from shapely.geometry.base import BaseGeometry
from skimage.color import rgb2lab

from .images import Image
from .tracing import trace
from .windows import Window

# In cells, which follow the zoom.
_REACH = 110
_BLUR = 4.0
_SEED_RADIUS = 3
_LARGEST_HOLE = 300
_NARROWEST = np.hypot(*np.mgrid[-4:5, -4:5]) < 4.5


def similar_area(image: Image, seeds: Sequence[tuple[float, float]], step: float, tolerance: float) -> BaseGeometry:
    """The area joined to the seeds (x, y) whose smoothed colour and contrast are like theirs.

    The image is seen shrunk by `step`, and `tolerance` is a distance in CIELAB.
    """
    step = max(step, 1.0)
    shape = image.shape_at(step)
    cells = np.floor(np.array(seeds)[:, ::-1] / step).astype(int)
    cells = cells[((cells >= 0) & (cells < shape)).all(axis=1)]
    if not len(cells):
        return shapely.Polygon()
    window = Window(*cells.min(axis=0).tolist(), *(cells.max(axis=0) + 1).tolist()).grown(_REACH).clipped(shape)
    looks = _looks(image.read(window, step))
    unseeded = np.ones(window.shape, bool)
    unseeded[tuple((cells - window[:2]).T)] = False
    distance = ndimage.distance_transform_edt(unseeded)
    seeded = distance <= _SEED_RADIUS
    alike = np.linalg.norm(looks - np.median(looks[seeded], axis=0), axis=2) <= tolerance
    # Blurring makes the rim between any two tissues look like a third, along which the area would leak.
    alike = ndimage.binary_opening(alike, _NARROWEST)
    area = ndimage.binary_propagation(seeded, mask=seeded | (alike & (distance < _REACH)))
    gaps, _ = ndimage.label(ndimage.binary_fill_holes(area) & ~area)
    area |= (gaps > 0) & (np.bincount(gaps.ravel())[gaps] <= _LARGEST_HOLE)
    polygons = trace(area, origin=(window.top * step, window.left * step), step=step)
    return shapely.union_all(polygons).simplify(0.75 * step)  # just enough to straighten a diagonal's stairs


def _looks(pixels: np.ndarray) -> np.ndarray:
    """Each cell's surroundings: their mean colour, and the spread of their lightness."""
    lab = rgb2lab(pixels)
    mean = ndimage.gaussian_filter(lab, _BLUR, axes=(0, 1))
    variance = ndimage.gaussian_filter(lab[..., 0] ** 2, _BLUR) - mean[..., 0] ** 2
    return np.dstack([mean, np.sqrt(variance.clip(0))])

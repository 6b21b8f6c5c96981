"""From rasters to geometry."""

from collections.abc import Sequence
from typing import Any

import contourpy
import numpy as np
import shapely
from scipy import ndimage

from .regions import Region


def trace(inside: np.ndarray, *, origin: tuple[float, float] = (0, 0), step: float = 1.0) -> list[shapely.Polygon]:
    """A polygon for each connected area of true cells, along their edges. The grid is placed as in `rasterize`."""
    contours = contourpy.contour_generator(z=np.pad(inside, 1), fill_type="ChunkCombinedOffsetOffset")
    found: Any = contours.filled(0.75, 2)  # above a half, cells that share only a corner stay apart
    (points,), (ring_starts,), (polygon_starts,) = found
    if points is None:
        return []
    # A contour runs straight along the cells' edges, and takes a slanting step wherever it cuts one of their corners.
    rings, steps = _owners(ring_starts), np.diff(points, axis=0)
    turns = (rings[1:] == rings[:-1]) & steps.all(axis=1)
    corners = np.floor(points[:-1] + steps / 2)[turns]
    polygons = shapely.polygons(shapely.linearrings(corners, indices=rings[1:][turns]), indices=_owners(polygon_starts))
    pinched = ~shapely.is_valid(polygons)  # a ring touches itself at a corner
    polygons[pinched] = shapely.buffer(polygons[pinched], 0)
    return shapely.transform(polygons, lambda xy: xy * step + origin[::-1]).tolist()


def _owners(starts: np.ndarray) -> np.ndarray:
    """For each item, the number of the run that holds it."""
    return np.repeat(np.arange(len(starts) - 1), np.diff(starts))


def trace_labels(labels: np.ndarray, class_names: Sequence[str]) -> list[Region]:
    """The inverse of `rasterize`: `i + 1` becomes regions of `class_names[i]`."""
    regions = []
    for index, box in enumerate(ndimage.find_objects(labels, len(class_names))):
        if box:
            polygons = trace(labels[box] == index + 1, origin=(box[0].start, box[1].start))
            regions += [Region(polygon, class_names[index]) for polygon in polygons]
    return regions

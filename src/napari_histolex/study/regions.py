"""Labelled regions as geometry, and their rasters."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from .frames import moved

SLIVER_AREA = 1e-3  # square pixels


@dataclass(frozen=True)
class Region:
    """An area with a class.

    Parameters
    ----------
    geometry
        A shapely polygon. x is the column and y the row, in full-resolution pixels from the image's corner.
    class_name
        Its class, or its name if it is an analysis region.

    Examples
    --------
    >>> Region(shapely.box(0, 0, 20, 10), "tumour").geometry.area
    200.0
    """

    geometry: BaseGeometry
    class_name: str


def moved_regions(regions: Sequence[Region], matrix: np.ndarray) -> list[Region]:
    if np.array_equal(matrix, np.eye(3)):
        return list(regions)
    shapes = moved([region.geometry for region in regions], matrix)
    for index in np.flatnonzero(~shapely.is_valid(shapes)):  # rounding can push a corner across an edge
        shapes[index] = areas_of(shapes[index])
    return [Region(shape, region.class_name) for shape, region in zip(shapes, regions, strict=True)]


def rasterize(
    regions: Sequence[Region],
    class_names: Sequence[str],
    shape: Sequence[int],
    *,
    origin: tuple[float, float] = (0, 0),
    step: float = 1.0,
) -> np.ndarray:
    """`i + 1` where a cell's centre lies in a region of `class_names[i]`, else 0. Later regions cover earlier ones.

    Parameters
    ----------
    regions, class_names
        What to draw, and the classes in the order of their values.
    shape
        The grid's rows and columns.
    origin, step
        The row and column at which the grid starts, and the width of its cells in pixels.

    Examples
    --------
    >>> rasterize([Region(shapely.box(0, 0, 2, 1), "tumour")], ["stroma", "tumour"], (1, 3)).tolist()
    [[2, 2, 0]]
    """
    labels = np.zeros(shape[:2], np.uint8)
    values = {name: index + 1 for index, name in enumerate(class_names)}
    corner = np.array(origin[::-1])
    bounds = shapely.bounds([region.geometry for region in regions]).reshape(-1, 2, 2)
    boxes = np.nan_to_num(np.ceil((bounds - corner) / step - 0.5)).clip(0, labels.shape[::-1]).astype(int)
    for index in np.flatnonzero((boxes[:, 1] > boxes[:, 0]).all(axis=1)).tolist():
        (left, top), (right, bottom) = boxes[index]
        covered = _covered(regions[index].geometry, corner + boxes[index, 0] * step, step, bottom - top, right - left)
        labels[top:bottom, left:right][covered] = values.get(regions[index].class_name, 0)
    return labels


def _covered(geometry: BaseGeometry, corner: np.ndarray, step: float, height: int, width: int) -> np.ndarray:
    """Scan-line fill: a centre is inside when an odd number of edges cross its row to its left."""
    points, ring = shapely.get_coordinates(shapely.get_rings(shapely.get_parts(geometry)), return_index=True)
    points = (points - corner) / step - 0.5
    joined = ring[1:] == ring[:-1]
    (x0, y0), (x1, y1) = points[:-1][joined].T, points[1:][joined].T
    first, last = np.ceil(np.sort([y0, y1], axis=0)).clip(0, height).astype(int)
    counts = last - first
    edge = np.repeat(np.arange(len(counts)), counts)
    rows = np.arange(len(edge)) - (np.cumsum(counts) - counts - first)[edge]
    crossings = x0[edge] + (rows - y0[edge]) * (x1 - x0)[edge] / (y1 - y0)[edge]
    flips = np.zeros((height, width + 1), np.uint8)
    np.bitwise_xor.at(flips, (rows, np.ceil(crossings).clip(0, width).astype(int)), 1)
    return np.bitwise_xor.accumulate(flips, axis=1)[:, :-1].view(bool)


def areas_of(geometry: BaseGeometry) -> BaseGeometry:
    """The valid polygons in `geometry`: outlines drawn by hand often cross themselves."""
    valid = shapely.make_valid(geometry, method="structure", keep_collapsed=False)
    polygons = [part for part in shapely.get_parts(shapely.get_parts(valid)) if isinstance(part, shapely.Polygon)]
    return polygons[0] if len(polygons) == 1 else shapely.union_all(polygons) if polygons else shapely.Polygon()

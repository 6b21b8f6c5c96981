"""Regions as stretches of the image's rows, and the pixels of a map that lie in them.

A pixel is in a region when its centre is. Every figure follows that one rule, so regions that tile an image add up.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from ...base.compiled import compiled
from ...base.parallel import parallel_map
from ...progress import Progress
from ...study import Window
from ..label_map import LabelMap
from .blocks import Runs, blocks_of

# A centre that lay exactly on a border might be rounded into both regions that share it, or into neither.
_CENTRE = np.array([0.5 + 1e-7 * np.pi, 0.5 + 1e-7])


class Spans:
    """The pixels of several shapes. `rows[i]` has a row, a first column and a last column + 1 for each stretch."""

    def __init__(self, shapes: Sequence[BaseGeometry], image_shape: tuple[int, int]) -> None:
        self.rows = [_stretches(shape, image_shape) for shape in shapes]
        self._bounds = shapely.bounds(list(shapes)).reshape(-1, 4).T

    def __len__(self) -> int:
        return len(self.rows)

    def near(self, edges: Edges) -> Iterator[tuple[int, np.ndarray]]:
        """Each shape that may reach these squares, with its stretches in their rows."""
        (left, top, right, bottom), (ys, xs) = self._bounds, edges
        for index in np.flatnonzero((top < ys[-1]) & (bottom > ys[0]) & (left < xs[-1]) & (right > xs[0])).tolist():
            yield index, self.rows[index]


class Edges(NamedTuple):
    """The image's row and column at which each square of a window begins, and where the last ends."""

    ys: np.ndarray
    xs: np.ndarray

    @classmethod
    def of(cls, labels: LabelMap) -> Edges:
        return cls(*(np.r_[0, extents.cumsum()].astype(np.int64) for extents in labels.extents))

    def cut(self, window: Window) -> Edges:
        return Edges(self.ys[window.top : window.bottom + 1], self.xs[window.left : window.right + 1])


def tally(labels: LabelMap, n_classes: int, spans: Spans | None = None, progress: Progress | None = None) -> np.ndarray:
    """Each class's pixels (column) in the whole image (row 0), and in each shape."""
    all_edges, shapes = Edges.of(labels), spans or Spans([], labels.image_shape)

    def count(window: Window) -> dict[int, np.ndarray]:
        runs, edges = Runs.of(labels.read(window)), all_edges.cut(window)
        values, n = runs.labels.astype(np.int32), n_classes + 1
        found = {index + 1: overlap(runs, values, n, edges, rows) for index, rows in shapes.near(edges)}
        return found | {0: np.bincount(values, pixels_of(runs, edges), n).astype(np.int64)}

    pixels = np.zeros((len(shapes) + 1, n_classes), np.int64)
    for found in parallel_map(count, blocks_of(labels), progress):
        pixels[list(found)] += np.array(list(found.values()))[:, 1:]
    return pixels


def pixels_of(runs: Runs, edges: Edges) -> np.ndarray:
    """The image's pixels in each run."""
    return np.diff(edges.ys).repeat(np.diff(runs.first)) * (edges.xs.take(runs.stops) - edges.xs.take(runs.starts))


@compiled()
def overlap(runs: Runs, numbers: np.ndarray, n: int, edges: Edges, stretches: np.ndarray) -> np.ndarray:
    """The pixels of the stretches that lie in runs of each number up to `n`."""
    (first, starts, stops, _), (ys, xs) = runs, edges
    pixels, y = np.zeros(n, np.int64), 0
    for index in range(np.searchsorted(stretches[:, 0], ys[0]), np.searchsorted(stretches[:, 0], ys[-1])):
        left, right = max(stretches[index, 1], xs[0]), min(stretches[index, 2], xs[-1])
        if left >= right:
            continue
        while ys[y + 1] <= stretches[index, 0]:
            y += 1
        square = np.searchsorted(xs, left, side="right") - 1
        for run in range(first[y] + np.searchsorted(stops[first[y] : first[y + 1]], square, "right"), first[y + 1]):
            if xs[starts[run]] >= right:
                break
            pixels[numbers[run]] += min(xs[stops[run]], right) - max(xs[starts[run]], left)
    return pixels


def _stretches(shape: BaseGeometry, image_shape: tuple[int, int]) -> np.ndarray:
    points, ring = shapely.get_coordinates(shapely.get_rings(shapely.get_parts(shape)), return_index=True)
    points, joined = points - _CENTRE, ring[1:] == ring[:-1]
    (x0, y0), (x1, y1) = points[:-1][joined].T, points[1:][joined].T
    first, last = np.ceil(np.sort([y0, y1], axis=0)).clip(0, image_shape[0]).astype(np.int64)
    counts, width = last - first, image_shape[1] + 1
    edge = np.repeat(np.arange(len(counts)), counts)
    rows = np.arange(len(edge)) - (np.cumsum(counts) - counts - first)[edge]
    columns = np.ceil(x0[edge] + (rows - y0[edge]) * (x1 - x0)[edge] / (y1 - y0)[edge]).clip(0, width - 1)
    rows, columns = np.divmod(np.sort(rows * width + columns.astype(np.int64)).reshape(-1, 2), width)
    return np.column_stack([rows[:, 0], columns]).astype(np.int32)

"""A prediction's measured map as polygons."""

import math

import numpy as np
import shapely

from ..base.parallel import parallel_map
from ..progress import Progress
from ..study import Region, Window
from ..study.tracing import trace
from ..study.windows import grid_shape
from ..tissue import Prediction
from ..tissue.label_map import TILE, LabelMap
from ..tissue.measure.blocks import Runs, blocks_of
from ..tissue.measure.spans import Edges

_BLOCK = 700  # squares; an outline with very many holes is slow to work with, here and in other programs
_MOST_SQUARES, _MOST_RUNS = 16_000_000, 1_000_000  # more make a file that other programs cannot open in good time


def prediction_regions(prediction: Prediction, progress: Progress | None = None) -> list[Region]:
    """A polygon for each connected area of one class. They hold exactly the pixels of `prediction.to_mask()`.

    On a slide, areas are cut into pieces along a grid of about 700 squares, and a map with more detail than other
    programs can open is sampled more coarsely. The areas of its polygons are then close to the measured ones.

    Parameters
    ----------
    prediction
        Its map is traced as it is measured.
    progress
        Reports and cancels.

    Examples
    --------
    >>> prediction = Prediction(np.float32([[[1, 0], [0, 1]]]), ["a", "b"], ["red", "blue"], 10, (10, 20))
    >>> [(region.class_name, region.geometry.area) for region in prediction_regions(prediction)]
    [('a', 100.0), ('b', 100.0)]
    """
    progress = progress or Progress()
    labels = prediction.prepare(progress.quiet()).measured
    if labels.step < prediction.cell_size:
        labels = _manageable(labels, progress.quiet())
    rows, columns = map(np.flatnonzero, labels.extents)  # a square narrower than a pixel may hold none
    ys, xs = map(np.unique, Edges.of(labels))

    def in_pixels(corners: np.ndarray) -> np.ndarray:
        across, down = corners.astype(int).T
        return np.column_stack([xs[across], ys[down]]).astype(float)

    def outline(block: Window) -> dict[int, list[shapely.Polygon]]:
        down, across = rows[block.slices[0]], columns[block.slices[1]]
        values = labels.read(Window(int(down[0]), int(across[0]), int(down[-1]) + 1, int(across[-1]) + 1))
        values = values.take(down - down[0], axis=0).take(across - across[0], axis=1)
        present = np.unique(Runs.of(values).labels).tolist()
        traced = {value: trace(values == value, origin=block[:2]) for value in present if value}
        return {value: shapely.transform(polygons, in_pixels).tolist() for value, polygons in traced.items()}

    found = parallel_map(outline, Window(0, 0, len(rows), len(columns)).even_tiles(_BLOCK), progress)
    return [
        Region(polygon, name)
        for value, name in enumerate(prediction.classes, 1)
        for block in found
        for polygon in block.get(value, [])
    ]


def _manageable(labels: LabelMap, progress: Progress) -> LabelMap:
    """The map, sampled as finely as the limits allow."""
    factor = math.ceil(math.sqrt(max(len(labels.tiles()), 1) * TILE**2 / _MOST_SQUARES))
    while True:
        sampled = _sampled(labels, factor, progress)
        if (runs := sum(len(Runs.of(sampled.read(block)).labels) for block in blocks_of(sampled))) <= _MOST_RUNS:
            return sampled
        factor = math.ceil(factor * math.sqrt(runs / _MOST_RUNS))


def _sampled(labels: LabelMap, factor: int, progress: Progress) -> LabelMap:
    if factor == 1:
        return labels
    made = LabelMap(grid_shape(labels.shape, factor), labels.step * factor, labels.image_shape)
    tiles = Window.whole(made.shape).tiles(TILE)
    parallel_map(lambda tile: made.write(tile, labels.sample(tile, made.step)), tiles, progress)
    return made

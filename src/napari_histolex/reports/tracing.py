"""A prediction's cells as polygons."""

import numpy as np
import shapely

from ..base.parallel import parallel_map
from ..study import Region, Window
from ..study.tracing import trace
from ..tissue import Prediction
from ..tissue.measure.spans import Edges

_BLOCK = 700  # cells; an outline with very many holes is slow to work with, here and in other programs


def prediction_regions(prediction: Prediction) -> list[Region]:
    """A polygon for each connected area of one class. They hold exactly the pixels of `prediction.to_mask()`.

    On a slide, areas are cut into pieces along a grid of about 700 cells.
    """
    measured = prediction.measured
    rows, columns = map(np.flatnonzero, measured.extents)  # a square narrower than a pixel may hold none
    ys, xs = map(np.unique, Edges.of(measured))

    def in_pixels(corners: np.ndarray) -> np.ndarray:
        across, down = corners.astype(int).T
        return np.column_stack([xs[across], ys[down]]).astype(float)

    def outline(block: Window) -> list[list[shapely.Polygon]]:
        down, across = rows[block.slices[0]], columns[block.slices[1]]
        labels = measured.read(Window(down[0], across[0], down[-1] + 1, across[-1] + 1))
        labels = labels.take(down - down[0], axis=0).take(across - across[0], axis=1)
        return [trace(labels == value + 1, origin=block[:2]) for value in range(len(prediction.classes))]

    found = parallel_map(outline, Window(0, 0, len(rows), len(columns)).even_tiles(_BLOCK))
    return [
        Region(polygon, name)
        for index, name in enumerate(prediction.classes)
        for polygon in shapely.transform([polygon for block in found for polygon in block[index]], in_pixels)
    ]

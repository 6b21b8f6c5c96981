"""A prediction's cells as polygons."""

import numpy as np
import shapely

from ..study import Region, Window
from ..study.tracing import trace
from ..tissue import Prediction

_BLOCK = 700  # cells; an outline with very many holes is slow to work with, here and in other programs


def prediction_regions(prediction: Prediction) -> list[Region]:
    """A polygon for each connected area of one class. They hold exactly the pixels of `prediction.to_mask()`.

    On a slide, areas are cut into pieces along a grid of about 700 cells.
    """
    (rows, tops), (columns, lefts) = (np.unique(cells, return_index=True) for cells in prediction.cells_of_pixels())
    height, width = prediction.image_shape
    xs, ys = np.append(lefts, width), np.append(tops, height)

    def in_pixels(corners: np.ndarray) -> np.ndarray:
        across, down = corners.astype(int).T
        return np.column_stack([xs[across], ys[down]]).astype(float)

    blocks = Window(0, 0, len(rows), len(columns)).even_tiles(_BLOCK)
    labels, regions = prediction.labels[np.ix_(rows, columns)], []
    for value, name in enumerate(prediction.classes, 1):
        cells = [polygon for block in blocks for polygon in trace(labels[block.slices] == value, origin=block[:2])]
        regions += [Region(polygon, name) for polygon in shapely.transform(cells, in_pixels)]
    return regions

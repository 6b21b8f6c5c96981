"""Predictions made from drawn labels, whose true areas are known."""

import numpy as np

from napari_histolex.study import default_color, rasterize
from napari_histolex.tissue import Prediction
from napari_histolex.tissue.label_map import LabelMap

CLASSES = ["Tumour", "Stroma", "Fat"]


def mapped(labels, step=2, *, clear=None, claims=(False, False, True), microns=0.5, **settings):
    """With the default step and pixel size, a square of the map is 1 µm²."""
    shape = tuple(int(n * step) for n in labels.shape)
    return Prediction(
        np.full((1, 1, 3), 1 / 3, np.float32),
        CLASSES,
        list(map(default_color, range(3))),
        max(shape),
        shape,
        microns,
        fine=LabelMap.of(labels.astype(np.uint8), step, shape),
        clear=None if clear is None else LabelMap.of(clear.astype(np.uint8), step, shape),
        claims=claims,
    ).with_measuring(**settings)


def drawn(regions, side, step=2, **options):
    return mapped(rasterize(regions, CLASSES, (int(side / step),) * 2, step=step), step, **options)

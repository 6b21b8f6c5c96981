"""Areas within drawn regions, and lesions."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ...study import Region, Window, rasterize
from ...study.windows import grid_shape
from ..decision import clusters
from ..prediction import Prediction

_MOST_SAMPLES = 4_000_000  # in one region; a larger one is sampled more coarsely than by pixel


def region_areas(prediction: Prediction, regions: Sequence[Region]) -> pd.DataFrame:
    """For each region (counted from 1) and each class: the pixels, the share of the region's tissue, and mm²."""
    pixels = np.array([_pixels_by_class(prediction, region) for region in regions]).reshape(-1, len(prediction.classes))
    return pd.DataFrame(
        {
            "region": np.arange(len(regions)).repeat(pixels.shape[1]) + 1,
            "region class": [region.class_name for region in regions for _ in prediction.classes],
            "class": prediction.classes * len(regions),
            "pixels": pixels.ravel().round().astype(np.int64),
            "share": (pixels / pixels.sum(axis=1, keepdims=True).clip(min=1)).ravel(),
            "mm2": pixels.ravel() * prediction.mm2_per_pixel,
        }
    )


def _pixels_by_class(prediction: Prediction, region: Region) -> np.ndarray:
    left, top, right, bottom = np.nan_to_num(region.geometry.bounds)
    box = Window(int(top), int(left), int(bottom) + 1, int(right) + 1).clipped(prediction.image_shape)
    if min(box.shape) <= 0:
        return np.zeros(len(prediction.classes))
    step = int(np.sqrt(box.area / _MOST_SAMPLES)) + 1
    inside = rasterize([region], [region.class_name], grid_shape(box.shape, step), origin=box[:2], step=step) > 0
    rows, columns = (
        (start + (np.arange(n) + 0.5) * step) // prediction.cell_size
        for start, n in zip(box, inside.shape, strict=False)
    )
    labels = prediction.labels.take(rows.astype(int), axis=0, mode="clip").take(
        columns.astype(int), axis=1, mode="clip"
    )
    return np.bincount(labels[inside], minlength=len(prediction.classes) + 1)[1:] * float(step**2)


def lesions(prediction: Prediction) -> pd.DataFrame:
    """For each class, how many separate areas it has, and the size of the largest."""
    rows, (down, across) = [], prediction.extents
    for index, name in enumerate(prediction.classes):
        numbers = clusters(prediction.labels == index + 1)
        sizes = np.zeros(numbers.max() + 1)
        for height, line in zip(down, numbers, strict=True):
            np.add.at(sizes, line, height * across)
        sizes = sizes[1:]
        largest = int(sizes.max(initial=0))
        rows.append((name, len(sizes), largest, largest * prediction.mm2_per_pixel))
    return pd.DataFrame(rows, columns=["class", "count", "largest pixels", "largest mm2"])

"""Areas within drawn regions, and lesions."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ...study import Region
from ..decision import clusters
from ..prediction import Prediction
from .spans import Spans, tally


def region_areas(prediction: Prediction, regions: Sequence[Region]) -> pd.DataFrame:
    """For each region (counted from 1) and each class: the pixels, the share of the region's tissue, and mm²."""
    spans = Spans([region.geometry for region in regions], prediction.image_shape)
    pixels = tally(prediction.measured, len(prediction.classes), spans)[1:]
    return pd.DataFrame(
        {
            "region": np.arange(len(regions)).repeat(pixels.shape[1]) + 1,
            "region class": [region.class_name for region in regions for _ in prediction.classes],
            "class": prediction.classes * len(regions),
            "pixels": pixels.ravel(),
            "share": (pixels / pixels.sum(axis=1, keepdims=True).clip(min=1)).ravel(),
            "mm2": pixels.ravel() * prediction.mm2_per_pixel,
        }
    )


def lesions(prediction: Prediction) -> pd.DataFrame:
    """For each class, how many separate areas it has, and the size of the largest."""
    rows, (down, across) = [], prediction.measured.extents
    for index, name in enumerate(prediction.classes):
        numbers = clusters(prediction.measured.read() == index + 1)
        sizes = np.zeros(numbers.max() + 1)
        for height, line in zip(down, numbers, strict=True):
            np.add.at(sizes, line, height * across)
        sizes = sizes[1:]
        largest = int(sizes.max(initial=0))
        rows.append((name, len(sizes), largest, largest * prediction.mm2_per_pixel))
    return pd.DataFrame(rows, columns=["class", "count", "largest pixels", "largest mm2"])

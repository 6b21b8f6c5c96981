"""Areas within drawn regions, and lesions."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ...study import Region
from ..prediction import Prediction
from .measurement import lesion_counts
from .objects import find_objects
from .spans import Spans, tally


def region_areas(prediction: Prediction, regions: Sequence[Region]) -> pd.DataFrame:
    """For each region (counted from 1) and each class: the pixels, the share of the region's tissue, and mm².

    Parameters
    ----------
    prediction, regions
        The map as it is measured, and the regions to measure in. `measure_image` gives their other figures too.

    Examples
    --------
    >>> from shapely import box
    >>> prediction = Prediction(np.float32([[[1, 0], [0, 1]]]), ["a", "b"], ["red", "blue"], 10, (10, 20))
    >>> region_areas(prediction, [Region(box(5, 0, 20, 10), "right")])["pixels"].tolist()
    [50, 100]
    """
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
    """For each class, how many objects it has that are neither specks nor seams, and the size of the largest.

    Parameters
    ----------
    prediction
        Its measuring settings say what is too small or too thin to count.

    Examples
    --------
    >>> prediction = Prediction(np.float32([[[1, 0], [0, 1], [1, 0]]]), ["a", "b"], ["red", "blue"], 10, (10, 30))
    >>> lesions(prediction)["count"].tolist()
    [2, 1]
    """
    objects = find_objects(prediction, Spans([], prediction.image_shape))
    (counts,), (largest,) = lesion_counts(objects, 0, len(prediction.classes))
    sizes = {"largest pixels": largest, "largest mm2": largest * prediction.mm2_per_pixel}
    return pd.DataFrame({"class": prediction.classes, "count": counts} | sizes)

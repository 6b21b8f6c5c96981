"""Everything that is measured in one image, for the whole of it and for each analysis region."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ...base.errors import HistolexError
from ...progress import Progress
from ...study import Region, as_image
from ..prediction import Prediction
from .cells import Cells, count_cells
from .cores import tma_cores
from .figures import Figures
from .objects import Objects, find_objects
from .outlines import margin_bands, merged, tissue_pieces
from .spans import Spans, tally
from .stains import stained


@dataclass(frozen=True, eq=False)
class Measurement:
    """What `measure_image` found.

    Attributes
    ----------
    summary, regions, objects
        The whole image's figures, and tables with a row for each analysis region and each object.
    prediction, outlines, figures
        What was measured. `figures` has the whole image's counts, and then those of each of `outlines`.

    Examples
    --------
    >>> prediction = Prediction(np.float32([[[1, 0], [0, 1]]]), ["a", "b"], ["red", "blue"], 10, (10, 20))
    >>> measure_image(prediction).objects["pixels"].tolist()
    [100, 100]
    """

    prediction: Prediction
    outlines: list[Region]
    figures: list[Figures]
    objects: pd.DataFrame

    @property
    def summary(self) -> dict[str, float | int]:
        """The whole image's figures, under the names that they have in `summary.csv`."""
        return self._columns(self.figures[0])

    @property
    def regions(self) -> pd.DataFrame:
        """A row for each region, with `region` and the same figures."""
        pairs = zip(self.outlines, self.figures[1:], strict=True)
        rows = [{"region": region.class_name} | self._columns(figures) for region, figures in pairs]
        return pd.DataFrame(rows, columns=["region", *self.summary])

    def _columns(self, figures: Figures) -> dict[str, float | int]:
        return figures.columns(self.prediction.classes, self.prediction.measuring, self.prediction.mm2_per_pixel)


def measure_image(
    prediction: Prediction,
    regions: Sequence[Region] = (),
    *,
    image: Any = None,
    cells: Cells | None = None,
    progress: Progress | None = None,
) -> Measurement:
    """Measure areas, ratios, objects, a stain and cells, as the prediction's measuring settings ask.

    Parameters
    ----------
    prediction
        Use its `with_measuring` for other settings, and `with_painted` for the user's labels.
    regions
        Analysis regions, each named by its `class_name`. They may overlap, and those of one name are one region.
        The pieces, cores and margins that the settings ask for are added.
    image
        The image that was classified, as a path, an array or an `Image`. Only a stain needs it.
    cells
        From `read_cells`, `Cells.at` or `Cells.of_labels`.
    progress
        Reports and cancels.

    Examples
    --------
    >>> from shapely import box
    >>> prediction = Prediction(np.float32([[[1, 0], [0, 1]]]), ["a", "b"], ["red", "blue"], 10, (10, 20))
    >>> found = measure_image(prediction.with_measuring(ratios=["R = a / b"]), [Region(box(5, 0, 20, 10), "right")])
    >>> found.summary["R"], found.regions["R"].tolist(), found.objects["pixels"].tolist()
    (1.0, [0.5], [100, 100])
    """
    progress, stain, n = progress or Progress(), prediction.measuring.stain, len(prediction.classes)
    image = None if image is None or not stain else as_image(image)
    if stain and (image is None or image.shape[:2] != prediction.image_shape):
        raise HistolexError(f"Measuring {stain} needs the image that was classified; give it as `image`.")
    labels = prediction.prepare(progress.part(0, 0.3, "Cleaning the map")).measured
    made = found_regions(prediction, progress.part(0.3, 0.4, "Finding regions"))
    names = {region.class_name for region in regions}
    made = [Region(each.geometry, each.class_name + " (found)" * (each.class_name in names)) for each in made]
    outlines = merged([*regions, *made])
    spans = Spans([region.geometry for region in outlines], prediction.image_shape)
    counts = {"cells": count_cells(cells, labels, n, spans)} if cells is not None else {}
    counts["pixels"] = tally(labels, n, spans, progress.part(0.4, 0.5, "Measuring areas"))
    counts["by_hand"] = tally(prediction.by_hand, n, spans, progress.quiet()).sum(axis=1)
    objects = find_objects(prediction, spans, progress.part(0.5, 0.7 if stain else 1, "Measuring objects"))
    counts["lesions"], counts["largest"] = lesion_counts(objects, len(spans), n)
    if stain:
        positive = stained(prediction, image, stain, progress.part(0.7, 1, f"Measuring {stain}"))
        counts["stained"] = tally(positive, n, spans, progress.quiet())
    figures = [
        Figures(**{name: values[row].tolist() for name, values in counts.items()}, graded=cells is None or cells.graded)
        for row in range(len(spans) + 1)
    ]
    objects.table.insert(2, "region", _homes(objects, outlines))
    return Measurement(prediction, outlines, figures, objects.table)


def found_regions(prediction: Prediction, progress: Progress | None = None) -> list[Region]:
    """The pieces, cores and margins that the prediction's measuring settings ask for."""
    progress, settings, regions = progress or Progress(), prediction.measuring, []
    if settings.find_regions:
        regions += {"pieces": tissue_pieces, "cores": tma_cores}[settings.find_regions](
            prediction, progress.part(0, 0.4)
        )
    if name := settings.margin_class:
        regions += margin_bands(prediction, name, settings.margin_width, settings.margin_gap, progress.part(0.4, 1))
    return regions


def lesion_counts(objects: Objects, n_regions: int, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """For the whole image and then each region: each class's objects, and the most pixels that one has in it."""
    region, index, pixels = objects.shared.T
    rows = np.r_[np.zeros(len(objects.labels), int), region + 1]
    places = rows, np.r_[objects.labels, objects.labels[index]] - 1
    counts, largest = np.zeros((2, n_regions + 1, n_classes), int)
    np.add.at(counts, places, 1)
    np.maximum.at(largest, places, np.r_[objects.table["pixels"], pixels])
    return counts, largest


def _homes(objects: Objects, outlines: Sequence[Region]) -> np.ndarray:
    """The region that holds the most of each object, and of several that hold as much, the smallest."""
    areas = np.array([each.geometry.area for each in outlines])
    region, index, pixels = objects.shared.T
    order = np.lexsort((region, areas[region], -pixels))
    held, first = np.unique(index[order], return_index=True)
    homes = np.full(len(objects.table), None, object)
    homes[held] = np.array([each.class_name for each in outlines], object)[region[order[first]]]
    return homes

"""How the prediction is shown. It knows neither Qt nor napari."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from psygnal import Signal
from shapely.geometry.base import BaseGeometry

if TYPE_CHECKING:
    from ..tissue import Prediction

CONFIDENCE = "Confidence"


@dataclass(frozen=True)
class ProbabilityMap:
    """The probability of one class or, with None, of whichever wins."""

    class_name: str | None = None

    @property
    def title(self) -> str:
        return f"Probability of {self.class_name}" if self.class_name else CONFIDENCE

    def values(self, prediction: Prediction) -> tuple[np.ndarray, float]:
        """A grid from 0 to 1, and the size of its cells."""
        if self.class_name is None:
            return prediction.confidence, prediction.cell_size
        return prediction.probabilities[..., prediction.classes.index(self.class_name)], prediction.cell_size


@dataclass(frozen=True, eq=False)
class ResponseMap:
    """Where one atom responds on the current image, from 0 to its strongest."""

    title: str
    grid: np.ndarray
    cell_size: float

    def values(self, prediction: Prediction) -> tuple[np.ndarray, float]:
        return self.grid, self.cell_size


class OverlayView:
    #: `map` is new.
    map_changed = Signal()
    cutoff_changed = Signal()
    marker_changed = Signal()

    def __init__(self) -> None:
        #: Shown in place of the classes' colours.
        self.map: ProbabilityMap | ResponseMap | None = None
        #: Patches that the model is less sure of are left clear.
        self.cutoff = 0.0
        #: The place being reviewed or explained.
        self.marker: BaseGeometry | None = None

    def show_map(self, shown: ProbabilityMap | ResponseMap | None) -> None:
        self.map = shown
        self.map_changed.emit()

    def set_cutoff(self, cutoff: float) -> None:
        self.cutoff = cutoff
        self.cutoff_changed.emit()

    def mark(self, shape: BaseGeometry | None) -> None:
        if shape is not self.marker:
            self.marker = shape
            self.marker_changed.emit()

    def forget_image(self) -> None:
        self.mark(None)
        if isinstance(self.map, ResponseMap):
            self.show_map(None)

    def forget_classes_not_in(self, prediction: Prediction) -> None:
        if isinstance(self.map, ProbabilityMap) and self.map.class_name not in (None, *prediction.classes):
            self.show_map(None)


def reading_at(prediction: Prediction, row: float, column: float) -> str:
    """The class and its probability at a pixel, in words. Outside the image there are none."""
    height, width = prediction.image_shape
    if not (0 <= row < height and 0 <= column < width):
        return ""
    sizes = prediction.labels.shape
    cell = tuple(min(int(at / prediction.cell_size), size - 1) for at, size in zip((row, column), sizes, strict=True))
    if label := prediction.labels[cell]:
        return f"{prediction.classes[label - 1]} {prediction.confidence[cell]:.0%}"
    return "Not classified"

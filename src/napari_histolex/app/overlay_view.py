"""How the prediction is shown. It knows neither Qt nor napari."""

from collections.abc import Callable
from dataclasses import dataclass
from math import floor, inf
from typing import TYPE_CHECKING

import numpy as np
from psygnal import Signal
from shapely.geometry.base import BaseGeometry

from ..study import Region, Window

if TYPE_CHECKING:
    from ..tissue import Cells, Prediction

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
    #: `cutoff`, `shows_patches` or `is_blind` is new.
    classes_changed = Signal()
    legend_changed = Signal()
    #: `marker`, `outlines`, `cells` or `stained` is new.
    marker_changed = Signal()
    #: A place on the current image that should be brought into view.
    visited = Signal(object)
    #: An area of it that should fill the view.
    framed = Signal(object)

    def __init__(self) -> None:
        #: Shown in place of the classes' colours.
        self.map: ProbabilityMap | ResponseMap | None = None
        #: Patches that the model is less sure of are left clear.
        self.cutoff = 0.0
        #: Whether the classes are those of the model's patches, and not the finer map that is measured.
        self.shows_patches = False
        self.has_legend = True
        #: Whether nothing may tell the classes, as while a point of an audit is asked.
        self.is_blind = False
        #: The place being reviewed or explained.
        self.marker: BaseGeometry | None = None
        #: The analysis regions, and the chosen one of them.
        self.outlines: tuple[tuple[Region, ...], Region | None] = (), None
        self.cells: Cells | None = None
        #: Gives the pixels of a window, at a step, that are positive for the stain.
        self.stained: Callable[[Window, int], np.ndarray] | None = None

    def show_map(self, shown: ProbabilityMap | ResponseMap | None) -> None:
        self.map = shown
        self.map_changed.emit()

    def set_cutoff(self, cutoff: float) -> None:
        self.cutoff = cutoff
        self.classes_changed.emit()

    def show_patches(self, shown: bool) -> None:
        if shown != self.shows_patches:
            self.shows_patches = shown
            self.classes_changed.emit()

    def set_blind(self, is_blind: bool) -> None:
        if is_blind != self.is_blind:
            self.is_blind = is_blind
            self.classes_changed.emit()
            self.marker_changed.emit()

    def show_legend(self, shown: bool) -> None:
        self.has_legend = shown
        self.legend_changed.emit()

    def classes_of(self, prediction: Prediction) -> ShownClasses:
        return ShownClasses(prediction, inf if self.is_blind else self.cutoff, self.shows_patches)

    def mark(self, shape: BaseGeometry | None) -> None:
        if shape is not self.marker:
            self.marker = shape
            self.marker_changed.emit()

    def frame(self, area: BaseGeometry) -> None:
        if not area.is_empty:
            self.framed.emit(area)

    def show_outlines(self, regions: tuple[Region, ...], chosen: Region | None) -> None:
        if (regions, chosen) != self.outlines:
            self.outlines = regions, chosen
            self.marker_changed.emit()

    def show_cells(self, cells: Cells | None) -> None:
        if cells is not self.cells:
            self.cells = cells
            self.marker_changed.emit()

    def show_stained(self, stained: Callable[[Window, int], np.ndarray] | None) -> None:
        self.stained = stained
        self.marker_changed.emit()

    def forget_image(self) -> None:
        self.mark(None)
        self.show_cells(None)
        if isinstance(self.map, ResponseMap):
            self.show_map(None)

    def forget_classes_not_in(self, prediction: Prediction) -> None:
        if isinstance(self.map, ProbabilityMap) and self.map.class_name not in (None, *prediction.classes):
            self.show_map(None)


def sample_grid(grid: np.ndarray, cell_size: float, window: Window, step: float) -> np.ndarray:
    """For each pixel of a window of the image shrunk by `step`, the value of the cell under its centre."""
    rows, columns = (
        ((np.arange(run.start, run.stop) + 0.5) * step / cell_size).astype(np.intp).clip(0, size - 1)
        for run, size in zip(window.slices, grid.shape, strict=True)
    )
    return grid[rows].take(columns, axis=1)  # `take` would first copy the whole of one class's probabilities


@dataclass(frozen=True)
class ShownClasses:
    """A prediction's labels as they are shown at one moment. Any thread may read them."""

    prediction: Prediction
    cutoff: float
    patches: bool

    def __call__(self, window: Window, step: float) -> np.ndarray:
        prediction, size = self.prediction, self.prediction.cell_size
        if self.cutoff > 1:
            return np.zeros(window.shape, np.uint8)
        if self.patches:
            labels = sample_grid(prediction.labels, size, window, step)
        else:
            labels = prediction.measured.sample(window, step, roughly=True)
        if self.cutoff:
            labels *= sample_grid(prediction.confidence, size, window, step) >= self.cutoff
        return labels


def reading_at(prediction: Prediction, view: OverlayView, row: float, column: float) -> tuple[str, float] | None:
    """The class that is shown at a pixel and its probability, if there is one."""
    pixel = Window(floor(row), floor(column), floor(row) + 1, floor(column) + 1)
    if pixel != pixel.clipped(prediction.image_shape) or not (label := view.classes_of(prediction)(pixel, 1).item()):
        return None
    chance = sample_grid(prediction.probabilities[..., label - 1], prediction.cell_size, pixel, 1).item()
    return prediction.classes[label - 1], chance

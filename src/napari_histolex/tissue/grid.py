"""A prediction's arrays while a rule fills them in."""

import numpy as np

from ..study import Image, Window
from ..study.windows import grid_shape
from .glass import clear_pairs
from .label_map import TILE, LabelMap
from .prediction import FIELD

_MOST_SUBDIVIDED = 400_000  # cells, about 100 megapixels; a slide is not looked at closely enough to need more


def subdivision_for(image: Image, step: float, side: int, subdivision: int) -> int:
    return subdivision if Window.whole(grid_shape(image.shape_at(step), side)).area <= _MOST_SUBDIVIDED else 1


class Grid:
    """Windows count the rule's cells of `side` pixels, each of which is `subdivision` cells of the result wide.

    `cells` is the `wanted` part with its context, and `glass` covers it.
    The system gives the arrays memory only where they are written, so glass costs none.
    """

    def __init__(
        self,
        image: Image,
        step: float,
        side: int,
        subdivision: int,
        n_classes: int,
        n_traits: int,
        cells: Window,
        wanted: Window,
        glass: np.ndarray,
    ) -> None:
        self.image, self.step, self.cells, self._wanted, self._glass = image, step, cells, wanted, glass
        self.subdivision = subdivision_for(image, step, side, subdivision)
        shape = grid_shape(image.shape_at(step), side // self.subdivision)
        self.probabilities = np.zeros((*shape, n_classes), np.float32)
        self.novelty = np.zeros(shape, np.float16)
        self.appearance = np.zeros((*grid_shape(shape, FIELD * self.subdivision), n_traits), np.float16)
        self._pair = 2 - side % 2  # pixels along a square of the map
        self._squares = side // self._pair  # along a cell
        self.fine = LabelMap(grid_shape(image.shape_at(step), self._pair), self._pair * step, image.shape[:2])
        self.clear, self._glass_label = self.fine.blank(), 0

    def tissue(self, window: Window) -> np.ndarray:
        return ~self._glass[window.within(self.cells).slices]

    def put(
        self, window: Window, probabilities: np.ndarray, pixels: np.ndarray, labels: np.ndarray | None = None
    ) -> None:
        """Set the window's tissue, from probabilities for the result's cells and any finer `labels` for the map."""
        tissue, n = self.tissue(window), self._squares
        self._write(self.probabilities, window, probabilities, self._fine(tissue)[..., None])
        if labels is None:
            labels = _enlarged(probabilities.argmax(axis=2).astype(np.uint8) + 1, n // self.subdivision)
        clear = clear_pairs(_enlarged(pixels, 2 // self._pair))
        if not tissue.all():
            labels, clear = np.where(by_square := _enlarged(tissue, n), labels, self._glass_label), clear & by_square
        if min((part := window.overlap(self._wanted)).shape) > 0:
            for kept, values in ((self.fine, labels), (self.clear, clear)):
                kept.write(part.times(n), values[part.within(window).times(n).slices])

    def put_fields(self, window: Window, novelty: np.ndarray, appearance: np.ndarray) -> None:
        """Set what is given for each field, counted from the window's corner."""
        by_cell = novelty.clip(max=100).repeat(FIELD, axis=0).repeat(FIELD, axis=1)[Window.whole(window.shape).slices]
        self._write(self.novelty, window, self._fine(by_cell), self._fine(self.tissue(window)))
        fields = Window(*(-(-edge // FIELD) for edge in window))
        self.appearance[fields.slices] = appearance[Window.whole(fields.shape).slices]

    def give_glass_to(self, label: int) -> None:
        glass = self._fine(self._glass)
        self._write(self.probabilities[..., label], self.cells, glass, glass)
        self._glass_label = label + 1
        for tile in self._wanted.aligned_tiles(max(TILE // self._squares, 1)):
            if not (tissue := self.tissue(tile)).all():
                self.fine.write(tile.times(self._squares), _enlarged(~tissue * np.uint8(label + 1), self._squares))

    def _fine(self, values: np.ndarray) -> np.ndarray:
        return _enlarged(values, self.subdivision)

    def _write(self, array: np.ndarray, window: Window, values: np.ndarray, where: np.ndarray) -> None:
        window = window.times(self.subdivision)
        part = window.overlap(self._wanted.times(self.subdivision)).clipped(array.shape)
        if min(part.shape) > 0:
            np.copyto(
                array[part.slices], values[part.within(window).slices], "unsafe", where[part.within(window).slices]
            )


def _enlarged(values: np.ndarray, factor: int) -> np.ndarray:
    return values.repeat(factor, axis=1).repeat(factor, axis=0) if factor > 1 else values

"""Image-sized pyramids that are computed only where napari looks.

They have the image's own shape, so they take its transform unchanged, end exactly at its edge, and cost the same for a
slide as for a snapshot.
"""

from collections.abc import Callable, Sequence
from math import ceil, prod
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ...study import Window

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

_COARSEST_SIDE = 256


class Tile(NamedTuple):
    """Some rows and columns of a level whose pixels each span `step` of the image's."""

    rows: range
    columns: range
    step: int

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), len(self.columns)

    @property
    def window(self) -> Window:
        return Window(self.rows.start, self.columns.start, self.rows.stop, self.columns.stop)


class Level:
    """A read-only array that calls `render` for the part that is indexed."""

    def __init__(self, render: Callable[[Tile], np.ndarray], shape: Sequence[int], dtype: DTypeLike, step: int):
        self._render, self._step = render, step
        self.shape = (ceil(shape[0] / step), ceil(shape[1] / step), *shape[2:])
        self.dtype, self.ndim, self.size = np.dtype(dtype), len(shape), prod(self.shape)

    def __getitem__(self, key: Any) -> np.ndarray:
        key = (*(key if isinstance(key, tuple) else (key,)), slice(None), slice(None))[: self.ndim]
        if any(part is Ellipsis or part is None for part in key):
            raise IndexError("Index each axis with a slice or with integers.")
        (rows, within_rows), (columns, within_columns) = map(_span, key[:2], self.shape[:2])
        if rows and columns:
            pixels = self._render(Tile(rows, columns, self._step))
        else:
            pixels = np.zeros((len(rows), len(columns), *self.shape[2:]), self.dtype)
        return pixels[within_rows, within_columns, *key[2:]]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)

    def __deepcopy__(self, memo: dict) -> Level:
        return self


def _span(index: Any, length: int) -> tuple[range, Any]:
    """The run of an axis that an index needs, and the same index counted from that run's start."""
    if isinstance(index, slice):
        wanted = range(length)[index]
        first, last = sorted((wanted[0], wanted[-1])) if wanted else (0, -1)
        return range(first, last + 1), slice(None, None, wanted.step)
    positions = np.arange(length)[index]
    return range(positions.min(), positions.max() + 1), positions - positions.min()


def pyramid(render: Callable[[Tile], np.ndarray], shape: Sequence[int], dtype: DTypeLike) -> list[Level]:
    levels = [Level(render, shape, dtype, 1)]
    while len(levels) < 2 or max(levels[-1].shape[:2]) > _COARSEST_SIDE:
        levels.append(Level(render, shape, dtype, 2 ** len(levels)))
    return levels


class Raster:
    """A layer's data, for a picture that changes."""

    def __init__(self, render: Callable[[Tile], np.ndarray], shape: Sequence[int], dtype: DTypeLike) -> None:
        *finer, self._coarsest = pyramid(render, shape, dtype)
        # napari asks for the coarsest level only once, so that one is an array, and is changed in place.
        self._overview = np.array(self._coarsest)
        self.levels = [*finer, self._overview]

    def update(self) -> None:
        """Call before refreshing the layer."""
        self._overview[...] = self._coarsest[:]

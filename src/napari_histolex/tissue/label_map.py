"""A byte for every few pixels of an image, kept in compressed tiles so that a slide's map stays small."""

from collections.abc import Callable
from functools import cached_property
from threading import Lock

import numpy as np
from imagecodecs import zstd_decode, zstd_encode

from ..base.parallel import parallel_map
from ..progress import Progress
from ..study import Window

TILE = 256
_SPARSE = 4  # the overview keeps one in so many rows and columns
_patching = Lock()


class LabelMap:
    """Labels on a grid of squares that are `step` pixels of the image wide. Windows count those squares.

    The last row and column may overhang the image, or fall a few pixels short and stand for the rest. What was never
    written is 0, and takes no memory. Threads may write different windows, and read any, at once.
    """

    def __init__(self, shape: tuple[int, int], step: float, image_shape: tuple[int, int]) -> None:
        self.shape, self.step, self.image_shape = shape, step, image_shape
        self._packed: dict[Window, bytes] = {}
        self._overview = np.zeros([-(-size // _SPARSE) for size in shape], np.uint8)

    @classmethod
    def of(cls, labels: np.ndarray, step: float, image_shape: tuple[int, int]) -> LabelMap:
        made = cls((labels.shape[0], labels.shape[1]), step, image_shape)
        made.write(Window.whole(made.shape), labels)
        return made

    def blank(self) -> LabelMap:
        """An empty map on the same grid."""
        return LabelMap(self.shape, self.step, self.image_shape)

    def copy(self) -> LabelMap:
        """The same labels, which can be written to without changing these."""
        made = self.blank()
        made._packed, made._overview = self._packed.copy(), self._overview.copy()
        return made

    def tiles(self) -> list[Window]:
        """The tiles that are not all 0, row by row."""
        return sorted(self._packed.copy())

    def read(self, window: Window | None = None) -> np.ndarray:
        """The labels of a window, with 0 outside the map."""
        window = window or Window.whole(self.shape)
        labels = np.zeros(window.shape, np.uint8)
        for part, tile in self._parts(window):
            if (values := self._unpacked(tile)) is not None:
                labels[part.within(window).slices] = values[part.within(tile).slices]
        return labels

    def write(self, window: Window, labels: np.ndarray) -> None:
        for part, tile in self._parts(window):
            if part == tile:
                self._pack(tile, np.ascontiguousarray(labels[part.within(window).slices], np.uint8))
                continue
            with _patching:
                (values := self.read(tile))[part.within(tile).slices] = labels[part.within(window).slices]
                self._pack(tile, values)

    def changed(self, change: Callable[[Window, np.ndarray], np.ndarray], progress: Progress | None = None) -> LabelMap:
        """A map in which `change` has remade each of `tiles` from its window and labels."""
        made = self.blank()
        parallel_map(lambda tile: made.write(tile, change(tile, self.read(tile))), self.tiles(), progress)
        return made

    def sample(self, window: Window, step: float = 1.0, *, roughly: bool = False) -> np.ndarray:
        """The label under the centre of each pixel of a window of the image shrunk by `step`.

        `roughly` may be off by up to one such pixel, and is quick however much of a slide it covers.
        """
        rows, columns = (
            self._under(np.arange(run.start, run.stop), step, n)
            for run, n in zip(window.slices, self.shape, strict=True)
        )
        if roughly and step >= _SPARSE * self.step:
            return self._overview.take(rows // _SPARSE, axis=0).take(columns // _SPARSE, axis=1)
        labels = np.zeros(window.shape, np.uint8)
        for top, down in _runs(rows):
            for left, across in _runs(columns):
                if (values := self._unpacked(self._tile(top, left))) is not None:
                    labels[down, across] = values.take(rows[down] - top, axis=0).take(columns[across] - left, axis=1)
        return labels

    def at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The label at each point, whose row and column are pixels of the image, counted from its corner."""
        y, x = (
            np.clip(at // self.step, 0, n - 1).astype(np.intp)
            for at, n in zip((rows, columns), self.shape, strict=True)
        )
        tiles, labels = y // TILE * self.shape[1] + x // TILE, np.zeros(len(y), np.uint8)
        order = np.argsort(tiles, kind="stable")
        for group in np.split(order, np.flatnonzero(np.diff(tiles[order])) + 1) if len(y) else ():
            if (values := self._unpacked(self._tile(int(y[group[0]]), int(x[group[0]])))) is not None:
                labels[group] = values[y[group] % TILE, x[group] % TILE]
        return labels

    @cached_property
    def extents(self) -> list[np.ndarray]:
        """The image's pixels in each row of the map, and in each column."""
        pairs = zip(self.image_shape, self.shape, strict=True)
        return [np.bincount(self._under(np.arange(size), 1, n), minlength=n).astype(float) for size, n in pairs]

    def _pack(self, tile: Window, values: np.ndarray) -> None:
        self._overview[tile.in_cells(_SPARSE).slices] = values[::_SPARSE, ::_SPARSE]
        if values.any():
            self._packed[tile] = bytes(zstd_encode(values, level=1))
        else:
            self._packed.pop(tile, None)

    def _under(self, pixels: np.ndarray, step: float, n: int) -> np.ndarray:
        return np.clip((pixels + 0.5) * step // self.step, 0, n - 1).astype(np.intp)

    def _tile(self, row: int, column: int) -> Window:
        top, left = row - row % TILE, column - column % TILE
        return Window(top, left, min(top + TILE, self.shape[0]), min(left + TILE, self.shape[1]))

    def _parts(self, window: Window) -> list[tuple[Window, Window]]:
        inside = window.clipped(self.shape)
        parts = inside.aligned_tiles(TILE) if min(inside.shape) > 0 else []
        return [(part, self._tile(part.top, part.left)) for part in parts]

    def _unpacked(self, tile: Window) -> np.ndarray | None:
        packed = self._packed.get(tile)
        return None if packed is None else np.frombuffer(zstd_decode(packed), np.uint8).reshape(tile.shape)


def _runs(indices: np.ndarray) -> list[tuple[int, slice]]:
    """For rising indices, the start of each tile that they meet, and which of them lie in it."""
    tiles, starts = np.unique(indices // TILE, return_index=True)
    return list(zip((tiles * TILE).tolist(), map(slice, starts, [*starts[1:], len(indices)]), strict=True))

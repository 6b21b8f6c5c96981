"""What the pooled rule asks of a way to describe cells, and a store for the descriptors."""

import hashlib
from collections.abc import Callable, Hashable
from functools import partial
from threading import Lock
from typing import Any, Protocol

import numpy as np
from cachetools import LRUCache, cachedmethod

from ...study import Image, Window
from ...study.windows import grid_shape
from ..fingerprints import file_version
from .encoding import CELL

TILE = 32  # cells
# Blur in pixels, and a factor of shrinking. The first `N_GROSS` make an image unfamiliar.
ALTERATIONS, N_GROSS = ((2, 1), (0, 1 / 2), (0, 2), (1, 1), (0, 0.75), (0, 1.5)), 3
N_ALTERATIONS = len(ALTERATIONS)


class FeatureSource(Protocol):
    """From pixels to a descriptor for each cell of `CELL` pixels, with a mean near 0 over the training tissue."""

    @property
    def width(self) -> int:
        """The numbers in a descriptor."""

    @property
    def margin(self) -> int:
        """The cells around a cell whose pixels shape its descriptor."""

    @property
    def emphases(self) -> np.ndarray:
        """(views, neighbourhoods, width): how freely a regression may use each number. The first view is the usual."""

    @property
    def shifts(self) -> np.ndarray:
        """How each of `ALTERATIONS`, and then some changes of stain, move the mean descriptor's first numbers."""

    def describe(self, image: Image, step: float, cells: Window) -> np.ndarray:
        """(rows, columns, width) for a window of about a tile, in the image shrunk by `step`."""

    def appearance(self, descriptors: np.ndarray) -> np.ndarray:
        """A few numbers of each descriptor that are close where tissue looks alike."""

    def contributions(
        self, image: Image, step: float, cells: Window, pool: Callable[[np.ndarray], np.ndarray], weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """What each atom, what colour and what an encoder adds to each class's score.

        `pool` averages values of the `cells` over each neighbourhood, and `weights` has a matrix for each of those.
        """

    def atom_images(self) -> list[np.ndarray]:
        """Each class's atoms as (n, side, side, 3)."""

    def atom_response(self, atom: int, image: Image, step: float, cells: Window) -> np.ndarray: ...

    def arrays(self) -> dict[str, np.ndarray]:
        """What the model file keeps."""


class FeatureStore:
    """Keeps tiles of descriptors, so that after a correction only the read-out has to be fitted and applied again.

    A tile is known by its pixels, or by the state of its file, so an image may be changed at any time.

    Parameters
    ----------
    max_bytes
        Past this, the tiles used longest ago go first.

    Examples
    --------
    >>> from napari_histolex import TissueModel
    >>> images, store = np.random.default_rng(0).integers(0, 200, (2, 32, 32, 3), dtype=np.uint8), FeatureStore()
    >>> TissueModel.train(images, ["a", "b"], store=store).predict(images[0], store=store).classes
    ['a', 'b']
    """

    def __init__(self, max_bytes: int = 512 << 20) -> None:
        self._tiles: LRUCache = LRUCache(max_bytes, lambda kept: kept.nbytes)
        self._lock = Lock()

    def describe(self, source: FeatureSource, image: Image, step: float, cells: Window) -> np.ndarray:
        """What `source.describe` gives, assembled from tiles that are aligned to the image."""
        shape, version = image.shape_at(step), file_version(image)
        grid, descriptors = grid_shape(shape, CELL), np.empty((*cells.shape, source.width), np.float32)
        for part in cells.aligned_tiles(TILE):
            top, left = part.top - part.top % TILE, part.left - part.left % TILE
            tile = Window(top, left, top + TILE, left + TILE).clipped(grid)
            seen = tile.grown(source.margin).times(CELL).clipped(shape)
            content = version or hashlib.sha256(np.ascontiguousarray(image.read(seen, step))).digest()
            key: Any = (source, content, shape, step, tile)
            kept = self._kept(key, partial(source.describe, image, step, tile))
            descriptors[part.within(cells).slices] = kept[part.within(tile).slices]
        return descriptors

    @cachedmethod(lambda self: self._tiles, lambda self, key, make: key, lambda self: self._lock)
    def _kept(self, key: Hashable, make: Callable[[], np.ndarray]) -> np.ndarray:
        return make()

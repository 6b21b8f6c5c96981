"""A cell's descriptor: its atoms' responses and stain histograms, compressed. Training and prediction share it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from threading import Lock

import numpy as np
from cachetools import LRUCache, cachedmethod
from scipy.linalg import block_diag

from ...base.compiled import compiled
from ...study import Image, Window
from ...study.windows import grid_shape
from .encoding import BORDER, CELL, Scale
from .stain import UNCHANGED, optical_density, stain_histograms

HALO = 1 + BORDER // CELL  # cells around a cell whose pixels shape its descriptor
TILE = 32  # cells
# Blur in pixels, and a factor of shrinking. The first `N_GROSS` make an image unfamiliar.
ALTERATIONS, N_GROSS = ((2, 1), (0, 1 / 2), (0, 3), (1, 1), (0, 0.7), (0, 1.5)), 3
_NEIGHBOUR = 0.36  # a Gaussian of 0.7 cells


@dataclass(frozen=True)
class Describer:
    """Descriptors come in blocks, one a scale and then one for colour, each `(roots - means) @ projection`."""

    scales: list[Scale]
    projections: list[np.ndarray]
    means: np.ndarray  # of all the blocks' roots
    shifts: np.ndarray  # how each of `ALTERATIONS` moves the mean descriptor

    @cached_property
    def centre(self) -> np.ndarray:
        return self.means @ block_diag(*self.projections)

    @property
    def widths(self) -> list[int]:
        return [projection.shape[1] for projection in self.projections]

    def appearance(self, descriptors: np.ndarray) -> np.ndarray:
        """The leading components of each block. Colour has more and larger ones, since it is a single block."""
        *by_scale, colour = np.split(descriptors, np.cumsum(self.widths)[:-1], axis=-1)
        return np.concatenate([*(block[..., :4] for block in by_scale), 2 * colour[..., :8]], axis=-1)

    def describe(self, image: Image, step: float, cells: Window, restaining: np.ndarray = UNCHANGED) -> np.ndarray:
        """The descriptors of a window of cells, which should be about a tile to stay in the processor's cache."""
        roots = response_roots(self.scales, image, step, cells, restaining)
        blocks = [block.reshape(cells.area, -1) @ axes for block, axes in zip(roots, self.projections, strict=True)]
        descriptors = np.concatenate(blocks, axis=1)
        descriptors -= self.centre
        return descriptors.reshape(*cells.shape, -1)


def response_roots(
    scales: Sequence[Scale], image: Image, step: float, cells: Window, restaining: np.ndarray = UNCHANGED
) -> list[np.ndarray]:
    """Square roots of the lightly blurred responses at each scale, and then of the stain histograms."""
    source = cells.grown(1).clipped(grid_shape(image.shape_at(step), CELL))
    pixels = image.read(source.times(CELL).grown(BORDER), step)
    blocks = [scale.encode(scale.density(pixels, restaining)) for scale in scales]
    inside = pixels[BORDER:-BORDER, BORDER:-BORDER]
    blocks.append(stain_histograms(optical_density(inside, 2, restaining), CELL // 2))
    return [_blurred_roots(block, *cells.within(source)) for block in blocks]


@compiled(fastmath=True)
def _blurred_roots(values: np.ndarray, top: int, left: int, bottom: int, right: int) -> np.ndarray:
    rows, columns, depth = values.shape
    roots = np.empty((bottom - top, right - left, depth), np.float32)
    down = np.empty((columns, depth), np.float32)
    side, middle = np.float32(_NEIGHBOUR / (1 + 2 * _NEIGHBOUR)), np.float32(1 / (1 + 2 * _NEIGHBOUR))
    for y in range(top, bottom):
        above, row, below = values[max(y - 1, 0)], values[y], values[min(y + 1, rows - 1)]
        for x in range(columns):
            for k in range(depth):
                down[x, k] = middle * row[x, k] + side * (above[x, k] + below[x, k])
        for x in range(left, right):
            before, here, after, root = (
                down[max(x - 1, 0)],
                down[x],
                down[min(x + 1, columns - 1)],
                roots[y - top, x - left],
            )
            for k in range(depth):
                root[k] = np.sqrt(middle * here[k] + side * (before[k] + after[k]))
    return roots


class FeatureStore:
    """Keeps tiles of descriptors, so that after a correction only the read-out has to be fitted and applied again.

    An image is known by the identity of its pixel array, which must not be changed in place. The tiles used longest ago
    go first once `max_bytes` is passed.
    """

    def __init__(self, max_bytes: int = 512 << 20) -> None:
        self._tiles: LRUCache = LRUCache(max_bytes, lambda kept: kept[0].nbytes)
        self._lock = Lock()

    @cachedmethod(
        lambda self: self._tiles,
        lambda _, describer, image, step, tile, stain: (
            id(describer),
            id(image.levels[0]),
            step,
            tile,
            stain.tobytes(),
        ),
        lambda self: self._lock,
    )
    def _tile(self, describer: Describer, image: Image, step: float, tile: Window, stain: np.ndarray) -> tuple:
        """The descriptors, and then what must stay alive while its id is in the key."""
        return describer.describe(image, step, tile, stain), describer, image

    def describe(
        self, describer: Describer, image: Image, step: float, cells: Window, restaining: np.ndarray = UNCHANGED
    ) -> np.ndarray:
        """What `describer.describe` gives, assembled from tiles that are aligned to the image."""
        grid = grid_shape(image.shape_at(step), CELL)
        descriptors = np.empty((*cells.shape, len(describer.centre)), np.float32)
        for part in cells.aligned_tiles(TILE):
            top, left = part.top - part.top % TILE, part.left - part.left % TILE
            tile = Window(top, left, top + TILE, left + TILE).clipped(grid)
            kept, *_ = self._tile(describer, image, step, tile, restaining)
            descriptors[part.within(cells).slices] = kept[part.within(tile).slices]
        return descriptors

"""The black areas with which scanners and stitching programs fill what they did not photograph."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .windows import Window

OVERVIEW_SIDE = 2048
_BLACK = 2  # ink and stain let more light through, and have noise
_FRINGE = 64  # JPEG's ringing along the fill's edge is darker than this
_SMALLEST_SIDE = 32  # pixels
_STRIDE = 8
_FEWEST_LIT = 1000


def has_black(pixels: np.ndarray) -> bool:
    """A quick look at a lattice that runs along all four edges."""
    lattices = (pixels[::_STRIDE, ::_STRIDE], pixels[-1, ::_STRIDE], pixels[::_STRIDE, -1], pixels[-1:, -1])
    return any(each[..., 0].min() <= _BLACK and _brightest(each).min() <= _BLACK for each in lattices)


def is_dark_field(samples: Sequence[np.ndarray]) -> bool:
    """Whether these show fluorescence, whose background is truly black. In bright field much is pale in all colours."""
    pixels = np.concatenate([each[::2, ::2].reshape(-1, 3) for each in samples])
    lit = pixels[_brightest(pixels) > _BLACK]
    return len(lit) >= _FEWEST_LIT and bool(np.quantile(lit.min(axis=1), 0.75) < 100)


@dataclass(frozen=True)
class Fill:
    """Where an image has fill, on a grid of `step` pixels and with a margin."""

    near: np.ndarray
    step: float

    @classmethod
    def find(cls, overview: np.ndarray, step: float) -> Fill | None:
        """Fill is pure black, and either reaches the image's edge or has the straight sides of skipped tiles."""
        from scipy import ndimage  # slow to import, and few images have anything black

        black = _brightest(overview) <= _BLACK
        if np.count_nonzero(~black) < 4 * _FEWEST_LIT or is_dark_field([overview]):
            return None
        # Specks of ringing would count as corners.
        parts, count = ndimage.label(ndimage.maximum_filter(ndimage.minimum_filter(black, 3), 3))
        padded = np.pad(parts, 1)
        squares = np.stack([padded[:-1, :-1], padded[:-1, 1:], padded[1:, :-1], padded[1:, 1:]])
        owners, filled = squares.max(axis=0), np.count_nonzero(squares, axis=0)
        corners, outline = (np.bincount(owners[at], minlength=count + 1) for at in (filled % 2 == 1, filled % 4 > 0))
        is_fill = corners <= outline / 4
        is_fill[np.concatenate([parts[0], parts[-1], parts[:, 0], parts[:, -1]])] = True
        is_fill &= np.bincount(parts.ravel()) * step**2 >= _SMALLEST_SIDE**2
        is_fill[0] = False
        reach = max(round(16 / step), 2)  # a JPEG block
        return cls(ndimage.maximum_filter(is_fill[parts], 2 * reach + 1), step) if is_fill.any() else None

    def whitened(self, pixels: np.ndarray, window: Window, pitch: tuple[float, float]) -> np.ndarray:
        """`pixels` are the `window` of a level whose pixels have the height and width `pitch`."""
        rows, columns = (
            ((np.arange(span.start, span.stop) + 0.5) * size / self.step).astype(np.intp)
            for span, size in zip(window.slices, pitch, strict=True)
        )
        near = self.near.take(rows, axis=0, mode="clip").take(columns, axis=1, mode="clip")
        return pixels | ((near & (_brightest(pixels) < _FRINGE)) * np.uint8(255))[..., None]


def _brightest(pixels: np.ndarray) -> np.ndarray:
    return np.maximum(np.maximum(pixels[..., 0], pixels[..., 1]), pixels[..., 2])

"""From pixels to cells: how strongly each atom responds in each cell, whatever its orientation."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...base.compiled import compiled
from ...base.lanes import LANES, load, magnitude, repeat, root, store
from ...base.parallel import serial_blas
from .stain import UNCHANGED, optical_density
from .symmetry import PATCH, WIDTH, Whitening, fold, orbit_offsets, part_products, squared_norms

CELL = 16
_THRESHOLD = 0.25  # of the whitened patch's norm


class Magnification(NamedTuple):
    factor: int  # of downsampling
    stride: int  # between patches, in downsampled pixels
    n_components: int
    floor: float  # of the whitening
    noise: float = 0.003  # variance of optical density below which a patch is not raised to full contrast
    atoms: int = 1  # times the usual number


# Fine scales are whitened hard, which brings out faint patterns of colour. The coarsest is there for shapes.
MAGNIFICATIONS = (
    Magnification(1, 4, 112, 0.02),
    Magnification(2, 4, 112, 0.02),
    Magnification(4, 2, 112, 0.02),
    Magnification(8, 1, 64, 0.1, noise=0.03, atoms=2),
)
BORDER = 2 * CELL  # pixels around a cell that the coarsest patches reach


@dataclass(frozen=True)
class Scale:
    """The dictionaries at one magnification, class after class."""

    magnification: Magnification
    whitening: Whitening
    atoms: np.ndarray

    @cached_property
    def patterns(self) -> np.ndarray:
        with serial_blas():
            return self.whitening.patterns(self.atoms)

    def only(self, atom: int) -> Scale:
        return replace(self, atoms=self.atoms[atom : atom + 1])

    def density(self, pixels: np.ndarray, restaining: np.ndarray = UNCHANGED) -> np.ndarray:
        """Of whole cells with their border, the optical density that patches centred on the cells cover."""
        factor, stride, *_ = self.magnification
        inset = BORDER - factor * (PATCH - stride) // 2
        return optical_density(pixels[inset:-inset, inset:-inset], factor, restaining)

    def encode(self, density: np.ndarray) -> np.ndarray:
        """Mean responses of each atom and then of its negative in each cell, from what `density` gives."""
        factor, stride, _, _, noise, _ = self.magnification
        side, pitch = CELL // factor, 3 * density.shape[1]
        rows, columns = (np.arange(0, size - PATCH + stride, side) for size in density.shape[:2])
        steps = np.arange(0, side, stride)
        corners, places = (np.add.outer(y * pitch, 3 * x).ravel() for y, x in ((rows, columns), (steps, steps)))
        cells = np.empty((len(corners), 2 * len(self.atoms)), np.float32)
        _encode(density.ravel(), corners, places, orbit_offsets(density), noise, self.whitening.rows, self.atoms, cells)
        return cells.reshape(len(rows), len(columns), -1)


@compiled()
def _encode(
    flat: np.ndarray,
    corners: np.ndarray,
    places: np.ndarray,
    offsets: np.ndarray,
    noise: float,
    whitening: np.ndarray,
    atoms: np.ndarray,
    cells: np.ndarray,
) -> None:
    """Sixteen cells at a time, a lane each, from pixels to pooled responses within the first-level cache."""
    width, n_atoms, zero = len(whitening), len(atoms), repeat(np.float32(0))
    pixels, parts = np.empty((8, LANES), np.float32), np.empty((8 * WIDTH, LANES), np.float32)
    white, sums = np.empty((8 * width, LANES), np.float32), np.empty((2 * n_atoms, LANES), np.float32)
    patches, share = np.empty(LANES, np.int64), np.float32(1 / len(places))
    for start in range(0, len(corners), LANES):
        for k in range(2 * n_atoms):
            store(sums, k, zero)
        for place in places:
            for lane in range(LANES):
                patches[lane] = corners[min(start + lane, len(corners) - 1)] + place
            fold(flat, patches, offsets, noise, pixels, parts)
            for k in range(width):
                for part, value in enumerate(part_products(parts, whitening, k)):
                    store(white, part * width + k, value)
            threshold = root(squared_norms(white)) * repeat(np.float32(_THRESHOLD))
            for k in range(n_atoms):
                even, even_skew, odd, odd_skew, dd, da, ad, aa = part_products(white, atoms, k)
                # Each centre and swing stands for two orientations half a turn apart.
                kept, kept_odd, swapped, swapped_odd = (
                    even + even_skew,
                    odd + odd_skew,
                    even - even_skew,
                    odd - odd_skew,
                )
                c0, c1, c2, c3 = kept + kept_odd, kept - kept_odd, swapped + swapped_odd, swapped - swapped_odd
                s0, s1, s2, s3 = magnitude(dd + aa), magnitude(dd - aa), magnitude(da + ad), magnitude(da - ad)
                highest = max(max(s0 + c0, s1 + c1), max(s2 + c2, s3 + c3))
                lowest = max(max(s0 - c0, s1 - c1), max(s2 - c2, s3 - c3))
                store(sums, k, load(sums, k) + max(highest - threshold, zero))
                store(sums, n_atoms + k, load(sums, n_atoms + k) + max(lowest - threshold, zero))
        for lane in range(min(LANES, len(corners) - start)):
            for k in range(2 * n_atoms):
                cells[start + lane, k] = sums[k, lane] * share

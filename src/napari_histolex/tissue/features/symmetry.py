"""Patches in a basis where their eight rotations and mirror images share their dot products.

The symmetries of a square split a patch into four parts that they can only negate, and a pair of parts that they can
also swap. Whitening keeps the parts separate, and an atom's response in all eight orientations follows from one small
product a part: a fifth of the work of eight whole products.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...base.compiled import compiled
from ...base.lanes import LANES, load, repeat, root, store

PATCH = 8
_HALF = PATCH // 2
# A pixel and its images under the symmetries are one orbit. Those on a diagonal are met twice.
_ORBITS = np.array([(i, j) for i in range(_HALF) for j in range(i + 1)])
_WEIGHTS = np.where(_ORBITS[:, 0] == _ORBITS[:, 1], np.sqrt(0.5), 1).astype(np.float32)
WIDTH = 3 * len(_ORBITS)  # values in one part
_ORBIT_PIXELS = np.array(
    [
        [
            (y, x, channel)
            for down, across in ((i, j), (j, i))
            for y in (_HALF + down, _HALF - 1 - down)
            for x in (_HALF + across, _HALF - 1 - across)
        ]
        for i, j in _ORBITS
        for channel in range(3)
    ]
)


def orbit_offsets(density: np.ndarray) -> np.ndarray:
    """Where in the flattened image, from a patch's corner, each value of each orbit lies: (WIDTH, 8)."""
    return _ORBIT_PIXELS @ np.array([3 * density.shape[1], 3, 1])


@compiled()
def fold(
    flat: np.ndarray, corners: np.ndarray, offsets: np.ndarray, noise: float, pixels: np.ndarray, parts: np.ndarray
) -> None:
    """Write sixteen contrast-normalised patches into `parts` (8 * WIDTH, LANES). `pixels` (8, LANES) is scratch."""
    for k in range(WIDTH):
        for image in range(8):
            offset = offsets[k, image]
            for lane in range(LANES):
                pixels[image, lane] = flat[np.uint64(corners[lane] + offset)]
        weight = repeat(_WEIGHTS[k // 3] * np.float32(0.5))
        shared = weight * repeat(np.float32(0.5**0.5))
        # p is an orbit's four mirror images, and q their transposes.
        p0, p1, p2, p3 = load(pixels, 0), load(pixels, 1), load(pixels, 2), load(pixels, 3)
        q0, q1, q2, q3 = load(pixels, 4), load(pixels, 5), load(pixels, 6), load(pixels, 7)
        p_even, p_odd, q_even, q_odd = p0 + p1 + p2 + p3, p0 - p1 - p2 + p3, q0 + q1 + q2 + q3, q0 - q1 - q2 + q3
        store(parts, k, (p_even + q_even) * shared)
        store(parts, WIDTH + k, (p_even - q_even) * shared)
        store(parts, 2 * WIDTH + k, (p_odd + q_odd) * shared)
        store(parts, 3 * WIDTH + k, (p_odd - q_odd) * shared)
        store(parts, 4 * WIDTH + k, (p0 + p1 - p2 - p3) * weight)
        store(parts, 5 * WIDTH + k, (q0 + q1 - q2 - q3) * weight)
        store(parts, 6 * WIDTH + k, (q0 - q1 + q2 - q3) * weight)
        store(parts, 7 * WIDTH + k, (p0 - p1 + p2 - p3) * weight)
    for channel in range(3):  # a constant lies wholly in the first part
        mean = repeat(np.float32(0))
        for k in range(channel, WIDTH, 3):
            mean = mean + load(parts, k) * repeat(_WEIGHTS[k // 3] * np.float32(8 / PATCH**2))
        for k in range(channel, WIDTH, 3):
            store(parts, k, load(parts, k) - mean * repeat(_WEIGHTS[k // 3]))
    variance = squared_norms(parts) / repeat(np.float32(3 * PATCH**2))
    gain = repeat(np.float32(1)) / root(variance + repeat(np.float32(noise)))
    for k in range(8 * WIDTH):
        store(parts, k, load(parts, k) * gain)


@compiled(inline="always")
def squared_norms(parts: np.ndarray) -> Any:
    first = second = repeat(np.float32(0))
    for k in range(0, len(parts), 2):
        first, second = first + load(parts, k) * load(parts, k), second + load(parts, k + 1) * load(parts, k + 1)
    return first + second


@compiled(inline="always")
def part_products(parts: np.ndarray, rows: np.ndarray, row: int) -> Any:
    """The products of each single part with a row's, then of the paired parts with each of the row's."""
    width = np.uint64(len(parts) // 8)
    a = b = c = d = repeat(np.float32(0))
    for k in range(width):
        second, third, fourth = k + width, k + width + width, k + width + width + width
        a, b = a + load(parts, k) * repeat(rows[row, k]), b + load(parts, second) * repeat(rows[row, second])
        c, d = c + load(parts, third) * repeat(rows[row, third]), d + load(parts, fourth) * repeat(rows[row, fourth])
    e = f = g = h = repeat(np.float32(0))
    for k in range(np.uint64(4) * width, np.uint64(6) * width):
        other = k + width + width
        down, across, row_down, row_across = (
            load(parts, k),
            load(parts, other),
            repeat(rows[row, k]),
            repeat(rows[row, other]),
        )
        e, f, g, h = e + down * row_down, f + down * row_across, g + across * row_down, h + across * row_across
    return a, b, c, d, e, f, g, h


def folded_patches(density: np.ndarray, tops: np.ndarray, lefts: np.ndarray, noise: float) -> np.ndarray:
    """The patches with these corners, as rows of `8 * WIDTH` values."""
    corners = np.resize(3 * (tops * density.shape[1] + lefts).astype(np.int64), (-(-len(tops) // LANES), LANES))
    parts, pixels = np.empty((len(corners), 8 * WIDTH, LANES), np.float32), np.empty((8, LANES), np.float32)
    offsets = orbit_offsets(density)
    for batch, out in zip(corners, parts, strict=True):
        fold(density.ravel(), batch, offsets, noise, pixels, out)
    return parts.swapaxes(1, 2).reshape(-1, 8 * WIDTH)[: len(tops)]


def _split_parts(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rows of folded or whitened values as their single parts (4, n, w) and their paired ones (2, n, 2w)."""
    single, paired = np.hsplit(rows, 2)
    return np.stack(np.hsplit(single, 4)), np.stack(np.hsplit(paired, 2))


@dataclass(frozen=True)
class Whitening:
    """Principal components of patches in all eight orientations, part by part."""

    single: np.ndarray  # (4, WIDTH, n)
    paired: np.ndarray  # (2 * WIDTH, 2 * n)

    @classmethod
    def fit(cls, folded: np.ndarray, n_components: int, floor: float) -> Whitening:
        """Components with a variance under `floor` are amplified no further."""

        def components(values: np.ndarray, count: int) -> np.ndarray:
            variances, axes = np.linalg.eigh((values.T @ values).astype(np.float64) / len(values))
            return (axes / np.sqrt(variances + floor))[:, ::-1][:, :count].astype(np.float32, order="C")

        single, paired = _split_parts(folded)
        return cls(
            np.stack([components(part, n_components // 8) for part in single]),
            components(np.vstack(list(paired)), n_components // 4),
        )

    @cached_property
    def rows(self) -> np.ndarray:
        """The components as rows whose `part_products` with a folded patch are eight of its whitened values."""
        return np.ascontiguousarray(np.vstack([*self.single, *np.hsplit(self.paired, 2)]).T)

    def apply(self, folded: np.ndarray) -> np.ndarray:
        single, paired = _split_parts(folded)
        return np.hstack([*(single @ self.single), *(paired @ self.paired)])

    def patterns(self, atoms: np.ndarray) -> np.ndarray:
        """What whitened atoms look like, as (n, PATCH, PATCH, 3) changes of optical density."""
        size = 3 * PATCH**2
        impulses = np.eye(size, dtype=np.float32).reshape(-1, PATCH, 3)
        whitened = self.apply(folded_patches(impulses, np.arange(size) * PATCH, np.zeros(size), 1.0))
        return (atoms @ np.linalg.pinv(whitened, rcond=1e-4)).reshape(-1, PATCH, PATCH, 3)

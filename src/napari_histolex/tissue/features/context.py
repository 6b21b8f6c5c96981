"""A cell's neighbourhood: Gaussian means over the tissue around it."""

from functools import lru_cache

import numpy as np

from ...study import Window

SIGMAS = (0, 2.5, 6)  # in cells; 0 is the cell itself
REACH = 12


def neighbourhood(values: np.ndarray, tissue: np.ndarray, cells: Window, sigma: float) -> np.ndarray:
    """Means of `values` (rows, columns, n) around each of `cells`. Glass and the outside of the image do not count."""
    if not sigma:
        return values[cells.slices]
    source = cells.grown(REACH).clipped(values.shape)
    inner, weights, part = cells.within(source), tissue[source.slices], values[source.slices]
    down = gaussian(inner.top, inner.bottom, source.shape[0], sigma)
    across = gaussian(inner.left, inner.right, source.shape[1], sigma)
    if not weights.all():
        part = part * weights[..., None]
    sums = (down @ (across @ part).reshape(len(part), -1)).reshape(*cells.shape, -1)
    sums /= (down @ weights @ across.T).clip(min=1e-12)[..., None]
    return sums


@lru_cache(maxsize=1024)
def gaussian(start: int, stop: int, size: int, sigma: float) -> np.ndarray:
    """The blur along one axis as a matrix, which BLAS applies faster than a filter would."""
    distance = np.abs(np.arange(start, stop)[:, None] - np.arange(size))
    return (np.exp(-0.5 * (distance / sigma) ** 2) * (distance <= min(REACH, 3 * sigma))).astype(np.float32)


def interpolated(scores: np.ndarray, tissue: np.ndarray, factor: int) -> np.ndarray:
    """Bilinear interpolation to `factor` times as many rows and columns, from the cells of tissue alone."""
    down, across = (_stretch(size, factor) for size in tissue.shape)
    sums = down @ (np.moveaxis(scores, 2, 0) * tissue) @ across.T
    sums /= (down @ tissue @ across.T).clip(min=1e-6)
    return np.moveaxis(sums, 0, 2)


@lru_cache(maxsize=256)
def _stretch(size: int, factor: int) -> np.ndarray:
    places = ((np.arange(size * factor) + 0.5) / factor - 0.5).clip(0, size - 1)
    return (1 - np.abs(places[:, None] - np.arange(size))).clip(min=0).astype(np.float32)

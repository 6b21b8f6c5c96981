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


def interpolated(scores: np.ndarray, tissue: np.ndarray) -> np.ndarray:
    """Bilinear interpolation to half cells, from the cells of tissue alone."""
    values = np.dstack([scores * tissue[..., None], tissue])
    for _ in range(2):
        padded = np.concatenate([values[:1], values, values[-1:]])
        halves = np.stack([3 * values + padded[:-2], 3 * values + padded[2:]], axis=1)
        values = halves.reshape(-1, *values.shape[1:]).swapaxes(0, 1)
    return values[..., :-1] / values[..., -1:].clip(min=1)

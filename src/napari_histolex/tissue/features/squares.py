"""What the fine stage sees of each square of four pixels: stain, contrast, edges and curvature at three widths."""

import numpy as np

from ...base.compiled import compiled
from ...study import Window
from ..crop import POINT_STEP
from .stain import optical_density

SQUARE = POINT_STEP
_SIGMAS = (0.6, 1.5, 4.0)  # in squares
_KERNELS = [np.exp(-0.5 * (np.arange(-round(2.5 * s), round(2.5 * s) + 1) / s) ** 2) for s in _SIGMAS]
_KERNELS = [(kernel / kernel.sum()).astype(np.float32) for kernel in _KERNELS]
MARGIN = len(_KERNELS[-1]) // 2 + 1  # squares around a square that shape its features
_AT_A_WIDTH = 10
N_FEATURES = _AT_A_WIDTH * len(_SIGMAS)
#: The features that are optical densities of red, green and blue, a row for each width.
DENSITIES = np.add.outer(_AT_A_WIDTH * np.arange(len(_SIGMAS)), np.arange(3))


def square_features(pixels: np.ndarray) -> np.ndarray:
    """(features, rows, columns) of squares whose pixels come with a `MARGIN`. None depends on orientation."""
    planes = _planes(optical_density(pixels, SQUARE // 2))
    squares = Window.whole(planes.shape[1:]).grown(-MARGIN)
    features = np.empty((len(_SIGMAS), _AT_A_WIDTH, *squares.shape), np.float32)
    for kernel, of_width in zip(_KERNELS, features, strict=True):
        _at_width(planes, kernel, of_width)
    return features.reshape(N_FEATURES, *squares.shape)


@compiled(fastmath=True)
def _planes(density: np.ndarray) -> np.ndarray:
    """Means over each square's four quarters: densities, their squares, the structure tensor, and lightness."""
    rows, columns = density.shape[0] // 2, density.shape[1] // 2
    planes, quarter = np.empty((10, rows, columns), np.float32), np.float32(0.25)
    light = np.empty((2, 2 * columns), np.float32)
    for y in range(rows):
        above, below = density[2 * y], density[2 * y + 1]
        for side in range(2):
            line = density[2 * y + side]
            for x in range(2 * columns):
                # It falls quickly from white, so that the shapes of spaces stand out more than those of nuclei.
                total = line[x, 0] + line[x, 1] + line[x, 2]
                light[side, x] = np.float32(1) / (np.float32(1) + total + total * total)
        for x in range(columns):
            for k in range(3):
                a, b, c, d = above[2 * x, k], above[2 * x + 1, k], below[2 * x, k], below[2 * x + 1, k]
                planes[k, y, x], planes[3 + k, y, x] = (
                    (a + b + c + d) * quarter,
                    (a * a + b * b + c * c + d * d) * quarter,
                )
            a, b, c, d = light[0, 2 * x], light[0, 2 * x + 1], light[1, 2 * x], light[1, 2 * x + 1]
            across, down = b + d - a - c, c + d - a - b
            planes[6, y, x], planes[7, y, x], planes[8, y, x] = across * across, down * down, across * down
            planes[9, y, x] = (a + b + c + d) * quarter
    return planes


@compiled(fastmath=True)
def _at_width(planes: np.ndarray, kernel: np.ndarray, features: np.ndarray) -> None:
    rows, columns = features.shape[1:]
    start, zero = (planes.shape[1] - rows - len(kernel) - 1) // 2, np.float32(0)
    means, down = np.zeros((len(planes), rows + 2, columns + 2), np.float32), np.empty(planes.shape[2], np.float32)
    for plane in range(len(planes)):
        for y in range(rows + 2):
            down[:] = 0
            for k, weight in enumerate(kernel):
                line = planes[plane, start + y + k]
                for x in range(len(down)):
                    down[x] += weight * line[x]
            mean = means[plane, y]
            for k, weight in enumerate(kernel):
                line = down[start + k :]
                for x in range(len(mean)):
                    mean[x] += weight * line[x]
    for y in range(rows):
        for k in range(3):
            first, second = means[k, y + 1, 1:], means[3 + k, y + 1, 1:]
            level, spread = features[k, y], features[3 + k, y]
            for x in range(columns):
                level[x], spread[x] = first[x], np.sqrt(max(second[x] - first[x] * first[x], zero) + np.float32(1e-4))
        xx, yy, xy = means[6, y + 1, 1:], means[7, y + 1, 1:], means[8, y + 1, 1:]
        edge, coherence = features[6, y], features[7, y]
        for x in range(columns):
            energy, lean, skew = xx[x] + yy[x], xx[x] - yy[x], xy[x] + xy[x]
            edge[x], coherence[x] = np.sqrt(energy), np.sqrt(lean * lean + skew * skew) / (energy + np.float32(1e-4))
        above, here, below, most, least = means[9, y], means[9, y + 1], means[9, y + 2], features[8, y], features[9, y]
        for x in range(columns):
            twice = here[x + 1] + here[x + 1]
            across, along = here[x] + here[x + 2] - twice, above[x + 1] + below[x + 1] - twice
            twist = (above[x] + below[x + 2] - above[x + 2] - below[x]) * np.float32(0.5)
            gap = np.sqrt((across - along) * (across - along) + twist * twist)
            most[x], least[x] = across + along + gap, across + along - gap

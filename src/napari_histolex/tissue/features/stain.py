"""Optical density, stain histograms, and the changes of stain that training sees."""

from functools import cache

import numpy as np

from ...base.compiled import compiled

# Ruifrok and Johnston's haematoxylin, eosin and DAB. Any three independent colours would serve as axes.
_STAINS = np.array([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11], [0.27, 0.57, 0.78]])
_UNMIX = np.linalg.inv(_STAINS)
_LEVELS = np.array([-0.1, 0, 0.1, 0.25, 0.5, 0.9, 1.4])
N_COLOUR_FEATURES = 3 * len(_LEVELS)
UNCHANGED = np.eye(3, dtype=np.float32)


def random_restaining(rng: np.random.Generator) -> np.ndarray:
    """A matrix on optical density that mimics another laboratory's staining."""
    gains = rng.lognormal(0, 0.2, (3, 1)) * rng.lognormal(0, 0.1)
    return (_UNMIX @ (gains * (_STAINS + rng.normal(0, 0.025, (3, 3))))).astype(np.float32)


def optical_density(pixels: np.ndarray, factor: int, restaining: np.ndarray = UNCHANGED) -> np.ndarray:
    """`-ln((I + 1) / 256)` of RGB that is box-averaged by `factor`."""
    density = np.empty((pixels.shape[0] // factor, pixels.shape[1] // factor, 3), np.float32)
    rows = np.require(pixels, requirements=["C", "W"]).reshape(len(pixels), -1)
    _box_density(rows, factor, _density_of_sums(factor), restaining, density)
    return density


@cache
def _density_of_sums(factor: int) -> np.ndarray:
    return -np.log((np.arange(255 * factor**2 + 1, dtype=np.float32) / factor**2 + 1) / 256)


@compiled(fastmath=True)
def _box_density(rows: np.ndarray, factor: int, table: np.ndarray, mix: np.ndarray, density: np.ndarray) -> None:
    sums = np.empty(rows.shape[1], np.uint32)
    for y in range(density.shape[0]):
        sums[:] = 0
        for k in range(factor):
            row = rows[y * factor + k]
            for x in range(len(sums)):
                sums[x] += row[x]
        for x in range(density.shape[1]):
            red = green = blue = 0
            for k in range(x * factor, (x + 1) * factor):
                red, green, blue = red + sums[3 * k], green + sums[3 * k + 1], blue + sums[3 * k + 2]
            r, g, b = table[red], table[green], table[blue]
            for c in range(3):
                density[y, x, c] = r * mix[0, c] + g * mix[1, c] + b * mix[2, c]


def stain_histograms(density: np.ndarray, side: int) -> np.ndarray:
    """For each cell of `side` pixels, the share that exceeds each level of each stain, with soft edges."""
    cells = np.zeros((density.shape[0] // side, density.shape[1] // side, N_COLOUR_FEATURES), np.float32)
    _histograms(np.ascontiguousarray(density), side, _UNMIX.astype(np.float32), _LEVELS.astype(np.float32), cells)
    return cells


@compiled(fastmath=True)
def _histograms(density: np.ndarray, side: int, unmix: np.ndarray, levels: np.ndarray, cells: np.ndarray) -> None:
    width = density.shape[1]
    amounts, totals = np.empty(width, np.float32), np.empty((cells.shape[2], width), np.float32)
    for row in range(cells.shape[0]):
        totals[:] = 0
        for y in range(row * side, (row + 1) * side):
            line = density[y]
            for stain in range(3):
                r, g, b = unmix[0, stain], unmix[1, stain], unmix[2, stain]
                for x in range(width):
                    amounts[x] = line[x, 0] * r + line[x, 1] * g + line[x, 2] * b
                for index, level in enumerate(levels):
                    total = totals[stain * len(levels) + index]
                    for x in range(width):
                        total[x] += min(max((amounts[x] - level) * np.float32(10), np.float32(0)), np.float32(1))
        for feature in range(cells.shape[2]):
            for column in range(cells.shape[1]):
                cells[row, column, feature] = totals[feature, column * side : (column + 1) * side].sum() / side**2

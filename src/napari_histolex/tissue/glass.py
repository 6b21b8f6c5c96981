"""Finding what shows nothing: glass, which is large, and the alveoli, lumens and fat within tissue."""

import math

import numpy as np
from scipy import ndimage

from ..base.compiled import compiled
from ..base.parallel import parallel_map
from ..progress import Progress
from ..study import Image, Window
from ..study.windows import grid_shape

ASSUMED_MICRONS_PER_PIXEL = 0.5
_TILE = 512  # cells along the squares whose distances are worked out at once
_SAMPLES = 4  # thumbnail pixels along a cell
_DARKEST, _MOST_TINT, _MOST_CONTRAST = 190, 20, 16  # of a blank cell, in 8-bit levels
_DARKEST_CLEAR, _MOST_CLEAR_TINT = 200, 32  # a space within tissue takes some colour from its rim
_FAINT = 16
# In microns. Tissue encloses spaces up to a few hundred wide; a space that runs off the image need not be so large.
_ENCLOSED_RADIUS, _OPEN_RADIUS, _OPEN_SIDE, _SPECK_SIDE = 300, 56, 88, 20


def find_glass(
    image: Image,
    step: float,
    cell: int,
    microns_per_pixel: float | None,
    progress: Progress | None = None,
    cells: Window | None = None,
) -> np.ndarray:
    """Which cells (of all, or of `cells`) are glass, where a cell is `cell` pixels of the image shrunk by `step`."""
    progress = progress or Progress()
    blank = blank_cells(image, step, cell, cells or Window.whole(grid_shape(image.shape_at(step), cell)), progress)
    return _large_spaces(blank, cell * step * (microns_per_pixel or ASSUMED_MICRONS_PER_PIXEL), progress.quiet())


def blank_cells(image: Image, step: float, cell: int, cells: Window, progress: Progress | None = None) -> np.ndarray:
    """Which cells of a window are bright, grey and flat."""
    blank = np.empty(cells.shape, bool)

    def fill(tile: Window) -> None:
        pixels = image.read(tile.times(_SAMPLES), step * cell / _SAMPLES)
        darkest, tint = _darkest_and_tint(pixels)
        low, high = _per_cell(np.minimum, darkest), _per_cell(np.maximum, darkest)
        flat = (high - low <= _MOST_CONTRAST) & (_per_cell(np.maximum, tint) <= _MOST_TINT)
        blank[tile.within(cells).slices] = flat & (low >= _DARKEST)

    parallel_map(fill, cells.tiles(128), progress)
    return blank


def is_faint(pixels: np.ndarray) -> np.ndarray:
    """Which pixels are grey and about as bright as clear ones must be. Space is brighter, and stained tissue darker."""
    darkest, tint = _darkest_and_tint(pixels)
    return (darkest >= _DARKEST_CLEAR - _FAINT) & (darkest < _DARKEST_CLEAR + _FAINT) & (tint <= _MOST_CLEAR_TINT)


def clear_pairs(pixels: np.ndarray) -> np.ndarray:
    """Which squares of two by two pixels are bright and nearly grey. The last of them may overhang."""
    even = np.pad(pixels, [(0, size % 2) for size in pixels.shape[:2]] + [(0, 0)], "edge")
    return _clear(even.reshape(len(even), -1))


@compiled()
def _clear(rows: np.ndarray) -> np.ndarray:
    clear, sums = np.empty((len(rows) // 2, rows.shape[1] // 6), np.bool_), np.empty(rows.shape[1], np.uint16)
    for y in range(len(clear)):
        above, below, line = rows[2 * y], rows[2 * y + 1], clear[y]
        for x in range(len(sums)):
            sums[x] = np.uint16(above[x]) + below[x]
        for x in range(len(line)):
            at = 6 * x
            red, green, blue = sums[at] + sums[at + 3], sums[at + 1] + sums[at + 4], sums[at + 2] + sums[at + 5]
            darkest = min(red, green, blue)
            line[x] = (darkest >= 4 * _DARKEST_CLEAR) & (max(red, green, blue) - darkest <= 4 * _MOST_CLEAR_TINT)
    return clear


def _darkest_and_tint(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's lowest channel, and how far its highest lies above that."""
    red, green, blue = np.moveaxis(pixels, -1, 0)
    darkest = np.minimum(np.minimum(red, green), blue)
    return darkest, np.maximum(np.maximum(red, green), blue) - darkest


def _per_cell(extreme: np.ufunc, values: np.ndarray) -> np.ndarray:
    for _ in range(2):
        values = extreme.reduce(values.reshape(-1, _SAMPLES, values.shape[1]), axis=1).T
    return values


def _large_spaces(blank: np.ndarray, cell_microns: float, progress: Progress) -> np.ndarray:
    """The blank cells that belong to a space too large to be part of the tissue."""
    least_area, radius = (_OPEN_SIDE / cell_microns) ** 2, max(_OPEN_RADIUS / cell_microns, 1)
    if blank.sum() < min(blank.size / 2, least_area):
        return np.zeros_like(blank)
    objects, sizes = _labelled(~blank, np.ones((3, 3)))
    empty = blank | (sizes <= min((_SPECK_SIDE / cell_microns) ** 2, blank.size / 8))[objects]  # dust is glass too
    if empty.all():
        return empty
    # Each space is what a disc can sweep, so that it does not leak into tissue through a crack.
    centres, wide = _deeper_than(empty, [radius, _ENCLOSED_RADIUS / cell_microns], progress)
    spaces, sizes = _labelled(empty & ~_deeper_than(~centres, [radius + 1.5], progress)[0])
    glass = np.zeros(len(sizes), bool)
    glass[np.concatenate([spaces[0], spaces[-1], spaces[:, 0], spaces[:, -1]])] = True
    glass &= sizes >= least_area
    glass[spaces[wide]] = True
    glass[0] = False
    return glass[spaces]


def _labelled(cells: np.ndarray, neighbours: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    numbers, count = ndimage.label(cells, neighbours)
    sizes = np.zeros(count + 1, np.int64)
    np.add.at(sizes, numbers, 1)  # unlike bincount, it makes no wider copy of a slide's grid
    return numbers, sizes


def _deeper_than(area: np.ndarray, depths: list[float], progress: Progress) -> np.ndarray:
    """For each depth, the cells that lie farther than it from any outside the area. It works tile by tile."""
    deeper = np.repeat(area[None], len(depths), axis=0)

    def fill(tile: Window) -> None:
        around = tile.grown(math.ceil(max(depths))).clipped(area.shape)
        if area[tile.slices].any() and not area[around.slices].all():
            distances = ndimage.distance_transform_edt(area[around.slices])[tile.within(around).slices]
            deeper[:, *tile.slices] = np.less.outer(depths, distances)

    parallel_map(fill, Window.whole(area.shape).tiles(_TILE), progress)
    return deeper

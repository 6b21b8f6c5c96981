"""The coordinates in which other programs give places on an image, and the maps between them."""

from enum import StrEnum

import numpy as np
import shapely
from numpy.typing import ArrayLike

# For each orientation tag: whether rows and columns change places, and then the direction of each.
TURNS = {2: (0, 1, -1), 3: (0, -1, -1), 4: (0, -1, 1), 5: (1, 1, 1), 6: (1, 1, -1), 7: (1, -1, -1), 8: (1, -1, 1)}


class Frame(StrEnum):
    """What x and y count in a region file. An image has a 3×3 matrix from each to its own pixels."""

    #: An `Image`'s own pixels, which are upright and square.
    SQUARE = "square"
    #: The file's pixels as a picture viewer shows them. Masks are in these.
    UPRIGHT = "upright"
    #: The file's pixels whatever its orientation tag, from the corner of the scanned area: QuPath, ImageScope, HALO.
    STORED = "stored"
    #: The same from the corner of the whole slide, scanned or not: ASAP.
    CANVAS = "canvas"
    #: Nanometres from the centre of the glass: NDP.view.
    NANOMETRES = "nanometres"


def affine(scale: ArrayLike = 1.0, shift: ArrayLike = 0.0) -> np.ndarray:
    """The matrix that scales (x, y) and then shifts it."""
    matrix = np.eye(3)
    matrix[[0, 1], [0, 1]], matrix[:2, 2] = scale, shift
    return matrix


def upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    swapped, down, across = TURNS.get(orientation, (0, 1, 1))
    return (pixels.swapaxes(0, 1) if swapped else pixels)[::down, ::across]


def turning(shape: tuple[int, ...], orientation: int) -> np.ndarray:
    """The matrix that does to places what `upright` does to pixels, which leaves them with `shape`."""
    swapped, down, across = TURNS.get(orientation, (0, 1, 1))
    flip = affine((across, down), (shape[1] * (across < 0), shape[0] * (down < 0)))
    return flip[:, [1, 0, 2]] if swapped else flip


def moved(shapes: ArrayLike, matrix: np.ndarray) -> np.ndarray:
    return shapely.transform(np.array(shapes, object), lambda points: points @ matrix[:2, :2].T + matrix[:2, 2])


def nearest_rows(height: int, new_height: int) -> np.ndarray:
    """The row to take for each row of a mask that is stretched or squeezed in height."""
    return ((np.arange(new_height) + 0.5) * height / new_height).astype(np.intp)

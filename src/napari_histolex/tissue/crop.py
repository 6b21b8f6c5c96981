"""A part of a training image, with its labels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from skimage.measure import label

from ..study import Window
from .glass import clear_pairs

POINT_STEP = 4  # pixels between the places where labels are looked at


@dataclass(frozen=True, eq=False)
class Crop:
    """It is at the working resolution. `labels` holds `i + 1` for class `i`, and 0 where unlabelled."""

    example: int
    cell: int  # pixels along a cell
    cells: Window  # its place in the image
    pixels: np.ndarray
    labels: np.ndarray
    glass: np.ndarray  # by cell

    @cached_property
    def points(self) -> np.ndarray:
        return self.labels[POINT_STEP // 2 :: POINT_STEP, POINT_STEP // 2 :: POINT_STEP].copy()

    @cached_property
    def pieces(self) -> np.ndarray:
        """For each point, a number for the stroke or region that it is part of."""
        return label(self.points).astype(np.int32) if self.points.size else self.points

    @cached_property
    def clear(self) -> np.ndarray:
        """Which points show nothing."""
        return clear_pairs(self.pixels)[1::2, 1::2].copy()

    @cached_property
    def on_glass(self) -> np.ndarray:
        rows, columns = (np.arange(POINT_STEP // 2, size, POINT_STEP) // self.cell for size in self.labels.shape)
        return self.glass[rows][:, columns]

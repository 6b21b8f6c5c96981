"""Rectangles on a grid of pixels or cells."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple


class Window(NamedTuple):
    """A rectangle of pixels or cells.

    Parameters
    ----------
    top, left, bottom, right
        Rows `top` to `bottom` and columns `left` to `right`, the ends left out.

    Examples
    --------
    >>> Window(10, 20, 40, 80).shape
    (30, 60)
    """

    top: int
    left: int
    bottom: int
    right: int

    @classmethod
    def whole(cls, shape: Sequence[int]) -> Window:
        return cls(0, 0, shape[0], shape[1])

    @classmethod
    def around(cls, windows: Sequence[Window]) -> Window:
        tops, lefts, bottoms, rights = zip(*windows, strict=True)
        return cls(min(tops), min(lefts), max(bottoms), max(rights))

    @property
    def shape(self) -> tuple[int, int]:
        return self.bottom - self.top, self.right - self.left

    @property
    def area(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def grown(self, margin: int) -> Window:
        return Window(self.top - margin, self.left - margin, self.bottom + margin, self.right + margin)

    def times(self, factor: int) -> Window:
        return Window(*(edge * factor for edge in self))

    def clipped(self, shape: Sequence[int]) -> Window:
        return self.overlap(Window.whole(shape))

    def overlap(self, other: Window) -> Window:
        """The common part, whose shape is not positive where there is none."""
        return Window(*map(max, self[:2], other[:2]), *map(min, self[2:], other[2:]))

    def meets(self, other: Window) -> bool:
        return min(self.overlap(other).shape) > 0

    def in_cells(self, size: float) -> Window:
        """The cells of `size` pixels that this window touches."""
        return Window(*(math.floor(edge / size) for edge in self[:2]), *(math.ceil(edge / size) for edge in self[2:]))

    def within(self, outer: Window) -> Window:
        """This window, counted from the corner of `outer`."""
        return Window(self.top - outer.top, self.left - outer.left, self.bottom - outer.top, self.right - outer.left)

    def tiles(self, side: int) -> list[Window]:
        return [
            Window(top, left, min(top + side, self.bottom), min(left + side, self.right))
            for top in range(self.top, self.bottom, side)
            for left in range(self.left, self.right, side)
        ]

    def aligned_tiles(self, side: int) -> list[Window]:
        """This window, cut wherever a row or column is a multiple of `side`."""
        outer = Window(self.top - self.top % side, self.left - self.left % side, self.bottom, self.right)
        return [Window(max(top, self.top), max(left, self.left), *ends) for top, left, *ends in outer.tiles(side)]

    def even_tiles(self, side: int, multiple: int = 1) -> list[Window]:
        """Tiles of about `side`, with no sliver at the end. They start at multiples of `multiple` from the corner."""
        rows, columns = (
            [
                *range(
                    start, stop, multiple * math.ceil((stop - start) / max(round((stop - start) / side), 1) / multiple)
                ),
                stop,
            ]
            for start, stop in ((self.top, self.bottom), (self.left, self.right))
        )
        return [Window(top, left, bottom, right) for top, bottom in pairwise(rows) for left, right in pairwise(columns)]


def grid_shape(shape: Sequence[int], cell: int) -> tuple[int, int]:
    """How many cells cover `shape`, the last of them overhanging."""
    return -(-shape[0] // cell), -(-shape[1] // cell)


def whole_downsample(full: Sequence[int], level: Sequence[int]) -> int | None:
    """The whole number by which a pyramid's level was shrunk, if its size is what that gives after rounding.

    >>> whole_downsample((4443, 3567), (2221, 1783)), whole_downsample((1000, 500), (400, 200))
    (2, None)
    """
    whole = max(round(max(full) / max(level)), 1)
    return whole if all(abs(size / whole - shrunk) < 1 for size, shrunk in zip(full, level, strict=True)) else None

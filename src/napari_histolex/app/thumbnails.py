"""Small pictures of whole images and of places in them."""

from contextlib import suppress
from functools import partial
from math import prod

import numpy as np
from cachetools import LRUCache
from psygnal import Signal
from shapely.geometry.base import BaseGeometry

from ..base.errors import HistolexError
from ..progress import Progress
from ..study import Image, Window
from ..study.project.records import ImageSource
from .scheduler import Jobs

SIDE = 96
_SURROUNDINGS = 3  # a place's picture is this many times as wide as the place
_MOST_READ = 40_000_000  # pixels; of a larger image with no pyramid, only the middle is shown
_MOST_WAITING, _MOST_KEPT = 24, 2000


class Thumbnails:
    """The images that were asked for last are read first, so that scrolling past others costs nothing."""

    #: A picture has come.
    changed = Signal()

    def __init__(self, jobs: Jobs) -> None:
        self._jobs = jobs
        self._kept: LRUCache[str, np.ndarray | None] = LRUCache(_MOST_KEPT)
        self._waiting: list[ImageSource] = []

    def of(self, source: ImageSource) -> np.ndarray | None:
        """None until it has been read, and for an image that cannot be."""
        if source.identity not in self._kept:
            self._waiting = [*(each for each in self._waiting[-_MOST_WAITING:] if each is not source), source]
            self._read_next()
        return self._kept.get(source.identity)

    def _read_next(self) -> None:
        self._waiting = [each for each in self._waiting if each.identity not in self._kept]
        if self._waiting and not self._jobs.busy:
            source = self._waiting.pop()
            self._jobs.add("Reading thumbnails", partial(_whole_picture, source), partial(self._keep, source))

    def _keep(self, source: ImageSource, picture: np.ndarray | None) -> None:
        self._kept[source.identity] = picture
        self.changed.emit()
        self._read_next()


def _whole_picture(source: ImageSource, _: Progress) -> np.ndarray | None:
    with suppress(HistolexError, OSError):  # it is named when the image is shown
        image = source.open()
        closer = max(prod(image.level_shapes[-1]) / _MOST_READ, 1) ** 0.5
        step = max(max(source.shape) / SIDE / closer, 1)
        height, width = image.shape_at(step)
        middle = Window(height // 2, width // 2, height // 2, width // 2).grown(SIDE // 2)
        return image.read(middle.clipped((height, width)), step)
    return None


def place_picture(image: Image, place: BaseGeometry) -> np.ndarray:
    """A place in its surroundings, with a frame around it."""
    left, top, right, bottom = place.bounds
    step = _SURROUNDINGS * max(right - left, bottom - top) / SIDE
    row, column = (round((start + stop) / 2 / step - SIDE / 2) for start, stop in [(top, bottom), (left, right)])
    pixels = np.array(image.read(Window(row, column, row + SIDE, column + SIDE), step))
    inner = Window.whole(pixels.shape).grown((SIDE // _SURROUNDINGS - SIDE) // 2)
    framed = pixels[inner.slices].copy()
    pixels[inner.grown(4).slices], pixels[inner.grown(2).slices], pixels[inner.slices] = 0, 255, framed
    return pixels

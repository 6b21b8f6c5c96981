"""One resolution of an image file as a lazy array, with a class for each way of storing pixels."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from cachetools import LRUCache, cached

from ...base.errors import HistolexError
from ...base.files import file_stamp
from ..windows import Window

MAX_DECODED_BYTES = 4 << 30
_KEPT_BYTES = 96 << 20
# Four pieces are kept however large they are, since a few threads may each be working through one.
_kept = cached(
    LRUCache(_KEPT_BYTES, lambda piece: min(piece.nbytes, _KEPT_BYTES // 4)), condition=threading.Condition()
)


@contextmanager
def reading(path: Path, what: str = "image") -> Iterator[None]:
    """Turn whatever a decoder raises on a bad file into one message."""
    try:
        yield
    except HistolexError, MemoryError:
        raise
    except Exception as error:
        cause = str(error).rstrip(".") or type(error).__name__
        raise HistolexError(f"The {what} {path} cannot be read ({cause}); copy or export it again.") from error


class FileLevel:
    """(rows, columns, channels), indexed with plain slices."""

    def __init__(self, path: Path, shape: Sequence[int], dtype: Any) -> None:
        self.path, self.shape, self.dtype = path, tuple(shape), np.dtype(dtype)

    def __getitem__(self, index: tuple[slice, ...]) -> np.ndarray:
        (top, bottom, _), (left, right, _) = index[0].indices(self.shape[0]), index[1].indices(self.shape[1])
        with reading(self.path):
            return self._read(Window(top, left, bottom, right))

    def _read(self, window: Window) -> np.ndarray:
        raise NotImplementedError

    def _check_piece(self, pixels: int) -> None:
        if pixels * self.shape[2] * self.dtype.itemsize > MAX_DECODED_BYTES:
            raise HistolexError(
                f"The image {self.path} stores over {MAX_DECODED_BYTES >> 30} GB in one piece; export it as tiled TIFF."
            )


class WholeLevel(FileLevel):
    """A format that can only be decoded whole."""

    def __init__(self, path: Path, shape: Sequence[int], dtype: Any, decode: Callable[[], np.ndarray]) -> None:
        super().__init__(path, shape, dtype)
        self._check_piece(shape[0] * shape[1])
        self._decode = decode

    def _read(self, window: Window) -> np.ndarray:
        return self._decoded()[window.slices]

    @_kept
    def _decoded(self) -> np.ndarray:
        return self._decode().reshape(self.shape)


class TiffLevel(FileLevel):
    """Tiles or strips, decoded as they are needed. `pages` hold the channels: one page for all, or one for each.

    Only the first `channels` are given.
    """

    def __init__(self, path: Path, pages: Sequence[Any], channels: int) -> None:
        first = pages[0].keyframe
        planes, _, height, width, self._samples = first.shaped
        super().__init__(path, (height, width, channels), first.dtype)
        self._piece = (
            (first.tilelength, first.tilewidth) if first.is_tiled else (min(first.rowsperstrip, height), width)
        )
        self._check_piece(self._piece[0] * self._piece[1])
        self._decode = partial(first.decode, jpegtables=first.jpegtables, jpegheader=first.jpegheader)
        # For each plane, each piece's offset and length in the file.
        spans = np.array([(page.dataoffsets, page.databytecounts) for page in pages], np.int64)
        self._spans = spans.swapaxes(1, 2).reshape(len(pages) * planes, -1, 2)
        check_whole(path, pages)
        if self._spans.shape[1] < self._reached(Window.whole(self.shape)).area:
            raise HistolexError(f"The image {path} lacks some of its tiles or strips; copy it again.")

    def _read(self, window: Window) -> np.ndarray:
        (height, width), samples = self._piece, self._samples
        values = np.empty((*window.shape, len(self._spans), samples), self.dtype)
        for plane, row, column in np.ndindex(len(self._spans), *self._reached(window).shape):
            row, column = row + window.top // height, column + window.left // width
            place = Window(row * height, column * width, (row + 1) * height, (column + 1) * width)
            number = row * -(-self.shape[1] // width) + column
            piece = self._decoded_piece(plane, number, samples)
            part = window.within(place).clipped(place.shape)
            values[(*place.within(window).clipped(window.shape).slices, plane)] = piece[part.slices]
        return values.reshape(*window.shape, -1)[..., : self.shape[2]]

    def _reached(self, window: Window) -> Window:
        height, width = self._piece
        return Window(
            window.top // height, window.left // width, -(-window.bottom // height), -(-window.right // width)
        )

    @_kept
    def _decoded_piece(self, plane: int, number: int, samples: int) -> np.ndarray:
        offset, length = self._spans[plane, number]
        if not length:  # scanners leave out tiles of bare glass
            return np.full(
                (*self._piece, samples), np.iinfo(self.dtype).max if self.dtype.kind == "u" else 1, self.dtype
            )
        with self.path.open("rb") as file:
            file.seek(offset)
            return self._decode(file.read(length), number)[0][0]


def check_whole(path: Path, pages: Sequence[Any]) -> None:
    """Refuse a TIFF whose pixels run past its end, before any work is spent on it."""
    ends = [np.add(page.dataoffsets, page.databytecounts).max() for page in pages]
    if not ends or max(ends) > path.stat().st_size:
        raise HistolexError(f"The image {path} is cut short; copy it again.")


class SlideLevel(FileLevel):
    """A level that OpenSlide reads, as RGBA. It starts at the scanned area's corner, as QuPath's coordinates do."""

    def __init__(self, path: Path, level: int) -> None:
        self._stamp, self._level = file_stamp(path), level
        slide = open_slide(path, self._stamp)
        defaults = zip(("x", "y", "width", "height"), (0, 0, *slide.dimensions), strict=True)
        self._x, self._y, width, height = (int(slide.properties.get(f"openslide.bounds-{k}", v)) for k, v in defaults)
        self._downsample = slide.level_downsamples[level]
        super().__init__(path, (*(max(round(size / self._downsample), 1) for size in (height, width)), 4), np.uint8)

    def _read(self, window: Window) -> np.ndarray:
        corner = self._x + round(window.left * self._downsample), self._y + round(window.top * self._downsample)
        return np.asarray(open_slide(self.path, self._stamp).read_region(corner, self._level, window.shape[::-1]))


@lru_cache(maxsize=4)  # a cohort has more slides than a process may have open files
def open_slide(path: Path, stamp: tuple[int, ...]) -> Any:
    """`stamp` tells a file from the one that it replaced."""
    import openslide

    return openslide.OpenSlide(path)

"""One resolution of an image file as a lazy array, with a class for each way of storing pixels."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from cachetools import LRUCache, cached

from ...base.errors import HistolexError
from ..windows import Window

MAX_DECODED_BYTES = 4 << 30
_MOST_UNREAD = 1000  # tiles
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

    #: How many pixels of the largest level lie along one of its own, where its size does not tell.
    downsample: float | None = None

    def __init__(self, path: Path, shape: Sequence[int], dtype: Any) -> None:
        self.path, self.shape, self.dtype = path, tuple(shape), np.dtype(dtype)
        self.files = [path]
        #: The damaged tiles that have been met. They read as white.
        self.unread: set[Window] = set()

    def __getitem__(self, index: tuple[slice, ...]) -> np.ndarray:
        (top, bottom, _), (left, right, _) = index[0].indices(self.shape[0]), index[1].indices(self.shape[1])
        with reading(self.path):
            return self._read(Window(top, left, bottom, right))

    def _read(self, window: Window) -> np.ndarray:
        raise NotImplementedError

    def _pass_over(self, tile: Window, error: Exception) -> None:
        """Go on without a damaged tile, unless the file is more damaged than whole."""
        self.unread.add(tile.clipped(self.shape))
        lost = list(self.unread)
        if len(lost) > _MOST_UNREAD or 2 * sum(each.area for each in lost) > Window.whole(self.shape).area:
            self.unread.discard(tile.clipped(self.shape))  # so that it fails again
            raise error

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
        # Pages may be in several files, and each may have its own JPEG tables.
        self._decoders = [
            partial(page.keyframe.decode, jpegtables=page.jpegtables, jpegheader=page.keyframe.jpegheader)
            for page in pages
            for _ in range(planes)
        ]
        self.files = [_file_of(page, path) for page in pages for _ in range(planes)]
        # For each plane, each piece's offset and length in the file.
        spans = np.array([(page.dataoffsets, page.databytecounts) for page in pages], np.int64)
        self._spans = spans.swapaxes(1, 2).reshape(len(pages) * planes, -1, 2)
        check_whole(pages)
        if self._spans.shape[1] < self._reached(Window.whole(self.shape)).area:
            raise HistolexError(f"The image {path} lacks some of its tiles or strips; copy it again.")

    def _read(self, window: Window) -> np.ndarray:
        height, width = self._piece
        values = np.empty((*window.shape, len(self._spans), self._samples), self.dtype)
        for plane, row, column in np.ndindex(len(self._spans), *self._reached(window).shape):
            row, column = row + window.top // height, column + window.left // width
            place = Window(row * height, column * width, (row + 1) * height, (column + 1) * width)
            number = row * -(-self.shape[1] // width) + column
            piece = self._decoded_piece(plane, number, place)
            part = window.within(place).clipped(place.shape)
            values[(*place.within(window).clipped(window.shape).slices, plane)] = piece[part.slices]
        return values.reshape(*window.shape, -1)[..., : self.shape[2]]

    def _reached(self, window: Window) -> Window:
        height, width = self._piece
        return Window(
            window.top // height, window.left // width, -(-window.bottom // height), -(-window.right // width)
        )

    @_kept
    def _decoded_piece(self, plane: int, number: int, place: Window) -> np.ndarray:
        offset, length = self._spans[plane, number]
        if length:  # scanners leave out tiles of bare glass
            with self.files[plane].open("rb") as file:
                file.seek(offset)
                content = file.read(length)
            try:
                return self._decoders[plane](content, number)[0][0]
            except (RuntimeError, ValueError) as error:  # those of imagecodecs and of tifffile
                self._pass_over(place, error)
        return np.full((*self._piece, self._samples), white_of(self.dtype), self.dtype)


class RawLevel(FileLevel):
    """A TIFF series whose planes follow each other in the file, without compression."""

    def __init__(self, path: Path, series: Any, channels: int) -> None:
        _, _, height, width, samples = series.keyframe.shaped
        super().__init__(path, (height, width, channels), series.dtype)
        if series.dataoffset + series.nbytes > path.stat().st_size:
            raise HistolexError(f"The image {path} is cut short; copy it again.")
        layout = (series.size // (height * width * samples), height, width, samples)
        stored = self.dtype.newbyteorder(series.keyframe.parent.byteorder)
        self._layout: dict[str, Any] = {"dtype": stored, "offset": series.dataoffset, "shape": layout}

    def _read(self, window: Window) -> np.ndarray:
        planes = np.memmap(self.path, mode="r", **self._layout)
        values = np.array(np.moveaxis(planes[:, *window.slices], 0, 2), self.dtype, order="C")
        return values.reshape(*window.shape, -1)[..., : self.shape[2]]


def white_of(dtype: np.dtype) -> int:
    return np.iinfo(dtype).max if dtype.kind in "ui" else 1


def check_whole(pages: Sequence[Any]) -> None:
    """Refuse a TIFF whose pixels run past its end, before any work is spent on it."""
    for page in pages:
        if np.add(page.dataoffsets, page.databytecounts).max() > page.parent.filehandle.size:
            raise HistolexError(f"The image {page.parent.filehandle.path} is cut short; copy it again.")


def _file_of(page: Any, opened: Path) -> Path:
    file = Path(page.parent.filehandle.path)
    return opened if file.samefile(opened) else file

"""An image of any layout and depth, seen as 8-bit RGB at any resolution, one window at a time."""

import math
from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from copy import copy
from functools import cached_property
from typing import Any

import numpy as np
import PIL.Image

from ..base.errors import HistolexError
from .fill import OVERVIEW_SIDE, Fill, has_black, is_dark_field
from .frames import Frame, affine
from .windows import Window, whole_downsample

# Cameras store 10, 12 and 14 bits in 16, so the type alone does not say what white is.
_WHITES = (255, 1023, 4095, 16383, 65535)
_PROBE_SIDE = 512
_MOST_IN_PLACE = 1 << 28  # pixels that are read in place of a damaged level's


class Image:
    """A lazily read RGB image.

    Parameters
    ----------
    levels
        The pyramid, largest first: anything with `shape`, `dtype` and slicing. Each is grey, grey with alpha, RGB or
        RGBA, with its channels first or last.
    microns_per_pixel
        The width of a pixel.
    name
        What messages call it.
    aspect
        A stored pixel's height over its width. The image is stretched or squeezed in height to make its pixels square.
    frames
        For each `Frame` that does not count the levels' own pixels, the matrix to them.
    whiten_fill
        Whether black areas that a scanner skipped are shown as glass.

    Attributes
    ----------
    shape
        The height and width in square pixels, and 3. Windows, regions and predictions are in these pixels.
    file_shape
        The height and width as they are stored. Masks and region files are in these.

    Examples
    --------
    >>> image = Image([np.zeros((10, 30), np.uint8)], microns_per_pixel=0.5, aspect=2)
    >>> image.file_shape, image.shape, image.read(step=2).shape
    ((10, 30), (20, 30, 3), (10, 15, 3))
    """

    def __init__(
        self,
        levels: Sequence[Any],
        *,
        microns_per_pixel: float | None = None,
        name: str = "",
        aspect: float = 1.0,
        frames: Mapping[Frame, np.ndarray] | None = None,
        whiten_fill: bool = False,
    ) -> None:
        self.levels, self.microns_per_pixel, self.name = list(levels), _checked(microns_per_pixel), name
        shape, kind = tuple(levels[0].shape), np.dtype(levels[0].dtype).kind
        axes = [axis for axis, size in enumerate(shape) if size != 1] if len(shape) > 2 else list(range(len(shape)))
        if len(axes) < 2 and len(shape) == 3:
            axes = [0, 1, 2]
        if len(axes) == 3 and shape[axes[2]] > 4 >= shape[axes[0]]:
            axes = [*axes[1:], axes[0]]
        if kind not in "buif" or 0 in shape or not (len(axes) == 2 or (len(axes) == 3 and shape[axes[2]] <= 4)):
            raise HistolexError(
                f"{self.title} has shape {shape} and type {levels[0].dtype}; give one grey, RGB or RGBA plane."
            )
        self._axes = axes  # row, column and, if there is one, channel
        self.file_shape = height, width = self._extent(levels[0])
        self.shape = (max(round(height * aspect), 1), width, 3)
        self._stretch, self._frames = self.shape[0] / height, dict(frames or {})
        self._pitches = [self._pitch(level) for level in self.levels]
        self._whiten_fill = whiten_fill and len(axes) == 3 and shape[axes[2]] >= 3
        self._found: dict[str, Fill | None] = {}  # shared with the copies that `described` makes

    def described(self, microns_per_pixel: float | None, name: str = "") -> Image:
        """The same pixels, with whichever of these is given in place of its own."""
        image = copy(self)
        image.microns_per_pixel, image.name = _checked(microns_per_pixel) or self.microns_per_pixel, name or self.name
        return image

    @property
    def unread(self) -> list[Window]:
        """The damaged tiles that have been met so far. They read as white, but are not known to be glass."""
        lost = _unread_of(self.levels[0])
        return [
            Window(round(top * self._stretch), x0, round(bottom * self._stretch), x1) for top, x0, bottom, x1 in lost
        ]

    @property
    def title(self) -> str:
        """How a message begins when it is about this image."""
        return f"The image {self.name}".strip()

    def matrix_from(self, frame: Frame) -> np.ndarray:
        """The 3×3 matrix that takes (x, y, 1) in another program's coordinates to this image's pixels."""
        if frame == Frame.NANOMETRES and frame not in self._frames:
            raise HistolexError(
                f"{self.title} does not say where it lies on the glass, which NDPA counts from; use the NDPI file."
            )
        if frame == Frame.SQUARE:
            return np.eye(3)
        known = Frame.STORED if frame == Frame.CANVAS and frame not in self._frames else frame
        return affine((1, self._stretch)) @ self._frames.get(known, np.eye(3))

    def shape_at(self, step: float) -> tuple[int, int]:
        """The size after shrinking by `step`."""
        return max(1, int(self.shape[0] / step + 1e-6)), max(1, int(self.shape[1] / step + 1e-6))

    def read(self, window: Window | None = None, step: float = 1.0) -> np.ndarray:
        """A part of the image as uint8 RGB. Past its edges it is mirrored.

        Parameters
        ----------
        window
            The part, in the pixels of the shrunken image. Without one, all of it is read.
        step
            The factor by which the image is shrunk, without aliasing.

        Examples
        --------
        >>> Image([np.zeros((40, 60, 3), np.uint8)]).read(step=2).shape
        (20, 30, 3)
        """
        shape = self.shape_at(step)
        window = window or Window.whole(shape)
        if window == window.clipped(shape):
            return self._resampled(window, step)
        # The source holds all that the mirrors show, and reaches each edge that the window crosses.
        (top, bottom), (left, right) = (
            (max(min(start, 2 * size - stop), 0), min(max(stop, -start), size))
            for start, stop, size in zip(window[:2], window[2:], shape, strict=True)
        )
        source = Window(top, left, bottom, right)
        outer = Window.around([source, window])
        padding = ((top - outer.top, outer.bottom - bottom), (left - outer.left, outer.right - right), (0, 0))
        return np.pad(self._resampled(source, step), padding, "symmetric")[window.within(outer).slices]

    @property
    def level_shapes(self) -> list[tuple[int, int]]:
        return [self._extent(level) for level in self.levels]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.read(), dtype=dtype, copy=copy)

    def _extent(self, level: Any) -> tuple[int, int]:
        return int(level.shape[self._axes[0]]), int(level.shape[self._axes[1]])

    def _pitch(self, level: Any) -> tuple[float, float]:
        """The height and width of a level's pixel, in the image's.

        A level's size is rounded, so taking the ratio of the sizes would shift and blur it more and more to the right.
        """
        extent = self._extent(level)
        known = getattr(level, "downsample", None) or whole_downsample(self.file_shape, extent)
        down, across = (known or full / size for full, size in zip(self.file_shape, extent, strict=True))
        return down * self._stretch, across

    def _resampled(self, window: Window, step: float, *, as_stored: bool = False) -> np.ndarray:
        index = max([0, *(index for index, pitch in enumerate(self._pitches) if max(pitch) <= step * 1.01)])
        while True:
            level, (down, across) = self.levels[index], (step / pitch for pitch in self._pitches[index])
            height, width = self._extent(level)
            top, bottom = min(window.top * down, height - 1e-3), min(window.bottom * down, height)
            left, right = min(window.left * across, width - 1e-3), min(window.right * across, width)
            # The filter reaches past the window, and must see there what a neighbouring window sees.
            is_exact = down == across == 1 and window.bottom <= height and window.right <= width
            reach = 0 if is_exact else int(max(down, across)) + 3
            source = Window(int(top), int(left), int(bottom), int(right)).grown(reach).clipped((height, width))
            with suppress(HistolexError) if index else nullcontext():
                pixels = self._rgb(level, source)
                if not (index and any(map(source.meets, _unread_of(level)))):
                    break
            if source.area * (self._pitches[index][1] / self._pitches[index - 1][1]) ** 2 > _MOST_IN_PLACE:
                raise HistolexError(f"{self.title} cannot be read at low magnification; copy or export it again.")
            index -= 1  # it is damaged here, and the next larger level has the same tissue
        if self._whiten_fill and not as_stored and has_black(pixels) and (fill := self._fill()):
            pixels = fill.whitened(pixels, source, self._pitches[index])
        if is_exact:
            return pixels
        box = (left - source.left, top - source.top, right - source.left, bottom - source.top)
        whole_steps = float(down).is_integer() and float(across).is_integer()
        method = PIL.Image.Resampling["BOX" if whole_steps else "HAMMING" if min(down, across) > 1 else "BICUBIC"]
        return np.asarray(PIL.Image.fromarray(pixels).resize(window.shape[::-1], method, box))

    def _fill(self) -> Fill | None:
        """It is looked for only once something black has been read."""
        if "fill" not in self._found:
            is_dark = is_dark_field([self._rgb(self.levels[-1], tile) for tile in self._probes])
            self._found["fill"] = None if is_dark else Fill.find(*self._overview())
        return self._found["fill"]

    def _overview(self) -> tuple[np.ndarray, float]:
        step = 2 ** math.ceil(math.log2(max(max(self.shape) / OVERVIEW_SIDE, 1)))
        pixels = np.empty((*self.shape_at(step), 3), np.uint8)
        for tile in Window.whole(pixels.shape).tiles(max(int(OVERVIEW_SIDE * min(self._pitches[-1][1] / step, 1)), 16)):
            pixels[tile.slices] = self._resampled(tile, step, as_stored=True)
        return pixels, step

    @property
    def _probes(self) -> list[Window]:
        tiles = Window.whole(self._extent(self.levels[-1])).tiles(_PROBE_SIDE)
        return tiles[:: math.ceil(len(tiles) / 16)]

    def _values(self, level: Any, window: Window) -> np.ndarray:
        """The stored values, as (rows, columns, channels)."""
        index = [slice(None)] * len(level.shape)
        index[self._axes[0]], index[self._axes[1]] = window.slices
        values = np.moveaxis(np.asarray(level[tuple(index)]), self._axes, range(len(self._axes)))
        return values.reshape(*window.shape, -1)

    @cached_property
    def _white(self) -> float:
        level = self.levels[-1]
        probes = (self._values(level, tile) for tile in self._probes)
        brightest = max(float(np.max(v, where=np.isfinite(v), initial=0)) for v in map(_colours, probes))
        kind = np.dtype(level.dtype).kind
        if kind == "f":  # filtering overshoots white a little
            return next((white for white in (1, *_WHITES) if brightest <= 1.5 * white), brightest)
        return 1 if kind == "b" else next((white for white in _WHITES if brightest <= white), brightest)

    def _rgb(self, level: Any, window: Window) -> np.ndarray:
        values = self._values(level, window)
        if values.dtype != np.uint8:
            scaled = np.nan_to_num(values.astype(np.float32) * np.float32(255 / self._white), nan=255)
            values = np.rint(scaled.clip(0, 255)).astype(np.uint8)
        colours = _colours(values)
        if colours.shape != values.shape and values[..., -1].min() < 255:
            colours = 255 - ((255 - colours) * values[..., -1:].astype(np.uint16) + 127) // 255
        if colours.shape[2] == 3 and colours.strides[1:] == (3, 1):
            return np.ascontiguousarray(colours)
        # NumPy is several times quicker a channel at a time than three bytes at a time.
        return np.stack([colours[..., channel % colours.shape[2]] for channel in range(3)], 2).astype(
            np.uint8, copy=False
        )


def _checked(microns_per_pixel: float | None) -> float | None:
    if microns_per_pixel is not None and not 0 < microns_per_pixel < math.inf:
        raise HistolexError(f"The pixel size is {microns_per_pixel}; give a positive number of microns.")
    return microns_per_pixel


def _unread_of(level: Any) -> list[Window]:
    return sorted(getattr(level, "unread", set()).copy())  # other threads add to it


def _colours(values: np.ndarray) -> np.ndarray:
    return values[..., :-1] if values.shape[2] in (2, 4) else values

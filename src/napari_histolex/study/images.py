"""An image of any layout and depth, seen as 8-bit RGB at any resolution, one window at a time."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import PIL.Image

from ..base.errors import HistolexError
from .frames import Frame
from .windows import Window

# Cameras store 10, 12 and 14 bits in 16, so the type alone does not say what white is.
_WHITES = (255, 1023, 4095, 16383, 65535)
_PROBE_SIDE = 512


class Image:
    """A lazily read RGB image.

    Parameters
    ----------
    levels
        The pyramid, largest first: anything with `shape`, `dtype` and slicing. Each is grey, grey with alpha, RGB or
        RGBA, with its channels first or last.
    """

    def __init__(self, levels: Sequence[Any], *, microns_per_pixel: float | None = None, name: str = "") -> None:
        self.levels, self.microns_per_pixel, self.name = list(levels), microns_per_pixel, name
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
        if microns_per_pixel is not None and not 0 < microns_per_pixel < math.inf:
            raise HistolexError(f"The pixel size is {microns_per_pixel}; give a positive number of microns.")
        self._axes = axes  # row, column and, if there is one, channel
        self.shape = (*self._extent(levels[0]), 3)

    @property
    def title(self) -> str:
        """How a message begins when it is about this image."""
        return f"The image {self.name}".strip()

    def matrix_from(self, frame: Frame) -> np.ndarray:
        """The 3×3 matrix that takes (x, y, 1) in another program's coordinates to this image's pixels."""
        if frame == Frame.NANOMETRES:
            raise HistolexError(
                f"{self.title} does not say where it lies on the glass, which NDPA counts from; use the NDPI file."
            )
        return np.eye(3)

    def shape_at(self, step: float) -> tuple[int, int]:
        """The size after shrinking by `step`."""
        return max(1, int(self.shape[0] / step + 1e-6)), max(1, int(self.shape[1] / step + 1e-6))

    def read(self, window: Window | None = None, step: float = 1.0) -> np.ndarray:
        """A window of the image shrunk by `step` without aliasing, as uint8 RGB. Past its edges it is mirrored."""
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

    def _resampled(self, window: Window, step: float) -> np.ndarray:
        fine_enough = [level for level in self.levels if self.shape[1] / self._extent(level)[1] <= step * 1.01]
        level = fine_enough[-1] if fine_enough else self.levels[0]
        height, width = self._extent(level)
        down, across = step * height / self.shape[0], step * width / self.shape[1]
        if down == across == 1:
            return self._rgb(level, window)
        top, bottom = window.top * down, min(window.bottom * down, height)
        left, right = window.left * across, min(window.right * across, width)
        # The filter reaches past the window, and must see there what a neighbouring window sees.
        source = Window(int(top), int(left), int(bottom), int(right)).grown(int(across) + 3).clipped((height, width))
        box = (left - source.left, top - source.top, right - source.left, bottom - source.top)
        whole_steps = down == across and float(across).is_integer()
        method = PIL.Image.Resampling["BOX" if whole_steps else "HAMMING" if across > 1 else "BICUBIC"]
        return np.asarray(PIL.Image.fromarray(self._rgb(level, source)).resize(window.shape[::-1], method, box))

    def _values(self, level: Any, window: Window) -> np.ndarray:
        """The stored values, as (rows, columns, channels)."""
        index = [slice(None)] * len(level.shape)
        index[self._axes[0]], index[self._axes[1]] = window.slices
        values = np.moveaxis(np.asarray(level[tuple(index)]), self._axes, range(len(self._axes)))
        return values.reshape(*window.shape, -1)

    @cached_property
    def _white(self) -> float:
        level = self.levels[-1]
        tiles = Window.whole(self._extent(level)).tiles(_PROBE_SIDE)
        probes = (self._values(level, tile) for tile in tiles[:: math.ceil(len(tiles) / 16)])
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
        return np.ascontiguousarray(np.broadcast_to(colours, (*window.shape, 3)), dtype=np.uint8)


def _colours(values: np.ndarray) -> np.ndarray:
    return values[..., :-1] if values.shape[2] in (2, 4) else values

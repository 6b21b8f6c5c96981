"""The scanners' own formats, which OpenSlide reads."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from ...base.files import file_stamp
from ..frames import Frame, affine
from ..windows import Window, whole_downsample
from .levels import FileLevel
from .scans import COARSEST_MICRONS, Scan, stated_size

_USUAL_TILE = 256


def slide_scan(path: Path) -> Scan:
    slide = open_slide(path, file_stamp(path))
    stated, levels = slide.properties, [SlideLevel(path, level) for level in range(slide.level_count)]
    sizes = [float(stated[key]) for key in ("openslide.mpp-x", "openslide.mpp-y") if key in stated]
    size = stated_size((each, "µm") for each in sizes if each < COARSEST_MICRONS)
    frames = {Frame.CANVAS: affine(shift=np.negative(levels[0].corner))}
    offsets = [stated.get(f"hamamatsu.{axis}OffsetFromSlideCentre") for axis in "XY"]
    if size and all(offsets):  # they give the centre of the scan
        scale = 1e-3 / np.array(size)
        frames[Frame.NANOMETRES] = affine(scale, np.divide(slide.dimensions, 2) - scale * np.array(offsets, float))
    return Scan(levels, size, frames)


class SlideLevel(FileLevel):
    """A level as RGBA. It starts at the scanned area's corner, as QuPath's coordinates do."""

    downsample: float

    def __init__(self, path: Path, level: int) -> None:
        self._stamp, self._level = file_stamp(path), level
        slide = open_slide(path, self._stamp)
        defaults = zip(("x", "y", "width", "height"), (0, 0, *slide.dimensions), strict=True)
        x, y, width, height = (int(slide.properties.get(f"openslide.bounds-{k}", v)) for k, v in defaults)
        self.corner, self._their_downsample = (x, y), slide.level_downsamples[level]
        self.downsample = whole_downsample(slide.dimensions, slide.level_dimensions[level]) or self._their_downsample
        self._tile = min(int(slide.properties.get(f"openslide.level[{level}].tile-width", _USUAL_TILE)), 1024)
        super().__init__(path, (*(max(int(size / self.downsample), 1) for size in (height, width)), 4), np.uint8)

    def _read(self, window: Window) -> np.ndarray:
        from openslide import OpenSlideError

        if not any(map(window.meets, self.unread.copy())):
            try:
                return self._region(open_slide(self.path, self._stamp), window)
            except OpenSlideError:
                open_slide.cache_clear()  # after one error a handle fails for good
        return self._tile_by_tile(window)

    def _tile_by_tile(self, window: Window) -> np.ndarray:
        """It uses a handle of its own, since another thread's bad tile would make a good one fail."""
        from openslide import OpenSlide, OpenSlideError

        pixels, slide = np.zeros((*window.shape, 4), np.uint8), None
        left, top = (round(edge / self.downsample) for edge in self.corner)
        scanned = Window(top, left, top + self.shape[0], left + self.shape[1])
        canvas = Window(-top, -left, 0, 0)
        for cell in window.within(canvas).in_cells(self._tile).times(self._tile).tiles(self._tile):
            if (tile := cell.overlap(scanned).within(scanned)) not in self.unread:
                slide, part = slide or OpenSlide(self.path), tile.overlap(window)
                try:
                    pixels[part.within(window).slices] = self._region(slide, part)
                except OpenSlideError as error:
                    slide = None
                    self._pass_over(tile, error)
        return pixels

    def _region(self, slide: Any, window: Window) -> np.ndarray:
        """OpenSlide takes the corner in the largest level's pixels, and divides it by its own ratio of the sizes."""
        edges = zip(self.corner, (window.left, window.top), strict=True)
        corner = [round((start / self.downsample + edge) * self._their_downsample) for start, edge in edges]
        return np.asarray(slide.read_region(corner, self._level, window.shape[::-1]))


@lru_cache(maxsize=4)  # a cohort has more slides than a process may have open files
def open_slide(path: Path, stamp: tuple[int, ...]) -> Any:
    """`stamp` tells a file from the one that it replaced."""
    import openslide

    return openslide.OpenSlide(path)

"""What every format of image file gives: scans, each with its levels and its pixel size."""

import math
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...base.errors import HistolexError
from ...base.names import name_key
from ...base.words import listed
from ..frames import Frame
from ..images import Image
from .levels import FileLevel

#: A pixel's width and height in µm.
type PixelSize = tuple[float, float] | None

COARSEST_MICRONS = 20.0  # a coarser resolution tag is a printer's, not a microscope's
_PRINTING_DPI = (1, 2.54, 72, 96, 100, 120, 144, 150, 180, 200, 240, 300, 400, 600, 1200)
_PREFIXES = {"p": 1e-6, "pico": 1e-6, "n": 1e-3, "nano": 1e-3, "μ": 1.0, "u": 1.0, "micro": 1.0, "\\u00b5": 1.0}
_PREFIXES |= {"m": 1e3, "milli": 1e3, "c": 1e4, "centi": 1e4, "d": 1e5, "deci": 1e5, "": 1e6}
_MICRONS = {prefix + unit: size for prefix, size in _PREFIXES.items() for unit in ("m", "meter", "metre")}
_MICRONS |= {"micron": 1.0, "å": 1e-4, "angstrom": 1e-4, "thou": 25.4, "in": 25_400.0, "inch": 25_400.0}
_MICRONS |= {"li": 25_400 / 12, "pt": 25_400 / 72, "ft": 304_800.0, "foot": 304_800.0}
_NEARLY_SQUARE, _MOST_OBLONG = 1.02, 16
_NOT_TISSUE = re.compile(r"(.*[\s_-])?(slide ?)?(label|macro|overview|thumbnail|preview)( ?image)?", re.IGNORECASE)
_COARSEST_SCAN = 2.0  # µm; 5×


@dataclass(frozen=True)
class Scan:
    levels: Sequence[FileLevel]
    size: PixelSize = None
    frames: Mapping[Frame, np.ndarray] = field(default_factory=dict)
    name: str = ""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.levels[0].shape[:2]

    def image(self, name: str, microns_per_pixel: float | None) -> Image:
        width, aspect = square_pixels(*self.size) if self.size else (None, 1.0)
        size = microns_per_pixel or width
        return Image(
            self.levels, microns_per_pixel=size, name=name, aspect=aspect, frames=self.frames, whiten_fill=True
        )


def square_pixels(width: float, height: float) -> tuple[float, float]:
    """The pixel size and the aspect of an `Image`. Nearly square pixels are left alone, and keep their area."""
    if 1 / _NEARLY_SQUARE < height / width < _NEARLY_SQUARE:
        return (width if width == height else math.sqrt(width * height)), 1.0
    return width, height / width


def stated_size(lengths: Iterable[tuple[float, str]]) -> PixelSize:
    """From a pixel's width and, if it is stated, its height, each with its unit. A writer's default is no size."""
    sizes = [float(f"{length * _MICRONS.get(name_key(unit).removesuffix('s'), 0):.10g}") for length, unit in lengths]
    for size in sizes:
        if not 0 < size < math.inf or any(math.isclose(25_400 / size, dpi, rel_tol=1e-3) for dpi in _PRINTING_DPI):
            return None
    return (sizes[0], sizes[-1]) if sizes and max(sizes) <= _MOST_OBLONG * min(sizes) else None


class Candidate(NamedTuple):
    """One of the pictures in a file."""

    name: str
    shape: tuple[int, ...]
    size: PixelSize
    is_pyramid: bool


def tissue_scans(pictures: Sequence[Candidate]) -> list[int]:
    """Which are scans, and not the slide's label, its overview or a smaller copy of a scan."""
    named = [index for index, each in enumerate(pictures) if not _NOT_TISSUE.fullmatch(each.name.strip())]
    named = named or list(range(len(pictures)))
    largest = max((pictures[index] for index in named), key=lambda each: math.prod(each.shape))

    def is_scan(picture: Candidate) -> bool:
        if 3 * math.prod(picture.shape) > math.prod(largest.shape):
            return True
        if picture.size and largest.size and math.isclose(picture.size[0], largest.size[0], rel_tol=0.1):
            return True
        is_copy = abs(picture.shape[0] - picture.shape[1] * largest.shape[0] / largest.shape[1]) <= 2
        return not is_copy and (picture.size[0] < _COARSEST_SCAN if picture.size else picture.is_pyramid)

    return [index for index in named if is_scan(pictures[index])]


def scan_path(path: Path, scan: int | str | None) -> Path:
    """What stands for one scan of a file wherever a path is expected."""
    return path if scan is None else Path(f"{split_scan(path)[0]}#{str(scan).replace('/', '_')}")


def split_scan(path: Path) -> tuple[Path, str | None]:
    """The file, and the scan that follows it after a #. A file may have that sign in its own name."""
    if "#" in path.name and not os.path.lexists(path):
        for mark in reversed(list(re.finditer(r"(?<=\w)#", path.name))):
            if os.path.lexists(file := path.with_name(path.name[: mark.start()])):
                return file, path.name[mark.end() :]
    return path, None


def chosen_scan(scans: Sequence[Scan], wanted: str | None, path: Path) -> int:
    """The index of the scan with this number or name."""
    key = name_key(wanted or "1")
    found = [index for index in range(len(scans)) if key == str(index + 1)]
    found = found or [index for index, scan in enumerate(scans) if key == name_key(scan.name.replace("/", "_"))]
    if len(found) != 1:
        choices = listed(f"{number} ({scan.name or 'no name'})" for number, scan in enumerate(scans, 1))
        raise HistolexError(f"The image {path} has no one scan called {wanted!r}; give the number of {choices}.")
    return found[0]

"""What every format of region file holds, and the limits on it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from ...base.errors import HistolexError
from ...base.names import name_key, unique_names
from ..classes import IGNORE, IGNORE_COLOR, MAX_CLASSES, TissueClass, unused_colors
from ..frames import Frame
from ..images import Image
from ..regions import Region, areas_of, moved_regions

ANALYSIS_CLASS = "Region*"  # QuPath's class for a place to work in
MAX_NESTING = 100  # objects within objects, and regions over one point
MAX_COORDINATE = 1e9
_SHAPES_AT_ONCE = 16  # each may lie over every other


class OverLimit(ValueError):
    """The message says what the file has too much of."""


class TooDeep(OverLimit):
    def __init__(self) -> None:
        super().__init__(f"objects nested over {MAX_NESTING} deep")


class RegionFile(list[Region]):
    """The regions of a file, in the order in which to paint them.

    Attributes
    ----------
    classes
        With the file's colours where it has them.
    skipped
        How many objects of each kind were left out, such as ``{"point": 3}``.
    analysis
        The areas that teach nothing and only say where to measure. The `class_name` of each is its own name.
    frame
        The coordinates of the program that drew them, or None once they are in an image's pixels.
    """

    def __init__(
        self,
        regions: Iterable[Region],
        classes: Sequence[TissueClass] = (),
        skipped: Counter[str] | None = None,
        analysis: Sequence[Region] = (),
        frame: Frame | None = None,
    ) -> None:
        super().__init__(regions)
        self.classes, self.skipped, self.analysis = list(classes), skipped or Counter(), list(analysis)
        self.frame = frame

    def on(self, image: Image | None) -> RegionFile:
        """The same regions in the pixels of the image that they were drawn on, if it is given."""
        if image is None or self.frame is None:
            return self
        labels, analysis = (moved_regions(each, image.matrix_from(self.frame)) for each in (self, self.analysis))
        return RegionFile(labels, self.classes, self.skipped, analysis)


def placed(regions: Sequence[Region], image: Image | None) -> Sequence[Region]:
    """Regions in an image's pixels. Those that did not come straight from a file are in them already."""
    return regions.on(image) if isinstance(regions, RegionFile) else regions


class Area(NamedTuple):
    shape: BaseGeometry
    class_name: str
    color: str | None
    name: str
    #: Whether it only says where to measure.
    is_analysis: bool


@dataclass
class Drawing:
    """A file's objects as they are found, before they are checked."""

    frame: Frame | None = None
    areas: list[Area] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)
    listed_classes: list[TissueClass] | None = None  # only our own files have them

    def add(self, shape: BaseGeometry, class_name: str, color: str | None, name: str = "") -> None:
        """As in QuPath, an area teaches nothing if it has no class or a class that ends in a star."""
        is_analysis = name_key(class_name) in ("", name_key(ANALYSIS_CLASS))
        self.areas.append(Area(shape, class_name, color, name, is_analysis))

    def finished(self) -> RegionFile:
        areas, skipped = self._checked()
        labels = [area for area in areas if not area.is_analysis]
        classes = {item.name: item for item in self.listed_classes or []}
        spellings: dict[str, str] = {}
        spelt = {name: name for name in classes}
        for _, name, color, *_ in labels:
            if name not in spelt:
                tidy, color = (IGNORE, IGNORE_COLOR) if name.rstrip().endswith("*") else (_tidy(name), color)
                spelt[name] = spellings.setdefault(name_key(tidy), tidy)
                classes.setdefault(spelt[name], _coloured(spelt[name], color, list(classes.values())))
            if len(classes) > MAX_CLASSES:
                raise OverLimit(f"over {MAX_CLASSES} classes")
        shapes = np.array([area.shape for area in labels], object)
        covering = _covering_pairs(shapes)
        if self.listed_classes is None:
            labels = [labels[index] for index in _outermost_first(shapely.area(shapes), covering)]
        regions = [Region(area.shape, spelt[area.class_name]) for area in labels]
        analysis = _named([area for area in areas if area.is_analysis])
        return RegionFile(regions, list(classes.values()), skipped, analysis, self.frame)

    def all_as_analysis(self) -> RegionFile:
        areas, skipped = self._checked()
        return RegionFile(_named(areas), skipped=skipped, frame=self.frame)

    def _checked(self) -> tuple[list[Area], Counter[str]]:
        shapes = valid_areas([area.shape for area in self.areas])
        filled = np.flatnonzero(~shapely.is_empty(shapes)).tolist()
        areas = [Area(shapes[index], *self.areas[index][1:]) for index in filled]
        return areas, self.skipped + Counter({"empty outline": len(shapes) - len(areas)})


def valid_areas(shapes: Sequence[BaseGeometry]) -> np.ndarray:
    """Each shape itself unless it needs repair, which moves the first vertex and may turn the rings."""
    areas = np.array(shapes, object)
    if not (np.abs(shapely.get_coordinates(areas)) <= MAX_COORDINATE).all():
        raise ValueError("a coordinate is not a position on an image")
    for index in np.flatnonzero(~shapely.is_valid(areas)):
        areas[index] = areas_of(areas[index])
    return areas


def _tidy(name: str) -> str:
    return " ".join(name.split())


def _named(areas: Sequence[Area]) -> list[Region]:
    _covering_pairs(np.array([area.shape for area in areas], object))  # refuses a pile, as each would be measured
    names = [_tidy(area.name) or _tidy(area.class_name) or f"Region {number}" for number, area in enumerate(areas, 1)]
    return [Region(area.shape, name) for area, name in zip(areas, unique_names(names), strict=True)]


def _coloured(name: str, color: str | None, others: list[TissueClass]) -> TissueClass:
    try:
        return TissueClass(name, color or "")
    except HistolexError:  # a missing or odd colour is no reason to refuse the regions
        return TissueClass(name, next(unused_colors(item.color for item in others)))


def _covering_pairs(shapes: np.ndarray) -> np.ndarray:
    """The indices (outer, inner) wherever one shape lies over the middle of another, or its own."""
    middles = shapely.STRtree(shapely.point_on_surface(shapes))
    pairs, covers = [np.empty((2, 0), np.intp)], np.zeros(len(shapes), int)
    for start in range(0, len(shapes), _SHAPES_AT_ONCE):
        outer, inner = middles.query(shapes[start : start + _SHAPES_AT_ONCE], "contains")
        np.add.at(covers, inner, 1)
        if covers[inner].max(initial=0) > MAX_NESTING:
            raise TooDeep
        pairs.append(np.stack([outer + start, inner]))
    return np.concatenate(pairs, axis=1)


def _outermost_first(areas: np.ndarray, covering: np.ndarray) -> np.ndarray:
    """The file's order, except that a region comes after every larger one that lies over its middle.

    Other programs keep nested outlines in any order, and here a later region covers an earlier one.
    """
    outer, inner = covering[:, areas[covering[1]] < areas[covering[0]]]
    depths = np.zeros(len(areas), int)
    while (depths[inner] <= depths[outer]).any():
        np.maximum.at(depths, inner, depths[outer] + 1)
    return np.argsort(depths, kind="stable")

"""What every format of region file holds, and the limits on it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from ...base.errors import HistolexError
from ...base.names import name_key
from ..classes import MAX_CLASSES, TissueClass, unused_colors
from ..regions import Region, areas_of

UNNAMED_CLASS = "Unclassified"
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
    """

    def __init__(self, regions: list[Region], classes: list[TissueClass], skipped: Counter[str]) -> None:
        super().__init__(regions)
        self.classes, self.skipped = classes, skipped


@dataclass
class Drawing:
    """A file's objects as they are found, before they are checked."""

    shapes: list[BaseGeometry] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    colors: dict[str, str | None] = field(default_factory=dict)
    skipped: Counter[str] = field(default_factory=Counter)
    listed_classes: list[TissueClass] | None = None  # only our own files have them

    def add(self, shape: BaseGeometry, class_name: str, color: str | None) -> None:
        self.shapes.append(shape)
        self.names.append(class_name)
        self.colors[class_name] = self.colors.get(class_name) or color

    def finished(self) -> RegionFile:
        shapes = valid_areas(self.shapes)
        order = np.flatnonzero(~shapely.is_empty(shapes))
        skipped = self.skipped + Counter({"empty outline": len(shapes) - len(order)})
        classes = {item.name: item for item in self.listed_classes or []}
        spellings: dict[str, str] = {}
        spelt = {name: name for name in classes}
        for name in dict.fromkeys(self.names[index] for index in order):
            if name not in spelt:
                spelt[name] = spellings.setdefault(name_key(name), " ".join(name.split()) or UNNAMED_CLASS)
                classes.setdefault(spelt[name], _coloured(spelt[name], self.colors[name], list(classes.values())))
            if len(classes) > MAX_CLASSES:
                raise OverLimit(f"over {MAX_CLASSES} classes")
        covering = _covering_pairs(shapes[order])
        if self.listed_classes is None:
            order = order[_outermost_first(shapely.area(shapes[order]), covering)]
        return RegionFile([Region(shapes[i], spelt[self.names[i]]) for i in order], list(classes.values()), skipped)


def valid_areas(shapes: Sequence[BaseGeometry]) -> np.ndarray:
    """Each shape itself unless it needs repair, which moves the first vertex and may turn the rings."""
    areas = np.array(shapes, object)
    if not (np.abs(shapely.get_coordinates(areas)) <= MAX_COORDINATE).all():
        raise ValueError("a coordinate is not a position on an image")
    for index in np.flatnonzero(~shapely.is_valid(areas)):
        areas[index] = areas_of(areas[index])
    return areas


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

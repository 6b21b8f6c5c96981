"""The editable regions of one image."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from .classes import is_ignore
from .history import History
from .regions import SLIVER_AREA, Region, areas_of

# Cutting along an existing edge leaves slivers of rounding error, in square pixels.


class _Version(NamedTuple):
    """Disjoint polygons, and for each its class's place in the list of names. Versions share their polygons."""

    polygons: np.ndarray
    codes: np.ndarray


class Annotation(History[_Version]):
    """Regions that never overlap: a later stroke takes its area from earlier ones.

    Parameters
    ----------
    shape
        The image's height and width. Whatever is painted outside it is dropped. None keeps all of `regions`.
    regions
        What to start from, painted in order. These cannot be undone.
    apart
        Whether `regions` are known to be valid and not to overlap, which is slow to find out.

    Examples
    --------
    >>> annotation = Annotation((100, 100))
    >>> annotation.paint(shapely.box(0, 0, 20, 10), "tumour")
    True
    >>> annotation.paint(shapely.box(10, 0, 30, 10), "stroma")
    True
    >>> annotation.areas()
    {'tumour': 100.0, 'stroma': 200.0}
    """

    def __init__(self, shape: tuple[int, int] | None, regions: Iterable[Region] = (), *, apart: bool = False) -> None:
        regions = list(regions)
        self.resize(shape or _extent([region.geometry for region in regions]))
        self._digests: dict[bool, str] = {}
        self._names: list[str] = []
        super().__init__(_Version(np.empty(0, object), np.empty(0, np.intp)))
        self._summarised: _Version | None = None
        self._summary: tuple[tuple[Region, ...], dict[str, float]] = ((), {})
        self._now = self._new(regions) if apart else _layered(self._now, self._new(_valid(regions)))

    def resize(self, shape: tuple[int, int]) -> None:
        """Set the image's height and width, for later strokes."""
        self.shape = shape
        self._frame = shapely.box(0, 0, shape[1], shape[0])

    def __len__(self) -> int:
        return len(self._now.polygons)

    def regions(self, within: BaseGeometry | None = None) -> list[Region]:
        """Every region, or those that touch `within`."""
        if within is None:
            return list(self.frozen())
        return list(compress(self.frozen(), self._touching(within)))

    def frozen(self) -> tuple[Region, ...]:
        """Every region. It is the same object until they change."""
        return self._summarise()[0]

    def areas(self) -> dict[str, float]:
        """The labelled area of each class that has any, in pixels."""
        return dict(self._summarise()[1])

    def extent(self) -> tuple[int, int]:
        """The least height and width of an image that holds the regions."""
        return _extent(self._now.polygons)

    def digest(self, *, only_ignored: bool = False) -> str:
        """Equal for equal regions, also after they are saved and read again."""
        self._summarise()
        if only_ignored not in self._digests:
            polygons, codes = self._now
            kept = np.array([is_ignore(name) or not only_ignored for name in self._names], bool)[codes]
            digest = hashlib.blake2b(repr([self._names[code] for code in codes[kept].tolist()]).encode())
            # Saving them in another program's coordinates costs the last bits.
            digest.update(np.rint(shapely.get_coordinates(polygons[kept]) * 4096 + 0.123).astype(np.int64).tobytes())
            self._digests[only_ignored] = digest.hexdigest()[:24]
        return self._digests[only_ignored]

    def _summarise(self) -> tuple[tuple[Region, ...], dict[str, float]]:
        # Each edit asks this of every image of a project.
        if self._summarised is not self._now:
            polygons, codes = self._summarised = self._now
            areas: dict[str, float] = {}
            self._digests = {}
            for code, area in enumerate(np.bincount(codes, shapely.area(polygons))):
                if area:
                    areas[self._names[code]] = areas.get(self._names[code], 0.0) + float(area)
            self._summary = tuple(map(Region, polygons, [self._names[code] for code in codes.tolist()])), areas
        return self._summary

    def paint(self, shape: BaseGeometry, class_name: str | None) -> bool:
        """Give an area to a class, or with `None` erase it. Returns whether there was anything to change."""
        before = self._now
        self._paint(shape, class_name)
        return self._remember(before)

    def paint_all(self, regions: Iterable[Region]) -> bool:
        """Paint regions in order, as one step."""
        before = self._now
        self._now = _layered(before, self._new(_valid(regions)))
        return self._remember(before)

    def _new(self, regions: Iterable[Region]) -> _Version:
        """The polygons of valid regions that lie on the image, in order. They may overlap."""
        given = list(regions)
        shapes = np.array([region.geometry for region in given], object)
        for index in np.flatnonzero(~shapely.covers(self._frame, shapely.envelope(shapes))):
            shapes[index] = areas_of(shapely.intersection(shapes[index], self._frame))
        polygons, sources = _polygons(shapes)
        return _Version(polygons, np.array([self._code(region.class_name) for region in given], np.intp)[sources])

    def erase_class(self, class_name: str) -> bool:
        """Erase one class's regions, as one step."""
        before = self._now
        kept = ~np.isin(before.codes, self._codes_of(class_name))
        if not kept.all():
            self._now = _Version(before.polygons[kept], before.codes[kept])
        return self._remember(before)

    def _code(self, class_name: str) -> int:
        if class_name not in self._names:
            self._names.append(class_name)
        return self._names.index(class_name)

    def _paint(self, shape: BaseGeometry, class_name: str | None) -> None:
        stroke = areas_of(shapely.intersection(areas_of(shape), self._frame))
        if stroke.area <= SLIVER_AREA:
            return
        polygons, codes = self._now
        touched = self._touching(stroke)
        if class_name is None and not touched.any():
            return

        joined = touched & np.isin(codes, self._codes_of(class_name))
        cut = touched & ~joined
        remains, sources = _polygons(shapely.difference(polygons[cut], stroke))
        parts = [_Version(polygons[~touched], codes[~touched]), _Version(remains, codes[cut][sources])]
        if class_name is not None:
            added, _ = _polygons(shapely.union_all([stroke, *polygons[joined]]))
            parts.append(_Version(added, np.full(len(added), self._code(class_name))))
        self._now = _joined(parts)

    def clear(self) -> bool:
        """Erase everything, as one step that can be undone."""
        before = self._now
        if len(self):
            self._now = _Version(before.polygons[:0], before.codes[:0])
        return self._remember(before)

    def rename(self, old: str, new: str) -> None:
        """Rename a class, in the history too. If `new` is in use, the two become one."""
        if old in self.areas():
            self._summarised = None
        self._names = [new if name == old else name for name in self._names]

    def _codes_of(self, class_name: str | None) -> list[int]:
        return [code for code, name in enumerate(self._names) if name == class_name]

    def _touching(self, shape: BaseGeometry) -> np.ndarray:
        # A prepared shape rejects distant polygons by their bounds alone.
        shapely.prepare(shape)
        return shapely.intersects(shape, self._now.polygons)


def _extent(shapes: Sequence[BaseGeometry] | np.ndarray) -> tuple[int, int]:
    right, bottom = np.nan_to_num(shapely.total_bounds([None, *shapes])[2:])
    return max(math.ceil(bottom), 1), max(math.ceil(right), 1)


def _valid(regions: Iterable[Region]) -> Iterator[Region]:
    for region in regions:
        plain = isinstance(region.geometry, shapely.Polygon | shapely.MultiPolygon) and region.geometry.is_valid
        yield region if plain else Region(areas_of(region.geometry), region.class_name)


def _layered(below: _Version, above: _Version) -> _Version:
    """Each polygon of `above` takes its area from all before it, and joins those of its class that it overlaps.

    A polygon is cut once by all that cover it: cutting them out one by one would take quadratic time.
    """
    if not len(above.polygons):
        return below
    polygons, codes = _joined([below, above])
    earlier, later = _overlapping(polygons, len(below.polygons))
    alike = codes[earlier] == codes[later]
    covers = defaultdict(list)
    for under, over in zip(earlier[~alike].tolist(), polygons[later[~alike]], strict=True):
        covers[under].append(over)
    for under, overs in covers.items():
        polygons[under] = shapely.difference(polygons[under], shapely.disjoint_subset_union_all(overs))
    joining = np.isin(np.arange(len(codes)), [earlier[alike], later[alike]])
    classes = np.unique(codes[joining])
    unions = [shapely.union_all(polygons[joining & (codes == code)]) for code in classes]
    parts, sources = _polygons(np.concatenate([polygons[~joining], np.array(unions, object)]))
    return _Version(parts, np.concatenate([codes[~joining], classes])[sources])


def _overlapping(polygons: np.ndarray, start: int) -> np.ndarray:
    """The indices (earlier, later) of the pairs that share an area, of which the later is `start` or more."""
    later, earlier = shapely.STRtree(polygons).query(polygons[start:]) + np.array([[start], [0]])
    pairs = np.stack([earlier, later])[:, earlier < later]
    # Preparing the larger of each pair spares reading it again for each small one. Other threads have the originals.
    sizes, copies = shapely.get_num_coordinates(polygons), shapely.force_2d(polygons)
    large, small = copies[np.where(sizes[pairs[0]] >= sizes[pairs[1]], pairs, pairs[::-1])]
    shapely.prepare(large)
    overlap = shapely.contains_properly(large, small)
    unsure = np.flatnonzero(~overlap & shapely.intersects(large, small))
    overlap[unsure] = shapely.area(shapely.intersection(large[unsure], small[unsure])) > SLIVER_AREA
    return pairs[:, overlap]


def _joined(parts: list[_Version]) -> _Version:
    return _Version(*map(np.concatenate, zip(*parts, strict=True)))


def _polygons(geometries: BaseGeometry | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The polygons in the results of an overlay, without lines, points and slivers, and the index of each's source."""
    parts, sources = shapely.get_parts(geometries, return_index=True)
    keep = shapely.area(parts) > SLIVER_AREA
    return parts[keep], sources[keep]

"""The analysis regions of one image, as they are edited."""

import hashlib
from collections.abc import Iterable

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from ...base.errors import HistolexError
from ...base.names import name_key, unique_names
from ..frames import Frame
from ..history import History
from ..regions import SLIVER_AREA, Region, areas_of


class AnalysisRegions(History[tuple[Region, ...]]):
    """Areas that may overlap, each named by its `class_name`. Each edit is one step of undo."""

    def __init__(self, regions: Iterable[Region] = (), frame: Frame = Frame.SQUARE, unread: str = "") -> None:
        super().__init__(tuple(regions))
        #: The coordinates of their file, for as long as there is no image to say where they lie.
        self.frame = frame
        #: Why their file could not be read.
        self.unread = unread
        self._digested: tuple[tuple[Region, ...], str] = (), ""

    @property
    def regions(self) -> tuple[Region, ...]:
        return self._now

    def named(self, name: str) -> Region | None:
        return next((each for each in self.regions if name_key(each.class_name) == name_key(name)), None)

    def digest(self) -> str:
        """Equal for equal regions, also after they are saved and read again. Empty if there are none."""
        if self._digested[0] is not self.regions:
            digest = hashlib.blake2b(repr([each.class_name for each in self.regions]).encode(), digest_size=12)
            corners = shapely.get_coordinates([each.geometry for each in self.regions])
            digest.update(np.rint(corners * 4096 + 0.123).astype(np.int64).tobytes())
            self._digested = self.regions, digest.hexdigest() if self.regions else ""
        return self._digested[1]

    def add(self, regions: Iterable[Region]) -> None:
        """One that is there already is passed over, and a name that is taken gains a number."""
        there = set(self.regions)
        every = [*self.regions, *(each for each in regions if each.geometry.area > SLIVER_AREA and each not in there)]
        names = unique_names([each.class_name for each in every])
        self._become(Region(each.geometry, name) for each, name in zip(every, names, strict=True))

    def paint(self, name: str, shape: BaseGeometry, *, erases: bool = False) -> None:
        """Add an area to the region of this name, which need not exist yet, or take it away."""
        if (old := self.named(name)) is None:
            self.add([] if erases else [Region(shape, name)])
        elif shape.area > SLIVER_AREA and not (erases and old.geometry.disjoint(shape)):
            new = areas_of(old.geometry - shape if erases else old.geometry | shape)
            self._put(old, Region(new, old.class_name) if new.area > SLIVER_AREA else None)

    def rename(self, old: Region, name: str) -> None:
        if self.named(name) not in (None, old):
            raise HistolexError(f"This image has a region called {name} already. Choose another name.")
        self._put(old, Region(old.geometry, name))

    def remove(self, region: Region) -> None:
        self._put(region, None)

    def clear(self) -> None:
        self._become(())

    def _put(self, old: Region, new: Region | None) -> None:
        self._become(filter(None, (new if each is old else each for each in self.regions)))

    def _become(self, regions: Iterable[Region]) -> None:
        if (regions := tuple(regions)) != (before := self._now):
            self._now = regions
            self._remember(before)

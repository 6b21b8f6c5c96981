"""What an image is labelled with, and the kinds that need no file: one class for the whole of it, and regions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import compress
from typing import NamedTuple, Protocol

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from .classes import is_ignore
from .images import Image
from .regions import Region, areas_of, rasterize
from .windows import Window

#: Gives `i + 1` for class `i` and 0 elsewhere, in a window of the image shrunk by a factor.
type Painter = Callable[[Window, float], np.ndarray]


class Pieces(NamedTuple):
    """Labels as separate pieces that can be held out, each with its class and its centre's row and column.

    Told which are held, `divide` gives the labels to train on, none within the margin of a held piece, and those to
    test on. What is marked Ignore is no piece, and is on both sides.
    """

    pieces: list[tuple[str, tuple[float, float]]]
    divide: Callable[[np.ndarray], tuple[Labels, Labels]]


class Labels(Protocol):
    """All that training and validation ask of an image's labels.

    Examples
    --------
    >>> from napari_histolex.study import Example, as_image
    >>> list(Example(as_image(np.zeros((32, 32))), "tumour").labels.label_names)
    ['tumour']
    """

    @property
    def label_names(self) -> list[str]:
        """Each name that is used, Ignore included."""

    @property
    def whole(self) -> str | None:
        """The class that was given to the image as a whole, and so to its glass only by the way."""

    def check(self, image: Image) -> None:
        """Refuse an image that these labels cannot belong to."""

    def painter(self, names: Sequence[str]) -> Painter:
        """Draws these classes. It may hold a whole mask, so it is not kept for long."""

    def present(self, names: Sequence[str], tiles: Sequence[Window], step: float) -> np.ndarray:
        """Whether each class (row) may be in each tile of the image shrunk by `step`. It misses none."""

    def extent(self, image: Image) -> float:
        """About how many pixels must be drawn to find all that is labelled."""

    def pieces(self, margin: float) -> Pieces: ...


class WholeImage(str):
    """The name of a class that labels every pixel."""

    @property
    def label_names(self) -> list[str]:
        return [self.whole]

    @property
    def whole(self) -> str:
        return str(self)

    def check(self, image: Image) -> None:
        pass

    def painter(self, names: Sequence[str]) -> Painter:
        value = names.index(self) + 1 if self in names else 0
        return lambda window, step: np.full(window.shape, value, np.uint8)

    def present(self, names: Sequence[str], tiles: Sequence[Window], step: float) -> np.ndarray:
        return np.array([[name == self] * len(tiles) for name in names])

    def extent(self, image: Image) -> float:
        return Window.whole(image.shape).area

    def pieces(self, margin: float) -> Pieces:
        return Pieces([(self.whole, (0, 0))], lambda held: (Regions(), self))


@dataclass(frozen=True)
class MarkedImage:
    """A class for the whole image, except under `marks`."""

    whole: str
    marks: Labels

    @property
    def label_names(self) -> list[str]:
        return list(dict.fromkeys([self.whole, *self.marks.label_names]))

    def check(self, image: Image) -> None:
        self.marks.check(image)

    def painter(self, names: Sequence[str]) -> Painter:
        own = self.label_names
        paint = self.marks.painter(own)
        values = np.array([names.index(name) + 1 if name in names else 0 for name in (self.whole, *own)], np.uint8)
        return lambda window, step: values[paint(window, step)]

    def present(self, names: Sequence[str], tiles: Sequence[Window], step: float) -> np.ndarray:
        return WholeImage(self.whole).present(names, tiles, step) | self.marks.present(names, tiles, step)

    def extent(self, image: Image) -> float:
        return Window.whole(image.shape).area

    def pieces(self, margin: float) -> Pieces:
        return Pieces([(self.whole, (0, 0))], lambda held: (Regions(), self))


class Regions(list[Region]):
    """Regions, of which later ones cover earlier ones."""

    whole = None

    @property
    def label_names(self) -> list[str]:
        return list(dict.fromkeys(region.class_name for region in self))

    def check(self, image: Image) -> None:
        pass

    def painter(self, names: Sequence[str]) -> Painter:
        tree = shapely.STRtree([region.geometry for region in self])

        def paint(window: Window, step: float) -> np.ndarray:
            near = [self[index] for index in np.sort(tree.query(_boxes([window], step)[0]))]
            return rasterize(near, names, window.shape, origin=(window.top * step, window.left * step), step=step)

        return paint

    def present(self, names: Sequence[str], tiles: Sequence[Window], step: float) -> np.ndarray:
        present = np.zeros((len(names), len(tiles)), bool)
        if regions := [region for region in self if region.class_name in names]:
            region, tile = shapely.STRtree(_boxes(tiles, step)).query([r.geometry for r in regions], "intersects")
            present[np.array([names.index(item.class_name) for item in regions])[region], tile] = True
        return present

    def extent(self, image: Image) -> float:
        area = sum(region.geometry.area for region in self if not is_ignore(region.class_name))
        return min(area, Window.whole(image.shape).area)

    def pieces(self, margin: float) -> Pieces:
        visible = self._visible_parts()
        ignored = [region for region in visible if is_ignore(region.class_name)]
        parts = [region for region in visible if not is_ignore(region.class_name)]
        bounds = shapely.bounds([region.geometry for region in parts]).reshape(-1, 4)
        reaches = shapely.STRtree(shapely.box(*(bounds + margin * np.array([-1, -1, 1, 1])).T))
        grown = cache(lambda index: _grown(parts[index].geometry, margin))

        def divide(held: np.ndarray) -> tuple[Labels, Labels]:
            train = []
            for region in compress(parts, ~held):
                near = reaches.query(region.geometry)
                if held[near].any():
                    margins = shapely.union_all([grown(other) for other in near[held[near]]])
                    region = replace(region, geometry=areas_of(region.geometry - margins))
                train += [] if region.geometry.is_empty else [region]
            return Regions(train + ignored), Regions([*compress(parts, held), *ignored])

        return Pieces([(part.class_name, part.geometry.centroid.coords[0][::-1]) for part in parts], divide)

    def _visible_parts(self) -> list[Region]:
        """Each polygon, less what later regions cover."""
        shapes = np.array([areas_of(region.geometry) for region in self])
        tree, parts = shapely.STRtree(shapes), []
        for index, region in enumerate(self):
            visible, touching = shapes[index], tree.query(shapes[index], predicate="intersects")
            if len(later := touching[touching > index]):
                visible = areas_of(visible.difference(shapely.union_all(shapes[later])))
            parts += [Region(part, region.class_name) for part in shapely.get_parts(visible) if not part.is_empty]
        return parts


type GivenLabels = str | Sequence[Region] | Labels


def as_labels(given: GivenLabels) -> Labels:
    if not isinstance(given, Sequence):
        return given
    return WholeImage(given) if isinstance(given, str) else Regions(given)


def _boxes(windows: Sequence[Window], step: float) -> np.ndarray:
    top, left, bottom, right = np.transpose(windows) * step
    return shapely.box(left, top, right, bottom)


def _grown(polygon: BaseGeometry, margin: float) -> BaseGeometry:
    """Everything within `margin` along both axes. A model's context is square, so a round buffer would fall short."""
    tolerance = margin / 50
    square = (margin + tolerance) * np.array([(-1, -1), (-1, 1), (1, 1), (1, -1)])
    points, ring = shapely.get_coordinates(shapely.get_rings(polygon.simplify(tolerance)), return_index=True)
    edges = np.stack([points[:-1], points[1:]], axis=1)[ring[:-1] == ring[1:]]
    swept = shapely.convex_hull(shapely.multipoints((edges[:, :, None] + square).reshape(-1, 8, 2)))
    return shapely.union_all([polygon, *swept])

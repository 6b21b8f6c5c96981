"""Analysis regions made from the map: pieces of tissue, and bands along a class's border."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import contourpy
import numpy as np
import shapely
from scipy import ndimage
from shapely.geometry.base import BaseGeometry
from skimage.segmentation import expand_labels

from ...base.parallel import parallel_map
from ...progress import Progress
from ...study import Region, Window
from ...study.regions import areas_of
from ...study.tracing import trace_labels
from ...study.windows import grid_shape
from ..label_map import TILE, LabelMap
from ..prediction import Prediction
from .ratios import class_index

_MOST_CELLS = 3_000_000
# In microns: the cells of a sketch, the cracks that do not part a piece, a crumb's side, and a section's own rim.
_CELL, _CRACK, _CRUMB, _RIM = 8, 40, 100, 25


class Sketch(NamedTuple):
    """The share of each cell of a coarse grid that is covered. A cell is `step` pixels, or `microns`, wide."""

    shares: np.ndarray
    step: float
    microns: float

    @classmethod
    def of(cls, labels: LabelMap, wanted: Sequence[bool], pixel: float, cell: float, progress: Progress) -> Sketch:
        """Of the wanted classes, with cells up to `cell` µm unless the image is too large for that."""
        fewest = math.ceil(math.log2(math.prod(labels.shape) / _MOST_CELLS) / 2)
        side = min(2 ** max(math.floor(math.log2(cell / (labels.step * pixel))), fewest, 0), TILE)
        shares, values = np.zeros(grid_shape(labels.shape, side), np.float32), np.array([False, *wanted], np.uint8)

        def add(tile: Window) -> None:
            covered = np.pad(values.take(labels.read(tile)), [(0, -n % side) for n in tile.shape], "edge")
            rows = covered.reshape(-1, side, covered.shape[1]).sum(axis=1, dtype=np.uint16)
            shares[tile.in_cells(side).slices] = rows.reshape(len(rows), -1, side).sum(axis=2) / side**2

        parallel_map(add, labels.tiles(), progress)
        return cls(shares, labels.step * side, labels.step * side * pixel)

    def bridged(self, cells: np.ndarray, gap: float) -> np.ndarray:
        """These cells, and the gaps between them that are narrower than `gap` µm."""
        if (radius := gap / 2 / self.microns) < 1 or not cells.any():
            return cells
        pad = math.ceil(radius) + 1
        grown = ndimage.distance_transform_edt(~np.pad(cells, pad)) <= radius
        return (ndimage.distance_transform_edt(grown) > radius)[pad:-pad, pad:-pad]

    def outline(self, shares: np.ndarray, image_shape: tuple[int, int]) -> BaseGeometry:
        """Where `shares` is over a half, placed to a fraction of a cell."""
        contours = contourpy.contour_generator(z=np.pad(shares, 2, "edge"), fill_type="OuterOffset")
        found: Any = contours.filled(0.5 - 1e-4, 2)
        rings = [np.split((xy - 1.5) * self.step, starts[1:-1]) for xy, starts in zip(*found, strict=True)]
        shape = shapely.MultiPolygon([shapely.Polygon(shell, holes) for shell, *holes in rings])
        return _overlap(shape if shape.is_valid else areas_of(shape), shapely.box(0, 0, *image_shape[::-1]))


def sections(prediction: Prediction, progress: Progress) -> Sketch:
    """1 within each piece of tissue, with its lumens and whatever is not counted, and 0 on the glass around them."""
    settings, names = prediction.measuring, prediction.classes
    keeps = settings.keeps_space(names, prediction.claims or [False] * len(names))
    # A class that is clear and is not counted stands for the background.
    wanted = [counted or not kept for counted, kept in zip(settings.counted(names), keeps, strict=True)]
    cleaned = prediction.prepare(progress.quiet()).cleaned
    sketch = Sketch.of(cleaned, wanted, prediction.assumed_microns, _CELL, progress)
    solid = ndimage.binary_fill_holes(sketch.bridged(sketch.shares > 0.25, _CRACK))
    return sketch._replace(shares=_larger_than(solid, min((_CRUMB / sketch.microns) ** 2, solid.sum() / 20)))


def tissue_pieces(prediction: Prediction, progress: Progress | None = None) -> list[Region]:
    """A region around each separate piece of tissue, named Piece 1, Piece 2 and so on from the top.

    Parameters
    ----------
    prediction
        Cracks under 40 µm part no piece, and crumbs under 0.01 mm² are none.
    progress
        Reports and cancels.

    Examples
    --------
    >>> cells = np.float32([[[1, 0], [0, 0], [0, 1]]])
    >>> [piece.class_name for piece in tissue_pieces(Prediction(cells, ["a", "b"], ["red", "blue"], 400, (400, 1200)))]
    ['Piece 1', 'Piece 2']
    """
    sketch = sections(prediction, progress or Progress())
    numbers, count = ndimage.label(sketch.shares, np.ones((3, 3)))
    numbers = expand_labels(numbers, 1.5 if sketch.step > prediction.cleaned.step else 0)  # for cells barely covered
    traced = merged(trace_labels(numbers, [f"Piece {number + 1}" for number in range(count)]))
    return [Region(shapely.transform(each.geometry, lambda xy: xy * sketch.step), each.class_name) for each in traced]


def margin_bands(
    prediction: Prediction, class_name: str, width: float, gap: float = 100, progress: Progress | None = None
) -> list[Region]:
    """The bands inside and outside a class's border, and its centre, as for a tumour's invasive margin.

    Where the class reaches the edge of the section or of the image it invades nothing, and has no band.

    Parameters
    ----------
    prediction, class_name
        The map as it is measured, and one of its classes.
    width
        Of each band, in µm.
    gap
        In µm. The border passes over narrower gaps, and leaves out islands and holes smaller than such a square.
    progress
        Reports and cancels.

    Examples
    --------
    >>> cells = np.eye(2, dtype=np.float32)[np.tile(np.arange(100) // 50, (100, 1))]
    >>> bands = margin_bands(Prediction(cells, ["a", "b"], ["red", "blue"], 10, (1000, 1000), 1.0), "a", 200)
    >>> {band.class_name: round(band.geometry.area / 1e6, 2) for band in bands}
    {'a centre': 0.3, 'a inner margin': 0.2, 'a outer margin': 0.2}
    """
    prediction.measuring.changed(margin_width=width, margin_gap=gap)  # refuses what is out of range
    progress, pixel, shape = progress or Progress(), prediction.assumed_microns, prediction.image_shape
    name = prediction.classes[class_index(class_name, prediction.classes)]
    section, wanted = sections(prediction, progress.part(0, 0.3)), [each == name for each in prediction.classes]
    sketch = Sketch.of(prediction.measured, wanted, pixel, min(_CELL, width / 10), progress.part(0.3, 0.6))
    cells, least = sketch.shares >= 0.5, (gap / sketch.microns) ** 2
    solid = ~_larger_than(~_larger_than(sketch.bridged(cells, gap), least), least)
    bed = sketch.outline(np.where(solid == cells, sketch.shares, solid), shape)
    progress.update(0.7)
    rim = max(min(_RIM, width / 2) / pixel, section.step)
    interior = section.outline(section.shares.astype(float), shape).simplify(section.step / 2).buffer(-rim)
    front = shapely.intersection(bed.boundary, interior) if bed else shapely.LineString()
    lines = shapely.simplify(shapely.get_parts(front), min(width / pixel / 200, sketch.step / 4))
    near = shapely.union_all(parallel_map(lambda line: line.buffer(width / pixel), lines, progress.part(0.7, 1)))
    return [
        Region(_polygons(bed - near), f"{name} centre"),
        Region(_overlap(bed, near), f"{name} inner margin"),
        Region(_overlap(_polygons(near - bed), shapely.box(0, 0, *shape[::-1])), f"{name} outer margin"),
    ]


def merged(regions: Sequence[Region]) -> list[Region]:
    """One region for each name."""
    shapes: dict[str, list[BaseGeometry]] = {}
    for region in regions:
        shapes.setdefault(region.class_name, []).append(region.geometry)
    return [Region(own[0] if len(own) == 1 else shapely.union_all(own), name) for name, own in shapes.items()]


def _overlap(a: BaseGeometry, b: BaseGeometry) -> BaseGeometry:
    return _polygons(a & b)


def _polygons(shape: BaseGeometry) -> BaseGeometry:
    """Without the lines and points that shapes have in common where they only touch."""
    return shapely.MultiPolygon([part for part in shapely.get_parts(shape) if part.area])


def _larger_than(cells: np.ndarray, least: float) -> np.ndarray:
    numbers = ndimage.label(cells, np.ones((3, 3)))[0]
    return cells & (np.bincount(numbers.ravel()) >= least)[numbers]

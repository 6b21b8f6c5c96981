"""What each of the layers on an image shows, a tile at a time. It knows neither Qt nor napari."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from math import ceil, floor
from typing import NamedTuple

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from ...app.overlay_view import OverlayView, ProbabilityMap, sample_grid
from ...app.results import Results
from ...app.tools import Toolbox
from ...app.workspace import Workspace
from ...study import Region, rasterize
from ...study.project.records import ImageEntry
from .marks import dot_cells, with_outlines
from .rasters import Tile

_FILL_ALPHA = 60
_MARKER_WIDTH, _CROSS_GAP, _CROSS_REACH = 2, 5, 18  # pixels of a level
_POSITIVE = "#ff0000"
_CELL_COLORS = ("#0050ff", *[_POSITIVE] * 4, "#ffffff")  # by `Grade`


class _Filled(NamedTuple):
    """A tile's labels, and the regions and classes that they show."""

    tile: Tile
    labels: np.ndarray
    regions: tuple[Region, ...]
    names: list[str]


class Painter:
    def __init__(
        self, workspace: Workspace, results: Results, toolbox: Toolbox, view: OverlayView, entry: ImageEntry
    ) -> None:
        self._workspace, self._toolbox, self._view, self.entry = workspace, toolbox, view, entry
        self._results = results
        # By step, since the view and the overview are asked for in turn.
        self._pictures: dict[int, tuple[Tile, np.ndarray]] = {}
        self._filled: dict[int, _Filled] = {}

    def labels(self, tile: Tile) -> np.ndarray:
        """The predicted labels, with 0 where the confidence is under the cut-off."""
        if (prediction := self._results.prediction_of(self.entry)) is None:
            return np.zeros(tile.shape, np.uint8)
        return self._view.classes_of(prediction)(tile.window, tile.step)

    def probabilities(self, tile: Tile) -> np.ndarray:
        """The chosen map, and NaN where there is no label."""
        prediction, shown = self._results.prediction_of(self.entry), self._view.map or ProbabilityMap()
        values = sample_grid(*shown.values(prediction), tile.window, tile.step) if prediction else np.nan
        return np.where(self.labels(tile) > 0, values, np.nan).astype(np.float32)

    def outlines(self, tile: Tile) -> np.ndarray:
        picture = np.zeros(tile.shape, np.uint32)
        if prediction := self._results.prediction_of(self.entry):
            labels, edge = _edges(self.labels(_with_margin(tile)))
            picture[edge] = _palette(self._workspace.colors_of(prediction), 200)[labels[edge]]
        return _as_rgba(picture)

    def regions(self, tile: Tile) -> np.ndarray:
        """The regions, the marker and the draft. Until `forget_regions`, a moving brush redraws only the draft."""
        drawn, picture = self._pictures.get(tile.step, (None, np.empty(0)))
        if drawn != tile:
            self._pictures[tile.step] = tile, (picture := self._draw_regions(tile))
        if draft := self._toolbox.draft:
            picture, color = picture.copy(), draft.color
            _stamp(picture, tile, draft.shape, _packed(color, 200) if color else np.uint32(0))
        return _as_rgba(picture)

    def forget_regions(self) -> None:
        self._pictures = {}

    def _draw_regions(self, tile: Tile) -> np.ndarray:
        if self._view.is_blind:
            return _cross(tile, self._view.marker)
        colors = self._workspace.colors
        labels, edge = _edges(self._fill(_with_margin(tile), list(colors)))
        picture, line = _palette(colors.values(), _FILL_ALPHA)[labels], _palette(colors.values(), 255)
        line[0] = _packed("#000000", 255)  # a dark rim tells the user's regions from the prediction's outlines
        picture[edge] = line[labels[edge]]
        if stained := self._view.stained:
            picture[stained(tile.window, tile.step) & (self.labels(tile) > 0)] = _packed(_POSITIVE, 190)
        if cells := self._view.cells:
            dot_cells(picture, tile, cells, _palette(_CELL_COLORS, 255)[1:])
        if self._view.outlines[0]:
            picture = with_outlines(picture, tile, *self._view.outlines)
        if (marker := self._view.marker) is not None:
            for width, color in [(2 * _MARKER_WIDTH, "#000000"), (_MARKER_WIDTH, "#ffffff")]:
                frame = marker.buffer(width * tile.step, join_style="mitre") - marker
                _stamp(picture, tile, frame, _packed(color, 255))
        return picture

    def _fill(self, tile: Tile, names: list[str]) -> np.ndarray:
        """The regions' labels. After a stroke, only the part around it is filled again."""
        annotation, before = self.entry.annotation, self._filled.get(tile.step)
        regions = annotation.frozen()
        if before and (before.tile, before.names) == (tile, names):
            labels, part = before.labels.copy(), _around(_differing(before.regions, regions), tile)
        else:
            labels, part = np.zeros(tile.shape, np.uint8), tile
        if all(part.shape):
            rows, columns, step = part
            box = shapely.box(*(step * edge for edge in (columns.start, rows.start, columns.stop, rows.stop)))
            _part_of(labels, tile, part)[...] = _rasterize(_by_class(annotation.regions(box)), names, part)
        self._filled[tile.step] = _Filled(tile, labels, regions, names)
        return labels


def _cross(tile: Tile, pixel: BaseGeometry | None) -> np.ndarray:
    """Four arms that point at a pixel, and leave it in sight."""
    picture = np.zeros(tile.shape, np.uint32)
    if pixel is not None:
        x, y = (floor(at / tile.step) for at in pixel.bounds[:2])
        down, across = np.abs(np.array(tile.rows)[:, None] - y), np.abs(np.array(tile.columns) - x)
        for rim, color in [(1, "#000000"), (0, "#ffff00")]:
            first, last = _CROSS_GAP - rim, _CROSS_REACH + rim
            for aside, along in [(down, across), (across, down)]:
                picture[(aside <= rim) & ((along >= first) & (along <= last))] = _packed(color, 255)
    return picture


def _with_margin(tile: Tile) -> Tile:
    """A margin keeps an outline from following the tile's own edge."""
    rows, columns = (range(run.start - 1, run.stop + 1) for run in tile[:2])
    return Tile(rows, columns, tile.step)


def _edges(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The labels without their margin, and which of those left touch another label."""
    # `find_boundaries` takes thirteen times as long, and this runs on the interface thread whenever the view moves.
    inner = labels[1:-1, 1:-1]
    edge = inner != labels[:-2, 1:-1]
    for neighbour in (labels[2:, 1:-1], labels[1:-1, :-2], labels[1:-1, 2:]):
        edge |= inner != neighbour
    return inner, edge


def _differing(old: Sequence[Region], new: Sequence[Region]) -> list[BaseGeometry]:
    """The shapes that have come, gone or changed class. An annotation keeps the same objects for the others."""
    if old is new:
        return []
    before, after = ({(id(each.geometry), each.class_name): each.geometry for each in group} for group in (old, new))
    return [before[key] if key in before else after[key] for key in before.keys() ^ after.keys()]


def _by_class(regions: Iterable[Region]) -> list[Region]:
    """Disjoint regions as one for each class, which is far quicker to fill than thousands."""
    shapes = defaultdict(list)
    for region in regions:
        shapes[region.class_name].append(region.geometry)
    return [Region(shapely.multipolygons(polygons), name) for name, polygons in shapes.items()]


def _around(shapes: Sequence[BaseGeometry], tile: Tile) -> Tile:
    """The part of the tile that the shapes' bounds cover, which may be empty."""
    left, top, right, bottom = np.nan_to_num(shapely.total_bounds([None, *shapes])) / tile.step
    return Tile(_overlap(tile.rows, top, bottom), _overlap(tile.columns, left, right), tile.step)


def _overlap(run: range, start: float, stop: float) -> range:
    return range(max(run.start, floor(start)), min(run.stop, ceil(stop)))


def _part_of(pixels: np.ndarray, tile: Tile, part: Tile) -> np.ndarray:
    top, left = part.rows.start - tile.rows.start, part.columns.start - tile.columns.start
    return pixels[top : top + len(part.rows), left : left + len(part.columns)]


def _stamp(picture: np.ndarray, tile: Tile, shape: BaseGeometry, value: np.uint32) -> None:
    if all((part := _around([shape], tile)).shape):
        _part_of(picture, tile, part)[_rasterize([Region(shape, "shape")], ["shape"], part) > 0] = value


def _rasterize(regions: list[Region], names: list[str], tile: Tile) -> np.ndarray:
    rows, columns, step = tile
    return rasterize(regions, names, tile.shape, origin=(rows[0] * step, columns[0] * step), step=step)


def _palette(colors: Iterable[str], alpha: int) -> np.ndarray:
    return np.array([0, *(_packed(color, alpha) for color in colors)], np.uint32)


def _packed(color: str, alpha: int) -> np.uint32:
    """A colour's four bytes as one number, which is far quicker to look up."""
    return np.frombuffer(bytes.fromhex(color[1:]) + bytes([alpha]), np.uint32)[0]


def _as_rgba(picture: np.ndarray) -> np.ndarray:
    return picture.view(np.uint8).reshape(*picture.shape, 4)

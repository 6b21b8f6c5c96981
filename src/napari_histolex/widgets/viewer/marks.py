"""Analysis regions and cells, drawn on a tile of packed colours. It knows neither Qt nor napari."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import PIL.Image
import shapely
from PIL import ImageDraw

from ...app.tools import ANALYSIS_COLOR
from ...study import Region
from .rasters import Tile

if TYPE_CHECKING:
    from ...tissue import Cells

_LETTERS = 13, 22  # pixels of the finest level, which napari enlarges, and of the others, which it shrinks
_LEAST_NAMED = 24  # the side under which a name would hide its region


def with_outlines(picture: np.ndarray, tile: Tile, regions: Sequence[Region], chosen: Region | None) -> np.ndarray:
    """Each region's outline, with its name at the top of what is in view. The chosen one is yellow."""
    from ...reports.fonts import font_for

    made = PIL.Image.fromarray(picture.view(np.uint8).reshape(*picture.shape, 4)).copy()
    draw, corner, size = ImageDraw.Draw(made), np.array([tile.columns.start, tile.rows.start]), np.array(made.size)
    box, names = (*((corner - 2) * tile.step), *((corner + size + 2) * tile.step)), []
    for region in sorted(regions, key=lambda each: each is chosen):
        if region.geometry.is_empty or not (seen := shapely.clip_by_rect(region.geometry.boundary, *box)):
            continue
        color = ANALYSIS_COLOR if region is chosen else "white"
        lines = [_pixels(line, corner, tile.step).clip(0, size - 1) for line in shapely.get_parts(seen)]
        for ink, width in [("black", 4), (color, 2)]:
            for line in lines:
                draw.line(line.ravel().tolist(), ink, width)
        if np.ptp(points := np.concatenate(lines), axis=0).max() >= _LEAST_NAMED:
            names.append((region.class_name, points[(points @ [1, 4]).argmin()], color))
    letter, taken = _LETTERS[tile.step > 1], set[tuple[int, int]]()
    for name, (x, y), color in names:
        font = font_for(name, letter)
        x, line = max(min(x + 4, size[0] - font.getlength(name) - 2), 0), y // letter + 1
        slots = range(int(x) // letter, int(x + font.getlength(name)) // letter + 1)
        while any((line, slot) in taken for slot in slots):  # a margin's bands begin at the same place
            line += 1
        taken.update((line, slot) for slot in slots)
        draw.text((x, line * letter), name, color, font, stroke_width=2, stroke_fill="black")
    return np.array(made).view(np.uint32)[..., 0]


def _pixels(line: shapely.LineString, corner: np.ndarray, step: int) -> np.ndarray:
    """Its corners, with one for all that fall on the same pixel."""
    points = (shapely.get_coordinates(line) // step - corner).astype(int)
    return points[np.r_[True, np.diff(points, axis=0).any(axis=1)]]


def dot_cells(picture: np.ndarray, tile: Tile, cells: Cells, by_grade: np.ndarray) -> None:
    rows, columns = cells.y / tile.step - tile.rows.start, cells.x / tile.step - tile.columns.start
    seen = np.flatnonzero((rows >= 0) & (columns >= 0) & (rows < len(tile.rows)) & (columns < len(tile.columns)))
    rows, columns, colors = rows[seen].astype(int), columns[seen].astype(int), by_grade[cells.grades[seen]]
    reach = int(50 * len(seen) < picture.size)  # where they are dense, larger dots would hide the tissue
    for down, across in np.ndindex(2 * reach + 1, 2 * reach + 1):
        at = (
            (rows + down - reach).clip(0, len(tile.rows) - 1),
            (columns + across - reach).clip(0, len(tile.columns) - 1),
        )
        picture[at] = colors

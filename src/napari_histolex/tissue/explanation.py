"""Why a patch got its class, and where an atom responds."""

from typing import Any

import numpy as np

from ..base.errors import HistolexError
from ..base.parallel import parallel_map
from ..progress import Progress
from ..study import Window, as_image
from ..study.windows import grid_shape
from .features.source import TILE
from .grid import subdivision_for
from .model import TissueModel
from .rules.explanations import PooledExplanation, ResidualExplanation
from .rules.protocol import Spot

_GLASS_REACH = 256  # cells around a patch in which glass is looked for, so that a click on a slide is quick


def explain(
    model: TissueModel, image: Any, row: float, column: float
) -> PooledExplanation | ResidualExplanation | None:
    """The reasons for the class at a pixel, or None on glass and outside the image.

    Parameters
    ----------
    model, image
        The image is a path, an array or an `Image`.
    row, column
        The pixel, at full resolution.

    Examples
    --------
    >>> images = np.random.default_rng(0).integers(0, 200, (2, 32, 32, 3), dtype=np.uint8)
    >>> explain(TissueModel.train(images, ["a", "b"]), images[0], 16, 16).margin > 0
    True
    """
    image = as_image(image)
    step, side = model.step_for(image), model.layout.cell
    if not (0 <= row < image.shape[0] and 0 <= column < image.shape[1]):
        return None
    parts, grid = subdivision_for(image, step, side, model.layout.subdivision), grid_shape(image.shape_at(step), side)
    fine = grid_shape(image.shape_at(step), side // parts)
    y, x = (min(int(place / step * parts / side), size - 1) for place, size in zip((row, column), fine, strict=True))
    around = Window(y, x, y + 1, x + 1).in_cells(parts).grown(_GLASS_REACH).clipped(grid)
    spot = Spot(image, step, y, x, parts, around, ~model.find_glass(image, cells=around))
    return model.rule.explain(spot, model.classes) if spot.tissue[spot.cell.within(around).slices].all() else None


def atom_response(
    model: TissueModel, image: Any, atom: int, progress: Progress | None = None
) -> tuple[np.ndarray, float]:
    """How strongly an atom responds in each cell, and the cells' size in pixels.

    Parameters
    ----------
    model, image
        The image is a path, an array or an `Image`.
    atom
        Its number from 0, counted through the classes of `TissueModel.atom_images`.
    progress
        Reports and cancels.

    Examples
    --------
    >>> images = np.random.default_rng(0).integers(0, 200, (2, 32, 32, 3), dtype=np.uint8)
    >>> responses, size = atom_response(TissueModel.train(images, ["a", "b"]), images[0], 0)
    >>> len(responses) * size
    32.0
    """
    image, rule = as_image(image), model.rule
    step, side, tissue = model.step_for(image), model.layout.cell, ~model.find_glass(image)
    count = sum(map(len, rule.atom_images()))
    if not 0 <= atom < count:
        raise HistolexError(f"The model has no atom {atom}; give a number from 0 to {count - 1}.")
    grid = np.zeros(tissue.shape, np.float32)

    def fill(tile: Window) -> None:
        grid[tile.slices] = rule.atom_response(atom, image, step, tile) * tissue[tile.slices]

    parallel_map(fill, [tile for tile in Window.whole(grid.shape).tiles(TILE) if tissue[tile.slices].any()], progress)
    return grid, side * step

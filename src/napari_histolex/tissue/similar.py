"""The labelled patches that look most like a given one."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import dist
from typing import Any

import numpy as np
import shapely

from ..base.errors import HistolexError
from ..base.parallel import parallel_map
from ..progress import Progress
from ..study import Image, Study, Window, as_image
from ..study.windows import grid_shape
from .features.context import neighbourhood
from .features.source import TILE, FeatureStore
from .model import TissueModel
from .sampling import even_shares

_SIGMA, _REACH = 1.0, 3  # cells; one cell alone is too small to look like anything
_APART = 4  # cells between two patches of one image, so that one stroke does not fill the list
_MOST_CELLS = 160_000  # about 40 megapixels, which is also what training reads

type _Describe = Callable[[Image, float, Window], np.ndarray]


@dataclass(frozen=True)
class SimilarPatch:
    """A labelled patch that `similar_patches` found.

    Parameters
    ----------
    example
        The position of its image in the study's `examples`.
    geometry
        Its square, in that image's pixels.
    class_name
        The class that it is labelled as.
    distance
        How unlike the given patch it is, from 0. It ranks the patches of one search, and has no unit.

    Examples
    --------
    >>> SimilarPatch(0, shapely.box(0, 0, 16, 16), "tumour", 0.0).geometry.area
    256.0
    """

    example: int
    geometry: shapely.Polygon
    class_name: str
    distance: float


def similar_patches(
    model: TissueModel,
    image: Any,
    row: float,
    column: float,
    study: Study,
    *,
    count: int = 8,
    store: FeatureStore | None = None,
    progress: Progress | None = None,
) -> list[SimilarPatch]:
    """The labelled patches that the model sees as most like the one at a pixel, the most alike first.

    A wrong result usually comes from a wrong label on similar tissue, and this finds that label. The residual rule
    has no descriptors, so its patches are compared by colour and contrast. Of over 40 megapixels of labelled tissue, a
    sample that is spread evenly over the images is searched.

    Parameters
    ----------
    model
        Gives the descriptors and the working resolution.
    image
        A path, an array or an `Image`.
    row, column
        The pixel.
    study
        The labelled images to search.
    count
        The most patches to give. Those of one image are at least four patches apart.
    store
        Keeps the descriptors, or has them already from training.
    progress
        Reports and cancels.

    Examples
    --------
    >>> speckled = np.random.default_rng(0).integers(60, 200, (64, 64, 3), dtype=np.uint8)
    >>> study = Study.from_arrays([speckled, speckled[:1].repeat(64, axis=0)], ["speckled", "striped"])
    >>> similar_patches(TissueModel.train(study), speckled[::-1], 30, 30, study)[0].class_name
    'speckled'
    """
    image, progress, side = as_image(image), progress or Progress(), model.layout.cell
    if not (0 <= row < image.shape[0] and 0 <= column < image.shape[1]):
        raise HistolexError(f"{image.title} has no pixel at row {row:g}, column {column:g}; give one inside it.")
    source = getattr(model.rule, "source", None)
    describe = partial((store or FeatureStore()).describe, source) if source else partial(_colour_and_contrast, side)
    names, step = [each.name for each in study.labelled_classes], model.step_for(image)
    grid = _grid(image, step, side)
    y, x = (min(int(at / step / side), size - 1) for at, size in zip((row, column), grid.shape, strict=True))
    wanted = _pooled(describe, image, step, Window(y, x, y + 1, x + 1), grid)[0, 0]

    def search(job: tuple[int, list[Window]]) -> list[SimilarPatch]:
        example, found = study.examples[job[0]], []
        step = model.step_for(example.image)
        paint, size, grid = example.labels.painter(names), side * step, _grid(example.image, step, side)
        for tile in job[1]:
            progress.check()
            if not (labels := paint(tile, size)).any():
                continue
            distances = np.linalg.norm(_pooled(describe, example.image, step, tile, grid) - wanted, axis=2)
            for y, x in _nearest(np.where(labels > 0, distances, np.inf), count):
                top, left = (tile.top + y) * size, (tile.left + x) * size
                square = shapely.box(left, top, left + size, top + size)
                found.append(SimilarPatch(job[0], square, names[labels[y, x] - 1], float(distances[y, x])))
        return found

    jobs = [job for job in enumerate(_labelled_tiles(model, study, names)) if job[1]]
    found = [patch for patches in parallel_map(search, jobs, progress) for patch in patches]
    kept: list[SimilarPatch] = []
    for patch in sorted(found, key=lambda patch: patch.distance):
        if len(kept) < count and not any(_are_neighbours(patch, other) for other in kept):
            kept.append(patch)
    return kept


def _grid(image: Image, step: float, side: int) -> Window:
    return Window.whole(grid_shape(image.shape_at(step), side))


def _labelled_tiles(model: TissueModel, study: Study, names: list[str]) -> list[list[Window]]:
    """For each example, the tiles of cells to search."""
    side, rng, by_example = model.layout.cell, np.random.default_rng(0), []
    for example in study.examples:
        step = model.step_for(example.image)
        tiles = _grid(example.image, step, side).tiles(TILE)
        pixels = [tile.times(side).clipped(example.image.shape_at(step)) for tile in tiles]
        present = np.flatnonzero(example.labels.present(names, pixels, step).any(axis=0))
        by_example.append([tiles[index] for index in rng.permutation(present)])
    area = np.mean([tile.area for tiles in by_example for tile in tiles] or [1])
    shares = even_shares(list(map(len, by_example)), int(_MOST_CELLS / area), rng)
    return [tiles[:share] for tiles, share in zip(by_example, shares, strict=True)]


def _pooled(describe: _Describe, image: Image, step: float, cells: Window, grid: Window) -> np.ndarray:
    """Each cell's descriptor, averaged with its neighbours' in the same tile: other tiles may not be described yet."""
    tile = cells.in_cells(TILE).times(TILE).overlap(grid)
    around = cells.grown(_REACH).overlap(tile)
    return neighbourhood(describe(image, step, around), np.ones(around.shape, np.float32), cells.within(around), _SIGMA)


def _colour_and_contrast(side: int, image: Image, step: float, cells: Window) -> np.ndarray:
    """Each channel's mean, spread, and mean change between neighbouring pixels."""
    pixels = image.read(cells.times(side), step).astype(np.float32).reshape(cells.shape[0], side, -1, side, 3)
    change = sum(np.abs(np.diff(pixels, axis=axis)).mean(axis=(1, 3)) for axis in (1, 3))
    return np.concatenate([pixels.mean(axis=(1, 3)), pixels.std(axis=(1, 3)), change], axis=2)


def _nearest(distances: np.ndarray, count: int) -> list[tuple[int, int]]:
    """The cells of least finite distance that are not neighbours. It overwrites `distances`."""
    cells: list[tuple[int, int]] = []
    while len(cells) < count and np.isfinite(distances.min()):
        y, x = divmod(int(distances.argmin()), distances.shape[1])
        distances[Window(y, x, y + 1, x + 1).grown(_APART - 1).clipped(distances.shape).slices] = np.inf
        cells.append((y, x))
    return cells


def _are_neighbours(one: SimilarPatch, other: SimilarPatch) -> bool:
    left, top, right, _ = one.geometry.bounds
    near = dist((left, top), other.geometry.bounds[:2]) < (_APART - 0.01) * (right - left)
    return one.example == other.example and near

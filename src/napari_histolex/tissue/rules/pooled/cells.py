"""The labelled cells that the read-out is fitted on, and the described tissue around them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ....base.parallel import n_cores, parallel_map
from ....progress import Progress
from ....study import Image, Window
from ...crop import Crop
from ...crops import TrainingSet
from ...features.context import REACH, SIGMAS, neighbourhood
from ...features.source import TILE, FeatureSource, FeatureStore
from .novelty import field_means
from .points import SQUARES, Points, Teaching, draw_by_weight

_CELLS, _CELLS_A_CLASS = 3000, 500
_FIELDS = 6000


class Described(NamedTuple):
    """A crop's descriptors, and which of its cells count as context."""

    descriptors: np.ndarray
    tissue: np.ndarray


@dataclass(frozen=True)
class CellSample:
    """One row a cell. `example` and `region` say where it lies."""

    features: np.ndarray
    targets: np.ndarray  # the weight of each class's points in it
    areas: np.ndarray  # the labelled area of each class that it stands for
    example: np.ndarray
    region: np.ndarray
    fields: np.ndarray  # descriptors of larger squares of tissue, labelled or not, with their examples
    field_example: np.ndarray


def describe_crops(
    data: TrainingSet, teaching: Teaching, source: FeatureSource, store: FeatureStore | None, progress: Progress
) -> list[Described]:
    """Nothing beyond the labels' own context is described, so that validation's margin holds."""

    def describe(index: int) -> Described:
        crop, points = data.crops[index], teaching.points[index]
        labelled = np.zeros(crop.glass.shape, bool)
        labelled[points.rows // SQUARES, points.columns // SQUARES] = True
        near = ndimage.maximum_filter(labelled, 2 * REACH + 1)
        descriptors, own_pixels = np.zeros((*near.shape, source.width), np.float32), Image([crop.pixels])

        def fill(tile: Window) -> None:
            if not near[(part := tile.within(crop.cells)).slices].any():
                return
            if store:
                image, step = data.examples[crop.example].image, data.steps[crop.example]
                descriptors[part.slices] = store.describe(source, image, step, tile)
            else:
                descriptors[part.slices] = source.describe(own_pixels, 1, part)

        parallel_map(fill, crop.cells.aligned_tiles(TILE) if store else crop.cells.even_tiles(TILE), progress.quiet())
        return Described(descriptors, (near & (labelled | ~crop.glass)).astype(np.float32))

    # Many crops are spread over the cores. A few are taken in turn, and each spreads its own tiles.
    return parallel_map(describe, range(len(data.crops)), progress, in_turn=len(data.crops) <= 2 * n_cores())


def sample_cells(
    data: TrainingSet, teaching: Teaching, described: list[Described], rng: np.random.Generator, progress: Progress
) -> CellSample:
    n_classes, n_crops = len(data.class_names), len(data.crops)
    by_crop = [_by_cell(*pair, n_classes) for pair in zip(data.crops, teaching.points, strict=True)]
    cells, targets, areas = map(np.concatenate, zip(*by_crop, strict=True))
    drawn, stands_for = draw_by_weight(targets.sum(axis=1), _CELLS + _CELLS_A_CLASS * min(n_classes, 20), rng)
    cells, crops = cells[drawn], np.arange(n_crops).repeat([len(each[0]) for each in by_crop])[drawn]

    def sample(index: int) -> tuple[np.ndarray, np.ndarray]:
        means, shares = field_means(*described[index])
        fields = means[shares >= shares.max() / 2]
        return _in_context(described[index], cells[crops == index]), fields[:: -(-len(fields) * n_crops // _FIELDS)]

    features, fields = zip(*parallel_map(sample, range(n_crops), progress), strict=True)
    examples = np.array([crop.example for crop in data.crops])
    rows, columns = np.divmod(cells, np.array([crop.glass.shape[1] for crop in data.crops])[crops])
    places = np.c_[crops, rows // REACH, columns // REACH, targets[drawn].argmax(axis=1)]
    return CellSample(
        features=np.concatenate(features),
        targets=targets[drawn] * stands_for[:, None],
        areas=areas[drawn] * stands_for[:, None],
        example=examples[crops],
        region=np.unique(places, axis=0, return_inverse=True)[1],
        fields=np.concatenate(fields),
        field_example=examples.repeat([len(rows) for rows in fields]),
    )


def _by_cell(crop: Crop, points: Points, n_classes: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The labelled cells' flat positions, and the weight and the number of each class's points in each."""
    cells = points.rows // SQUARES * crop.glass.shape[1] + points.columns // SQUARES
    labelled = np.bincount(cells, minlength=crop.glass.size) > 0
    slots, size = (np.cumsum(labelled) - 1)[cells] * n_classes + points.classes, labelled.sum() * n_classes
    weights, counts = (np.bincount(slots, each, size).reshape(-1, n_classes) for each in (points.weights, None))
    return np.flatnonzero(labelled), weights, counts


def _in_context(described: Described, at: np.ndarray) -> np.ndarray:
    """The features of the cells at distinct flat positions: their descriptors in each neighbourhood."""
    descriptors, tissue = described
    features = np.empty((len(at), len(SIGMAS), descriptors.shape[2]), np.float32)
    rows = np.full(tissue.shape, -1)
    rows.flat[at] = np.arange(len(at))
    for tile in Window.whole(tissue.shape).tiles(TILE):
        y, x = np.add(np.nonzero(rows[tile.slices] >= 0), [[tile.top], [tile.left]])
        if len(y):
            box = Window(int(y.min()), int(x.min()), int(y.max()) + 1, int(x.max()) + 1)
            for level, sigma in enumerate(SIGMAS):
                features[rows[y, x], level] = neighbourhood(descriptors, tissue, box, sigma)[y - box.top, x - box.left]
    return features.reshape(len(at), len(SIGMAS) * descriptors.shape[2])

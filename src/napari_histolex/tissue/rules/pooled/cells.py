"""The labelled cells that the read-out is fitted on, as they are and restained, and the tissue around them."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ....base.parallel import n_cores, parallel_map
from ....progress import Progress
from ....study import Image, Window
from ...crops import Crop, TrainingSet
from ...features.context import REACH, SIGMAS, neighbourhood
from ...features.dictionaries import LABEL_STEP, label_points
from ...features.encoding import CELL
from ...features.source import TILE, FeatureSource, FeatureStore
from ...features.stain import UNCHANGED, random_restaining
from ...sampling import draw_evenly
from .novelty import field_means

_CELLS = 8000  # of the images as they are; the restained copies add as many
_RESTAINED_CELLS = 40_000  # about 10 megapixels; past that, only part of the crops is described again
_FEW_IMAGES, _COPIES_OF_FEW = 3, 2
_FIELDS = 6000
FEW_CELLS, _NEARBY = 1000, 900  # below so many labelled cells, so many of those around them are described too


@dataclass(frozen=True)
class CellSample:
    """One row a cell. `example`, `region` and `area` say where it lies, and how many cells like it it stands for."""

    features: np.ndarray
    classes: np.ndarray
    example: np.ndarray
    region: np.ndarray
    area: np.ndarray
    restained: np.ndarray
    fields: np.ndarray  # descriptors of larger squares of tissue, labelled or not, with their examples
    field_example: np.ndarray
    field_restained: np.ndarray
    nearby: np.ndarray  # features of cells around few labels, as they are and restained
    nearby_as_is: np.ndarray  # for each of those, the same cell as it is


def cell_labels(crop: Crop, n_classes: int) -> np.ndarray:
    """Each cell's commonest label, where a quarter of it is labelled: a stroke may miss the cell's centre."""
    points, side, (rows, columns) = label_points(crop), CELL // LABEL_STEP, crop.glass.shape
    y, x = np.nonzero(points)
    slots = (y // side * columns + x // side) * (n_classes + 1) + points[y, x]
    votes = np.bincount(slots, minlength=rows * columns * (n_classes + 1)).reshape(rows, columns, -1)
    return np.where(votes.sum(axis=2) >= side**2 / 4, votes.argmax(axis=2), 0)


def sample_cells(
    data: TrainingSet,
    grids: list[np.ndarray],
    source: FeatureSource,
    store: FeatureStore | None,
    seed: int,
    progress: Progress,
) -> CellSample:
    rng, n_classes = np.random.default_rng([seed, 1]), len(data.class_names)
    examples = np.array([crop.example for crop in data.crops])
    copies = _COPIES_OF_FEW if len(set(examples)) <= _FEW_IMAGES else 1
    parts = [grids, *[_parts_to_restain(grids)] * copies]
    jobs = []
    for copy, of_copy in enumerate(parts):
        share = _CELLS // n_classes // (copies if copy else 1)
        drawn = draw_evenly(of_copy, examples.tolist(), n_classes, share, rng)
        jobs += [(index, copy, at) for index, at in enumerate(drawn) if len(at)]

    reaches = [ndimage.maximum_filter(grid > 0, 2 * REACH + 1) for grid in grids]
    nearby = _draw_nearby(data.crops, grids, reaches, rng)

    def describe(job: tuple[int, int, np.ndarray]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        index, copy, at = job
        crop, picked = data.crops[index], np.zeros(parts[copy][index].shape, bool)
        around = nearby[index] if picked.shape == grids[index].shape else nearby[index][:0]
        picked.flat[np.flatnonzero(grids[index]) if len(around) else at] = True
        # The same image always gets the same stains, so that a store can keep their descriptors.
        stains = random_restaining(np.random.default_rng([seed, copy, int(data.prints[crop.example].diagonal, 16)]))
        tissue = (~crop.glass | (grids[index] > 0))[: len(picked)].astype(np.float32)
        descriptors, known = _describe_around(
            picked, crop, data, source, store, stains if copy else UNCHANGED, progress
        )
        # Nothing beyond the labels' own context shapes the fit, so that validation's margin holds.
        features = _in_context(descriptors, tissue * reaches[index][: len(picked)], np.r_[at, around])
        means, shares = field_means(descriptors, tissue * known)
        fields = means[shares >= shares.max() / 2]
        return features[: len(at)], features[len(at) :], fields[:: -(-len(fields) * len(jobs) // _FIELDS)]

    # Many crops are spread over the cores. A few are taken in turn, and each spreads its own tiles.
    described = parallel_map(describe, jobs, progress, in_turn=len(grids) <= 2 * n_cores())
    features, arounds, fields = zip(*described, strict=True)
    as_is = {index: rows for (index, copy, _), rows in zip(jobs, arounds, strict=True) if not copy}
    pairs = [(rows, as_is[job[0]][: len(rows)]) for job, rows in zip(jobs, arounds, strict=True) if job[0] in as_is]
    crop_of_job, is_restained = np.array([job[0] for job in jobs]), np.array([job[1] > 0 for job in jobs])
    counts, field_counts = [len(rows) for rows in features], [len(rows) for rows in fields]
    classes = np.concatenate([grids[index].flat[at] for index, _, at in jobs]) - 1
    example = np.repeat(examples[crop_of_job], counts)
    regions = [_regions(grid) for grid in grids]
    region = np.concatenate([regions[index].flat[at] * len(grids) + index for index, _, at in jobs])
    labelled, drawn_cells = np.zeros((2, len(data.examples), n_classes))
    np.add.at(labelled, examples, [np.bincount(grid.ravel(), minlength=n_classes + 1)[1:] for grid in grids])
    np.add.at(drawn_cells, (example, classes), 1)
    return CellSample(
        features=np.concatenate(features),
        classes=classes,
        example=example,
        region=region,
        area=labelled[example, classes] / drawn_cells[example, classes],
        restained=np.repeat(is_restained, counts),
        fields=np.concatenate(fields),
        field_example=np.repeat(examples[crop_of_job], field_counts),
        field_restained=np.repeat(is_restained, field_counts),
        nearby=np.concatenate([rows for rows, _ in pairs]),
        nearby_as_is=np.concatenate([rows for _, rows in pairs]),
    )


def _draw_nearby(
    crops: list[Crop], grids: list[np.ndarray], reaches: list[np.ndarray], rng: np.random.Generator
) -> list[np.ndarray]:
    """Flat positions of unlabelled tissue within reach of the labels; none where much is labelled."""
    if sum(map(np.count_nonzero, grids)) >= FEW_CELLS:
        return [np.empty(0, np.intp)] * len(grids)
    free = [
        (reach & (grid == 0) & ~crop.glass & ~crop.ignored).astype(np.uint8)
        for crop, grid, reach in zip(crops, grids, reaches, strict=True)
    ]
    return draw_evenly(free, [crop.example for crop in crops], 1, _NEARBY, rng)


def _in_context(descriptors: np.ndarray, tissue: np.ndarray, at: np.ndarray) -> np.ndarray:
    """The features of the cells at distinct flat positions: their descriptors in each neighbourhood."""
    features = np.empty((len(at), len(SIGMAS), descriptors.shape[2]), np.float32)
    rows = np.full(tissue.shape, -1)
    rows.flat[at] = np.arange(len(at))
    for tile in Window.whole(tissue.shape).tiles(TILE):
        if (wanted := rows[tile.slices] >= 0).any():
            for level, sigma in enumerate(SIGMAS):
                features[rows[tile.slices][wanted], level] = neighbourhood(descriptors, tissue, tile, sigma)[wanted]
    return features.reshape(len(at), -1)


def _parts_to_restain(grids: list[np.ndarray]) -> list[np.ndarray]:
    """The first rows of each grid: at least as many as the context reaches, or none where small crops take turns."""
    share, owed, parts = min(_RESTAINED_CELLS / sum(grid.size for grid in grids), 1), 0.0, []
    for grid in grids:
        owed += share * grid.size
        parts.append(grid[: max(round(share * len(grid)), REACH) if owed > 0 else 0])
        owed -= parts[-1].size
    return parts


def _describe_around(
    picked: np.ndarray,
    crop: Crop,
    data: TrainingSet,
    source: FeatureSource,
    store: FeatureStore | None,
    restaining: np.ndarray,
    progress: Progress,
) -> tuple[np.ndarray, np.ndarray]:
    """A crop's descriptors in the tiles within reach of the `picked` cells, and which cells those are."""
    descriptors = np.zeros((*picked.shape, source.width), np.float32)
    known, own_pixels = np.zeros(picked.shape, bool), Image([crop.pixels])

    def fill(tile: Window) -> None:
        part = tile.within(crop.cells)
        if picked[part.grown(REACH).clipped(picked.shape).slices].any():
            known[part.slices] = True
            if store:
                image, step = data.examples[crop.example].image, data.steps[crop.example]
                descriptors[part.slices] = store.describe(source, image, step, tile, restaining)
            else:
                descriptors[part.slices] = source.describe(own_pixels, 1, part, restaining)

    cells = crop.cells._replace(bottom=crop.cells.top + len(picked))
    parallel_map(fill, cells.aligned_tiles(TILE) if store else cells.even_tiles(TILE), progress.quiet())
    return descriptors, known


def _regions(grid: np.ndarray) -> np.ndarray:
    """A number for each class within each square that is as wide as the context."""
    rows, columns = np.indices(grid.shape) // REACH
    return (rows * grid.shape[1] + columns) * 256 + grid

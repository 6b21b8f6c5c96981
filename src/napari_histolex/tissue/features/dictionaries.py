"""Learning a describer: each class's atoms at each scale, and the compression of their responses."""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy import ndimage
from skimage.segmentation import expand_labels

from ...base.parallel import parallel_map
from ...progress import Progress
from ...sparse import learn_dictionary
from ...study import Image, Window
from ..crop import POINT_STEP, Crop
from ..crops import TrainingSet
from ..sampling import draw_evenly
from ..settings import Settings
from .context import neighbourhood
from .describer import BLOCK_WIDTH, N_RESTAININGS, Describer, response_roots
from .encoding import BORDER, CELL, MAGNIFICATIONS, Scale
from .source import ALTERATIONS
from .stain import UNCHANGED, optical_density, random_restaining
from .symmetry import PATCH, Whitening, folded_patches

_ATOMS, _LEAST_ATOMS = 96, 8  # at a scale, and for one class there
_PATCHES, _COMPLEMENTARY, _ITERATIONS = 12_000, 3000, 6
_ENOUGH_POINTS, _WIDENING = 12_000, 20  # and the points by which fewer are spread
_MOST_CROPS = 200  # that patches come from, past which opening more costs more than it adds
_WINDOWS = 96  # that the compression is fitted on
_WINDOW_REACHES = (3, 7)  # in cells; the second is for the coarsest scale, whose neighbouring cells are nearly alike
_SHIFT_WINDOWS, _SHIFT_SIDE = 16, 6
_LEAST_SPREAD = 0.003


def atoms_a_class(settings: Settings, n_classes: int) -> int:
    return settings.n_atoms or max(_ATOMS // n_classes, _LEAST_ATOMS)


def learn_describer(data: TrainingSet, settings: Settings, rng: np.random.Generator, progress: Progress) -> Describer:
    crops = _some_crops(data, rng)
    if sum(np.count_nonzero(crop.points) for crop in crops) < _ENOUGH_POINTS:
        crops = parallel_map(_widened, crops)
    scales = _learn_scales(crops, data.class_names, settings, rng, progress.part(0, 0.7))
    roots = _sample_roots(crops, len(data.class_names), scales, rng, progress.part(0.7, 1))
    projections = parallel_map(_principal_axes, roots)
    means = np.concatenate([block.mean(axis=0) for block in roots])
    describer = Describer(scales, projections, means, np.empty(0), len(data.class_names))
    return replace(describer, shifts=_shifts(describer, crops, len(data.class_names), rng, progress.quiet()))


def _some_crops(data: TrainingSet, rng: np.random.Generator) -> list[Crop]:
    present = np.array([np.bincount(crop.points.ravel(), minlength=256)[1:] > 0 for crop in data.crops])
    share = max(_MOST_CROPS // len(data.class_names), 10)
    chosen = [rng.permutation(np.flatnonzero(column))[:share] for column in present.T[: len(data.class_names)]]
    return [data.crops[index] for index in np.unique(np.concatenate(chosen))]


def _widened(crop: Crop) -> Crop:
    """The crop with each label spread over the tissue near it: a few strokes hold too few patterns for dictionaries."""
    points = np.where(crop.on_glass, crop.points, expand_labels(crop.points, _WIDENING))
    return replace(
        crop,
        labels=np.pad(points, (0, 1))
        .repeat(POINT_STEP, 1)
        .repeat(POINT_STEP, 0)[Window.whole(crop.labels.shape).slices],
    )


def _draw_points(crops: list[Crop], n_classes: int, per_class: int, rng: np.random.Generator) -> list[np.ndarray]:
    """For each crop, the rows and columns in pixels of points that are even across classes and images."""
    grids = [crop.points for crop in crops]
    drawn = draw_evenly(grids, [crop.example for crop in crops], n_classes, per_class, rng)
    pairs = zip(drawn, grids, strict=True)
    return [np.array(np.unravel_index(at, grid.shape)) * POINT_STEP + POINT_STEP // 2 for at, grid in pairs]


def draw_cells(crops: list[Crop], n_classes: int, count: int, rng: np.random.Generator) -> list[tuple[Crop, int, int]]:
    points = _draw_points(crops, n_classes, max(count // n_classes, 3), rng)
    return [(crop, y, x) for crop, at in zip(crops, points, strict=True) for y, x in (at.T // CELL).tolist()]


def _learn_scales(
    crops: list[Crop], names: list[str], settings: Settings, rng: np.random.Generator, progress: Progress
) -> list[Scale]:
    points = _draw_points(crops, len(names), settings.n_patches or _PATCHES // len(names), rng)
    classes = np.concatenate([crop.labels[tuple(at)] for crop, at in zip(crops, points, strict=True)]) - 1

    def patches(index: int) -> list[np.ndarray]:
        rows, columns = points[index] if points[index].size else np.zeros((2, 1), int)
        window = Window(rows.min() // CELL, columns.min() // CELL, rows.max() // CELL + 1, columns.max() // CELL + 1)
        window = window.times(CELL).grown(BORDER)
        pixels, centres = Image([crops[index].pixels]).read(window), points[index] - [[window.top], [window.left]]
        corners = [centres // item.factor - PATCH // 2 for item in MAGNIFICATIONS]
        return [
            folded_patches(optical_density(pixels, item.factor), tops, lefts, item.noise)
            for item, (tops, lefts) in zip(MAGNIFICATIONS, corners, strict=True)
        ]

    by_crop = parallel_map(patches, range(len(crops)), progress.part(0, 0.3))

    def whiten(scale: int) -> tuple[Whitening, np.ndarray]:
        folded = np.concatenate([of_crop[scale] for of_crop in by_crop])
        whitening = Whitening.fit(folded, MAGNIFICATIONS[scale].n_components, MAGNIFICATIONS[scale].floor)
        return whitening, whitening.apply(folded)

    whitened = parallel_map(whiten, range(len(MAGNIFICATIONS)))
    jobs = [(scale, label) for scale in range(len(MAGNIFICATIONS)) for label in range(len(names))]
    rngs = dict(zip(jobs, rng.spawn(len(jobs)), strict=True))

    def learn(job: tuple[int, int]) -> np.ndarray:
        scale, label = job
        others = rngs[job].permutation(np.flatnonzero(classes != label))[:_COMPLEMENTARY]
        return learn_dictionary(
            whitened[scale][1][classes == label],
            whitened[scale][1][others],
            n_atoms=atoms_a_class(settings, len(names)) * MAGNIFICATIONS[scale].atoms,
            n_nonzero=settings.n_nonzero or 2,
            rho=settings.rho,
            max_iter=settings.max_iter or _ITERATIONS,
            tol=1e-4,
            rng=rngs[job],
            progress=progress.curves_only(),
            curve=f"{names[label]}, 1/{MAGNIFICATIONS[scale].factor}",
        ).atoms

    atoms = iter(parallel_map(learn, jobs, progress.part(0.3, 1)))
    return [
        Scale(item, whitening, np.concatenate([next(atoms) for _ in names]))
        for item, (whitening, _) in zip(MAGNIFICATIONS, whitened, strict=True)
    ]


def _sample_roots(
    crops: list[Crop], n_classes: int, scales: list[Scale], rng: np.random.Generator, progress: Progress
) -> list[np.ndarray]:
    """Each block's responses in small windows, half of them restained, and blurred as the read-out will see them."""
    places = draw_cells(crops, n_classes, _WINDOWS, rng)
    restainings = [random_restaining(rng) if index % 2 else UNCHANGED for index in range(len(places))]

    def sample(index: int) -> list[np.ndarray]:
        crop, y, x = places[index]
        near, wide = (Window(y, x, y, x).grown(reach).clipped(crop.glass.shape) for reach in _WINDOW_REACHES)
        *fine, colour = response_roots(scales[:-1], Image([crop.pixels]), 1, near, restainings[index])
        coarsest, _ = response_roots(scales[-1:], Image([crop.pixels]), 1, wide, restainings[index])
        return [_blurred(block) for block in (*fine, coarsest[::2, ::2], colour)]

    return [np.concatenate(block) for block in zip(*parallel_map(sample, range(len(places)), progress), strict=True)]


def _blurred(block: np.ndarray) -> np.ndarray:
    cells = Window.whole(block.shape)
    return neighbourhood(block, np.ones(cells.shape, np.float32), cells, 1).reshape(cells.area, -1)


def _shifts(
    describer: Describer, crops: list[Crop], n_classes: int, rng: np.random.Generator, progress: Progress
) -> np.ndarray:
    """The mean change of descriptors under each of `ALTERATIONS`, and under some random changes of stain."""
    side, places = _SHIFT_SIDE * CELL, draw_cells(crops, n_classes, _SHIFT_WINDOWS, rng)
    wides = [Image([crop.pixels]).read(Window(y, x, y, x).times(CELL).grown(side)) for crop, y, x in places]
    changes = [(float(blur), float(step), UNCHANGED) for blur, step in ((0, 1), *ALTERATIONS)]
    changes += [(0, 1, random_restaining(rng)) for _ in range(N_RESTAININGS)]
    column = Image([np.concatenate(wides)])  # one image is described with far fewer calls than many

    @cache
    def middles(step: float) -> np.ndarray:
        views = column.read(step=step).reshape(len(wides), size := round(2 * side / step), size, 3)
        return views[:, *Window(*[size // 2] * 4).grown(side // 2).slices].reshape(-1, side, 3)

    def described(change: tuple[float, float, np.ndarray]) -> np.ndarray:
        blur, step, restaining = change
        image = Image([ndimage.gaussian_filter(middles(step), blur, axes=(0, 1)) if blur else middles(step)])
        cells = describer.describe(image, 1, Window(0, 1, len(wides) * _SHIFT_SIDE, _SHIFT_SIDE - 1), restaining)
        return cells.reshape(len(wides), _SHIFT_SIDE, -1, describer.width)[:, 1:-1].mean(axis=(0, 1, 2))

    means = np.array(parallel_map(described, changes, progress))
    return means[1:] - means[0]


def _principal_axes(roots: np.ndarray) -> np.ndarray:
    spread = roots.std(axis=0) + _LEAST_SPREAD
    standard = (roots - roots.mean(axis=0)) / spread
    axes = np.linalg.eigh((standard.T @ standard).astype(np.float64))[1][:, ::-1][:, :BLOCK_WIDTH]
    return np.ascontiguousarray(axes / spread[:, None], np.float32)

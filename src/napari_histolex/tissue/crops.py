"""The parts of a study that training looks at, read once and held in memory."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..base.errors import HistolexError
from ..base.parallel import parallel_map
from ..progress import Progress
from ..study import Example, Image, Window
from ..study.windows import grid_shape
from . import claims
from .crop import Crop
from .fingerprints import Fingerprint, copy_codes
from .folds import group_codes
from .glass import blank_cells, find_glass
from .resolution import check_size
from .sampling import even_shares

_MOST_PIXELS = 40_000_000  # labelled tiles past this add time and memory, but few new patches
_TILE, _BLOCK = 32, 128  # in cells: what is drawn, and how far neighbouring tiles are read as one


@dataclass(frozen=True)
class TrainingSet:
    crops: list[Crop]
    examples: Sequence[Example]
    steps: Sequence[float]
    prints: Sequence[Fingerprint]
    class_names: list[str]
    glass_class: int | None  # the class that the user gave to glass

    @property
    def whole(self) -> np.ndarray:
        """Whether each example (row) has each class as the label of the whole image."""
        return _whole(self.examples, self.class_names)

    @cached_property
    def copies(self) -> np.ndarray:
        return copy_codes(self.prints)

    @cached_property
    def patients(self) -> np.ndarray:
        return group_codes(self.examples, self.copies)

    @cached_property
    def density(self) -> float:
        """1 for masks in which class meets class, and 0 for strokes, separate outlines and whole images."""
        return claims.density(self.crops)

    @property
    def claims(self) -> tuple[bool, ...]:
        """Whether each class's labels claim empty space."""
        claimed = claims.space_claims(self.crops, self.whole, self.density)
        return tuple(bool(each) or index == self.glass_class for index, each in enumerate(claimed))

    def require(self, labels: np.ndarray, what: str, remedy: str) -> None:
        """Refuse to go on unless `labels` (counted from 1) holds every class."""
        for name, count in zip(self.class_names, np.bincount(labels, minlength=256)[1:], strict=False):
            if not count:
                raise HistolexError(f"The class {name!r} has no {what}; {remedy}.")


def gather(
    examples: Sequence[Example],
    prints: Sequence[Fingerprint],
    class_names: list[str],
    steps: Sequence[float],
    *,
    cell: int,
    margin: int,
    microns_per_pixel: float | None,
    rng: np.random.Generator,
    progress: Progress,
) -> TrainingSet:
    """Read tiles, evenly across classes and images, with `margin` cells of context.

    `steps` shrink each image to the working resolution, whose pixels are `microns_per_pixel` wide.
    """
    sources = [_Source(example, class_names, step, cell) for example, step in zip(examples, steps, strict=True)]
    found = parallel_map(_Source.tiles_by_class, sources, progress.part(0, 0.2))
    areas = [tile.area * cell**2 for by_class in found for tiles in by_class for tile in tiles]
    available = np.array([[len(tiles) for tiles in by_class] for by_class in found])
    per_class = even_shares(available.sum(axis=0), int(_MOST_PIXELS / np.mean(areas or [1])), rng)
    shares = np.transpose([even_shares(column, n, rng) for column, n in zip(available.T, per_class, strict=True)])
    rngs = rng.spawn(len(sources))

    def read(index: int) -> list[Crop]:
        source = sources[index]
        chosen = source.choose(found[index], shares[index], rngs[index])
        return [
            Crop(index, cell, cells, pixels, labels, find_glass(Image([pixels]), 1, cell, microns_per_pixel))
            for cells, pixels, labels in source.read(chosen, margin)
        ]

    by_image = parallel_map(read, range(len(sources)), progress.part(0.2, 1))
    crops = [crop for of_image in by_image for crop in of_image]
    glass_class = claims.glass_class(crops, _whole(examples, class_names))
    crops = [crop for crop in (_off_glass(crop, glass_class) for crop in crops) if crop.points.any()]
    return TrainingSet(crops, examples, steps, prints, class_names, glass_class)


def _off_glass(crop: Crop, glass_class: int | None) -> Crop:
    """The crop without the labels that strayed onto glass."""
    if not crop.glass.any():
        return crop
    on_glass = crop.glass.repeat(crop.cell, axis=0).repeat(crop.cell, axis=1)[Window.whole(crop.labels.shape).slices]
    return replace(
        crop, labels=crop.labels * (~on_glass | (glass_class is not None and crop.labels == glass_class + 1))
    )


def _whole(examples: Sequence[Example], class_names: list[str]) -> np.ndarray:
    return np.array([[name == example.labels.whole for name in class_names] for example in examples])


class _Source:
    """One example at the working resolution. Windows count cells."""

    def __init__(self, example: Example, class_names: list[str], step: float, cell: int) -> None:
        check_size(example.image, step, cell)
        self.example, self.class_names, self.step, self.cell = example, class_names, step, cell
        self.shape = example.image.shape_at(step)
        self.grid = grid_shape(self.shape, cell)

    def tiles_by_class(self) -> list[list[Window]]:
        tiles = Window.whole(self.grid).tiles(_TILE)
        present = self.example.labels.present(self.class_names, list(map(self._pixels, tiles)), self.step)
        return [[tiles[index] for index in np.flatnonzero(row)] for row in present]

    def choose(self, found: list[list[Window]], shares: np.ndarray, rng: np.random.Generator) -> list[Window]:
        chosen: set[Window] = set()
        for name, tiles, share in zip(self.class_names, found, shares, strict=True):
            shuffled = [tiles[index] for index in rng.permutation(len(tiles))]
            if share < len(tiles) and name == self.example.labels.whole:  # most of a slide is glass
                with_tissue = (tile for tile in shuffled if self._has_tissue(tile))
                shuffled = [tile for _, tile in zip(range(share), with_tissue, strict=False)] or shuffled
            chosen.update(shuffled[:share])
        return sorted(chosen)

    def read(self, tiles: list[Window], margin: int) -> list[tuple[Window, np.ndarray, np.ndarray]]:
        """Pixels and labels around the labelled cells of `tiles`. Context is unlabelled, so none counts twice."""
        blocks: dict[tuple[int, int], list[tuple[Window, np.ndarray]]] = {}
        paint = self.example.labels.painter(self.class_names)
        for tile in tiles:
            if (labels := paint(self._pixels(tile), self.step)).any():
                blocks.setdefault((tile.top // _BLOCK, tile.left // _BLOCK), []).append((tile, labels))
        crops = []
        for block in blocks.values():
            reaches = [self._labelled_part(tile, labels).grown(margin).clipped(self.grid) for tile, labels in block]
            if Window.around(reaches).area <= sum(reach.area for reach in reaches):
                crops.append(self._crop(Window.around(reaches), block))
            else:
                crops += [self._crop(reach, [part]) for reach, part in zip(reaches, block, strict=True)]
        return crops

    def _crop(self, cells: Window, parts: list[tuple[Window, np.ndarray]]) -> tuple[Window, np.ndarray, np.ndarray]:
        window = self._pixels(cells)
        labels = np.zeros(window.shape, np.uint8)
        for tile, values in parts:
            place = self._pixels(tile)
            labels[place.within(window).clipped(window.shape).slices] = values[
                window.within(place).clipped(place.shape).slices
            ]
        return cells, self.example.image.read(window, self.step), labels

    def _labelled_part(self, tile: Window, labels: np.ndarray) -> Window:
        rows, columns = (np.flatnonzero(labels.any(axis=axis))[[0, -1]] // self.cell for axis in (1, 0))
        top, left = tile.top, tile.left
        return Window(top + int(rows[0]), left + int(columns[0]), top + int(rows[1]) + 1, left + int(columns[1]) + 1)

    def _has_tissue(self, tile: Window) -> bool:
        return blank_cells(self.example.image, self.step, self.cell, tile).mean() < 0.95

    def _pixels(self, cells: Window) -> Window:
        return cells.times(self.cell).clipped(self.shape)

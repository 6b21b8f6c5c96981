"""Training and applying the pooled rule."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, groupby
from typing import ClassVar

import numpy as np
from scipy.special import softmax

from ....base.parallel import parallel_map
from ....progress import Progress
from ....study import Image, Window
from ...crops import TrainingSet
from ...features.context import REACH, SIGMAS, interpolated, neighbourhood
from ...features.describer import Describer
from ...features.dictionaries import atoms_a_class, learn_describer
from ...features.encoding import CELL
from ...features.source import N_GROSS, TILE, FeatureSource, FeatureStore
from ...grid import Grid
from ...model_file import ArrayReader
from ...prediction import FIELD
from ...settings import Settings
from ..explanations import PooledExplanation
from ..protocol import Layout, Spot, check_limit
from .cells import cell_labels, sample_cells
from .novelty import Familiarity, field_means
from .readout import Readout

_BAND_TILES = 128  # the fewest that are shared out at once
_SQUARE = 128  # cells along the squares in which scores are blurred
_MOST_ATOMS, _MOST_PATCHES = 1024, 400_000  # at a scale, of all classes; the atoms' compression takes cubic time


@dataclass(frozen=True)
class PooledRule:
    source: FeatureSource
    readout: Readout
    familiarity: Familiarity

    refits: ClassVar[bool] = True

    @property
    def n_traits(self) -> int:
        return len(self.source.appearance(np.zeros(self.source.width)))

    @staticmethod
    def layout(settings: Settings) -> Layout:
        return Layout(CELL, REACH + Describer.margin, subdivision=2)

    @staticmethod
    def check(settings: Settings, n_classes: int) -> None:
        most = max(_MOST_ATOMS // n_classes, atoms_a_class(Settings(), n_classes))
        check_limit("n_atoms", settings.n_atoms or 0, most, n_classes)
        check_limit("n_patches", settings.n_patches or 0, _MOST_PATCHES // n_classes, n_classes)

    @classmethod
    def fit(
        cls,
        data: TrainingSet,
        settings: Settings,
        rng: np.random.Generator,
        progress: Progress,
        store: FeatureStore | None,
        earlier: PooledRule | None,
    ) -> PooledRule:
        grids = parallel_map(lambda crop: cell_labels(crop, len(data.class_names)), data.crops)
        present = np.concatenate([np.flatnonzero(np.bincount(grid.ravel())) for grid in grids] or [np.empty(0, int)])
        data.require(present, "labelled tissue as large as a patch", "label more of it, or remove the class")
        part = progress.part(0, 0.3, "Learning dictionaries")
        source = earlier.source if earlier else learn_describer(data, settings, rng, part)
        part = progress.part(0.3, 0.85, "Describing the tissue")
        sample = sample_cells(data, grids, source, store, settings.seed, part)
        readout = Readout.fit(sample, data, source, progress.part(0.85, 1, "Fitting the read-out"))
        patients = data.patients[sample.field_example]
        gross = source.shifts[:N_GROSS]
        familiarity = Familiarity.fit(sample.fields, sample.field_example, patients, sample.field_restained, gross)
        return cls(source, readout, familiarity)

    def classify(self, grid: Grid, progress: Progress, store: FeatureStore | None) -> Iterator[None]:
        """Fill in the grid from the top, and yield after each band.

        The read-out is linear, so a tile is reduced to a few scores at once, and only those are kept as context.
        """
        tiles = self._tiles(grid, store is not None)
        rows = [list(row) for _, row in groupby(tiles, lambda tile: tile.top)]
        size = -(-_BAND_TILES // len(rows[0]))
        bands = [list(chain(*rows[start : start + size])) for start in range(0, len(rows), size)]
        weights, columns = np.hstack(list(self.readout.weights)), grid.cells.shape[1]
        parts, kept, done = np.zeros((0, columns, weights.shape[1]), np.float32), grid.cells, grid.cells.top

        def reduce(tile: Window) -> None:
            describe = partial(store.describe, self.source) if store else self.source.describe
            descriptors = describe(grid.image, grid.step, tile)
            parts[tile.within(kept).slices] = (descriptors.reshape(tile.area, -1) @ weights).reshape(*tile.shape, -1)
            fields, _ = field_means(descriptors, grid.tissue(tile).astype(np.float32))
            grid.put_fields(tile, self.familiarity.novelty(fields), self.source.appearance(fields))

        def finish(square: Window) -> None:
            wider = square.within(kept).grown(1).clipped(kept.shape)
            by_sigma = zip(np.split(parts, len(SIGMAS), axis=2), SIGMAS, strict=True)
            scores = sum(neighbourhood(part, counted, wider, sigma) for part, sigma in by_sigma) + self.readout.bias
            if grid.subdivision > 1:
                scores = interpolated(scores, counted[wider.slices])
            grid.put(square, _softmax(scores[square.within(kept).within(wider).times(grid.subdivision).slices]))

        for index, band in enumerate(bands):
            top, bottom = max(done - REACH - 1, kept.top), band[-1].bottom
            fresh = np.zeros((bottom - band[0].top, *parts.shape[1:]), np.float32)
            parts, kept = np.concatenate([parts[top - kept.top :], fresh]), kept._replace(top=top, bottom=bottom)
            share = progress.part(index / len(bands), (index + 1) / len(bands))
            parallel_map(reduce, [tile for tile in band if grid.tissue(tile).any()], share)
            counted = grid.tissue(kept).astype(np.float32)
            ready = kept._replace(top=done, bottom=bottom if band is bands[-1] else max(bottom - REACH - 1, done))
            parallel_map(
                finish, [square for square in ready.tiles(_SQUARE) if grid.tissue(square).any()], share.quiet()
            )
            done = ready.bottom
            yield

    @staticmethod
    def _tiles(grid: Grid, stored: bool) -> list[Window]:
        if stored:
            return grid.cells.aligned_tiles(TILE)
        side = min(max(max(grid.cells.shape) * 5 // 8, TILE // 2), TILE)  # a small image still has two to share out
        return grid.cells.even_tiles(side, FIELD)

    def explain(self, spot: Spot, classes: list[str]) -> PooledExplanation:
        window, near = (spot.cell.grown(reach).overlap(spot.around) for reach in (REACH + 1, 1))
        counted, inner = spot.tissue[window.within(spot.around).slices].astype(np.float32), near.within(window)

        def pool(values: np.ndarray) -> np.ndarray:
            seen = [neighbourhood(values, counted, inner, sigma) for sigma in SIGMAS]
            if spot.subdivision > 1:
                seen = [interpolated(each, counted[inner.slices]) for each in seen]
            return np.array(seen)[:, spot.row - spot.subdivision * near.top, spot.column - spot.subdivision * near.left]

        atoms, colour = self.source.contributions(spot.image, spot.step, window, pool, self.readout.weights)
        scores = atoms.sum(axis=0) + colour + self.readout.bias
        first, second = np.argsort(-scores, kind="stable")[:2]
        versus = np.eye(len(classes))[first] - np.eye(len(classes))[second]
        parts = atoms @ versus, float(colour @ versus), float(self.readout.bias @ versus)
        return PooledExplanation(classes[first], classes[second], float(softmax(scores)[first]), *parts)

    def atom_images(self) -> list[np.ndarray]:
        return self.source.atom_images()

    def atom_response(self, atom: int, image: Image, step: float, cells: Window) -> np.ndarray:
        return self.source.atom_response(atom, image, step, cells)

    def arrays(self) -> dict[str, np.ndarray]:
        known = self.familiarity
        arrays = {"familiar_mean": known.mean, "familiar_axes": known.axes, "detectors": known.detectors}
        return {"weights": self.readout.weights, "bias": self.readout.bias, **arrays, **self.source.arrays()}

    @classmethod
    def load(cls, read: ArrayReader, settings: Settings, n_classes: int) -> PooledRule:
        source = Describer.load(read, atoms_a_class(settings, n_classes), n_classes)
        width = source.width
        mean, axes = read("familiar_mean", (width,)), read("familiar_axes", (width, width))
        readout = Readout(read("weights", (len(SIGMAS), width, n_classes)), read("bias", (n_classes,)))
        return cls(source, readout, Familiarity(mean, axes, read("detectors", (width, N_GROSS))))


def _softmax(scores: np.ndarray) -> np.ndarray:
    planes = np.ascontiguousarray(np.moveaxis(scores, 2, 0))  # NumPy reduces a short last axis slowly
    powers = np.exp(planes - planes.max(axis=0))
    return np.moveaxis(powers / powers.sum(axis=0), 0, 2)

"""Training and applying the pooled rule."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, groupby
from operator import call
from typing import Any

import numpy as np
from scipy.special import softmax

from ....base.parallel import parallel_map
from ....progress import Progress
from ....study import Image, Window
from ...crops import TrainingSet
from ...features.context import REACH, SIGMAS, interpolated, neighbourhood
from ...features.describer import Describer
from ...features.dictionaries import atoms_a_class, learn_describer
from ...features.encoder import Encoded
from ...features.encoding import CELL
from ...features.source import N_GROSS, TILE, FeatureSource, FeatureStore
from ...features.squares import MARGIN, SQUARE
from ...features.weights import weights_file
from ...grid import Grid
from ...model_file import ArrayReader, EncoderRecord, ModelRecord
from ...prediction import FIELD
from ...settings import Settings
from ..explanations import PooledExplanation
from ..protocol import Layout, Spot, check_limit
from .cells import describe_crops, sample_cells
from .fine import FineStage
from .novelty import Familiarity, field_means
from .points import SQUARES, Teaching
from .readout import Readout

_BAND_TILES = 128  # the fewest that are shared out at once
_MOST_ATOMS, _MOST_PATCHES = 1024, 400_000  # at a scale, of all classes; the atoms' compression takes cubic time


@dataclass(frozen=True)
class PooledRule:
    source: FeatureSource
    readout: Readout
    familiarity: Familiarity
    fine: FineStage | None  # a model of format 1 has none, and its map is its cells

    @property
    def refits(self) -> bool:
        return self.fine is not None

    @property
    def encoder(self) -> EncoderRecord | None:
        return self.source.record if isinstance(self.source, Encoded) else None

    @property
    def n_traits(self) -> int:
        return len(self.source.appearance(np.zeros(self.source.width)))

    @staticmethod
    def layout(settings: Settings) -> Layout:
        return Layout(CELL, REACH + (Encoded if settings.encoder else Describer).margin, subdivision=2)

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
        present = np.concatenate(
            [np.flatnonzero(np.bincount(c.points.ravel())) for c in data.crops] or [np.empty(0, int)]
        )
        data.require(present, "labelled tissue", "label more of it, or remove the class")
        part = progress.part(0, 0.3, "Learning dictionaries")
        source = earlier.source if earlier else _learn_source(data, settings, rng, part)
        store = _store_for(source, store)
        # A refit draws what a first fit on the same dictionaries would.
        teaching, rng = Teaching.of(data), np.random.default_rng([settings.seed, 1])
        described = describe_crops(data, teaching, source, store, progress.part(0.3, 0.75, "Describing the tissue"))
        sample = sample_cells(data, teaching, described, rng, progress.part(0.75, 0.8, "Fitting the classifier"))
        readout, sharpness = Readout.fit(sample, data, teaching, source, progress.part(0.8, 0.9))
        patients = data.patients[sample.field_example]
        part = progress.part(0.9, 1, "Fitting outlines")
        jobs: list[Callable[[], Any]] = [
            partial(FineStage.fit, data, teaching, described, readout, sharpness, rng, part),
            partial(Familiarity.fit, sample.fields, sample.field_example, patients, source.shifts),
        ]
        fine, familiarity = parallel_map(call, jobs)
        return cls(source, readout, familiarity, fine)

    def classify(self, grid: Grid, progress: Progress, store: FeatureStore | None) -> Iterator[None]:
        """Fill in the grid from the top, and yield after each band.

        The read-out is linear, so a tile is reduced to a few scores at once, and only those are kept as context.
        """
        store = _store_for(self.source, store)
        tiles = self._tiles(grid, store is not None)
        rows = [list(row) for _, row in groupby(tiles, lambda tile: tile.top)]
        size = -(-_BAND_TILES // len(rows[0]))
        bands = [list(chain(*rows[start : start + size])) for start in range(0, len(rows), size)]
        depth, kept, done = len(SIGMAS) * len(self.readout.bias), grid.cells, grid.cells.top
        parts = np.zeros((0, grid.cells.shape[1], depth), np.float32)

        def reduce(tile: Window) -> None:
            describe = partial(store.describe, self.source) if store else self.source.describe
            descriptors = describe(grid.image, grid.step, tile)
            parts[tile.within(kept).slices] = self.readout.reduce(descriptors)
            fields, _ = field_means(descriptors, grid.tissue(tile).astype(np.float32))
            grid.put_fields(tile, self.familiarity.novelty(fields), self.source.appearance(fields))

        def finish(tile: Window) -> None:
            wider = tile.grown(1).overlap(kept)
            scores = self.readout.scores(parts, counted, wider.within(kept))
            self._put(grid, tile, wider, scores, counted[wider.within(kept).slices])

        for index, band in enumerate(bands):
            top, bottom = max(done - REACH - 1, kept.top), band[-1].bottom
            fresh = np.zeros((bottom - band[0].top, *parts.shape[1:]), np.float32)
            parts, kept = np.concatenate([parts[top - kept.top :], fresh]), kept._replace(top=top, bottom=bottom)
            share = progress.part(index / len(bands), (index + 1) / len(bands))
            parallel_map(reduce, [tile for tile in band if grid.tissue(tile).any()], share)
            counted = grid.tissue(kept).astype(np.float32)
            ready = kept._replace(top=done, bottom=bottom if band is bands[-1] else max(bottom - REACH - 1, done))
            parallel_map(finish, [tile for tile in ready.aligned_tiles(TILE) if grid.tissue(tile).any()], share.quiet())
            done = ready.bottom
            yield

    def _put(self, grid: Grid, tile: Window, wider: Window, scores: np.ndarray, tissue: np.ndarray) -> None:
        """`scores` and `tissue` are those of the `wider` cells, so that neighbouring tiles interpolate alike."""
        by_cell = interpolated(scores, tissue, grid.subdivision) if grid.subdivision > 1 else scores
        squares = tile.times(SQUARES).grown(1).overlap(wider.times(SQUARES))
        seen, labels = squares.grown(MARGIN).times(SQUARE), None
        pixels = grid.image.read(seen, grid.step)
        if self.fine:
            by_square = interpolated(scores, tissue, SQUARES)[squares.within(wider.times(SQUARES)).slices]
            labels = self.fine.labels(by_square, pixels)[tile.times(SQUARES).within(squares).times(2).slices]
        probabilities = _softmax(by_cell[tile.within(wider).times(grid.subdivision).slices])
        grid.put(tile, probabilities, pixels[tile.times(CELL).within(seen).slices], labels)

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
                seen = [interpolated(each, counted[inner.slices], spot.subdivision) for each in seen]
            return np.array(seen)[:, spot.row - spot.subdivision * near.top, spot.column - spot.subdivision * near.left]

        atoms, colour, encoder = self.source.contributions(spot.image, spot.step, window, pool, self.readout.weights)
        scores = atoms.sum(axis=0) + colour + encoder + self.readout.bias
        first, second = np.argsort(-scores, kind="stable")[:2]
        versus = np.eye(len(classes))[first] - np.eye(len(classes))[second]
        parts = atoms @ versus, float(colour @ versus), float(self.readout.bias @ versus), float(encoder @ versus)
        return PooledExplanation(classes[first], classes[second], float(softmax(scores)[first]), *parts)

    def atom_images(self) -> list[np.ndarray]:
        return self.source.atom_images()

    def atom_response(self, atom: int, image: Image, step: float, cells: Window) -> np.ndarray:
        return self.source.atom_response(atom, image, step, cells)

    def arrays(self) -> dict[str, np.ndarray]:
        known = self.familiarity
        arrays = {"familiar_mean": known.mean, "familiar_axes": known.axes, "detectors": known.detectors}
        arrays |= self.fine.arrays() if self.fine else {}
        return {"weights": self.readout.weights, "bias": self.readout.bias, **arrays, **self.source.arrays()}

    @classmethod
    def load(cls, read: ArrayReader, record: ModelRecord) -> PooledRule:
        n_classes, format_1 = len(record.classes), record.format_1
        atoms = Describer.load(read, atoms_a_class(record.settings, n_classes), n_classes, format_1)
        name, encoder = record.settings.encoder, record.encoder
        source: FeatureSource = Encoded.load(read, atoms, name, encoder) if name and encoder else atoms
        width = source.shifts.shape[1]
        mean, axes = read("familiar_mean", (width,)), read("familiar_axes", (width, width))
        readout = Readout(read("weights", (len(SIGMAS), source.width, n_classes)), read("bias", (n_classes,)))
        fine = None if format_1 else FineStage.load(read, n_classes)
        return cls(source, readout, Familiarity(mean, axes, read("detectors", (width, N_GROSS))), fine)


def _learn_source(data: TrainingSet, settings: Settings, rng: np.random.Generator, progress: Progress) -> FeatureSource:
    if not settings.encoder:
        return learn_describer(data, settings, rng, progress)
    weights_file(settings.encoder)  # says at once if they are missing
    atoms = learn_describer(data, settings, rng, progress.part(0, 0.3))
    return Encoded.learn(atoms, settings.encoder, data, rng, progress.part(0.3, 1, "Running the encoder"))


def _store_for(source: FeatureSource, store: FeatureStore | None) -> FeatureStore | None:
    """An encoder works on a store's tiles, which are aligned to the image, even where none is to be kept."""
    return store or (FeatureStore(0) if isinstance(source, Encoded) else None)


def _softmax(scores: np.ndarray) -> np.ndarray:
    planes = np.ascontiguousarray(np.moveaxis(scores, 2, 0))  # NumPy reduces a short last axis slowly
    powers = np.exp(planes - planes.max(axis=0))
    return np.moveaxis(powers / powers.sum(axis=0), 0, 2)

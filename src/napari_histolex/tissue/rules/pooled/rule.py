"""Training and applying the pooled rule."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import chain, groupby

import numpy as np

from ....base.parallel import parallel_map
from ....progress import Progress
from ....study import Window
from ...crops import TrainingSet
from ...features.context import REACH, SIGMAS, interpolated, neighbourhood
from ...features.describer import ALTERATIONS, HALO, N_GROSS, TILE, Describer, FeatureStore
from ...features.dictionaries import BLOCK_WIDTH, atoms_a_class, learn_describer
from ...features.encoding import CELL, MAGNIFICATIONS, Scale
from ...features.stain import N_COLOUR_FEATURES
from ...features.symmetry import WIDTH, Whitening
from ...folds import group_codes
from ...grid import Grid
from ...prediction import FIELD
from ...settings import Settings
from .cells import cell_labels, sample_cells
from .novelty import Familiarity, field_means
from .readout import Readout

_BAND_TILES = 128  # the fewest that are shared out at once
_SQUARE = 128  # cells along the squares in which scores are blurred


@dataclass(frozen=True)
class PooledRule:
    describer: Describer
    readout: Readout
    familiarity: Familiarity

    margin = REACH + HALO
    subdivision = 2  # scores are interpolated to this many cells of the result along each cell

    @property
    def n_traits(self) -> int:
        """The numbers in a field's appearance."""
        return len(self.describer.appearance(self.describer.centre))

    @staticmethod
    def cell_size(settings: Settings) -> int:
        return CELL

    @classmethod
    def fit(
        cls,
        data: TrainingSet,
        settings: Settings,
        rng: np.random.Generator,
        progress: Progress,
        store: FeatureStore | None = None,
        describer: Describer | None = None,
    ) -> PooledRule:
        """With a `describer`, its dictionaries are kept and only the read-out is fitted."""
        grids = parallel_map(lambda crop: cell_labels(crop, len(data.class_names)), data.crops)
        present = np.concatenate([np.flatnonzero(np.bincount(grid.ravel())) for grid in grids] or [np.empty(0, int)])
        data.require(present, "labelled tissue as large as a patch", "label more of it, or remove the class")
        describer = describer or learn_describer(data, settings, rng, progress.part(0, 0.3, "Learning dictionaries"))
        part = progress.part(0.3, 0.85, "Describing the tissue")
        sample = sample_cells(data, grids, describer, store, settings.seed, part)
        readout = Readout.fit(sample, data, describer, progress.part(0.85, 1, "Fitting the read-out"))
        patients = group_codes(data.examples)[sample.field_example]
        gross = describer.shifts[:N_GROSS]
        familiarity = Familiarity.fit(sample.fields, sample.field_example, patients, sample.field_restained, gross)
        return cls(describer, readout, familiarity)

    def classify(self, grid: Grid, progress: Progress, store: FeatureStore | None = None) -> Iterator[None]:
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
            describe = partial(store.describe, self.describer) if store else self.describer.describe
            descriptors = describe(grid.image, grid.step, tile)
            parts[tile.within(kept).slices] = (descriptors.reshape(tile.area, -1) @ weights).reshape(*tile.shape, -1)
            fields, _ = field_means(descriptors, grid.tissue(tile).astype(np.float32))
            grid.put_fields(tile, self.familiarity.novelty(fields), self.describer.appearance(fields))

        def finish(square: Window) -> None:
            source = square.within(kept).grown(1).clipped(kept.shape)
            by_sigma = zip(np.split(parts, len(SIGMAS), axis=2), SIGMAS, strict=True)
            scores = sum(neighbourhood(part, counted, source, sigma) for part, sigma in by_sigma) + self.readout.bias
            if grid.subdivision > 1:
                scores = interpolated(scores, counted[source.slices])
            grid.put(square, _softmax(scores[square.within(kept).within(source).times(grid.subdivision).slices]))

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

    @property
    def atom_order(self) -> np.ndarray:
        """The atoms, which are kept scale after scale, in the order in which they are shown: class after class."""
        n_classes = len(self.readout.bias)
        owners = [np.arange(n_classes).repeat(len(scale.atoms) // n_classes) for scale in self.describer.scales]
        return np.argsort(np.concatenate(owners), kind="stable")

    def atom_images(self) -> list[np.ndarray]:
        patterns = np.concatenate([scale.patterns for scale in self.describer.scales])
        return np.split(-patterns[self.atom_order], len(self.readout.bias))  # dense stain is dark

    def arrays(self) -> dict[str, np.ndarray]:
        arrays = {"weights": self.readout.weights, "bias": self.readout.bias, "means": self.describer.means}
        arrays |= {"familiar_mean": self.familiarity.mean, "familiar_axes": self.familiarity.axes}
        arrays |= {"shifts": self.describer.shifts, "detectors": self.familiarity.detectors}
        arrays["projection_colour"] = self.describer.projections[-1]
        for scale, projection in zip(self.describer.scales, self.describer.projections, strict=False):
            parts = (scale.atoms, scale.whitening.single, scale.whitening.paired, projection)
            arrays |= dict(zip(_scale_names(scale.magnification.factor), parts, strict=True))
        return arrays

    @classmethod
    def array_shapes(cls, settings: Settings, n_classes: int) -> dict[str, tuple[int, ...]]:
        n_atoms = n_classes * atoms_a_class(settings, n_classes)
        blocks = [min(BLOCK_WIDTH, 2 * n_atoms * item.atoms) for item in MAGNIFICATIONS]
        width = sum(blocks) + N_COLOUR_FEATURES
        shapes: dict[str, tuple[int, ...]] = {"weights": (len(SIGMAS), width, n_classes), "bias": (n_classes,)}
        shapes |= {
            "means": (sum(2 * n_atoms * item.atoms for item in MAGNIFICATIONS) + N_COLOUR_FEATURES,),
            "familiar_mean": (width,),
            "familiar_axes": (width, width),
        }
        shapes |= {"shifts": (len(ALTERATIONS), width), "detectors": (width, N_GROSS)}
        shapes["projection_colour"] = (N_COLOUR_FEATURES, N_COLOUR_FEATURES)
        for (factor, _, n, *_, times), block in zip(MAGNIFICATIONS, blocks, strict=True):
            parts = ((n_atoms * times, n), (4, WIDTH, n // 8), (2 * WIDTH, n // 4), (2 * n_atoms * times, block))
            shapes |= dict(zip(_scale_names(factor), parts, strict=True))
        return shapes

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], settings: Settings) -> PooledRule:
        scales, projections = [], []
        for item in MAGNIFICATIONS:
            atoms, single, paired, projection = (arrays[name] for name in _scale_names(item.factor))
            scales.append(Scale(item, Whitening(single, paired), atoms))
            projections.append(projection)
        return cls(
            Describer(scales, [*projections, arrays["projection_colour"]], arrays["means"], arrays["shifts"]),
            Readout(arrays["weights"], arrays["bias"]),
            Familiarity(arrays["familiar_mean"], arrays["familiar_axes"], arrays["detectors"]),
        )


def _scale_names(factor: int) -> list[str]:
    return [f"{name}_{factor}" for name in ("atoms", "whiten_single", "whiten_paired", "projection")]


def _softmax(scores: np.ndarray) -> np.ndarray:
    planes = np.ascontiguousarray(np.moveaxis(scores, 2, 0))  # NumPy reduces a short last axis slowly
    powers = np.exp(planes - planes.max(axis=0))
    return np.moveaxis(powers / powers.sum(axis=0), 0, 2)

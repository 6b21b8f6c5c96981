"""The paper's rule: a patch belongs to the class whose dictionary leaves the smallest residual."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage
from scipy.special import softmax

from ...base.errors import HistolexError
from ...progress import Progress
from ...sparse import ResidualCoder, learn_dictionary
from ...study import Image, Window
from ..crop import Crop
from ..crops import TrainingSet
from ..features.source import FeatureStore
from ..grid import Grid
from ..model_file import ArrayReader, ModelRecord
from ..sampling import draw_evenly
from ..settings import Settings
from .explanations import ResidualExplanation
from .protocol import Layout, Spot, check_limit

_ATOMS, _PATCHES, _ITERATIONS = 500, 10_000, 20
_MOST_ATOMS, _MOST_VALUES = 16_000, 500_000_000  # of all classes: a Gram matrix of 1 GB, and the patches' values
_TILE = 100  # patches
_SHARPNESS = 10.0  # turns residuals of unit patches into scores that sum to one; they are not calibrated


@dataclass(frozen=True)
class ResidualRule:
    dictionaries: np.ndarray  # (classes, atoms, values)
    settings: Settings

    refits: ClassVar[bool] = False
    n_traits, encoder = 0, None

    @staticmethod
    def layout(settings: Settings) -> Layout:
        return Layout(settings.patch_size)

    @staticmethod
    def check(settings: Settings, n_classes: int) -> None:
        if settings.encoder:
            raise HistolexError("The residual rule takes no encoder; use the pooled rule, or unset the encoder.")
        check_limit("n_atoms", settings.n_atoms or _ATOMS, _MOST_ATOMS // n_classes, n_classes)
        most = _MOST_VALUES // (n_classes * 3 * settings.patch_size**2)
        check_limit("n_patches", settings.n_patches or _PATCHES, most, n_classes)

    @classmethod
    def fit(
        cls,
        data: TrainingSet,
        settings: Settings,
        rng: np.random.Generator,
        progress: Progress,
        store: FeatureStore | None,
        earlier: ResidualRule | None,
    ) -> ResidualRule:
        patches, classes = sample_patches(data, settings, rng)
        dictionaries = []
        for label, name in enumerate(data.class_names):
            others = rng.permutation(np.flatnonzero(classes != label))[: settings.n_patches or _PATCHES]
            part = progress.part(label / len(data.class_names), (label + 1) / len(data.class_names), f"Learning {name}")
            learned = learn_dictionary(
                unit_vectors(patches[classes == label]),
                unit_vectors(patches[others]),
                n_atoms=settings.n_atoms or _ATOMS,
                n_nonzero=settings.n_nonzero,
                alpha=settings.alpha,
                rho=settings.rho,
                max_iter=settings.max_iter or _ITERATIONS,
                tol=1e-3,
                rng=rng,
                progress=part,
                curve=name,
            )
            dictionaries.append(learned.atoms)
        return cls(np.stack(dictionaries), settings)

    @cached_property
    def coder(self) -> ResidualCoder:
        return ResidualCoder(list(self.dictionaries), self.settings.alpha)

    def patches(self, image: Image, step: float, cells: Window) -> np.ndarray:
        side, (rows, columns) = self.settings.patch_size, cells.shape
        return image.read(cells.times(side), step).reshape(rows, side, columns, side, 3).swapaxes(1, 2)

    def classify(self, grid: Grid, progress: Progress, store: FeatureStore | None) -> Iterator[None]:
        tiles = [tile for tile in grid.cells.tiles(_TILE) if grid.tissue(tile).any()]
        for index, tile in enumerate(tiles):
            wanted, scores = grid.tissue(tile), np.zeros((*tile.shape, len(self.dictionaries)), np.float32)
            vectors = unit_vectors(self.patches(grid.image, grid.step, tile)[wanted].reshape(wanted.sum(), -1))
            part = progress.part(index / len(tiles), (index + 1) / len(tiles))
            scores[wanted] = softmax(-_SHARPNESS * self.coder.residuals(vectors, progress=part), axis=1)
            grid.put(tile, scores, grid.image.read(tile.times(self.settings.patch_size), grid.step))
            yield

    def explain(self, spot: Spot, classes: list[str]) -> ResidualExplanation:
        patch = self.patches(spot.image, spot.step, spot.cell)[0, 0]
        vector = unit_vectors(patch.reshape(1, -1))
        codes = self.coder.codes(vector).toarray().reshape(len(classes), -1)
        made = np.einsum("ca,cav->cv", codes, self.dictionaries)
        residuals = np.linalg.norm(vector - made, axis=1)
        pictures = (made * np.linalg.norm(patch)).clip(0, 255).astype(np.uint8).reshape(-1, *patch.shape)
        return ResidualExplanation(classes[residuals.argmin()], patch, pictures, residuals)

    def atom_response(self, atom: int, image: Image, step: float, cells: Window) -> np.ndarray:
        codes = self.coder.codes(unit_vectors(self.patches(image, step, cells).reshape(cells.area, -1)))
        return np.abs(codes[:, [atom]].toarray()).reshape(cells.shape)

    def atom_images(self) -> list[np.ndarray]:
        side = self.settings.patch_size
        upright = self.dictionaries * np.where(self.dictionaries.sum(axis=2, keepdims=True) < 0, -1, 1)
        return [atoms.reshape(-1, side, side, 3) for atoms in upright]

    def arrays(self) -> dict[str, np.ndarray]:
        return {"dictionaries": self.dictionaries}

    @classmethod
    def load(cls, read: ArrayReader, record: ModelRecord) -> ResidualRule:
        settings, n_classes = record.settings, len(record.classes)
        return cls(read("dictionaries", (n_classes, settings.n_atoms or _ATOMS, 3 * settings.patch_size**2)), settings)


def sample_patches(data: TrainingSet, settings: Settings, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Raw patches that lie wholly in one class, and their classes."""
    side = settings.patch_size
    crops = [crop for crop in data.crops if min(crop.labels.shape) >= side]
    corners = [_corner_labels(crop, side) for crop in crops]
    present = np.concatenate([np.flatnonzero(np.bincount(grid.ravel())) for grid in corners] or [np.empty(0, int)])
    data.require(present, f"{side}×{side} patch wholly in its regions", "label wider areas, or use smaller patches")
    examples = [crop.example for crop in crops]
    drawn = draw_evenly(corners, examples, len(data.class_names), settings.n_patches or _PATCHES, rng)
    patches, classes = [], []
    for crop, grid, at in zip(crops, corners, drawn, strict=True):
        place = np.unravel_index(at, grid.shape)
        patches.append(sliding_window_view(crop.pixels, (side, side, 3))[place].reshape(len(at), 3 * side**2))
        classes.append(grid[place] - 1)
    return np.concatenate(patches), np.concatenate(classes)


def unit_vectors(patches: np.ndarray) -> np.ndarray:
    vectors = patches.astype(np.float32)
    vectors /= np.sqrt(np.einsum("ij,ij->i", vectors, vectors)).clip(min=1)[:, None]
    return vectors


def _corner_labels(crop: Crop, side: int) -> np.ndarray:
    """At each top-left corner, the class of a patch that has only one, else 0."""
    valid = tuple(slice(side // 2, size - (side - 1) // 2) for size in crop.labels.shape)
    lowest, highest = ndimage.minimum_filter(crop.labels, side)[valid], ndimage.maximum_filter(crop.labels, side)[valid]
    return lowest * (lowest == highest)

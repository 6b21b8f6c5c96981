"""The second feature source: a pretrained network's features, beside the atoms' responses."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ...base.errors import HistolexError
from ...base.parallel import parallel_map
from ...progress import Progress
from ...study import Image, Window
from ...study.checksums import checksum
from ...study.windows import grid_shape
from ..crops import TrainingSet
from ..model_file import ArrayReader, EncoderRecord
from .context import interpolated
from .describer import Describer
from .dictionaries import draw_cells
from .encoding import CELL
from .source import TILE
from .weights import weights_file

if TYPE_CHECKING:
    from .backbone import Backbone

_TOKEN = 2  # cells along a token: at half size a network sees more of the tissue, for a quarter of the work
_MARGIN = 2  # tokens around a tile
_COMPONENTS, _TILES = 128, 48  # that are kept, and that they are found from
_LENGTH = 19  # of their vector, on average, which is about half that of the atoms' descriptor
_BY_NEIGHBOURHOOD = (1, 1, 0)  # attention has gathered the wider context already
_ALONE = 2


@dataclass(frozen=True, eq=False)
class Encoded:
    """The network always sees the same tiles of an image, so a descriptor does not depend on what is asked for."""

    atoms: Describer
    name: str
    record: EncoderRecord
    mean: np.ndarray
    axes: np.ndarray

    margin = _MARGIN * _TOKEN

    @classmethod
    def learn(
        cls, atoms: Describer, name: str, data: TrainingSet, rng: np.random.Generator, progress: Progress
    ) -> Encoded:
        """Compress the network's features to their principal components in the labelled tissue."""
        digest = checksum(weights_file(name), whole=True) or ""
        network = _backbone(name, digest)
        cells = draw_cells(data.crops, len(data.class_names), _TILES, rng)
        tiles = {(crop.example, _tile(crop.cells.top + y, crop.cells.left + x)) for crop, y, x in cells}

        def look(place: tuple[int, Window]) -> np.ndarray:
            tokens, _ = _tokens(network, data.examples[place[0]].image, data.steps[place[0]], place[1])
            return tokens.reshape(-1, network.width)

        rows = np.concatenate(parallel_map(look, sorted(tiles), progress))
        mean, spread = rows.mean(axis=0), rows.std(axis=0)
        spread += 1e-3 * spread.mean() + 1e-9
        standard = (rows - mean) / spread
        variances, axes = (each[..., -_COMPONENTS:] for each in np.linalg.eigh(standard.T @ standard / len(rows)))
        axes = axes / spread[:, None] * _LENGTH / np.sqrt(max(variances.sum(), 1e-9))
        return cls(atoms, name, EncoderRecord(sha256=digest, width=network.width), mean, axes.astype(np.float32))

    @classmethod
    def load(cls, read: ArrayReader, atoms: Describer, name: str, record: EncoderRecord) -> Encoded:
        axes = read("encoder_axes", (record.width, min(_COMPONENTS, record.width)))
        return cls(atoms, name, record, read("encoder_mean", (record.width,)), axes)

    @property
    def width(self) -> int:
        return self.atoms.width + self.axes.shape[1]

    @property
    def emphases(self) -> np.ndarray:
        """Both sources together, the atoms' other views, and the encoder alone."""
        atoms, own = self.atoms.emphases, np.outer(_BY_NEIGHBOURHOOD, np.ones(self.axes.shape[1]))
        views = [(atoms[0], own), *((view, 0 * own) for view in atoms[1:]), (0 * atoms[0], _ALONE * own)]
        return np.array([np.hstack(view) for view in views], np.float32)

    @property
    def shifts(self) -> np.ndarray:
        return self.atoms.shifts

    def describe(self, image: Image, step: float, cells: Window) -> np.ndarray:
        return np.concatenate([self.atoms.describe(image, step, cells), self._own(image, step, cells)], axis=2)

    def appearance(self, descriptors: np.ndarray) -> np.ndarray:
        return self.atoms.appearance(descriptors[..., : self.atoms.width])

    def contributions(
        self, image: Image, step: float, cells: Window, pool: Callable[[np.ndarray], np.ndarray], weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        atoms, colour, _ = self.atoms.contributions(image, step, cells, pool, weights[:, : self.atoms.width])
        own = np.einsum("sr,srk->k", pool(self._own(image, step, cells)), weights[:, self.atoms.width :])
        return atoms, colour, own

    def atom_images(self) -> list[np.ndarray]:
        return self.atoms.atom_images()

    def atom_response(self, atom: int, image: Image, step: float, cells: Window) -> np.ndarray:
        return self.atoms.atom_response(atom, image, step, cells)

    def arrays(self) -> dict[str, np.ndarray]:
        return self.atoms.arrays() | {"encoder_mean": self.mean, "encoder_axes": self.axes}

    @cached_property
    def _network(self) -> Backbone:
        network = _backbone(self.name, self.record.sha256)
        if network.width != self.record.width:
            raise HistolexError(f"The encoder {self.name} is set up otherwise than it was for this model; restore it.")
        return network

    def _own(self, image: Image, step: float, cells: Window) -> np.ndarray:
        descriptors = np.empty((*cells.shape, self.axes.shape[1]), np.float32)
        for part in cells.aligned_tiles(TILE):
            tokens, seen = _tokens(self._network, image, step, _tile(part.top, part.left))
            compressed = ((tokens.reshape(-1, len(self.mean)) - self.mean) @ self.axes).reshape(*tokens.shape[:2], -1)
            by_cell = interpolated(compressed, np.ones(tokens.shape[:2], np.float32), _TOKEN)
            descriptors[part.within(cells).slices] = by_cell[part.within(seen).slices]
        return descriptors


def _tile(row: int, column: int) -> Window:
    return Window(row, column, row + 1, column + 1).in_cells(TILE).times(TILE)


def _tokens(network: Backbone, image: Image, step: float, tile: Window) -> tuple[np.ndarray, Window]:
    """The tokens of a tile and its margin, and the cells that they cover."""
    grid = tile.in_cells(_TOKEN).grown(_MARGIN).clipped(grid_shape(image.shape_at(step), _TOKEN * CELL))
    return network.tokens(image.read(grid.times(_TOKEN * CELL), step), grid.shape), grid.times(_TOKEN)


def _backbone(name: str, expected: str) -> Backbone:
    if checksum(weights := weights_file(name), whole=True) != expected:
        raise HistolexError(
            f"The weights of the encoder {name} are not those that this model was trained with; "
            "restore them, or train the model again."
        )
    from .backbone import backbone

    return backbone(weights, expected)

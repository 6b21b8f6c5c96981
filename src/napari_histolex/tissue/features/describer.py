"""The default feature source: a cell's atoms' responses and stain histograms, compressed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag

from ...base.compiled import compiled
from ...study import Image, Window
from ...study.windows import grid_shape
from ..model_file import ArrayReader
from .encoding import BORDER, CELL, MAGNIFICATIONS, Scale
from .source import N_ALTERATIONS
from .stain import N_COLOUR_FEATURES, UNCHANGED, optical_density, stain_histograms
from .symmetry import WIDTH, Whitening

BLOCK_WIDTH = 64  # principal components kept of a scale's responses
N_RESTAININGS = 6
_BY_NEIGHBOURHOOD = (1, 2, 2)
# Emphasis on each scale, finest first, and on colour. In some studies only the shapes carry over to new patients.
_VIEWS = ((1, 1, 1, 1, 2), (0, 0, 0, 4, 0))
_NEIGHBOUR = 0.36  # a Gaussian of 0.7 cells


@dataclass(frozen=True, eq=False)
class Describer:
    """Descriptors come in blocks, one a scale and then one for colour, each `(roots - means) @ projection`."""

    scales: list[Scale]
    projections: list[np.ndarray]
    means: np.ndarray  # of all the blocks' roots
    shifts: np.ndarray
    n_classes: int

    margin = 1 + BORDER // CELL

    @cached_property
    def centre(self) -> np.ndarray:
        return self.means @ block_diag(*self.projections)

    @cached_property
    def kinds(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.projections)), [axes.shape[1] for axes in self.projections])

    @property
    def width(self) -> int:
        return len(self.kinds)

    @property
    def emphases(self) -> np.ndarray:
        return np.array([np.outer(_BY_NEIGHBOURHOOD, np.take(view, self.kinds)) for view in _VIEWS], np.float32)

    def _blocks(self, descriptors: np.ndarray, axis: int) -> list[np.ndarray]:
        return np.split(descriptors, np.flatnonzero(np.diff(self.kinds)) + 1, axis)

    def appearance(self, descriptors: np.ndarray) -> np.ndarray:
        """The leading components of each block. Colour has more and larger ones, since it is a single block."""
        *by_scale, colour = self._blocks(descriptors, -1)
        return np.concatenate([*(block[..., :4] for block in by_scale), 2 * colour[..., :8]], axis=-1)

    def describe(self, image: Image, step: float, cells: Window, restaining: np.ndarray = UNCHANGED) -> np.ndarray:
        roots = response_roots(self.scales, image, step, cells, restaining)
        blocks = [block.reshape(cells.area, -1) @ axes for block, axes in zip(roots, self.projections, strict=True)]
        descriptors = np.concatenate(blocks, axis=1)
        descriptors -= self.centre
        return descriptors.reshape(*cells.shape, -1)

    def contributions(
        self, image: Image, step: float, cells: Window, pool: Callable[[np.ndarray], np.ndarray], weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """From the responses' roots to the scores, all is linear."""
        roots = pool(np.concatenate(response_roots(self.scales, image, step, cells), axis=2)).astype(np.float64)
        responses = np.split(roots - self.means, np.cumsum([len(axes) for axes in self.projections])[:-1], axis=1)
        *by_scale, colour = (
            np.einsum("sr,srk->rk", block, axes @ of_block)
            for block, axes, of_block in zip(responses, self.projections, self._blocks(weights, 1), strict=True)
        )
        atoms = np.concatenate([np.add(*np.split(block, 2)) for block in by_scale])[self._order]
        return atoms, colour.sum(axis=0), np.zeros(self.n_classes)

    @cached_property
    def _order(self) -> np.ndarray:
        """The atoms, which are kept scale after scale, in the order in which they are shown: class after class."""
        owners = [np.arange(self.n_classes).repeat(len(scale.atoms) // self.n_classes) for scale in self.scales]
        return np.argsort(np.concatenate(owners), kind="stable")

    def atom_images(self) -> list[np.ndarray]:
        patterns = np.concatenate([scale.patterns for scale in self.scales])
        return np.split(-patterns[self._order], self.n_classes)  # dense stain is dark

    def atom_response(self, atom: int, image: Image, step: float, cells: Window) -> np.ndarray:
        alone = [scale.only(index) for scale in self.scales for index in range(len(scale.atoms))]
        return response_roots([alone[self._order[atom]]], image, step, cells)[0].sum(axis=2)

    def arrays(self) -> dict[str, np.ndarray]:
        arrays = {"means": self.means, "shifts": self.shifts, "projection_colour": self.projections[-1]}
        for scale, axes in zip(self.scales, self.projections, strict=False):
            single, paired = scale.whitening.single, scale.whitening.paired
            parts = {"atoms": scale.atoms, "whiten_single": single, "whiten_paired": paired, "projection": axes}
            arrays |= {f"{name}_{scale.magnification.factor}": array for name, array in parts.items()}
        return arrays

    @classmethod
    def load(cls, read: ArrayReader, atoms_a_class: int, n_classes: int, format_1: bool) -> Describer:
        scales, projections = [], []
        for item in MAGNIFICATIONS:
            factor, n, n_atoms = item.factor, item.n_components, n_classes * atoms_a_class * item.atoms
            single = read(f"whiten_single_{factor}", (4, WIDTH, n // 8))
            paired = read(f"whiten_paired_{factor}", (2 * WIDTH, n // 4))
            scales.append(Scale(item, Whitening(single, paired), read(f"atoms_{factor}", (n_atoms, n))))
            projections.append(read(f"projection_{factor}", (2 * n_atoms, min(BLOCK_WIDTH, 2 * n_atoms))))
        projections.append(read("projection_colour", (N_COLOUR_FEATURES, N_COLOUR_FEATURES)))
        n_roots, width = map(sum, zip(*(axes.shape for axes in projections), strict=True))
        shifts = read("shifts", (N_ALTERATIONS + (0 if format_1 else N_RESTAININGS), width))
        return cls(scales, projections, read("means", (n_roots,)), shifts, n_classes)


def response_roots(
    scales: Sequence[Scale], image: Image, step: float, cells: Window, restaining: np.ndarray = UNCHANGED
) -> list[np.ndarray]:
    """Square roots of the lightly blurred responses at each scale, and then of the stain histograms."""
    source = cells.grown(1).clipped(grid_shape(image.shape_at(step), CELL))
    pixels = image.read(source.times(CELL).grown(BORDER), step)
    blocks = [scale.encode(scale.density(pixels, restaining)) for scale in scales]
    inside = pixels[BORDER:-BORDER, BORDER:-BORDER]
    blocks.append(stain_histograms(optical_density(inside, 2, restaining), CELL // 2))
    return [_blurred_roots(block, *cells.within(source)) for block in blocks]


@compiled(fastmath=True)
def _blurred_roots(values: np.ndarray, top: int, left: int, bottom: int, right: int) -> np.ndarray:
    rows, columns, depth = values.shape
    roots = np.empty((bottom - top, right - left, depth), np.float32)
    down = np.empty((columns, depth), np.float32)
    side, middle = np.float32(_NEIGHBOUR / (1 + 2 * _NEIGHBOUR)), np.float32(1 / (1 + 2 * _NEIGHBOUR))
    for y in range(top, bottom):
        above, row, below = values[max(y - 1, 0)], values[y], values[min(y + 1, rows - 1)]
        for x in range(columns):
            for k in range(depth):
                down[x, k] = middle * row[x, k] + side * (above[x, k] + below[x, k])
        for x in range(left, right):
            before, here, after, root = (
                down[max(x - 1, 0)],
                down[x],
                down[min(x + 1, columns - 1)],
                roots[y - top, x - left],
            )
            for k in range(depth):
                root[k] = np.sqrt(middle * here[k] + side * (before[k] + after[k]))
    return roots

"""Why a patch got its class, and where an atom responds."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import softmax

from ..base.errors import HistolexError
from ..base.parallel import parallel_map
from ..progress import Progress
from ..study import Image, Window, as_image
from ..study.windows import grid_shape
from .features.context import REACH, SIGMAS, interpolated, neighbourhood
from .features.describer import TILE, response_roots
from .grid import subdivision_for
from .model import TissueModel
from .rules.pooled.rule import PooledRule
from .rules.residual import ResidualRule, unit_vectors

_GLASS_REACH = 256  # cells around a patch in which glass is looked for, so that a click on a slide is quick


@dataclass(frozen=True)
class PooledExplanation:
    """The log-odds of `winner` against `runner_up`, in parts that add up to it exactly.

    `contributions` has one part for each atom, in the order of `TissueModel.atom_images`. Parts are measured from the
    average training tissue, whose own log-odds are `baseline`.
    """

    winner: str
    runner_up: str
    probability: float
    contributions: np.ndarray
    colour: float
    baseline: float

    @property
    def margin(self) -> float:
        return float(self.contributions.sum()) + self.colour + self.baseline

    @property
    def colour_share(self) -> float:
        """Colour's part beside that of all the atoms together, whichever way each points."""
        return abs(self.colour) / max(abs(self.colour) + abs(float(self.contributions.sum())), 1e-12)


@dataclass(frozen=True)
class ResidualExplanation:
    """A patch, what each class's atoms make of it, and how much of it (from 0 to 1) each leaves."""

    winner: str
    patch: np.ndarray
    reconstructions: np.ndarray
    residuals: np.ndarray


def explain(
    model: TissueModel, image: Any, row: float, column: float
) -> PooledExplanation | ResidualExplanation | None:
    """The reasons for the class at a pixel, or None on glass and outside the image."""
    image = as_image(image)
    step, side = model.step_for(image), model.rule.cell_size(model.settings)
    if not (0 <= row < image.shape[0] and 0 <= column < image.shape[1]):
        return None
    parts, grid = subdivision_for(image, step, side, model.rule.subdivision), grid_shape(image.shape_at(step), side)
    fine = grid_shape(image.shape_at(step), side // parts)
    y, x = (min(int(place / step * parts / side), size - 1) for place, size in zip((row, column), fine, strict=True))
    cell = Window(y // parts, x // parts, y // parts + 1, x // parts + 1)
    around = cell.grown(_GLASS_REACH).clipped(grid)
    tissue = ~model.find_glass(image, cells=around)
    if not tissue[cell.within(around).slices].all():
        return None
    if isinstance(model.rule, ResidualRule):
        return _by_residuals(model.rule, model.classes, image.read(cell.times(side), step))

    window, near = cell.grown(REACH + 1).clipped(grid), cell.grown(1).clipped(grid)
    roots = np.concatenate(response_roots(model.rule.describer.scales, image, step, window), axis=2)
    counted, inner = tissue[window.within(around).slices].astype(np.float32), near.within(window)
    seen = [neighbourhood(roots, counted, inner, sigma) for sigma in SIGMAS]
    if parts > 1:
        seen = [interpolated(values, counted[inner.slices]) for values in seen]
    return _by_atoms(model.rule, model.classes, np.array(seen)[:, y - parts * near.top, x - parts * near.left])


def _by_atoms(rule: PooledRule, classes: list[str], roots: np.ndarray) -> PooledExplanation:
    """`roots` holds every response in each neighbourhood. From there to the scores, all is linear."""
    describer = rule.describer
    edges = np.cumsum([len(axes) for axes in describer.projections])[:-1]
    responses = np.split(roots.astype(np.float64) - describer.means, edges, axis=1)
    weights = np.split(rule.readout.weights, np.cumsum(describer.widths)[:-1], axis=1)
    *by_scale, colour = (
        np.einsum("sr,srk->rk", block, axes @ of_block)
        for block, axes, of_block in zip(responses, describer.projections, weights, strict=True)
    )
    atoms = np.concatenate([np.add(*np.split(block, 2)) for block in by_scale])[rule.atom_order]
    scores = atoms.sum(axis=0) + colour.sum(axis=0) + rule.readout.bias
    first, second = np.argsort(-scores, kind="stable")[:2]
    versus = np.eye(len(classes))[first] - np.eye(len(classes))[second]
    parts = atoms @ versus, float(colour.sum(axis=0) @ versus), float(rule.readout.bias @ versus)
    return PooledExplanation(classes[first], classes[second], float(softmax(scores)[first]), *parts)


def _by_residuals(rule: ResidualRule, classes: list[str], patch: np.ndarray) -> ResidualExplanation:
    vector = unit_vectors(patch.reshape(1, -1))
    codes = rule.coder.codes(vector).toarray().reshape(len(classes), -1)
    made = np.einsum("ca,cav->cv", codes, rule.dictionaries)
    residuals = np.linalg.norm(vector - made, axis=1)
    pictures = (made * np.linalg.norm(patch)).clip(0, 255).astype(np.uint8).reshape(-1, *patch.shape)
    return ResidualExplanation(classes[residuals.argmin()], patch, pictures, residuals)


def atom_response(
    model: TissueModel, image: Any, atom: int, progress: Progress | None = None
) -> tuple[np.ndarray, float]:
    """How strongly an atom, counted as in `TissueModel.atom_images`, responds in each cell; and the cells' size."""
    image, rule = as_image(image), model.rule
    step, side, tissue = model.step_for(image), rule.cell_size(model.settings), ~model.find_glass(image)
    count = len(rule.atom_order) if isinstance(rule, PooledRule) else rule.dictionaries[..., 0].size
    if not 0 <= atom < count:
        raise HistolexError(f"The model has no atom {atom}; give a number from 0 to {count - 1}.")
    grid = np.zeros(tissue.shape, np.float32)

    def fill(tile: Window) -> None:
        grid[tile.slices] = _response(rule, atom, image, step, tile) * tissue[tile.slices]

    parallel_map(fill, [tile for tile in Window.whole(grid.shape).tiles(TILE) if tissue[tile.slices].any()], progress)
    return grid, side * step


def _response(rule: PooledRule | ResidualRule, atom: int, image: Image, step: float, tile: Window) -> np.ndarray:
    if isinstance(rule, ResidualRule):
        codes = rule.coder.codes(unit_vectors(rule.patches(image, step, tile).reshape(tile.area, -1)))
        return np.abs(codes[:, [atom]].toarray()).reshape(tile.shape)
    alone = [scale.only(index) for scale in rule.describer.scales for index in range(len(scale.atoms))]
    return response_roots([alone[rule.atom_order[atom]]], image, step, tile)[0].sum(axis=2)

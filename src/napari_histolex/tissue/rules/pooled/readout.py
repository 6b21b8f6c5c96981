"""The read-out from a cell's features to class scores: one strongly penalised logistic regression."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import minimize
from scipy.special import log_softmax

from ....base.folds import assign_folds
from ....base.parallel import parallel_map
from ....progress import Progress
from ....study import Window
from ...crops import TrainingSet
from ...features.context import SIGMAS, neighbourhood
from ...features.source import N_ALTERATIONS, FeatureSource
from .cells import CellSample
from .points import Teaching

_PENALTY, _AT_CELLS = 8.0, 100  # it falls with the fourth root of the labelled cells
_MAGNIFICATION, _STAINING = 0.03, 0.3  # how firmly the scores are kept from following those changes
_FOLDS = 3
_LEAST_SAY, _MOST_SAY, _PRIOR = 0.05, 12, 0.1
_UNITS_TO_CHOOSE, _CELLS_TO_CHOOSE = 4, 1000  # with fewer, held-out labels cannot tell views apart
_CURVATURE, _MOST_STEPS = 0.1, 40  # of the loss in the scores, roughly


@dataclass(frozen=True)
class Readout:
    weights: np.ndarray  # (sigmas, descriptor, classes)
    bias: np.ndarray

    @classmethod
    def fit(
        cls, sample: CellSample, data: TrainingSet, teaching: Teaching, source: FeatureSource, progress: Progress
    ) -> tuple[Readout, float]:
        """A read-out whose probabilities are calibrated on held-out cells, and the factor that this took."""
        folds, scored, n_units = _inner_folds(sample, data.patients[sample.example], data.copies[sample.example])
        held_out = np.unique(folds[scored.any(axis=1)])
        targets = np.stack([sample.targets * (folds != fold)[:, None] for fold in (-1, *held_out)], axis=1)
        strengths = np.where(np.arange(len(source.shifts)) < N_ALTERATIONS, _MAGNIFICATION, _STAINING)[:, None]
        shifts = np.pad(strengths * source.shifts, ((0, 0), (0, source.width - source.shifts.shape[1])))
        nuisances = np.tile(shifts, len(SIGMAS))
        penalty = _PENALTY * (_AT_CELLS / teaching.n_cells) ** 0.25 * 2 / targets.shape[2]

        def solve(emphasis: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            """Weights and biases, and each cell's scores by the fit that left it out."""
            scales = emphasis.ravel()[used := np.flatnonzero(emphasis)]
            features = sample.features.take(used, axis=1) * scales
            found, bias = logistic(features, targets, penalty, nuisances[:, used] * scales, progress)
            weights, scores = np.zeros((emphasis.size, bias.shape[1])), np.tensordot(features, found, 1) + bias
            weights[used] = found[:, 0] * scales[:, None]
            fit_of_cell = np.minimum(np.searchsorted(held_out, folds) + 1, len(held_out))
            return weights, bias[0], scores[np.arange(len(folds)), fit_of_cell]

        views = source.emphases[: None if n_units >= _UNITS_TO_CHOOSE and teaching.n_cells >= _CELLS_TO_CHOOSE else 1]
        weights, biases, scores = map(np.array, zip(*parallel_map(solve, views), strict=True))
        says = _says(scores, sample.areas * scored, n_units) if n_units else np.ones(1)
        weights, bias = (np.tensordot(says, each, 1).astype(np.float32) for each in (weights, biases))
        return cls(weights.reshape(len(SIGMAS), source.width, -1), bias), float(says.sum())

    def reduce(self, descriptors: np.ndarray) -> np.ndarray:
        """Each cell's part in the scores at each of `SIGMAS`. All is linear, so only these are needed as context."""
        flat = descriptors.reshape(-1, descriptors.shape[2]) @ np.hstack(list(self.weights))
        return flat.reshape(*descriptors.shape[:2], -1)

    def scores(self, parts: np.ndarray, tissue: np.ndarray, cells: Window) -> np.ndarray:
        by_sigma = zip(np.split(parts, len(SIGMAS), axis=2), SIGMAS, strict=True)
        return sum(neighbourhood(part, tissue, cells, sigma) for part, sigma in by_sigma) + self.bias


def logistic(
    features: np.ndarray, targets: np.ndarray, penalty: float, nuisances: np.ndarray, progress: Progress
) -> tuple[np.ndarray, np.ndarray]:
    """Weights (features, fits, classes) and biases of several regressions, which share each pass over the features.

    `targets[i, j, k]` is how much row `i` counts for class `k` in fit `j`. A fit minimises its mean cross-entropy plus
    `penalty / 2` times the squares of its weights and of its scores' changes along each row of `nuisances`.
    """
    targets = (targets / targets.sum(axis=(0, 2), keepdims=True)).astype(np.float32)
    masses, nuisances = targets.sum(axis=2, keepdims=True), nuisances.astype(np.float32)
    penalty = float(penalty)  # a NumPy double would widen every product
    mean = masses[:, 0, 0] @ features
    centred = features - mean
    # In coordinates that whiten the expected curvature, a dozen steps are enough.
    roots = np.vstack([centred * np.sqrt(_CURVATURE * masses[:, 0]), penalty**0.5 * nuisances])
    curvature = roots.T @ roots
    curvature[np.diag_indices(len(mean))] += penalty + 1e-5 * curvature.diagonal()
    factor, shape = cholesky(curvature.T, overwrite_a=True, check_finite=False), targets.shape[1:]

    def unpacked(point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = point.astype(np.float32).reshape(len(mean) + 1, -1)
        return solve_triangular(factor, rows[:-1], check_finite=False), rows[-1] / _CURVATURE**0.5

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        progress.check()
        weights, bias = unpacked(point)
        logs = log_softmax((centred @ weights + bias).reshape(targets.shape), axis=2)
        errors = (np.exp(logs) * masses - targets).reshape(len(targets), -1)
        pull = penalty * (weights + nuisances.T @ (nuisances @ weights))
        slope = solve_triangular(factor, (errors.T @ centred).T + pull, trans="T", check_finite=False)
        value = (weights * pull).sum(dtype=float) / 2 - (targets * logs).sum(dtype=float)
        return value, np.vstack([slope, errors.sum(axis=0) / _CURVATURE**0.5], dtype=float).ravel()

    start, options = np.zeros((len(mean) + 1) * targets[0].size), {"maxiter": _MOST_STEPS, "ftol": 1e-5}
    weights, bias = unpacked(minimize(loss, start, jac=True, method="L-BFGS-B", options=options).x)
    return weights.reshape(-1, *shape), (bias - mean @ weights).reshape(shape)


def _inner_folds(sample: CellSample, patients: np.ndarray, images: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
    """Each cell's fold, its classes that are still there without that fold, and how many units those come from.

    Patients are held out if that tests two classes, else images, else parts of images, which count as one unit.
    """
    members = sample.targets > 0
    for units in (patients, images, sample.region):
        folds = assign_folds(units, members, _FOLDS, np.random.default_rng(0))
        in_fold = np.eye(folds.max() + 1)[folds].T @ members
        scored = members & (in_fold.sum(axis=0) > in_fold)[folds]
        if scored.any(axis=0).sum() > 1:
            return folds, scored, 1 if units is sample.region else len(set(units[scored.any(axis=1)]))
    return np.zeros_like(folds), np.zeros_like(members), 0


def _says(scores: np.ndarray, areas: np.ndarray, n_units: int) -> np.ndarray:
    """The factors on each view's held-out scores with the least loss. Few units leave them near the first alone."""
    targets, usual = areas / areas.sum(), np.eye(len(scores))[0]

    def loss(says: np.ndarray) -> tuple[float, np.ndarray]:
        logs, total = log_softmax(np.tensordot(says, scores, 1), axis=1), says.sum()
        slope = np.tensordot(scores, np.exp(logs) * targets.sum(axis=1, keepdims=True) - targets)
        doubt = _PRIOR / n_units
        value = doubt * (np.log(total) ** 2 + says[1:] @ says[1:]) - (targets * logs).sum()
        return value, slope + 2 * doubt * (np.log(total) / total + says * (1 - usual))

    return minimize(
        loss, usual, jac=True, method="L-BFGS-B", bounds=[(_LEAST_SAY * each, _MOST_SAY) for each in usual]
    ).x

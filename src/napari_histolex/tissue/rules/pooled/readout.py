"""The linear read-out from a cell's features to calibrated class scores.

Class-balanced ridge regression is solved under several penalties, which favour all scales, the fine ones or the
coarse. Which carry over to new patients differs from study to study, so they are averaged by their accuracy on
held-out cells. The same held-out scores set the temperature. Where little is labelled, the read-out then labels the
tissue around the strokes and learns from that too.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import log_softmax, softmax

from ....base.folds import assign_folds
from ....base.parallel import parallel_map
from ....progress import Progress
from ...crops import TrainingSet
from ...features.context import SIGMAS
from ...features.source import FeatureSource
from .cells import FEW_CELLS, CellSample

_PENALTIES = (  # on each scale, finest first, and on colour
    (0.15, 0.15, 0.15, 0.15, 0.15),
    (2, 2, 2, 2, 2),
    (0.08, 0.08, 0.6, 5, 0.05),
    (1, 1, 8, 60, 0.6),
    (30, 30, 0.3, 0.3, 30),
    (500, 500, 500, 0.03, 500),
    (5000, 5000, 5000, 0.3, 5000),
)
_COARSEST_ONLY = np.array([by_block[0] > 100 for by_block in _PENALTIES])
_CELLS_FOR_SHAPES = 2000  # labelled cells at which those candidates get half their weight
# A few strokes carry over best by their mean colour and middle scales, so their penalty is heavy and spares those.
_STROKE_CELLS, _FEW_PENALTY = 120, 40 * np.outer((1.3, 1, 2), (2, 1, 1.5, 4, 0.08))  # by neighbourhood and block
_LEAST_SPREAD = 1e-3  # of the scores, so that rounding errors are never raised to a verdict
_SELF_ROUNDS, _SELF_SHARE, _SELF_PENALTY = 2, 0.8, 1 + _FEW_PENALTY / 10
_LEAST_GUESSES = 30  # cells; a class that is hardly found nearby is left to its strokes
_FOLDS = 4
_NOISE = 0.05  # of balanced accuracy on one held-out patient: with few, no candidate stands out
_SHARPNESS = np.geomspace(0.3, 12, 60)  # tried as the spread of the scores
_USUAL_SHARPNESS, _PRIOR = 1.2, 0.1


@dataclass(frozen=True)
class Readout:
    weights: np.ndarray  # (sigmas, descriptor, classes)
    bias: np.ndarray

    @classmethod
    def fit(cls, sample: CellSample, data: TrainingSet, source: FeatureSource, progress: Progress) -> Readout:
        classes, patients = sample.classes, data.patients[sample.example]
        n_classes = classes.max() + 1
        whole = data.whole[sample.example, classes]
        # A patient with many images, or an image with a large region, counts for more, but not in proportion.
        pair = np.unique(patients * n_classes + classes, return_inverse=True)[1]
        weights = _balanced(np.sqrt(np.where(whole, 1 / np.bincount(pair)[pair], sample.area)), classes)
        folds, scored, n_units = _inner_folds(sample, patients, data.copies[sample.example])
        rows = _with_ones(sample.features)

        def moments(fold: int) -> tuple[np.ndarray, np.ndarray]:
            return _moments(
                rows[folds == fold], np.eye(n_classes)[classes[folds == fold]] * weights[folds == fold, None]
            )

        grams, sides = map(np.array, zip(*parallel_map(moments, np.unique(folds), progress.part(0, 0.4)), strict=True))
        gram, n_cells = grams.sum(axis=0), sample.area.sum()
        for_few = _FEW_PENALTY * min(_STROKE_CELLS / n_cells, 1) ** 1.5
        penalties = [(for_few + by_block)[:, source.kinds].ravel() for by_block in _PENALTIES]
        priors = np.where(_COARSEST_ONLY, n_cells / (n_cells + _CELLS_FOR_SHAPES), 1)

        def solve(without: int | None) -> np.ndarray:
            kept = np.arange(len(grams)) != without
            return _ridge(grams[kept].sum(axis=0), sides[kept].sum(axis=0), penalties, _nuisances(source))

        def finished(solution: np.ndarray) -> Readout:
            solution = _self_trained(solution.astype(np.float32), sample, gram, sides.sum(axis=0), source)
            return cls(solution[:-1].reshape(len(SIGMAS), -1, n_classes), solution[-1])

        held_out = list(np.unique(folds[scored]))
        final, *inner = parallel_map(solve, [None, *held_out], progress.part(0.4, 1))
        spreads = _spread(final, gram)
        if not held_out:
            return finished(np.tensordot(_USUAL_SHARPNESS * priors / priors.sum() / spreads, final, 1))
        scores = np.empty((len(final), scored.sum(), n_classes), np.float32)
        for fold, solutions in zip(held_out, inner, strict=True):
            scores[:, folds[scored] == fold] = rows[scored & (folds == fold)] @ solutions
        truth = classes[scored]
        accuracies = (scores.argmax(axis=2) == truth) @ _balanced(weights[scored], truth)
        shares = softmax(accuracies / _NOISE * np.sqrt(min(n_units, 16)) + np.log(priors))
        # One scale alone is a narrow basis that a few patients cannot vouch for, so all the scales keep half its say.
        shares = (shares / (1 + _COARSEST_ONLY) + np.eye(len(shares))[0] * shares[_COARSEST_ONLY].sum() / 2) / spreads
        sharpness = _sharpness(np.tensordot(shares, scores, 1), truth, sample.area[scored], n_units)
        return finished(np.tensordot(shares * sharpness, final, 1))


def _self_trained(
    solution: np.ndarray, sample: CellSample, gram: np.ndarray, sides: np.ndarray, source: FeatureSource
) -> np.ndarray:
    """`solution`, moved towards one that has also learned the nearby tissue under the labels that it gives there.

    A few strokes show where the classes lie, but the tissue around them shows far better how each one varies. The
    scores keep their spread, and so their temperature.
    """
    rows, as_is = _with_ones(sample.nearby), _with_ones(sample.nearby_as_is)
    n_cells = sample.area.sum()
    if not len(rows) or (spread := (as_is @ solution).std()) < _LEAST_SPREAD:
        return solution
    say = max(1 - n_cells / FEW_CELLS, 0) * len(rows) / (len(rows) + n_cells)
    learned, penalty = solution, _SELF_PENALTY[:, source.kinds].ravel()
    for _ in range(_SELF_ROUNDS):
        scores = as_is @ learned
        shares = np.bincount(scores.argmax(axis=1), minlength=scores.shape[1]) / len(scores)
        # Doubt favours the commoner class, which slows the growth of a small lesion into its rim.
        rarity = np.log(shares + 0.003) / 2
        guesses = softmax(2 * scores / _spread(learned, gram) + rarity, axis=1) ** 2
        weights = guesses / (guesses.sum(axis=0) + _LEAST_GUESSES) / len(shares)
        more = _moments(rows, _SELF_SHARE / (1 - _SELF_SHARE) * weights)
        [learned] = _ridge(gram + more[0], sides + more[1], [penalty], _nuisances(source))
        learned *= spread / max((as_is @ learned).std(), _LEAST_SPREAD)
    return (say * learned + (1 - say) * solution).astype(np.float32)


def _spread(solutions: np.ndarray, gram: np.ndarray) -> np.ndarray:
    """The root mean square of each solution's scores on the labelled cells."""
    return np.sqrt((solutions * (gram @ solutions)).sum(axis=-2).mean(axis=-1).clip(min=_LEAST_SPREAD**2))


def _nuisances(source: FeatureSource) -> np.ndarray:
    """Changes of the features that should leave the scores alone: those of focus and magnification."""
    return np.tile(source.shifts, len(SIGMAS))


def _with_ones(features: np.ndarray) -> np.ndarray:
    return np.hstack([features, np.ones((len(features), 1), np.float32)])


def _moments(rows: np.ndarray, memberships: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The Gram matrix and the class sums of rows that count so much for each class."""
    weighted = rows * np.sqrt(memberships.sum(axis=1, keepdims=True), dtype=np.float32)
    return weighted.T @ weighted, rows.T @ memberships.astype(np.float32)


def _balanced(weights: np.ndarray, classes: np.ndarray) -> np.ndarray:
    weights = weights / np.bincount(classes, weights)[classes]
    return weights / weights.sum()


def _inner_folds(sample: CellSample, patients: np.ndarray, images: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
    """Each cell's fold, the cells whose class is still there without their fold, and how many units those come from.

    Patients are held out if that tests two classes, else images, else parts of images, which count as one unit.
    """
    members = np.eye(sample.classes.max() + 1)[sample.classes]
    for units in (patients, images, sample.region):
        folds = assign_folds(units, members, _FOLDS, np.random.default_rng(0))
        in_fold = np.eye(folds.max() + 1)[folds].T @ members
        scored = ~sample.restained & ((in_fold.sum(axis=0) - in_fold)[folds, sample.classes] > 0)
        if len(set(sample.classes[scored])) > 1:
            return folds, scored, 1 if units is sample.region else len(set(units[scored]))
    return np.zeros_like(folds), np.zeros_like(scored), 0


def _ridge(gram: np.ndarray, sides: np.ndarray, penalties: list[np.ndarray], nuisances: np.ndarray) -> np.ndarray:
    """For each penalty, weights whose last row is the bias, for scores that sum to zero over the classes.

    The squared change of the scores along each row of `nuisances` is penalised too.
    """
    # Centring takes the bias out. A fold's removal unbalances the classes, so the bias does not keep their priors.
    total, shares = gram[-1, -1], sides[-1] / gram[-1, -1]
    mean = gram[-1, :-1] / total
    covariance = gram[:-1, :-1] / total - np.outer(mean, mean) + nuisances.T @ nuisances
    class_means = sides[:-1] / sides[-1].clip(min=1e-12)
    present = shares > 0
    middle = class_means[:, present].mean(axis=1)
    targets = (class_means - middle[:, None]) * present / present.sum()
    solutions = []
    for penalty in penalties:
        system = covariance.copy()
        system[np.diag_indices(len(system))] += penalty + 1e-5 * system.diagonal()
        weights = cho_solve(cho_factor(system.T, overwrite_a=True, check_finite=False), targets, check_finite=False)
        solutions.append(np.vstack([weights, -middle @ weights - ~present]))
    return np.array(solutions, np.float32)


def _sharpness(scores: np.ndarray, truth: np.ndarray, area: np.ndarray, n_units: int) -> float:
    """The inverse temperature with the least held-out loss, drawn towards the usual one when few units tell."""
    losses = [-log_softmax(value * scores, axis=1)[np.arange(len(truth)), truth] @ area for value in _SHARPNESS]
    return float(
        _SHARPNESS[np.argmin(losses / area.sum() + _PRIOR / n_units * np.log(_SHARPNESS / _USUAL_SHARPNESS) ** 2)]
    )

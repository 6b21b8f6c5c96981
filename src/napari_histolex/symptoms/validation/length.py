"""Accuracy against the number of questions, and the length that it calls for."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import sposv

from ...base.folds import assign_folds
from ...base.parallel import parallel_map
from ...progress import Progress
from ..data import N_FOLDS
from ..selection.shortlist import Candidates
from .lssvm_grid import class_weights

TOLERANCE = 0.01  # of balanced accuracy
MOST_FITTED = 800  # rows, since the cost is their cube
REPEATED_UP_TO = 1000  # rows; with more, one split is steady enough
_GROWTH = 1.15


@dataclass(frozen=True)
class Shortlist:
    """All candidates by position in the table, best first, and how many of them are asked."""

    order: np.ndarray
    size: int
    folds: list[tuple[np.ndarray, np.ndarray]]  # the rows held out, and the order that the other rows gave

    @property
    def questions(self) -> list[int]:
        return self.order[: self.size].tolist()


def lengths_up_to(most: int) -> list[int]:
    """Every length to 14, then steps of about 15%."""
    lengths = [1]
    while lengths[-1] < most:
        lengths.append(min(max(int(lengths[-1] * _GROWTH), lengths[-1] + 1), most))
    return lengths


def predict_at_lengths(
    X: np.ndarray, classes: np.ndarray, new: np.ndarray, order: np.ndarray, lengths: list[int]
) -> np.ndarray:
    """The classes of `new` from the first questions of `order`, as (lengths, rows).

    Hundreds of these are needed, so the LSSVM is not tuned: for k questions, σ² is 4(k + 1) and γ is 1.
    """
    if len(X) > MOST_FITTED:  # the classes take turns, so that a small one stays whole
        shuffled = np.random.default_rng(0).permutation(len(X))
        turn = np.eye(classes.max() + 1)[classes[shuffled]].cumsum(axis=0)[np.arange(len(X)), classes[shuffled]]
        rows = shuffled[np.argsort(turn, kind="stable")[:MOST_FITTED]]
        X, classes = X[rows], classes[rows]
    n, scale = len(X), np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), np.inf)
    columns = ((np.vstack([X, new]) - X.mean(axis=0)) / scale).T[order].astype(np.float32)
    sides = np.c_[np.ones(n), 2 * np.eye(classes.max() + 1)[classes] - 1].astype(np.float32)
    ridge, found = 1 / class_weights(classes, balanced=True), []
    for length in lengths:
        asked = columns[:length]
        squares, ones = np.vecdot(asked.T, asked.T), np.ones(asked.shape[1], np.float32)
        left = np.vstack([2 * asked, -squares, -ones]) / np.float32(4 * len(asked) + 4)
        kernel = left.T @ np.vstack([asked, ones, squares])[:, :n]
        np.exp(kernel.clip(-30, 0, out=kernel), out=kernel)
        kernel[np.diag_indices(n)] += ridge
        solved = sposv(kernel[:n].T, sides, lower=True, overwrite_a=True)[1]
        bias = solved[:, 1:].sum(axis=0) / solved[:, 0].sum()
        found.append((kernel[n:] @ (solved[:, 1:] - solved[:, :1] * bias) + bias).argmax(axis=1))
    return np.array(found)


def choose_shortlist(
    X: np.ndarray,
    classes: np.ndarray,
    patients: np.ndarray,
    candidates: Candidates,
    size: int | None,
    seed: int,
    progress: Progress,
) -> Shortlist:
    """Order the questions and, unless `size` is given, take the fewest that score within a point of any longer list.

    That score is cross-validated, with the questions ordered anew in each fold. The longest list is all symptoms.
    """
    rng, members = np.random.default_rng([seed, 2]), np.eye(classes.max() + 1)[classes]
    splits = [assign_folds(patients, members, N_FOLDS, rng) for _ in range(1 + (len(X) <= REPEATED_UP_TO))]
    held_out = [split == fold for split in splits for fold in np.unique(split)]
    folds = parallel_map(lambda held: (held, candidates.order(X[~held], classes[~held])), held_out, progress)
    order = candidates.order(X, classes)
    if size is None:
        lengths = [length for length in lengths_up_to(len(order)) if length > len(candidates.kept)]
        lengths = [len(candidates.kept)] * bool(candidates.kept) + lengths
        weights = class_weights(classes, balanced=True) / (len(X) * len(splits))

        def score(fold: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
            held, its_order = fold
            said = predict_at_lengths(X[~held], classes[~held], X[held], its_order, lengths)
            return (said == classes[held]) @ weights[held]

        curve = np.sum(parallel_map(score, folds, progress), axis=0)
        size = min(lengths[int(np.argmax(curve >= curve.max() - TOLERANCE))], candidates.longest)
    return Shortlist(order, min(max(size, len(candidates.kept), 1), len(order)), folds)

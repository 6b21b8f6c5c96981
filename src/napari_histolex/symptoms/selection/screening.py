"""Arithmetic on a table's values: frequencies, filling, mixed features, and the patients that stand for each class."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import hypergeom

SIGNIFICANCE = 0.05


def frequencies(X: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """The share of each class's known values that are above zero, as (classes, symptoms). NaN where none is known."""
    members = np.eye(classes.max() + 1)[classes].T
    known = members @ ~np.isnan(X)
    return members @ (X > 0) / np.where(known > 0, known, np.nan)


def differ_by_class(X: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Whether each symptom is significantly more or less frequent in some class than in the rest.

    It is Fisher's exact test, corrected for the number of classes. It is not corrected for the number of symptoms,
    because a sign that is wrongly dropped is lost, and one that is wrongly kept is only looked at further.
    """
    members = np.eye(classes.max() + 1)[classes].T
    known, present = members @ ~np.isnan(X), members @ (X > 0)
    margins = known.sum(axis=0), present.sum(axis=0), known
    tails = np.minimum(hypergeom.sf(present - 1, *margins), hypergeom.cdf(present, *margins))
    return (2 * tails * (len(members) if len(members) > 2 else 1) < SIGNIFICANCE).any(axis=0)


def constant_columns(X: np.ndarray) -> np.ndarray:
    return ~(np.fmax.reduce(X, axis=0) > np.fmin.reduce(X, axis=0))


def column_means(X: np.ndarray) -> np.ndarray:
    """What a missing value is filled with. A median would nearly always say "absent"."""
    return np.nansum(X, axis=0) / np.maximum((~np.isnan(X)).sum(axis=0), 1)


def filled(X: np.ndarray, means: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(X), means, X)


def mix(values: np.ndarray, features: Sequence[Sequence[int]]) -> np.ndarray:
    """For each feature, the mean of its columns."""
    mixed = values[:, [columns[0] for columns in features]].astype(np.float64, copy=False)
    for index, columns in enumerate(features):
        if len(columns) > 1:
            mixed[:, index] = values[:, list(columns)].mean(axis=1)
    return mixed


def representatives(X: np.ndarray, classes: np.ndarray, sex: np.ndarray | None, per_class: int) -> np.ndarray:
    """The rows nearest each class's centre: equally many a class, and of each sex as far as the class has them.

    The smallest class limits the number, but not to under half of `per_class`.
    """
    per_class = min(per_class, max(int(np.bincount(classes).min()), per_class // 2))
    chosen = []
    for label in range(classes.max() + 1):
        rows = np.flatnonzero(classes == label)
        rows = rows[np.argsort(np.square(X[rows] - X[rows].mean(axis=0)).sum(axis=1), kind="stable")]
        turn = np.full(len(rows), len(rows))  # the sexes take turns; those of unknown sex come last
        if sex is not None:
            for value in set(sex[rows]) - {-1}:
                turn[sex[rows] == value] = np.arange((sex[rows] == value).sum())
        chosen.append(rows[np.argsort(turn, kind="stable")][:per_class])
    return np.sort(np.concatenate(chosen))

"""Balanced accuracy, and how far it can be trusted."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.1%} (95% interval {100 * self.low:.1f} to {self.high:.1%})"


def recalls(truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """The recall of each class that `truth` holds."""
    counts = np.bincount(truth)
    return np.bincount(truth, truth == predicted)[counts > 0] / counts[counts > 0]


def sampling_error(class_recalls: np.ndarray, cases: np.ndarray) -> float:
    """The standard error of balanced accuracy from each class's independent cases, never 0 on few of them."""
    shrunk = (class_recalls * cases + 1) / (cases + 2)
    return float(np.sqrt((shrunk * (1 - shrunk) / (cases + 2)).sum()) / len(cases))


def fold_interval(values: np.ndarray, n_folds: int, least_error: float = 0.0) -> Estimate:
    """The mean over folds, with Nadeau and Bengio's interval: folds share training patients, so they agree too well."""
    error = values.std(ddof=1) * np.sqrt(1 / len(values) + 1 / (n_folds - 1))
    half = max(stdtrit(len(values) - 1, 0.975) * error, 1.96 * least_error)
    return Estimate(float(values.mean()), float(values.mean() - half), float(values.mean() + half))


def as_share(estimate: Estimate) -> Estimate:
    return Estimate(estimate.value, max(estimate.low, 0), min(estimate.high, 1))


def resampled_interval(right: np.ndarray, cases: np.ndarray, n_draws: int = 4000) -> Estimate:
    """Balanced accuracy from each independent unit's right answers and cases, both (units, classes).

    Units are weighted at random (the Bayesian bootstrap), so no draw loses a class. A few units can agree by luck, so
    each end allows for one more unit, shared among the classes, that is all wrong or all right. For one class and one
    case a unit, that is Clopper and Pearson's interval.
    """
    rng = np.random.default_rng(0)
    weights = rng.exponential(size=(n_draws, len(cases)))
    hits, totals = weights @ right, weights @ cases
    unseen = rng.gamma(1 / cases.shape[1], size=totals.shape) * (cases**2).sum(axis=0) / cases.sum(axis=0)
    value = float((right.sum(axis=0) / cases.sum(axis=0)).mean())
    low = np.quantile((hits / (totals + unseen)).mean(axis=1), 0.025)
    high = np.quantile(((hits + unseen) / (totals + unseen)).mean(axis=1), 0.975)
    return as_share(Estimate(value, min(float(low), value), max(float(high), value)))

"""The selection methods that the paper compares with. Each ranks the columns, best first."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import pdist, squareform
from scipy.special import xlogy
from sklearn.linear_model import enet_path

_NEIGHBOURS = 10
_MOST_PATIENTS = 1500  # for ReliefF, which compares every pair
_LEVELS = 8  # for mutual information


@dataclass(frozen=True)
class Rankings:
    """How the rivals rank some `columns` of a table, for the paper's Figures S1 and S2."""

    columns: np.ndarray
    orders: dict[str, np.ndarray]  # positions in the table, best first
    relieff: np.ndarray  # a weight for each of the columns
    penalties: np.ndarray
    paths: np.ndarray  # (classes, columns, penalties)

    @classmethod
    def of(
        cls, X: np.ndarray, classes: np.ndarray, columns: np.ndarray, orders: dict[str, np.ndarray], seed: int
    ) -> Rankings:
        weights = relieff_weights(X, classes, np.random.default_rng(seed))
        return cls(columns, orders, weights, *elastic_net_paths(X, classes))


def relieff(X: np.ndarray, classes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return np.argsort(-relieff_weights(X, classes, rng), kind="stable")


def relieff_weights(X: np.ndarray, classes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Kononenko's ReliefF: a symptom gains by differing from near misses, and loses by differing from near hits."""
    rows = rng.permutation(len(X))[:_MOST_PATIENTS]
    X, classes = (X / np.ptp(X, axis=0).clip(min=1e-12))[rows].astype(np.float32), classes[rows]
    distances = squareform(pdist(X, "cityblock"))
    np.fill_diagonal(distances, np.inf)
    priors, weights = np.bincount(classes) / len(classes), np.zeros(X.shape[1])
    for label in np.unique(classes):
        members = np.flatnonzero(classes == label)
        count = max(min(_NEIGHBOURS, len(members) - 1), 1)
        nearest = members[np.argpartition(distances[:, members], count - 1, axis=1)[:, :count]]
        pull = np.where(classes == label, -1, priors[label] / (1 - priors[classes]).clip(min=1e-12))
        weights += sum(pull @ np.abs(X - X[neighbour]) for neighbour in nearest.T) / count
    return weights / len(X)


def mrmr(X: np.ndarray, classes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Peng's mRMR: next is the symptom with most information on the class, less its mean on those already taken."""
    levels = np.column_stack([_levels(column) for column in X.T])
    width = levels.max() + 1
    indicators = np.eye(width, dtype=np.float32)[levels].reshape(len(X), -1)
    with_class = np.eye(classes.max() + 1, dtype=np.float32)[classes].T @ indicators
    relevance, redundancy = _information(with_class, width), np.zeros(X.shape[1])
    joint, order = indicators.T @ indicators, list[int]()
    for _ in range(X.shape[1]):
        merit = relevance - redundancy / max(len(order), 1)
        merit[order] = -np.inf
        order.append(int(merit.argmax()))
        redundancy += _information(joint[order[-1] * width :][:width], width)
    return np.array(order)


def _levels(column: np.ndarray) -> np.ndarray:
    values, codes = np.unique(column, return_inverse=True)
    if len(values) <= _LEVELS:
        return codes
    return np.searchsorted(np.quantile(column, np.arange(1, _LEVELS) / _LEVELS), column)


def _information(counts: np.ndarray, width: int) -> np.ndarray:
    """Mutual information with each symptom, from one variable's counts against every symptom's levels."""
    joint = counts.reshape(len(counts), -1, width).astype(np.float64)
    joint /= joint.sum(axis=(0, 2), keepdims=True)
    own, other = joint.sum(axis=2), joint.sum(axis=0)
    return xlogy(joint, joint).sum(axis=(0, 2)) - xlogy(own, own).sum(axis=0) - xlogy(other, other).sum(axis=1)


def elastic_net(X: np.ndarray, classes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The order in which symptoms enter any class's elastic-net path."""
    alphas, paths = elastic_net_paths(X, classes)
    sizes = abs(paths).max(axis=0)
    entry = np.where(sizes.any(axis=1), (sizes > 0).argmax(axis=1), len(alphas))
    return np.lexsort((-sizes[np.arange(len(sizes)), entry.clip(max=len(alphas) - 1)], entry))


def elastic_net_paths(X: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The penalties, and the coefficients as (classes, symptoms, penalties), with both penalties weighted alike."""
    X = np.asfortranarray((X - X.mean(axis=0)) / X.std(axis=0).clip(min=1e-12))
    targets = np.eye(classes.max() + 1)[classes]
    targets = (targets - targets.mean(axis=0)) / targets.std(axis=0).clip(min=1e-12)
    gram, products = X.T @ X, targets.T @ X
    alphas = 2 * max(np.abs(products).max() / len(X), 1e-12) * np.geomspace(1, 1e-3, 60)
    options = {
        "l1_ratio": 0.5,
        "alphas": alphas,
        "precompute": gram,
        "check_input": False,
        "max_iter": 10_000,
        "tol": 1e-3,
    }
    paths = [
        enet_path(X, np.ascontiguousarray(y), Xy=xy, **options)[1] for y, xy in zip(targets.T, products, strict=True)
    ]
    return alphas, np.array(paths)


RIVALS: dict[str, Callable[[np.ndarray, np.ndarray, np.random.Generator], np.ndarray]] = {
    "ReliefF": relieff,
    "mRMR": mrmr,
    "Elastic Net": elastic_net,
}

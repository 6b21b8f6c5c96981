"""The labels as points, one in each square of the fine stage, and how much each point counts."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...crops import TrainingSet
from ...features.encoding import CELL
from ...features.squares import SQUARE

SQUARES = CELL // SQUARE  # along a cell
_LEAST_SPARSE_SHARE = 1 / 9  # of the commonest class's labels


class Points(NamedTuple):
    """The labelled squares of one crop."""

    rows: np.ndarray
    columns: np.ndarray
    classes: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True)
class Teaching:
    """All crops' points, whose weights sum to 1."""

    points: list[Points]
    n_cells: float  # the labelled area

    @classmethod
    def of(cls, data: TrainingSet) -> Teaching:
        """A stroke, or a patient's whole images, count by the root of their area, so that a correction is heard.

        Classes count by the root of their area too, which is the decision that gets their areas about right. Only
        dense masks say how rare a class is, so otherwise none counts for under a third of another.
        """
        n_classes, density = len(data.class_names), data.density
        places = [np.nonzero(crop.points) for crop in data.crops]
        classes = [crop.points[at].astype(np.intp) - 1 for crop, at in zip(data.crops, places, strict=True)]
        counts = np.array([np.bincount(own, minlength=n_classes) for own in classes])
        examples = [crop.example for crop in data.crops]
        whole, patients = data.whole[examples], data.patients[examples]
        by_patient = np.zeros((patients.max() + 1, n_classes))
        np.add.at(by_patient, patients, counts * whole)
        weights = []
        for index, (crop, at, own) in enumerate(zip(data.crops, places, classes, strict=True)):
            pieces = crop.pieces[at]
            weights.append((np.bincount(pieces).clip(min=1) ** ((density - 1) / 2))[pieces])
            for label in np.flatnonzero(whole[index] & (counts[index] > 0)):
                weights[-1][own == label] = by_patient[patients[index], label] ** -0.5
        areas = counts.sum(axis=0)
        drawn = (counts * ~whole).sum() / areas.sum()
        shares = (areas / areas.max()).clip(min=(1 - density) * _LEAST_SPARSE_SHARE) ** (drawn / 2)
        totals = sum(np.bincount(own, each, n_classes) for own, each in zip(classes, weights, strict=True))
        factors = shares / shares.sum() / totals
        points = [
            Points(at[0], at[1], own, each * factors[own])
            for at, own, each in zip(places, classes, weights, strict=True)
        ]
        return cls(points, areas.sum() / SQUARES**2)


def draw_by_weight(weights: np.ndarray, most: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Up to `most` indices, the heavier the likelier, and how many each stands for."""
    chances = np.ones(len(weights)) if len(weights) <= most else np.minimum(most * weights / weights.sum(), 1)
    drawn = np.flatnonzero(np.diff(np.floor(np.r_[0, np.cumsum(chances)] + rng.random())))
    return drawn, 1 / chances[drawn]

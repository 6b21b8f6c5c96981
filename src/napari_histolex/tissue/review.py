"""Choosing the places that are most worth a look."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import shapely
from scipy import ndimage
from skimage.measure import block_reduce

from ..study import Region, Window, rasterize
from .prediction import FIELD, Prediction

REASONS = ("uncertain", "unchecked", "unfamiliar", "at odds with your label")
SIDE = 4  # cells of a prediction along a place
_AT_ODDS = 3
_LEAST_FILLED = 0.85
_DOUBTFUL, _DISAGREEING = 0.5, 0.3  # gaps between two probabilities
_ANSWER_NOISE = 0.1  # the variance of an answer, where that of the appearance is 1
_APART = 3.0  # places, within which a chosen one discourages the next
_ODDS_EVERY = 10  # places, one of which is given to a label that the model contradicts
_MOST_AN_IMAGE = 2000  # places of each kind, labelled and not, that are weighed


@dataclass(frozen=True)
class Place:
    """A square that is worth a look, from `review_queue`.

    Attributes
    ----------
    case, geometry
        The index of its image, and the square in that image's pixels.
    reason, predicted, probability
        Why it was chosen, the model's class there, and that class's probability.

    Examples
    --------
    >>> prediction = Prediction(np.full((4, 4, 2), [0.6, 0.4]), ["a", "b"], ["red", "blue"], 10, (40, 40))
    >>> [(place.reason, place.predicted) for place in review_queue([(prediction, [])])]
    [('uncertain', 'a')]
    """

    case: int
    geometry: shapely.Polygon
    reason: str
    predicted: str
    probability: float


class _Places(NamedTuple):
    row: np.ndarray
    column: np.ndarray
    predicted: np.ndarray
    probability: np.ndarray
    reason: np.ndarray
    doubt: np.ndarray
    appeal: np.ndarray  # 0 where there is nothing to ask; by how much the model disagrees, where at odds
    labelled: np.ndarray
    appearance: np.ndarray


def review_queue(cases: Sequence[tuple[Prediction, Sequence[Region]]], n: int = 30) -> list[Place]:
    """The places that are most worth a look, best first.

    Each place is the one whose answer would most lower a linear model's variance over the doubtful tissue, given what
    is labelled or queued already. That finds tissue which is common, doubtful and unlike the labels. The most doubtful
    places alone lie on borders, and teach less than random ones.

    Parameters
    ----------
    cases
        For each image, its prediction by one model and the regions that are drawn on it.
    n
        The most places to give.

    Examples
    --------
    >>> prediction = Prediction(np.full((4, 4, 2), [0.6, 0.4]), ["a", "b"], ["red", "blue"], 10, (40, 40))
    >>> review_queue([(prediction, [])])[0].geometry.bounds
    (0.0, 0.0, 40.0, 40.0)
    """
    found = [_places(prediction, regions) for prediction, regions in cases]
    case = np.repeat(np.arange(len(found)), [len(of_image.row) for of_image in found])
    if not len(case):
        return []
    places = _Places(*map(np.concatenate, zip(*found, strict=True)))
    design, appeal, at_odds = _Design(places), places.appeal.copy(), places.reason == _AT_ODDS
    queue: list[Place] = []
    while len(queue) < n and appeal.any():
        odds_due = len(queue) % _ODDS_EVERY == 2 or not appeal[~at_odds].any()
        best = (appeal * (at_odds if odds_due and appeal[at_odds].any() else design.gains() * ~at_odds)).argmax()
        design.answer(best)
        prediction, beside, row, column = (
            cases[case[best]][0],
            case == case[best],
            places.row[best],
            places.column[best],
        )
        top, left, bottom, right = np.array([row, column, row + 1, column + 1]) * SIDE * prediction.cell_size
        square = shapely.box(left, top, min(right, prediction.image_shape[1]), min(bottom, prediction.image_shape[0]))
        reason, predicted = REASONS[places.reason[best]], prediction.classes[places.predicted[best]]
        queue.append(Place(int(case[best]), square, reason, predicted, float(places.probability[best])))
        distance = np.hypot(places.row[beside] - row, places.column[beside] - column)
        appeal[beside] *= (distance > 1.5) * np.minimum(distance / _APART, 1)
    return queue


class _Design:
    """The posterior of a Bayesian linear model on the places' traits, which no answer's value would change."""

    def __init__(self, places: _Places) -> None:
        centred = places.appearance - places.appearance.mean(axis=0)
        kinds = np.hstack([np.eye(values.max() + 1)[values] for values in (places.predicted, places.reason)])
        self._traits = np.hstack([centred / max(np.linalg.norm(centred) / len(centred) ** 0.5, 1e-9), 0.15 * kinds])
        stakes = places.doubt / np.bincount(places.predicted)[places.predicted]  # each class counts alike
        self._stakes = self._traits.T * stakes @ self._traits
        known = self._traits[places.labelled]
        self._covariance = np.linalg.inv(np.eye(known.shape[1]) + known.T @ known / (2 * _ANSWER_NOISE))

    def gains(self) -> np.ndarray:
        moves = self._traits @ self._covariance
        return (moves @ self._stakes * moves).sum(axis=1) / (_ANSWER_NOISE + (moves * self._traits).sum(axis=1))

    def answer(self, index: int) -> None:
        move = self._covariance @ self._traits[index]
        self._covariance -= np.outer(move, move) / (_ANSWER_NOISE + move @ self._traits[index])


def _places(prediction: Prediction, regions: Sequence[Region]) -> _Places:
    sums = block_reduce(prediction.probabilities, (SIDE, SIDE, 1))
    # The fine map knows what is empty, and which places hold one class and so have one right answer.
    fine = prediction.cleaned.sample(Window.whole(sums.shape).times(SIDE), prediction.cell_size, roughly=True)
    by_place = fine.reshape(len(sums), SIDE, -1, SIDE).swapaxes(1, 2).reshape(*sums.shape[:2], -1)
    tissue = sums.sum(axis=2) / SIDE**2
    solid = (tissue > 0.9) & (np.count_nonzero(by_place, axis=2) >= _LEAST_FILLED * SIDE**2)
    labelled, disagreement = _against_labels(prediction, regions)
    at_odds, rng = disagreement > _DISAGREEING, np.random.default_rng(0)
    kinds = (at_odds, labelled & ~at_odds, ~labelled)
    picks = [rng.permutation(np.flatnonzero(kind & solid))[:_MOST_AN_IMAGE] for kind in kinds]
    at = np.unravel_index(np.sort(np.concatenate(picks)), tissue.shape)

    second, first = np.sort(sums[at] / sums[at].sum(axis=1, keepdims=True), axis=1)[:, -2:].T
    unfamiliar = np.zeros(len(first), bool)
    if prediction.novelty is not None:
        unfamiliar = block_reduce(prediction.novelty, SIDE)[at] > tissue[at] * SIDE**2
    reason = np.select([at_odds[at], unfamiliar, first - second < _DOUBTFUL], [_AT_ODDS, 2, 0], 1)

    classes = sums.argmax(axis=2)
    pure = (by_place[at] == classes[at][:, None] + 1).sum(axis=1) / np.count_nonzero(by_place[at], axis=1)
    doubt = 1.01 - (first - second)
    appeal = (pure * doubt) ** 2 * (1 + unfamiliar) * ~ndimage.binary_dilation(labelled)[at]
    appearance = np.zeros((len(first), 0))
    if prediction.appearance is not None:
        fields = ndimage.gaussian_filter(prediction.appearance.astype(np.float32), 0.4, axes=(0, 1))
        appearance = fields[tuple(index * SIDE // (FIELD * prediction.subdivision) for index in at)]
    appeal = np.where(at_odds[at], disagreement[at], appeal)
    return _Places(at[0], at[1], classes[at], first, reason, doubt, appeal, labelled[at], appearance)


def _against_labels(prediction: Prediction, regions: Sequence[Region]) -> tuple[np.ndarray, np.ndarray]:
    """Which places hold labels, and by how much the model prefers another class in those that hold enough."""
    names = list(dict.fromkeys([*prediction.classes, *(region.class_name for region in regions)]))
    drawn = rasterize(regions, names, prediction.labels.shape, step=prediction.cell_size)
    known = (drawn > 0) & (drawn <= len(prediction.classes))
    own = np.take_along_axis(prediction.probabilities, np.where(known, drawn - 1, 0)[..., None], axis=2)[..., 0]
    count = block_reduce(drawn > 0, SIDE)
    against = block_reduce((prediction.confidence - own) * known, SIDE) / count.clip(min=1)
    return count > 0, against * (count >= SIDE)

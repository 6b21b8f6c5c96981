"""Comparing predictions with labels. Nothing here trains or predicts, so any predictor can be scored."""

from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...base.errors import HistolexError
from ...base.names import name_key
from ...base.scores import Estimate
from ...study import Example, TissueClass
from ..folds import HeldOut, patient_key
from ..measure.spans import tally
from ..prediction import Prediction
from ..settings import Settings
from .scores import Per, Scores
from .truth import labelled_cells

_WORST_KEPT = 8
_DENSE = 0.5  # of an image's tissue; sparser labels say nothing about its shares


@dataclass(frozen=True)
class Outcome:
    """How one image fared. `accuracy` is the share of its scored pixels that are right, or 0 or 1 for its label."""

    image: str
    patient: str | None
    label: str | None
    predicted: str | None
    accuracy: float
    true_class_probability: float
    unfamiliar: bool


class Evaluation:
    """Scores per image for whole-image labels, and per pixel for regions and masks.

    Pixels are scored on the map as it is measured, but with every class and with nothing that the user painted.

    Parameters
    ----------
    classes, held_out
        All classes of the labels and the predictions, and what was kept apart from training.

    Attributes
    ----------
    held_out
        What was kept apart from training, which is also the unit that the interval resamples.
    method, notes
        In words: how the predictions were made, and what limits the result.
    unknown
        For each class that a model lacked, the images whose labels of it were therefore not scored.
    worst
        The few images with the most errors, worst first.

    Examples
    --------
    >>> from napari_histolex.study import Mask, as_image
    >>> prediction = Prediction(np.float32([[[1, 0], [0, 1]]]), ["a", "b"], ["red", "blue"], 10, (10, 20))
    >>> example = Example(as_image(np.zeros((10, 20))), Mask(prediction.to_mask(), {1: "a", 2: "b"}))
    >>> classes = [TissueClass("a", "#ff0000"), TissueClass("b", "#0000ff")]
    >>> Evaluation.from_predictions([(example, prediction)], classes).scores.mean_dice
    1.0
    """

    def __init__(self, classes: Iterable[TissueClass], held_out: HeldOut = "patient") -> None:
        distinct: dict[str, TissueClass] = {}
        for item in classes:
            distinct.setdefault(name_key(item.name), item)
        self.classes, self.colors = [c.name for c in distinct.values()], [c.color for c in distinct.values()]
        self._indices = {key: index for index, key in enumerate(distinct)}
        self.held_out, self.method = held_out, "The predictions were made elsewhere."
        self.settings: Settings | None = None
        self.notes: list[str] = []
        self.unknown: Counter[str] = Counter()
        self.outcomes: list[Outcome] = []
        self.worst: list[tuple[Outcome, Example, Prediction]] = []
        self.scores_per = {"image": Scores(self.classes, "image"), "pixel": Scores(self.classes, "pixel")}
        self._kinds: Counter[Per] = Counter()

    @classmethod
    def from_predictions(
        cls,
        pairs: Iterable[tuple[Example, Prediction]],
        classes: Iterable[TissueClass],
        held_out: HeldOut = "patient",
    ) -> Evaluation:
        """Score any predictor.

        Parameters
        ----------
        pairs
            Each example with its prediction. It may be a generator.
        classes, held_out
            All classes of the labels and the predictions, and what was kept apart from training.
        """
        evaluation = cls(classes, held_out)
        for example, prediction in pairs:
            evaluation.add(example, prediction)
        if not evaluation.outcomes:
            raise HistolexError("No label is of a class that the predictions have; check the classes' names.")
        return evaluation

    def __repr__(self) -> str:
        return f"<Evaluation, balanced accuracy {self.balanced_accuracy if self.outcomes else 'unknown'}>"

    @property
    def all_scores(self) -> list[Scores]:
        """Each kind of score that there is, starting with the kind of label that most images have."""
        found = [scores for scores in self.scores_per.values() if scores.n_units]
        return sorted(found, key=lambda scores: -self._kinds[scores.per])

    @property
    def scores(self) -> Scores:
        return self.all_scores[0]

    @property
    def balanced_accuracy(self) -> Estimate:
        return self.scores.balanced_accuracy

    @property
    def calibration_error(self) -> float:
        return self.scores.calibration_error

    @property
    def unscored(self) -> list[str]:
        """The classes that no score covers."""
        cases = sum(scores.cases for scores in self.scores_per.values())
        return [self.classes[index] for index in np.flatnonzero(cases == 0)]

    @property
    def unfamiliar(self) -> list[str]:
        """The names of the images that were flagged."""
        return list(dict.fromkeys(outcome.image for outcome in self.outcomes if outcome.unfamiliar))

    def image_table(self) -> pd.DataFrame:
        """A row for each scored image, worst first."""
        return pd.DataFrame(sorted(self.outcomes, key=_badness)).rename(columns=lambda name: name.replace("_", " "))

    def indices(self, names: Iterable[str]) -> np.ndarray:
        """Where these classes are in `classes`, however they are spelt."""
        try:
            return np.array([self._indices[name_key(name)] for name in names], np.intp)
        except KeyError as error:
            raise HistolexError(f"The class {error} is not among those being scored; add it to them.") from None

    def add(self, example: Example, prediction: Prediction) -> None:
        """Score one image. Labels of a class that the prediction lacks are counted in `unknown` instead."""
        if tuple(prediction.image_shape) != example.image.shape[:2]:
            raise HistolexError(f"{example.image.title} and its prediction differ in size; pair each with its own.")
        known, labelled = self.indices(prediction.classes), self.indices(example.class_names)
        self.unknown.update({self.classes[index] for index in np.setdiff1d(labelled, known)})
        unit: Hashable = (self.held_out == "patient" and patient_key(example)) or len(self.outcomes)
        label, whole = example.image_label, example.labels.whole
        # A labelled pixel beside an Ignore region may share its cell, so pixels are scored on every cell.
        everywhere, prediction = prediction, prediction.without(example.labels)
        name, result = example.image.name or f"number {len(self.outcomes) + 1}", None
        if label and self._indices.get(name_key(label), -1) in known:
            called = self.indices([prediction.likeliest]) if prediction.likeliest else np.array([len(self.classes)])
            mean = prediction.mean_probabilities[None]
            result = self._count("image", unit, self.indices([label]), called, mean, known, np.ones(1))
        if not whole:
            classes, mapped, cells, pixels = labelled_cells(example, everywhere)
            if (kept := np.isin(labelled[classes], known)).any():
                place = np.unravel_index(cells[kept], prediction.labels.shape)
                called = np.r_[len(self.classes), known][mapped[kept]]
                truth = labelled[classes[kept]]
                result = self._count("pixel", unit, truth, called, everywhere.probabilities[place], known, pixels[kept])
                if result[0].sum() >= _DENSE * tally(prediction.cleaned, len(known))[0].sum():
                    self.scores_per["pixel"].add_shares(name, result[0], known)
        if result is None:
            return
        self._kinds["image" if whole else "pixel"] += 1
        confusion, belief = result
        accuracy = float(confusion.trace() / confusion.sum())
        outcome = Outcome(name, example.patient, label, prediction.likeliest, accuracy, belief, prediction.unfamiliar)
        self.outcomes.append(outcome)
        if outcome.accuracy < 1:
            ranked = sorted([*self.worst, (outcome, example, prediction)], key=lambda entry: _badness(entry[0]))
            self.worst = ranked[:_WORST_KEPT]

    def _count(
        self,
        per: Per,
        unit: Hashable,
        truth: np.ndarray,
        called: np.ndarray,
        probabilities: np.ndarray,
        known: np.ndarray,
        weights: np.ndarray,
    ) -> tuple[np.ndarray, float]:
        """Add cases with probabilities for the classes `known`; give their confusion and true class's probability."""
        spread = np.zeros((len(truth), len(self.classes)))
        spread[:, known] = probabilities
        confusion = self.scores_per[per].add(unit, truth, called, spread, weights)
        belief = np.average(spread[np.arange(len(truth)), truth], weights=weights)
        return confusion, float(belief)


def _badness(outcome: Outcome) -> tuple[float, float]:
    return outcome.accuracy, outcome.true_class_probability

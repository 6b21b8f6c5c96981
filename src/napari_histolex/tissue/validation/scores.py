"""The statistics of one kind of case, images or pixels, from running totals whose size does not grow with the cases."""

from collections.abc import Hashable, Sequence
from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import logit

from ...base.scores import Estimate, resampled_interval

Per = Literal["image", "pixel"]
UNCLASSIFIED = "(unclassified)"
CALIBRATION_BINS = 15
# ROC's thresholds are even in log-odds, because a good model's probabilities crowd at 0 and 1.
_ROC_BINS, _MOST_LOG_ODDS = 4096, 17.0


class Scores:
    """The figures of an `Evaluation`. A class without cases has NaN for its own, and no part in the means.

    Parameters
    ----------
    classes, per
        The classes, which arrays by class follow, and whether a case is an "image" or a "pixel".

    Examples
    --------
    >>> scores = Scores(["a", "b"], "image")
    >>> _ = scores.add("P1", np.array([0, 1]), np.array([0, 0]), np.array([[0.9, 0.1], [0.6, 0.4]]), np.ones(2))
    >>> scores.class_table()["recall"].tolist(), scores.share_table().empty
    ([1.0, 0.0], True)
    """

    def __init__(self, classes: Sequence[str], per: Per) -> None:
        self.classes, self.per = list(classes), per
        self._units: dict[Hashable, np.ndarray] = {}
        self._histograms = np.zeros((len(classes), 2, _ROC_BINS))  # class, other or own cases, probability
        self._bins = np.zeros((3, CALIBRATION_BINS))  # cases, summed confidence and right answers
        self._shares: list[tuple[str, str, float, float]] = []

    def add(
        self, unit: Hashable, truth: np.ndarray, called: np.ndarray, probabilities: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        """Count cases of one independent unit, and give their confusion. `called` is `len(classes)` for no class."""
        n = len(self.classes)
        confusion = np.bincount(truth * (n + 1) + called, weights, n * (n + 1)).reshape(n, n + 1)
        self._units[unit] = self._units.get(unit, 0) + confusion
        for index, histogram in enumerate(self._histograms):
            odds = logit(probabilities[:, index].clip(0, 1)).clip(-_MOST_LOG_ODDS, _MOST_LOG_ODDS)
            levels = np.rint((odds / _MOST_LOG_ODDS + 1) / 2 * (_ROC_BINS - 1)).astype(int)
            histogram += np.bincount((truth == index) * _ROC_BINS + levels, weights, histogram.size).reshape(2, -1)
        if self.per == "pixel":  # probabilities belong to cells, and the map may differ from them within a cell
            called = np.where(probabilities.any(axis=1), probabilities.argmax(axis=1), n)
        confidence = np.where(called < n, probabilities[np.arange(len(called)), called % n], 0)
        bins = np.minimum((confidence * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
        self._bins += [np.bincount(bins, weights * each, CALIBRATION_BINS) for each in (1, confidence, truth == called)]
        return confusion

    def add_shares(self, image: str, confusion: np.ndarray, classes: np.ndarray) -> None:
        """Note the true and measured shares of these classes in a densely labelled image, from its confusion."""
        true, measured = (
            areas / max(areas.sum(), 1) for areas in (confusion.sum(axis=1), confusion[:, :-1].sum(axis=0))
        )
        self._shares += [(image, self.classes[index], true[index], measured[index]) for index in sorted(classes)]

    @property
    def n_units(self) -> int:
        return len(self._units)

    @property
    def confusion(self) -> np.ndarray:
        """Cases by true class (rows) and predicted class. A last column counts those left unclassified."""
        return self._by_unit.sum(axis=0)

    @property
    def cases(self) -> np.ndarray:
        return self.confusion.sum(axis=1)

    @property
    def units(self) -> np.ndarray:
        """How many independent units hold each class."""
        return self._by_unit.any(axis=2).sum(axis=0)

    @property
    def confusion_shares(self) -> np.ndarray:
        return _ratio(self.confusion, self.cases[:, None])

    @property
    def recall(self) -> np.ndarray:
        return self.confusion_shares.diagonal()

    @property
    def precision(self) -> np.ndarray:
        return _ratio(self.confusion.diagonal(), self._called * (self.cases > 0))

    @property
    def dice(self) -> np.ndarray:
        return _ratio(2 * self.confusion.diagonal(), (self.cases + self._called) * (self.cases > 0))

    @property
    def mean_dice(self) -> float:
        return float(np.nanmean(self.dice))

    @property
    def area_error(self) -> np.ndarray:
        """How much larger each class's area is in the map than in the labels, as a share of the latter."""
        return _ratio(self._called, self.cases) - 1

    def share_table(self) -> pd.DataFrame:
        """Each class's true and measured share of each image that is densely labelled."""
        return pd.DataFrame(self._shares, columns=["image", "class", "true share", "measured share"])

    @property
    def share_error(self) -> np.ndarray:
        """The mean distance between each class's measured and true share, over the densely labelled images."""
        table = self.share_table()
        gaps = (table["measured share"] - table["true share"]).abs().astype(float)
        return np.where(self.cases > 0, gaps.groupby(table["class"]).mean().reindex(self.classes), np.nan)

    @property
    def balanced_accuracy(self) -> Estimate:
        """The mean recall, with an interval from resampling the units."""
        scored, by_unit = self.cases > 0, self._by_unit
        return resampled_interval(by_unit.diagonal(axis1=1, axis2=2)[:, scored], by_unit.sum(axis=2)[:, scored])

    def roc(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        """False and true positive rates of one class against the rest, as the threshold falls."""
        histogram = self._histograms[index]
        passed = np.pad(histogram[:, histogram.any(axis=0)][:, ::-1], ((0, 0), (1, 0))).cumsum(axis=1)
        false, true = _ratio(passed, passed[:, -1:])
        return false, true

    @property
    def auc(self) -> np.ndarray:
        return np.array([np.trapezoid(*self.roc(index)[::-1]) for index in range(len(self.classes))])

    @property
    def calibration_error(self) -> float:
        """The gap between the confidence in the predicted class and its accuracy, averaged over equal bins."""
        cases, confidence, right = self._bins
        return float(np.abs(confidence - right).sum() / cases.sum())

    def reliability(self) -> pd.DataFrame:
        """The mean confidence, accuracy and share of the cases in each bin that has any."""
        cases, confidence, right = self._bins[:, self._bins[0] > 0]
        return pd.DataFrame({"confidence": confidence / cases, "accuracy": right / cases, "share": cases / cases.sum()})

    def class_table(self) -> pd.DataFrame:
        """A row for each class, with its recall, precision and AUC and, for pixels, its Dice and errors of area."""
        figures = {"recall": self.recall, "precision": self.precision, "AUC": self.auc}
        figures |= {"Dice": self.dice, "area error": self.area_error} if self.per == "pixel" else {}
        figures |= {"share error": self.share_error} if self._shares else {}
        return pd.DataFrame({"class": self.classes, f"{self.per}s": self.cases.astype(np.int64), **figures})

    @property
    def _by_unit(self) -> np.ndarray:
        return np.reshape(list(self._units.values()), (-1, len(self.classes), len(self.classes) + 1))

    @property
    def _called(self) -> np.ndarray:
        return self.confusion[:, :-1].sum(axis=0)


def confusion_table(classes: Sequence[str], values: np.ndarray) -> pd.DataFrame:
    table = pd.DataFrame(values, columns=[*classes, UNCLASSIFIED])
    table.insert(0, "true class", list(classes), allow_duplicates=True)
    return table


def _ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return part / np.where(whole > 0, whole, np.nan)

"""Sensitivity, specificity, predictive values, AUC and calibration, with intervals that count patients and not rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import betaincinv, logit

from ...base.scores import Estimate, as_share, recalls, sampling_error
from .regression import logistic_term

_BINS = 5
_UNKNOWN = Estimate(np.nan, np.nan, np.nan)


@dataclass(frozen=True, eq=False)
class Predictions:
    """What a model said of rows that it had not seen. Repeated cross-validation has each row `n_repeats` times."""

    truth: np.ndarray
    predicted: np.ndarray
    scores: np.ndarray  # (rows, classes); probabilities, if the model gives them
    patients: np.ndarray
    folds: np.ndarray | None = None  # scores are compared only within a fold, since each has its own model
    n_repeats: int = 1

    @classmethod
    def joined(cls, parts: Sequence[Predictions], n_repeats: int) -> Predictions:
        columns = zip(*((part.truth, part.predicted, part.scores, part.patients) for part in parts), strict=True)
        truth, predicted, scores, patients = map(np.concatenate, columns)
        folds = np.repeat(np.arange(len(parts)), [len(part.truth) for part in parts])
        return cls(truth, predicted, scores, patients, folds, n_repeats)

    @cached_property
    def error(self) -> float:
        """The standard error of the balanced accuracy."""
        cases = [self._effective_patients(self.truth == label) for label in np.unique(self.truth)]
        return sampling_error(recalls(self.truth, self.predicted), np.array(cases))

    @property
    def balanced_accuracy(self) -> Estimate:
        value, half = float(recalls(self.truth, self.predicted).mean()), 1.96 * self.error
        return as_share(Estimate(value, value - half, value + half))

    @property
    def confusion(self) -> np.ndarray:
        """Rows by true and predicted class, as the mean over the repeats."""
        counts = np.zeros((self.scores.shape[1],) * 2)
        np.add.at(counts, (self.truth, self.predicted), 1 / self.n_repeats)
        return counts

    def measures(self, label: int) -> dict[str, Estimate]:
        """For one class against the rest."""
        has, said = self.truth == label, self.predicted == label
        return {
            "sensitivity": self._share(said, has),
            "specificity": self._share(~said, ~has),
            "positive predictive value": self._share(has, said),
            "negative predictive value": self._share(~has, ~said),
            "AUC": self._auc(has, self.scores[:, label]),
        }

    def roc(self, label: int) -> tuple[np.ndarray, np.ndarray]:
        """The false and true positive rates of the curve whose area is the AUC."""
        has = self.truth == label
        places, pairs = self._placements(has, self.scores[:, label])
        rates, counted = np.linspace(0, 1, 201), has & (pairs > 0)
        return rates, (1 - places[counted] <= rates[:, None]) @ pairs[counted] / max(pairs[counted].sum(), 1)

    def calibration(self, label: int) -> list[tuple[float, float, Estimate]]:
        """In fifths by the class's probability: the rows, their mean probability and the share that have the class."""
        risk = self.scores[:, label]
        bins = np.searchsorted(np.quantile(risk, np.arange(1, _BINS) / _BINS), risk)
        parts = (bins == number for number in np.unique(bins))
        return [(at.sum() / self.n_repeats, risk[at].mean(), self._share(self.truth == label, at)) for at in parts]

    def calibration_summary(self, label: int) -> dict[str, Estimate]:
        """The slope is 1 and the intercept 0 for true probabilities. The Brier score is their mean squared error."""
        has, risk = self.truth == label, self.scores[:, label]
        odds, ones = logit(risk.clip(1e-6, 1 - 1e-6)), np.ones((len(has), 1))
        errors = np.square(risk - has)
        by_patient = np.bincount(pd.factorize(self.patients)[0], errors - errors.mean())
        return {
            "calibration slope": logistic_term(has, np.c_[odds, ones], self.patients)[0],
            "calibration intercept": logistic_term(has, ones, self.patients, offset=odds)[0],
            "Brier score": _with_variance(errors.mean(), by_patient @ by_patient / len(has) ** 2, len(by_patient)),
        }

    def _effective_patients(self, rows: np.ndarray) -> float:
        """Kish's number: as if all of a patient's rows were right or wrong together."""
        counts = np.unique(self.patients[rows], return_counts=True)[1]
        return float(np.minimum(counts.sum() ** 2 / (counts @ counts), counts.sum() / self.n_repeats))

    def _share(self, hits: np.ndarray, among: np.ndarray) -> Estimate:
        return _exact(hits[among].mean(), self._effective_patients(among)) if among.any() else _UNKNOWN

    def _placements(self, has: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each row, the share of its pairs with the other side that are in the right order, and their number."""
        folds = np.zeros(len(has)) if self.folds is None else self.folds
        ranked = pd.Series(scores.round(9))  # rounding errors must not break ties
        below = (ranked.groupby(folds).rank() - ranked.groupby([folds, has]).rank()).to_numpy()
        pairs = (ranked.groupby(folds).transform("size") - ranked.groupby([folds, has]).transform("size")).to_numpy()
        return np.where(has, below, pairs - below) / pairs.clip(min=1), pairs

    def _auc(self, has: np.ndarray, scores: np.ndarray) -> Estimate:
        """With DeLong's variance, summed by patient as Obuchowski does."""
        places, pairs = self._placements(has, scores)
        if not (total := pairs[has].sum()):
            return _UNKNOWN
        value = places[has] @ pairs[has] / total
        by_patient = np.bincount(pd.factorize(self.patients)[0], pairs * (places - value) / total)
        fewest = min(self._effective_patients(has), self._effective_patients(~has))
        variance = by_patient @ by_patient * fewest / max(fewest - 1, 0.5)
        # Near 1 a few pairs decide DeLong's variance, and it collapses. The floor is the limit of Newcombe's.
        return _with_variance(value, max(variance, value * (1 - value) / (4 * fewest)), fewest)


def _exact(share: float, n: float) -> Estimate:
    """Clopper and Pearson's interval."""
    hits, misses = share * n, (1 - share) * n
    low = betaincinv(hits, misses + 1, 0.025) if hits > 0 else 0
    high = betaincinv(hits + 1, misses, 0.975) if misses > 0 else 1
    return Estimate(float(share), float(low), float(high))


def _with_variance(share: float, variance: float, n: float) -> Estimate:
    """The interval of a proportion that has this variance or, where none shows, of one among `n`."""
    return _exact(share, share * (1 - share) / variance if variance > 1e-15 else n)

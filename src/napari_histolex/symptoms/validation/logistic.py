"""Logistic regression: the baseline, and the model that a saved shortlist predicts with."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

PRIOR_SD = 0.5  # of each class's coefficient for one standard deviation of a symptom
_LEAST_SLOPE, _MOST_SLOPE = 0.01, 10


@dataclass(frozen=True)
class Logistic:
    """Its probabilities hold where the classes are as common as `shares`. It is no more than these few numbers."""

    coefficients: np.ndarray  # (features, classes), for one unit of each feature
    intercepts: np.ndarray
    shares: np.ndarray

    @classmethod
    def fit(cls, X: np.ndarray, classes: np.ndarray, n_classes: int) -> Logistic:
        """Multinomial ridge regression on standardised features.

        An analysis makes some hundred small fits, on which scikit-learn's checks would cost more than the fitting.
        """
        mean, scale = X.mean(axis=0), np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), np.inf)
        absent = np.setdiff1d(np.arange(n_classes), classes)  # each gets one average patient
        Z = np.vstack([(X - mean) / scale, np.zeros((len(absent), X.shape[1]))])
        Z, targets = np.c_[np.ones(len(Z)), Z], np.eye(n_classes)[np.r_[classes, absent]]
        ridge = np.r_[0, np.full(X.shape[1], PRIOR_SD**-2)][:, None]

        def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
            terms = point.reshape(-1, n_classes)
            value, errors = _cross_entropy(Z @ terms, targets)
            return value + (ridge * terms**2).sum() / 2, (Z.T @ errors + ridge * terms).ravel()

        start = np.zeros(Z.shape[1] * n_classes)
        terms = minimize(loss, start, jac=True, method="L-BFGS-B", options={"ftol": 1e-7}).x.reshape(-1, n_classes)
        coefficients = terms[1:] / scale[:, None]
        return cls(coefficients, terms[0] - mean @ coefficients, targets.mean(axis=0))

    def logits(self, X: np.ndarray) -> np.ndarray:
        return X @ self.coefficients + self.intercepts

    def probabilities(self, X: np.ndarray) -> np.ndarray:
        return softmax(self.logits(X), axis=1)

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """The class whose probability is furthest above its share, which gives the best balanced accuracy."""
        return (probabilities / self.shares).argmax(axis=1)

    def recalibrated(self, held_out: Sequence[tuple[np.ndarray, np.ndarray]]) -> Logistic:
        """Scaled and shifted to suit the logits and classes of patients that models like it had not seen.

        Choosing symptoms makes their coefficients too large, and this takes that back.
        """
        logits, classes = (np.concatenate(part) for part in zip(*held_out, strict=True))
        # As in Platt's scaling, targets just short of certain keep the slope finite where every answer is right.
        targets = np.eye(len(self.shares))[classes]
        targets += (self.shares - targets) * len(self.shares) / (len(classes) + len(self.shares))

        def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
            value, errors = _cross_entropy(point[0] * logits + point[1:], targets)
            return value, np.r_[(errors * logits).sum(), errors.sum(axis=0)]

        bounds = [(_LEAST_SLOPE, _MOST_SLOPE)] + [(None, None)] * len(self.shares)
        slope, *shifts = minimize(loss, np.eye(len(bounds))[0], jac=True, bounds=bounds).x
        shifted = slope * self.intercepts + shifts
        reference = self.coefficients[:, :1]  # so that the coefficients are log odds against the first class
        return replace(self, coefficients=slope * (self.coefficients - reference), intercepts=shifted - shifted[0])


def _cross_entropy(logits: np.ndarray, targets: np.ndarray) -> tuple[float, np.ndarray]:
    """Its sum over the rows, and its gradient by the logits."""
    logs = logits - logits.max(axis=1, keepdims=True)
    logs -= np.log(np.exp(logs).sum(axis=1, keepdims=True))
    return -np.vdot(targets, logs), np.exp(logs) - targets

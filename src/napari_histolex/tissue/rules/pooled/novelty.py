"""How unlike the training images a piece of tissue is."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from ....base.folds import assign_folds
from ...features.source import N_ALTERATIONS, N_GROSS
from ...prediction import FIELD

_FLOOR = 0.3  # variance added in every direction, for what a small study has not shown
_FOLDS = 4
_MARGIN = 1.35
_LEAST_DISTANCE = 0.75
_LEAST_SHIFT = 0.4  # of the way from the training images to their altered copies
_LEAST_DETECTABLE = 2.5  # standard deviations; some tissue looks much the same at any magnification


def field_means(descriptors: np.ndarray, tissue: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean descriptor of each field's tissue, and the share of the field that is tissue."""
    down, across = (
        np.equal.outer(np.arange(-(-n // FIELD)), np.arange(n) // FIELD).astype(np.float32) for n in tissue.shape
    )
    weighted = descriptors if tissue.all() else descriptors * tissue[..., None]
    sums = (down @ (across @ weighted).reshape(len(tissue), -1)).reshape(len(down), len(across), -1)
    counts = down @ tissue @ across.T
    return sums / counts.clip(min=1)[..., None], counts / FIELD**2


@dataclass(frozen=True)
class Familiarity:
    """Novelty, on a scale where 1 is the limit of what is familiar.

    It is the Mahalanobis distance from the training fields or, where that is larger, the way along one of the shifts
    that blur and other magnifications cause. Those are small beside a field's own variation, but always alike.
    """

    mean: np.ndarray
    axes: np.ndarray
    detectors: np.ndarray

    @classmethod
    def fit(cls, fields: np.ndarray, images: np.ndarray, patients: np.ndarray, shifts: np.ndarray) -> Familiarity:
        """The limits come from how far the training images lie when their patient is held out."""
        fields = fields[:, : shifts.shape[1]]
        folds = assign_folds(patients, np.ones((len(fields), 1)), _FOLDS, np.random.default_rng(0))
        measures = np.zeros((len(fields), 1 + N_GROSS))
        for fold in np.unique(folds) if folds.any() else ():
            measures[folds == fold] = cls._of(fields[folds != fold], shifts)._measures(fields[folds == fold])
        medians = [np.median(measures[images == image], axis=0) for image in np.unique(images)]
        few = 1 / len(set(patients))  # a few patients show little of how patients differ
        least = np.r_[_LEAST_DISTANCE + 2 * few, np.full(N_GROSS, _LEAST_SHIFT + few / 4)]
        limits = np.maximum(_MARGIN * np.quantile(medians, 0.97, axis=0), least).astype(np.float32)
        whole = cls._of(fields, shifts)
        return cls(whole.mean, whole.axes / limits[0], whole.detectors / limits[1:])

    @classmethod
    def _of(cls, fields: np.ndarray, shifts: np.ndarray) -> Familiarity:
        centred = fields - fields.mean(axis=0)
        stains = shifts[N_ALTERATIONS:]  # another laboratory's staining is familiar
        covariance = (
            centred.T @ centred / len(fields) + stains.T @ stains / len(stains) + _FLOOR * np.eye(fields.shape[1])
        )
        axes = solve_triangular(np.linalg.cholesky(covariance), np.eye(len(covariance)), lower=True).T
        white = shifts[:N_GROSS] @ axes
        detectors = axes @ white.T / np.square(white).sum(axis=1).clip(min=_LEAST_DETECTABLE**2)
        return cls(fields.mean(axis=0), (axes / np.sqrt(len(axes))).astype(np.float32), detectors.astype(np.float32))

    def _measures(self, fields: np.ndarray) -> np.ndarray:
        centred = fields[..., : len(self.mean)] - self.mean
        return np.concatenate(
            [np.linalg.norm(centred @ self.axes, axis=-1, keepdims=True), centred @ self.detectors], axis=-1
        )

    def novelty(self, fields: np.ndarray) -> np.ndarray:
        return self._measures(fields).max(axis=-1)

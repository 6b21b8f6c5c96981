"""What the patients' own data says of each pair of symptoms, apart from any factorisation."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import hypergeom

MIN_CORRELATION = 0.5
MIN_WITHIN_CLASS = 0.3
INTERCHANGEABLE = 0.85  # so alike that one predicts what the other does, even if the class is all that they share
FALSE_MERGE_RISK = 0.01  # over all the pairs of a table


@dataclass(frozen=True)
class Evidence:
    """Matrices over pairs of symptoms, each from the patients in whom both are known."""

    correlation: np.ndarray
    within_class: np.ndarray
    by_chance: np.ndarray  # pairs that are correlated, but on too few patients to tell

    @classmethod
    def of(cls, X: np.ndarray, classes: np.ndarray) -> Evidence:
        moments = sum(_moments(X[classes == label]) for label in np.unique(classes))
        correlation = _correlation(_moments(X))
        by_chance = np.zeros(correlation.shape, bool)
        first, second = np.nonzero(np.triu(correlation >= MIN_CORRELATION, 1))
        if len(first):
            high, known = _upper_part(X), (~np.isnan(X)).astype(np.float32)
            pairs = ((high, high), (known, known), (high, known), (known, high))
            both, total, *margins = ((left.T @ right)[first, second] for left, right in pairs)
            # Fisher's exact test, since a few rare symptoms in the same few patients can correlate at 1.
            risk = hypergeom.sf(both - 1, total, *margins) * len(correlation) * (len(correlation) - 1) / 2
            by_chance[first, second] = by_chance[second, first] = risk > FALSE_MERGE_RISK
        return cls(correlation, _correlation(np.asarray(moments)), by_chance)

    @property
    def objections(self) -> dict[str, np.ndarray]:
        """The pairs that each reason speaks against, the weightiest reason first."""
        return {
            f"correlation under {MIN_CORRELATION}": self.correlation < MIN_CORRELATION,
            "alike only through the class": (self.within_class < MIN_WITHIN_CLASS)
            & (self.correlation < INTERCHANGEABLE),
            "too few patients to rule out chance": self.by_chance,
        }

    @property
    def borne_out(self) -> np.ndarray:
        return ~np.logical_or.reduce(list(self.objections.values()))


def _moments(X: np.ndarray) -> np.ndarray:
    """Each pair's centred sum of products, and the first one's sum of squares, over the rows that know both."""
    known, values = (~np.isnan(X)).astype(float), np.nan_to_num(X)
    if known.all():
        centred = values - values.mean(axis=0)
        products = centred.T @ centred
        return np.stack([products, np.broadcast_to(products.diagonal()[:, None], products.shape)])
    count, sums = np.maximum(known.T @ known, 1), values.T @ known
    return np.stack([values.T @ values - sums * sums.T / count, np.square(values).T @ known - sums**2 / count])


def _correlation(moments: np.ndarray) -> np.ndarray:
    products, squares = moments
    varies = squares > 1e-9 * max(squares.max(), 1e-300)
    return np.where(varies & varies.T, products / np.sqrt(np.where(varies & varies.T, squares * squares.T, 1)), 0).clip(
        -1, 1
    )


def _upper_part(X: np.ndarray) -> np.ndarray:
    """Each symptom cut in two at whichever side of its median splits the patients more evenly."""
    ordered = np.sort(X, axis=0)  # NaN sorts last
    known = (~np.isnan(X)).sum(axis=0)
    median = ordered[np.maximum(known - 1, 0) // 2, np.arange(X.shape[1])]
    above, from_median = median < X, median <= X
    evener = np.abs(above.sum(axis=0) - known / 2) <= np.abs(from_median.sum(axis=0) - known / 2)
    return np.where(evener & above.any(axis=0), above, from_median).astype(np.float32)

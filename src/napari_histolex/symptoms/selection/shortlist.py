"""The order in which symptoms join the shortlist."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

NEARLY_AS_GOOD = 0.9  # of the best gain
SECOND_MEMBER_RISK = 0.01
_RIDGES = np.array([0.5, 1e-3])  # the first steadies the order; the second leaves a copy of a question nothing to add
_MOST_STEPS = 200  # past this, the rest follow in the order of their gains at that point


@dataclass(frozen=True)
class Candidates:
    """What the factorisation and the user say of each column of a table."""

    group: np.ndarray  # columns with the same number are redundant
    basis: np.ndarray  # -1 for a column that did not pass the screen
    kept: list[int]
    dropped: list[int]

    @property
    def longest(self) -> int:
        """How many questions come before the rare ones."""
        return len({*np.flatnonzero(self.basis >= 0).tolist(), *self.kept} - {*self.dropped})

    def order(self, X: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """The columns that are not dropped, best first.

        Next is always the question that explains most of the classes beyond those before it (Pillai's trace, with all
        classes weighted alike). Of several that are nearly as good, it is the one whose basis has fewest questions. A
        group gets a second question only if that adds more than chance would.
        """
        labels, classes, counts = np.unique(classes, return_inverse=True, return_counts=True)
        weights = 1 / (len(labels) * counts[classes])
        Z = X - weights @ X
        Z /= np.sqrt(weights @ Z**2).clip(min=1e-9)
        weighted = Z.T * weights
        covariance = weighted @ Z
        by_chance = chdtri(max(len(labels) - 1, 1), SECOND_MEMBER_RISK) * (weights @ weights)
        # One step of a Cholesky factorisation for each question, at both ridges.
        between = np.stack([weighted @ np.eye(len(labels))[classes] * np.sqrt(len(labels))] * len(_RIDGES))
        variance = covariance.diagonal() + _RIDGES[:, None]
        n_steps = min(X.shape[1] - len(self.dropped), max(_MOST_STEPS, len(self.kept)))
        factor = np.zeros((len(_RIDGES), n_steps, X.shape[1]))
        free, represented = np.ones(X.shape[1], bool), np.zeros(X.shape[1], bool)
        free[self.dropped] = False
        asked, order = np.zeros(self.basis.max() + 2, int), list[int]()
        while True:
            gain, plain_gain = np.vecdot(between, between) / variance.clip(min=1e-12)
            tier = np.where(self.basis < 0, 2, represented & (plain_gain < by_chance))
            tier[self.kept] = -1
            if (step := len(order)) == n_steps:
                rest = np.lexsort((-gain, tier))
                return np.array([*order, *rest[free[rest]]], np.intp)
            among = np.flatnonzero(free & (tier == tier[free].min()))
            among = among[gain[among] >= NEARLY_AS_GOOD * gain[among].max()]
            best = among[np.lexsort((-gain[among], asked[self.basis[among]]))[0]]
            root = np.sqrt(variance[:, [best]])
            factor[:, step] = (covariance[best] - np.vecmat(factor[:, :step, best], factor[:, :step])) / root
            between -= factor[:, step, :, None] * (between[:, best] / root)[:, None]
            variance -= factor[:, step] ** 2
            order.append(best)
            free[best] = False
            represented |= self.group == self.group[best]
            asked[self.basis[best]] += 1

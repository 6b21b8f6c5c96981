"""From the symptoms' rows of W to groups of redundant symptoms."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import pdist, squareform


@dataclass(frozen=True)
class Similarity:
    """The paper's two similarities between rows of W, and each row's largest basis."""

    distance: np.ndarray
    correlation: np.ndarray
    basis: np.ndarray
    rank: int

    @classmethod
    def of(cls, loadings: np.ndarray) -> Similarity:
        distances = squareform(pdist(loadings))
        centred = loadings - loadings.mean(axis=1, keepdims=True)
        unit = centred / np.linalg.norm(centred, axis=1, keepdims=True).clip(min=1e-300)
        closeness = 1 - distances / max(distances.max(), 1e-300)
        return cls(closeness, (unit @ unit.T).clip(-1, 1), loadings.argmax(axis=1), loadings.shape[1])

    def candidates(self, theta: float, preset: str) -> np.ndarray:
        """The pairs that the factorisation proposes."""
        close, alike = self.distance >= theta, self.correlation >= theta
        if theta == 0:  # no threshold, not even against a negative correlation
            alike = close
        if preset == "paper":
            return close & alike & (self.basis[:, None] == self.basis)
        return close & alike if self.rank > 2 else close  # two points always correlate at ±1


def find_groups(
    similarity: Similarity,
    theta: float,
    preset: str,
    borne_out: np.ndarray,
    correlation: np.ndarray,
    vetoed: Sequence[int] = (),
) -> list[list[int]]:
    """The paper's groups are chains of candidates. A guarded group needs every pair in it to be borne out."""
    pairs = similarity.candidates(theta, preset)
    pairs[list(vetoed)] = pairs[:, list(vetoed)] = False
    if len(pairs) < 2:
        return []
    if preset == "paper":
        labels = connected_components(pairs, directed=False)[1]
    else:
        distances = np.where(pairs & borne_out, 1 - correlation, 3)
        labels = fcluster(linkage(squareform(distances, checks=False), "complete"), 2, "distance")
    return sorted(np.flatnonzero(labels == label).tolist() for label in np.flatnonzero(np.bincount(labels) > 1))

"""Choosing the rank of the factorisation."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.cluster.hierarchy import cophenet, linkage
from scipy.spatial.distance import pdist

from ...base.errors import HistolexError
from ...base.parallel import parallel_map
from .nmf import Factorisation, factorise

_NOISE = 0.005  # of the cophenetic correlation, from one set of restarts to the next
_MOST_COMPARED = 1000  # patients in a consensus matrix, whose cost is their square


@dataclass(frozen=True)
class RankSurvey:
    """The best factorisation at each rank, and how well the restarts agree on the patients' clusters."""

    ranks: list[int]
    cophenetic: np.ndarray
    factorisations: list[Factorisation]

    @property
    def rss(self) -> np.ndarray:
        return np.array([item.rss for item in self.factorisations])

    @property
    def rank(self) -> int:
        """The cophenetic correlation's first peak or, where that is a plateau that holds it, the RSS's inflection."""
        falls = np.flatnonzero(np.maximum.accumulate(self.cophenetic) - self.cophenetic > _NOISE)
        rise = self.cophenetic[: falls[0] if len(falls) else None]
        plateau = [rank for rank, value in zip(self.ranks, rise, strict=False) if value >= rise.max() - _NOISE]
        return next((rank for rank in plateau if rank == self.inflection), self.ranks[rise.argmax()])

    @property
    def inflection(self) -> int | None:
        """The rank at which the RSS curve bends most."""
        return self.ranks[1 + int(np.diff(self.rss, 2).argmax())] if len(self.ranks) > 2 else None

    def joined(self, higher: RankSurvey) -> RankSurvey:
        cophenetic = np.r_[self.cophenetic, higher.cophenetic]
        return RankSurvey(self.ranks + higher.ranks, cophenetic, self.factorisations + higher.factorisations)

    def to_frame(self) -> pd.DataFrame:
        divergence = [item.divergence for item in self.factorisations]
        return pd.DataFrame({"rank": self.ranks, "cophenetic": self.cophenetic, "RSS": self.rss, "KL": divergence})


def rank_survey(
    X: ArrayLike,
    ranks: Iterable[int] = range(2, 8),
    n_runs: int = 30,
    max_iter: int = 2000,
    tol: float = 1e-4,
    **options: Any,
) -> RankSurvey:
    """Factorise a table at several ranks, and choose the one whose clusters are most stable.

    Parameters
    ----------
    X
        The symptoms, with a row for each patient.
    ranks, n_runs
        The ranks to try, and the random starts at each.
    max_iter, tol
        When a run stops. With `tol=0` it runs exactly `max_iter` iterations.
    **options
        Those of `factorise`, such as `random_state`, `smoothness` and `sparsity`.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.poisson(4 * np.kron(np.eye(3), np.ones((20, 5))) + 0.1)
    >>> rank_survey(X, ranks=range(2, 6), random_state=0).rank
    3
    """
    ranks = sorted(set(map(int, ranks)))
    if not ranks:
        raise HistolexError("The rank survey has no ranks to try; give at least one.")
    found = factorise(X, ranks, n_runs=n_runs, max_iter=max_iter, tol=tol, **options)
    step = -(-len(found[0].scores) // _MOST_COMPARED)
    agreement = parallel_map(lambda item: cophenetic(pdist(item.clusters[:, ::step].T, "hamming")), found)
    return RankSurvey(ranks, np.array(agreement), found)


def cophenetic(distances: np.ndarray) -> float:
    """How tree-like condensed `distances` (one less the consensus) are, under average linkage."""
    if len(distances) < 2 or np.ptp(distances) == 0:
        return 1.0
    with np.errstate(invalid="ignore"):
        return float(np.nan_to_num(cophenet(linkage(distances, "average"), distances)[0]))
